package eval

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tarnstore/tarn/log/row"
)

var castFunctions = map[string]function{
	"boolean":  casting(booleanType),
	"tinyint":  casting(row.Type{Kind: row.KindTinyInt}),
	"smallint": casting(row.Type{Kind: row.KindSmallInt}),
	"int":      casting(intType),
	"bigint":   casting(bigintType),
	"float":    casting(row.Type{Kind: row.KindFloat}),
	"double":   casting(doubleType),
	"decimal":  casting(decimalType(10, 0)),
	"string":   casting(stringType),
	"binary":   casting(binaryType),
}

func casting(t row.Type) function {
	return function{1, 1, func(c *Compiler, at site, args []*Expr) *Expr { return c.coerce(args[0], t).placed(at.pos) }}
}

var booleansByText = map[string]bool{
	"true": true, "t": true, "yes": true, "y": true, "1": true,
	"false": false, "f": false, "no": false, "n": false, "0": false,
}

var floatsByText = map[string]float64{
	"nan": math.NaN(),
	"inf": math.Inf(1), "+inf": math.Inf(1), "-inf": math.Inf(-1),
	"infinity": math.Inf(1), "+infinity": math.Inf(1), "-infinity": math.Inf(-1),
}

// scalarCast is CAST as in Spark's ANSI mode: it may drop a fraction or a time of day, but
// refuses overflow and text that it cannot read.
func scalarCast(from row.Kind, to *row.Type) conversion {
	var cast func(Value, *row.Type) (Value, error)
	isText := from == row.KindString
	switch {
	case isNumeric(to.Kind) && (isText || isNumeric(from) || from == row.KindBoolean || isTimestamp(from)):
		cast = castToNumber
	case isTemporal(to.Kind) && (isText || isTemporal(from) || isNumeric(from) && to.Kind != row.KindDate):
		cast = castToMoment
	case to.Kind == row.KindBoolean && (isText || isNumeric(from)):
		cast = castToBoolean
	case to.Kind == row.KindString && !isNested(from), to.Kind == row.KindBinary && isText:
		cast = castToBytes
	default:
		return nil
	}
	return func(v Value) (Value, error) { return cast(v, to) }
}

func castToNumber(v Value, t *row.Type) (Value, error) {
	switch {
	case v.kind == row.KindBoolean:
		v = bigintValue(v.n)
	case isTimestamp(v.kind):
		v = Value{kind: row.KindDecimal, scale: secondDigitsMax, n: v.n}
	case v.kind == row.KindString:
		text := strings.TrimSpace(string(v.bytes))
		if whole, err := strconv.ParseInt(text, 10, 64); err == nil && isExact(t.Kind) {
			return convertNumber(bigintValue(whole), t, true)
		}
		if special, ok := floatsByText[strings.ToLower(text)]; ok && isFloat(t.Kind) {
			return floatValue(t.Kind, special), nil
		}
		digits, ok := parseNumeral(text)
		if !ok || isInteger(t.Kind) && strings.ContainsAny(text, ".eE") {
			return Value{}, uncastable(v, t)
		}
		v = decimalValue(digits)
	}
	return convertNumber(v, t, true)
}

func castToMoment(v Value, t *row.Type) (Value, error) {
	switch {
	case isTemporal(v.kind):
		return truncated(v.n, t), nil
	case v.kind == row.KindString:
		parsed, ok := parseTime(string(v.bytes))
		if !ok {
			return Value{}, notTime(v, t.Kind)
		}
		return truncated(parsed.UnixMicro(), t), nil
	}
	// A number counts seconds since 1970. At scale 6 its digits are microseconds.
	seconds, err := convertNumber(v, &row.Type{Kind: row.KindDecimal, Precision: 18, Scale: secondDigitsMax}, true)
	if err != nil || seconds.n < microsMin || seconds.n > microsMax {
		return Value{}, misfit(v, t, outOfRange)
	}
	return truncated(seconds.n, t), nil
}

func castToBoolean(v Value, t *row.Type) (Value, error) {
	if v.kind != row.KindString {
		return booleanValue(v.float() != 0), nil
	}
	truth, ok := booleansByText[strings.ToLower(strings.TrimSpace(string(v.bytes)))]
	if !ok {
		return Value{}, uncastable(v, t)
	}
	return booleanValue(truth), nil
}

func castToBytes(v Value, t *row.Type) (Value, error) {
	switch {
	case v.kind == row.KindBinary && !utf8.Valid(v.bytes):
		return Value{}, misfit(v, t, ": it is not UTF-8")
	case v.kind == row.KindBinary || v.kind == row.KindString:
		return Value{kind: t.Kind, bytes: v.bytes}, nil
	}
	return stringValue([]byte(v.text())), nil
}
