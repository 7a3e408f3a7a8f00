package eval

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/log/suggest"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// timeFields are functions of their own, and also the fields of EXTRACT.
var timeFields = map[string]func(time.Time) int{
	"year":       time.Time.Year,
	"quarter":    func(t time.Time) int { return (int(t.Month()) + 2) / 3 },
	"month":      func(t time.Time) int { return int(t.Month()) },
	"weekofyear": func(t time.Time) int { _, week := t.ISOWeek(); return week },
	"day":        time.Time.Day,
	"dayofmonth": time.Time.Day,
	"dayofyear":  time.Time.YearDay,
	"dayofweek":  func(t time.Time) int { return int(t.Weekday()) + 1 },
	"weekday":    func(t time.Time) int { return (int(t.Weekday()) + 6) % 7 },
	"hour":       time.Time.Hour,
	"minute":     time.Time.Minute,
	"second":     time.Time.Second,
}

var fieldSynonyms = map[string]string{"week": "weekofyear", "dow": "dayofweek", "doy": "dayofyear"}

// A timeUnit is a number of months, or else of microseconds.
type timeUnit struct {
	months int
	micros int64
}

var timeUnits = map[string]timeUnit{
	"year": {months: 12}, "yyyy": {months: 12}, "yy": {months: 12}, "quarter": {months: 3},
	"month": {months: 1}, "mon": {months: 1}, "mm": {months: 1},
	"week": {micros: 7 * microsPerDay}, "day": {micros: microsPerDay}, "dd": {micros: microsPerDay},
	"hour": {micros: microsPerHour}, "minute": {micros: microsPerMinute}, "second": {micros: microsPerSecond},
	"millisecond": {micros: 1000}, "microsecond": {micros: 1},
}

var timeFunctions = func() map[string]function {
	all := map[string]function{
		"now":                clock(instantType),
		"current_timestamp":  clock(instantType),
		"localtimestamp":     clock(timestampType),
		"current_date":       clock(dateType),
		"extract":            {2, 2, extract},
		"date_part":          {2, 2, extract},
		"date_trunc":         {2, 2, dateTrunc},
		"trunc":              {2, 2, trunc},
		"date_add":           addingDays(microsPerDay).orWithUnit(timestampAdd),
		"dateadd":            addingDays(microsPerDay).orWithUnit(timestampAdd),
		"timestampadd":       {3, 3, timestampAdd},
		"date_sub":           addingDays(-microsPerDay),
		"add_months":         simple(dateType, func(args []Value) (Value, error) { return addMonths(args[0], args[1].n) }, aDate, aWhole),
		"datediff":           simple(intType, daysBetween, aDate, aDate).orWithUnit(timestampDiff),
		"date_diff":          simple(intType, daysBetween, aDate, aDate).orWithUnit(timestampDiff),
		"timestampdiff":      {3, 3, timestampDiff},
		"months_between":     simple(doubleType, monthsBetween, aMoment, aMoment, aBoolean).lastOptional(),
		"from_utc_timestamp": changingZone(fromUTC),
		"to_utc_timestamp":   changingZone(toUTC),
		"last_day":           simple(dateType, lastDay, aDate),
		"make_date":          simple(dateType, makeDate, aWhole, aWhole, aWhole),
		"timestamp_seconds":  simple(timestampType, func(args []Value) (Value, error) { return castToMoment(args[0], &timestampType) }, aNumber),
		"timestamp_millis":   fromEpoch(1000),
		"timestamp_micros":   fromEpoch(1),
		"unix_seconds":       sinceEpoch(microsPerSecond),
		"unix_millis":        sinceEpoch(1000),
		"unix_micros":        sinceEpoch(1),
	}
	for name, field := range timeFields {
		all[name] = timeField(field)
	}
	return all
}()

const clockOp = "clock"

func clock(t row.Type) function {
	return function{0, 0, func(c *Compiler, at site, _ []*Expr) *Expr {
		e := literal(at.pos, t, truncated(c.nowMicros, &t))
		if c.LiveClock {
			e = &Expr{Type: t, Pos: at.pos, op: clockOp, size: 1, varies: true, run: func(_ []*Expr, r *Row) (Value, error) {
				return truncated(r.NowMicros, &t), nil
			}}
		}
		e.fromClock = isTimestamp(t.Kind)
		return e
	}}
}

func timeField(field func(time.Time) int) function {
	return simple(intType, func(args []Value) (Value, error) { return intValue(field(args[0].time())), nil }, aMoment)
}

func extract(c *Compiler, at site, args []*Expr) *Expr {
	if !args[0].known || args[0].value.kind != row.KindString {
		fail(args[0].Pos, "%s takes the name of a field here, such as 'year'", at.name)
	}
	written := args[0].value.text()
	at.name = strings.TrimSuffix(strings.ToLower(written), "s")
	if name, ok := fieldSynonyms[at.name]; ok {
		at.name = name
	}
	field, ok := timeFields[at.name]
	if !ok {
		known := slices.AppendSeq(slices.Collect(maps.Keys(timeFields)), maps.Keys(fieldSynonyms))
		slices.Sort(known)
		fail(args[0].Pos, "unknown field of time %q%s", syntax.Excerpt(written), suggest.Hint(written, known))
	}
	if isInterval(args[1].Type.Kind) {
		return c.intervalPart(at, args[1])
	} else if at.name != "second" {
		return timeField(field).build(c, at, args[1:])
	}
	return simple(decimalType(2, secondDigitsMax), func(args []Value) (Value, error) {
		return Value{kind: row.KindDecimal, scale: secondDigitsMax, n: args[0].n - roundDown(args[0].n, microsPerMinute)}, nil
	}, aMoment).build(c, at, args[1:])
}

func parseTimeUnit(name string) (timeUnit, error) {
	unit, ok := timeUnits[strings.ToLower(name)]
	if !ok {
		return unit, fmt.Errorf("unknown unit of time %q%s", syntax.Excerpt(name), suggest.Hint(name, slices.Sorted(maps.Keys(timeUnits))))
	}
	return unit, nil
}

func dateTrunc(c *Compiler, at site, args []*Expr) *Expr {
	c.pass(at, args, aString, aMoment)
	if args[1].Type.Kind == row.KindTimestampLTZ {
		return c.startOfUnit(at, instantType, args[1], args[0])
	}
	return c.startOfUnit(at, timestampType, args[1], args[0])
}

func trunc(c *Compiler, at site, args []*Expr) *Expr {
	c.pass(at, args, aDate, aString)
	return c.startOfUnit(at, dateType, args[0], args[1])
}

func (c *Compiler) startOfUnit(at site, t row.Type, moment, unitName *Expr) *Expr {
	unitOf := prepared(unitName, parseTimeUnit)
	return c.strict(at, t, []*Expr{moment, unitName}, func(args []Value) (Value, error) {
		unit, err := unitOf(args[1])
		if err != nil {
			return Value{}, err
		} else if unit.months == 0 {
			return Value{kind: t.Kind, n: roundDown(args[0].n, unit.micros)}, nil
		}
		year, month, _ := args[0].time().Date()
		month -= (month - 1) % time.Month(unit.months)
		return Value{kind: t.Kind, n: time.Date(year, month, 1, 0, 0, 0, 0, time.UTC).UnixMicro()}, nil
	})
}

func addingDays(dayMicros int64) function {
	return simple(dateType, func(args []Value) (Value, error) {
		return shifted(row.KindDate, args[0].n, args[1].n, dayMicros)
	}, aDate, aWhole)
}

func daysBetween(args []Value) (Value, error) {
	return intValue(int((args[0].n - args[1].n) / microsPerDay)), nil
}

func lastDay(args []Value) (Value, error) {
	year, month, _ := args[0].time().Date()
	return momentValue(row.KindDate, time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).UnixMicro())
}

func makeDate(args []Value) (Value, error) {
	return castToMoment(stringValue(fmt.Appendf(nil, "%04d-%02d-%02d", args[0].n, args[1].n, args[2].n)), &dateType)
}

func fromEpoch(unitMicros int64) function {
	return simple(timestampType, func(args []Value) (Value, error) {
		return shifted(row.KindTimestamp, 0, args[0].n, unitMicros)
	}, aWhole)
}

func sinceEpoch(unitMicros int64) function {
	return simple(bigintType, func(args []Value) (Value, error) {
		return bigintValue(roundDown(args[0].n, unitMicros) / unitMicros), nil
	}, aMoment)
}
