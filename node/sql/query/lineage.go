package query

import (
	"slices"

	"github.com/tarnstore/tarn/node/sql/eval"
)

// lineage follows a path's columns through its stages: the key of an origin that updates, and the bounds of a window.
type lineage struct {
	parts   int  // of that key
	spread  bool // one row of the origin gives several, so its key no longer tells them apart
	columns []descent
}

// descent is what a column is computed from.
type descent struct {
	part     int      // of the key, from 1, if different values of that give different ones here
	varies   bool     // an update can change it
	constant constant // the zero value, unless it is the same in every row
	grain    int64    // of a time: all its values are multiples of this many microseconds
	bound    bound
}

// constant has the fingerprints of a value, and of what has been computed from it since.
type constant struct{ value, steps string }

// bound says which end of a window a column is.
type bound uint8

const (
	noBound bound = iota
	windowStart
	windowEnd
)

func keyedBy(key []int, width int) lineage {
	l := lineage{parts: len(key), columns: slices.Repeat([]descent{{varies: true}}, width)}
	for part, column := range key {
		l.columns[column] = descent{part: part + 1}
	}
	return l
}

// windowed adds the columns of a stage's window.
func (l lineage) windowed(w *window) lineage {
	if w == nil {
		return l
	}
	l.spread = w.slide != w.size
	l.columns = append(l.columns, slices.Repeat([]descent{{varies: true}}, w.start-len(l.columns))...)
	grain := gcd(gcd(w.slide, w.size), max(w.offset, -w.offset))
	for _, bound := range []bound{windowStart, windowEnd} {
		l.columns = append(l.columns, descent{varies: l.columns[w.column].varies, grain: grain, bound: bound})
	}
	return l
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// column assumes of one that it does not follow, such as a join's, that an update can change it.
func (l lineage) column(i int) descent {
	if i < len(l.columns) {
		return l.columns[i]
	}
	return descent{varies: true}
}

func (l lineage) through(outputs []*eval.Expr) lineage {
	next := lineage{parts: l.parts, spread: l.spread}
	for _, e := range outputs {
		var d descent
		if column, ok := e.Preserves(func(column int) int64 { return l.column(column).grain }); ok {
			d = l.column(column)
			_, bare := e.Column()
			if !bare && !e.Converts() {
				d.grain, d.bound = 0, noBound
			}
			if !bare && d.constant.value != "" {
				d.constant.steps += e.Fingerprint(make([]string, column+1), map[*eval.Expr]string{})
			}
		} else if !e.Varies() {
			d.constant.value = e.Fingerprint(nil, map[*eval.Expr]string{})
		} else {
			d.varies = readsClock(e) || slices.ContainsFunc(columnsOf(e), func(column int) bool { return l.column(column).varies })
		}
		next.columns = append(next.columns, d)
	}
	return next
}

// groupedBy takes the descents of the keys. It counts window_start and window_end as one part, since
// either tells the other, and a key that the others tell as none.
func groupedBy(keys exprSet, descents []descent, aggregates int) (l lineage) {
	isKey := func(column int) bool {
		return slices.ContainsFunc(keys, func(key *eval.Expr) bool { at, ok := key.Column(); return ok && at == column })
	}
	windowPart := 0
	for i, key := range keys {
		_, bare := key.Column()
		d := descent{constant: descents[i].constant, grain: descents[i].grain}
		switch {
		case descents[i].bound != noBound && windowPart > 0:
			d.part = windowPart
		case descents[i].bound != noBound:
			l.parts++
			d.part, windowPart = l.parts, l.parts
		case bare || readsClock(key) || slices.ContainsFunc(columnsOf(key), func(column int) bool { return !isKey(column) }):
			l.parts++
			d.part = l.parts
		}
		l.columns = append(l.columns, d)
	}
	l.columns = append(l.columns, slices.Repeat([]descent{{varies: true}}, aggregates)...)
	return l
}

// of reports whether some columns tell the origin's keys apart, and whether no update changes them.
func (l lineage) of(columns []int) (distinct, stable bool) {
	parts, stable := map[int]bool{0: true}, true
	for _, column := range columns {
		parts[l.columns[column].part], stable = true, stable && !l.columns[column].varies
	}
	return len(parts)-1 == l.parts && !l.spread, stable
}

// apart reports whether two paths can never have the same values in some columns.
func (l lineage) apart(other lineage, columns []int) bool {
	return slices.ContainsFunc(columns, func(column int) bool {
		a, b := l.columns[column].constant, other.columns[column].constant
		return a.value != "" && b.value != "" && a.value != b.value && a.steps == b.steps
	})
}
