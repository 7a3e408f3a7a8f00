package archiver

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"time"

	"github.com/tarnstore/tarn/archive"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/history"
	"github.com/tarnstore/tarn/rpc/pb"
)

const (
	// A sweep lists the dataset's whole directory, so versions expire in batches: when the oldest
	// is overdue by this part of the retention, or by an hour.
	retentionParts = 20
	slackMax       = time.Hour
	// Readers outside the cluster pin nothing. Files outlast their versions by a part of the slack, for them.
	graceParts = 4
	graceMin   = 500 * time.Millisecond

	sweepEvery      = 24 * time.Hour
	firstSweepAfter = 10 * time.Second
	sweepRetryMax   = time.Minute
)

// These ask for another sweep later.
var (
	errPinned        = pb.Refuse(pb.Code_CODE_NOT_LEADER, "an expired version is still being read")
	errBranchLingers = pb.Refuse(pb.Code_CODE_NOT_LEADER, "the snapshots of a dropped branch are still being deleted")
)

func slackOf(retention time.Duration) time.Duration { return min(retention/retentionParts, slackMax) }

func (j *job) expiryDue(now time.Time, head *catalog.Head, retention time.Duration) bool {
	superseded := head.Published != nil && head.Published.Number > head.Earliest && retention != catalog.Forever
	return superseded && (j.expireFor != expiryBasis{head.Earliest, retention} || now.After(j.expireAt))
}

func (j *job) sweepDue(now, expiryNow time.Time, head *catalog.Head, keeping catalog.Keeping) bool {
	periodic := head.Published != nil && j.rounds.failure == nil && now.Sub(j.sweptAt) > sweepEvery
	return head.Released != head.Swept || periodic || j.sweeps.failure != nil || j.expiryDue(expiryNow, head, keeping.Versions)
}

// clean expires versions, and deletes the files that nothing needs. It does one or the other, so
// that a grace period lies between.
func (a *Archiver) clean(ctx context.Context, j *job) {
	at, err := a.begin(ctx, j.id)
	var grace time.Duration
	if err == nil {
		var expire, swept bool
		retention := at.dataset.Keeping().Versions
		a.noting(func() {
			// A sweep that waits for a reader, or cannot read the earliest version, must not hold up expiry.
			swept = at.head.Released == at.head.Swept || j.sweeps.failure != nil
			expire = j.expiryDue(a.expiryClock(), at.head, retention)
		})
		if expire && swept {
			grace, err = at.expire(ctx, j, retention)
		} else {
			err = at.sweep(ctx, j)
		}
		if archive.IsDamage(err) && at.othersReleased(ctx) {
			err = errOvertaken
		}
	}
	a.noting(func() {
		if failing, _ := j.sweeps.note(err, sweepRetryMax); failing && ctx.Err() == nil {
			a.Cluster.Logger.Warn("cleaning the archive fails, and is tried again", "dataset", j.id, "error", err)
		}
		if archive.IsDamage(err) {
			j.rounds.started = time.Time{} // so that it is mended while the shards still have the rows
		}
		if grace > 0 {
			j.sweeps.retryAt = time.Now().Add(grace)
		}
	})
}

// othersReleased reports whether another branch has let files go since the attempt began, which
// would explain one that is missing.
func (at *attempt) othersReleased(ctx context.Context) bool {
	now, err := at.Cluster.Sync(ctx)
	return err == nil && slices.ContainsFunc(at.state.Family(at.dataset.Main()), func(d *catalog.Dataset) bool {
		before, after := at.state.Heads[d.ID], now.Heads[d.ID]
		return d.ID != at.dataset.ID && before != nil && (after == nil || after.Released != before.Released)
	})
}

// expire unpublishes the versions that were superseded longer ago than the retention. If there
// were any, it returns how long their files should stay.
func (at *attempt) expire(ctx context.Context, j *job, retention time.Duration) (grace time.Duration, err error) {
	versions, err := at.Library.Versions(ctx, at.state, at.dataset)
	if err != nil {
		return 0, err
	}
	// A version that cannot be read expires with the next that can.
	readable := func(number int64) (v *archive.Version) {
		for ; err == nil && v == nil; number++ {
			if v, err = versions.Number(ctx, number); archive.IsDamage(err) {
				v, err = nil, nil
			}
		}
		return cmp.Or(v, versions.Latest)
	}
	earliest, now := at.head.Earliest, at.expiryClock()
	due := readable(earliest + 1).Time().Add(retention).Add(slackOf(retention))
	if err != nil || now.Before(due) {
		at.noting(func() { j.expireAt, j.expireFor = due, expiryBasis{earliest, retention} })
		return 0, err
	}
	young := sort.Search(int(at.head.Published.Number-earliest), func(i int) bool { return now.Sub(readable(earliest+1+int64(i)).Time()) < retention })
	if earliest = min(readable(earliest+int64(young)).Number(), at.head.Published.Number); err != nil {
		return 0, err
	}
	err = at.edit(ctx, func(head *catalog.Head) error {
		head.Earliest, head.Released = max(head.Earliest, earliest), head.Released+1
		return nil
	})
	if err == nil {
		err = at.unpublish(ctx, j)
	}
	return max(slackOf(retention)/graceParts, graceMin), err
}

// unpublish makes the store show only the versions and tags that the catalog keeps. Tags go in
// before their snapshot files go out.
func (at *attempt) unpublish(ctx context.Context, j *job) error {
	giveBack, err := j.take(ctx)
	if err != nil {
		return err
	}
	defer giveBack()
	return at.show(ctx, j)
}

// show is unpublish for a caller that has the job's turn. It also puts right what a coordinator
// that was held up has written late.
func (at *attempt) show(ctx context.Context, j *job) error {
	state, err := at.mayDelete(ctx)
	if err != nil {
		return err
	} else if err := at.Site.SaveCatalog(ctx, state); err != nil {
		return err
	}
	tags := map[string]string{}
	for _, tag := range state.TagsOf(at.dataset.ID) {
		tags[tag.Name] = tag.Snapshot
	}
	head := state.Heads[at.dataset.ID]
	if err := at.files.PublishTags(ctx, tags, j.tags); err != nil || head.Latest() == nil {
		return err
	}
	if head.Pending == nil {
		latest, err := history.Parse(head.Published)
		if err == nil {
			err = at.republish(ctx, latest)
		}
		if err == nil {
			err = at.files.UnpublishStrays(ctx, latest)
		}
		if err != nil {
			return err
		}
	}
	return at.files.Unpublish(ctx, head.Earliest)
}
