package eval

import (
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// Aggregate is a call of an aggregate function. Its caller keeps a [State] for each group.
type Aggregate struct {
	// Input is computed for each row. Rows for which it is NULL do not count.
	Input *Expr
	// Distinct asks the caller to add each value of Input only once to a State.
	Distinct bool
	// Extreme is -1 for a function that keeps the least value, and 1 for the greatest.
	Extreme int

	retract func(s *State, v Value) error // nil if the function has no inverse
	mayFail bool                          // add can, and then has overwritten nothing that the state points to
	call    *Expr
	add     func(s *State, v Value) error
	result  func(s *State) (Value, error)
}

// State is what an Aggregate knows of one group. The zero State has seen no row.
type State struct {
	count     int64
	value     Value   // an exact sum, a mean, the value that is kept, or in its bytes all values
	sum, lost float64 // a sum of floats, and what rounding has taken from it
}

// StateBytes is the size of a State, without what Add reports.
const StateBytes = 72

// Add takes in a value of Input, and returns how many more bytes s then holds.
func (a *Aggregate) Add(s *State, v Value) (grown int, err error) {
	if v.IsNull() {
		return 0, nil
	}
	before := s.HeldBytes()
	s.count++
	if err := a.add(s, v); err != nil {
		return 0, syntax.Errorf(a.call.Pos, "%v", err)
	}
	return s.HeldBytes() - before, nil
}

// keep copies v, which may share memory with a row.
func (s *State) keep(v Value) {
	v.bytes = append(s.value.bytes[:0], v.bytes...)
	s.value = v
}

// HeldBytes is the memory that s points to.
func (s *State) HeldBytes() int {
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

	"stddev":      {1, 1, spread{ofSample: true, root: true}.build},
	"stddev_samp": {1, 1, spread{ofSample: true, root: true}.build},
	"stddev_pop":  {1, 1, spread{root: true}.build},
	"variance":    {1, 1, spread{ofSample: true}.build},
	"var_samp":    {1, 1, spread{ofSample: true}.build},
	"var_pop":     {1, 1, spread{}.build},
	"median":      {1, 1, median},
	"percentile":  {2, 2, percentile},

	"first":        {1, 2, byArrival(false)},
	"first_value":  {1, 2, byArrival(false)},
	"any_value":    {1, 2, byArrival(false)},
	"last":         {1, 2, byArrival(true)},
	"last_value":   {1, 2, byArrival(true)},
	"min_by":       {2, 2, byRank(-1)},
	"max_by":       {2, 2, byRank(1)},
	"collect_list": {1, 1, collectList},
	"array_agg":    {1, 1, collectList},
	"collect_set":  {1, 1, distinctly(collectList)},

	"approx_count_distinct": {1, 2, distinctly(exactCount)},
}

func (c *Compiler) aggregateCall(at site, f function, e *syntax.Call) *Expr {
	aliasesFirst := c.aliasesFirst
	c.aliasesFirst = false
	defer func() { c.aliasesFirst = aliasesFirst }()

	args := []*Expr{literalOf(at.pos, booleanValue(true))}
	if _, star := e.Args[0].(*syntax.Star); !star || at.name != "count" || e.Distinct {
		args = c.compileAll(e.Args)
	}
	filter := literalOf(at.pos, booleanValue(true))
	if e.Filter != nil {
		filter = c.compile(e.Filter)
	}
	for _, arg := range append(args, filter) {
		if inner := arg.FirstAggregate(); inner != nil {
			fail(inner.Pos, "an aggregate function cannot be inside another")
		}
	}
	if at.name == "count" && len(args) > 1 {
		args = []*Expr{c.countedTogether(at, args, e.Distinct)}
	}
	call := f.build(c, at, args)
	if a := call.aggregate; e.Filter != nil {
		a.Input = c.onlyIf(at, filter, a.Input)
		call = a.node(site{at.pos, call.op}, call.Type)
	}
	if at.name != "avg" && at.name != "mean" {
		call.unitMicros = args[0].unitMicros
	}
	if e.Distinct {
		call.aggregate.Distinct = true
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

// countedTogether makes one value of several, which is NULL if any of them is.
func (c *Compiler) countedTogether(at site, args []*Expr, distinct bool) *Expr {
	present := make([]*Expr, len(args))
	for i := range args {
		present[i] = c.not(at.pos, isNull(c, at, args[i:]))
	}
	together := literalOf(at.pos, booleanValue(true))
	if distinct {
		together = makeStruct(c, site{at.pos, "struct"}, args)
	}
	return c.onlyIf(at, c.logical(at.pos, syntax.OpAnd, present), together)
}

func count(_ *Compiler, at site, args []*Expr) *Expr {
	return (&Aggregate{
		Input:   args[0],
		add:     func(*State, Value) error { return nil },
		retract: func(*State, Value) error { return nil },
		result:  func(s *State) (Value, error) { return bigintValue(s.count), nil },
	}).node(at, bigintType)
}

// exactCount meets any error that approx_count_distinct is asked to stay within.
func exactCount(c *Compiler, at site, args []*Expr) *Expr {
	c.pass(at, args[1:], aNumber)
	return count(c, at, args[:1])
}

// distinctly makes an aggregate that implies DISTINCT.
func distinctly(build builder) builder {
	return func(c *Compiler, at site, args []*Expr) *Expr {
		call := build(c, at, args)
		call.aggregate.Distinct = true
		return call
	}
}

func countIf(c *Compiler, at site, args []*Expr) *Expr {
	return count(c, at, []*Expr{c.onlyIf(at, args[0], literalOf(at.pos, booleanValue(true)))})
}

// keeping makes min or max.
func keeping(direction int) builder {
	return func(_ *Compiler, at site, args []*Expr) *Expr {
		t := &args[0].Type
		return (&Aggregate{
			Input: args[0], Extreme: direction,
			retract: func(*State, Value) error { return nil },
			add: func(s *State, v Value) error {
				if s.count == 1 || compare(t, v, s.value) == direction {
					s.keep(v)
				}
				return nil
			},
			result: func(s *State) (Value, error) { return s.value, nil },
		}).node(at, *t)
	}
}
