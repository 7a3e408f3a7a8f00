// Package archiver moves a cluster's rows into its archive, and keeps that tidy. It is not public API.
//
// The leader of a dataset's first shard coordinates it. A round has four steps, and can stop after any:
//
//  1. Each shard's leader uploads what its log has gained (upload.go).
//  2. The coordinator checks that the files are there, and writes the manifests (round.go).
//  3. It commits the version in the catalog, which takes it only on top of the one that it was made from.
//  4. It writes the snapshot file, and records that in the catalog. Only now may the shards trim.
//
// Whoever coordinates next starts by finishing step 4. Two coordinators at once only waste work,
// and what the loser wrote is swept later (sweep.go).
//
// A passing error, which has the code NOT_LEADER, only asks for another attempt. Any other is a
// lasting one, which status shows and the metrics count.
package archiver

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tarnstore/tarn/archive/store"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/cluster"
	"github.com/tarnstore/tarn/node/history"
	"github.com/tarnstore/tarn/node/stream"
	"github.com/tarnstore/tarn/raft"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

const (
	tickEvery = 100 * time.Millisecond
	// The disk's pressure and the cache of files are looked at once in so many ticks.
	relieveTicks, trimTicks = 5, 20
	// So many datasets are archived at once, beside those that a statement waits for, and so many
	// are swept or checked.
	roundsMax, choresMax = 8, 4

	retryFirst = 500 * time.Millisecond
	retryMax   = 10 * time.Second
)

// Site is where the archive is, and who owns it.
type Site interface {
	history.Site
	CheckOwner(ctx context.Context, epoch uint64) error
	SaveCatalog(context.Context, *catalog.State) error
	InsideNode() (address string)
}

// Disk is this node's.
type Disk interface {
	Level() catalog.Room
	Free() int64
}

// Config is what an Archiver works with.
type Config struct {
	Cluster *cluster.Cluster
	Site    Site
	Disk    Disk
	Library *history.Library
	Streams *stream.Service
}

// Archiver is one node's share of the work. It implements the Archiver service.
type Archiver struct {
	peerpb.UnimplementedArchiverServer
	Config
	// writing bounds the uploads and merges that run at once, each with its buffers. Loads have a
	// bound of their own, since they wait for disk space, which only uploads can free.
	writing, loading *semaphore.Weighted
	rounds, chores   *semaphore.Weighted
	counts           counts

	mu      sync.Mutex // guards the rest, and each job's notes
	jobs    map[catalog.DatasetID]*job
	running map[any]bool // background tasks, by what they are for
	seeding map[raft.ShardID]error
}

// New starts nothing.
func New(config Config) *Archiver {
	workers := int64(min(max(runtime.NumCPU(), 2), 4))
	return &Archiver{
		Config: config, writing: semaphore.NewWeighted(workers), loading: semaphore.NewWeighted(workers),
		rounds: semaphore.NewWeighted(roundsMax), chores: semaphore.NewWeighted(choresMax),
		jobs: map[catalog.DatasetID]*job{}, running: map[any]bool{}, seeding: map[raft.ShardID]error{},
	}
}

// noting runs do with mu held.
func (a *Archiver) noting(do func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	do()
}

func (a *Archiver) coordinates(dataset *catalog.Dataset) bool {
	_, err := a.Cluster.Host.Leader(dataset.Shards[0])
	return err == nil
}

// spawner runs a task in the background, unless one with the same key is running.
type spawner func(key any, task func())

// Run does all that is due, until ctx ends.
func (a *Archiver) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	spawn := func(key any, task func()) {
		a.mu.Lock()
		defer a.mu.Unlock()
		if !a.running[key] {
			a.running[key] = true
			tasks.Go(func() {
				task()
				a.noting(func() { delete(a.running, key) })
			})
		}
	}
	ticker := time.NewTicker(tickEvery)
	defer ticker.Stop()
	for tick := 0; ; tick++ {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		state := a.Cluster.Catalog()
		a.forgetJobs(state)
		for _, dataset := range state.Datasets {
			a.seedShards(ctx, dataset, spawn)
			if state.Site == nil || state.Site.Fenced {
				continue
			} else if a.coordinates(dataset) {
				a.startChores(ctx, state, dataset, spawn)
			}
			a.passOnSuspects(ctx, dataset, spawn)
			if tick%relieveTicks == 0 {
				a.relieve(ctx, state, dataset, spawn)
			}
		}
		a.clearDropped(ctx, state, spawn)
		if tick%trimTicks == 0 {
			a.Library.Cache.Files.Trim(func(owner uint64) (store.Policy, bool) { return cachePolicy(state, owner) })
		}
	}
}

func cachePolicy(state *catalog.State, owner uint64) (store.Policy, bool) {
	dataset := state.Datasets[catalog.DatasetID(owner)]
	if dataset == nil || dataset.Table == nil {
		return store.Policy{}, false
	}
	t, _, err := dataset.Compile()
	if err != nil {
		return store.Policy{}, false
	}
	return store.Policy{Owner: owner, BytesMax: t.CacheDiskBytes, Retention: t.CacheRetention}, true
}

type (
	roundKey catalog.DatasetID
	sweepKey catalog.DatasetID
)

func (a *Archiver) startChores(ctx context.Context, state *catalog.State, dataset *catalog.Dataset, spawn spawner) {
	j, head, keeping := a.job(dataset.ID), cmp.Or(state.Heads[dataset.ID], new(catalog.Head)), dataset.Keeping()
	// Rows expire in rounds, so those cannot be much rarer than that.
	interval := min(keeping.Interval, max(keeping.Rows/2, time.Second))
	var round, sweep, check bool
	a.noting(func() {
		now := time.Now()
		round = now.After(j.rounds.retryAt) && len(j.turn) == 0 &&
			(j.rounds.failure != nil || head.Pending != nil || now.Sub(j.rounds.started) >= interval)
		sweep = now.After(j.sweeps.retryAt) && j.sweepDue(now, a.expiryClock(), head, keeping)
		check = now.After(j.checks.retryAt) && (len(j.damage) > 0 || j.checks.failure != nil)
	})
	if check {
		spawn(checkKey(j.id), func() { within(ctx, a.chores, func() { a.check(ctx, j) }) })
	}
	if round {
		spawn(roundKey(j.id), func() { within(ctx, a.rounds, func() { _ = a.archive(ctx, j, scheduled) }) }) // the job has its error
	}
	if sweep {
		spawn(sweepKey(j.id), func() { within(ctx, a.chores, func() { a.clean(ctx, j) }) })
	}
}

func within(ctx context.Context, limit *semaphore.Weighted, do func()) {
	if limit.Acquire(ctx, 1) == nil {
		defer limit.Release(1)
		do()
	}
}
