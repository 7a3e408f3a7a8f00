package avrofile

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// cursor is the rest of a block. It checks the layout of values, and not their meaning.
type cursor struct{ rest []byte }

func (c *cursor) long() (int64, error) {
	v, n := binary.Varint(c.rest)
	if n <= 0 {
		return 0, errVarint
	}
	c.rest = c.rest[n:]
	return v, nil
}

// index reads the choice of a branch or symbol.
func (c *cursor) index(count int, of string) (int, error) {
	i, err := c.long()
	if err == nil && (i < 0 || i >= int64(count)) {
		return 0, fmt.Errorf("%s of %d choices has the index %d", of, count, i)
	}
	return int(i), err
}

// bytes reads a scalar that is not stored as a varint.
func (c *cursor) bytes(n *node) (v []byte, err error) {
	size := int64(n.size)
	if n.wire == wireBytes {
		if size, err = c.long(); err != nil {
			return nil, err
		}
	}
	if size < 0 || size > int64(len(c.rest)) {
		return nil, fmt.Errorf("a value claims %d bytes, and its block has %d left", size, len(c.rest))
	}
	v, c.rest = c.rest[:size], c.rest[size:]
	if n.wire == wireBoolean && v[0] > 1 {
		return nil, fmt.Errorf("a boolean is the byte %d", v[0])
	}
	return v, nil
}

// runs calls read with the count of each run of items, which Avro also calls a block.
func (c *cursor) runs(n *node, read func(count int64) error) error {
	for {
		count, err := c.long()
		if err != nil || count == 0 {
			return err
		}
		sized, size := count < 0, int64(0)
		if sized {
			count = -count
			if size, err = c.long(); err != nil {
				return err
			}
		}
		before := len(c.rest)
		if count < 0 || len(n.stored) > 0 && count > int64(before) {
			return fmt.Errorf("an array or map claims %d items, and its block has %d bytes left", uint64(count), before)
		} else if err := read(count); err != nil {
			return err
		} else if sized && size != int64(before-len(c.rest)) {
			return errors.New("the items of an array or map do not have the size that it claims")
		}
	}
}

// skip passes a value in time that goes by its bytes, whatever counts it claims.
func (c *cursor) skip(n *node) (err error) {
	switch n.wire {
	case wireLong:
		_, err = c.long()
	case wireEnum:
		_, err = c.index(len(n.symbols), "an enum")
	case wireUnion:
		var i int
		if i, err = c.index(len(n.parts), "a union"); err == nil {
			err = c.skip(n.parts[i])
		}
	case wireRecord:
		err = c.skipParts(n, 1)
	case wireList:
		err = c.runs(n, func(count int64) error { return c.skipParts(n, count) })
	default:
		_, err = c.bytes(n)
	}
	return err
}

func (c *cursor) skipParts(n *node, times int64) error {
	for ; times > 0 && len(n.stored) > 0; times-- {
		for _, part := range n.stored {
			if err := c.skip(part); err != nil {
				return err
			}
		}
	}
	return nil
}
