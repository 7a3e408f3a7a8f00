package row

import (
	"math/bits"
	"strconv"
)

// uint128 holds a decimal's 38 digits without the allocations of math/big.
type uint128 struct{ high, low uint64 }

var powersOfTen = func() (powers [decimalDigitsMax + 1]uint128) {
	powers[0].low = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = powers[i-1].pushDigit(0)
	}
	return powers
}()

func (u uint128) less(v uint128) bool {
	return u.high < v.high || u.high == v.high && u.low < v.low
}

// pushDigit returns 10u + d. Callers count digits, so it cannot overflow.
func (u uint128) pushDigit(d byte) uint128 {
	high, low := bits.Mul64(u.low, 10)
	low, carry := bits.Add64(low, uint64(d), 0)
	return uint128{high: u.high*10 + high + carry, low: low}
}

// negated returns the two's complement of u.
func (u uint128) negated() uint128 {
	low, borrow := bits.Sub64(0, u.low, 0)
	return uint128{high: -u.high - borrow, low: low}
}

// print appends u, which is at most 2^127, in base ten.
func (u uint128) print(dst []byte) []byte {
	if u.high == 0 {
		return strconv.AppendUint(dst, u.low, 10)
	}
	upper, lower := bits.Div64(u.high, u.low, 1e19)
	return appendPadded(strconv.AppendUint(dst, upper, 10), lower, 19)
}

// appendPadded appends the last width digits of v.
func appendPadded(dst []byte, v uint64, width int) []byte {
	const zeros = "0000000000000000000"
	dst = append(dst, zeros[:width]...)
	for i := 1; i <= width; i++ {
		dst[len(dst)-i] += byte(v % 10)
		v /= 10
	}
	return dst
}
