package archiver

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/tarnstore/tarn/archive"
	"github.com/tarnstore/tarn/archive/paimon"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

// uploadsMax shards of a dataset are asked at once.
const uploadsMax = 16

// urge is why a dataset is archived.
type urge uint8

const (
	scheduled   urge = iota
	asked            // a statement waits for all that was written before it
	publishOnly      // or just for what the catalog has
)

// Round implements the Archiver service.
func (a *Archiver) Round(ctx context.Context, request *peerpb.RoundRequest) (*peerpb.RoundResponse, error) {
	if err := a.Cluster.Network.Admit(request.Addressee); err != nil {
		return nil, err
	}
	state, err := a.Cluster.Sync(ctx)
	if err != nil {
		return nil, err
	}
	dataset, why := state.Datasets[catalog.DatasetID(request.Dataset)], asked
	switch {
	case dataset == nil:
		return nil, errDropped
	case !a.coordinates(dataset):
		return nil, a.Cluster.Redirect(dataset.Shards[0])
	case request.PublishOnly:
		why = publishOnly
	case request.Hurried:
		why = scheduled
	}
	if err := a.archive(ctx, a.job(dataset.ID), why); err != nil {
		return nil, cmp.Or(pb.ErrorOf(err), pb.Errorf(pb.Code_CODE_INTERNAL, "%s cannot be archived: %v", dataset.FullName(), err))
	}
	return new(peerpb.RoundResponse), nil
}

// Archive returns once a published version has all that was written to a dataset before the call.
func (a *Archiver) Archive(ctx context.Context, dataset *catalog.Dataset) error {
	return a.askForRound(ctx, dataset, &peerpb.RoundRequest{}, leaderPatience)
}

// Publish returns once the store shows the dataset's versions and tags as the catalog has them.
func (a *Archiver) Publish(ctx context.Context, dataset *catalog.Dataset) error {
	return a.askForRound(ctx, dataset, &peerpb.RoundRequest{PublishOnly: true}, leaderPatience)
}

func (a *Archiver) askForRound(ctx context.Context, dataset *catalog.Dataset, request *peerpb.RoundRequest, patience time.Duration) error {
	return a.callLeader(ctx, dataset.Shards[0], patience, func(ctx context.Context, coordinator *grpc.ClientConn, to *peerpb.Addressee) error {
		request.Addressee, request.Dataset = to, uint64(dataset.ID)
		_, err := peerpb.NewArchiverClient(coordinator).Round(ctx, request)
		return err
	})
}

// archive runs rounds until the dataset is archived as far as it was written, and tidy.
func (a *Archiver) archive(ctx context.Context, j *job, why urge) error {
	giveBack, err := j.take(ctx)
	if err != nil {
		return err
	}
	defer giveBack()
	if why == publishOnly {
		return a.publishAll(ctx, j)
	}
	started := time.Now()
	a.noting(func() {
		if j.rounds.started = started; why == asked {
			j.checks.retryAt = time.Time{} // somebody may have put a damaged file back
		}
	})
	w := &work{job: j, why: why, owed: map[int]log.Index{}}
	for first := true; err == nil && (first || len(w.owed) > 0); first = false {
		err = a.addRows(ctx, w)
		if lasting(err) != nil || first && a.metDamage(j) {
			err = a.mend(ctx, w, err)
		}
	}
	// What the shards that did answer have added needs tidying all the same.
	err = cmp.Or(err, a.tidy(ctx, w, started))
	if ctx.Err() == nil {
		a.noteRound(j, err)
	}
	return err
}

func (a *Archiver) noteRound(j *job, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if lasting(err) != nil {
		a.counts.failures.Add(1)
		j.sweptAt = time.Time{} // for the files that the round has left
	}
	switch failing, heldUp := j.rounds.note(err, retryMax); {
	case failing:
		a.Cluster.Logger.Warn("archiving fails, and is tried again", "dataset", j.id, "error", err)
	case heldUp:
		a.Cluster.Logger.Warn("archiving is held up, and is tried again", "dataset", j.id, "error", err)
	}
}

func (a *Archiver) publishAll(ctx context.Context, j *job) error {
	at, err := a.begin(ctx, j.id)
	if err == nil {
		err = at.publish(ctx)
	}
	if err == nil {
		err = at.show(ctx, j)
	}
	return err
}

// work is one call of archive.
type work struct {
	*job
	why      urge
	owed     map[int]log.Index // by position: where the log ended, for shards that are not archived that far yet
	appended bool
}

// addRows is one round. It commits what it gets, even if some shards fail.
func (a *Archiver) addRows(ctx context.Context, w *work) error {
	at, err := a.begin(ctx, w.id)
	if err == nil {
		err = at.publish(ctx)
	}
	if err == nil && w.why == asked && !w.appended && at.latest.Number() > 0 {
		err = at.republish(ctx, at.latest)
	}
	if err != nil {
		return err
	}
	id := archive.NewRoundID()
	parts, failure := at.gather(ctx, w, id)
	if len(parts) > 0 {
		if at, err = at.refreshed(ctx); err != nil {
			return err
		}
	}
	switch {
	case at.needsVersion(parts, w.why == asked && failure == nil):
		var base *archive.Contents
		if base, err = at.files.Open(ctx, at.latest); err == nil {
			err = at.commit(ctx, base.NewRound(id), paimon.Append, parts)
		}
		w.appended = w.appended || err == nil
	case len(parts) > 0:
		err = at.skipEntries(ctx, parts)
	}
	return cmp.Or(err, failure)
}

// needsVersion reports whether a round's parts make one. If demanded, even an empty dataset gets its first.
func (at *attempt) needsVersion(parts []*archive.Part, demanded bool) bool {
	if at.latest.Number() == 0 {
		return len(parts) > 0 || demanded
	}
	changes := func(p *archive.Part) bool { return len(p.Files) > 0 || at.latest.Reach(p.Position).Lost }
	return slices.ContainsFunc(parts, changes) || at.latest.LastSchema() != at.dataset.SchemaID
}

// gather has the shards upload. A dynamic table's homes go last, and no bucket counts without its
// home, so that a version never has a key whose assignment it lacks.
func (at *attempt) gather(ctx context.Context, w *work, round string) (parts []*archive.Part, failure error) {
	shards, homes := at.dataset.Shards, len(at.dataset.Shards)
	if t := at.files.Table; t != nil {
		homes = t.Layout.Homes
	}
	found, errs, ends := make([]*archive.Part, len(shards)), make([]error, len(shards)), make([]log.Index, len(shards))
	for _, phase := range [][2]int{{homes, len(shards)}, {0, homes}} {
		var uploads errgroup.Group
		uploads.SetLimit(uploadsMax)
		for position := phase[0]; position < phase[1]; position++ {
			uploads.Go(func() error {
				found[position], ends[position], errs[position] = at.askForPart(ctx, w, round, position)
				return nil
			})
		}
		_ = uploads.Wait() // each has its own error
	}
	first := len(w.owed) == 0
	for position, part := range found {
		if first && part != nil && part.More {
			w.owed[position] = ends[position]
		} else if part == nil || part.Index >= w.owed[position] {
			delete(w.owed, position)
		}
		if part != nil && (position < homes || errs[position%homes] == nil) {
			parts = append(parts, part)
		}
		// A failure of the store says more than a shard that is between leaders.
		if err := errs[position]; err != nil && (failure == nil || passing(failure) && !passing(err)) {
			failure = err
		}
	}
	return parts, failure
}

func (at *attempt) askForPart(ctx context.Context, w *work, round string, position int) (part *archive.Part, end log.Index, err error) {
	shard, published, patience := at.dataset.Shards[position], cmp.Or(at.head.Published, new(catalog.Version)), time.Duration(0)
	if w.why == asked {
		patience = leaderPatience
	}
	request := &peerpb.UploadRequest{Shard: uint64(shard), Epoch: at.epoch, Round: round, Snapshot: published.Snapshot, After: uint64(published.Reach(position).Index)}
	at.noting(func() { request.Damaged = w.damagedLocked() })
	if at.reverted {
		request.Snapshot, request.After, request.Reverted = at.latest.Encode(), 0, true
	}
	var encoded []byte
	err = at.callLeader(ctx, shard, patience, func(ctx context.Context, leader *grpc.ClientConn, to *peerpb.Addressee) error {
		request.Addressee, encoded = to, nil
		responses, err := peerpb.NewArchiverClient(leader).Upload(ctx, request)
		for err == nil {
			var response *peerpb.UploadResponse
			if response, err = responses.Recv(); err == nil {
				encoded, end = append(encoded, response.Piece...), log.Index(response.Through)
			}
		}
		if err == io.EOF {
			return nil
		}
		return err
	})
	if len(encoded) == 0 {
		return nil, 0, err
	}
	part = new(archive.Part)
	if decodeErr := json.Unmarshal(encoded, part); decodeErr != nil {
		return nil, 0, cmp.Or(err, fmt.Errorf("shard %d sent a malformed part: %w", shard, decodeErr))
	} else if part.Position != position {
		return nil, 0, cmp.Or(err, fmt.Errorf("shard %d sent a part for position %d, and not %d", shard, part.Position, position))
	}
	return part, end, err
}

// tidy expires rows and merges files. Unless a statement waits, it makes way for the next round.
func (a *Archiver) tidy(ctx context.Context, w *work, started time.Time) error {
	for {
		state := a.Cluster.Catalog()
		dataset := state.Datasets[w.id]
		if dataset == nil || !w.appended && !a.keepOf(dataset).Overdue(a.Library.Latest(state, w.id)) {
			return nil
		}
		t, err := a.tidyOnce(ctx, w)
		if err != nil {
			return err
		} else if len(t.Parts) == 0 || w.why != asked && time.Since(started) > dataset.Keeping().Interval {
			return nil
		}
	}
}

// expiryClock is what rows and versions expire by.
func (a *Archiver) expiryClock() time.Time { return a.Cluster.Network.Clocks.Reached() }

func (a *Archiver) keepOf(dataset *catalog.Dataset) archive.Keep {
	return archive.Keep{Now: a.expiryClock(), For: dataset.Keeping().Rows, Truncated: dataset.Truncated}
}

func (a *Archiver) tidyOnce(ctx context.Context, w *work) (*archive.Tidying, error) {
	at, err := a.begin(ctx, w.id)
	if err == nil {
		err = at.publish(ctx)
	}
	if err != nil {
		return nil, err
	}
	base, err := at.files.Open(ctx, at.latest)
	if err == nil {
		err = a.writing.Acquire(ctx, 1)
	}
	if err != nil {
		return nil, err
	}
	round := base.NewRound(archive.NewRoundID())
	keep := a.keepOf(at.dataset)
	a.noting(func() { keep.Damaged = w.damagedLocked() })
	t, err := round.Tidy(ctx, keep)
	a.writing.Release(1)
	if err != nil {
		return nil, err
	}
	a.noteDamage(w.job, t.Damage...)
	if len(t.Parts) > 0 {
		err = at.commit(ctx, round, t.Kind, t.Parts)
	}
	return t, err
}
