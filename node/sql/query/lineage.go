package query

import (
	"maps"
	"slices"
)

// lineage follows the key of an updating path's origin through its stages.
type lineage struct {
	parts   int  // of that key
	spread  bool // one row of the origin gives several, so its key no longer tells them apart
	columns []descent
}

// descent is what a column is computed from.
type descent struct {
	parts map[int]bool
	other bool // something outside the key, so an update can change it
}

func keyedBy(key []int, width int) lineage {
	l := lineage{parts: len(key), columns: slices.Repeat([]descent{{other: true}}, width)}
	for part, column := range key {
		l.columns[column] = descent{parts: map[int]bool{part: true}}
	}
	return l
}

// groupedBy counts window_start and window_end as one part, since either tells the other.
func groupedBy(keys exprSet, aggregates int, w *window) (l lineage) {
	windowPart := -1
	for _, key := range keys {
		part := l.parts
		switch {
		case w.bounds(key) && windowPart >= 0:
			part = windowPart
		case w.bounds(key):
			windowPart, l.parts = part, l.parts+1
		case key.Varies():
			l.parts++
		default:
			l.columns = append(l.columns, descent{})
			continue
		}
		l.columns = append(l.columns, descent{parts: map[int]bool{part: true}})
	}
	l.columns = append(l.columns, slices.Repeat([]descent{{other: true}}, aggregates)...)
	return l
}

// through takes the columns that a stage adds for ones that an update can change.
func (l lineage) through(s *Stage) lineage {
	next := lineage{parts: l.parts, spread: l.spread || s.window != nil && s.window.slide != s.window.size}
	for _, e := range s.outputs {
		d := descent{parts: map[int]bool{}, other: readsClock(e)}
		for _, column := range columnsOf(e) {
			if column < len(l.columns) {
				maps.Copy(d.parts, l.columns[column].parts)
			}
			d.other = d.other || column >= len(l.columns) || l.columns[column].other
		}
		next.columns = append(next.columns, d)
	}
	return next
}

// of reports whether some columns have all of the origin's key, and whether they have nothing else.
func (l lineage) of(columns []int) (distinct, stable bool) {
	parts, stable := map[int]bool{}, true
	for _, column := range columns {
		maps.Copy(parts, l.columns[column].parts)
		stable = stable && !l.columns[column].other
	}
	return len(parts) == l.parts && !l.spread, stable
}
