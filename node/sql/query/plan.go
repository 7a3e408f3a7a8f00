package query

import (
	"slices"
	"time"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/eval"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// Source is the stream or table that a statement reads.
type Source struct {
	Name   string
	Schema *row.Schema // nil for SELECT without FROM
	Stream bool        // it also has the columns of a Place, which * leaves out

	PrimaryKey, Partition []int // positions in Schema
}

// placeColumns follow a stream's own.
var placeColumns = []row.Field{
	{Name: "_partition", Type: row.Type{Kind: row.KindInt, NotNull: true}},
	{Name: "_offset", Type: row.Type{Kind: row.KindBigInt, NotNull: true}},
	{Name: "_timestamp", Type: row.Type{Kind: row.KindTimestampLTZ, Precision: 6, NotNull: true}},
}

// Plan is a checked statement.
type Plan struct {
	// Result is the schema of the rows that Final emits. It is nil for a statement that edits.
	Result *row.Schema
	// Shipped is the schema of the rows that go from Local to Final. For a statement that
	// edits it is the source's, so that Ship finds the rows that Edit would match.
	Shipped *row.Schema
	// ShardLimit is the number of shipped rows after which a shard may stop, or -1.
	ShardLimit int64

	source  Source
	columns []row.Field // of the source, placeColumns included, and then those of a window and of joins
	window  *window
	width   int // the number of the source's own columns
	pos     syntax.Pos
	steps   []Step

	// These read the source's rows.
	filter           *eval.Expr   // nil if all rows pass
	partitionFilters []*eval.Expr // the conjuncts of filter that read only partition columns
	shipped          []*eval.Expr // nil if the row is shipped as it is
	assignments      []*eval.Expr // for each column, nil if it stays; nil unless UPDATE

	shippedFields []row.Field
	grouping      *grouping // nil if there is none

	// These read shipped rows or, with grouping, the rows that it gives.
	having        *eval.Expr
	distinct      []*eval.Expr
	sortKeys      []sortKey
	results       []*eval.Expr
	resultNames   []string
	offset, limit int64 // limit is -1 if there is none
}

// Step is a line of EXPLAIN.
type Step struct {
	Name, Detail string
	AtShards     bool
}

// Range is the values of a column from Low to High, in the form of package cell.
type Range = eval.Range

// New plans a [*syntax.Select], [*syntax.Update], [*syntax.Delete] or [*syntax.DropPartition].
func New(s syntax.Statement, source Source, now time.Time) (*Plan, error) {
	switch s := s.(type) {
	case *syntax.Select:
		p, err := newSelectPlanner(s, source, now)
		if err != nil {
			return nil, err
		}
		return p.done(p.planSelect(s), p.showResults)
	case *syntax.Update:
		p := newPlanner(s.Pos, source, &s.Name, s.Alias, now)
		return p.done(p.planEdit("UPDATE", s.Where), func() error { return p.planAssignments(s.Set) })
	case *syntax.Delete:
		p := newPlanner(s.Pos, source, &s.Name, s.Alias, now)
		return p.done(p.planEdit("DELETE", s.Where), nil)
	case *syntax.DropPartition:
		p := newPlanner(s.Pos, source, &s.Name, "", now)
		return p.done(p.planDropPartition(s), nil)
	}
	return nil, syntax.Errorf(s.Position(), "this statement has no plan")
}

// NewInsert plans INSERT ... SELECT. Its Result is target, and its Local is that of New for s.Query.
func NewInsert(s *syntax.Insert, source Source, target *row.Schema, now time.Time) (*Plan, error) {
	p, err := newSelectPlanner(s.Query, source, now)
	if err != nil {
		return nil, err
	}
	return p.done(p.planSelect(s.Query), func() error { return p.storeResults(s, target) })
}

// Ranges returns what the WHERE clause implies for a column: ascending, disjoint ranges, of
// which there are none if no row can match. If constrained, no row with NULL there matches.
// Positions past the schema's are a stream's _partition, _offset and _timestamp.
func (p *Plan) Ranges(column int) (ranges []Range, constrained bool) {
	if p.filter == nil || column >= len(p.columns) {
		return nil, false
	}
	return p.filter.Ranges(column, p.columns[column].Type)
}

// FiltersPartitions reports whether Local.MayMatchPartition can rule any partition out.
func (p *Plan) FiltersPartitions() bool { return len(p.partitionFilters) > 0 }

// Steps returns the plan's operators, in the order in which rows pass them.
func (p *Plan) Steps() []Step { return slices.Clone(p.steps) }
