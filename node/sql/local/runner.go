// Package local runs the part of a statement that belongs where the rows are: on a shard's
// leader, it prunes, filters and projects, and changes a bucket's rows. It plans the statement's
// text again, against the definition in the shard's own log. A statement names its schema, and
// rows of any other are adapted to it. It is not public API.
package local

import (
	"errors"
	"time"

	"github.com/tarnstore/tarn/bucket/key"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/sql/query"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/node/stream"
	"github.com/tarnstore/tarn/rpc/pb"
)

// Runner implements the Scan and Edit calls of the Tarn service.
type Runner struct{ Shards *stream.Service }

// Source describes a dataset to the planner. layout is nil for a stream.
func Source(d *catalog.Definition, layout *key.Layout) query.Source {
	if layout == nil {
		return query.Source{Name: d.Name, Schema: d.Schema, Stream: true}
	}
	return query.Source{Name: d.Name, Schema: d.Schema, PrimaryKey: layout.Primary, Partition: layout.Partition}
}

// prepare plans a statement for rows of a schema. layout is nil for a stream.
func prepare(s *pb.Statement, served *stream.Served, schema *row.Schema, layout *key.Layout) (syntax.Statement, *query.Plan, error) {
	statements, err := syntax.Parse(s.GetSql())
	if err == nil && len(statements) != 1 {
		err = errors.New("a shard runs one statement at a time")
	} else if err == nil && !readsRows(statements[0]) {
		err = errors.New("a shard runs only statements about its rows")
	}
	if err != nil {
		return nil, nil, mistake(err)
	}
	source := Source(served.Definition, layout)
	source.Schema = schema
	plan, err := query.New(statements[0], source, time.UnixMicro(s.TimeMicros))
	if err != nil {
		return nil, nil, mistake(err)
	}
	return statements[0], plan, nil
}

func readsRows(statement syntax.Statement) bool {
	switch s := statement.(type) {
	case *syntax.Select:
		return s.From != nil
	case *syntax.Update, *syntax.Delete, *syntax.DropPartition:
		return true
	}
	return false
}

// mistake is for an error of the statement itself, which any other leader would give too.
func mistake(err error) *pb.Error {
	e := pb.Refuse(pb.Code_CODE_INVALID, "%v", err)
	if placed, ok := errors.AsType[*syntax.Error](err); ok {
		e.Position = new(uint32(placed.Pos))
	}
	return e
}
