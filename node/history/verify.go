package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnstore/tarn/archive"
	"github.com/tarnstore/tarn/archive/store"
	"github.com/tarnstore/tarn/node/catalog"
)

// Verify checks that a store has every file of each dataset's latest version, and of its tags.
// Its error names all that Salvage would give up.
func Verify(ctx context.Context, s store.Store, state *catalog.State) error {
	var losses []error
	err := eachDamaged(ctx, s, state, func(files *archive.Dataset, tag *catalog.Tag, damage error) error {
		d, loss := state.Datasets[catalog.DatasetID(files.ID)], "all its versions, and every row that is not on the nodes' disks"
		if tag != nil {
			loss = "its tag " + tag.Name
		}
		losses = append(losses, fmt.Errorf("%w, so %s %s would lose %s", damage, d.Kind(), d.FullName(), loss))
		return nil
	})
	return cmp.Or(err, errors.Join(losses...))
}

// Salvage gives up what Verify would refuse. A dataset starts again from what its shards still
// hold, and a tag is dropped. The edit is for a catalog with the same heads and tags.
func Salvage(ctx context.Context, s store.Store, epoch uint64, now func() time.Time, state *catalog.State) (edit func(*catalog.State), report []string, err error) {
	var dropped []*catalog.Tag
	restarts := map[catalog.DatasetID]*catalog.Version{}
	err = eachDamaged(ctx, s, state, func(files *archive.Dataset, tag *catalog.Tag, damage error) error {
		d := state.Datasets[catalog.DatasetID(files.ID)]
		if tag != nil {
			dropped, report = append(dropped, tag), append(report, fmt.Sprintf("%s %s has lost its tag %s", d.Kind(), d.FullName(), tag.Name))
			return nil
		}
		report = append(report, fmt.Sprintf("%s %s has lost its versions, and keeps only what is on the nodes' disks: %v", d.Kind(), d.FullName(), damage))
		v, err := Parse(state.Heads[d.ID].Latest())
		if err == nil {
			files.Epoch, files.Now = epoch, now
			v, err = files.Abandon(ctx, v, len(d.Shards), d.EncodeSettings(0))
		}
		if err == nil {
			restarts[d.ID] = Record(v)
		}
		return err
	})
	return func(draft *catalog.State) {
		for id, v := range restarts {
			draft.EditHead(id, func(h *catalog.Head) { h.Earliest, h.Published, h.Pending, h.Released = v.Number, nil, v, h.Released+1 })
		}
		for _, tag := range dropped {
			delete(draft.Tags, catalog.TagKey(tag.Dataset, tag.Name))
			draft.EditHead(tag.Dataset, func(h *catalog.Head) { h.Released++ })
		}
	}, report, err
}

// eachDamaged visits the tags whose files are not all there, and with no tag such latest versions.
func eachDamaged(ctx context.Context, s store.Store, state *catalog.State, visit func(*archive.Dataset, *catalog.Tag, error) error) error {
	for _, dataset := range catalog.InOrder(state.Datasets) {
		// The node's own cache would hide a manifest that is missing there.
		files, err := DatasetIn(s, archive.NewCache(nil), &dataset.Definition)
		check := func(tag *catalog.Tag, snapshot string) {
			if err != nil {
				return
			} else if err = verifyVersion(ctx, files, snapshot); archive.IsDamage(err) {
				err = visit(files, tag, err)
			}
		}
		if latest := state.Heads[dataset.ID].Latest(); latest != nil {
			check(nil, latest.Snapshot)
		}
		for _, tag := range state.TagsOf(dataset.ID) {
			check(tag, tag.Snapshot)
		}
		if err != nil {
			return fmt.Errorf("%s %s: %w", dataset.Kind(), dataset.FullName(), err)
		}
	}
	return nil
}

func verifyVersion(ctx context.Context, files *archive.Dataset, snapshot string) error {
	v, err := archive.ParseVersion(snapshot)
	if err != nil {
		return err
	}
	contents, err := files.Open(ctx, v)
	if err != nil {
		return err
	}
	return contents.Verify(ctx)
}

// Newest returns the last version that a store got of each of a catalog's datasets under its epoch.
func Newest(ctx context.Context, s store.Store, state *catalog.State) (map[catalog.DatasetID]*catalog.Version, error) {
	newest := map[catalog.DatasetID]*catalog.Version{}
	var mu sync.Mutex
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(readsMax)
	for id, dataset := range state.Datasets {
		reads.Go(func() error {
			v, err := placeOf(s, &dataset.Definition).LastPublished(ctx)
			if err == nil && v.Owner() == uint64(id) && v.Epoch() == state.Site.Epoch {
				mu.Lock()
				defer mu.Unlock()
				newest[id] = Record(v)
			}
			return err
		})
	}
	return newest, reads.Wait()
}
