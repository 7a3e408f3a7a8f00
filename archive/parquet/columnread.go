package parquet

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"strings"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// peekBytes are read with a page's header. They often hold all of a small page.
const peekBytes = 4 << 10

// columnReader reads one leaf of a row group, a page at a time.
type columnReader struct {
	leaf
	file        io.ReaderAt
	stored      int   // its position among the file's leaves
	offset, end int64 // the pages not yet loaded

	page                     []byte
	repetitions, definitions []byte
	values                   []byte // the unread end of page
	at, count                int    // of the page's values and nulls
	bit                      int    // the next BOOLEAN in values[0]
}

func (c *columnReader) damaged(reason any) error {
	return damaged("column %q, before byte %d: %v", strings.Join(c.path, "."), c.offset, reason)
}

func (c *columnReader) exhausted() bool { return c.at == c.count && c.offset == c.end }

// ready makes sure that a value or null is at hand.
func (c *columnReader) ready() error {
	if c.at < c.count {
		return nil
	}
	return c.load()
}

func (c *columnReader) load() error {
	if c.offset == c.end {
		return c.damaged("it has too few values")
	} else if len(c.values) > min(c.bit, 1) {
		return c.damaged(errPage)
	}
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	header, packed, err := c.fetch(s)
	if err != nil {
		return err
	}
	if crc32.ChecksumIEEE(packed) != uint32(header.CRC) {
		return c.damaged("a page does not match its checksum")
	}
	size, count := int(header.UncompressedPageSize), int(header.DataPageHeader.V.NumValues)
	c.page, err = decompressor().DecodeAll(packed, sized(emptied(c.page, size), size)[:0])
	if err != nil || len(c.page) != size {
		return c.damaged(errPage)
	}
	if c.repetitions, c.values, err = cutLevels(c.repetitions, c.page, c.repeated, count); err != nil {
		return c.damaged(err)
	}
	if c.definitions, c.values, err = cutLevels(c.definitions, c.values, c.defined, count); err != nil {
		return c.damaged(err)
	}
	c.at, c.count, c.bit = 0, count, 0
	return nil
}

// fetch reads the next page into s.
func (c *columnReader) fetch(s *scratch) (header format.PageHeader, packed []byte, err error) {
	s.plain = sized(s.plain, int(min(peekBytes, c.end-c.offset)))
	if err := readAt(c.file, s.plain, c.offset); err != nil {
		return header, nil, err
	}
	peeked := bytes.NewReader(s.plain)
	if err := thrift.NewDecoder(&guarded{protocolReader: compact.NewReader(peeked), source: peeked}).Decode(&header); err != nil {
		return header, nil, c.damaged(err)
	}
	c.offset += int64(len(s.plain) - peeked.Len())
	size := int(header.CompressedPageSize)
	if !within(size, int(min(pageBytesMax, c.end-c.offset))) || !within(int(header.UncompressedPageSize), pageBytesMax) ||
		!within(int(header.DataPageHeader.V.NumValues), 2*pageBytesMost) {
		return header, nil, c.damaged("a page claims a size that it cannot have")
	}
	s.packed = sized(s.packed, size)
	if n := copy(s.packed, s.plain[len(s.plain)-peeked.Len():]); n < size {
		err = readAt(c.file, s.packed[n:], c.offset+int64(n))
	}
	c.offset += int64(size)
	return header, s.packed, err
}

func within(n, most int) bool { return 0 < n && n <= most }

// appendNext appends the value at hand, which must not be null.
func (c *columnReader) appendNext(dst []byte) ([]byte, error) {
	plain, ok := c.values, false
	switch {
	case c.physical == format.ByteArray:
		plain, c.values, ok = cutSized(c.values)
	case len(c.values) < max(c.width, 1):
	case c.physical == format.Boolean:
		dst = append(dst, c.values[0]>>c.bit&1)
		if c.bit++; c.bit == 8 {
			c.values, c.bit = c.values[1:], 0
		}
		c.at++
		return dst, nil
	default:
		plain, c.values, ok = c.values[:c.width], c.values[c.width:], true
	}
	if !ok {
		return nil, c.damaged(errPage)
	}
	c.at++
	return c.appendValue(dst, plain), nil
}

// nextInPlace returns the STRING or BINARY at hand without a copy, by rewriting its length.
func (c *columnReader) nextInPlace() ([]byte, error) {
	content, rest, ok := cutSized(c.values)
	if !ok {
		return nil, c.damaged(errPage)
	}
	var length [binary.MaxVarintLen64]byte
	n := binary.PutVarint(length[:], int64(len(content))) // at most lengthBytes, within pageBytesMax
	end := lengthBytes + len(content)
	value := c.values[lengthBytes-n : end : end]
	copy(value, length[:n])
	c.values = rest
	c.at++
	return value, nil
}
