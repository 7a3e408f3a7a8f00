package row

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/big"
	"strconv"
	"strings"
)

const (
	decimalBytesMax = 16
	// numberTextMax is room for any Decimal, integer or float as text.
	numberTextMax = 48
)

// Decimal is an exact number of up to 38 digits, with a scale: the count of its
// digits after the point. The zero value is 0. Two Decimals are == if their
// values and their scales are; use Rat for arithmetic and ordering.
type Decimal struct {
	digits   uint128 // the absolute value times 10^scale
	scale    uint8
	negative bool // never for zero
}

// ParseDecimal reads a number such as "-4.50" or "1.2e3". The result has the
// scale that was written, less any trailing zeros that exceed 38 digits.
func ParseDecimal(s string) (Decimal, error) {
	number, ok := parseNumeral(s)
	if !ok {
		return Decimal{}, fmt.Errorf("%q is not a decimal number", shorten(s))
	}
	scale := max(0, min(number.writtenScale, decimalDigitsMax-number.wholeDigits()))
	if number.fractionDigits() > scale || number.wholeDigits() > decimalDigitsMax {
		return Decimal{}, fmt.Errorf("%q is over the limit of %d digits for a decimal", shorten(s), decimalDigitsMax)
	}
	return number.decimal(scale), nil
}

// String returns the number with all the digits of its scale, such as "4.50".
func (d Decimal) String() string { return string(d.print(make([]byte, 0, numberTextMax))) }

// Float64 returns the nearest float64.
func (d Decimal) Float64() float64 {
	f, _ := strconv.ParseFloat(d.String(), 64) // 38 digits always parse
	return f
}

// Rat returns the exact value.
func (d Decimal) Rat() *big.Rat {
	r, _ := new(big.Rat).SetString(d.String()) // as in Float64
	return r
}

// MarshalText returns what String does.
func (d Decimal) MarshalText() ([]byte, error) { return d.print(nil), nil }

// UnmarshalText reads what ParseDecimal does.
func (d *Decimal) UnmarshalText(text []byte) error {
	parsed, err := ParseDecimal(string(text))
	if err == nil {
		*d = parsed
	}
	return err
}

// MarshalJSON returns the number as a JSON string, which no reader will round.
func (d Decimal) MarshalJSON() ([]byte, error) { return append(d.print([]byte{'"'}), '"'), nil }

// UnmarshalJSON reads a JSON string or number. Null leaves d as it is.
func (d *Decimal) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	return d.UnmarshalText([]byte(strings.Trim(string(data), `"`)))
}

func (d Decimal) print(dst []byte) []byte {
	if d.negative {
		dst = append(dst, '-')
	}
	digits := d.digits.print(make([]byte, 0, numberTextMax))
	whole := len(digits) - int(d.scale)
	if whole > 0 {
		dst, digits = append(dst, digits[:whole]...), digits[whole:]
	} else {
		dst = append(dst, '0')
	}
	if d.scale > 0 {
		dst = append(dst, '.')
	}
	for range -whole {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}

// compare orders two Decimals of one scale.
func (d Decimal) compare(other Decimal) int {
	x, y := d.unscaled(), other.unscaled()
	x[0], y[0] = x[0]^0x80, y[0]^0x80 // so that negative numbers sort first
	return bytes.Compare(x[:], y[:])
}

// unscaled returns the value times 10^scale in big-endian two's complement.
func (d Decimal) unscaled() (b [decimalBytesMax]byte) {
	u := d.digits
	if d.negative {
		u = u.negated()
	}
	binary.BigEndian.PutUint64(b[:8], u.high)
	binary.BigEndian.PutUint64(b[8:], u.low)
	return b
}

// decodeDecimal reads from 1 to 16 bytes of big-endian two's complement.
func decodeDecimal(b []byte, scale int) Decimal {
	sign := uint64(int8(b[0]) >> 7)
	u := uint128{high: sign, low: sign}
	for _, c := range b {
		u = uint128{high: u.high<<8 | u.low>>56, low: u.low<<8 | uint64(c)}
	}
	if sign != 0 {
		u = u.negated()
	}
	return Decimal{digits: u, scale: uint8(scale), negative: sign != 0}
}

// putDecimal encodes d, which fits n and has its scale, in the fewest bytes.
func (n *node) putDecimal(dst []byte, d Decimal) []byte {
	unscaled := d.unscaled()
	b := unscaled[:]
	for len(b) > 1 && int8(b[0]) == int8(b[1])>>7 { // the byte only repeats the sign
		b = b[1:]
	}
	return append(n.putLong(dst, int64(len(b))), b...)
}
