package transfer

import (
	"slices"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/client"
)

// Columns are added by joining encodings, as a row is just its columns back to back.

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
