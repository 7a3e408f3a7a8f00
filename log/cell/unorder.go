package cell

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/tarnstore/tarn/log/row"
)

// The NaNs that Java writes. The ordered form does not tell one NaN from another.
const floatNaN, doubleNaN = 0x7fc00000, 0x7ff8000000000000

// CutOrdered reverses AppendOrdered for a scalar type, and returns what follows the value's form.
// The value is appended to dst, but returned without it; it is nil for null. Any input is safe:
// ok is false unless it starts with what AppendOrdered makes of a value of that kind. Whether
// the value is within the type's range, or UTF-8, is for row.Schema.Check to say.
func CutOrdered(dst []byte, t *row.Type, ordered []byte) (value, rest []byte, ok bool) {
	if t.Kind == row.KindArray || t.Kind == row.KindMap || t.Kind == row.KindStruct {
		return nil, nil, false
	}
	if !t.NotNull {
		if len(ordered) == 0 || ordered[0] > 1 {
			return nil, nil, false
		} else if ordered[0] == 0 {
			return nil, ordered[1:], true
		}
		ordered = ordered[1:]
	}
	grown, n := appendUnordered(dst, t.Kind, ordered)
	if n == 0 {
		return nil, nil, false
	}
	return grown[len(dst):], ordered[n:], true
}

// appendUnordered and its helpers also return the size of the form, or 0 if there is none.
func appendUnordered(dst []byte, kind row.Kind, ordered []byte) ([]byte, int) {
	switch kind {
	case row.KindBoolean:
		if len(ordered) == 0 || ordered[0] > 1 {
			return nil, 0
		}
		return append(dst, ordered[0]), 1
	case row.KindFloat, row.KindDouble:
		return appendUnorderedFloat(dst, kind, ordered)
	case row.KindDecimal:
		var unscaled [16]byte
		if copy(unscaled[:], ordered) < len(unscaled) {
			return nil, 0
		}
		unscaled[0] ^= 0x80
		return AppendBytes(dst, Shortest(unscaled[:])), len(unscaled)
	case row.KindString, row.KindBinary:
		return appendUnescaped(dst, ordered)
	}
	return appendUnorderedLong(dst, ordered)
}

func appendUnorderedLong(dst, ordered []byte) ([]byte, int) {
	if len(ordered) == 0 {
		return nil, 0
	}
	v := int64(int8(^ordered[0]) >> 7) // all ones if it is negative
	size := int(ordered[0]^byte(v)) - 0x80
	if size > 8 || size >= len(ordered) {
		return nil, 0
	}
	for _, b := range ordered[1 : 1+size] {
		v = v<<8 | int64(b)
	}
	var form [9]byte
	if !bytes.Equal(appendOrderedLong(form[:0], v), ordered[:1+size]) { // padded, or past 64 bits
		return nil, 0
	}
	return binary.AppendVarint(dst, v), 1 + size
}

func appendUnorderedFloat(dst []byte, kind row.Kind, ordered []byte) ([]byte, int) {
	if len(ordered) < 8 {
		return nil, 0
	}
	form := binary.BigEndian.Uint64(ordered)
	wide := form ^ (uint64(int64(^form)>>63) | 1<<63)
	f := math.Float64frombits(wide)
	narrow := math.Float32bits(float32(f))
	if math.IsNaN(f) {
		narrow, wide = floatNaN, doubleNaN
	}
	if kind == row.KindFloat {
		f, dst = float64(float32(f)), binary.LittleEndian.AppendUint32(dst, narrow)
	} else {
		dst = binary.LittleEndian.AppendUint64(dst, wide)
	}
	if orderedFloat(f) != form { // some other NaN, or too precise for a FLOAT
		return nil, 0
	}
	return dst, 8
}

func appendUnescaped(dst, ordered []byte) ([]byte, int) {
	end := bytes.Index(ordered, []byte{0, 1})
	if end < 0 {
		return nil, 0
	}
	escaped := ordered[:end]
	dst = binary.AppendVarint(dst, int64(end-bytes.Count(escaped, []byte{0})))
	for {
		plain, after, found := bytes.Cut(escaped, []byte{0})
		if dst = append(dst, plain...); !found {
			return dst, end + 2
		} else if len(after) == 0 || after[0] != 0xff {
			return nil, 0
		}
		dst, escaped = append(dst, 0), after[1:]
	}
}
