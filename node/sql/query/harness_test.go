package query_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/query"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

var now = time.Date(2026, 2, 28, 8, 30, 0, 123456789, time.UTC)

// A dataset is a stream or table in memory.
type dataset struct {
	query.Source
	rows [][]byte
}

// A world holds datasets by name.
type world map[string]*dataset

// define takes a CREATE statement, and rows as JSON.
func (w world) define(t testing.TB, create string, rows ...string) *dataset {
	statements, err := syntax.Parse(create)
	if err != nil {
		t.Fatal(err)
	}
	table, isTable := statements[0].(*syntax.CreateTable)
	if stream, ok := statements[0].(*syntax.CreateStream); ok {
		table = &syntax.CreateTable{Name: stream.Name, Columns: stream.Columns}
	}
	var fields []row.Field
	for _, column := range table.Columns {
		fields = append(fields, row.Field{Name: column.Name, Type: column.Type})
	}
	schema, err := row.NewSchema(fields)
	if err != nil {
		t.Fatal(err)
	}
	positions := func(names []syntax.Ident) (all []int) {
		for _, name := range names {
			i, _ := schema.Index(name.Name)
			all = append(all, i)
		}
		return all
	}
	d := &dataset{Source: query.Source{
		Name: table.Name.Name, Schema: schema, Stream: !isTable,
		PrimaryKey: positions(table.PrimaryKey), Partition: positions(table.PartitionBy),
	}}
	for _, text := range rows {
		encoded, err := schema.AppendJSON(nil, []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		d.rows = append(d.rows, encoded)
	}
	w[d.Name] = d
	return d
}

// plan returns the plan of the coordinator, that of the shards, and what they read.
func (w world) plan(sql string) (coordinator, shards *query.Plan, from *dataset, err error) {
	statements, err := syntax.Parse(sql)
	if err != nil {
		return nil, nil, nil, err
	} else if len(statements) != 1 {
		return nil, nil, nil, syntax.Errorf(0, "expected one statement")
	}
	name, text := reads(statements[0])
	if from = new(dataset); name != nil {
		from = w[name.Name]
	}
	insert, inserts := statements[0].(*syntax.Insert)
	switch {
	case from == nil || inserts && (insert.Query == nil || w[insert.Name.Name] == nil):
		err = syntax.Errorf(0, "no such dataset")
	case inserts:
		coordinator, err = query.NewInsert(insert, from.Source, w[insert.Name.Name].Schema, now)
	default:
		coordinator, err = query.New(statements[0], from.Source, now)
	}
	if err != nil {
		return nil, nil, nil, err
	}
	// Padding keeps the positions of errors those of sql.
	if statements, err = syntax.Parse(strings.Repeat(" ", strings.Index(sql, text)) + text); err == nil {
		shards, err = query.New(statements[0], from.Source, now)
	}
	return coordinator, shards, from, err
}

func reads(s syntax.Statement) (_ *syntax.Name, text string) {
	switch s := s.(type) {
	case *syntax.Insert:
		if s.Query != nil {
			return reads(s.Query)
		}
	case *syntax.Select:
		return s.From, s.Text
	case *syntax.Update:
		return &s.Name, s.Text
	case *syntax.Delete:
		return &s.Name, s.Text
	case *syntax.DropPartition:
		return &s.Name, s.Text
	}
	return nil, ""
}

var errBudget = errors.New("the budget is spent")

type budget int

func (b *budget) Grow(bytes int) error {
	if *b -= budget(bytes); *b < 0 {
		return errBudget
	}
	return nil
}

// run returns a query's results, or the rows that a statement would write or delete.
func (w world) run(sql string, memory budget) (rows []row.Row, err error) {
	plan, shards, from, err := w.plan(sql)
	if err != nil {
		return nil, err
	}
	schema, local := plan.Result, shards.NewLocal()
	collect := func(encoded []byte) error {
		if err := schema.Check(encoded, 1); err != nil {
			return fmt.Errorf("a bad row came out: %w", err)
		}
		r, _, err := schema.Next(slices.Clone(encoded))
		rows = append(rows, r)
		return err
	}
	if schema != nil {
		err = from.feed(local, plan.NewFinal(&memory, collect))
		return rows, err
	}
	schema = from.Schema
	for _, old := range from.rows {
		edited, matched, err := local.Edit(nil, old)
		if edited == nil {
			edited = old
		}
		if matched {
			err = collect(edited)
		}
		if err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func (d *dataset) feed(local *query.Local, final *query.Final) (err error) {
	var shipped []byte
	for i, more := 0, true; i < len(d.rows) && more; i++ {
		place := query.Place{Partition: i % 2, Offset: int64(i / 2), Micros: now.UnixMicro() + int64(i)}
		if shipped, _, err = local.Ship(shipped[:0], d.rows[i], place); err != nil {
			return err
		}
		if more, err = final.Add(shipped); err != nil {
			return err
		}
		clear(shipped) // Final must keep none of it
	}
	return final.Finish()
}
