package row

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"
)

const (
	int64DigitsMax = 19

	// Every NaN is stored as one of these, so that equal values have equal bytes.
	nanBits32 = 0x7fc00000
	nanBits64 = 0x7ff8000000000000

	reasonHuge = "it is too large"
	reasonTiny = "it is so small that it would become zero"
)

func (n *node) floatBits() int {
	if n.kind == KindFloat {
		return 32
	}
	return 64
}

func (n *node) reasonRange() string {
	switch {
	case n.kind.temporal():
		return "the year must be from 1 to 9999"
	case n.kind == KindDecimal:
		return fmt.Sprintf("it has too many digits before the point (at most %d)", n.typ.Precision-n.typ.Scale)
	}
	return fmt.Sprintf("it must be from %d to %d", n.least, n.most)
}

func reasonFraction(digitsMax int) string {
	return fmt.Sprintf("it has too many digits after the point (at most %d)", digitsMax)
}

// appendNumeral encodes a written number for any numeric kind.
func (n *node) appendNumeral(dst []byte, s string) ([]byte, error) {
	if n.kind.float() {
		return n.appendFloatText(dst, s)
	}
	v, ok := parseNumeral(s)
	switch {
	case !ok:
		return nil, n.refuse(s, "")
	case n.kind.integer():
		return n.appendWhole(dst, &v, s)
	case v.fractionDigits() > n.typ.Scale:
		return nil, n.refuse(s, reasonFraction(n.typ.Scale))
	case v.wholeDigits() > n.typ.Precision-n.typ.Scale:
		return nil, n.refuse(s, n.reasonRange())
	}
	return n.putDecimal(dst, v.decimal(n.typ.Scale)), nil
}

func (n *node) appendWhole(dst []byte, v *numeral, written string) ([]byte, error) {
	if v.fractionDigits() > 0 {
		return nil, n.refuse(written, "it is not a whole number")
	}
	if v.wholeDigits() <= int64DigitsMax {
		if i, ok := signed(v.negative, v.decimal(0).digits.low); ok && i >= n.least && i <= n.most {
			return n.putLong(dst, i), nil
		}
	}
	return nil, n.refuse(written, n.reasonRange())
}

// signed joins a sign and an absolute value, if an int64 can hold them.
func signed(negative bool, size uint64) (int64, bool) {
	if negative {
		return -int64(size), size <= 1<<63
	}
	return int64(size), size < 1<<63
}

func (n *node) appendFloatText(dst []byte, s string) ([]byte, error) {
	if f, ok := namedFloat(s); ok {
		return n.putFloat(dst, f), nil
	}
	// strconv alone would also take Go's hexadecimal and underscores.
	v, ok := parseNumeral(s)
	if !ok {
		return nil, n.refuse(s, "")
	}
	f, err := strconv.ParseFloat(s, n.floatBits())
	switch {
	case err != nil:
		return nil, n.refuse(s, reasonHuge)
	case f == 0 && v.count > 0:
		return nil, n.refuse(s, reasonTiny)
	}
	return n.putFloat(dst, f), nil
}

// namedFloat reads the floats that have no digits.
func namedFloat(s string) (float64, bool) {
	negative, name := cutSign(s)
	switch {
	case name == "" || digit(name[0]):
		return 0, false
	case strings.EqualFold(name, "NaN"):
		return math.NaN(), true
	case !strings.EqualFold(name, "Infinity") && !strings.EqualFold(name, "Inf"):
		return 0, false
	case negative:
		return math.Inf(-1), true
	}
	return math.Inf(1), true
}

// appendInt encodes a Go integer for any numeric kind.
func (n *node) appendInt(dst []byte, i int64) ([]byte, error) {
	switch {
	case n.kind.integer() && i >= n.least && i <= n.most:
		return n.putLong(dst, i), nil
	case n.kind.float() && !exactFloat(absolute(i), n.floatBits()):
		return nil, n.refuse(strconv.FormatInt(i, 10), "it would be rounded")
	case n.kind.float():
		return n.putFloat(dst, float64(i)), nil
	}
	return n.appendNumeral(dst, string(strconv.AppendInt(make([]byte, 0, numberTextMax), i, 10)))
}

func (n *node) appendUint(dst []byte, u uint64) ([]byte, error) {
	if u <= math.MaxInt64 {
		return n.appendInt(dst, int64(u))
	}
	written := strconv.FormatUint(u, 10)
	if n.kind.float() && !exactFloat(u, n.floatBits()) {
		return nil, n.refuse(written, "it would be rounded")
	}
	return n.appendNumeral(dst, written)
}

func absolute(i int64) uint64 {
	if i < 0 {
		return -uint64(i)
	}
	return uint64(i)
}

// exactFloat reports whether a float of this many bits holds u exactly.
func exactFloat(u uint64, floatBits int) bool {
	significant := bits.Len64(u) - bits.TrailingZeros64(u)
	return significant <= 24 || floatBits == 64 && significant <= 53
}

// appendFloat encodes a Go float of this many bits for any numeric kind. For a
// DECIMAL it stands for its shortest spelling: 0.1 is one tenth.
func (n *node) appendFloat(dst []byte, f float64, floatBits int) ([]byte, error) {
	buffer := make([]byte, 0, numberTextMax)
	switch {
	case n.kind.integer() && f == math.Trunc(f) && math.Abs(f) <= 1<<63:
		return n.appendNumeral(dst, string(strconv.AppendFloat(buffer, f, 'f', 0, 64)))
	case !n.kind.float():
		return n.appendNumeral(dst, string(printFloat(buffer, f, floatBits)))
	case n.kind == KindFloat:
		if reason := narrowingFault(f); reason != "" {
			return nil, n.refuse(string(printFloat(buffer, f, floatBits)), reason)
		}
	}
	return n.putFloat(dst, f), nil
}

// narrowingFault says why f has no near float32, or returns "" if it has one.
func narrowingFault(f float64) string {
	switch narrow := float64(float32(f)); {
	case finite(f) && !finite(narrow):
		return reasonHuge
	case f != 0 && narrow == 0:
		return reasonTiny
	}
	return ""
}

// appendDecimal encodes a Decimal for any numeric kind.
func (n *node) appendDecimal(dst []byte, d Decimal) ([]byte, error) {
	if n.kind == KindDecimal && int(d.scale) == n.typ.Scale && d.digits.less(powersOfTen[n.typ.Precision]) {
		return n.putDecimal(dst, d), nil
	}
	return n.appendNumeral(dst, string(d.print(make([]byte, 0, numberTextMax))))
}

func (n *node) putFloat(dst []byte, f float64) []byte {
	bits32, bits64 := math.Float32bits(float32(f)), math.Float64bits(f)
	if math.IsNaN(f) {
		bits32, bits64 = nanBits32, nanBits64
	}
	if n.kind == KindFloat {
		return binary.LittleEndian.AppendUint32(n.present(dst), bits32)
	}
	return binary.LittleEndian.AppendUint64(n.present(dst), bits64)
}
