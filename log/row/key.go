package row

import (
	"encoding/binary"
	"math"
)

// AppendKey appends the bytes to hash when r, a row of s, is partitioned by the
// columns at these positions. Equal values give equal bytes, however they were
// encoded. The form will never change, since rows would move if it did.
//
// A lone STRING or BINARY that is not null gives just its bytes, so that
// Kafka's partitioner agrees with ours. Otherwise each value is the byte 0 for
// null, or the byte 1 and then, with numbers in big-endian order:
//
//	BOOLEAN          the byte 0 or 1
//	integers         8 bytes, whatever the column's width
//	FLOAT, DOUBLE    the 8 bytes of the DOUBLE; -0 is 0, and NaN is 0x7ff8000000000000
//	DECIMAL(p, s)    16 bytes: the value times 10^s
//	STRING, BINARY   the length in 4 bytes, then the bytes
//	DATE, timestamps 8 bytes: microseconds since 1970
//	ARRAY            each element, then the byte 2
//	MAP              8 bytes: the sum of the 64-bit FNV-1a hashes of each key with
//	                 its value, which is the same in any order
//	STRUCT           each field
func (s *Schema) AppendKey(dst []byte, r Row, columns []int) []byte {
	fields := s.root.fields
	c, next := cursor{data: r.data}, 0
	for _, i := range columns {
		if i < next {
			c.at, next = 0, 0
		}
		c.skipAll(fields[next:i])
		field := fields[i]
		if len(columns) == 1 && (field.kind == KindString || field.kind == KindBinary) {
			if ahead := c; !ahead.null(field) {
				return append(dst, ahead.bytes()...)
			}
		}
		dst, next = field.appendKey(dst, &c), i+1
	}
	return dst
}

func (n *node) appendKey(dst []byte, c *cursor) []byte {
	const null, present, endOfArray = 0, 1, 2
	if c.null(n) {
		return append(dst, null)
	}
	dst = append(dst, present)
	switch n.kind {
	case KindArray:
		for range c.items {
			dst = n.elem.appendKey(dst, c)
		}
		return append(dst, endOfArray)
	case KindMap:
		start, sum := len(dst), uint64(0)
		for range c.items {
			dst = n.elem.appendKey(n.key.appendKey(dst[:start], c), c)
			sum += fnv1a(dst[start:])
		}
		return binary.BigEndian.AppendUint64(dst[:start], sum)
	case KindStruct:
		for _, field := range n.fields {
			dst = field.appendKey(dst, c)
		}
		return dst
	}
	return n.appendScalarKey(dst, c)
}

func (n *node) appendScalarKey(dst []byte, c *cursor) []byte {
	switch {
	case n.kind == KindBoolean:
		return append(dst, c.take(1)...)
	case n.kind.integer():
		return binary.BigEndian.AppendUint64(dst, uint64(c.long()))
	case n.kind.temporal():
		return binary.BigEndian.AppendUint64(dst, uint64(c.long()*n.tickMicros))
	case n.kind.float():
		return binary.BigEndian.AppendUint64(dst, floatKey(c.float(n)))
	case n.kind == KindDecimal:
		unscaled := c.decimal(n).unscaled()
		return append(dst, unscaled[:]...)
	}
	b := c.bytes()
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(b))), b...)
}

func floatKey(f float64) uint64 {
	switch {
	case f == 0:
		return 0
	case math.IsNaN(f):
		return nanBits64
	}
	return math.Float64bits(f)
}

func fnv1a(b []byte) uint64 {
	const offsetBasis, prime = 14695981039346656037, 1099511628211
	hash := uint64(offsetBasis)
	for _, c := range b {
		hash = (hash ^ uint64(c)) * prime
	}
	return hash
}
