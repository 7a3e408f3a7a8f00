package eval

import (
	"strconv"
	"strings"
	"time"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

func (c *Compiler) literal(e syntax.Expr) *Expr {
	var v Value
	switch e := e.(type) {
	case *syntax.Bool:
		v = booleanValue(e.Value)
	case *syntax.Number:
		v = c.number(e)
	case *syntax.String:
		v = stringValue([]byte(e.Value))
	case *syntax.Bytes:
		v = Value{kind: row.KindBinary, bytes: e.Value}
	case *syntax.TimeLiteral:
		v = timeLiteral(e, !c.inValues)
	case *syntax.Interval:
		interval := literalOf(e.Pos, intervalLiteral(e))
		if e.Unit > time.Second {
			interval.unitMicros = min(e.Unit.Microseconds(), microsPerDay)
		}
		return interval
	}
	return literalOf(e.Position(), v)
}

// literalOf returns a scalar with the type that it shows.
func literalOf(pos syntax.Pos, v Value) *Expr {
	t := row.Type{Kind: v.kind}
	if isTimestamp(v.kind) {
		t.Precision = secondDigitsMax
	}
	return literal(pos, t, v)
}

func (c *Compiler) number(e *syntax.Number) Value {
	numeral, suffix := e.Split()
	if whole, err := strconv.ParseInt(numeral, 10, 64); err == nil && suffix == 0 {
		return c.wholeNumber(whole, numeral)
	}
	digits, ok := parseNumeral(numeral)
	if !ok {
		failNumber(e)
	}
	switch v := decimalValue(digits); {
	case suffix == 0 && strings.ContainsAny(numeral, "eE"):
		if v = doubleValue(parseFloat(digits, row.KindDouble)); !isFinite(v.float()) {
			failNumber(e)
		} else if c.inValues {
			v.big = digits
		}
		return v
	case suffix == 0 || suffix == row.KindDecimal:
		if (suffix != 0 || !c.inValues) && max(wholeDigits(digits), 0)+int(v.scale) > decimalDigitsMax {
			failNumber(e)
		}
		return v
	default:
		converted, err := convertNumber(v, &row.Type{Kind: suffix}, false)
		if err != nil {
			fail(e.Pos, "%v", err)
		}
		return converted
	}
}

func (c *Compiler) wholeNumber(n int64, numeral string) Value {
	v := bigintValue(n)
	if !c.inValues && fitsInteger(n, row.KindInt) {
		v.kind = row.KindInt
	} else if n == 0 && numeral[0] == '-' {
		v.big, _ = parseNumeral(numeral) // a float column keeps the sign
	}
	return v
}

func failNumber(e *syntax.Number) {
	fail(e.Pos, "the number %s is out of range", syntax.Excerpt(e.Text))
}

// timeLiteral drops digits past the microsecond only if lossy.
func timeLiteral(e *syntax.TimeLiteral, lossy bool) Value {
	t, ok := parseTime(e.Text)
	written := stringValue([]byte(e.Text))
	if !ok || e.Kind == row.KindDate && !t.Equal(t.Truncate(24*time.Hour)) {
		fail(e.Pos, "%v", notTime(written, e.Kind))
	}
	if !lossy && t.Nanosecond()%1000 != 0 {
		fail(e.Pos, "%v", misfit(written, &timestampType, tooPrecise))
	}
	return Value{kind: e.Kind, n: t.UnixMicro()}
}

func intervalLiteral(e *syntax.Interval) Value {
	if e.Months == 0 {
		return Value{kind: kindDuration, n: e.Value.Microseconds()}
	} else if e.Value != 0 {
		fail(e.Pos, "an INTERVAL cannot mix months or years with smaller units; add two of them in turn")
	}
	return Value{kind: kindMonths, n: int64(e.Months)}
}
