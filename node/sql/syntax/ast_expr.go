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

// Interval is a length of time: Months, and then Value.
type Interval struct {
	Pos
	Months int
	Value  time.Duration
	Unit   time.Duration // the smallest that is written, of those that make up Value
}

// ColumnRef is a bare name.
type ColumnRef struct {
	Pos
	Name string
}

// Star is * or Qualifier.*, among a query's results or in count(*).
type Star struct {
	Pos
	Qualifier string
	Fields    []string // the b and c of a.b.c.*
}

// Field is Value.Name: a field of a STRUCT, or a column of the table that Value names.
// Its position is that of Name.
type Field struct {
	Pos
	Value Expr
	Name  string
}

// Index is Value[Key].
type Index struct {
	Pos
	Value, Key Expr
}

// Call is name(args), also when written ARRAY[args], MAP[args], (a, b) for a struct or,
// without parentheses, CURRENT_DATE. Name keeps its spelling and may be unknown.
type Call struct {
	Pos
	Name     string
	Distinct bool
	Args     []Expr
	Filter   Expr // of FILTER (WHERE ...), or nil
}

// Cast is CAST(Value AS Type), or TRY_CAST.
type Cast struct {
	Pos
	Value Expr
	Type  row.Type
	Try   bool
}

// Unary is a sign, ~ or NOT before an expression.
type Unary struct {
	Pos
	Op      Op
	Operand Expr
}

// Logical is two or more operands joined by AND, or by OR.
type Logical struct {
	Pos
	Op       Op
	Operands []Expr
}

// Is is Value IS [NOT] NULL, TRUE or FALSE. "IS DISTINCT FROM Other" has Not set.
type Is struct {
	Pos
	Value, Other Expr
	Not          bool
}

// In is Value [NOT] IN (List).
type In struct {
	Pos
	Value Expr
	List  []Expr
	Not   bool
}

// Between is Value [NOT] BETWEEN Low AND High.
type Between struct {
	Pos
	Value, Low, High Expr
	Not              bool
}

// Like is Value [NOT] LIKE, ILIKE or RLIKE Pattern. Escape is "" unless it was given.
type Like struct {
	Pos
	Op             Op
	Value, Pattern Expr
	Escape         string
	Not            bool

	// LIKE ANY (Patterns), or LIKE ALL, has no Pattern.
	Patterns []Expr
	All      bool
}

// Case is CASE. Value and Else may be nil.
type Case struct {
	Pos
	Value    Expr
	Branches []Branch
	Else     Expr
}

// Branch is WHEN ... THEN ....
type Branch struct{ When, Then Expr }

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
	OpDiv       Op = "DIV"
	OpConcat    Op = "||"

	OpBitAnd             Op = "&"
	OpBitOr              Op = "|"
	OpBitXor             Op = "^"
	OpBitNot             Op = "~"
	OpShiftLeft          Op = "<<"
	OpShiftRight         Op = ">>"
	OpShiftRightUnsigned Op = ">>>"

	OpEqual          Op = "="
	OpNotEqual       Op = "<>"
	OpLess           Op = "<"
	OpLessOrEqual    Op = "<="
	OpGreater        Op = ">"
	OpGreaterOrEqual Op = ">="
	OpSame           Op = "<=>" // equality under which NULL is a value like any other

	OpAnd   Op = "AND"
	OpOr    Op = "OR"
	OpNot   Op = "NOT"
	OpLike  Op = "LIKE"
	OpIlike Op = "ILIKE"
	OpRlike Op = "RLIKE"
)
