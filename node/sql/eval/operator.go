package eval

import (
	"slices"
	"time"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

func unary(e *syntax.Unary, operand value) (any, error) {
	switch operand.data.(type) {
	case nil, exact, float, time.Duration:
	default:
		return nil, syntax.Errorf(e.Pos, "cannot put %s before %s", e.Op, operand)
	}
	if e.Op == syntax.OpPlus {
		return operand.data, nil
	}
	switch data := operand.data.(type) {
	case exact:
		return negate(data, e.Pos)
	case float:
		return float{data.kind, -data.number}, nil
	case time.Duration:
		return -data, nil
	}
	return nil, nil
}

func binary(e *syntax.Binary, left, right value) (any, error) {
	switch {
	case left.data == nil || right.data == nil:
		return nil, nil
	case e.Op == syntax.OpConcat:
		return concat(e, left, right)
	case numberKind(left) != 0 && numberKind(right) != 0:
		return arithmetic(e, left, right)
	}
	switch m, by, ok := both[moment, time.Duration](left, right); {
	case ok && e.Op == syntax.OpPlus:
		return m.add(by, e.Pos)
	case ok && e.Op == syntax.OpMinus:
		return m.add(-by, e.Pos)
	}
	if by, m, ok := both[time.Duration, moment](left, right); ok && e.Op == syntax.OpPlus {
		return m.add(by, e.Pos)
	}
	return nil, mismatch(e, left, right)
}

func concat(e *syntax.Binary, left, right value) (any, error) {
	if a, b, ok := both[array, array](left, right); ok {
		return append(a, b...), nil // an array has no other owner
	}
	if a, b, ok := both[[]byte, []byte](left, right); ok {
		if len(a)+len(b) > row.SizeMax {
			return nil, oversized(e)
		}
		return slices.Concat(a, b), nil
	}
	a, leftOK := left.text()
	b, rightOK := right.text()
	switch {
	case !leftOK || !rightOK:
		return nil, mismatch(e, left, right)
	case len(a)+len(b) > row.SizeMax:
		return nil, oversized(e)
	}
	return a + b, nil
}

func both[L, R any](left, right value) (L, R, bool) {
	l, leftOK := left.data.(L)
	r, rightOK := right.data.(R)
	return l, r, leftOK && rightOK
}

func mismatch(e *syntax.Binary, left, right value) error {
	return syntax.Errorf(e.Pos, "cannot apply %s to %s and %s", e.Op, left, right)
}

func oversized(e *syntax.Binary) error {
	return syntax.Errorf(e.Pos, "the result is larger than the limit of %d MiB for a row", row.SizeMax>>20)
}
