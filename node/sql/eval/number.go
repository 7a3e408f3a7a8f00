package eval

import (
	"math"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

const (
	decimalDigitsMax = 38

	// These leave room for any DOUBLE, and bound the cost of a number.
	numeralBytesMax = 1200
	exponentMax     = 400
)

var integerMax = map[row.Kind]int64{
	row.KindTinyInt:  math.MaxInt8,
	row.KindSmallInt: math.MaxInt16,
	row.KindInt:      math.MaxInt32,
	row.KindBigInt:   math.MaxInt64,
}

// An exact is a number with all its digits. Its kind is an integer's, DECIMAL,
// or DOUBLE for a literal with an exponent. Zero keeps the sign it was written
// with, which matters if it is stored as a float.
type exact struct {
	kind   row.Kind
	digits *apd.Decimal
}

// A float is a FLOAT or DOUBLE.
type float struct {
	kind   row.Kind
	number float64
}

func numberLiteral(e *syntax.Number) (any, error) {
	numeral, kind := e.Split()
	digits, ok := parseNumeral(numeral)
	if !ok || kind == row.KindDecimal && max(wholeDigits(digits), int(-digits.Exponent)) > decimalDigitsMax {
		return nil, syntax.Errorf(e.Pos, "the number %s is out of range", syntax.Excerpt(e.Text))
	}
	switch {
	case kind == row.KindDecimal:
	case kind != 0:
		return convertNumber(value{e.Pos, exact{row.KindDecimal, digits}}, row.Type{Kind: kind}, false)
	case strings.ContainsAny(numeral, "eE"):
		kind = row.KindDouble
	case !strings.Contains(numeral, ".") && fitsInteger(digits, row.KindBigInt):
		kind = row.KindBigInt
	default:
		kind = row.KindDecimal
	}
	return exact{kind, digits}, nil
}

func parseNumeral(s string) (*apd.Decimal, bool) {
	if len(s) > numeralBytesMax {
		return nil, false
	}
	digits, _, err := apd.NewFromString(s)
	if err != nil || digits.Form != apd.Finite {
		return nil, false
	}
	magnitude := wholeDigits(digits)
	return digits, -exponentMax <= magnitude && magnitude <= exponentMax
}

// wholeDigits counts the digits before the point. It is negative for a number
// with zeros right after the point.
func wholeDigits(d *apd.Decimal) int { return int(d.NumDigits()) + int(d.Exponent) }

func fitsInteger(d *apd.Decimal, kind row.Kind) bool {
	n, err := d.Int64()
	return err == nil && -integerMax[kind]-1 <= n && n <= integerMax[kind]
}

// convertNumber returns v as an exact or float of the numeric type t. Only if
// lossy may an exact type drop digits after the point, or a float become zero.
func convertNumber(v value, t row.Type, lossy bool) (any, error) {
	if isFloat(t.Kind) {
		return convertToFloat(v, t, lossy)
	}
	var digits *apd.Decimal
	switch n := v.data.(type) {
	case exact:
		digits = n.digits
	case float:
		digits = n.digits()
	}
	if digits == nil {
		return nil, v.misfit(t, "")
	}
	scaled, dropped := rescale(digits, t)
	switch {
	case scaled == nil:
		return nil, v.misfit(t, outOfRange)
	case dropped && !lossy:
		return nil, v.misfit(t, tooPrecise)
	}
	return exact{t.Kind, scaled}, nil
}

// rescale gives d the scale of the integer or DECIMAL type t, rounding as
// Spark's CAST does. The result is nil if it is out of t's range.
func rescale(d *apd.Decimal, t row.Type) (scaled *apd.Decimal, dropped bool) {
	context := apd.BaseContext.WithPrecision(decimalDigitsMax)
	context.Rounding = apd.RoundDown
	if t.Kind == row.KindDecimal {
		context.Precision, context.Rounding = uint32(t.Precision), apd.RoundHalfUp
	}
	scaled = apd.New(0, int32(-t.Scale))
	if d.IsZero() {
		return scaled, false
	}
	condition, err := context.Quantize(scaled, d, scaled.Exponent)
	if err != nil || isInteger(t.Kind) && !fitsInteger(scaled, t.Kind) {
		return nil, false
	}
	scaled.Negative = scaled.Negative && !scaled.IsZero()
	return scaled, condition.Inexact()
}

func convertToFloat(v value, t row.Type, lossy bool) (any, error) {
	var number float64
	var wasZero, wasInfinite bool
	switch n := v.data.(type) {
	case exact:
		// Parsing rounds once, to the right size. Its one error, overflow, gives an infinity.
		number, _ = strconv.ParseFloat(n.digits.String(), floatBits(t.Kind))
		wasZero = n.digits.IsZero()
	case float:
		number = roundTo(t.Kind, n.number)
		wasZero, wasInfinite = n.number == 0, math.IsInf(n.number, 0)
	default:
		return nil, v.misfit(t, "")
	}
	switch {
	case math.IsInf(number, 0) && !wasInfinite:
		return nil, v.misfit(t, outOfRange)
	case number == 0 && !wasZero && !lossy:
		return nil, v.misfit(t, tooPrecise)
	}
	return float{t.Kind, number}, nil
}

func floatBits(kind row.Kind) int {
	if kind == row.KindFloat {
		return 32
	}
	return 64
}

func roundTo(kind row.Kind, number float64) float64 {
	if kind == row.KindFloat {
		return float64(float32(number))
	}
	return number
}

// digits returns f as a decimal, or nil if it is NaN or infinite. A whole number
// that BIGINT could hold keeps every digit; others get the fewest that read back.
func (f float) digits() *apd.Decimal {
	if f.number == math.Trunc(f.number) && math.MinInt64 <= f.number && f.number < math.MaxInt64 {
		return apd.New(int64(f.number), 0)
	}
	digits, ok := parseNumeral(strconv.FormatFloat(f.number, 'e', -1, floatBits(f.kind)))
	if !ok {
		return nil
	}
	return digits
}

func (e exact) String() string {
	if e.kind == row.KindDouble {
		if number, err := e.digits.Float64(); err == nil && number != 0 {
			return float{e.kind, number}.String()
		}
		return e.digits.String()
	}
	if e.digits.IsZero() {
		return strings.TrimPrefix(e.digits.Text('f'), "-")
	}
	return e.digits.Text('f')
}

// String spells f as Spark does: 1.0, 1.5E10 or Infinity.
func (f float) String() string {
	format, size := byte('f'), math.Abs(f.number)
	switch {
	case math.IsNaN(size):
		return "NaN"
	case math.IsInf(f.number, 1):
		return "Infinity"
	case math.IsInf(f.number, -1):
		return "-Infinity"
	case size >= 1e7 || size < 1e-3 && size != 0:
		format = 'E'
	}
	text, exponent, scientific := strings.Cut(strconv.FormatFloat(f.number, format, -1, floatBits(f.kind)), "E")
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	if scientific {
		power, _ := strconv.Atoi(exponent) // only to shed the plus sign and leading zero
		text += "E" + strconv.Itoa(power)
	}
	return text
}
