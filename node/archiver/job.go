package archiver

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/tarnstore/tarn/archive"
	"github.com/tarnstore/tarn/node/catalog"
)

// job is what a coordinator remembers of a dataset. Losing it costs only time.
type job struct {
	id   catalog.DatasetID
	turn chan struct{}     // held during a round, and while the catalog's tags are published
	tags archive.SoundTags // guarded by turn

	rounds, sweeps, checks pace
	sweptAt                time.Time
	expireAt               time.Time // nothing can expire before
	expireFor              expiryBasis
	// damage has what is wrong with files of the latest version, by name; nil if that is still to check.
	damage map[string]error
}

// expiryBasis is what a time of expiry was worked out from.
type expiryBasis struct {
	earliest  int64
	retention time.Duration
}

// pace spaces the attempts at a chore.
type pace struct {
	started time.Time
	failure error
	retry   time.Duration
	retryAt time.Time
}

// note takes an attempt's outcome. It reports whether that begins a lasting failure, and whether
// passing ones have just stretched the pause between attempts to its longest.
func (p *pace) note(err error, retryMax time.Duration) (failing, heldUp bool) {
	before := *p
	if p.failure = err; err == nil {
		p.retry = 0
	} else {
		p.retry = min(max(2*p.retry, retryFirst), retryMax)
	}
	p.retryAt = time.Now().Add(p.retry)
	failing = lasting(err) != nil && lasting(before.failure) == nil
	heldUp = passing(err) && p.retry == retryMax && before.retry < retryMax
	return failing, heldUp
}

func (a *Archiver) job(id catalog.DatasetID) (j *job) {
	if a.noting(func() { j = a.jobs[id] }); j != nil {
		return j
	}
	since := a.lastRound(id)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.jobs[id] == nil {
		// A new coordinator sweeps once soon, for the rounds that its predecessor left unfinished.
		a.jobs[id] = &job{
			id: id, turn: make(chan struct{}, 1), tags: archive.SoundTags{}, damage: map[string]error{},
			rounds: pace{started: since}, sweptAt: time.Now().Add(firstSweepAfter - sweepEvery),
		}
	}
	return a.jobs[id]
}

// forgetJobs drops those of datasets that are gone, or that this node has stopped coordinating.
func (a *Archiver) forgetJobs(state *catalog.State) {
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.jobs, func(id catalog.DatasetID, j *job) bool {
		if dataset := state.Datasets[id]; dataset != nil {
			return !a.coordinates(dataset) && len(j.turn) == 0
		}
		return state.DatasetDropped(id)
	})
}

// lastRound is a new coordinator's guess. If each counted from its own start, a dataset whose
// leader changes more often than its interval would never be archived.
func (a *Archiver) lastRound(id catalog.DatasetID) time.Time {
	state, since := a.Cluster.Catalog(), time.Now()
	if v := a.Library.Latest(state, id); v.Number() > 0 && v.Time().Before(since) {
		return v.Time()
	}
	dataset := cmp.Or(state.Datasets[id], new(catalog.Dataset))
	for position, id := range dataset.Shards {
		if shard := a.Cluster.Host.Shard(id); shard != nil {
			if _, arrived := backlog(state, dataset, position, shard); arrived > 0 && int64(arrived) < since.UnixMicro() {
				since = time.UnixMicro(int64(arrived))
			}
		}
	}
	return since
}

// take waits for the job's turn.
func (j *job) take(ctx context.Context) (giveBack func(), err error) {
	select {
	case j.turn <- struct{}{}:
		return func() { <-j.turn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
