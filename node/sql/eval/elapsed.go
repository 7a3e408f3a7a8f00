package eval

import (
	"math"

	"github.com/tarnstore/tarn/log/row"
)

// orWithUnit makes a function of days into another one if a unit comes first.
func (f function) orWithUnit(withUnit builder) function {
	return function{2, 3, func(c *Compiler, at site, args []*Expr) *Expr {
		if len(args) == 3 {
			return withUnit(c, at, args)
		}
		return f.build(c, at, args)
	}}
}

func timestampAdd(c *Compiler, at site, args []*Expr) *Expr {
	c.pass(at, args, aString, aWhole, aMoment)
	t, unitOf := timestampType, prepared(args[0], parseTimeUnit)
	if args[2].Type.Kind == row.KindTimestampLTZ {
		t = instantType
	}
	return c.strict(at, t, args, func(args []Value) (Value, error) {
		unit, err := unitOf(args[0])
		if err != nil {
			return Value{}, err
		} else if unit.months == 0 {
			return shifted(t.Kind, args[2].n, args[1].n, unit.micros)
		}
		return addMonths(Value{kind: t.Kind, n: args[2].n}, int64(wholeOr(args, 1, 0))*int64(unit.months))
	})
}

// timestampDiff counts the whole units from one moment to another.
func timestampDiff(c *Compiler, at site, args []*Expr) *Expr {
	c.pass(at, args, aString, aMoment, aMoment)
	unitOf := prepared(args[0], parseTimeUnit)
	return c.strict(at, bigintType, args, func(args []Value) (Value, error) {
		unit, err := unitOf(args[0])
		if err != nil {
			return Value{}, err
		} else if unit.months == 0 {
			return bigintValue((args[2].n - args[1].n) / unit.micros), nil
		}
		months, micros := monthsApart(args[1], args[2])
		if months > 0 && micros < 0 {
			months--
		} else if months < 0 && micros > 0 {
			months++
		}
		return bigintValue(months / int64(unit.months)), nil
	})
}

// monthsApart subtracts the months of two moments, and also their places within those months.
func monthsApart(start, end Value) (months, micros int64) {
	from, to := start.time(), end.time()
	inMonth := func(v Value) int64 { return int64(v.time().Day())*microsPerDay + v.n - roundDown(v.n, microsPerDay) }
	return int64(12*(to.Year()-from.Year()) + int(to.Month()-from.Month())), inMonth(end) - inMonth(start)
}

// monthsBetween is whole between the same days of two months, or their last days. Otherwise a
// month has 31 days, and the result 8 digits after the point unless a third argument is false.
func monthsBetween(args []Value) (Value, error) {
	end, start := args[0], args[1]
	end.n, start.n = roundDown(end.n, microsPerSecond), roundDown(start.n, microsPerSecond)
	months, micros := monthsApart(start, end)
	endsMonth := func(v Value) bool { return v.time().AddDate(0, 0, 1).Day() == 1 }
	if start.time().Day() == end.time().Day() || endsMonth(start) && endsMonth(end) {
		return doubleValue(float64(months)), nil
	}
	between := float64(months) + float64(micros)/(31*microsPerDay)
	if len(args) == 2 || args[2].isTrue() {
		between = math.Round(between*1e8) / 1e8
	}
	return doubleValue(between), nil
}
