package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/direct"
	"github.com/tarnstore/tarn/rpc/format"
)

// Input is rows in one of package format's formats. One that can be read only once has its rows
// sent as they come. Any other is checked in full first. Past SmallBytes the Size of text need not be exact.
type Input struct {
	format.Input
	// OpenUntil stands in for Open. Its reader must fail once ctx ends.
	OpenUntil func(ctx context.Context, activity string) (io.Reader, error)
	// Skip, unless nil, is given each row that does not fit, in place of failing.
	Skip func(*format.File, *format.RowError) error
}

// Plan is where an input goes.
type Plan struct {
	Dataset        string
	IdempotencyKey string
	// Create makes the dataset if there is none: a table if there is a PrimaryKey, and else a stream.
	Create     bool
	PrimaryKey []string
	// Defined is told each statement that has made the dataset, or added columns to it.
	Defined func(sql string)
	Options []client.ProducerOption
}

// Upload stores one input.
type Upload struct {
	client *client.Client
	plan   Plan
	input  Input
	file   *format.File

	reading  context.Context
	stop     context.CancelCauseFunc
	producer *client.Producer
	target   format.Target
	checked  bool  // all rows are known to fit
	given    int64 // changes, to this producer and those before it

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

// NewUpload finds or makes the dataset. It must be followed by Run or Abandon.
func NewUpload(ctx context.Context, c *client.Client, input Input, plan Plan) (_ *Upload, err error) {
	u := &Upload{client: c, plan: plan, input: input}
	u.reading, u.stop = context.WithCancelCause(ctx)
	input.Open = func(activity string) (io.Reader, error) { return input.OpenUntil(u.reading, activity) }
	if u.file = format.NewFile(input.Input); plan.Create {
		err = u.create()
	}
	if err == nil {
		err = u.connect()
	}
	if err != nil {
		u.Abandon()
		return nil, err
	}
	return u, nil
}

// connect starts a producer. Its schema need not be the dataset's latest.
func (u *Upload) connect() (err error) {
	options := append([]client.ProducerOption{client.WithStopOnFailure()}, u.plan.Options...)
	if key := u.plan.IdempotencyKey; key != "" && u.given > 0 {
		// A key keeps its schema, so the rows after a new column need another. A second run comes to the same.
		options = append(options, client.WithIdempotencyKey(fmt.Sprintf("%s\x00%d", key, u.given)))
	} else if key != "" {
		options = append(options, client.WithIdempotencyKey(key))
	}
	if u.producer, err = u.client.NewProducer(u.reading, u.plan.Dataset, options...); err != nil {
		return err
	}
	described, intake := direct.IntakeOf(u.producer)
	s := described.(*client.Dataset)
	u.target = format.Target{Schema: s.Schema, Changelog: s.Changelog, OpColumn: s.OpColumn, Intake: intake, Inferred: u.plan.Create || intake.AddColumns}
	return nil
}

// Abandon frees an upload that is not to be run.
func (u *Upload) Abandon() {
	if u.stop(nil); u.producer != nil {
		_ = u.producer.Close(context.Background()) // it has no rows to wait for
	}
	u.file.Close()
}

// Run still stores the rows that it has read when NewUpload's ctx ends. A row at fault is a *format.RowError.
func (u *Upload) Run() (Tally, error) {
	err := u.send()
	for errors.Is(err, format.ErrNewColumn) {
		if err = u.grow(); err == nil {
			err = u.send()
		}
	}
	if err != nil && u.reading.Err() != nil {
		err = context.Cause(u.reading)
	}
	// After a failed write, no more rows should be stored. A refusal comes from a healthy table,
	// so the rows on their way are seen through, to tell just how many were stored.
	closing, abandon := context.WithCancel(context.WithoutCancel(u.reading))
	defer abandon()
	if failed := new(client.Error); errors.As(err, &failed) && failed.Code != client.ErrCanceled && failed.Code != client.ErrRefused {
		abandon()
	}
	if u.producer != nil {
		err = cmp.Or(err, u.producer.Close(closing))
	}
	if refusal := u.refusal.Load(); refusal != nil {
		err = *refusal
	}
	u.stop(nil)
	u.file.Close()
	return Tally{u.stored.Load(), u.before.Load(), u.inDoubt.Load(), u.firstFailed.Load()}, err
}

func (u *Upload) note(r client.Result, at format.Place) {
	if u.tally(r, at); r.Err != nil {
		u.stop(r.Err)
	}
}

func (u *Upload) tally(r client.Result, at format.Place) {
	line := at.Line
	for least := u.firstFailed.Load(); r.Err != nil && (least == 0 || int64(line) < least); least = u.firstFailed.Load() {
		if u.firstFailed.CompareAndSwap(least, int64(line)) {
			break
		}
	}
	if r.AtFault {
		u.refusal.CompareAndSwap(nil, new(fmt.Errorf("%s: %w", u.input.Name, &format.RowError{Place: at, Err: r.Err})))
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
		unit := "line"
		if bad, ok := errors.AsType[*format.RowError](err); ok && bad.Binary {
			unit = "row"
		}
		text += fmt.Sprintf(": all before %s %d, and none from there on that belongs in that %[1]s's bucket", unit, t.FirstFailed)
	}
	switch {
	case errors.Is(err, client.ErrConflict):
		return text
	case u.plan.IdempotencyKey != "":
		return text + "; run again with the same " + key + " to store the rest"
	}
	return text + "; a write with " + key + " can be run again without duplicates"
}
