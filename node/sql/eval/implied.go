package eval

import (
	"math"
	"unicode"
	"unicode/utf8"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// Ranges returns ascending, disjoint ranges such that the condition e holds only for rows
// whose column, of type t, lies in one of them. If it finds none that narrow the column, or
// if the column may be NULL, constrained is false.
func (e *Expr) Ranges(column int, t row.Type) (ranges []Range, constrained bool) {
	return implication{order{&t}, column}.of(e)
}

// An implication finds what conditions say about one column.
type implication struct {
	order
	column int
}

func (m implication) isColumn(e *Expr) bool {
	column, ok := e.Column()
	return ok && column == m.column && !isNested(m.t.Kind)
}

func (m implication) of(e *Expr) ([]Range, bool) {
	op := syntax.Op(e.op)
	holds, compares := outcomes[op]
	switch {
	case e.known:
		return nil, !e.value.isTrue()
	case m.isColumn(e):
		return m.compared(outcomes[syntax.OpEqual], booleanValue(true))
	case op == syntax.OpAnd:
		return m.ofAll(e.args)
	case op == syntax.OpOr:
		return m.ofAny(e.args, m.of)
	case compares && m.isColumn(e.args[1]):
		return m.ofComparison(op, [3]bool{holds[2], holds[1], holds[0]}, e.args[0])
	case len(e.args) < 2 || !m.isColumn(e.args[0]):
		return nil, false
	case compares:
		return m.ofComparison(op, holds, e.args[1])
	case op == opIn:
		equal := outcomes[syntax.OpEqual]
		return m.ofAny(e.args[1:], func(other *Expr) ([]Range, bool) { return m.ofComparison(op, equal, other) })
	case op == opStartsWith && e.args[1].known:
		return m.startingWith(e.args[1].value.bytes)
	}
	if pattern, ok := likeOf(e); ok && pattern.exact {
		return m.compared(outcomes[syntax.OpEqual], stringValue(pattern.prefix))
	} else if ok {
		return m.startingWith(pattern.prefix)
	}
	return nil, false
}

func (m implication) ofAll(conditions []*Expr) ([]Range, bool) {
	var lists [][]Range
	for _, condition := range conditions {
		if ranges, constrained := m.of(condition); constrained {
			lists = append(lists, ranges)
		}
	}
	if lists == nil {
		return nil, false
	}
	return m.intersection(lists), true
}

func (m implication) ofAny(choices []*Expr, of func(*Expr) ([]Range, bool)) (all []Range, _ bool) {
	for _, choice := range choices {
		ranges, constrained := of(choice)
		if !constrained {
			return nil, false
		}
		all = append(all, ranges...)
	}
	return m.union(all), true
}

func (m implication) ofComparison(op syntax.Op, holds [3]bool, other *Expr) ([]Range, bool) {
	switch {
	case !other.known || op == syntax.OpNotEqual:
		return nil, false
	case other.value.IsNull():
		return nil, op != syntax.OpSame || m.t.NotNull
	}
	return m.compared(holds, other.value)
}

// compared returns the values that are less than, equal to or greater than v, as holds asks.
func (m implication) compared(holds [3]bool, v Value) ([]Range, bool) {
	if m.blurred(v) {
		return nil, false
	}
	near, inRange := m.nearest(v)
	if !inRange { // every value is on one side of v
		if below := isNegative(v); below && holds[2] || !below && holds[0] {
			return nil, false
		}
		return nil, true
	}
	// SQL's one zero is two stored values.
	low := appendCell(nil, m.t, near)
	high, twoZeros := low, isFloat(near.kind) && near.float() == 0
	if twoZeros {
		low, high = appendFloat(nil, near.kind, math.Copysign(0, -1)), appendFloat(nil, near.kind, 0)
	}
	switch included := holds[1+compare(m.t, near, v)]; {
	case holds[0] && included:
		return []Range{{High: high}}, true
	case holds[0]:
		return []Range{{High: low, HighOpen: true}}, true
	case holds[2] && included:
		return []Range{{Low: low}}, true
	case holds[2]:
		return []Range{{Low: high, LowOpen: true}}, true
	case !included:
		return nil, true
	case twoZeros:
		return []Range{{Low: low, High: low}, {Low: high, High: high}}, true
	}
	return []Range{{Low: low, High: low}}, true
}

// blurred reports whether several of the column's values may equal v, because an exact
// number is compared with a float as a DOUBLE.
func (m implication) blurred(v Value) bool {
	const digitsOfDouble = 15
	if !isFloat(v.kind) {
		return false
	}
	size := math.Abs(v.float())
	return m.t.Kind == row.KindBigInt && 1<<53 <= size && size <= 1<<63 ||
		m.t.Kind == row.KindDecimal && m.t.Precision > digitsOfDouble
}

// nearest returns a value of the column such that no other lies between it and v.
func (m implication) nearest(v Value) (_ Value, inRange bool) {
	switch {
	case isFloat(m.t.Kind):
		return floatValue(m.t.Kind, v.float()), true
	case isExact(m.t.Kind):
		if isFloat(v.kind) {
			v = doubleValue(v.float())
		}
		near, err := convertNumber(v, m.t, true)
		return near, err == nil
	case isTemporal(m.t.Kind):
		return truncated(v.n, m.t), true
	}
	return v, true
}

func (m implication) startingWith(prefix []byte) ([]Range, bool) {
	if len(prefix) == 0 {
		return nil, false
	}
	r := Range{Low: appendCell(nil, m.t, stringValue(prefix))}
	for len(prefix) > 0 && r.High == nil {
		last, size := utf8.DecodeLastRune(prefix)
		prefix = prefix[: len(prefix)-size : len(prefix)-size]
		for next := last + 1; next <= unicode.MaxRune && r.High == nil; next++ {
			if utf8.ValidRune(next) {
				r.High, r.HighOpen = appendCell(nil, m.t, stringValue(utf8.AppendRune(prefix, next))), true
			}
		}
	}
	return []Range{r}, true
}
