package sql

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/auth"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/sql/eval"
	"github.com/tarnstore/tarn/node/sql/query"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/pb"
)

const (
	// insertBytesMax bounds the encoded rows, which nulls can make far longer than their text.
	insertBytesMax = 64 << 20
	// insertRowsAtOnce bounds the bookkeeping, which for a tiny row is a hundred times its size.
	insertRowsAtOnce = 100_000
)

// insert checks every row before it stores any.
func (x *execution) insert(s *syntax.Insert) error {
	producer, err := x.newProducer(s.Name)
	if err != nil {
		return err
	}
	defer producer.Close(x.ctx) //nolint:errcheck // WriteSync reports every row's outcome
	w := &insertion{execution: x, producer: producer, statement: s}
	if s.Query == nil {
		var encoded []byte
		if encoded, w.count, err = x.evaluate(s, producer.Schema()); err != nil {
			return err
		}
		return w.describeFailure(w.store(encoded))
	}
	t, err := x.aimInsert(s, producer.Schema())
	if err != nil {
		return err
	}
	result := &spool{dir: x.cluster.Dir}
	defer result.close()
	if err := x.query(t, func(encoded []byte) error { w.count++; return result.add(encoded) }); err != nil {
		return err
	}
	return w.describeFailure(result.each(w.store))
}

// newProducer acts for the caller. The SDK looks the name up, and checks the caller's role.
func (x *execution) newProducer(name syntax.Name) (*client.Producer, error) {
	text := name.Name + "@" + name.Branch
	if name.Database != "" {
		text = name.Database + "." + text
	}
	if catalog.ParseName(text) != nameOf(name) { // the SDK would split a quoted part, as in `a.b`
		if _, err := x.dataset(name, anyKind); err != nil {
			return nil, err
		}
	}
	c, err := x.connect(x.ctx)
	if err != nil {
		return nil, fromClient(err, false)
	}
	producer, err := auth.CallerOf(x.ctx).Through(c).NewProducer(x.ctx, text)
	if err != nil {
		return nil, at(name.Pos, fromClient(err, false))
	}
	return producer, nil
}

func (x *execution) aimInsert(s *syntax.Insert, into *row.Schema) (*target, error) {
	return x.aim(s.Query.From, s.Query.AsOf, anyKind, s.Query.Pos, s.Query.Text, func(source query.Source) (*query.Plan, error) {
		return query.NewInsert(s, source, into, x.now)
	})
}

// insertion stores the checked rows of an INSERT.
type insertion struct {
	*execution
	producer            *client.Producer
	statement           *syntax.Insert
	count, sent, stored int
	refused             int // the row that a table would not merge, from 1
}

func (w *insertion) store(encoded []byte) error {
	for rows := []any{}; len(encoded) > 0; rows = rows[:0] {
		for len(encoded) > 0 && len(rows) < insertRowsAtOnce {
			var r row.Row
			r, encoded, _ = w.producer.Schema().Next(encoded) // the schema has just encoded it
			rows = append(rows, r)
		}
		results, err := w.producer.WriteSync(w.ctx, rows...)
		for i, r := range results {
			if r.Err == nil {
				w.stored++
			} else if r.AtFault && w.refused == 0 && errors.Is(err, client.ErrRefused) {
				w.refused, err = w.sent+i+1, fmt.Errorf("row %d: %w", w.sent+i+1, r.Err)
			}
		}
		if w.sent += len(rows); err == nil && w.sent < w.count {
			err = w.flush()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// describeFailure says what was stored before an error, and points at a refused row.
func (w *insertion) describeFailure(err error) error {
	if err == nil {
		return nil
	} else if w.stored > 0 {
		err = fmt.Errorf("%d of %d rows were stored: %w", w.stored, w.count, err)
	}
	if err = fromClient(err, w.stored > 0); w.refused == 0 || w.statement.Rows == nil {
		return err
	}
	n := 0
	for tuple := range w.statement.Rows {
		if n++; n == w.refused {
			return at(tuple.Pos, err)
		}
	}
	return err
}

// evaluate returns the rows back to back, and their number.
func (x *execution) evaluate(s *syntax.Insert, schema *row.Schema) (encoded []byte, count int, err error) {
	fields := schema.Fields()
	columns, err := targetColumns(s, schema)
	if err != nil {
		return nil, 0, err
	}
	builder := schema.NewBuilder()
	for tuple := range s.Rows {
		if len(tuple.Values) != len(columns) {
			return nil, 0, syntax.Errorf(tuple.Pos, "expected %d values, one for each column, and found %d", len(columns), len(tuple.Values))
		}
		builder.Reset()
		for i, expr := range tuple.Values {
			value, err := eval.Constant(expr, fields[columns[i]].Type, x.now)
			if err != nil {
				return nil, 0, fmt.Errorf("column %q: %w", fields[columns[i]].Name, err)
			}
			if err := builder.SetAt(columns[i], value); err != nil {
				return nil, 0, at(expr.Position(), err)
			}
		}
		if encoded, err = schema.Append(encoded, builder); err != nil {
			return nil, 0, at(tuple.Pos, err)
		}
		if count++; len(encoded) > insertBytesMax {
			return nil, 0, at(tuple.Pos, pb.Refuse(pb.Code_CODE_TOO_LARGE, "the rows of one INSERT take at most 64 MiB; use tarn write"))
		}
	}
	return encoded, count, nil
}

func targetColumns(s *syntax.Insert, schema *row.Schema) ([]int, error) {
	var columns []int
	if len(s.Columns) == 0 {
		for i := range schema.Fields() {
			columns = append(columns, i)
		}
	}
	for _, name := range s.Columns {
		i, err := catalog.ColumnIndex(schema, name.Name)
		if err != nil {
			return nil, at(name.Pos, err)
		} else if slices.Contains(columns, i) {
			return nil, syntax.Errorf(name.Pos, "column %q is named twice", name.Name)
		}
		columns = append(columns, i)
	}
	return columns, nil
}
