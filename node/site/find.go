package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tarnstore/tarn/archive/store"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/cluster"
)

const (
	// candidatePatience keeps a stale flag that names a silent server from hiding the archive.
	candidatePatience = 15 * time.Second
	storesMax         = 16
)

// CheckFlags refuses an --archive or --s3-endpoint that can never work.
func CheckFlags(location, endpoint string) error {
	if _, err := store.Open("s3://bucket", endpoint); err != nil || location == "" {
		return err
	}
	_, err := store.Open(location, "")
	return err
}

// OnS3 tells a bucket's location from a directory's.
func OnS3(location string) bool { return strings.HasPrefix(strings.ToLower(location), "s3://") }

// DefaultEndpoint is for a location on S3 that is given without one.
func (k *Keeper) DefaultEndpoint() string {
	return cmp.Or(k.config.Endpoint, cmp.Or(k.cluster.Catalog().Site, new(catalog.Site)).Endpoint)
}

// found is a store that this node can reach.
type found struct {
	store store.Store
	place catalog.Place // in its one spelling
	// The site's, when it was found.
	claim string
	named catalog.Place
}

// open drops an endpoint that comes with a directory, as --s3-endpoint may be there for a later move.
func (k *Keeper) open(location, endpoint string) (*found, error) {
	if !OnS3(location) {
		endpoint = ""
	}
	s, err := k.newStore(location, endpoint)
	if err != nil {
		return nil, err
	}
	place := catalog.Place{Location: s.URL(""), Endpoint: strings.TrimRight(endpoint, "/")}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.stores[place] == nil {
		if len(k.stores) == storesMax {
			clear(k.stores)
		}
		k.stores[place] = s
	}
	return &found{store: k.stores[place], place: place}, nil
}

// flagged is the store that this node's flags name, or nil. What they leave out is the site's.
func (k *Keeper) flagged(site *catalog.Site) (*found, error) {
	if k.config.Location == "" && (k.config.Endpoint == "" || !OnS3(site.Location)) {
		return nil, nil
	}
	return k.open(cmp.Or(k.config.Location, site.Location), cmp.Or(k.config.Endpoint, site.Endpoint))
}

// candidates returns where a site may be for this node, the likeliest first.
func (k *Keeper) candidates(site *catalog.Site) ([]*found, error) {
	flagged, errFlagged := k.flagged(site)
	named, errNamed := k.open(site.Location, site.Endpoint)
	viaFlag, errVia := k.open(site.Location, cmp.Or(k.config.Endpoint, site.Endpoint))
	own, errOwn := k.open(filepath.Join(k.dataDir, defaultDir), "")
	if err := cmp.Or(errFlagged, errNamed, errVia, errOwn); err != nil {
		return nil, err
	}
	// Where two hold the claim, one may be a copy. A lone node takes the one that it was started
	// with, and records it. One of several keeps to what the others use.
	order := []*found{flagged, named, viaFlag, own}
	switch alone := len(k.cluster.Catalog().Nodes) == 1; {
	case alone && site.Inside != 0:
		order = []*found{flagged, own, named}
	case !alone && flagged != nil && flagged.place.Location != site.Location:
		order = []*found{named, viaFlag, flagged, own}
	}
	var distinct []*found
	for _, f := range order {
		if f != nil && !slices.ContainsFunc(distinct, func(d *found) bool { return d.place == f.place }) {
			distinct = append(distinct, f)
		}
	}
	return distinct, nil
}

// search returns the first candidate that holds a site's claim. Its error is that of the site's own place.
func (k *Keeper) search(ctx context.Context, site *catalog.Site) (*found, error) {
	candidates, failure := k.candidates(site)
	for _, f := range candidates {
		attempt, cancel := context.WithTimeout(ctx, candidatePatience)
		err := holds(attempt, f.store, site)
		if cancel(); err == nil {
			f.claim, f.named = site.Claim, site.Place
			return f, nil
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("%s did not answer within %v", f.place.Location, candidatePatience)
		}
		if f.place == site.Place {
			failure = err
		}
	}
	return nil, cmp.Or(failure, notHeld(site.Location))
}

// mounted keeps files out of the empty directory that a share leaves when it is unmounted.
func (f *found) mounted(site *catalog.Site) bool {
	if OnS3(f.place.Location) {
		return true
	}
	_, err := os.Stat(f.store.URL(claimName(site.Epoch)))
	return err == nil
}

// find is search with a memory.
func (k *Keeper) find(ctx context.Context, site *catalog.Site) (*found, error) {
	k.mu.Lock()
	last := k.found
	k.mu.Unlock()
	if last != nil && last.claim == site.Claim && last.named == site.Place && last.mounted(site) {
		return last, nil
	}
	f, err := k.search(ctx, site)
	if err != nil {
		return nil, err
	}
	k.mu.Lock()
	isNews := k.found == nil || k.found.place != f.place
	k.found = f
	k.mu.Unlock()
	if flagged, _ := k.flagged(site); isNews && flagged != nil && flagged.place != f.place {
		k.cluster.Logger.Warn("the cluster's archive is not where this node's --archive and --s3-endpoint say; correct or remove them",
			"archive", f.place.Location, "flag", flagged.place.Location)
	}
	return f, nil
}

// within reports whether a path is a directory, or under it.
func within(path, dir string) bool {
	relative, err := filepath.Rel(resolve(dir), resolve(path))
	return err == nil && filepath.IsLocal(relative)
}

// resolve follows the links in as much of a path as exists.
func resolve(path string) string {
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}

func (k *Keeper) inDataDir(place catalog.Place) bool {
	return !OnS3(place.Location) && within(place.Location, k.dataDir)
}

// checkApart keeps an archive out of the directories that a node fills and empties.
func (k *Keeper) checkApart(place catalog.Place) error {
	holdsIt := func(dir string) bool { return within(place.Location, filepath.Join(k.dataDir, dir)) }
	if k.inDataDir(place) && (within(k.dataDir, place.Location) || slices.ContainsFunc(cluster.OwnDirs, holdsIt)) {
		return fmt.Errorf("%s is where the node %s keeps its own files; give the archive another directory", place.Location, k.cluster.Address)
	}
	return nil
}

// recordPlace tells the catalog where the archive has been found, if that is this node's to say:
// it is alone, or the archive was in its data directory.
func (k *Keeper) recordPlace(ctx context.Context, state *catalog.State) error {
	site, self := state.Site, k.cluster.Network.Self
	f, err := k.find(ctx, site)
	if err != nil || f.place == site.Place || len(state.Nodes) > 1 && site.Inside != self {
		return err
	}
	k.cluster.Logger.Info("found the archive at a new location", "archive", f.place.Location, "was", site.Location)
	return k.editSite(ctx, site, func(s *catalog.Site) {
		if s.Place, s.Inside = f.place, 0; k.inDataDir(f.place) {
			s.Inside = self
		}
	})
}
