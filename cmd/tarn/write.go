package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/tarnstore/tarn/log/evolve"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/client"
)

// A file below smallFileBytes is one batch for each partition.
const smallFileBytes = 1 << 20

func newWrite() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "write NAME [FILE|-]",
		Short: "Store rows from a file or standard input",
		Long: `Store rows from CSV with a header, or from JSON lines. A missing column is null, and an
unknown one is an error. For a table, the column _op can give each row's kind: +I (the
default, which also updates), -U, +U or -D.

A regular file is checked in full before any row is stored. Piped rows are sent as they
come. When the command succeeds, every row is synced on a majority of the replicas.
A row that a table cannot merge, as after an overflow, fails its bucket's batch and the
rows after it there, and ends the command, also with --on-error skip. With --idempotency-key
the corrected input can then be written again.`,
		Example: `  tarn write weather weather.csv
  echo '{"page": "/home"}' | tarn write clicks
  tarn write clicks big.jsonl --idempotency-key import-2026-02-28
  tarn write clicks messy.csv --on-error skip --rejects bad-rows.jsonl`,
		Args: takes(1, 2),
	}
	inputFormat := addChoice(cmd, "format", "", "of the input (default guessed from its name and content)", "csv", "jsonl")
	onError := addChoice(cmd, "on-error", "fail", "what to do with a row that does not fit", "fail", "skip")
	rejects := cmd.Flags().String("rejects", "", "with --on-error skip, list the skipped rows in `FILE`, as JSON lines")
	key := cmd.Flags().String("idempotency-key", "", "run again with the same `KEY` and input, store only what is missing")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		options := []client.ProducerOption{client.WithStopOnFailure()}
		if *key == "" && cmd.Flags().Changed("idempotency-key") {
			return usagef("--idempotency-key is empty")
		} else if *key != "" {
			options = append(options, client.WithIdempotencyKey(*key))
		}
		if *rejects != "" && onError.value != "skip" {
			return usagef("--rejects needs --on-error skip")
		}
		in, err := openSource(append(args, "-")[1], inputFormat.value, onError.value == "skip")
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, in.close()) }()
		return withClient(cmd.Context(), func(c *client.Client) error {
			dataset, err := c.Stream(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			producer, err := c.NewProducer(cmd.Context(), args[0], options...)
			if err == nil && *rejects != "" {
				err = in.listRejectsIn(*rejects)
			}
			if err != nil {
				return err
			}
			shape, err := shapeFor(inSchema(dataset, producer.Schema()))
			if err != nil {
				return err
			}
			return (&upload{producer: producer, source: in, shape: shape, stream: args[0], repeatable: *key != ""}).run(cmd.Context())
		})
	}
	return cmd
}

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

// upload is one run of the write command.
type upload struct {
	producer   *client.Producer
	source     *source
	shape      shape
	stream     string
	repeatable bool

	stop                    context.CancelCauseFunc
	stored, before, inDoubt atomic.Int64
	refusal                 atomic.Pointer[error] // of the first row that a table would not merge
	firstFailed             atomic.Int64          // the least line of a table's row that was not stored
}

func (u *upload) run(ctx context.Context) error {
	reading, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	u.stop = stop
	err := untilInterrupted(reading, func() error { return u.send(reading) })
	// Rows that were read are still stored after an interrupt or a bad row, so what is stored
	// is a prefix of the input. After a failed write, no more should be. A refusal comes from a
	// healthy table, so the rows on their way are seen through, to tell just how many were stored.
	closing, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	if failed := new(client.Error); errors.As(err, &failed) && failed.Code != client.ErrCanceled && failed.Code != client.ErrRefused {
		abandon()
	}
	if ctx.Err() != nil {
		defer time.AfterFunc(time.Second, func() { notef("waiting for the rows already read to be stored; interrupt again to abandon them") }).Stop()
	}
	err = cmp.Or(err, u.producer.Close(closing))
	if refusal := u.refusal.Load(); refusal != nil {
		err = *refusal
	}
	u.source.endProgress()
	if err != nil {
		return fmt.Errorf("%w\n%s", err, u.describeFailure(err))
	}
	notef("stored %s in %s%s", count(u.stored.Load(), "row"), u.stream, u.describeRest())
	return nil
}

func (u *upload) send(ctx context.Context) error {
	unplaced := func(r client.Result) { u.note(r, 0) }
	write := func(v any, line int) error {
		if u.shape.table == nil {
			return u.producer.Write(ctx, v, unplaced) // a stream refuses no row that fits
		}
		return u.producer.Write(ctx, v, func(r client.Result) { u.note(r, line) })
	}
	switch in := u.source; {
	case !in.regular:
		if isTerminal(in.file) {
			notef("Type CSV with a header, or JSON lines; Ctrl-D ends.")
		}
		return in.each(u.shape, "writing", true, write)
	case in.size >= smallFileBytes:
		if err := u.check(ctx); err != nil {
			return err
		}
		return in.each(u.shape, "writing", true, write)
	}
	return u.sendSmall(ctx)
}

// check reads a large file through, and stores nothing.
func (u *upload) check(ctx context.Context) (err error) {
	errEnough := errors.New("the check has failed")
	conflict := u.producer.CheckResume(func(yield func(any) bool) {
		err = u.source.each(u.shape, "checking", false, func(v any, _ int) error {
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

func (u *upload) sendSmall(ctx context.Context) error {
	var rows []any
	var lines []int
	u.source.keepRows = true
	err := u.source.each(u.shape, "writing", true, func(v any, line int) error {
		rows, lines = append(rows, v), append(lines, line)
		return nil
	})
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

func (u *upload) note(r client.Result, line int) {
	if u.tally(r, line); r.Err != nil {
		u.stop(r.Err)
	}
}

func (u *upload) tally(r client.Result, line int) {
	for least := u.firstFailed.Load(); r.Err != nil && (least == 0 || int64(line) < least); least = u.firstFailed.Load() {
		if u.firstFailed.CompareAndSwap(least, int64(line)) {
			break
		}
	}
	if r.AtFault {
		u.refusal.CompareAndSwap(nil, new(fmt.Errorf("%s: line %d: %w", u.source.name, line, r.Err)))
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

func (u *upload) describeRest() (text string) {
	if n := u.before.Load(); n > 0 {
		text += fmt.Sprintf("; an earlier run had stored %d", n)
	}
	if n := u.source.skipped.Load(); n > 0 {
		text += "; skipped " + count(n, "bad row")
	}
	return text
}

func (u *upload) describeFailure(err error) string {
	stored, inDoubt := u.stored.Load(), u.inDoubt.Load()
	if stored+inDoubt == 0 {
		return "nothing was stored"
	}
	text := "stored " + count(stored, "row")
	if inDoubt > 0 {
		text += fmt.Sprintf(", and perhaps %d more", inDoubt)
	}
	if errors.Is(err, client.ErrRefused) && inDoubt == 0 {
		text += fmt.Sprintf(": all before line %d, and none from there on that belongs in that line's bucket", u.firstFailed.Load())
	}
	switch {
	case errors.Is(err, client.ErrConflict):
		return text
	case u.repeatable:
		return text + "; run again with the same --idempotency-key to store the rest"
	}
	return text + "; a write with --idempotency-key can be run again without duplicates"
}
