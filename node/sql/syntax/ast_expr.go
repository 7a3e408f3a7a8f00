package syntax

import (
	"time"

	"github.com/tarnstore/tarn/log/row"
)

// Expr is a pointer to one of the expression types in this file.
type Expr interface{ Position() Pos }

// Null is NULL.
type Null struct{ Pos }

// Bool is TRUE or FALSE.
type Bool struct {
	Pos
	Value bool
}

// Number is a number as it was written, so that no digit is lost: -12, 1.5e3
// or 7L. A minus sign is part of it, since BIGINT's minimum has no opposite.
type Number struct {
	Pos
	Text string
}

// String is a string literal, with its escapes resolved.
type String struct {
	Pos
	Value string
}

// Bytes is X'c0ffee'.
type Bytes struct {
	Pos
	Value []byte
}

// TimeLiteral is DATE '...' or a timestamp written the same way.
type TimeLiteral struct {
	Pos
	Kind row.Kind
	Text string
}

// Interval is a length of time in days and smaller units.
type Interval struct {
	Pos
	Value time.Duration
}

// ColumnRef is a bare name.
type ColumnRef struct {
	Pos
	Name string
}

// Call is name(args), also when written ARRAY[args], MAP[args] or, without
// parentheses, CURRENT_DATE. Name keeps its spelling and may be unknown.
type Call struct {
	Pos
	Name string
	Args []Expr
}

// Cast is CAST(Value AS Type).
type Cast struct {
	Pos
	Value Expr
	Type  row.Type
}

// Unary is a sign before an expression.
type Unary struct {
	Pos
	Op      Op
	Operand Expr
}

// Binary is Left Op Right. Its position is the operator's.
type Binary struct {
	Pos
	Op          Op
	Left, Right Expr
}

// Op is an operator, as SQL spells it.
type Op string

// The operators.
const (
	OpPlus      Op = "+"
	OpMinus     Op = "-"
	OpTimes     Op = "*"
	OpDivide    Op = "/"
	OpRemainder Op = "%"
	OpConcat    Op = "||"
)
