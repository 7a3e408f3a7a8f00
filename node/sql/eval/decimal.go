package eval

import (
	"cmp"
	"math"
	"math/bits"

	"github.com/cockroachdb/apd/v3"

	"github.com/tarnstore/tarn/log/row"
)

// Exact numbers that fit an int64 are worked on as one. The rest go through apd.

var powersOfTen = func() (powers [19]int64) {
	for i := range powers {
		powers[i] = int64(math.Pow10(i))
	}
	return powers
}()

func bigPowerOfTen(exponent int32) *apd.BigInt {
	return new(apd.BigInt).Exp(apd.NewBigInt(10), apd.NewBigInt(int64(exponent)), nil)
}

// decimalValue takes d over. Zero keeps its sign, which matters if it is stored as a float.
func decimalValue(d *apd.Decimal) Value {
	if d.Exponent > 0 {
		d = &apd.Decimal{Negative: d.Negative, Coeff: *new(apd.BigInt).Mul(&d.Coeff, bigPowerOfTen(d.Exponent))}
	}
	v := Value{kind: row.KindDecimal, scale: -d.Exponent}
	var unscaled apd.BigInt
	if unscaled.Set(&d.Coeff); d.Negative && !d.IsZero() {
		unscaled.Neg(&unscaled)
	}
	if unscaled.IsInt64() && (!d.Negative || !d.IsZero()) {
		v.n = unscaled.Int64()
	} else {
		v.big = d
	}
	return v
}

// decimal returns an exact number, which the caller must not change.
func (v Value) decimal() *apd.Decimal {
	if v.big != nil {
		return v.big
	}
	return apd.NewWithBigInt(apd.NewBigInt(v.n), -v.scale)
}

// wholeDigits counts the digits before the point. It is negative for a number with zeros
// right after the point.
func wholeDigits(d *apd.Decimal) int { return int(d.NumDigits()) + int(d.Exponent) }

// unscaledAt returns the exact number v times 10^scale, if that is a whole int64.
func (v Value) unscaledAt(scale int32) (int64, bool) {
	shift := int(scale - v.scale)
	if v.big != nil || shift < 0 || shift >= len(powersOfTen) {
		return 0, false
	}
	return multiplyInt64(v.n, powersOfTen[shift])
}

// aligned returns two exact numbers at the larger of their scales, if both then fit.
func aligned(a, b Value) (x, y int64, ok bool) {
	scale := max(a.scale, b.scale)
	x, xFits := a.unscaledAt(scale)
	y, yFits := b.unscaledAt(scale)
	return x, y, xFits && yFits
}

func compareExact(a, b Value) int {
	if x, y, ok := aligned(a, b); ok {
		return cmp.Compare(x, y)
	}
	return a.decimal().Cmp(b.decimal())
}

func addInt64(a, b int64) (int64, bool)      { return a + b, a+b > a == (b > 0) }
func subtractInt64(a, b int64) (int64, bool) { return a - b, a-b < a == (b > 0) }

func multiplyInt64(a, b int64) (int64, bool) {
	high, low := bits.Mul64(uint64(a), uint64(b))
	return int64(low), int64(high)-(a>>63&b)-(b>>63&a) == int64(low)>>63
}

// roundDecimal gives the exact number v this many digits after the point. With fewer than
// none it rounds to tens, hundreds and so on.
func roundDecimal(v Value, scale int32, rounding apd.Rounder) (_ Value, dropped bool) {
	if n, ok := v.unscaledAt(scale); ok {
		return Value{kind: row.KindDecimal, scale: scale, n: n}, false
	}
	d, rounded := v.decimal(), &apd.Decimal{Exponent: -scale}
	if shift := scale + d.Exponent; shift >= 0 {
		rounded.Coeff.Mul(&d.Coeff, bigPowerOfTen(shift))
	} else {
		var rest apd.BigInt
		unit := bigPowerOfTen(-shift)
		rounded.Coeff.QuoRem(&d.Coeff, unit, &rest)
		dropped = rest.Sign() != 0
		if dropped && rounding.ShouldAddOne(&rounded.Coeff, d.Negative, rest.Lsh(&rest, 1).Cmp(unit)) {
			rounded.Coeff.Add(&rounded.Coeff, apd.NewBigInt(1))
		}
	}
	rounded.Negative = d.Negative && !rounded.IsZero()
	return decimalValue(rounded), dropped
}

// narrowed returns v, which has the scale of the exact type t, as a value of t.
func narrowed(v Value, t *row.Type) (_ Value, fits bool) {
	switch v.kind = t.Kind; {
	case isInteger(t.Kind):
		return v, v.big == nil && fitsInteger(v.n, t.Kind)
	case v.big != nil:
		return v, int(v.big.NumDigits()) <= t.Precision
	}
	return v, t.Precision >= len(powersOfTen) || -powersOfTen[t.Precision] < v.n && v.n < powersOfTen[t.Precision]
}

// roundedTo returns the result of a computation as a value of the exact type t.
func roundedTo(v Value, t *row.Type) (Value, error) {
	v, _ = roundDecimal(v, int32(t.Scale), apd.RoundHalfUp)
	if v, fits := narrowed(v, t); fits {
		return v, nil
	}
	return Value{}, overflow(t.Kind)
}
