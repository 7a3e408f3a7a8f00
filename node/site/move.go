package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarnstore/tarn/archive"
	"github.com/tarnstore/tarn/archive/store"
	"github.com/tarnstore/tarn/node/catalog"
)

const (
	// Passes run beside archiving until one is this quick, which the frozen one should then be too.
	quickPass     = 10 * time.Second
	openPassesMax = 3
	// frozenPassesMax allows for commits and tags that were under way at the freeze.
	frozenPassesMax = 8
	// markPatience is how long a former store that is away is tried.
	markPatience = time.Hour
)

const adviseSalvage = "if nothing can be put back, add 'accept-data-loss' = 'true' to accept that"

var errChanged = errors.New("datasets, tags or nodes kept changing; try again when they are quiet")

type move struct {
	*Keeper
	lease  string
	frozen atomic.Bool

	acceptLoss bool
	losses     []string

	target *found
	site   *catalog.Site // the claim on target
	copier *copier       // nil if the old store is gone
}

// Move copies the archive to an unused store, verifies it, and switches the cluster to it. Until
// that last step the cluster stays on the old one. Repeating a move keeps what it had copied.
func (k *Keeper) Move(ctx context.Context, location, endpoint string) error {
	return k.move(ctx, &move{Keeper: k}, location, endpoint)
}

// Salvage is Move for an archive that is not whole, or is gone. It says what it has given up.
func (k *Keeper) Salvage(ctx context.Context, location, endpoint string) (losses []string, err error) {
	m := &move{Keeper: k, acceptLoss: true}
	err = k.move(ctx, m, location, endpoint)
	return m.losses, err
}

func (k *Keeper) move(ctx context.Context, m *move, location, endpoint string) (err error) {
	if _, err := store.Open(location, endpoint); err != nil {
		return err
	}
	if !OnS3(location) && !filepath.IsAbs(strings.TrimPrefix(location, "file://")) {
		return errors.New("the archive's directory must be an absolute path, which is the same on every node")
	}
	if _, err := k.site(ctx); err != nil {
		return err
	}
	if m.target, err = k.open(location, endpoint); err != nil {
		return err
	}
	if !k.moving.TryLock() {
		return fmt.Errorf("%s is already moving the archive", k.cluster.Address)
	}
	defer k.moving.Unlock()
	if err := m.runLeased(ctx); err != nil {
		return err
	}
	if err := k.settle(ctx, k.cluster.Catalog()); err != nil {
		k.cluster.Logger.Warn("the archive has moved, but the move's last steps have to be repeated", "error", err)
	}
	return nil
}

func (m *move) runLeased(parent context.Context) error {
	defer m.release(parent)
	if err := m.takeLease(parent); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(parent)
	var renewing sync.WaitGroup
	defer renewing.Wait()
	defer cancel(nil)
	renewing.Go(func() { cancel(m.keepLease(ctx)) })
	err := m.run(ctx)
	if err == nil || m.site != nil && m.cluster.Catalog().Site.Claim == m.site.Claim {
		return nil // the switch ends the lease, which may have cut its answer short
	}
	return cmp.Or(context.Cause(ctx), err)
}

func (m *move) run(ctx context.Context) error {
	state := m.cluster.Catalog()
	if state.Site.Place == m.target.place && !state.Site.Fenced {
		if err := holds(ctx, m.target.store, state.Site); !errors.Is(err, errNotHeld) {
			return err
		}
	}
	if err := m.prepare(ctx, state); err != nil {
		return err
	}
	if _, err := m.collectProofs(ctx, state); err != nil {
		return err
	}
	m.cluster.Logger.Info("moving the archive", "from", state.Site.Location, "to", m.site.Location)
	for range openPassesMax {
		started := time.Now()
		if _, err := m.pass(ctx); err != nil {
			return err
		} else if time.Since(started) < quickPass {
			break
		}
	}
	m.frozen.Store(true)
	for attempt := 1; ; attempt++ {
		if err := m.finish(ctx); !errors.Is(err, errChanged) || attempt == frozenPassesMax {
			return err
		}
	}
}

func (m *move) prepare(ctx context.Context, state *catalog.State) error {
	source, err := m.search(ctx, state.Site)
	switch {
	case err == nil && overlap(source.place, m.target.place):
		return fmt.Errorf("%s and the present archive %s overlap; give a location apart from it", m.target.place.Location, source.place.Location)
	case err == nil:
		m.copier = &copier{from: source.store, to: m.target.store, copied: map[string]copied{}}
	case ctx.Err() != nil:
		return ctx.Err()
	case hasVersions(state) && !m.acceptLoss:
		return fmt.Errorf("the present archive cannot be read: %w, so all versions and cold rows would be lost; %s", err, adviseSalvage)
	}
	if err := m.checkApart(m.target.place); err != nil {
		return err
	}
	if err := store.Make(m.target.store); err != nil {
		return err
	}
	v, owner, err := surveyOwner(ctx, m.target.store)
	switch ours := owner.Cluster == m.cluster.Network.Cluster; {
	case err != nil:
	case v.epoch == 0 && len(v.catalogs) == 0:
		err = checkNoDatabases(ctx, m.target.store)
	case !ours:
		err = fmt.Errorf("%s is the archive of another cluster; give an empty location", m.target.place.Location)
	case owner.CopyOf == "" || len(v.catalogs) > 0 || owner.ID == state.Site.Claim:
		err = fmt.Errorf("%s holds this cluster's archive, or an earlier copy of it; give an empty location", m.target.place.Location)
	}
	if err == nil {
		err = m.target.checkConditionalWrites(ctx)
	}
	if err == nil {
		_, err = m.renew(ctx) // a claim after another mover's would fence the cluster's own archive
	}
	if err == nil {
		m.site, err = m.target.stake(ctx, max(v.epoch, state.Site.Epoch)+1, claim{Cluster: m.cluster.Network.Cluster, CopyOf: state.Site.Location})
	}
	return err
}

func overlap(a, b catalog.Place) bool {
	if !OnS3(a.Location) && !OnS3(b.Location) {
		return within(a.Location, b.Location) || within(b.Location, a.Location)
	}
	return a.Endpoint == b.Endpoint && (strings.HasPrefix(a.Location+"/", b.Location+"/") || strings.HasPrefix(b.Location+"/", a.Location+"/"))
}

func hasVersions(state *catalog.State) bool {
	for _, head := range state.Heads {
		if head.Latest() != nil {
			return true
		}
	}
	return false
}

// pass returns the catalog from before it began, all of whose files are then in the target.
func (m *move) pass(ctx context.Context) (*catalog.State, error) {
	state, err := m.renew(ctx)
	switch {
	case err != nil:
		return nil, err
	case m.copier == nil && hasVersions(state) && !m.acceptLoss:
		return nil, errors.New("the present archive was away, and is in use again; repeat the statement")
	case m.copier == nil:
		return state, nil
	}
	wanted := isArchived
	if state.Site.Fenced {
		wanted = ownFiles(state)
	}
	stillOurs := func() error {
		_, err := m.renew(ctx)
		return cmp.Or(err, holds(ctx, m.copier.from, state.Site))
	}
	return state, m.copier.pass(ctx, wanted, stillOurs)
}

func (m *move) finish(ctx context.Context) error {
	state, err := m.pass(ctx)
	if err != nil {
		return err
	}
	if m.copier != nil && !state.Site.Fenced {
		if _, err := m.owned(ctx, state.Site); errors.Is(err, ErrFenced) {
			return errChanged // the pass may have copied the other cluster's versions
		} else if err != nil {
			return err
		}
	}
	giveUp, err := m.verify(ctx, state)
	if err != nil {
		if now, _ := m.cluster.Sync(ctx); now != nil && !sameArchive(state, now) {
			return errChanged
		}
		return err
	}
	next := *m.site
	if next.Inside, err = m.collectProofs(ctx, state); err != nil {
		return err
	}
	_, err = m.cluster.Update(ctx, func(draft *catalog.State) error {
		switch old := draft.Site; {
		case old.Move.ID != m.lease:
			return errLeaseLost
		case !sameArchive(state, draft):
			return errChanged
		case !old.Fenced && old.Place != next.Place:
			next.Former = &catalog.Site{Epoch: old.Epoch, Claim: old.Claim, Place: old.Place, Move: old.Move}
		}
		if draft.Site = &next; giveUp != nil {
			giveUp(draft)
		}
		return nil
	})
	if err == nil {
		m.cluster.Logger.Info("moved the archive", "to", next.Location)
	}
	return err
}

// verify returns the edit, if any, that the catalog needs to do with what the target has.
func (m *move) verify(ctx context.Context, state *catalog.State) (giveUp func(*catalog.State), err error) {
	if m.acceptLoss {
		giveUp, m.losses, err = m.config.Salvage(ctx, m.target.store, m.site.Epoch, m.cluster.Host.Now, state)
	} else if m.config.Verify != nil {
		err = m.config.Verify(ctx, m.target.store, state)
	}
	if archive.IsDamage(err) {
		err = fmt.Errorf("%w; %s", err, adviseSalvage)
	}
	if err != nil {
		return nil, fmt.Errorf("the copy in %s is not whole: %w", m.site.Location, err)
	}
	return giveUp, nil
}

// sameArchive reports whether what was copied and proved for one catalog is enough for another.
func sameArchive(a, b *catalog.State) bool {
	return a.LastNode == b.LastNode && a.Site.Fenced == b.Site.Fenced && maps.Equal(a.Tags, b.Tags) &&
		maps.Equal(a.Dropped, b.Dropped) && reflect.DeepEqual(a.Heads, b.Heads)
}

// settle saves the catalog, and then marks the store that the last move has left.
func (k *Keeper) settle(ctx context.Context, state *catalog.State) error {
	former := state.Site.Former
	if err := k.SaveCatalog(ctx, state); err != nil || former == nil {
		return err
	}
	if err := k.markMoved(ctx, former, state.Site.Location); err != nil {
		if time.Since(former.Move.Until) < markPatience {
			return nil
		}
		k.cluster.Logger.Warn("cannot mark the former archive as moved; do not recover from it", "archive", former.Location, "error", err)
	}
	return k.editSite(ctx, state.Site, func(s *catalog.Site) { s.Former = nil })
}

func (k *Keeper) markMoved(ctx context.Context, former *catalog.Site, to string) error {
	ctx, cancel := context.WithTimeout(ctx, tidyPatience)
	defer cancel()
	f, err := k.search(ctx, former)
	if err == nil {
		_, err = f.stake(ctx, former.Epoch+1, claim{Cluster: k.cluster.Network.Cluster, MovedTo: to})
	}
	if errors.Is(err, store.ErrExists) {
		return nil
	}
	return err
}
