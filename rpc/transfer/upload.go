package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/tarnstore/tarn/log/evolve"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/format"
)

const (
	// SmallBytes is the size below which an input is one batch for each shard.
	SmallBytes = 1 << 20
	// smallRowsBytes bounds the rows of such an input, which nulls can make far longer than their text.
	smallRowsBytes = 32 << 20
)

// Upload stores one input. What it stores is a prefix of that, in each partition or bucket.
type Upload struct {
	producer   *client.Producer
	shape      shape
	repeatable bool

	input                   Input
	stop                    context.CancelCauseFunc
	stored, before, inDoubt atomic.Int64
	refusal                 atomic.Pointer[error] // of the first row that a table would not merge
	firstFailed             atomic.Int64          // the least line of a table's row that was not stored
}

// Tally is what an upload has done, whether or not it failed.
type Tally struct {
	Stored  int64
	Before  int64 // stored by an earlier upload with the same key
	InDoubt int64
	// FirstFailed is, after client.ErrRefused, the line before which all rows are stored.
	FirstFailed int64
}

// NewUpload takes an idempotency key, or "". It must be followed by Run or Abandon.
func NewUpload(ctx context.Context, c *client.Client, dataset, key string, options ...client.ProducerOption) (*Upload, error) {
	if options = append(options, client.WithStopOnFailure()); key != "" {
		options = append(options, client.WithIdempotencyKey(key))
	}
	described, err := c.Stream(ctx, dataset)
	if err != nil {
		return nil, err
	}
	u := &Upload{repeatable: key != ""}
	if u.producer, err = c.NewProducer(ctx, dataset, options...); err != nil {
		return nil, err
	} else if u.shape, err = shapeFor(inSchema(described, u.producer.Schema())); err != nil {
		u.Abandon()
		return nil, err
	}
	return u, nil
}

// Abandon frees an upload that is not to be run.
func (u *Upload) Abandon() { _ = u.producer.Close(context.Background()) } // it has no rows to wait for

// inSchema describes a dataset in a producer's schema, which need not be the one looked up.
func inSchema(s *client.Stream, schema *row.Schema) *client.Stream {
	described, fields := *s, schema.Fields()
	described.Schema, described.OpColumn = schema, ""
	if i, ok := s.Schema.Index(s.OpColumn); ok {
		if at := evolve.Position(fields, s.Schema.Fields()[i].ID); at >= 0 {
			described.OpColumn = fields[at].Name
		}
	}
	return &described
}

// Run still stores the rows that it has read when ctx ends. A row at fault is a *format.RowError.
func (u *Upload) Run(ctx context.Context, input Input) (Tally, error) {
	reading, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	u.input, u.stop = input, stop
	err := u.send(reading)
	if err != nil && reading.Err() != nil {
		err = context.Cause(reading)
	}
	// After a failed write, no more rows should be stored. A refusal comes from a healthy table,
	// so the rows on their way are seen through, to tell just how many were stored.
	closing, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	if failed := new(client.Error); errors.As(err, &failed) && failed.Code != client.ErrCanceled && failed.Code != client.ErrRefused {
		abandon()
	}
	err = cmp.Or(err, u.producer.Close(closing))
	if refusal := u.refusal.Load(); refusal != nil {
		err = *refusal
	}
	return Tally{u.stored.Load(), u.before.Load(), u.inDoubt.Load(), u.firstFailed.Load()}, err
}

func (u *Upload) send(ctx context.Context) error {
	if size := u.input.Size; size >= 0 && size < SmallBytes {
		if err := u.sendSmall(ctx); err != errNotSmall {
			return err
		}
	}
	if u.input.Size >= 0 {
		if err := u.check(ctx); err != nil {
			return err
		}
	}
	unplaced := func(r client.Result) { u.note(r, 0) }
	return u.input.each(ctx, u.shape, true, func(_ row.Row, v any, line int) error {
		if u.shape.table == nil {
			return u.producer.Write(ctx, v, unplaced) // a stream refuses no row that fits
		}
		return u.producer.Write(ctx, v, func(r client.Result) { u.note(r, line) })
	})
}

// check reads a large input through, and stores nothing.
func (u *Upload) check(ctx context.Context) (err error) {
	errEnough := errors.New("the check has failed")
	conflict := u.producer.CheckResume(func(yield func(any) bool) {
		err = u.input.each(ctx, u.shape, false, func(_ row.Row, v any, _ int) error {
			if u.repeatable && !yield(v) {
				return errEnough
			}
			return ctx.Err()
		})
	})
	if err == nil || err == errEnough {
		return conflict
	}
	return err
}

var errNotSmall = errors.New("the rows take too much memory")

func (u *Upload) sendSmall(ctx context.Context) error {
	var rows []any
	var lines []int
	var skipped []*format.RowError
	input, bytes := u.input, 0
	if input.Skip != nil {
		input.Skip = func(bad *format.RowError) error { skipped = append(skipped, bad); return nil }
	}
	err := input.each(ctx, u.shape, true, func(r row.Row, _ any, line int) error {
		if bytes += len(r.Bytes()); bytes > smallRowsBytes {
			return errNotSmall
		}
		v, err := u.shape.convert(r.Clone())
		rows, lines = append(rows, v), append(lines, line)
		return err
	})
	for i := 0; err == nil && i < len(skipped); i++ {
		err = u.input.Skip(skipped[i])
	}
	if err == nil && u.repeatable {
		err = u.producer.CheckResume(slices.Values(rows))
	}
	if err != nil {
		return err
	}
	results, err := u.producer.WriteSync(ctx, rows...)
	for i, result := range results {
		u.tally(result, lines[i])
	}
	return err
}

func (u *Upload) note(r client.Result, line int) {
	if u.tally(r, line); r.Err != nil {
		u.stop(r.Err)
	}
}

func (u *Upload) tally(r client.Result, line int) {
	for least := u.firstFailed.Load(); r.Err != nil && (least == 0 || int64(line) < least); least = u.firstFailed.Load() {
		if u.firstFailed.CompareAndSwap(least, int64(line)) {
			break
		}
	}
	if r.AtFault {
		u.refusal.CompareAndSwap(nil, new(fmt.Errorf("%s: %w", u.input.Name, &format.RowError{Line: line, Err: r.Err})))
	}
	switch {
	case r.Skipped:
		u.before.Add(1)
	case r.Err == nil:
		u.stored.Add(1)
	case errors.Is(r.Err, client.ErrOutcomeUnknown):
		u.inDoubt.Add(1)
	}
}

// Describe says what a failed upload has stored, and how to go on. key names the way to give an idempotency key.
func (u *Upload) Describe(t Tally, err error, key string) string {
	if t.Stored+t.InDoubt == 0 {
		return "nothing was stored"
	}
	text := fmt.Sprintf("stored %d rows", t.Stored)
	if t.Stored == 1 {
		text = "stored 1 row"
	}
	if t.InDoubt > 0 {
		text += fmt.Sprintf(", and perhaps %d more", t.InDoubt)
	}
	if errors.Is(err, client.ErrRefused) && t.InDoubt == 0 {
		text += fmt.Sprintf(": all before line %d, and none from there on that belongs in that line's bucket", t.FirstFailed)
	}
	switch {
	case errors.Is(err, client.ErrConflict):
		return text
	case u.repeatable:
		return text + "; run again with the same " + key + " to store the rest"
	}
	return text + "; a write with " + key + " can be run again without duplicates"
}
