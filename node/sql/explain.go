package sql

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tarnstore/tarn/bucket/key"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/local"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// listedMax keeps a line about a thousand shards short.
const listedMax = 16

// explainPlan gives one row for each step, in the order that rows pass them.
func (x *execution) explainPlan(s *syntax.Explain) (err error) {
	var t *target
	var last []any
	switch s := s.Statement.(type) {
	case *syntax.CreateJob:
		return x.explainCreateJob(s)
	case *syntax.Select:
		t, err = x.aimSelect(s)
	case *syntax.Update:
		t, err = x.aimEdit(s, s.Name, s.Text)
	case *syntax.Delete:
		t, err = x.aimEdit(s, s.Name, s.Text)
	case *syntax.Insert:
		into, lookupErr := x.dataset(s.Name, anyKind)
		if lookupErr != nil {
			return lookupErr
		}
		t, err = x.aimInsert(s, into.Schema)
		last = []any{"insert", "this node", "into " + into.Kind() + " " + into.FullName()}
	}
	if err != nil {
		return err
	}
	var rows [][]any
	place := "this node"
	if t.Dataset != nil {
		_, stable := s.Statement.(*syntax.Update)
		if place = "each " + t.ShardKind(); t.version != nil {
			place = "this node"
			rows = [][]any{{"version", place, fmt.Sprintf("%d, from the archive; files are pruned by their statistics", t.version.Number())}}
		}
		rows = append(rows, t.explainScan(place, stable)...)
	}
	for _, step := range t.plan.Steps() {
		if step.AtShards {
			rows = append(rows, []any{step.Name, place, step.Detail})
		} else {
			rows = append(rows, []any{step.Name, "this node", step.Detail})
		}
	}
	if last != nil {
		rows = append(rows, last)
	}
	return x.result([]row.Field{text("step"), text("runs_on"), text("detail")}, rows)
}

func (t *target) explainScan(place string, stable bool) [][]any {
	positions := t.positions()
	scanned := fmt.Sprintf("%s %s: %d of %s", t.Kind(), t.FullName(), len(positions), counted(int64(len(t.Shards)), t.ShardKind()))
	if pruned := len(t.Shards) - len(positions); pruned > 0 {
		scanned += fmt.Sprintf("%s, %d pruned", listed(positions), pruned)
	}
	rows := [][]any{{"scan", place, scanned}}
	if t.layout == nil {
		for i, name := range []string{"_offset", "_timestamp"} {
			if _, _, limited := local.Bounds(t.plan, t.Schema, local.OffsetColumn+i); limited {
				rows = append(rows, []any{"offsets", place, "pruned to a range by " + name})
			}
		}
		return rows
	}
	s := t.layout.Select(t.plan.Ranges, stable)
	if len(t.layout.Partition) > 0 {
		detail := "all"
		if len(s.PartitionColumns) > 0 && !s.ByID {
			detail = t.prunedTo(s.Partitions, s.PartitionColumns)
		} else if t.plan.FiltersPartitions() && !s.ByID {
			detail = "pruned by testing each against the filter"
		}
		rows = append(rows, []any{"partitions", place, detail})
	}
	if len(s.KeyColumns) == 0 {
		return append(rows, []any{"keys", place, "all"})
	}
	return append(rows, []any{"keys", place, t.prunedTo(s.Keys, s.KeyColumns)})
}

func (t *target) prunedTo(spans []key.Span, columns []int) string {
	var names []string
	for _, column := range columns {
		names = append(names, row.QuoteName(t.layout.Fields[column].Name))
	}
	return fmt.Sprintf("pruned to %s by %s", counted(int64(len(spans)), "range"), strings.Join(names, ", "))
}

func listed(positions []int) string {
	if len(positions) == 0 || len(positions) > listedMax {
		return ""
	}
	var numbers []string
	for _, position := range positions {
		numbers = append(numbers, strconv.Itoa(position))
	}
	return " (" + strings.Join(numbers, ", ") + ")"
}
