package eval

import (
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

func (c *Compiler) condition(e *Expr) *Expr {
	if e.Type.Kind != row.KindBoolean && e.Type.Kind != kindNull {
		fail(e.Pos, "expected a condition, which is a BOOLEAN, and found %s", e)
	}
	return e
}

func (c *Compiler) not(pos syntax.Pos, operand *Expr) *Expr {
	return c.strict(site{pos, string(syntax.OpNot)}, booleanType, []*Expr{c.condition(operand)},
		func(args []Value) (Value, error) { return booleanValue(!args[0].isTrue()), nil })
}

func (c *Compiler) negatedIf(negated bool, e *Expr) *Expr {
	if negated {
		return c.not(e.Pos, e)
	}
	return e
}

// logical computes its operands from the left, and only until one decides the result.
func (c *Compiler) logical(pos syntax.Pos, op syntax.Op, operands []*Expr) *Expr {
	for _, operand := range operands {
		c.condition(operand)
	}
	decisive := op == syntax.OpOr
	run := func(args []*Expr, r *Row) (Value, error) {
		result := booleanValue(!decisive)
		for _, arg := range args {
			switch v, err := arg.Eval(r); {
			case err != nil:
				return Value{}, err
			case v.IsNull():
				result = v
			case v.isTrue() == decisive:
				return v, nil
			}
		}
		return result, nil
	}
	if op == syntax.OpOr {
		run = searchingTuples(operands, run)
	}
	return c.node(site{pos, string(op)}, booleanType, operands, run)
}

func (c *Compiler) caseOf(e *syntax.Case) *Expr {
	var value *Expr
	if e.Value != nil {
		value = c.compile(e.Value)
	}
	var conditions, results []*Expr
	for _, branch := range e.Branches {
		when := c.guarded(branch.When)
		if value != nil {
			when = c.comparison(when.Pos, syntax.OpEqual, value, when)
		}
		conditions, results = append(conditions, when), append(results, c.guarded(branch.Then))
	}
	otherwise := literalOf(e.Pos, Value{})
	if e.Else != nil {
		otherwise = c.guarded(e.Else)
	}
	return c.choice(site{e.Pos, "CASE"}, conditions, append(results, otherwise))
}

// choice gives the result of the first condition that holds, or else the last result.
func (c *Compiler) choice(at site, conditions, results []*Expr) *Expr {
	for _, condition := range conditions {
		c.condition(condition)
	}
	t, count := c.unifyBranches(at, results), len(conditions)
	return c.node(at, t, append(conditions, results...), func(args []*Expr, r *Row) (Value, error) {
		for i, condition := range args[:count] {
			if holds, err := condition.Holds(r); err != nil {
				return Value{}, err
			} else if holds {
				return args[count+i].Eval(r)
			}
		}
		return args[2*count].Eval(r)
	})
}

// unifyBranches is unify for values that may have failed under a guard.
func (c *Compiler) unifyBranches(at site, branches []*Expr) row.Type {
	c.guards++
	t := c.unify(at, branches)
	c.guards--
	return t
}

// conditionalFunctions compute an argument after the first only if they need it.
var conditionalFunctions = map[string]function{
	"coalesce": {1, many, coalesce},
	"nvl":      {2, 2, coalesce},
	"ifnull":   {2, 2, coalesce},
	"if": {3, 3, func(c *Compiler, at site, args []*Expr) *Expr {
		return c.choice(at, []*Expr{args[0]}, args[1:])
	}},
	"nvl2": {3, 3, func(c *Compiler, at site, args []*Expr) *Expr {
		return c.choice(at, []*Expr{isNull(c, at, args)}, []*Expr{args[2], args[1]})
	}},
}

var comparingFunctions = map[string]function{
	"greatest": {2, many, extreme(1)},
	"least":    {2, many, extreme(-1)},
	"isnull":   {1, 1, isNull},
	"isnotnull": {1, 1, func(c *Compiler, at site, args []*Expr) *Expr {
		return c.not(at.pos, isNull(c, at, args))
	}},
	"nullif": {2, 2, func(c *Compiler, at site, args []*Expr) *Expr {
		equal := c.comparison(at.pos, syntax.OpEqual, args[0], args[1])
		return c.choice(at, []*Expr{equal}, []*Expr{literalOf(at.pos, Value{}), args[0]})
	}},
}

func isNull(c *Compiler, at site, args []*Expr) *Expr {
	return c.comparison(at.pos, syntax.OpSame, args[0], literalOf(at.pos, Value{}))
}

func coalesce(c *Compiler, at site, args []*Expr) *Expr {
	return c.node(at, c.unifyBranches(at, args), args, func(args []*Expr, r *Row) (Value, error) {
		for _, arg := range args {
			if v, err := arg.Eval(r); err != nil || !v.IsNull() {
				return v, err
			}
		}
		return Value{}, nil
	})
}

// extreme makes greatest or least, which skip NULL.
func extreme(direction int) builder {
	return func(c *Compiler, at site, args []*Expr) *Expr {
		t := c.unify(at, args)
		return c.total(at, t, args, func(args []Value) (best Value, _ error) {
			for _, v := range args {
				if !v.IsNull() && (best.IsNull() || compare(&t, v, best) == direction) {
					best = v
				}
			}
			return best, nil
		})
	}
}
