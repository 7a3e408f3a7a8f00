package fit

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format/internal/spelling"
)

const (
	digitsMax     = 38
	longDigitsMax = 18 // the most for which some int64 has too many

	// Printing a number takes more than linear time.
	textDigitsMax = 1000
	textBytesMax  = 416 // holds textDigitsMax
)

// Decimal takes a number times 10^scale, as an integer or in big-endian two's complement.
// Above 38 digits it is a STRING. The scale must be from 0 to the precision, which is positive.
func Decimal(precision, scale int) (*Scalar, error) {
	if scale > textDigitsMax {
		return nil, fmt.Errorf("a decimal's scale of %d is over the limit of %d", scale, textDigitsMax)
	}
	t := row.Type{Kind: row.KindDecimal, Precision: precision, Scale: scale}
	s, put := &Scalar{Type: t}, exactDecimal
	if precision > digitsMax {
		s.Type, put = row.Type{Kind: row.KindString}, textDecimal
	}
	from := put(t)
	s.FromBytes = func(dst, v []byte) ([]byte, error) {
		switch v = cell.Shortest(v); {
		case len(v) == 0:
			return nil, refuse(t, "", "it has no bytes")
		case len(v) > textBytesMax:
			return nil, refuse(t, fmt.Sprintf("0x%x", v[:shownBytesMax]), fmt.Sprintf("it is over the limit of %d digits", textDigitsMax))
		}
		return from(dst, v)
	}
	bound := int64(math.Pow10(min(precision, longDigitsMax)))
	s.FromLong = func(dst []byte, v int64) ([]byte, error) {
		if precision > digitsMax || precision <= longDigitsMax && (v <= -bound || v >= bound) {
			return s.FromBytes(dst, binary.BigEndian.AppendUint64(nil, uint64(v)))
		}
		var wide [8]byte
		binary.BigEndian.PutUint64(wide[:], uint64(v))
		return appendSized(dst, cell.Shortest(wide[:])), nil
	}
	return s, nil
}

func exactDecimal(t row.Type) func(dst, v []byte) ([]byte, error) {
	bound := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(t.Precision)), nil)
	above := cell.Shortest(bound.FillBytes(make([]byte, 16)))
	below := cell.Shortest(bound.Sub(new(big.Int).Lsh(big.NewInt(1), 128), bound).FillBytes(make([]byte, 16)))
	return func(dst, v []byte) ([]byte, error) {
		limit, inside := above, -1
		if v[0] >= 0x80 {
			limit, inside = below, 1
		}
		if len(v) > len(limit) || len(v) == len(limit) && bytes.Compare(v, limit) != inside {
			return nil, refuse(t, spelling.Unscaled(v, t.Scale), fmt.Sprintf("it has more than %d digits", t.Precision))
		}
		return appendSized(dst, v), nil
	}
}

func textDecimal(t row.Type) func(dst, v []byte) ([]byte, error) {
	return func(dst, v []byte) ([]byte, error) {
		return appendSized(dst, []byte(spelling.Unscaled(v, t.Scale))), nil
	}
}

// Unsigned64 takes an integer's 64 bits as a number without a sign.
var Unsigned64 = &Scalar{
	Type: row.Type{Kind: row.KindDecimal, Precision: 20},
	FromLong: func(dst []byte, v int64) ([]byte, error) {
		var wide [9]byte
		binary.BigEndian.PutUint64(wide[1:], uint64(v))
		return appendSized(dst, cell.Shortest(wide[:])), nil
	},
}
