package client

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/rpc/direct"
)

// stagedLinger is long, since nobody reads a staged row before its commit, which ends the wait.
const stagedLinger = time.Second

// portion is what one producer writes of one transaction.
type portion struct {
	txn       batch.Txn
	immediate bool
	shards    map[uint64]bool // that may have its batches; guarded by Producer.mu
}

func (pt *portion) staged() bool { return pt != nil && !pt.immediate }

// sink is a producer whose batches each belong to one transaction. It implements direct.Sink.
type sink struct {
	producer *Producer
	dataset  uint64
}

func (s shards) NewSink(ctx context.Context, w direct.Writing) (direct.Sink, error) {
	dataset, err := s.lookupIn(ctx, w.Dataset, 0, w.Schema)
	if err != nil {
		return nil, err
	}
	return s.newSink(ctx, dataset, w.First, w.Immediate)
}

func (c *Client) newSink(ctx context.Context, s *Dataset, first batch.Txn, immediate bool) (sink, error) {
	p := &Producer{client: c, bufferBytes: bufferBytesDefault, stopOnFailure: true, portion: &portion{first, immediate, map[uint64]bool{}}}
	return sink{p, s.id}, p.start(ctx, s)
}

// begin passes over the transactions in which the sink had no part. It has no rows since its last Cut.
func (s sink) begin(t batch.Txn) {
	s.producer.mu.Lock()
	defer s.producer.mu.Unlock()
	s.producer.portion.txn = t
}

func (s sink) Write(ctx context.Context, encoded []byte, ends []int) error {
	p := s.producer
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.admitLocked(ctx); err != nil {
		return err
	}
	start := 0
	for _, end := range ends {
		r := encoded[start:end]
		p.intakeLocked(p.dealer.deal(p.schema, r)).addLocked(r, 1, nil, false)
		start = end
	}
	return nil
}

func (s sink) Cut() func(context.Context) ([]uint64, error) {
	p := s.producer
	p.mu.Lock()
	defer p.mu.Unlock()
	ended, queued := p.portion, p.hurryLocked()
	for _, b := range queued {
		if !b.sealed { // a sealed batch is read without the lock
			b.sealed = true
		}
	}
	p.portion = &portion{ended.txn, ended.immediate, map[uint64]bool{}}
	p.portion.txn.Number++
	return func(ctx context.Context) ([]uint64, error) {
		var abandoned error
		if slices.ContainsFunc(queued, func(b *outgoing) bool { return !b.wait(ctx) }) {
			abandoned = outcomeUnknown(ctx.Err())
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		return slices.Sorted(maps.Keys(ended.shards)), cmp.Or(p.failure, abandoned)
	}
}

func (s sink) Close() {
	p, closed := s.producer, errorf(ErrClosed, "the writer is closed")
	p.mu.Lock()
	p.refusal = cmp.Or[error](p.refusal, closed)
	p.mu.Unlock()
	p.cancel(closed)
	p.workers.Wait()
}
