package eval

import (
	"slices"

	"github.com/tarnstore/tarn/bucket/key"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// Range is the values of a column from Low to High, in the form and order of package cell.
// A nil end is unbounded. No Range includes NULL.
type Range = key.Range

// An order compares the ranges of one type.
type order struct{ t *row.Type }

// ends compares two low ends, or with side 1 rather than -1, two high ends.
func (o order) ends(side int, a []byte, aOpen bool, b []byte, bOpen bool) int {
	switch {
	case a == nil && b == nil:
		return 0
	case a == nil:
		return side
	case b == nil:
		return -side
	}
	if c := cell.Compare(o.t, a, b); c != 0 || aOpen == bOpen {
		return c
	} else if aOpen {
		return -side
	}
	return side
}

func (o order) lows(a, b Range) int  { return o.ends(-1, a.Low, a.LowOpen, b.Low, b.LowOpen) }
func (o order) highs(a, b Range) int { return o.ends(1, a.High, a.HighOpen, b.High, b.HighOpen) }

// before reports whether a ends before b starts.
func (o order) before(a, b Range) bool {
	if a.High == nil || b.Low == nil {
		return false
	}
	c := cell.Compare(o.t, a.High, b.Low)
	return c < 0 || c == 0 && (a.HighOpen || b.LowOpen)
}

// union sorts ranges and merges those that overlap.
func (o order) union(ranges []Range) (merged []Range) {
	slices.SortFunc(ranges, o.lows)
	for _, r := range ranges {
		if len(merged) == 0 || o.before(merged[len(merged)-1], r) {
			merged = append(merged, r)
		} else if last := &merged[len(merged)-1]; o.highs(r, *last) > 0 {
			last.High, last.HighOpen = r.High, r.HighOpen
		}
	}
	return merged
}

// intersection takes one or more ascending, disjoint lists. It works by halves, so that one
// long list is not walked once for each of the others.
func (o order) intersection(lists [][]Range) (common []Range) {
	if len(lists) == 1 {
		return lists[0]
	}
	a, b := o.intersection(lists[:len(lists)/2]), o.intersection(lists[len(lists)/2:])
	for len(a) > 0 && len(b) > 0 {
		if o.highs(a[0], b[0]) > 0 {
			a, b = b, a
		}
		r := a[0]
		if o.lows(b[0], r) > 0 {
			r.Low, r.LowOpen = b[0].Low, b[0].LowOpen
		}
		if !o.before(r, r) {
			common = append(common, r)
		}
		a = a[1:]
	}
	return common
}
