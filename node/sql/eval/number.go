package eval

import (
	"math"
	"strconv"

	"github.com/cockroachdb/apd/v3"

	"github.com/tarnstore/tarn/log/row"
)

// These leave room for any DOUBLE, and bound the cost of a number.
const (
	numeralBytesMax = 1200
	exponentMax     = 400
)

func parseNumeral(s string) (*apd.Decimal, bool) {
	if len(s) > numeralBytesMax {
		return nil, false
	}
	digits, _, err := apd.NewFromString(s)
	if err != nil || digits.Form != apd.Finite || digits.Coeff.Sign() < 0 {
		return nil, false
	}
	magnitude := wholeDigits(digits)
	return digits, -exponentMax <= magnitude && magnitude <= exponentMax
}

// convertNumber returns the number v as one of type t. Only if lossy may an exact type drop
// digits after the point, as Spark's CAST does, or a float become zero.
func convertNumber(v Value, t *row.Type, lossy bool) (Value, error) {
	if isFloat(t.Kind) {
		return convertToFloat(v, t, lossy)
	}
	digits, finite := v.exact()
	if !finite {
		return Value{}, misfit(v, t, "")
	}
	rounding := apd.RoundDown
	if t.Kind == row.KindDecimal {
		rounding = apd.RoundHalfUp
	}
	scaled, dropped := roundDecimal(digits, int32(t.Scale), rounding)
	converted, fits := narrowed(scaled, t)
	switch {
	case !fits:
		return Value{}, misfit(v, t, outOfRange)
	case dropped && !lossy:
		return Value{}, misfit(v, t, tooPrecise)
	}
	return converted, nil
}

// exact returns any finite number as an exact one. A whole float that BIGINT could hold
// keeps every digit; others get the fewest that read back.
func (v Value) exact() (_ Value, finite bool) {
	if !isFloat(v.kind) {
		return v, true
	}
	switch f := v.float(); {
	case v.big != nil:
		return decimalValue(v.big), true
	case !isFinite(f):
		return Value{}, false
	case f == math.Trunc(f) && math.MinInt64 <= f && f < math.MaxInt64:
		return bigintValue(int64(f)), true
	default:
		digits, _ := parseNumeral(strconv.FormatFloat(f, 'e', -1, floatBits(v.kind)))
		return decimalValue(digits), true
	}
}

func convertToFloat(v Value, t *row.Type, lossy bool) (Value, error) {
	f := v.float()
	wasZero, wasFinite := f == 0, !isFloat(v.kind) || isFinite(f)
	if v.big != nil || t.Kind == row.KindFloat && !isFloat(v.kind) {
		f, wasZero = parseFloat(v.decimal(), t.Kind), v.decimal().IsZero()
	}
	converted := floatValue(t.Kind, f)
	switch f = converted.float(); {
	case wasFinite && !isFinite(f):
		return Value{}, misfit(v, t, outOfRange)
	case f == 0 && !wasZero && !lossy:
		return Value{}, misfit(v, t, tooPrecise)
	}
	return converted, nil
}

// parseFloat rounds once, to the right size. Its one error, overflow, gives an infinity.
func parseFloat(d *apd.Decimal, kind row.Kind) float64 {
	f, _ := strconv.ParseFloat(d.String(), floatBits(kind))
	return f
}

func floatBits(kind row.Kind) int {
	if kind == row.KindFloat {
		return 32
	}
	return 64
}
