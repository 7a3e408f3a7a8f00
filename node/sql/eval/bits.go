package eval

import (
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// bitOperators work on integers of width bits. A shift's count wraps around, as in Java.
var bitOperators = map[syntax.Op]func(a, b, width int64) int64{
	syntax.OpBitAnd:     func(a, b, _ int64) int64 { return a & b },
	syntax.OpBitOr:      func(a, b, _ int64) int64 { return a | b },
	syntax.OpBitXor:     func(a, b, _ int64) int64 { return a ^ b },
	syntax.OpShiftLeft:  func(a, b, width int64) int64 { return a << (b & (width - 1)) },
	syntax.OpShiftRight: func(a, b, width int64) int64 { return a >> (b & (width - 1)) },
	syntax.OpShiftRightUnsigned: func(a, b, width int64) int64 {
		return int64(uint64(a) << (64 - width) >> (64 - width) >> (b & (width - 1)))
	},
}

func (c *Compiler) bitwise(at site, op syntax.Op, args ...*Expr) *Expr {
	c.pass(at, args, aWhole, aWhole)
	kind, width, apply := max(args[0].Type.Kind, row.KindInt), int64(32), bitOperators[op]
	if op == syntax.OpBitAnd || op == syntax.OpBitOr || op == syntax.OpBitXor {
		kind = max(args[0].Type.Kind, args[1].Type.Kind)
	}
	if kind == row.KindBigInt {
		width = 64
	}
	return c.strict(at, row.Type{Kind: kind}, args, func(args []Value) (Value, error) {
		return Value{kind: kind, n: apply(args[0].n, args[1].n, width) << (64 - width) >> (64 - width)}, nil
	})
}

func shifting(op syntax.Op) function {
	return function{2, 2, func(c *Compiler, at site, args []*Expr) *Expr { return c.bitwise(at, op, args...) }}
}
