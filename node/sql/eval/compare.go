package eval

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

const opIn = "IN"

// outcomes says whether an operator holds when its left operand is less, equal or greater.
var outcomes = map[syntax.Op][3]bool{
	syntax.OpEqual:          {false, true, false},
	syntax.OpSame:           {false, true, false},
	syntax.OpNotEqual:       {true, false, true},
	syntax.OpLess:           {true, false, false},
	syntax.OpLessOrEqual:    {true, true, false},
	syntax.OpGreater:        {false, false, true},
	syntax.OpGreaterOrEqual: {false, true, true},
}

// compare orders two values that are not NULL. Only nested ones need their type t.
func compare(t *row.Type, a, b Value) int {
	switch {
	case isFloat(a.kind) || isFloat(b.kind):
		return cmp.Compare(-b.float(), -a.float()) // mirrored, since cmp takes NaN for the least
	case a.kind == row.KindDecimal || b.kind == row.KindDecimal:
		return compareExact(a, b)
	case a.kind == row.KindString || a.kind == row.KindBinary:
		return bytes.Compare(a.bytes, b.bytes)
	case isNested(a.kind):
		return bytes.Compare(appendKey(nil, t, a.bytes), appendKey(nil, t, b.bytes))
	}
	return cmp.Compare(a.n, b.n)
}

func (c *Compiler) comparison(pos syntax.Pos, op syntax.Op, left, right *Expr) *Expr {
	at, args := site{pos, string(op)}, []*Expr{left, right}
	t, holds, takesNull := c.makeComparable(at, args), outcomes[op], op == syntax.OpSame
	return c.node(at, booleanType, args, func(args []*Expr, r *Row) (Value, error) {
		a, err := args[0].Eval(r)
		if err != nil {
			return Value{}, err
		}
		b, err := args[1].Eval(r)
		switch {
		case err != nil:
		case !a.IsNull() && !b.IsNull():
			return booleanValue(holds[1+compare(&t, a, b)]), nil
		case takesNull:
			return booleanValue(a.IsNull() == b.IsNull()), nil
		}
		return Value{}, err
	})
}

func (c *Compiler) between(e *syntax.Between) *Expr {
	value := c.compile(e.Value)
	return c.logical(e.Pos, syntax.OpAnd, []*Expr{
		c.comparison(e.Pos, syntax.OpGreaterOrEqual, value, c.compile(e.Low)),
		c.comparison(e.Pos, syntax.OpLessOrEqual, value, c.compile(e.High)),
	})
}

func (c *Compiler) in(e *syntax.In) *Expr {
	if tuple := tupleOf(e.Value); tuple != nil {
		return c.tupleIn(e, c.compileAll(tuple))
	}
	at, args := site{e.Pos, opIn}, append([]*Expr{c.compile(e.Value)}, c.compileAll(e.List)...)
	t := c.makeComparable(at, args)
	order := func(a, b Value) int { return compare(&t, a, b) }

	var sorted []Value
	var others []int
	for i, arg := range args[1:] {
		if arg.known && !arg.value.IsNull() {
			sorted = append(sorted, arg.value)
		} else {
			others = append(others, i+1)
		}
	}
	slices.SortFunc(sorted, order)
	return c.node(at, booleanType, args, func(args []*Expr, r *Row) (Value, error) {
		v, err := args[0].Eval(r)
		if err != nil || v.IsNull() {
			return Value{}, err
		}
		_, found := slices.BinarySearchFunc(sorted, v, order)
		sawNull := false
		for i := 0; i < len(others) && !found; i++ {
			other, err := args[others[i]].Eval(r)
			if err != nil {
				return Value{}, err
			}
			found, sawNull = !other.IsNull() && order(v, other) == 0, sawNull || other.IsNull()
		}
		if !found && sawNull {
			return Value{}, nil
		}
		return booleanValue(found), nil
	})
}

func tupleOf(e syntax.Expr) []syntax.Expr {
	if call, ok := e.(*syntax.Call); ok && call.Name == "struct" && plainCall(call) {
		return call.Args
	}
	return nil
}

// tupleIn spells (a, b) IN ((1, 2), ...) out as comparisons, from which Ranges can tell a
// composite key's values.
func (c *Compiler) tupleIn(e *syntax.In, values []*Expr) *Expr {
	choices := make([]*Expr, len(e.List))
	for i, choice := range e.List {
		parts := c.compileAll(tupleOf(choice))
		if len(parts) != len(values) {
			fail(choice.Position(), "expected %d values in parentheses, as before IN", len(values))
		}
		for j, part := range parts {
			parts[j] = c.comparison(part.Pos, syntax.OpEqual, values[j], part)
		}
		choices[i] = c.logical(choice.Position(), syntax.OpAnd, parts)
	}
	return c.logical(e.Pos, syntax.OpOr, choices)
}
