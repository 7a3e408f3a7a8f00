package eval

import (
	"math"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// Aggregate is a call of an aggregate function. Its caller keeps a [State] for each group.
type Aggregate struct {
	// Input is computed for each row. Rows for which it is NULL do not count.
	Input *Expr
	// Distinct asks the caller to add each value of Input only once to a State.
	Distinct bool

	call   *Expr
	add    func(s *State, v Value) error
	result func(s *State) (Value, error)
}

// State is what an Aggregate knows of one group. The zero State has seen no row.
type State struct {
	count     int64
	value     Value   // an exact sum, or the least or greatest value
	sum, lost float64 // a sum of floats, and what rounding has taken from it
}

// StateBytes is the size of a State, without what Add reports.
const StateBytes = 72

// Add takes in a value of Input, and returns how many more bytes s then holds.
func (a *Aggregate) Add(s *State, v Value) (grown int, err error) {
	if v.IsNull() {
		return 0, nil
	}
	before := s.heldBytes()
	s.count++
	if err := a.add(s, v); err != nil {
		return 0, syntax.Errorf(a.call.Pos, "%v", err)
	}
	return s.heldBytes() - before, nil
}

func (s *State) heldBytes() int {
	const bigBytes = 48
	if s.value.big != nil {
		return bigBytes
	}
	return cap(s.value.bytes)
}

// Result returns the function's value in the form of package cell.
func (a *Aggregate) Result(s *State) ([]byte, error) {
	v, err := a.result(s)
	if err != nil {
		return nil, syntax.Errorf(a.call.Pos, "%v", err)
	}
	return appendCell(nil, &a.call.Type, v), nil
}

var aggregateFunctions = map[string]function{
	"count":    {1, many, count},
	"count_if": {1, 1, countIf},
	"sum":      {1, 1, summing(false)},
	"avg":      {1, 1, summing(true)},
	"mean":     {1, 1, summing(true)},
	"min":      {1, 1, keeping(-1)},
	"max":      {1, 1, keeping(1)},
	"bool_and": {1, 1, func(c *Compiler, at site, args []*Expr) *Expr { c.condition(args[0]); return keeping(-1)(c, at, args) }},
	"bool_or":  {1, 1, func(c *Compiler, at site, args []*Expr) *Expr { c.condition(args[0]); return keeping(1)(c, at, args) }},
}

func (c *Compiler) aggregateCall(at site, f function, e *syntax.Call) *Expr {
	aliasesFirst := c.aliasesFirst
	c.aliasesFirst = false
	defer func() { c.aliasesFirst = aliasesFirst }()

	args := []*Expr{literalOf(at.pos, booleanValue(true))}
	if _, star := e.Args[0].(*syntax.Star); !star || at.name != "count" || e.Distinct {
		args = c.compileAll(e.Args)
	}
	if e.Filter != nil {
		args[0] = c.onlyIf(at, c.compile(e.Filter), args[0])
	}
	for _, arg := range args {
		if inner := arg.FirstAggregate(); inner != nil {
			fail(inner.Pos, "an aggregate function cannot be inside another")
		}
	}
	call := f.build(c, at, args)
	if call.aggregate.Distinct = e.Distinct; e.Distinct {
		call.op += " distinct"
	}
	return call
}

func (c *Compiler) onlyIf(at site, condition, value *Expr) *Expr {
	return c.choice(at, []*Expr{condition}, []*Expr{value, literalOf(at.pos, Value{})})
}

func (a *Aggregate) node(at site, t row.Type) *Expr {
	a.call = &Expr{
		Type: nullable(t), Pos: at.pos, op: at.name, args: []*Expr{a.Input}, aggregate: a, size: 1 + a.Input.size, varies: true,
		fromClock: a.Input.fromClock && isTimestamp(t.Kind),
		run: func([]*Expr, *Row) (Value, error) {
			return Value{}, syntax.Errorf(at.pos, "%s is an aggregate function, which only a query can use", at.name)
		},
	}
	return a.call
}

// count of several values counts the rows in which none is NULL.
func count(c *Compiler, at site, args []*Expr) *Expr {
	input := args[0]
	if len(args) > 1 {
		present := make([]*Expr, len(args))
		for i := range args {
			present[i] = c.not(at.pos, isNull(c, at, args[i:]))
		}
		input = c.onlyIf(at, c.logical(at.pos, syntax.OpAnd, present), makeStruct(c, site{at.pos, "struct"}, args))
	}
	return (&Aggregate{
		Input:  input,
		add:    func(*State, Value) error { return nil },
		result: func(s *State) (Value, error) { return bigintValue(s.count), nil },
	}).node(at, bigintType)
}

func countIf(c *Compiler, at site, args []*Expr) *Expr {
	return count(c, at, []*Expr{c.onlyIf(at, args[0], literalOf(at.pos, booleanValue(true)))})
}

// keeping makes min or max.
func keeping(direction int) builder {
	return func(_ *Compiler, at site, args []*Expr) *Expr {
		t := &args[0].Type
		return (&Aggregate{
			Input: args[0],
			add: func(s *State, v Value) error {
				if s.count == 1 || compare(t, v, s.value) == direction {
					v.bytes = append(s.value.bytes[:0], v.bytes...)
					s.value = v
				}
				return nil
			},
			result: func(s *State) (Value, error) { return s.value, nil },
		}).node(at, *t)
	}
}

// summing makes sum or avg. An exact sum has room to spare until the end, so that whether it
// overflows does not depend on the order of the rows.
func summing(average bool) builder {
	return func(c *Compiler, at site, args []*Expr) *Expr {
		if !isInterval(args[0].Type.Kind) {
			c.pass(at, args, aNumber)
		}
		t, a := sumType(args[0].Type, average), &Aggregate{Input: args[0], add: addExact}
		if isFloat(args[0].Type.Kind) {
			a.add = addFloat
		}
		a.result = func(s *State) (Value, error) { return s.total(&t, average) }
		return a.node(at, t)
	}
}

func sumType(t row.Type, average bool) row.Type {
	bounded := func(precision, scale int) row.Type {
		return row.Type{Kind: t.Kind, Precision: min(precision, decimalDigitsMax), Scale: min(scale, decimalDigitsMax)}
	}
	switch {
	case isInterval(t.Kind):
		return t
	case t.Kind == row.KindDecimal && average:
		return bounded(t.Precision+4, t.Scale+4)
	case t.Kind == row.KindDecimal:
		return bounded(t.Precision+10, t.Scale)
	case isInteger(t.Kind) && !average:
		return bigintType
	}
	return doubleType
}

func addExact(s *State, v Value) (err error) {
	s.value, err = addition.exact(s.value, v)
	return err
}

// addFloat is Neumaier's compensated summation.
func addFloat(s *State, v Value) error {
	x := v.float()
	sum := s.sum + x
	switch {
	case !isFinite(s.sum) || !isFinite(x):
	case !isFinite(sum):
		return overflow(row.KindDouble)
	case math.Abs(s.sum) >= math.Abs(x):
		s.lost += s.sum - sum + x
	default:
		s.lost += x - sum + s.sum
	}
	s.sum = sum
	return nil
}

func (s *State) total(t *row.Type, average bool) (sum Value, err error) {
	if s.count == 0 {
		return Value{}, nil
	}
	divisor := bigintValue(1)
	if average {
		divisor.n = s.count
	}
	if t.Kind == row.KindDouble { // one of the two sums is zero
		return doubleValue((s.sum + s.lost + s.value.float()) / divisor.float()), nil
	}
	if sum = s.value; average {
		if sum, err = division.exact(sum, divisor); err != nil {
			return Value{}, err
		}
	}
	if !isInterval(t.Kind) {
		return roundedTo(sum, t)
	}
	sum, err = roundedTo(sum, &bigintType)
	return Value{kind: t.Kind, n: sum.n}, err
}
