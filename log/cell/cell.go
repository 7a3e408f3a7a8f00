// Package cell works on single values of encoded rows, without decoding them. It is not
// public API.
//
// A value here is the Avro bytes that package row describes, less the null mark. Every
// value takes at least a byte, so nil stands for null. All input must have passed
// row.Schema.Check; nothing here checks it again. Only CutOrdered takes any bytes.
package cell

import (
	"encoding/binary"
	"iter"
	"math"

	"github.com/tarnstore/tarn/log/row"
)

const markNull, markPresent = 0, 2

// Cut splits the first value, with its null mark if t has one, off data.
func Cut(t *row.Type, data []byte) (value, rest []byte) {
	if !t.NotNull {
		if data[0] == markNull {
			return nil, data[1:]
		}
		data = data[1:]
	}
	n := size(t, data)
	return data[:n:n], data[n:]
}

func size(t *row.Type, data []byte) int {
	switch t.Kind {
	case row.KindBoolean:
		return 1
	case row.KindFloat:
		return 4
	case row.KindDouble:
		return 8
	case row.KindDecimal, row.KindString, row.KindBinary:
		length, n := binary.Varint(data)
		return n + int(length)
	case row.KindArray, row.KindMap:
		return len(data) - len(walkItems(t, data, func(_, _ []byte) bool { return true }))
	case row.KindStruct:
		rest := data
		for i := range t.Fields {
			_, rest = Cut(&t.Fields[i].Type, rest)
		}
		return len(data) - len(rest)
	}
	_, n := binary.Varint(data)
	return n
}

// Split appends the values of the row or STRUCT at the start of data, which they alias.
func Split(values [][]byte, fields []row.Field, data []byte) (_ [][]byte, rest []byte) {
	for i := range fields {
		var value []byte
		value, data = Cut(&fields[i].Type, data)
		values = append(values, value)
	}
	return values, data
}

// Append reverses Cut. The value may be null only if t allows that.
func Append(dst []byte, t *row.Type, value []byte) []byte {
	switch {
	case t.NotNull:
	case value == nil:
		dst = append(dst, markNull)
	default:
		dst = append(dst, markPresent)
	}
	return append(dst, value...)
}

// Join reverses Split.
func Join(dst []byte, fields []row.Field, values [][]byte) []byte {
	for i := range fields {
		dst = Append(dst, &fields[i].Type, values[i])
	}
	return dst
}

// Zero appends a value that is not null, and so without a null mark: false, 0, the start of
// 1970, something empty, or a STRUCT whose fields are null where they may be, and else zero.
func Zero(dst []byte, t *row.Type) []byte {
	switch t.Kind {
	case row.KindFloat:
		return binary.LittleEndian.AppendUint32(dst, 0)
	case row.KindDouble:
		return binary.LittleEndian.AppendUint64(dst, 0)
	case row.KindDecimal:
		return append(binary.AppendVarint(dst, 1), 0)
	case row.KindStruct:
		for i := range t.Fields {
			if field := &t.Fields[i].Type; field.NotNull {
				dst = Zero(dst, field)
			} else {
				dst = append(dst, markNull)
			}
		}
		return dst
	}
	return append(dst, 0)
}

// Items yields the keys and values of a MAP, or nil and each element of an ARRAY.
func Items(t *row.Type, value []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) { walkItems(t, value, yield) }
}

func walkItems(t *row.Type, data []byte, yield func(key, value []byte) bool) (rest []byte) {
	for {
		count, n := binary.Varint(data)
		if data = data[n:]; count == 0 {
			return data
		} else if count < 0 {
			_, n = binary.Varint(data)
			count, data = -count, data[n:]
		}
		for range count {
			var key, value []byte
			if t.Key != nil {
				key, data = Cut(t.Key, data)
			}
			if value, data = Cut(t.Elem, data); !yield(key, value) {
				return nil
			}
		}
	}
}

// Long reads an integer, or the stored number of a DATE or timestamp.
func Long(value []byte) int64 {
	v, _ := binary.Varint(value)
	return v
}

// Float reads a FLOAT or DOUBLE.
func Float(value []byte) float64 {
	if len(value) == 4 {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(value)))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(value))
}

// Bytes returns the content of a STRING or BINARY.
func Bytes(value []byte) []byte {
	_, n := binary.Varint(value)
	return value[n:]
}

// AppendBytes reverses Bytes. A DECIMAL's content is its Shortest unscaled form.
func AppendBytes(dst, content []byte) []byte {
	return append(binary.AppendVarint(dst, int64(len(content))), content...)
}

// Unscaled returns a DECIMAL times 10^scale, in big-endian two's complement.
func Unscaled(value []byte) (wide [16]byte) {
	short := Bytes(value)
	for i := range len(wide) - len(short) {
		wide[i] = byte(int8(short[0]) >> 7)
	}
	copy(wide[len(wide)-len(short):], short)
	return wide
}

// Shortest drops the leading bytes of a two's complement number that only repeat its sign.
func Shortest(number []byte) []byte {
	for len(number) > 1 && int8(number[0]) == int8(number[1])>>7 {
		number = number[1:]
	}
	return number
}
