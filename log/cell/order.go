package cell

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/tarnstore/tarn/log/row"
)

// AppendOrdered appends a form of a value that sorts as the values do, and of which no
// other value's form is a prefix. Equal values give equal bytes, however they were encoded.
// Tables store keys in this form, so it never changes.
//
// A nullable value starts with 0 for null, or else 1. Numbers are big-endian:
//
//	BOOLEAN               0 or 1
//	integers, DATE, times 0x80 plus the count of bytes that follow, then those; for a negative
//	                      number, 0x7f less the count. Leading 0 or 0xff bytes are left out
//	FLOAT, DOUBLE         the DOUBLE's bits with the sign flipped, or all flipped if negative,
//	                      so -0 is below 0; every NaN is one value, the greatest
//	DECIMAL               16 bytes of the unscaled value, with the sign flipped
//	STRING, BINARY        the bytes, with 0 written as 0 0xff, and then 0 1
//	ARRAY, MAP            1 before each element or entry, and then 0; entries by ascending key
//	STRUCT                each field
func AppendOrdered(dst []byte, t *row.Type, value []byte) []byte {
	if value == nil {
		return append(dst, 0)
	} else if !t.NotNull {
		dst = append(dst, 1)
	}
	switch t.Kind {
	case row.KindBoolean:
		return append(dst, value[0])
	case row.KindFloat, row.KindDouble:
		return binary.BigEndian.AppendUint64(dst, orderedFloat(Float(value)))
	case row.KindDecimal:
		unscaled := orderedDecimal(value)
		return append(dst, unscaled[:]...)
	case row.KindString, row.KindBinary:
		return appendEscaped(dst, Bytes(value))
	case row.KindArray:
		for _, element := range Items(t, value) {
			dst = AppendOrdered(append(dst, 1), t.Elem, element)
		}
		return append(dst, 0)
	case row.KindMap:
		return appendOrderedMap(dst, t, value)
	case row.KindStruct:
		for i := range t.Fields {
			var field []byte
			field, value = Cut(&t.Fields[i].Type, value)
			dst = AppendOrdered(dst, &t.Fields[i].Type, field)
		}
		return dst
	}
	return appendOrderedLong(dst, Long(value))
}

func appendOrderedLong(dst []byte, v int64) []byte {
	size := 0
	for magnitude := uint64(v ^ v>>63); magnitude > 0; magnitude >>= 8 {
		size++
	}
	dst = append(dst, byte(0x80+size)^byte(v>>63))
	for size--; size >= 0; size-- {
		dst = append(dst, byte(v>>(8*size)))
	}
	return dst
}

func orderedFloat(f float64) uint64 {
	if math.IsNaN(f) {
		return math.MaxUint64
	}
	bits := math.Float64bits(f)
	return bits ^ (uint64(int64(bits)>>63) | 1<<63)
}

func orderedDecimal(value []byte) [16]byte {
	unscaled := Unscaled(value)
	unscaled[0] ^= 0x80
	return unscaled
}

func appendEscaped(dst, data []byte) []byte {
	for {
		zero := bytes.IndexByte(data, 0)
		if zero < 0 {
			return append(append(dst, data...), 0, 1)
		}
		dst, data = append(append(dst, data[:zero+1]...), 0xff), data[zero+1:]
	}
}

func appendOrderedMap(dst []byte, t *row.Type, value []byte) []byte {
	var entries [][]byte
	for key, value := range Items(t, value) {
		entries = append(entries, AppendOrdered(AppendOrdered([]byte{1}, t.Key, key), t.Elem, value))
	}
	slices.SortFunc(entries, bytes.Compare)
	for _, entry := range entries {
		dst = append(dst, entry...)
	}
	return append(dst, 0)
}

// Compare orders two values of one type as AppendOrdered does; null is the least.
func Compare(t *row.Type, a, b []byte) int {
	if a == nil || b == nil {
		return cmp.Compare(len(a), len(b))
	}
	switch t.Kind {
	case row.KindBoolean:
		return cmp.Compare(a[0], b[0])
	case row.KindFloat, row.KindDouble:
		return cmp.Compare(orderedFloat(Float(a)), orderedFloat(Float(b)))
	case row.KindDecimal:
		x, y := orderedDecimal(a), orderedDecimal(b)
		return bytes.Compare(x[:], y[:])
	case row.KindString, row.KindBinary:
		return bytes.Compare(Bytes(a), Bytes(b))
	case row.KindArray, row.KindMap, row.KindStruct:
		if bytes.Equal(a, b) {
			return 0
		}
		return bytes.Compare(AppendOrdered(nil, t, a), AppendOrdered(nil, t, b))
	}
	return cmp.Compare(Long(a), Long(b))
}
