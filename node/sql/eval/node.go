package eval

import (
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

const (
	// exprSizeMax bounds the work for each row, which an alias or a BETWEEN multiplies by
	// using one operand several times.
	exprSizeMax = 4 * syntax.ExprOperandsMax

	// heldBytesMax bounds the operands that wait for their operation, and also the constants
	// that one statement computes.
	heldBytesMax = 8 * row.SizeMax
)

// A site is an operator or function, at its place in the text.
type site struct {
	pos  syntax.Pos
	name string
}

// An operation computes a value from others, which it must not keep or change.
type operation func(args []Value) (Value, error)

func literal(pos syntax.Pos, t row.Type, v Value) *Expr {
	if v.kind == row.KindDecimal && t.Precision == 0 {
		t.Precision, t.Scale = max(int(v.decimal().NumDigits()), int(v.scale)), int(v.scale)
	}
	return &Expr{Type: t, Pos: pos, known: true, value: v, size: 1}
}

// node returns an operation on args, or its value if that is the same for every row.
func (c *Compiler) node(at site, t row.Type, args []*Expr, run runner) *Expr {
	e := &Expr{Type: nullable(t), Pos: at.pos, op: at.name, args: args, run: run, size: 1}
	for _, arg := range args {
		e.size += arg.size
		e.varies = e.varies || arg.varies
		e.fromClock = e.fromClock || arg.fromClock && isTimestamp(t.Kind)
	}
	if t.Kind == kindDuration {
		e.unitMicros = smallestUnit(args)
	}
	if e.size > exprSizeMax {
		fail(at.pos, "the expression has more parts than the limit of %d, counting each use of one", exprSizeMax)
	}
	if e.varies {
		return e
	}
	return c.fold(e)
}

func (c *Compiler) fold(e *Expr) *Expr {
	v, err := e.Eval(&c.noRow)
	if err != nil && c.guards > 0 {
		return e
	} else if err != nil {
		panic(failure{err})
	}
	grown := len(v.bytes)
	for _, arg := range e.args {
		grown -= len(arg.value.bytes)
	}
	if c.foldedBytes += max(grown, 0); c.foldedBytes > heldBytesMax {
		fail(e.Pos, "%v", errHeld)
	}
	if v.kind == row.KindDecimal && c.inValues {
		e.Type.Precision = 0 // in VALUES the digits decide the type
	}
	folded := literal(e.Pos, e.Type, v)
	folded.fromClock, folded.unitMicros = e.fromClock, e.unitMicros
	return folded
}

// strict returns a node that is NULL if any of its operands is.
func (c *Compiler) strict(at site, t row.Type, args []*Expr, f operation) *Expr {
	return c.node(at, t, args, applying(at.pos, f, true))
}

// total returns a node whose operation also takes NULL.
func (c *Compiler) total(at site, t row.Type, args []*Expr, f operation) *Expr {
	return c.node(at, t, args, applying(at.pos, f, false))
}

func applying(pos syntax.Pos, f operation, strict bool) runner {
	return func(args []*Expr, r *Row) (Value, error) {
		base, held := len(r.stack), r.heldBytes
		defer func() { r.stack, r.heldBytes = r.stack[:base], held }()
		for _, arg := range args {
			v, err := arg.Eval(r)
			if err != nil || strict && v.IsNull() {
				return Value{}, err
			}
			r.stack = append(r.stack, v)
			if r.heldBytes += len(v.bytes); r.heldBytes > heldBytesMax {
				return Value{}, syntax.Errorf(pos, "%v", errHeld)
			}
		}
		v, err := f(r.stack[base:])
		if err == nil {
			err = checkSize(len(v.bytes))
		}
		if err != nil {
			return Value{}, syntax.Errorf(pos, "%v", err)
		}
		return v, nil
	}
}
