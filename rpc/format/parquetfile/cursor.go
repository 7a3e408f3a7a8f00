package parquetfile

import (
	"encoding/binary"
	"errors"
)

var errVarint = errors.New("a number is cut off or has more than 64 bits")

// windows is what the cursors of one Reader share.
type windows struct {
	size  int64
	large []byte // the latest value that no window could hold

	prefixBytes int64 // held by every prefix
}

// cursor reads a region from front to back, through a window if it is not in memory.
type cursor struct {
	rest    []byte // read and not yet taken
	from    region
	read    int64
	window  []byte
	windows *windows
}

func (w *windows) open(r region) cursor {
	return cursor{rest: r.data, from: r, read: int64(len(r.data)), windows: w}
}

func (c *cursor) position() int64 { return c.read - int64(len(c.rest)) }
func (c *cursor) left() int64     { return c.from.size - c.position() }

// remainder returns all that has not been taken.
func (c *cursor) remainder() region { return c.from.slice(c.position(), c.from.size) }

// take returns the next n bytes, which are valid until any cursor is used again. It passes more
// than a row can hold, and returns fit.ErrTooLarge.
func (c *cursor) take(n int64) ([]byte, error) {
	if n > int64(len(c.rest)) {
		if n > c.left() {
			return nil, errShort
		} else if n > c.windows.size {
			at := c.position()
			c.rest, c.read = nil, at+n
			return c.from.value(&c.windows.large, at, n)
		} else if err := c.refill(); err != nil {
			return nil, err
		}
	}
	v := c.rest[:n]
	c.rest = c.rest[n:]
	return v, nil
}

func (c *cursor) refill() error {
	at, size := c.position(), min(c.left(), c.windows.size)
	if c.window == nil {
		c.window = make([]byte, size)
	}
	c.rest, c.read = c.window[:size], at+size
	_, err := c.from.ReadAt(c.rest, at)
	return err
}

// cut passes the next n bytes without reading them.
func (c *cursor) cut(n int64) (region, error) {
	at := c.position()
	switch {
	case n < 0 || n > c.left():
		return region{}, errShort
	case n <= int64(len(c.rest)):
		c.rest = c.rest[n:]
	default:
		c.rest, c.read = nil, at+n
	}
	return c.from.slice(at, at+n), nil
}

// length reads the four bytes that precede a value, or the levels of a page.
func (c *cursor) length() (int64, error) {
	v, err := c.take(lengthBytes)
	if err != nil {
		return 0, err
	}
	return int64(binary.LittleEndian.Uint32(v)), nil
}

func (c *cursor) cutSized() (region, error) {
	n, err := c.length()
	if err != nil {
		return region{}, err
	}
	return c.cut(n)
}

func (c *cursor) uvarint() (uint64, error) {
	if len(c.rest) < binary.MaxVarintLen64 && c.read < c.from.size {
		if err := c.refill(); err != nil {
			return 0, err
		}
	}
	v, n := binary.Uvarint(c.rest)
	if n <= 0 {
		return 0, errVarint
	}
	c.rest = c.rest[n:]
	return v, nil
}

func (c *cursor) varint() (int64, error) {
	v, err := c.uvarint()
	return int64(v>>1) ^ -int64(v&1), err
}
