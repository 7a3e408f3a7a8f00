package bucket

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/raft"
)

// batchRowsMax bounds the bookkeeping, which for a tiny row is many times its size.
const batchRowsMax = 1 << 20

// input is one row of a batch.
type input struct {
	id, partition, row []byte
	number             int32
	op                 row.Op
}

// Write merges a client's batch and proposes the result, unless the batch repeats an earlier
// one. It does not wait for the commit. After an error this attempt has changed no row. Its
// refusals are those of raft.Leader.Append, those that this package declares, and an
// evolve.FutureError. Rows of a past schema are converted first, so a column that they lack is null.
func (l *Leader) Write(ctx context.Context, data []byte, inDoubt time.Duration) (raft.Pending, error) {
	h, err := batch.ParseHeader(data)
	if err != nil {
		return raft.Pending{}, fmt.Errorf("%w batch: %w", ErrMalformed, err)
	} else if err := l.lock(ctx); err != nil {
		return raft.Pending{}, err
	}
	defer l.unlock()
	if pending, err := l.raft.Judge(ctx, h, inDoubt); err != nil || pending.Repeat {
		return pending, err
	}
	var inputs []input
	pending, err := l.change(ctx, data[:batch.HeaderSize], func(d *draft) (err error) {
		if inputs, err = d.parse(data); err != nil {
			return err
		}
		return eachKey(inputs, d.mergeKey)
	})
	if errors.Is(err, ErrElsewhere) {
		// With the assignments committed, a delayed copy of the batch is refused too.
		_, err = l.locate(ctx, inputs)
		err = cmp.Or(err, ErrElsewhere)
	}
	if _, refused := errors.AsType[*RowError](err); refused || errors.Is(err, ErrElsewhere) || errors.Is(err, ErrResultTooLarge) {
		err = cmp.Or(l.settle(ctx, l.last), err)
	}
	return pending, err
}

// change proposes one batch's worth of changes to rows, and ends periods around it as the
// table asks. It needs the turn.
func (l *Leader) change(ctx context.Context, cause []byte, fill func(*draft) error) (raft.Pending, error) {
	var d *draft
	for err := errPeriodOpen; err != nil; {
		d, err = l.build(ctx, func(d *draft) error {
			if d.summary.periodOpen() && d.table.Producer != spec.FullCompaction {
				return errPeriodOpen
			}
			d.countBatch()
			return fill(d)
		})
		if errors.Is(err, errPeriodOpen) {
			if err := l.endPeriod(ctx, false); err != nil {
				return raft.Pending{}, err
			}
		} else if err != nil {
			return raft.Pending{}, err
		}
	}
	pending, err := l.propose(ctx, d, cause)
	if err == nil && d.summary.periodFull(d.table) {
		_ = l.endPeriod(ctx, false) // the batch stands; Maintain ends what this could not
	}
	return pending, err
}

// parse checks a batch, and returns the rows that the engine keeps, by key and then by arrival.
func (d *draft) parse(data []byte) ([]input, error) {
	t := d.table
	h, rows, err := batch.Open(data, new([]byte))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w batch: %w", ErrMalformed, err)
	case h.Count > batchRowsMax:
		return nil, ErrResultTooLarge
	}
	past, err := t.Lineage.At(h.Schema)
	if err != nil {
		return nil, err
	}
	var converted []byte
	inputs := make([]input, 0, h.Count)
	keys := make([]byte, 0, 16*h.Count)
	for number := range int(h.Count) {
		op, r, rest, err := batch.NextChange(past.Schema, rows)
		encoded := r.Bytes()
		if err == nil && len(encoded) > row.SizeMax {
			err = past.Schema.Check(encoded, 1)
		}
		if err != nil {
			return nil, fmt.Errorf("%w batch: row %d of %d: %w", ErrMalformed, number+1, h.Count, err)
		} else if start := len(converted); !past.Identity() {
			converted, _ = past.Append(converted, encoded)
			if encoded, d.rewritten = converted[start:], len(converted); len(encoded) > row.SizeMax {
				return nil, d.refuse(number, encoded, errOutgrown)
			} else if len(converted) > draftBytesMax/2 {
				return nil, ErrResultTooLarge
			}
		}
		values := d.split(encoded)
		if rows = rest; t.Layout.Home(values) != t.Number%t.Layout.Homes {
			return nil, fmt.Errorf("%w batch: key %s does not belong in bucket %d", ErrMalformed, t.Layout.Describe(values), t.Number)
		}
		op, keep, err := t.Engine.Resolve(op, values)
		if err != nil {
			return nil, d.refuse(number, encoded, err)
		} else if keep {
			start := len(keys)
			keys = t.Layout.AppendPartition(keys, values)
			middle := len(keys)
			keys = t.Layout.AppendID(keys, values)
			inputs = append(inputs, input{id: keys[middle:], partition: keys[start:middle], row: encoded, number: int32(number), op: op})
		}
	}
	if len(rows) > 0 {
		return nil, fmt.Errorf("%w batch: %d bytes are left over after %d rows", ErrMalformed, len(rows), h.Count)
	}
	slices.SortFunc(inputs, func(a, b input) int { return cmp.Or(bytes.Compare(a.id, b.id), cmp.Compare(a.number, b.number)) })
	return inputs, nil
}

func (d *draft) refuse(number int, encoded []byte, err error) error {
	return &RowError{Row: number, Key: d.table.Layout.Describe(d.split(encoded)), Err: err}
}

func eachKey(inputs []input, visit func([]input) error) error {
	for len(inputs) > 0 {
		n := 1
		for n < len(inputs) && bytes.Equal(inputs[n].id, inputs[0].id) {
			n++
		}
		if err := visit(inputs[:n]); err != nil {
			return err
		}
		inputs = inputs[n:]
	}
	return nil
}
