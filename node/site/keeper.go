// Package site knows where the cluster's archive is and who owns it. It founds and recovers
// clusters, keeps a copy of the catalog in the archive, and moves the archive. It is not public API.
//
// Invariants:
//  1. A store's claims are written only if absent, and never deleted. The highest epoch owns
//     the store, and a claim that takes it from an owner has the very next.
//  2. A node uses a store only if it holds the claim that the catalog names.
//  3. A node is added, and the archive moved, only after what the one node wrote was read by the other.
//  4. A saved catalog never changes, and the newest has the highest epoch and then version. So
//     neither a slow node nor a fenced cluster can hide a newer one.
//  5. A store that a move fills has no saved catalog, and cannot be recovered from, until the
//     cluster has switched to it. Only then is the former store marked as moved.
//  6. A process changes nothing in a store before it has seen that the cluster knows all that it
//     has written there, which one started from an old copy of its data does not.
//
// A proof is empty. Claims and catalogs are JSON, which package disk seals as TOWN and TSAV, both
// of version 1:
//
//	_tarn/owner-<epoch>               a claim, or the mark that the archive has moved
//	_tarn/catalog-<epoch>-<version>   databases, definitions, tags, jobs, users and grants; the newest few are kept
//	_tarn/proof-<random>              exists while a node shows that it sees the store
package site

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/tarnstore/tarn/archive/store"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/cluster"
	"github.com/tarnstore/tarn/raft"
)

const (
	checkEvery = 3 * time.Second
	// defaultDir is in the data directory.
	defaultDir = "archive"
)

// Config describes one node's view of the archive.
type Config struct {
	Cluster *cluster.Cluster
	// Location, Endpoint and Recovering are the flags --archive, --s3-endpoint and --recover.
	Location, Endpoint string
	Recovering         bool
	// Report, if set, gets the lines that Recover gave.
	Report func(line string)

	// Recover plans a cluster from an archive. saved has the databases, datasets, tags, dropped
	// datasets and last ID. build puts datasets, shards, heads and tags in the first catalog.
	// Before anything is fenced it has a trial run, on a store that refuses writes.
	Recover func(ctx context.Context, s store.Store, saved *catalog.State) (build func(draft *catalog.State), report []string, err error)
	// Verify, if set, checks that a store has all that a catalog needs, before a move switches to it.
	Verify func(ctx context.Context, s store.Store, state *catalog.State) error
	// Salvage stands in for that if the loss of data is accepted. Its edit gives up what the store lacks.
	Salvage func(ctx context.Context, s store.Store, epoch uint64, now func() time.Time, state *catalog.State) (edit func(draft *catalog.State), report []string, err error)
	// Newest, if set, returns the last versions that a store got of a catalog's datasets under its epoch.
	Newest func(ctx context.Context, s store.Store, state *catalog.State) (map[catalog.DatasetID]*catalog.Version, error)
}

// Keeper is one node's access to the archive. It implements cluster.Archive.
type Keeper struct {
	config   Config
	cluster  *cluster.Cluster
	dataDir  string // absolute
	newStore func(location, endpoint string) (store.Store, error)
	leaseFor time.Duration

	changed chan struct{} // wakes Run
	saving  chan struct{} // held by the one save that is in flight
	moving  sync.Mutex    // held by this node's one move

	mu        sync.Mutex
	stores    map[catalog.Place]store.Store // so that each keeps its connections
	found     *found                        // the store of the site that was last asked for
	observed  *catalog.State
	changedAt uint64 // no version after it has changed what is saved
	saved     savedMark
	current   string // the claim and floor under which the store was found to have nothing newer than the catalog
}

// New makes a cluster's Keeper, before it is entered. It touches no store.
func New(config Config) (*Keeper, error) {
	if err := CheckFlags(config.Location, config.Endpoint); err != nil {
		return nil, err
	}
	if config.Recovering && len(config.Cluster.Seeds) > 0 {
		return nil, errors.New("a node cannot both recover a cluster and join one")
	}
	dataDir, err := filepath.Abs(config.Cluster.Dir)
	if err != nil {
		return nil, err
	}
	k := &Keeper{
		config: config, cluster: config.Cluster, dataDir: dataDir, newStore: store.Open, leaseFor: leaseFor,
		changed: make(chan struct{}, 1), saving: make(chan struct{}, 1),
		stores: map[catalog.Place]store.Store{}, observed: new(catalog.State),
	}
	k.cluster.Archive = k
	return k, nil
}

// Of returns the Keeper that New made for a cluster.
func Of(c *cluster.Cluster) *Keeper { return c.Archive.(*Keeper) }

// site asks other nodes only if this one has no copy of the catalog yet.
func (k *Keeper) site(ctx context.Context) (*catalog.Site, error) {
	state := k.cluster.Catalog()
	if state.Version == 0 {
		var err error
		if state, err = k.cluster.Sync(ctx); err != nil {
			return nil, err
		}
	}
	if state.Site == nil {
		return nil, errors.New("the cluster has no archive")
	}
	return state.Site, nil
}

// Store returns the archive as of this node's copy of the catalog. A fenced cluster gets it too.
func (k *Keeper) Store(ctx context.Context) (s store.Store, epoch uint64, err error) {
	site, err := k.site(ctx)
	if err != nil {
		return nil, 0, err
	}
	f, err := k.find(ctx, site)
	if err != nil {
		return nil, 0, err
	}
	return f.store, site.Epoch, nil
}

// InsideNode returns the address of the node whose data directory holds the archive, or "".
func (k *Keeper) InsideNode() (address string) {
	if state := k.cluster.Catalog(); state.Site != nil && state.Nodes[state.Site.Inside] != nil {
		return state.Nodes[state.Site.Inside].Address
	}
	return ""
}

// editSite does nothing once the cluster has left the site.
func (k *Keeper) editSite(ctx context.Context, site *catalog.Site, edit func(*catalog.Site)) error {
	_, err := k.cluster.Update(ctx, func(draft *catalog.State) error {
		next := *draft.Site
		if edit(&next); draft.Site.Claim == site.Claim && next != *draft.Site {
			draft.Site = &next
		}
		return nil
	})
	return err
}

// Run does the upkeep until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	for complaint := ""; ; {
		wait := checkEvery
		if state := k.cluster.Catalog(); state.Site == nil || !k.cluster.Ready() {
			wait = checkEvery / 100
		} else if err := k.upkeep(ctx, state); ctx.Err() == nil && fmt.Sprint(err) != complaint {
			if err != nil {
				k.cluster.Logger.Warn("cannot use the archive", "error", err)
			} else if complaint != "" {
				k.cluster.Logger.Info("the archive is usable again")
			}
			complaint = fmt.Sprint(err)
		}
		select {
		case <-ctx.Done():
			return
		case <-k.changed:
		case <-time.After(wait):
		}
	}
}

func (k *Keeper) upkeep(ctx context.Context, state *catalog.State) error {
	if err := k.recordPlace(ctx, state); err != nil {
		return err
	}
	if k.cluster.Host.LeaderOf(raft.MetadataShard) != k.cluster.Network.Self {
		return nil
	}
	if err := k.CheckOwner(ctx, state.Site.Epoch); err != nil {
		return err
	}
	return k.settle(ctx, state)
}
