package row

import (
	"encoding/binary"
	"math"
)

// cursor reads through bytes that have been checked, so it cannot fail.
type cursor struct {
	data []byte
	at   int
}

// null reads the mark before a value, if it has one, and reports a null.
func (c *cursor) null(n *node) bool {
	return n.nullable && c.take(1)[0] == markNull
}

func (c *cursor) take(size int) []byte {
	c.at += size
	return c.data[c.at-size : c.at]
}

func (c *cursor) bool() bool { return c.take(1)[0] == 1 }

func (c *cursor) long() (v int64) {
	v, c.at = readVarint(c.data, c.at)
	return v
}

func (c *cursor) bytes() []byte { return c.take(int(c.long())) }

func (c *cursor) float(n *node) float64 {
	if n.kind == KindFloat {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(c.take(4))))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(c.take(8)))
}

func (c *cursor) decimal(n *node) Decimal { return decodeDecimal(c.bytes(), n.typ.Scale) }

// items counts through an ARRAY's or MAP's items; the loop's body reads each.
func (c *cursor) items(yield func(int) bool) {
	for index := 0; ; {
		var count int64
		if count, _, c.at = readBlockHeader(c.data, c.at); count == 0 {
			return
		}
		for range count {
			if !yield(index) {
				return
			}
			index++
		}
	}
}

func (c *cursor) skip(n *node) {
	if c.null(n) {
		return
	}
	switch n.kind {
	case KindBoolean:
		c.at++
	case KindFloat, KindDouble:
		c.at += n.floatBits() / 8
	case KindDecimal, KindString, KindBinary:
		c.bytes()
	case KindArray, KindMap:
		for range c.items {
			if n.key != nil {
				c.skip(n.key)
			}
			c.skip(n.elem)
		}
	case KindStruct:
		c.skipAll(n.fields)
	default:
		c.long()
	}
}

func (c *cursor) skipAll(fields []*node) {
	for _, field := range fields {
		c.skip(field)
	}
}
