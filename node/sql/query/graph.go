package query

import (
	"time"

	"github.com/tarnstore/tarn/bucket/key"
	"github.com/tarnstore/tarn/bucket/merge"
	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/eval"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// Dataset is a stream or table, in the schema that a job has it in.
type Dataset struct {
	Source
	ID       uint64
	SchemaID uint32
	FullName string

	// Of a stream: the position of its watermark's column, or -1, and its delay.
	EventTime int
	Delay     time.Duration

	// Of a table.
	Layout   *key.Layout
	Engine   *merge.Engine
	Producer spec.Producer
}

// Paired reports whether a table's changelog has the row before each update and delete.
func (d *Dataset) Paired() bool {
	return d.Producer == spec.Lookup || d.Producer == spec.FullCompaction
}

// JobSettings is what a job's plan depends on, besides its text.
type JobSettings struct {
	// Find gives the same pointer for the same dataset.
	Find func(syntax.Name) (*Dataset, error)
	// Whole is set if the job reads its sources from their start, and so sees each table's current rows.
	Whole bool
	// Backfill is set if all its rows were there before it began, so that it needs no watermarks.
	Backfill bool
	// Delay, unless nil, replaces that of each stream's watermark.
	Delay *time.Duration
}

// Graph is a job's plan: flows that lead from sources, perhaps by way of groupings, to sinks.
type Graph struct {
	Sources, Sinks []*Dataset
	Groupings      []*Grouping // none comes before one that feeds it
	Flows          []*Flow
	// Retractions has a signature for each flow that takes rows of a sink back by computing them again.
	Retractions []string

	// columns has the labels of those that are read, and for each whether state is computed from it.
	columns map[string]bool
}

// Reads reports whether the job reads a dataset's column, and whether it keeps state that depends on its type.
func (g *Graph) Reads(dataset uint64, column row.Field) (reads, keeps bool) {
	keeps, reads = g.columns[labelOf(dataset, column)]
	return reads, keeps
}

// Fed returns the sinks that a node's rows reach.
func (g *Graph) Fed(from Node) (sinks []*Dataset) {
	for _, f := range g.Flows {
		if f.From == from && f.To.Role == Writes {
			sinks = append(sinks, g.Sinks[f.To.Index])
		} else if f.From == from {
			sinks = append(sinks, g.Fed(f.To)...)
		}
	}
	return sinks
}

// Role is what a node of a graph does.
type Role uint8

// The roles.
const (
	Reads Role = iota
	Groups
	Writes
)

// Node is a position in a graph's Sources, Groupings or Sinks.
type Node struct {
	Role  Role
	Index int
}

// Flow takes changes from one node to another, and keeps no state.
type Flow struct {
	From, To Node
	Stages   []*Stage
	// Clock is set on a flow to a grouping whose windows close.
	Clock *Clock

	// befores is set if the row before an update is wanted. Otherwise only the row after it passes.
	befores bool
	// keyed is set if the sink's key follows from the origin's. No row is then taken back by
	// computing it again: an update replaces, or deletes if it is filtered out.
	keyed bool
	// paired is set if -U always has its +U, and is so never a removal.
	paired bool
	// appends is set if its origin is a table whose rows should never change.
	appends bool
	sink    *Dataset
}

// FanOut is the most rows that one can become.
func (f *Flow) FanOut() int {
	if w := f.Stages[0].window; w != nil {
		return int((w.size + w.slide - 1) / w.slide)
	}
	return 1
}

// Clock says how a stream's rows move its watermark.
type Clock struct {
	column      int // in fields; past them for the time of arrival
	fields      []row.Field
	tick, delay int64
}

// Stage is one SELECT, or the part of one that comes before or after its grouping.
type Stage struct {
	Steps []Step

	pos     syntax.Pos
	columns []row.Field
	width   int // of the rows that come in
	placed  bool
	window  *window
	joins   []*join
	filter  *eval.Expr
	outputs []*eval.Expr
	names   []string // for errors; nil but before a sink
	keys    int      // how many of the outputs are the keys of a grouping
}

// Grouping is a GROUP BY. A change for it has its keys and then each aggregate's input; one from it
// has its keys and then each aggregate's result.
type Grouping struct {
	Detail string
	// Signature is the same for two groupings only if the state of one is right for the other.
	Signature string

	Keys       []row.Field
	Aggregates []*eval.Aggregate
	Inputs     []*eval.Expr // of each aggregate, read from a change's row
	Results    []row.Field

	Retracting bool // some of its input takes rows back
	Closes     bool // it has windows, which a watermark ends
	Final      bool // it gives a window only once that is closed
	Befores    bool // it must give the row before an update too
}

// Origin is the row of a source that a change comes from.
type Origin struct {
	Source *Dataset
	Row    row.Row
	Place
	// Watermarks, by flow, are those of its partition before its batch.
	Watermarks []int64
}

// Change is a row on its way through a graph.
type Change struct {
	Op     row.Op
	Row    []byte
	Key    []byte // for a grouping: bytes that are the same for one group
	End    int64  // of its window, if it has one
	Origin *Origin
}
