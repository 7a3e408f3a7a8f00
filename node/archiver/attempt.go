package archiver

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/tarnstore/tarn/archive"
	"github.com/tarnstore/tarn/archive/paimon"
	"github.com/tarnstore/tarn/log/outside"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/history"
	"github.com/tarnstore/tarn/rpc/pb"
)

// The errors that only ask for a new attempt a little later.
var (
	errOvertaken = pb.Refuse(pb.Code_CODE_NOT_LEADER, "another round was committed first")
	errMoving    = pb.Refuse(pb.Code_CODE_NOT_LEADER, "the archive is being moved")
	errNameInUse = pb.Refuse(pb.Code_CODE_NOT_LEADER, "the files of a dropped dataset of the same name are still being deleted")
)

var errDropped = pb.Refuse(pb.Code_CODE_NOT_FOUND, "the stream or table was dropped")

// attempt is a dataset's archive as one catalog has it.
type attempt struct {
	*Archiver
	state   *catalog.State
	dataset *catalog.Dataset
	head    *catalog.Head
	epoch   uint64
	files   *archive.Dataset
	latest  *archive.Version
	// reverted means that latest stands in for a version whose manifests are lost.
	reverted bool
}

// writable refuses while the archive must not change, or is no longer the one of an epoch.
func writable(state *catalog.State, epoch uint64) error {
	switch site := state.Site; {
	case site.Fenced:
		return site.Refusal()
	case site.Epoch != epoch || outside.Now().Before(site.FrozenUntil):
		return errMoving
	}
	return nil
}

func (a *Archiver) begin(ctx context.Context, id catalog.DatasetID) (*attempt, error) {
	state, err := a.Cluster.Sync(ctx)
	if err != nil {
		return nil, err
	}
	at := &attempt{Archiver: a, state: state, dataset: state.Datasets[id], head: cmp.Or(state.Heads[id], new(catalog.Head))}
	if at.dataset == nil {
		return nil, errDropped
	}
	s, epoch, err := a.Site.Store(ctx)
	if at.epoch = epoch; err == nil {
		err = writable(state, epoch)
	}
	if err == nil {
		at.files, err = history.DatasetIn(s, a.Library.Cache, &at.dataset.Definition)
	}
	if err == nil {
		at.files.Epoch, at.files.Now = epoch, a.Cluster.Host.Now
		at.latest, err = history.Parse(at.head.Latest())
	}
	if err == nil && state.AwaitsClearing(&at.dataset.Definition) {
		err = errNameInUse
	}
	return at, err
}

// refreshed goes on from the same version under the dataset's current definition, which is as new
// as any that a shard has uploaded under.
func (at *attempt) refreshed(ctx context.Context) (*attempt, error) {
	next, err := at.begin(ctx, at.dataset.ID)
	if err != nil {
		return nil, err
	} else if next.epoch != at.epoch {
		return nil, errMoving
	}
	next.head, next.latest, next.reverted = at.head, at.latest, at.reverted
	return next, nil
}

// edit changes the dataset's head, if the archive is still as the attempt found it.
func (at *attempt) edit(ctx context.Context, change func(*catalog.Head) error) error {
	id := at.dataset.ID
	state, err := at.Cluster.Update(ctx, func(draft *catalog.State) (err error) {
		if draft.Datasets[id] == nil {
			return errDropped
		} else if err := writable(draft, at.epoch); err != nil {
			return err
		}
		draft.EditHead(id, func(head *catalog.Head) { err = change(head) })
		return err
	})
	if err == nil {
		at.head = cmp.Or(state.Heads[id], at.head)
	}
	return err
}

// advance replaces the published version, if no other round has come between.
func (at *attempt) advance(ctx context.Context, change func(*catalog.Head)) error {
	base, earliest := at.head.Published, at.head.Earliest
	return at.edit(ctx, func(head *catalog.Head) error {
		// The version that a reverted one takes its files from must not have expired.
		if head.Pending != nil || !reflect.DeepEqual(head.Published, base) || at.reverted && head.Earliest != earliest {
			return errOvertaken
		}
		change(head)
		return nil
	})
}

// commit makes a version of some parts of a round, and publishes it. After an error it may
// still have been committed, so nothing is undone.
func (at *attempt) commit(ctx context.Context, round *archive.Round, kind paimon.CommitKind, parts []*archive.Part) error {
	v, err := round.Commit(ctx, kind, len(at.dataset.Shards), parts, at.dataset.EncodeSettings(0))
	if err != nil {
		return err
	}
	record := history.Record(v)
	accountFor(record, at.head.Published, parts)
	err = at.advance(ctx, func(head *catalog.Head) { head.Pending, head.Earliest = record, cmp.Or(head.Earliest, record.Number) })
	if err != nil {
		return err
	}
	at.counts.note(parts)
	at.forgetRemoved(at.job(at.dataset.ID), parts)
	return at.publish(ctx)
}

// accountFor says which entries of each shard's log a version covers.
func accountFor(record, before *catalog.Version, parts []*archive.Part) {
	for position := range record.Shards {
		record.Shards[position].Index = before.Reach(position).Index
	}
	for _, part := range parts {
		record.Shards[part.Position].Index = max(record.Shards[part.Position].Index, part.Index)
	}
}

// skipEntries records that the latest version covers entries that changed nothing in it.
func (at *attempt) skipEntries(ctx context.Context, parts []*archive.Part) error {
	record := *at.head.Published
	record.Shards = slices.Concat(record.Shards, make([]catalog.Reach, max(0, len(at.dataset.Shards)-len(record.Shards))))
	accountFor(&record, at.head.Published, parts)
	return at.advance(ctx, func(head *catalog.Head) { head.Published = &record })
}

// publish finishes a pending version. Ownership is checked after the snapshot file too: a cluster
// that takes over then either sees the version, or this one trims nothing for it.
func (at *attempt) publish(ctx context.Context) error {
	pending := at.head.Pending
	if pending == nil {
		return nil
	}
	owner := func() error { return at.Site.CheckOwner(ctx, at.epoch) }
	previous, previousErr := history.Parse(at.head.Published)
	v, err := history.Parse(pending)
	if err = cmp.Or(previousErr, err); err == nil {
		err = owner()
	}
	if err == nil {
		err = at.Site.SaveCatalog(ctx, at.state)
	}
	if err == nil {
		err = at.files.Publish(ctx, previous, v, func() error { return at.stillPending(ctx, pending.Number) })
	}
	if err == nil {
		err = owner()
	}
	if err != nil {
		return fmt.Errorf("publishing version %d: %w", pending.Number, err)
	}
	at.latest = v
	return at.edit(ctx, func(head *catalog.Head) error {
		if head.Pending == nil || head.Pending.Number != pending.Number {
			return errOvertaken
		}
		head.Published, head.Pending = head.Pending, nil
		return nil
	})
}

func (at *attempt) stillPending(ctx context.Context, number int64) error {
	state, err := at.mayDelete(ctx)
	if head := state.Heads[at.dataset.ID]; err == nil && (head == nil || head.Pending == nil || head.Pending.Number != number) {
		return errOvertaken
	}
	return err
}

// republish needs the job's turn.
func (at *attempt) republish(ctx context.Context, v *archive.Version) error {
	return at.files.Republish(ctx, v, func() error {
		state, err := at.mayDelete(ctx)
		if err == nil && state.Heads[at.dataset.ID].Latest().Number != v.Number() {
			return errOvertaken
		}
		return err
	})
}

// mayDelete checks, as late as it can be, that the directory is still this dataset's in this cluster's archive.
func (at *attempt) mayDelete(ctx context.Context) (*catalog.State, error) {
	state, err := at.owned(ctx, at.epoch)
	if err == nil && state.Datasets[at.dataset.ID] == nil {
		err = errDropped
	}
	return state, err
}

// owned returns a current catalog, which after an error is only this node's copy.
func (a *Archiver) owned(ctx context.Context, epoch uint64) (*catalog.State, error) {
	if err := a.Site.CheckOwner(ctx, epoch); err != nil {
		return a.Cluster.Catalog(), err
	}
	state, err := a.Cluster.Sync(ctx)
	if err != nil {
		return a.Cluster.Catalog(), err
	}
	return state, writable(state, epoch)
}
