package archiver

import (
	"context"
	"time"

	"github.com/tarnstore/tarn/archive"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
)

type dropKey catalog.DatasetID

// clearDropped has the catalog's leader delete the directories of dropped datasets.
func (a *Archiver) clearDropped(ctx context.Context, state *catalog.State, spawn spawner) {
	if _, err := a.Cluster.Host.Leader(raft.MetadataShard); err != nil || state.Site == nil || state.Site.Fenced {
		return
	}
	for id := range state.Dropped {
		spawn(dropKey(id), func() {
			var err error
			within(ctx, a.chores, func() { err = a.clear(ctx, id) })
			if passing(err) {
				sleep(ctx, retryFirst)
			} else if err != nil && ctx.Err() == nil {
				a.Cluster.Logger.Warn("cannot delete a dropped dataset's files yet", "dataset", id, "error", err)
				sleep(ctx, retryMax/2+time.Duration(id%1000)*time.Millisecond)
			}
		})
	}
}

func (a *Archiver) clear(ctx context.Context, id catalog.DatasetID) error {
	s, epoch, err := a.Site.Store(ctx)
	if err != nil {
		return err
	}
	// Once the record has gone, the directory may be a new dataset's.
	var state *catalog.State
	allowed := func() (err error) {
		if state, err = a.owned(ctx, epoch); err == nil && state.Dropped[id] == nil {
			err = errOvertaken
		}
		return err
	}
	if err := allowed(); err != nil {
		return err
	}
	dropped := state.Dropped[id]
	if pinned, err := a.pins(ctx, state, id); err != nil {
		return err
	} else if len(pinned) > 0 && !wanted(state, dropped) {
		return errPinned
	}
	// Otherwise a recovery would look for the dataset, and find a part of it.
	if err := a.Site.SaveCatalog(ctx, state); err != nil {
		return err
	}
	place := archive.Place{Store: s, Database: dropped.Database, Name: dropped.Name, Branch: dropped.Branch}
	if err := place.Clear(ctx, allowed); err != nil {
		return err
	}
	_, err = a.Cluster.Update(ctx, func(draft *catalog.State) error {
		delete(draft.Dropped, id)
		return writable(draft, epoch)
	})
	return err
}

// wanted reports whether a new dataset waits for a dropped one's directory. Readers then do not hold it.
func wanted(state *catalog.State, dropped *catalog.Dropped) bool {
	for _, dataset := range state.Datasets {
		if dropped.Covers(&dataset.Definition) {
			return true
		}
	}
	return false
}
