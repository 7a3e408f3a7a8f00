package job

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/tarnstore/tarn/node/auth"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/sql/query"
	"github.com/tarnstore/tarn/rpc/direct"
)

const (
	readersMax = 8 // for each source
	// Past the first of these, changed state and output bring the next checkpoint forward. Past the second, readers wait for it.
	unsavedBytesHurry = 48 << 20
	unsavedBytesMax   = 2 * unsavedBytesHurry
)

// run is one epoch's tasks.
type run struct {
	*keeper
	ctx      context.Context
	stop     context.CancelCauseFunc
	job      *catalog.Job
	graph    *query.Graph
	skips    bool
	datasets map[uint64]direct.Dataset
	inboxes  map[query.Node]*inbox
	meters   *meters
	tasks    int

	unsaved atomic.Int64  // bytes that the next checkpoint is for
	saved   atomic.Uint64 // the last checkpoint that the ledger's reads reflect
	hurry   chan struct{}
	reading atomic.Int64  // readers that are short of 'until'
	drained chan struct{} // closed when there are none
}

func (k *keeper) runUntilChange(ctx context.Context, job *catalog.Job) error {
	state := k.cluster.Catalog()
	graph, err := Plan(state, job)
	if err = cmp.Or(err, auth.CheckOwner(state, job)); err != nil {
		return failure{err}
	}
	r := &run{
		keeper: k, job: job, graph: graph, skips: job.Options.OnError == catalog.Skip, meters: newMeters(graph),
		datasets: map[uint64]direct.Dataset{}, inboxes: map[query.Node]*inbox{}, hurry: make(chan struct{}, 1), drained: make(chan struct{}),
	}
	r.ctx, r.stop = context.WithCancelCause(ctx)
	r.saved.Store(k.record.Number)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer r.stop(nil)
	var tasks []func(*barrier) error
	if err := r.guarded(func() (err error) { tasks, err = r.assemble(); return err }); err != nil {
		return err
	}
	first, changed := r.newBarrier(k.record.Number+1), make(chan struct{})
	for _, work := range tasks {
		workers.Go(func() {
			if err := r.guarded(func() error { return work(first) }); err != nil {
				r.stop(err)
			}
		})
	}
	workers.Go(func() { r.meters.sample(r.ctx) })
	workers.Go(func() {
		defer close(changed)
		k.awaitChange(r.ctx, job.Revision)
	})
	workers.Go(r.watchOwner)
	k.show(func(s *shown) { s.run = r })
	defer k.show(func(s *shown) { s.run = nil })
	if err := r.checkpoints(first, changed); err != nil {
		r.stop(err)
		return context.Cause(r.ctx)
	}
	return nil
}

// watchOwner fails the job, without another checkpoint, once its owner has lost a right that it needs.
func (r *run) watchOwner() {
	for r.ctx.Err() == nil && r.job.Owner != 0 {
		state, changed := r.cluster.WatchCatalog()
		if now := state.Jobs[r.id]; now != nil && now.Defined == r.job.Defined {
			if err := auth.CheckOwner(state, now); err != nil {
				r.stop(failure{err})
			}
		}
		select {
		case <-changed:
		case <-r.ctx.Done():
		}
	}
}

// guarded keeps a bug that one job meets from ending the node.
func (r *run) guarded(work func() error) (err error) {
	defer func() {
		if caught := recover(); caught != nil {
			r.logger.Error("a job has met a bug in Tarn", "panic", caught, "stack", string(debug.Stack()))
			err = failure{fmt.Errorf("a bug in Tarn: %v", caught)}
		}
	}()
	return work()
}

// assemble makes the tasks, each after those that it sends to.
func (r *run) assemble() (work []func(*barrier) error, err error) {
	for _, use := range r.job.Uses {
		if r.datasets[uint64(use.Dataset)], err = direct.Open(r.ctx, r.client, uint64(use.Dataset), use.Schema); err != nil {
			return nil, err
		}
	}
	for _, flow := range r.graph.Flows {
		if r.inboxes[flow.To] == nil {
			r.inboxes[flow.To] = newInbox()
		}
	}
	places := make([][]place, len(r.graph.Sources))
	for i, source := range r.graph.Sources {
		if places[i], err = r.startingPlaces(source); err != nil {
			return nil, about(source.FullName, err)
		}
		count := min(r.shardsOf(source), readersMax, max(2, runtime.NumCPU()))
		r.reading.Add(int64(count))
		for n := range count {
			work = append(work, r.newReader(i, n, count, places[i]).work)
		}
	}
	for i := range r.graph.Groupings {
		g, err := r.newGrouper(i, places)
		if err != nil {
			return nil, err
		}
		if work = append(work, g.work); g.clock.runs {
			work = append(work, func(*barrier) error { return g.clock.watchIdle() })
		}
	}
	for i := range r.graph.Sinks {
		work = append(work, r.newWriter(i).work)
	}
	return work, nil
}

func (r *run) shardsOf(d *query.Dataset) int {
	if dataset := r.cluster.Catalog().Datasets[catalog.DatasetID(d.ID)]; dataset != nil {
		return len(dataset.Shards)
	}
	return 1 // the job has been dropped too
}
