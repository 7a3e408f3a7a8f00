package sql

import (
	"fmt"
	"time"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/rpc/pb"
	"github.com/tarnstore/tarn/rpc/wire"
)

const resultChunkBytes = 1 << 20

func (x *execution) notice(text ...string) { x.pending.Notices = append(x.pending.Notices, text...) }

// flush also shows the client that the statement is making progress.
func (x *execution) flush() error {
	if err := x.stillHas(catalog.Viewer); err != nil {
		return err
	}
	response := x.pending
	x.pending, x.flushed = new(pb.ExecuteResponse), time.Now()
	if err := x.call.Send(response); err != nil {
		return pb.Errorf(pb.Code_CODE_UNAVAILABLE, "%v", err)
	}
	return nil
}

// patiently shows the client progress while work, which has its own timeouts, goes on.
func (x *execution) patiently(work func() error) error { return wire.Reporting(x.flush, work) }

func (x *execution) startResult(schema *row.Schema) error {
	encoded, err := schema.MarshalJSON()
	x.pending.Schema = string(encoded)
	return err
}

// result sends a statement's columns and rows.
func (x *execution) result(columns []row.Field, rows [][]any) error {
	schema, err := row.NewResultSchema(columns)
	if err != nil {
		return err
	}
	err = x.startResult(schema)
	for _, values := range rows {
		if err == nil && len(x.pending.Rows) >= resultChunkBytes {
			err = x.flush()
		}
		if err == nil {
			x.pending.Rows, err = schema.Append(x.pending.Rows, values)
		}
	}
	return err
}

func column(name string, kind row.Kind) row.Field {
	return row.Field{Name: name, Type: row.Type{Kind: kind}}
}

func text(name string) row.Field { return column(name, row.KindString) }

func number(name string) row.Field { return column(name, row.KindBigInt) }

func texts(name string) row.Field {
	return row.Field{Name: name, Type: row.Type{Kind: row.KindArray, Elem: &row.Type{Kind: row.KindString}}}
}

var instantType = row.Type{Kind: row.KindTimestampLTZ, Precision: 6}

func instant(name string) row.Field { return row.Field{Name: name, Type: instantType} }

func orNull(s string) any {
	if s == "" {
		return nil
	}
	return s
}

func counted(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
