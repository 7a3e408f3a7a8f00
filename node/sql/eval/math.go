package eval

import (
	"math"

	"github.com/cockroachdb/apd/v3"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

var mathFunctions = map[string]function{
	"abs":                {1, 1, abs},
	"round":              {1, 2, rounding(apd.RoundHalfUp)},
	"bround":             {1, 2, rounding(apd.RoundHalfEven)},
	"floor":              {1, 2, toWhole(apd.RoundFloor, math.Floor)},
	"ceil":               {1, 2, toWhole(apd.RoundCeiling, math.Ceil)},
	"ceiling":            {1, 2, toWhole(apd.RoundCeiling, math.Ceil)},
	"mod":                {2, 2, mod},
	"try_divide":         {2, 2, tryDivide},
	"pmod":               {2, 2, positiveMod},
	"sign":               ofDouble(sign),
	"signum":             ofDouble(sign),
	"sqrt":               ofDouble(math.Sqrt),
	"cbrt":               ofDouble(math.Cbrt),
	"exp":                ofDouble(math.Exp),
	"sin":                ofDouble(math.Sin),
	"cos":                ofDouble(math.Cos),
	"tan":                ofDouble(math.Tan),
	"asin":               ofDouble(math.Asin),
	"acos":               ofDouble(math.Acos),
	"atan":               ofDouble(math.Atan),
	"degrees":            ofDouble(func(x float64) float64 { return x * (180 / math.Pi) }),
	"radians":            ofDouble(func(x float64) float64 { return x * (math.Pi / 180) }),
	"atan2":              ofDoubles(math.Atan2),
	"pow":                ofDoubles(math.Pow),
	"power":              ofDoubles(math.Pow),
	"ln":                 simple(doubleType, logarithm(math.Log), aNumber),
	"log":                simple(doubleType, logarithm(math.Log), aNumber, aNumber).lastOptional(),
	"log2":               simple(doubleType, logarithm(math.Log2), aNumber),
	"log10":              simple(doubleType, logarithm(log10), aNumber),
	"shiftleft":          shifting(syntax.OpShiftLeft),
	"shiftright":         shifting(syntax.OpShiftRight),
	"shiftrightunsigned": shifting(syntax.OpShiftRightUnsigned),
	"pi":                 simple(doubleType, func([]Value) (Value, error) { return doubleValue(math.Pi), nil }),
	"isnan": {1, 1, func(c *Compiler, at site, args []*Expr) *Expr {
		c.pass(at, args, aNumber)
		return c.total(at, booleanType, args, func(args []Value) (Value, error) {
			return booleanValue(math.IsNaN(args[0].float())), nil
		})
	}},
}

func ofDouble(f func(float64) float64) function {
	return simple(doubleType, func(args []Value) (Value, error) { return doubleValue(f(args[0].float())), nil }, aNumber)
}

func ofDoubles(f func(a, b float64) float64) function {
	return simple(doubleType, func(args []Value) (Value, error) {
		return doubleValue(f(args[0].float(), args[1].float())), nil
	}, aNumber, aNumber)
}

func sign(x float64) float64 {
	if x == 0 || math.IsNaN(x) {
		return x
	}
	return math.Copysign(1, x)
}

// log10 is exact for powers of ten, which math.Log10 is not.
func log10(x float64) float64 {
	log := math.Log10(x)
	if whole := math.Round(log); isFinite(log) && math.Pow10(int(whole)) == x {
		return whole
	}
	return log
}

// logarithm is NULL where there is none, as in Spark. Of two arguments, the first is the base.
func logarithm(log func(float64) float64) operation {
	return func(args []Value) (Value, error) {
		first, last := args[0].float(), args[len(args)-1].float()
		switch {
		case first <= 0 || last <= 0:
			return Value{}, nil
		case len(args) == 2:
			return doubleValue(log(last) / log(first)), nil
		}
		return doubleValue(log(last)), nil
	}
}

func isNegative(v Value) bool { return compare(nil, v, bigintValue(0)) < 0 }

func abs(c *Compiler, at site, args []*Expr) *Expr {
	if !isInterval(args[0].Type.Kind) {
		c.pass(at, args, aNumber)
	}
	return c.strict(at, args[0].Type, args, func(args []Value) (Value, error) {
		if v := args[0]; isFloat(v.kind) {
			return floatValue(v.kind, math.Abs(v.float())), nil
		} else if isNegative(v) {
			return negate(v)
		}
		return args[0], nil
	})
}

func mod(c *Compiler, at site, args []*Expr) *Expr {
	return c.arithmetic(at.pos, syntax.OpRemainder, args[0], args[1])
}

// tryDivide gives NULL where the division fails, but not where an operand does.
func tryDivide(c *Compiler, at site, args []*Expr) *Expr {
	c.guards++
	quotient := c.arithmetic(at.pos, syntax.OpDivide, args[0], args[1])
	c.guards--
	if quotient.known {
		return quotient
	}
	return c.strict(at, quotient.Type, quotient.args, func(args []Value) (Value, error) {
		v, _ := quotient.run([]*Expr{{known: true, value: args[0]}, {known: true, value: args[1]}}, new(Row))
		return v, nil
	})
}

func positiveMod(c *Compiler, at site, args []*Expr) *Expr {
	c.pass(at, args, aNumber, aNumber)
	t := c.unify(at, args)
	remainder, add := operators[syntax.OpRemainder].onExact(t), addition.onExact(t)
	if isFloat(t.Kind) {
		remainder, add = operators[syntax.OpRemainder].onFloats(t.Kind), addition.onFloats(t.Kind)
	}
	return c.strict(at, t, args, func(args []Value) (Value, error) {
		rest, err := remainder(args)
		if err != nil || !isNegative(rest) || isNegative(args[1]) {
			return rest, err
		}
		return add([]Value{rest, args[1]})
	})
}

// rounding makes round(x, digits). A float is rounded as it is written, so 2.675 goes up.
func rounding(mode apd.Rounder) builder {
	return func(c *Compiler, at site, args []*Expr) *Expr {
		c.pass(at, args, aNumber, aWhole)
		t, digits := args[0].Type, 0
		if len(args) > 1 && !args[1].known {
			fail(args[1].Pos, "%s takes a constant number of digits", at.name)
		} else if len(args) > 1 {
			digits = int(min(max(args[1].value.n, -exponentMax), exponentMax))
		}
		if t.Kind == row.KindDecimal {
			scale := min(max(digits, 0), t.Scale, decimalDigitsMax)
			t = row.Type{Kind: t.Kind, Precision: min(max(wholeDigitsOf(&t), -digits)+1+scale, decimalDigitsMax), Scale: scale}
		}
		return c.strict(at, t, args, func(args []Value) (Value, error) {
			v, finite := args[0].exact()
			if !finite || isFloat(t.Kind) && digits >= int(v.scale) {
				return args[0], nil
			}
			v, _ = roundDecimal(v, min(int32(digits), v.scale), mode)
			if isFloat(t.Kind) {
				return convertToFloat(v, &t, true)
			}
			return roundedTo(v, &t)
		})
	}
}

func toWhole(mode apd.Rounder, ofFloat func(float64) float64) builder {
	return func(c *Compiler, at site, args []*Expr) *Expr {
		c.pass(at, args, aNumber)
		if len(args) > 1 {
			if from := &args[0].Type; !isFloat(from.Kind) {
				args[0] = c.coerce(args[0], decimalType(wholeDigitsOf(from), from.Scale))
			}
			return rounding(mode)(c, at, args)
		}
		t := bigintType
		if from := &args[0].Type; from.Kind == row.KindDecimal {
			t = decimalType(wholeDigitsOf(from)+min(from.Scale, 1), 0)
		}
		return c.strict(at, t, args, func(args []Value) (Value, error) {
			if isFloat(args[0].kind) {
				return convertNumber(doubleValue(ofFloat(args[0].float())), &t, true)
			}
			whole, _ := roundDecimal(args[0], 0, mode)
			return roundedTo(whole, &t)
		})
	}
}
