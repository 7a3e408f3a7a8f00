package bucket

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/evolve"
	"github.com/tarnstore/tarn/log/row"
)

// batchRowsMax bounds the bookkeeping, which for a tiny row is many times its size.
const batchRowsMax = 1 << 20

// input is one row of a batch.
type input struct {
	id, partition, row []byte
	number             int32
	op                 row.Op
	kept               []int // the columns that are to stay as they are stored
}

// rows is some or all of a batch's, each after its op.
type rows struct {
	schema uint32
	data   []byte
	count  int
}

func openRows(data []byte) (rows, error) {
	h, plain, err := batch.Open(data, new([]byte))
	if err != nil {
		return rows{}, fmt.Errorf("%w batch: %w", ErrMalformed, err)
	} else if h.Count > batchRowsMax {
		return rows{}, ErrResultTooLarge
	}
	return rows{h.Schema, plain, int(h.Count)}, nil
}

// cut splits rows that have been checked, after so many.
func (r rows) cut(schema *row.Schema, count int) (first, rest rows) {
	if count >= r.count {
		return r, rows{}
	}
	data := r.data
	for range count {
		_, _, data, _ = batch.NextChange(schema, data)
	}
	return rows{r.schema, r.data[:len(r.data)-len(data)], count}, rows{r.schema, data, r.count - count}
}

// parse checks rows, and if they are wanted returns those that the engine keeps, by key and then by
// arrival. A row that it refuses is an error, unless there is a function to pass it to.
func (d *draft) parse(all rows, wanted bool, refused func(*RowError)) ([]input, error) {
	t := d.table
	past, err := t.Lineage.At(all.schema)
	if err != nil {
		return nil, err
	}
	var converted, keys []byte
	var inputs []input
	if wanted {
		inputs, keys = make([]input, 0, all.count), make([]byte, 0, 16*all.count)
	}
	data := all.data
	for number := range all.count {
		op, r, kept, rest, err := batch.NextWritten(past.Schema, data)
		encoded := r.Bytes()
		if err == nil && len(encoded) > row.SizeMax {
			err = past.Schema.Check(encoded, 1)
		}
		if err != nil {
			return nil, fmt.Errorf("%w batch: row %d of %d: %w", ErrMalformed, number+1, all.count, err)
		}
		data = rest
		if !past.Identity() {
			start := len(converted)
			converted, _ = past.Append(converted, encoded)
			encoded, d.rewritten = converted[start:], len(converted)
			if len(encoded) > row.SizeMax {
				err, converted = errOutgrown, converted[:start]
			} else if len(converted) > draftBytesMax/2 {
				return nil, ErrResultTooLarge
			}
		}
		values := d.split(encoded)
		if !t.mayHold(values) {
			return nil, fmt.Errorf("%w batch: key %s does not belong in bucket %d", ErrMalformed, t.Layout.Describe(values), t.Number)
		}
		var keep bool
		if err == nil {
			op, keep, err = t.Engine.Resolve(op, values)
		}
		switch {
		case err != nil && refused == nil:
			return nil, d.refuse(number, encoded, err)
		case err != nil:
			refused(d.refuse(number, encoded, err))
		case keep && wanted:
			start := len(keys)
			keys = t.Layout.AppendPartition(keys, values)
			middle := len(keys)
			keys = t.Layout.AppendID(keys, values)
			inputs = append(inputs, input{id: keys[middle:], partition: keys[start:middle], row: encoded, number: int32(number), op: op, kept: d.keptNow(past.Schema, kept)})
		}
	}
	if len(data) > 0 {
		return nil, fmt.Errorf("%w batch: %d bytes are left over after %d rows", ErrMalformed, len(data), all.count)
	}
	slices.SortFunc(inputs, func(a, b input) int { return cmp.Or(bytes.Compare(a.id, b.id), cmp.Compare(a.number, b.number)) })
	return inputs, nil
}

// keptNow finds some columns of a past schema in the table's own. It leaves out those that place a row.
func (d *draft) keptNow(past *row.Schema, kept []int) (now []int) {
	if len(kept) == 0 {
		return nil
	}
	t, fields := d.table, d.table.Fields
	if past != t.Schema {
		fields = past.Fields()
	}
	for _, i := range kept {
		if i >= len(fields) {
			break
		} else if at := evolve.Position(t.Fields, fields[i].ID); at >= 0 && !slices.Contains(t.Layout.Primary, at) && !slices.Contains(t.Partition, at) {
			now = append(now, at)
		}
	}
	return now
}

func (d *draft) refuse(number int, encoded []byte, err error) *RowError {
	return &RowError{Row: number, Key: d.table.Layout.Describe(d.split(encoded)), Err: err}
}
