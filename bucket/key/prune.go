package key

import (
	"bytes"
	"slices"

	"github.com/tarnstore/tarn/log/cell"
)

// combinationsMax bounds how many combinations of listed values are looked up one by one.
const combinationsMax = 1 << 17

// Range is some values of one column. A nil end is unbounded.
type Range struct {
	Low, High         []byte
	LowOpen, HighOpen bool
}

// Point reports whether r is a single value.
func (r Range) Point() bool {
	return r.Low != nil && bytes.Equal(r.Low, r.High) && !r.LowOpen && !r.HighOpen
}

// Limits gives the ascending, disjoint ranges that a column's values are known to lie in.
type Limits func(column int) (ranges []Range, limited bool)

// Span is the bytes from Low up to, and without, High. A nil High is unbounded.
type Span struct{ Low, High []byte }

// Selection is a part of a bucket, which holds at least the rows that are wanted.
type Selection struct {
	// Partitions and Keys are ascending. Keys are relative to each partition's prefix, or,
	// if ByID is set, are of IDs.
	Partitions, Keys []Span
	ByID             bool
	// PartitionColumns and KeyColumns are those that narrowed the spans.
	PartitionColumns, KeyColumns []int
}

// Select finds the rows that some limits leave. With stable, it orders them so that a key
// keeps its position even if it moves to another partition.
func (l *Layout) Select(limits Limits, stable bool) Selection {
	var s Selection
	s.Partitions, s.PartitionColumns = l.spans(l.Partition, limits)
	if l.Cross() {
		// A key's locator saves looking for it in every partition.
		s.Keys, s.KeyColumns = l.spans(l.Primary, limits)
		if s.ByID = stable || len(s.KeyColumns) > 0 && len(s.PartitionColumns) == 0; s.ByID {
			return s
		}
	}
	s.Keys, s.KeyColumns = l.spans(l.rest, limits)
	return s
}

// spans narrows by one column after another, for as long as each has only single values.
func (l *Layout) spans(columns []int, limits Limits) (spans []Span, used []int) {
	spans = []Span{{}}
	for _, column := range columns {
		ranges, limited := limits(column)
		if !limited || len(spans)*len(ranges) > combinationsMax {
			break
		}
		prefixes := spans
		spans, used = nil, append(used, column)
		for _, prefix := range prefixes {
			for _, r := range ranges {
				if span, some := l.narrow(prefix, column, r); some {
					spans = append(spans, span)
				}
			}
		}
		if !points(ranges) {
			break
		}
	}
	return spans, used
}

func points(ranges []Range) bool {
	return !slices.ContainsFunc(ranges, func(r Range) bool { return !r.Point() })
}

// narrow takes the span of all that starts with prefix.Low.
func (l *Layout) narrow(prefix Span, column int, r Range) (_ Span, some bool) {
	span, t := prefix, &l.Fields[column].Type
	if r.Low != nil {
		if span.Low = cell.AppendOrdered(slices.Clip(prefix.Low), t, r.Low); r.LowOpen {
			if span.Low = Beyond(span.Low); span.Low == nil {
				return span, false
			}
		}
	}
	if r.High != nil {
		if span.High = cell.AppendOrdered(slices.Clip(prefix.Low), t, r.High); !r.HighOpen {
			span.High = Beyond(span.High)
		}
	}
	return span, span.High == nil || bytes.Compare(span.Low, span.High) < 0
}

// Beyond returns the least bytes above all that start with prefix, or nil if there are none.
func Beyond(prefix []byte) []byte {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != 0xff {
			return append(slices.Clip(prefix[:i]), prefix[i]+1)
		}
	}
	return nil
}

// Buckets returns those, of the given number, that can hold a row within the limits.
func (l *Layout) Buckets(limits Limits, count int) (buckets []int) {
	homes := l.homes(limits)
	for bucket := range count {
		// A home assigns only to itself and to every Homes-th bucket after it.
		if homes == nil || homes[bucket%l.Homes] {
			buckets = append(buckets, bucket)
		}
	}
	return buckets
}

// homes returns nil if any is possible.
func (l *Layout) homes(limits Limits) []bool {
	choices, combinations := make([][]Range, len(l.Hashed)), 1
	for i, column := range l.Hashed {
		var limited bool
		choices[i], limited = limits(column)
		if combinations *= len(choices[i]); !limited || !points(choices[i]) || combinations > combinationsMax {
			return nil
		}
	}
	homes, values := make([]bool, l.Homes), make([][]byte, len(l.Fields))
	for n := range combinations {
		for i, column := range l.Hashed {
			values[column], n = choices[i][n%len(choices[i])].Low, n/len(choices[i])
		}
		homes[l.Home(values)] = true
	}
	return homes
}

// Bounded is one column's range, as the API gives it.
type Bounded interface {
	GetColumn() uint32
	GetFrom() []byte
	GetTo() []byte
	GetToIncluded() bool
	GetNull() bool
}

// LimitsOf takes at most one range for each column.
func LimitsOf[B Bounded](bounds []B) Limits {
	orNil := func(value []byte) []byte { return append([]byte(nil), value...) }
	return func(column int) ([]Range, bool) {
		for _, b := range bounds {
			if int(b.GetColumn()) == column && !b.GetNull() {
				return []Range{{Low: orNil(b.GetFrom()), High: orNil(b.GetTo()), HighOpen: !b.GetToIncluded()}}, true
			}
		}
		return nil, false
	}
}
