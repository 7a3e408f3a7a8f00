package transfer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/client"
)

// Columns are added and removed by joining and cutting encodings, as a row is just its columns back to back.

var (
	opField    = row.Field{Name: "_op", Type: row.Type{Kind: row.KindString}}
	metaFields = []row.Field{
		{Name: "_partition", Type: row.Type{Kind: row.KindInt, NotNull: true}},
		{Name: "_offset", Type: row.Type{Kind: row.KindBigInt}},
		{Name: "_timestamp", Type: row.Type{Kind: row.KindTimestampLTZ, Precision: 6}},
	}
)

// shaper returns the columns to print, and a function that gives a record those.
func (d *Download) shaper(schema *row.Schema) (*row.Schema, func(*client.Record) (row.Row, error), error) {
	if !d.Changes && !d.Meta {
		return schema, func(record *client.Record) (row.Row, error) { return record.Row, nil }, nil
	}
	fields := schema.Fields()
	if d.Changes {
		fields = slices.Insert(fields, 0, opField)
	}
	if d.Meta {
		fields = append(fields, metaFields...)
	}
	meta, err := row.NewResultSchema(metaFields)
	if err != nil {
		return nil, nil, err
	}
	joined, err := row.NewResultSchema(fields)
	var buffer []byte
	return joined, func(record *client.Record) (shaped row.Row, err error) {
		if buffer = buffer[:0]; d.Changes {
			op := record.Op.String()
			buffer = cell.Append(buffer, &opField.Type, []byte{byte(len(op)) << 1, op[0], op[1]})
		}
		if buffer = append(buffer, record.Bytes()...); d.Meta && record.Offset < 0 {
			buffer, err = meta.Append(buffer, []any{record.Partition, nil, nil})
		} else if d.Meta {
			buffer, err = meta.Append(buffer, []any{record.Partition, record.Offset, record.Time})
		}
		if err == nil {
			shaped, _, err = joined.Next(buffer)
		}
		return shaped, err
	}, err
}

// shape is how the rows of an input become what a producer takes.
type shape struct {
	input    *row.Schema
	table    *row.Schema // nil for a stream
	opColumn string
}

func shapeFor(s *client.Stream) (shape, error) {
	if s.Changelog == "" {
		return shape{input: s.Schema}, nil
	}
	// Last, so that the columns keep their positions.
	input, err := row.NewResultSchema(append(s.Schema.Fields(), opField))
	return shape{input, s.Schema, s.OpColumn}, err
}

// convert shares the row's memory.
func (s shape) convert(r row.Row) (any, error) {
	if s.table == nil {
		return r, nil
	}
	stored, rest, err := s.table.Next(r.Bytes())
	change := client.Change{Row: stored}
	if text, _ := cell.Cut(&opField.Type, rest); err == nil && text != nil {
		if change.Op, err = row.ParseOp(string(cell.Bytes(text))); err != nil {
			err = fmt.Errorf("column %q: %w", opField.Name, err)
		}
	}
	if err == nil && s.opColumn != "" {
		err = checkOpColumn(stored, s.opColumn)
	}
	return change, err
}

// checkOpColumn finds before any row is stored what the table would refuse.
func checkOpColumn(r row.Row, name string) error {
	value, err := r.Get(name)
	if text, ok := value.(string); ok {
		_, err = row.ParseOp(text)
	} else if err == nil {
		err = errors.New("it is null, and must be +I, -U, +U or -D")
	}
	if err != nil {
		return fmt.Errorf("column %q, the table's rowkind.field: %w", name, err)
	}
	return nil
}
