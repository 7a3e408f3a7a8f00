package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tarnstore/tarn/archive/store"
	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
)

// checkCurrent fences a cluster that is behind its own archive, which it would overwrite.
func (k *Keeper) checkCurrent(ctx context.Context, s store.Store, site *catalog.Site) error {
	// A forced catalog may have lost its latest changes, as an old copy has.
	life := fmt.Sprint(site.Claim, cmp.Or(k.cluster.Catalog().Shards[raft.MetadataShard], new(catalog.Shard)).Floor)
	k.mu.Lock()
	checked := k.current == life
	k.mu.Unlock()
	if checked {
		return nil
	}
	forgotten, err := k.findForgotten(ctx, s, site)
	if err != nil {
		return err
	} else if forgotten != "" {
		fence := func(s *catalog.Site) { s.Fenced, s.Outdated = true, forgotten }
		fenced := *site
		fence(&fenced)
		k.cluster.Logger.Error("this cluster is fenced", "error", fenced.Refusal())
		return errors.Join(fenced.Refusal(), k.editSite(ctx, site, fence))
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.current = life
	return nil
}

// findForgotten compares with a catalog from after it has read the store. All that the store has
// was committed before it was written, so a sound cluster knows it by then.
func (k *Keeper) findForgotten(ctx context.Context, s store.Store, site *catalog.Site) (string, error) {
	state, err := k.cluster.Sync(ctx)
	if err != nil {
		return "", err
	}
	var newest map[catalog.DatasetID]*catalog.Version
	saved, err := lastSaved(ctx, s, site.Epoch)
	if err == nil && k.config.Newest != nil {
		newest, err = k.config.Newest(ctx, s, state)
	}
	if err == nil {
		state, err = k.cluster.Sync(ctx)
	}
	if err != nil {
		return "", err
	} else if state.Site.Claim != site.Claim {
		return "", ErrMoved
	}
	for _, dataset := range catalog.InOrder(state.Datasets) {
		found, known := newest[dataset.ID], cmp.Or(state.Heads[dataset.ID].Latest(), new(catalog.Version))
		if found != nil && (found.Number > known.Number || found.Number == known.Number && found.Snapshot != known.Snapshot) {
			return fmt.Sprintf("a later version %d of %s", found.Number, dataset.FullName()), nil
		}
	}
	if saved.Version > state.Version || saved.LastID > state.LastID {
		return "a later catalog", nil
	}
	return "", nil
}

// lastSaved gives an empty catalog if an epoch has none that can be read.
func lastSaved(ctx context.Context, s store.Store, epoch uint64) (*catalog.State, error) {
	v, err := surveyOf(ctx, s)
	saved, ids := new(catalog.State), slices.DeleteFunc(v.catalogs, func(id catalogID) bool { return id.epoch != epoch })
	if len(ids) > 0 {
		err = load(ctx, s, slices.MaxFunc(ids, catalogID.compare).name(), savedFormat, saved)
	}
	if errors.Is(err, disk.ErrCorrupt) || errors.Is(err, store.ErrNotFound) {
		return saved, nil
	}
	return saved, err
}
