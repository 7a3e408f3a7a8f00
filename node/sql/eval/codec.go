package eval

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/cockroachdb/apd/v3"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// Package row stores every NaN as one of these.
const nanBits32, nanBits64 = 0x7fc00000, 0x7ff8000000000000

var twoToThe128 = new(apd.BigInt).Lsh(apd.NewBigInt(1), 128)

// decode reads a value in the form of package cell.
func decode(t *row.Type, encoded []byte) Value {
	switch {
	case encoded == nil:
		return Value{}
	case isInteger(t.Kind) || isInterval(t.Kind):
		return Value{kind: t.Kind, n: cell.Long(encoded)}
	case t.Kind == row.KindString || t.Kind == row.KindBinary:
		return Value{kind: t.Kind, bytes: cell.Bytes(encoded)}
	case isFloat(t.Kind):
		return floatValue(t.Kind, cell.Float(encoded))
	case isTemporal(t.Kind):
		return Value{kind: t.Kind, n: cell.Long(encoded) * TickMicros(t)}
	case t.Kind == row.KindBoolean:
		return Value{kind: t.Kind, n: int64(encoded[0])}
	case t.Kind == row.KindDecimal:
		return decodeDecimal(t, encoded)
	}
	return Value{kind: t.Kind, bytes: encoded}
}

func decodeDecimal(t *row.Type, encoded []byte) Value {
	wide := cell.Unscaled(encoded)
	if high, low := int64(binary.BigEndian.Uint64(wide[:])), int64(binary.BigEndian.Uint64(wide[8:])); high == low>>63 {
		return Value{kind: row.KindDecimal, scale: int32(t.Scale), n: low}
	}
	unscaled := new(apd.BigInt).SetBytes(wide[:])
	if int8(wide[0]) < 0 {
		unscaled.Sub(unscaled, twoToThe128)
	}
	return decimalValue(apd.NewWithBigInt(unscaled, int32(-t.Scale)))
}

// TickMicros returns the unit that a DATE or timestamp is stored in.
func TickMicros(t *row.Type) int64 {
	switch {
	case t.Kind == row.KindDate:
		return microsPerDay
	case t.Precision <= 3:
		return 1000
	}
	return 1
}

// appendValue appends v, which fits t, with its null mark if t has one.
func appendValue(dst []byte, t *row.Type, v Value) []byte {
	if v.IsNull() {
		return cell.Append(dst, t, nil)
	}
	return appendCell(cell.Append(dst, t, []byte{}), t, v)
}

// appendCell reverses decode. For NULL it appends nothing.
func appendCell(dst []byte, t *row.Type, v Value) []byte {
	switch {
	case v.IsNull():
		return dst
	case t.Kind == row.KindString || t.Kind == row.KindBinary:
		return append(binary.AppendVarint(dst, int64(len(v.bytes))), v.bytes...)
	case isFloat(t.Kind):
		return appendFloat(dst, t.Kind, v.float())
	case isTemporal(t.Kind):
		return binary.AppendVarint(dst, v.n/TickMicros(t))
	case t.Kind == row.KindBoolean:
		return append(dst, byte(v.n))
	case t.Kind == row.KindDecimal:
		return appendDecimal(dst, v)
	case isNested(t.Kind):
		return append(dst, v.bytes...)
	}
	return binary.AppendVarint(dst, v.n)
}

func appendFloat(dst []byte, kind row.Kind, f float64) []byte {
	bits32, bits64 := math.Float32bits(float32(f)), math.Float64bits(f)
	if math.IsNaN(f) {
		bits32, bits64 = nanBits32, nanBits64
	}
	if kind == row.KindFloat {
		return binary.LittleEndian.AppendUint32(dst, bits32)
	}
	return binary.LittleEndian.AppendUint64(dst, bits64)
}

func appendDecimal(dst []byte, v Value) []byte {
	var wide [16]byte
	switch {
	case v.big == nil:
		binary.BigEndian.PutUint64(wide[:], uint64(v.n>>63))
		binary.BigEndian.PutUint64(wide[8:], uint64(v.n))
	case v.big.Sign() < 0:
		copy(wide[:], new(apd.BigInt).Sub(twoToThe128, &v.big.Coeff).FillBytes(make([]byte, len(wide))))
	default:
		copy(wide[:], v.big.Coeff.FillBytes(make([]byte, len(wide))))
	}
	short := cell.Shortest(wide[:])
	return append(binary.AppendVarint(dst, int64(len(short))), short...)
}

// appendKey is cell.AppendOrdered under SQL's equality, in which -0 is 0.
func appendKey(dst []byte, t *row.Type, encoded []byte) []byte {
	switch {
	case encoded == nil:
	case isFloat(t.Kind) && cell.Float(encoded) == 0:
		encoded = positiveZero[:len(encoded)]
	case isNested(t.Kind):
		encoded = bytes.Clone(encoded)
		clearZeroSigns(t, encoded)
	}
	return cell.AppendOrdered(dst, t, encoded)
}

var positiveZero [8]byte

func clearZeroSigns(t *row.Type, encoded []byte) {
	switch {
	case encoded == nil:
	case isFloat(t.Kind) && cell.Float(encoded) == 0:
		clear(encoded)
	case t.Kind == row.KindStruct:
		for i := range t.Fields {
			var field []byte
			field, encoded = cell.Cut(&t.Fields[i].Type, encoded)
			clearZeroSigns(&t.Fields[i].Type, field)
		}
	case isNested(t.Kind):
		for key, element := range cell.Items(t, encoded) {
			clearZeroSigns(t.Key, key)
			clearZeroSigns(t.Elem, element)
		}
	}
}

// A collection builds an ARRAY or MAP, item by item.
type collection struct {
	t     *row.Type
	items []byte
	count int
	keys  map[string]bool
}

func (c *collection) add(element Value) error {
	c.items = appendValue(c.items, c.t.Elem, element)
	c.count++
	return checkSize(len(c.items))
}

func (c *collection) put(key, element Value) error {
	if key.IsNull() {
		return errNullKey
	}
	start := len(c.items)
	c.items = appendCell(c.items, c.t.Key, key)
	identity := string(appendKey(nil, c.t.Key, c.items[start:]))
	if c.keys[identity] {
		return repeatedKey(key)
	} else if c.keys == nil {
		c.keys = map[string]bool{}
	}
	c.keys[identity] = true
	return c.add(element)
}

func (c *collection) value() Value {
	if c.count == 0 {
		return Value{kind: c.t.Kind, bytes: []byte{0}}
	}
	return Value{kind: c.t.Kind, bytes: slices.Concat(binary.AppendVarint(nil, int64(c.count)), c.items, []byte{0})}
}
