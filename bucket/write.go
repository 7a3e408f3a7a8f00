package bucket

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tarnstore/tarn/bucket/merge"
	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/cell"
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
// refusals are those of raft.Leader.Append, and those that this package declares.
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
	case h.Schema != t.SchemaID:
		return nil, fmt.Errorf("%w batch: it has schema %d, and the table %d", ErrMalformed, h.Schema, t.SchemaID)
	case h.Count > batchRowsMax:
		return nil, ErrResultTooLarge
	}
	inputs := make([]input, 0, h.Count)
	keys := make([]byte, 0, 16*h.Count)
	for number := range int(h.Count) {
		op, r, rest, err := batch.NextChange(t.Schema, rows)
		if err != nil {
			return nil, fmt.Errorf("%w batch: row %d of %d: %w", ErrMalformed, number+1, h.Count, err)
		}
		values := d.split(r.Bytes())
		if rows = rest; t.Layout.Home(values) != t.Number%t.Layout.Homes {
			return nil, fmt.Errorf("%w batch: key %s does not belong in bucket %d", ErrMalformed, t.Layout.Describe(values), t.Number)
		}
		op, keep, err := t.Engine.Resolve(op, values)
		if err != nil {
			return nil, d.refuse(number, r.Bytes(), err)
		} else if keep {
			start := len(keys)
			keys = t.Layout.AppendPartition(keys, values)
			middle := len(keys)
			keys = t.Layout.AppendID(keys, values)
			inputs = append(inputs, input{id: keys[middle:], partition: keys[start:middle], row: r.Bytes(), number: int32(number), op: op})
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

// mergeKey folds one key's rows into its record.
func (d *draft) mergeKey(inputs []input) error {
	t := d.table
	f, err := d.claim(inputs[0].id, inputs[0].partition)
	if err != nil {
		return err
	} else if f.level > 0 {
		return ErrElsewhere
	}
	state := f.state()
	if f.status == merge.Tombstone && f.removedAt <= ago(d.now, t.TombstoneRetention) {
		state, f.memory = merge.State{}, nil
	}
	if err := d.folder.Load(state); err != nil {
		return d.leader.bucket.fail(err)
	}
	if len(inputs) > 1 && t.Engine.Sequenced() {
		var other [][]byte
		slices.SortStableFunc(inputs, func(a, b input) int {
			other, _ = cell.Split(other[:0], t.Fields, b.row)
			return t.Engine.Compare(d.split(a.row), other)
		})
	}
	after, retraction, err := d.fold(&f, inputs)
	if err != nil {
		return err
	}
	if t.Producer == spec.None {
		d.logMerged(f.visible(), &after, retraction)
	}
	return d.store(&f, after)
}

// fold also returns the last retraction, if there is one. It is the input producer.
func (d *draft) fold(f *found, inputs []input) (after record, retraction *input, err error) {
	after = record{updated: f.updated, row: f.row}
	latest := &inputs[0]
	for i := range inputs {
		in := &inputs[i]
		if d.size+d.rewritten > draftBytesMax {
			return after, nil, ErrResultTooLarge
		}
		if d.folder.Status() == merge.Live && d.moved(after.row, in.row) {
			if keep, err := d.crossPartitions(after.row, in); err != nil {
				return after, nil, err
			} else if !keep {
				continue
			}
		}
		if err := d.folder.Add(in.op, d.split(in.row)); err != nil {
			return after, nil, d.refuse(int(in.number), in.row, err)
		}
		if d.table.Producer == spec.Input {
			d.log(in.op, in.row)
		}
		if latest, after.row = in, in.row; in.op.Retracts() {
			retraction = in
		} else {
			after.updated = in.op == row.UpdateAfter
		}
	}
	state, err := d.folder.State()
	if err != nil {
		return after, nil, d.refuse(int(latest.number), latest.row, err)
	}
	if after.status, after.memory = state.Status, state.Memory; state.Status == merge.Live {
		after.row = state.Row
	} else {
		after.updated = false
	}
	return after, retraction, nil
}

// crossPartitions handles a row for a live key that lies in the partition of another row, at.
func (d *draft) crossPartitions(at []byte, in *input) (keep bool, err error) {
	t := d.table
	switch t.Engine.Kind() {
	case merge.FirstRow:
		return false, nil
	case merge.Deduplicate:
		if t.Producer == spec.Input {
			stored, err := d.folder.State()
			d.log(row.Delete, stored.Row)
			return true, err
		}
		return true, nil
	}
	there, _ := cell.Split(nil, t.Fields, at)
	values := d.split(in.row)
	for _, column := range t.Partition {
		values[column] = there[column]
	}
	in.row = cell.Join(nil, t.Fields, values)
	if d.rewritten += len(in.row); len(in.row) > row.SizeMax {
		return false, d.refuse(int(in.number), in.row, errors.New("with its key's partition the row is over the limit of 8 MiB"))
	}
	return true, nil
}

// logMerged is the producer none: the key's row, or else the retraction as it was written.
func (d *draft) logMerged(before []byte, after *record, retraction *input) {
	op, last := row.Insert, after.visible()
	if last == nil && retraction != nil {
		op, last = retraction.op, retraction.row
	} else if after.updated {
		op = row.UpdateAfter
	}
	if d.moved(before, last) {
		d.log(row.Delete, before)
	}
	if last != nil {
		d.log(op, last)
	}
}
