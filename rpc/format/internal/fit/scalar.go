package fit

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/tarnstore/tarn/log/row"
)

// The one NaN of each width that package row writes.
const nan32, nan64 = 0x7fc00000, 0x7ff8000000000000

// Scalar is a type, and the ways to append a file's value as one of that type.
type Scalar struct {
	Type      row.Type
	FromLong  func(dst []byte, v int64) ([]byte, error)
	FromBytes func(dst, v []byte) ([]byte, error)
}

func ofBytes(kind row.Kind, from func(dst, v []byte) ([]byte, error)) *Scalar {
	return &Scalar{Type: row.Type{Kind: kind}, FromBytes: from}
}

func appendSized(dst, content []byte) []byte {
	return append(binary.AppendVarint(dst, int64(len(content))), content...)
}

// Integer takes integers from least to most.
func Integer(kind row.Kind, least, most int64) *Scalar {
	t := row.Type{Kind: kind}
	return &Scalar{Type: t, FromLong: func(dst []byte, v int64) ([]byte, error) {
		if v < least || v > most {
			return nil, refuse(t, strconv.FormatInt(v, 10), fmt.Sprintf("the file's type holds only %d to %d", least, most))
		}
		return binary.AppendVarint(dst, v), nil
	}}
}

// The types without parameters.
var (
	Int    = Integer(row.KindInt, math.MinInt32, math.MaxInt32)
	BigInt = Integer(row.KindBigInt, math.MinInt64, math.MaxInt64)

	// Boolean takes one byte, which is 0 or 1.
	Boolean = ofBytes(row.KindBoolean, func(dst, v []byte) ([]byte, error) { return append(dst, v[0]), nil })

	// Float takes 2 or 4 bytes of IEEE 754, little-endian.
	Float = ofBytes(row.KindFloat, func(dst, v []byte) ([]byte, error) {
		f := float(v)
		if math.IsNaN(f) {
			return binary.LittleEndian.AppendUint32(dst, nan32), nil
		}
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(f))), nil
	})

	// Double takes 4 or 8 bytes of IEEE 754, little-endian.
	Double = ofBytes(row.KindDouble, func(dst, v []byte) ([]byte, error) {
		f := float(v)
		if math.IsNaN(f) {
			return binary.LittleEndian.AppendUint64(dst, nan64), nil
		}
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f)), nil
	})

	Binary = ofBytes(row.KindBinary, func(dst, v []byte) ([]byte, error) { return appendSized(dst, v), nil })

	String = ofBytes(row.KindString, func(dst, v []byte) ([]byte, error) {
		if !utf8.Valid(v) {
			return nil, refuse(row.Type{Kind: row.KindString}, string(v), "it is not well-formed UTF-8")
		}
		return appendSized(dst, v), nil
	})

	// UUID takes 16 bytes.
	UUID = ofBytes(row.KindString, func(dst, v []byte) ([]byte, error) {
		text := hex.AppendEncode(make([]byte, 0, 36), v[:4])
		for _, group := range [...][]byte{v[4:6], v[6:8], v[8:10], v[10:]} {
			text = hex.AppendEncode(append(text, '-'), group)
		}
		return appendSized(dst, text), nil
	})
)

func float(v []byte) float64 {
	switch len(v) {
	case 8:
		return math.Float64frombits(binary.LittleEndian.Uint64(v))
	case 4:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(v)))
	}
	return half(binary.LittleEndian.Uint16(v))
}

// half decodes a sign, 5 bits of exponent and 10 of fraction.
func half(bits uint16) float64 {
	sign, exponent, fraction := 1-2*float64(bits>>15), int(bits>>10&31), float64(bits&1023)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 31:
		return sign * math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		return math.Inf(int(sign))
	}
	return math.NaN()
}
