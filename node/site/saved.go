package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tarnstore/tarn/archive/store"
	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/node/catalog"
)

const (
	// catalogsKept leaves something to fall back on if the newest is damaged.
	catalogsKept = 3
	proofAgeMax  = time.Hour
)

var savedFormat = disk.Format{Name: "a saved catalog", Magic: "TSAV", Version: 1}

type catalogID struct{ epoch, version uint64 }

func (id catalogID) name() string { return fmt.Sprintf("%s%d-%d", catalogPrefix, id.epoch, id.version) }

func (id catalogID) compare(other catalogID) int {
	return cmp.Or(cmp.Compare(id.epoch, other.epoch), cmp.Compare(id.version, other.version))
}

// savedMark is the last catalog that this node saved.
type savedMark struct {
	claim   string
	version uint64
}

// savedPart is what a recovery cannot learn from the datasets' own files.
func savedPart(s *catalog.State) *catalog.State {
	// An empty head tells that a dataset has versions, so that their loss does not pass for none.
	heads := map[catalog.DatasetID]*catalog.Head{}
	for id, head := range s.Heads {
		if head.Published != nil {
			heads[id] = new(catalog.Head)
		}
	}
	return &catalog.State{
		Version: s.Version, LastID: s.LastID, Tuning: s.Tuning, Databases: s.Databases, Datasets: s.Datasets, Heads: heads, Tags: s.Tags, Dropped: s.Dropped,
		Jobs: s.Jobs, Users: s.Users, Grants: s.Grants,
	}
}

// sameSavedPart must compare all that savedPart keeps, but for the version.
func sameSavedPart(a, b *catalog.State) bool {
	bothOrNeitherPublished := func(x, y *catalog.Head) bool { return (x.Published == nil) == (y.Published == nil) }
	return a.LastID == b.LastID && a.Tuning == b.Tuning && a.SameAccess(b) &&
		maps.Equal(a.Databases, b.Databases) && maps.Equal(a.Datasets, b.Datasets) && maps.Equal(a.Jobs, b.Jobs) &&
		maps.Equal(a.Tags, b.Tags) && maps.Equal(a.Dropped, b.Dropped) && maps.EqualFunc(a.Heads, b.Heads, bothOrNeitherPublished)
}

// Observe implements cluster.Archive. Comparing content at the time of a save would not do: it can
// change and change back, while another node saves what lay between.
func (k *Keeper) Observe(state *catalog.State) {
	k.mu.Lock()
	defer k.mu.Unlock()
	last := k.observed
	if state.Version <= last.Version {
		return
	}
	k.observed = state
	if skipped := state.Version != last.Version+1; skipped || !sameSavedPart(state, last) {
		k.changedAt = state.Version
	} else if state.Site == last.Site {
		return
	}
	select {
	case k.changed <- struct{}{}:
	default:
	}
}

// unsaved returns a catalog to save that is at least as new as state, or nil if there is no need.
func (k *Keeper) unsaved(state *catalog.State) *catalog.State {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.saved.claim == state.Site.Claim && k.saved.version >= min(state.Version, k.changedAt) {
		return nil
	}
	return k.observed
}

// SaveCatalog returns once the store has a catalog as new as state, which must be a committed one.
func (k *Keeper) SaveCatalog(ctx context.Context, state *catalog.State) error {
	if k.unsaved(state) == nil {
		return nil
	}
	select {
	case k.saving <- struct{}{}:
		defer func() { <-k.saving }()
	case <-ctx.Done():
		return ctx.Err()
	}
	latest := k.unsaved(state)
	switch {
	case latest == nil:
		return nil
	case latest.Site.Claim != state.Site.Claim:
		return ErrMoved
	}
	f, err := k.owned(ctx, latest.Site)
	if err == nil {
		err = save(ctx, f.store, latest.Site.Epoch, latest)
	}
	if err != nil {
		return fmt.Errorf("save the catalog: %w", err)
	}
	k.mu.Lock()
	k.saved = savedMark{claim: latest.Site.Claim, version: latest.Version}
	k.mu.Unlock()
	if err := clearOld(ctx, f.store); err != nil && ctx.Err() == nil {
		k.cluster.Logger.Warn("cannot delete older copies of the catalog", "error", err)
	}
	return nil
}

func save(ctx context.Context, s store.Store, epoch uint64, state *catalog.State) error {
	err := putIfAbsent(ctx, s, catalogID{epoch, state.Version}.name(), savedFormat, savedPart(state))
	if errors.Is(err, store.ErrExists) {
		return nil // a version is the same on every node
	}
	return err
}

// clearOld also takes the proofs of nodes that died while joining.
func clearOld(ctx context.Context, s store.Store) error {
	v, err := surveyOf(ctx, s)
	if err != nil {
		return err
	}
	var names []string
	slices.SortFunc(v.catalogs, catalogID.compare)
	for _, id := range v.catalogs[:max(0, len(v.catalogs)-catalogsKept)] {
		names = append(names, id.name())
	}
	for _, proof := range v.proofs {
		if time.Since(proof.Modified) > proofAgeMax {
			names = append(names, proof.Name)
		}
	}
	return s.Delete(ctx, names...)
}

var errNoCatalog = errors.New("holds no saved catalog")

// loadNewest never falls back by itself, which could lose a dataset without a word.
func loadNewest(ctx context.Context, s store.Store) (*catalog.State, error) {
	for attempt := 1; ; attempt++ {
		v, err := surveyOf(ctx, s)
		if err != nil {
			return nil, err
		}
		if len(v.catalogs) == 0 {
			return nil, fmt.Errorf("%s %w", s.URL(""), errNoCatalog)
		}
		saved := new(catalog.State)
		switch err := load(ctx, s, slices.MaxFunc(v.catalogs, catalogID.compare).name(), savedFormat, saved); {
		case err == nil:
			return saved.Draft(), nil
		case errors.Is(err, disk.ErrCorrupt) && len(v.catalogs) > 1:
			return nil, fmt.Errorf("%w; move that file away to use the copy before it, which lacks the last change to datasets or tags", err)
		case !errors.Is(err, store.ErrNotFound) || attempt == catalogsKept: // a live cluster clears them
			return nil, err
		}
	}
}
