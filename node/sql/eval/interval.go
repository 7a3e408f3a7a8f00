package eval

import (
	"math"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// timeArithmetic returns nil unless the operation is one on moments or intervals.
func (c *Compiler) timeArithmetic(at site, op syntax.Op, left, right *Expr) *Expr {
	a, b := left.Type.Kind, right.Type.Kind
	adds := op == syntax.OpPlus || op == syntax.OpMinus
	switch {
	case op == syntax.OpPlus && isTemporal(b) && (isInterval(a) || isInteger(a) && b == row.KindDate),
		op == syntax.OpTimes && isInterval(b) && isNumeric(a):
		return c.timeArithmetic(at, op, right, left)
	case adds && a == row.KindString && isInterval(b) && !c.inValues:
		return c.shift(at, c.coerce(left, timestampType), right)
	case adds && (isTemporal(a) && isInterval(b) || a == row.KindDate && isInteger(b)):
		return c.shift(at, left, right)
	case op == syntax.OpMinus && isTemporal(a) && isTemporal(b):
		return c.intervalResult(at, kindDuration, op, left, right)
	case adds && isInterval(a) && a == b,
		(op == syntax.OpTimes || op == syntax.OpDivide) && isInterval(a) && isNumeric(b):
		return c.intervalResult(at, a, op, left, right)
	case op == syntax.OpDivide && isInterval(a) && a == b:
		return c.strict(at, doubleType, []*Expr{left, right}, division.onFloats(row.KindDouble))
	}
	return nil
}

// shift moves a moment by an interval, or a DATE by a number of days.
func (c *Compiler) shift(at site, moment, by *Expr) *Expr {
	t, sign, unit := moment.Type, int64(1), int64(microsPerDay)
	if at.name == string(syntax.OpMinus) {
		sign = -1
	}
	if by.Type.Kind == kindDuration {
		unit = 1
		if t.Kind != row.KindDate {
			t.Precision = secondDigitsMax
		} else if !by.known || by.value.n%microsPerDay != 0 {
			t = timestampType
		}
	}
	return c.strict(at, t, []*Expr{moment, by}, func(args []Value) (Value, error) {
		if args[1].kind == kindMonths {
			return addMonths(args[0], sign*args[1].n)
		}
		return shifted(t.Kind, args[0].n, args[1].n, sign*unit)
	})
}

// intervalResult computes with the counts of microseconds or months that its operands hold.
func (c *Compiler) intervalResult(at site, kind row.Kind, op syntax.Op, left, right *Expr) *Expr {
	o := operators[op]
	e := c.strict(at, row.Type{Kind: kind}, []*Expr{left, right}, func(args []Value) (Value, error) {
		operand, finite := args[1].exact()
		if !finite {
			return Value{}, overflow(kind)
		}
		count, err := o.exact(args[0], operand)
		if err != nil {
			return Value{}, err
		}
		if count, err = roundedTo(count, &bigintType); err != nil {
			return Value{}, overflow(kind)
		}
		return Value{kind: kind, n: count.n}, nil
	})
	if op == syntax.OpTimes || op == syntax.OpDivide {
		e.unitMicros = 0
	} else if left.Type.Kind == row.KindDate && right.Type.Kind == row.KindDate {
		e.unitMicros = microsPerDay
	}
	return e
}

// smallestUnit returns the last field of an interval that is computed from args.
func smallestUnit(args []*Expr) (micros int64) {
	found := false
	for _, arg := range args {
		if arg.Type.Kind == kindDuration && (!arg.known || !arg.value.IsNull()) && (!found || arg.unitMicros < micros) {
			micros, found = arg.unitMicros, true
		}
	}
	return micros
}

// countOfUnits is the CAST of a day-time interval to the exact type t.
func (c *Compiler) countOfUnits(interval *Expr, t *row.Type, how manner) *Expr {
	unit := literalOf(interval.Pos, bigintValue(max(interval.unitMicros, microsPerSecond)))
	return c.strict(site{interval.Pos, string(how)}, *t, []*Expr{interval, unit}, func(args []Value) (Value, error) {
		count, err := division.exact(args[0], args[1])
		if err == nil {
			count, err = convertNumber(count, t, true)
		}
		if err != nil && how == byTryCast {
			return Value{}, nil
		}
		return count, err
	})
}

// intervalPart is EXTRACT of the field that at names. Every part has the interval's sign.
func (c *Compiler) intervalPart(at site, interval *Expr) *Expr {
	t, unit, cycle := row.Type{Kind: row.KindTinyInt}, int64(1), int64(math.MaxInt64)
	switch months := interval.Type.Kind == kindMonths; {
	case months && at.name == "year":
		t, unit = intType, 12
	case months && at.name == "month":
		cycle = 12
	case !months && at.name == "day":
		t, unit = intType, microsPerDay
	case !months && at.name == "hour":
		unit, cycle = microsPerHour, 24
	case !months && at.name == "minute":
		unit, cycle = microsPerMinute, 60
	case !months && at.name == "second":
		t, cycle = decimalType(2, secondDigitsMax), microsPerMinute
	default:
		fail(at.pos, "this INTERVAL has no %s; one has years and months, or else days, hours, minutes and seconds", at.name)
	}
	return c.strict(at, t, []*Expr{interval}, func(args []Value) (Value, error) {
		return roundedTo(Value{kind: row.KindDecimal, scale: int32(t.Scale), n: args[0].n / unit % cycle}, &t)
	})
}
