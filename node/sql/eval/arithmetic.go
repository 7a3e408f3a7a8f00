package eval

import (
	"math"

	"github.com/cockroachdb/apd/v3"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// working has the digits for any sum or product of two DECIMALs. What it must round in
// VALUES, such as 1 / 3, stays too long for a column, which then refuses it.
var working = apd.Context{
	Precision:   2*decimalDigitsMax + 1,
	MaxExponent: exponentMax,
	MinExponent: -exponentMax,
	Traps:       apd.DefaultTraps,
	Rounding:    apd.RoundHalfUp,
}

// An operator is one of arithmetic's, for each form of number.
type operator struct {
	small   func(a, b int64) (_ int64, fits bool) // nil if it needs a fraction
	big     func(result, a, b *apd.Decimal) (apd.Condition, error)
	float   func(a, b float64) float64
	divides bool
}

var operators = map[syntax.Op]*operator{
	syntax.OpPlus:   {small: addInt64, big: working.Add, float: func(a, b float64) float64 { return a + b }},
	syntax.OpMinus:  {small: subtractInt64, big: working.Sub, float: func(a, b float64) float64 { return a - b }},
	syntax.OpTimes:  {small: multiplyInt64, big: working.Mul, float: func(a, b float64) float64 { return a * b }},
	syntax.OpDivide: {big: working.Quo, float: func(a, b float64) float64 { return a / b }, divides: true},
	syntax.OpRemainder: {
		small: func(a, b int64) (int64, bool) { return a % b, true }, big: working.Rem, float: math.Mod, divides: true,
	},
	syntax.OpDiv: {
		small: func(a, b int64) (int64, bool) { return a / b, a != math.MinInt64 || b != -1 },
		big:   working.QuoInteger, divides: true,
	},
}

var addition, multiplication, division = operators[syntax.OpPlus], operators[syntax.OpTimes], operators[syntax.OpDivide]

func (c *Compiler) arithmetic(pos syntax.Pos, op syntax.Op, left, right *Expr) *Expr {
	at, o := site{pos, string(op)}, operators[op]
	if e := c.timeArithmetic(at, op, left, right); e != nil {
		return e
	}
	args := []*Expr{c.asOperand(left, right), c.asOperand(right, left)}
	a, b := args[0].Type.Kind, args[1].Type.Kind
	switch {
	case a == kindNull || b == kindNull:
		return c.strict(at, row.Type{}, args, nil) // with a NULL operand, nothing is ever applied
	case !isNumeric(a) || !isNumeric(b) || o.float == nil && (isFloat(a) || isFloat(b)):
		failOperands(at, left, right)
	case a == row.KindFloat && b == row.KindFloat && o != division:
		return c.strict(at, args[0].Type, args, o.onFloats(row.KindFloat))
	case isFloat(a) || isFloat(b) || o == division && isInteger(a) && isInteger(b) && !c.inValues:
		return c.strict(at, doubleType, args, o.onFloats(row.KindDouble))
	case op == syntax.OpDiv:
		return c.strict(at, bigintType, args, o.onExact(bigintType))
	case isInteger(a) && isInteger(b) && o != division:
		t := row.Type{Kind: max(a, b)} // the kinds are declared narrowest first
		return c.strict(at, t, args, o.onExact(t))
	}
	t := decimalResult(op, args[0], args[1])
	if c.inValues {
		return c.strict(at, t, args, o.keepingDigits)
	}
	return c.strict(at, t, args, o.onExact(t))
}

func failOperands(at site, left, right *Expr) {
	fail(at.pos, "cannot apply %s to %s and %s", at.name, left, right)
}

// asOperand gives NULL the type of the number beside it, and in a query reads a STRING as one.
func (c *Compiler) asOperand(e, other *Expr) *Expr {
	switch {
	case !isNumeric(other.Type.Kind):
	case e.Type.Kind == kindNull:
		return c.coerce(e, other.Type)
	case e.Type.Kind == row.KindString && !c.inValues:
		return c.coerce(e, readAs(other.Type))
	}
	return e
}

// decimalResult returns Spark's type for an operation on exact numbers.
func decimalResult(op syntax.Op, left, right *Expr) row.Type {
	whole := func(e *Expr) int {
		if e.known && isInteger(e.value.kind) {
			return wholeDigits(e.value.decimal())
		}
		return wholeDigitsOf(&e.Type)
	}
	w1, s1, w2, s2 := whole(left), left.Type.Scale, whole(right), right.Type.Scale
	switch op {
	case syntax.OpTimes:
		return decimalType(w1+w2+1, s1+s2)
	case syntax.OpDivide:
		return decimalType(w1+s2, max(6, s1+w2+s2+1))
	case syntax.OpRemainder:
		return decimalType(min(w1, w2), max(s1, s2))
	}
	return decimalType(max(w1, w2)+1, max(s1, s2))
}

func (o *operator) onFloats(kind row.Kind) operation {
	return func(args []Value) (Value, error) {
		a, b := args[0].float(), args[1].float()
		if o.divides && b == 0 {
			return Value{}, errDivisionByZero
		}
		result := floatValue(kind, o.float(a, b))
		if math.IsInf(result.float(), 0) && !math.IsInf(a, 0) && !math.IsInf(b, 0) {
			return Value{}, overflow(kind)
		}
		return result, nil
	}
}

func (o *operator) onExact(t row.Type) operation {
	return func(args []Value) (Value, error) {
		result, err := o.exact(args[0], args[1])
		if err != nil {
			return Value{}, err
		}
		return roundedTo(result, &t)
	}
}

func (o *operator) keepingDigits(args []Value) (Value, error) {
	result, err := o.exact(args[0], args[1])
	if err == nil && wholeDigits(result.decimal()) > decimalDigitsMax {
		err = overflow(row.KindDecimal)
	}
	return result, err
}

// exact returns a DECIMAL with all the digits of the result.
func (o *operator) exact(a, b Value) (Value, error) {
	if o.divides && b.n == 0 && (b.big == nil || b.big.IsZero()) {
		return Value{}, errDivisionByZero
	}
	x, y, small := aligned(a, b)
	scale := max(a.scale, b.scale)
	if o == multiplication {
		x, y, scale = a.n, b.n, a.scale+b.scale
	} else if o.float == nil {
		scale = 0
	}
	if small && o.small != nil && scale <= exponentMax {
		if n, fits := o.small(x, y); fits {
			return Value{kind: row.KindDecimal, scale: scale, n: n}, nil
		}
	}
	result := new(apd.Decimal)
	if _, err := o.big(result, a.decimal(), b.decimal()); err != nil {
		return Value{}, overflow(row.KindDecimal)
	}
	if o == division {
		result.Reduce(result) // 3.5, not 3.5000...
	}
	result.Negative = result.Negative && !result.IsZero()
	return decimalValue(result), nil
}

func (c *Compiler) signed(at site, operand *Expr) *Expr {
	if kind := operand.Type.Kind; kind != kindNull && !isNumeric(kind) && !isInterval(kind) {
		fail(at.pos, "cannot put %s before %s", at.name, operand)
	}
	if at.name == string(syntax.OpPlus) {
		return operand.placed(at.pos)
	}
	return c.strict(at, operand.Type, []*Expr{operand}, func(args []Value) (Value, error) { return negate(args[0]) })
}

func negate(v Value) (Value, error) {
	switch {
	case isFloat(v.kind):
		opposite := floatValue(v.kind, -v.float())
		if v.big != nil {
			opposite.big = new(apd.Decimal).Set(v.big)
			opposite.big.Negative = !v.big.Negative
		}
		return opposite, nil
	case v.kind == row.KindDecimal && (v.big != nil || v.n == math.MinInt64):
		return decimalValue(new(apd.Decimal).Neg(v.decimal())), nil
	case v.n == math.MinInt64 || isInteger(v.kind) && !fitsInteger(-v.n, v.kind):
		return Value{}, overflow(v.kind)
	}
	return Value{kind: v.kind, scale: v.scale, n: -v.n}, nil
}
