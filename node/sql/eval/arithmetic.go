package eval

import (
	"math"

	"github.com/cockroachdb/apd/v3"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// working has the digits for any sum or product of two DECIMALs. What it must
// round, such as 1 / 3, stays too long for a column, which then refuses it.
var working = apd.Context{
	Precision:   2*decimalDigitsMax + 1,
	MaxExponent: exponentMax,
	MinExponent: -exponentMax,
	Traps:       apd.DefaultTraps,
	Rounding:    apd.RoundHalfUp,
}

var exactOperations = map[syntax.Op]func(result, a, b *apd.Decimal) (apd.Condition, error){
	syntax.OpPlus:      working.Add,
	syntax.OpMinus:     working.Sub,
	syntax.OpTimes:     working.Mul,
	syntax.OpDivide:    working.Quo,
	syntax.OpRemainder: working.Rem,
}

var floatOperations = map[syntax.Op]func(a, b float64) float64{
	syntax.OpPlus:      func(a, b float64) float64 { return a + b },
	syntax.OpMinus:     func(a, b float64) float64 { return a - b },
	syntax.OpTimes:     func(a, b float64) float64 { return a * b },
	syntax.OpDivide:    func(a, b float64) float64 { return a / b },
	syntax.OpRemainder: math.Mod,
}

// numberKind returns zero if v is not a number.
func numberKind(v value) row.Kind {
	switch n := v.data.(type) {
	case exact:
		return n.kind
	case float:
		return n.kind
	}
	return 0
}

func arithmetic(e *syntax.Binary, left, right value) (any, error) {
	a, b := numberKind(left), numberKind(right)
	switch {
	case a == row.KindFloat && b == row.KindFloat && e.Op != syntax.OpDivide:
		return floatArithmetic(e, row.KindFloat, left, right)
	case isFloat(a) || isFloat(b):
		return floatArithmetic(e, row.KindDouble, left, right)
	case e.Op == syntax.OpDivide:
		return exactArithmetic(e, row.KindDecimal, left, right)
	}
	return exactArithmetic(e, max(a, b), left, right) // exact kinds are declared narrowest first
}

func exactArithmetic(e *syntax.Binary, kind row.Kind, left, right value) (any, error) {
	a, b := left.data.(exact).digits, right.data.(exact).digits
	if divides(e.Op) && b.IsZero() {
		return nil, divisionByZero(e)
	}
	result := new(apd.Decimal)
	if _, err := exactOperations[e.Op](result, a, b); err != nil {
		return nil, overflow(e.Pos, kind)
	}
	if e.Op == syntax.OpDivide {
		result.Reduce(result) // 3.5, not 3.5000...
	}
	result.Negative = result.Negative && !result.IsZero()
	return checkRange(exact{kind, result}, e.Pos)
}

func floatArithmetic(e *syntax.Binary, kind row.Kind, left, right value) (any, error) {
	var operands [2]float64
	for i, operand := range []value{left, right} {
		converted, err := convertToFloat(operand, row.Type{Kind: kind}, true)
		if err != nil {
			return nil, err
		}
		operands[i] = converted.(float).number
	}
	a, b := operands[0], operands[1]
	if divides(e.Op) && b == 0 {
		return nil, divisionByZero(e)
	}
	result := roundTo(kind, floatOperations[e.Op](a, b))
	if math.IsInf(result, 0) && !math.IsInf(a, 0) && !math.IsInf(b, 0) {
		return nil, overflow(e.Pos, kind)
	}
	return float{kind, result}, nil
}

func negate(n exact, pos syntax.Pos) (any, error) {
	opposite := new(apd.Decimal).Set(n.digits)
	opposite.Negative = !opposite.Negative
	return checkRange(exact{n.kind, opposite}, pos)
}

func checkRange(n exact, pos syntax.Pos) (any, error) {
	if isInteger(n.kind) && !fitsInteger(n.digits, n.kind) ||
		n.kind == row.KindDecimal && wholeDigits(n.digits) > decimalDigitsMax {
		return nil, overflow(pos, n.kind)
	}
	return n, nil
}

func divides(op syntax.Op) bool { return op == syntax.OpDivide || op == syntax.OpRemainder }

func divisionByZero(e *syntax.Binary) error { return syntax.Errorf(e.Pos, "division by zero") }

func overflow(pos syntax.Pos, kind row.Kind) error {
	return syntax.Errorf(pos, "the result is out of range for %s", kind)
}
