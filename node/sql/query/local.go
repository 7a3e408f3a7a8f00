package query

import (
	"encoding/binary"
	"slices"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/eval"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// Place is where and when a stream stored a row.
type Place struct {
	Partition      int
	Offset, Micros int64
}

// Local is the part of a Plan that runs where the data is. It is for one goroutine. The
// rows given to it must have passed the Check of the source's schema. A method that keeps
// no row, or fails, returns dst as it was.
type Local struct {
	plan *Plan
	row  eval.Row

	// A row is split only as far as the last column that is used.
	filterWidth, shippedWidth int

	usesPlace bool
	place     [3][binary.MaxVarintLen64]byte
	bounds    [2 * binary.MaxVarintLen64]byte
}

// NewLocal returns a Local.
func (p *Plan) NewLocal() *Local {
	l := &Local{plan: p, row: eval.Row{Cells: make([][]byte, len(p.columns))}}
	if p.filter != nil {
		l.filterWidth = l.widthUsed(p.filter)
	}
	l.shippedWidth = max(l.filterWidth, l.widthUsed(p.shipped...))
	if w := p.window; w != nil {
		l.shippedWidth = max(l.shippedWidth, min(w.column+1, p.width))
		l.usesPlace = l.usesPlace || w.column >= p.width
	}
	l.usesPlace = l.usesPlace && p.source.Stream
	return l
}

func (l *Local) widthUsed(exprs ...*eval.Expr) (width int) {
	for _, e := range exprs {
		for part := range e.Parts() {
			if column, ok := part.Column(); ok && column < l.plan.width {
				width = max(width, column+1)
			} else if ok {
				l.usesPlace = true
			}
		}
	}
	return width
}

// split takes the columns from first up to end off the start of data.
func (l *Local) split(data []byte, first, end int) (rest []byte) {
	for i := first; i < end; i++ {
		l.row.Cells[i], data = cell.Cut(&l.plan.columns[i].Type, data)
	}
	return data
}

func (l *Local) matches(encodedRow []byte) (rest []byte, matched bool, err error) {
	if l.plan.filter == nil {
		return encodedRow, true, nil
	}
	rest = l.split(encodedRow, 0, l.filterWidth)
	matched, err = l.plan.filter.Holds(&l.row)
	return rest, matched && err == nil, err
}

// Ship appends one row of the Plan's Shipped schema, or one for each of its windows, if the filter
// keeps encodedRow. Only a stream's rows have a Place.
func (l *Local) Ship(dst, encodedRow []byte, at Place) (_ []byte, kept bool, err error) {
	if l.usesPlace {
		for i, n := range [...]int64{int64(at.Partition), at.Offset, at.Micros} {
			l.row.Cells[l.plan.width+i] = binary.AppendVarint(l.place[i][:0], n)
		}
	}
	if l.plan.window != nil {
		return l.shipWindows(dst, encodedRow)
	}
	rest, kept, err := l.matches(encodedRow)
	if !kept {
		return dst, false, err
	} else if l.plan.shipped == nil {
		return append(dst, encodedRow...), true, nil
	}
	l.split(rest, l.filterWidth, l.shippedWidth)
	dst, err = appendRow(dst, l.plan.shipped, nil, &l.row)
	return dst, err == nil, err
}

// shipWindows leaves out a row without a time, which is in no window.
func (l *Local) shipWindows(dst, encodedRow []byte) (_ []byte, kept bool, err error) {
	w, out := l.plan.window, dst
	if l.split(encodedRow, 0, l.shippedWidth); l.row.Cells[w.column] == nil {
		return dst, false, nil
	}
	first, last, err := w.ends(l.row.Cells[w.column])
	for end := first; end <= last && err == nil; end += w.slide {
		holds := true
		if w.fill(l.row.Cells, l.bounds[:0], end); l.plan.filter != nil {
			holds, err = l.plan.filter.Holds(&l.row)
		}
		if holds && l.plan.shipped == nil {
			out = append(out, encodedRow...)
		} else if holds {
			out, err = appendRow(out, l.plan.shipped, nil, &l.row)
		}
		if len(out)-len(dst) > row.SizeMax {
			err = syntax.Errorf(w.pos, "one row takes more than the limit of %d MiB over all its windows", row.SizeMax>>20)
		}
	}
	if err != nil {
		return dst, false, err
	}
	return out, len(out) > len(dst), nil
}

// MayMatchPartition reports false only if no row in the partition of sampleRow can match.
func (l *Local) MayMatchPartition(sampleRow []byte) bool {
	l.split(sampleRow, 0, l.filterWidth)
	return !slices.ContainsFunc(l.plan.partitionFilters, func(condition *eval.Expr) bool {
		holds, err := condition.Holds(&l.row)
		return !holds && err == nil
	})
}

// Edit reports whether the statement applies to encodedRow. For an UPDATE it then appends
// the whole new row.
func (l *Local) Edit(dst, encodedRow []byte) (_ []byte, matched bool, err error) {
	rest, matched, err := l.matches(encodedRow)
	if !matched || l.plan.assignments == nil {
		return dst, matched, err
	}
	l.split(rest, l.filterWidth, l.plan.width)
	out := dst
	for i, value := range l.plan.assignments {
		if value == nil {
			out = cell.Append(out, &l.plan.columns[i].Type, l.row.Cells[i])
		} else if out, err = value.Append(out, &l.row); err != nil {
			return dst, false, inColumn(l.plan.columns[i].Name, err)
		}
		if len(out)-len(dst) > row.SizeMax {
			return dst, false, oversized(l.plan.pos)
		}
	}
	return out, true, nil
}

// appendRow appends the values of exprs, or nothing. Errors give a column's name if there are any.
func appendRow(dst []byte, exprs []*eval.Expr, names []string, r *eval.Row) (_ []byte, err error) {
	out := dst
	for i, e := range exprs {
		switch out, err = e.Append(out, r); {
		case err != nil && names != nil:
			return dst, inColumn(names[i], err)
		case err != nil:
			return dst, err
		case len(out)-len(dst) > row.SizeMax:
			return dst, oversized(e.Pos)
		}
	}
	return out, nil
}

func oversized(pos syntax.Pos) error {
	return syntax.Errorf(pos, "the row would be larger than the limit of %d MiB", row.SizeMax>>20)
}
