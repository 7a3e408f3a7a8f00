package eval

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// Fingerprint digests what Same compares, with a label in place of each column's position. known
// keeps a part that is used many times from being digested each time.
func (e *Expr) Fingerprint(labels []string, known map[*Expr]string) string {
	if known[e] == "" {
		hash, label := sha256.New(), e.op
		if column, ok := e.Column(); ok {
			label = labels[column]
		}
		_, _ = fmt.Fprintf(hash, "%q %s %d %d", label, Storable(nullable(e.Type)), e.Type.Kind, len(e.args))
		_, _ = hash.Write(appendStored(nil, e.value))
		for _, arg := range e.args {
			_, _ = fmt.Fprint(hash, arg.Fingerprint(labels, known))
		}
		known[e] = fmt.Sprintf("%x", hash.Sum(nil)[:16])
	}
	return known[e]
}

// ReadsClock reports whether e itself is a function of a live clock.
func (e *Expr) ReadsClock() bool { return e.op == clockOp }

// Converts reports whether e itself gives its operand another type.
func (e *Expr) Converts() bool { return e.op == string(byAssignment) || e.op == string(byCast) }

var unixTicks = map[string]int64{"unix_micros": 1, "unix_millis": 1e3, "unix_seconds": 1e6, "unix_timestamp": 1e6}

// Preserves returns the column that e is computed from, if it is certain that different values of
// that give different results. grain is 0, or the microseconds that a column's times are multiples of.
func (e *Expr) Preserves(grain func(column int) int64) (column int, ok bool) {
	if column, ok := e.Column(); ok {
		return column, true
	}
	varying := slices.DeleteFunc(slices.Clone(e.args), func(arg *Expr) bool { return !arg.varies })
	if len(varying) != 1 {
		return 0, false
	} else if column, ok = varying[0].Preserves(grain); !ok {
		return 0, false
	}
	from, to := &varying[0].Type, &e.Type
	resolves := func(tick int64) bool {
		return isTemporal(from.Kind) && (TickMicros(from) >= tick || grain(column) > 0 && grain(column)%tick == 0)
	}
	switch {
	case e.op == string(byAssignment):
		return column, assignsExactly(from, to)
	case e.op == string(byCast) && to.Kind == row.KindString:
		return column, hasText(from.Kind)
	case e.op == string(byCast) && to.Kind == row.KindDate:
		return column, resolves(microsPerDay)
	case e.op == string(byCast) && isTimestamp(to.Kind):
		return column, isTemporal(from.Kind) && to.Precision >= from.Precision || resolves(1e6)
	case e.op == string(byCast):
		return column, isExact(from.Kind) && isExact(to.Kind) && to.Scale >= from.Scale
	case e.op == string(syntax.OpPlus) || e.op == string(syntax.OpMinus):
		return column, isInteger(to.Kind) || isTimestamp(to.Kind) && slices.ContainsFunc(e.args, func(arg *Expr) bool { return arg.Type.Kind == kindDuration })
	case unixTicks[e.op] > 0:
		return column, resolves(unixTicks[e.op])
	}
	return column, (e.op == "concat" || e.op == string(syntax.OpConcat)) && to.Kind == row.KindString
}

// assignsExactly reports whether a column keeps different values apart. It refuses one that it would cut, but '01' and '1'
// are one number, and a float takes the nearest.
func assignsExactly(from, to *row.Type) bool {
	switch {
	case from.Kind == row.KindString:
		return to.Kind == row.KindString || to.Kind == row.KindBinary
	case to.Kind == row.KindFloat:
		return slices.Contains([]row.Kind{row.KindTinyInt, row.KindSmallInt, row.KindFloat}, from.Kind)
	case to.Kind == row.KindDouble:
		const doubleDigits = 15
		return from.Kind != row.KindBigInt && (from.Kind != row.KindDecimal || from.Precision <= doubleDigits)
	}
	return true
}
