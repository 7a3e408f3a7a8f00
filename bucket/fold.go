package bucket

import (
	"errors"
	"slices"

	"github.com/tarnstore/tarn/bucket/merge"
	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// mergeKey folds one key's rows into its record.
func (d *draft) mergeKey(inputs []input) error {
	f, err := d.begin(inputs)
	if err != nil {
		return err
	} else if err := d.folder.Load(d.stateOf(&f)); err != nil {
		return d.leader.bucket.fail(err)
	}
	after, retraction, err := d.fold(&f, inputs)
	if err != nil {
		return err
	}
	if d.table.Producer == spec.None {
		d.logMerged(f.visible(), &after, retraction)
	}
	return d.store(&f, after)
}

// begin finds a key, and puts its rows in the order in which they are folded.
func (d *draft) begin(inputs []input) (found, error) {
	t := d.table
	f, err := d.claim(inputs[0].id, inputs[0].partition)
	if err != nil {
		return f, err
	} else if f.level > 0 {
		return f, ErrElsewhere
	}
	if len(inputs) > 1 && t.Engine.Sequenced() {
		var other [][]byte
		slices.SortStableFunc(inputs, func(a, b input) int {
			other, _ = cell.Split(other[:0], t.Fields, b.row)
			return t.Engine.Compare(d.split(a.row), other)
		})
	}
	return f, nil
}

// stateOf forgets a tombstone that has expired.
func (d *draft) stateOf(f *found) merge.State {
	if f.status == merge.Tombstone && f.removedAt <= ago(d.now, d.table.TombstoneRetention) {
		f.memory = nil
		return merge.State{}
	}
	return f.state()
}

// fold also returns the last retraction, if there is one. Under the producer input it logs each row.
func (d *draft) fold(f *found, inputs []input) (after record, retraction *input, err error) {
	after = record{updated: f.updated, row: f.row}
	latest := &inputs[0]
	for i := range inputs {
		in := &inputs[i]
		if d.size+d.rewritten > draftBytesMax {
			return after, nil, ErrResultTooLarge
		}
		if len(in.kept) > 0 {
			if err := d.fillKept(in); err != nil {
				return after, nil, d.refuse(int(in.number), in.row, err)
			}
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
		latest, after.row = in, in.row
		if in.op.Retracts() {
			retraction = in
		} else {
			after.updated = in.op == row.UpdateAfter
		}
	}
	state, err := d.folder.State()
	if err != nil {
		return after, nil, d.refuse(int(latest.number), latest.row, err)
	}
	after.status, after.memory = state.Status, state.Memory
	if state.Status == merge.Live {
		after.row = state.Row
	} else {
		after.updated = false
	}
	return after, retraction, nil
}

// fillKept makes a whole row of one that keeps some columns, so that the changelog has that too.
func (d *draft) fillKept(in *input) error {
	values := d.split(in.row)
	if err := d.folder.Keep(values, in.kept); err != nil {
		return err
	}
	whole := cell.Join(nil, d.table.Fields, values)
	if d.rewritten += len(whole); len(whole) > row.SizeMax {
		return errors.New("with the values that it keeps the row is over the limit of 8 MiB")
	}
	in.row = whole
	return nil
}

// crossPartitions handles a row for a live key that lies in the partition of another row, at.
func (d *draft) crossPartitions(at []byte, in *input) (keep bool, err error) {
	t := d.table
	switch t.Engine.Kind() {
	case merge.FirstRow:
		return false, nil
	case merge.Deduplicate:
		if t.Producer == spec.Input {
			if len(at) > row.SizeMax { // only the stored row can be, and State would refuse it
				d.log(row.Delete, at)
				return true, nil
			}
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
