package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tarnstore/tarn/bucket/key"
	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/direct"
)

const bufferBytesDefault = 32 << 20

// Result is how the write of one row ended. There are three ways: it is stored
// (Err is nil), it may be stored (Err matches ErrOutcomeUnknown), or it surely is not.
type Result struct {
	Partition int
	Offset    int64     // -1 after an error, when Skipped, and for a table
	Time      time.Time // of arrival
	Err       error
	// Skipped means that the row was not sent, because an earlier producer with the same
	// idempotency key stored one in its place. That it is the same row is known only once
	// CheckResume or Close has succeeded.
	Skipped bool
	// AtFault marks, among the rows that ErrRefused failed together, the one that is the cause.
	AtFault bool
}

// Producer writes rows to one stream or table. It batches them, keeps several batches in
// flight to each partition, and retries so that each row is stored once. Rows with
// equal keys are stored in the order of the calls; rows without a key are spread over
// the partitions. It follows a change of options by itself, and is safe for concurrent use.
// It keeps the schema that it started with: a column added later is null in its rows, and its
// values for one that is dropped are discarded.
//
// A row is anything that [row.Schema.Append] takes: a struct with tags or a pointer to
// one, a map[string]any, a []any, a *row.Builder or a row.Row. It is encoded before
// the call returns, so the value can be reused. A table also takes a [Change].
//
// A table that refuses a row fails its batch: the rows for that bucket of one WriteSync, or of
// the Writes around it. Later rows are still sent, unless [WithStopOnFailure] is given.
type Producer struct {
	client    *Client
	schema    *row.Schema
	layout    *key.Layout // of a table
	refresher *refresher
	ctx       context.Context
	cancel    context.CancelCauseFunc
	workers   sync.WaitGroup

	bufferBytes    int
	idempotencyKey *string
	stopOnFailure  bool

	mu       sync.Mutex // guards the rest, and the lanes' queues
	stream   *Dataset
	lanes    []*lane
	dealer   dealer
	scratch  []byte
	buffered int           // bytes of rows that have no outcome yet
	freed    chan struct{} // closed when buffered falls; nil while nobody waits
	spare    [][]byte      // buffers of stored batches
	holding  bool          // lanes send nothing; see releaseLocked
	failure  error         // the first since the last Flush
	refusal  error         // why no more rows are taken
	portion  *portion      // of a sink: the transaction that new rows belong to
}

// ProducerOption configures a Producer.
type ProducerOption func(*Producer)

// WithBufferBytes bounds the rows that wait for an outcome; past it, writing blocks.
// The default is 32 MiB.
func WithBufferBytes(n int) ProducerOption { return func(p *Producer) { p.bufferBytes = n } }

// WithStopOnFailure leaves no gaps: once a row has failed, the producer takes no more, and
// fails those that follow it in its partition or bucket.
func WithStopOnFailure() ProducerOption { return func(p *Producer) { p.stopOnFailure = true } }

// WithIdempotencyKey makes a job repeatable. Given the same key and the same rows in
// the same order, a producer stores only those that earlier ones did not. Other rows
// fail with ErrConflict, at the latest in Close; CheckResume tells beforehand. It implies
// WithStopOnFailure. A key is remembered for seven days after its last write. If the columns
// have changed since, the producer has the earlier one's schema.
func WithIdempotencyKey(key string) ProducerOption {
	return func(p *Producer) { p.idempotencyKey, p.stopOnFailure = &key, true }
}

// NewProducer starts writing to a stream or table. ctx covers only the start.
func (c *Client) NewProducer(ctx context.Context, stream string, options ...ProducerOption) (*Producer, error) {
	p := &Producer{client: c, bufferBytes: bufferBytesDefault}
	for _, option := range options {
		option(p)
	}
	if p.bufferBytes <= 0 {
		return nil, errorf(ErrInvalid, "the buffer's size must be positive, not %d", p.bufferBytes)
	}
	s, err := c.Dataset(ctx, stream)
	if err != nil {
		return nil, err
	}
	if err := p.start(ctx, s); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Producer) start(ctx context.Context, s *Dataset) error {
	if s.readOnly != nil {
		return publicError(s.readOnly)
	}
	p.schema, p.layout, p.dealer = s.Schema, s.layout, newDealer(s)
	p.adopt(s)
	// A resumed producer counts rows by their bucket, so it must always know that first.
	if p.layout != nil && p.layout.Dynamic && (len(s.shards) > p.layout.Homes || p.idempotencyKey != nil) {
		for _, home := range p.lanes[:p.layout.Homes] {
			home.addRouterLocked()
		}
	}
	if p.idempotencyKey != nil {
		if err := p.resume(ctx); err != nil {
			return err
		}
	}
	p.ctx, p.cancel = context.WithCancelCause(p.client.ctx)
	p.refresher = p.client.newRefresher(p.ctx, s, p.adopt)
	p.spawn(func() { p.refresher.run(s.revision) })
	return nil
}

func (p *Producer) spawn(work func()) { p.client.spawn(&p.workers, work) }

func (p *Producer) adopt(s *Dataset) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stream != nil && s.revision < p.stream.revision {
		return
	}
	p.stream = s
	for partition := len(p.lanes); partition < len(s.shards); partition++ {
		p.lanes = append(p.lanes, newLane(p, partition, s.shards[partition]))
	}
	if p.idempotencyKey == nil {
		p.dealer.partitions = len(p.lanes)
	}
}

// Schema is the one that the producer's rows must fit.
func (p *Producer) Schema() *row.Schema { return p.schema }

// Write queues a row, and blocks only while the buffer is full; ctx covers that wait.
// If it returns an error the row is not stored. Otherwise done, unless nil, is called
// once with the outcome. For each partition these calls come in order, on a goroutine of
// the producer's, so done must be quick and must not call the producer.
func (p *Producer) Write(ctx context.Context, v any, done func(Result)) error {
	p.mu.Lock()
	if err := p.admitLocked(ctx); err != nil {
		p.mu.Unlock()
		return err
	}
	var err error
	if p.scratch, err = p.appendRow(p.scratch[:0], v); err != nil {
		p.mu.Unlock()
		return err
	}
	l := p.intakeLocked(p.dealer.deal(p.schema, p.scratch))
	stored, err := l.storedBeforeLocked(p.scratch)
	if !stored {
		l.addLocked(p.scratch, 1, done, false)
	}
	p.mu.Unlock()
	if stored && err == nil && done != nil {
		done(Result{Partition: l.partition, Offset: -1, Skipped: true})
	}
	return err
}

// appendRow encodes what a caller gave for a row.
func (p *Producer) appendRow(dst []byte, v any) ([]byte, error) {
	if k, ok := v.(*direct.Keeping); ok && p.layout != nil {
		return batch.AppendKeeping(dst, p.schema, k.Row, k.Kept)
	}
	change, isChange := v.(Change)
	if pointer, ok := v.(*Change); ok && pointer != nil {
		change, isChange = *pointer, true
	}
	switch {
	case p.layout == nil && isChange:
		return nil, errorf(ErrInvalid, "a stream takes rows, and no Change")
	case p.layout == nil:
		return p.schema.Append(dst, v)
	case !isChange:
		change.Row = v
	case change.Op > row.Delete:
		return nil, errorf(ErrInvalid, "%v is not an op", change.Op)
	}
	return p.schema.Append(batch.AppendOp(dst, change.Op), change.Row)
}

// admitLocked waits for room in the buffer, with the lock released meanwhile.
func (p *Producer) admitLocked(ctx context.Context) error {
	for p.refusal == nil && p.buffered >= p.bufferBytes && ctx.Err() == nil {
		if p.freed == nil {
			p.freed = make(chan struct{})
			p.hurryLocked()
		}
		freed := p.freed
		p.mu.Unlock()
		select {
		case <-freed:
		case <-ctx.Done():
		}
		p.mu.Lock()
	}
	if err := ctx.Err(); err != nil {
		return publicError(err)
	}
	if p.refusal == nil && p.ctx.Err() != nil {
		return context.Cause(p.ctx)
	}
	return p.refusal
}

// WriteSync stores rows and returns the outcome of each. If any row does not fit the
// stream, none is stored and there are no results. The rows for one partition go in one
// batch, as far as 16 MiB allows, and so are stored together or not at all; a table
// halves a batch that merges to over 60 MiB. The error is that of a row with an unknown
// outcome if there is one, or else of a refused row, or else the first.
func (p *Producer) WriteSync(ctx context.Context, rows ...any) ([]Result, error) {
	var encoded []byte
	ends := make([]int, len(rows))
	for i, v := range rows {
		var err error
		if encoded, err = p.appendRow(encoded, v); err != nil {
			return nil, fmt.Errorf("row %d: %w", i+1, err)
		}
		ends[i] = len(encoded)
	}
	results := make([]Result, len(rows))
	parts, err := p.enqueue(ctx, encoded, ends, results)
	if err != nil {
		return nil, err
	}
	for _, part := range parts {
		part.await(ctx, results)
	}
	return results, worst(results)
}

func worst(results []Result) (err error) {
	if i := slices.IndexFunc(results, func(r Result) bool { return errors.Is(r.Err, ErrOutcomeUnknown) }); i >= 0 {
		return results[i].Err
	}
	for i, r := range results {
		if r.AtFault {
			return fmt.Errorf("row %d: %w", i+1, r.Err)
		}
		err = cmp.Or(err, r.Err)
	}
	return err
}

// Flush waits until every row written before the call has an outcome. It returns
// the first failure of a Write since the last Flush.
func (p *Producer) Flush(ctx context.Context) error {
	p.mu.Lock()
	queued := p.hurryLocked()
	p.mu.Unlock()
	for _, b := range queued {
		if !b.wait(ctx) {
			return outcomeUnknown(ctx.Err())
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	failure := p.failure
	p.failure = nil
	return failure
}

// hurryLocked ends the wait for fuller batches, and returns all that have no outcome.
func (p *Producer) hurryLocked() (queued []*outgoing) {
	for _, l := range p.lanes {
		if n := len(l.queue); n > 0 {
			l.queue[n-1].urgent, queued = true, append(queued, l.queue...)
			signal(l.wake)
			p.releaseLocked()
		}
	}
	for _, b := range p.routingLocked() {
		b.urgent, queued = true, append(queued, b)
	}
	return queued
}

func (p *Producer) routingLocked() (batches []*outgoing) {
	for _, l := range p.lanes {
		if l.router != nil {
			batches = append(batches, l.router.queue...)
		}
	}
	return batches
}

// Close flushes, and then frees the producer. If ctx ends first, the remaining rows
// fail. It is safe to repeat.
func (p *Producer) Close(ctx context.Context) error {
	closed := errorf(ErrClosed, "the producer is closed")
	p.mu.Lock()
	open, routing := p.refusal == nil, p.routingLocked()
	p.refusal = cmp.Or[error](p.refusal, closed)
	p.mu.Unlock()
	// Only once all rows are routed is it known whether the input fell short of an earlier one.
	open = open && !slices.ContainsFunc(routing, func(b *outgoing) bool { return !b.ended(ctx) })
	p.mu.Lock()
	var unfinished error
	if open && p.refusal == closed && p.replayingLocked() {
		unfinished = p.conflictLocked()
	}
	p.mu.Unlock()
	err := p.Flush(ctx)
	p.cancel(closed)
	p.workers.Wait()
	return cmp.Or(err, unfinished)
}
