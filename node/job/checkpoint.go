package job

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/direct"
	"github.com/tarnstore/tarn/rpc/pb"
)

// barrier divides one checkpoint's rows from the next's, and gathers what each task has there.
type barrier struct {
	number uint64
	// due ends when readers are to send it. The next three are set before that.
	due     context.Context
	trigger context.CancelFunc
	next    *barrier
	last    bool // the run ends with it
	closing bool // and so does the job

	mu      sync.Mutex // guards the rest
	left    int        // tasks that have yet to pass it
	passed  chan struct{}
	places  map[uint64][]place
	clocks  []clock
	edits   bucket.Edits
	aside   setAside
	written []func(context.Context) ([]uint64, error)
}

func (r *run) newBarrier(number uint64) *barrier {
	b := &barrier{number: number, left: r.tasks, passed: make(chan struct{}), places: map[uint64][]place{}, clocks: make([]clock, len(r.graph.Groupings))}
	b.due, b.trigger = context.WithCancel(r.ctx)
	return b
}

// checkpoints takes one after another, until the last.
func (r *run) checkpoints(b *barrier, changed <-chan struct{}) error {
	for due := time.Now(); ; b = b.next {
		timer := time.NewTimer(time.Until(due.Add(r.job.Options.Interval)))
		select {
		case <-timer.C:
		case <-r.hurry:
		case <-changed:
		case <-r.drained:
		case <-r.ctx.Done():
			return r.ctx.Err()
		}
		timer.Stop()
		b.closing = isClosed(r.drained)
		due, b.last, b.next = time.Now(), b.closing || isClosed(changed), r.newBarrier(b.number+1)
		if err := r.checkpoint(b); err != nil || b.last || r.record.FailedAt == r.job.Revision {
			return err
		}
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (r *run) checkpoint(b *barrier) error {
	c := checkpoint{Number: b.number, Status: running, Started: time.Now()}
	r.show(func(s *shown) { s.current = new(c) })
	b.trigger()
	select {
	case <-b.passed:
	case <-r.ctx.Done():
		return r.ctx.Err()
	}
	select {
	case <-r.hurry: // it was for rows before the barrier
	default:
	}
	d := &decided{Epoch: r.record.Epoch, Number: b.number, Skips: r.skips}
	for _, wait := range b.written {
		shards, err := wait(r.ctx)
		if err != nil {
			return err
		}
		d.Shards = append(d.Shards, shards...)
	}
	next := &r.record
	b.aside.store(next, &b.edits)
	next.Number, next.Open, next.Decided, next.Places, next.Clocks = b.number, !b.last, d, b.places, b.clocks
	if b.closing {
		next.Finished = r.job.Defined
	}
	c.Bytes = b.edits.Size()
	next.note(c)
	if err := r.inspector.Streams.Admit(r.ctx, r.job.Shard, c.Bytes); err != nil {
		return err
	} else if err := r.commit(r.ctx, &b.edits); err != nil {
		return err
	}
	c.Bytes, c.Duration, b.edits = b.edits.Size(), time.Since(c.Started), bucket.Edits{}
	next.note(c)
	r.show(func(s *shown) { s.current = &c })
	if err := r.publish(r.ctx); err != nil {
		return err
	}
	r.saved.Store(b.number)
	return nil
}

// publish makes the decided checkpoint's rows visible, and takes over those that its tables refuse.
// It can be repeated.
func (k *keeper) publish(ctx context.Context) error {
	r, started := &k.record, time.Now()
	d := r.Decided
	if d == nil {
		return nil
	}
	refused := make([][]reject, len(d.Shards))
	calls, callsCtx := errgroup.WithContext(ctx)
	calls.SetLimit(callsMax)
	for i, shard := range d.Shards {
		calls.Go(func() (err error) {
			refused[i], err = k.release(callsCtx, raft.ShardID(shard), d)
			return err
		})
	}
	if err := calls.Wait(); err != nil {
		return err
	}
	var edits bucket.Edits
	aside := setAside{rejects: slices.Concat(refused...)}
	if aside.store(r, &edits); len(aside.rejects) > 0 && !d.Skips {
		r.Failure, r.FailedAt = aside.rejects[0].describe()+"; the checkpoint's other rows are stored, and RESUME JOB goes on after them", r.Revision
	}
	c := r.History[len(r.History)-1]
	c.Status, c.Publish, r.Decided = completed, time.Since(started), nil
	r.note(c)
	if err := k.commit(ctx, &edits); err != nil {
		return err
	} else if err := k.ledger.Await(ctx); err != nil {
		return err
	}
	k.show(func(s *shown) { s.record, s.current, s.obstacle = *r, nil, "" })
	return nil
}

func (k *keeper) release(ctx context.Context, id raft.ShardID, d *decided) (rejects []reject, err error) {
	state, txn, shards := k.cluster.Catalog(), k.txn(d.Epoch, d.Number), direct.Of(k.client)
	count, err := shards.Settle(ctx, uint64(id), txn, true)
	if err == nil && count > 0 {
		table := new(catalog.Dataset)
		if shard := state.Shards[id]; shard != nil {
			table = state.Datasets[shard.Dataset]
		}
		err = shards.Rejects(ctx, uint64(id), &txn, func(r *pb.Reject) error {
			rejects = append(rejects, reject{r.TimeMicros, fmt.Sprintf("table %s refuses %s", table.FullName(), r.Reason), r.Row})
			return nil
		})
	}
	return rejects, about(state.ShardName(id), err)
}
