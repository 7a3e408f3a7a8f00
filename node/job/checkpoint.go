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
	for started := time.Now(); ; b = b.next {
		timer := time.NewTimer(time.Until(started.Add(r.job.Options.Interval)))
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
		b.last, b.next = b.closing || isClosed(changed), r.newBarrier(b.number+1)
		started = time.Now()
		if err := r.checkpoint(b); err != nil {
			return err
		}
		if refused := r.record.FailedAt == r.job.Revision; refused || b.last { // a table's refusal fails the job only now
			return nil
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
	// A source that a replacement left out goes on from here if another brings it back.
	for source, places := range next.Places {
		if b.places[source] == nil {
			b.places[source] = places
		}
	}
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
	refused, err := k.release(ctx, d)
	if err != nil {
		return err
	}
	var edits bucket.Edits
	for _, shard := range refused {
		if err := k.copyRejects(ctx, shard, &edits); err != nil {
			return err
		}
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

// release returns the shards that have refused rows.
func (k *keeper) release(ctx context.Context, d *decided) (refused []uint64, _ error) {
	refused = slices.Clone(d.Shards)
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(callsMax)
	for i, shard := range d.Shards {
		calls.Go(func() error {
			count, err := direct.Of(k.client).Settle(ctx, shard, k.txn(d.Epoch, d.Number), true)
			if err != nil {
				return about(k.cluster.Catalog().ShardName(raft.ShardID(shard)), err)
			} else if count == 0 {
				refused[i] = 0
			}
			return nil
		})
	}
	err := calls.Wait()
	return slices.DeleteFunc(refused, func(shard uint64) bool { return shard == 0 }), err
}

// copyRejects commits them a few at a time, without the record. A repeat gives them the same numbers.
func (k *keeper) copyRejects(ctx context.Context, id uint64, edits *bucket.Edits) error {
	r, state, table := &k.record, k.cluster.Catalog(), new(catalog.Dataset)
	if shard := state.Shards[raft.ShardID(id)]; shard != nil {
		table = state.Datasets[shard.Dataset]
	}
	return direct.Of(k.client).Rejects(ctx, id, new(k.txn(r.Decided.Epoch, r.Decided.Number)), func(sent *pb.Reject) error {
		row := reject{sent.TimeMicros, fmt.Sprintf("table %s refuses %s", table.FullName(), sent.Reason), sent.Row}
		if !r.Decided.Skips && r.FailedAt != r.Revision {
			r.Failure, r.FailedAt = row.describe()+"; the checkpoint's other rows are stored, and RESUME JOB goes on after them", r.Revision
		}
		aside := setAside{rejects: []reject{row}}
		if aside.store(r, edits); edits.Size() < copiedBytesMax {
			return nil
		}
		defer func() { *edits = bucket.Edits{} }()
		return k.ledger.Commit(ctx, edits)
	})
}
