package paimon

import (
	"bytes"
	"encoding/binary"
	"io"

	"github.com/tarnstore/tarn/archive/avro"
	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/log/row"
)

const (
	recordVersion         = 2
	markNull, markPresent = 0, 2
)

func required(name string, kind row.Kind, fields ...row.Field) row.Field {
	return row.Field{Name: name, Type: row.Type{Kind: kind, NotNull: true, Fields: fields}}
}

func optional(name string, kind row.Kind) row.Field {
	return row.Field{Name: name, Type: row.Type{Kind: kind}}
}

func arrayOf(f row.Field, element row.Type) row.Field {
	f.Type.Elem = &element
	return f
}

func statsField(name string) row.Field {
	return required(name, row.KindStruct,
		required("_MIN_VALUES", row.KindBinary),
		required("_MAX_VALUES", row.KindBinary),
		arrayOf(optional("_NULL_COUNTS", row.KindArray), row.Type{Kind: row.KindBigInt}))
}

// encodeRecords returns an Avro file with a record for each item.
func encodeRecords[T any](fields []row.Field, items []T, encode func([]byte, *T) []byte) ([]byte, error) {
	var file bytes.Buffer
	w, err := avro.NewWriter(&file, fields)
	if err != nil {
		return nil, err
	}
	var record []byte
	for i := range items {
		record = encode(appendLongs(record[:0], recordVersion), &items[i])
		if err := w.Append(record); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	return file.Bytes(), nil
}

func appendLongs(dst []byte, values ...int64) []byte {
	for _, v := range values {
		dst = binary.AppendVarint(dst, v)
	}
	return dst
}

// appendPresent appends numbers to fields that could be null.
func appendPresent(dst []byte, values ...int64) []byte {
	for _, v := range values {
		dst = binary.AppendVarint(append(dst, markPresent), v)
	}
	return dst
}

func appendBytes[T string | []byte](dst []byte, content T) []byte {
	return append(binary.AppendVarint(dst, int64(len(content))), content...)
}

func appendStats(dst []byte, s *Stats) []byte {
	dst = append(appendBytes(appendBytes(dst, orEmptyRow(s.Min)), orEmptyRow(s.Max)), markPresent)
	if len(s.NullCounts) > 0 {
		dst = appendLongs(dst, int64(len(s.NullCounts)))
	}
	for _, count := range s.NullCounts {
		if count == nil {
			dst = append(dst, markNull)
		} else {
			dst = appendPresent(dst, *count)
		}
	}
	return append(dst, 0)
}

// decodeRecords reverses encodeRecords.
func decodeRecords[T any](what string, file []byte, decode func(*cursor) T) ([]T, error) {
	var items []T
	for r := avro.NewReader(avro.Bytes(file), int64(len(file)), avro.Position{}); ; {
		records, count, err := r.Next()
		if err == io.EOF {
			return items, nil
		} else if err != nil {
			return nil, err
		}
		c := cursor{rest: records}
		for ; count > 0 && !c.failed; count-- {
			c.expect(recordVersion)
			items = append(items, decode(&c))
		}
		if c.failed || len(c.rest) > 0 {
			return nil, disk.Corruptf("record %d is not that of a %s", len(items), what)
		}
	}
}

// cursor reads records' fields, and copies what it returns. After a failure it yields zeros,
// so that a decoder checks only once.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) require(ok bool) bool {
	if !ok {
		c.rest, c.failed = nil, true
	}
	return ok
}

func (c *cursor) long() int64 {
	v, n := binary.Varint(c.rest)
	if c.require(n > 0) {
		c.rest = c.rest[n:]
	}
	return v
}

func (c *cursor) expect(v int64) { c.require(c.long() == v) }

// flag reads a 0 or a 1, such as a null mark.
func (c *cursor) flag() bool {
	v := c.long()
	return c.require(v == 0 || v == 1) && v == 1
}

// present reads a number that Paimon allows to be null, and Tarn always writes.
func (c *cursor) present() int64 {
	c.require(c.flag())
	return c.long()
}

// absent reads fields that Tarn always leaves null or empty.
func (c *cursor) absent(fields int) {
	for range fields {
		c.expect(0)
	}
}

// count reads the number of items that follow, each at least a byte long.
func (c *cursor) count() int {
	n := c.long()
	if !c.require(n >= 0 && n <= int64(len(c.rest))) {
		return 0
	}
	return int(n)
}

func (c *cursor) take() (content []byte) {
	n := c.count()
	content, c.rest = c.rest[:n], c.rest[n:]
	return content
}

func (c *cursor) string() string { return string(c.take()) }

// row is nil for the empty row.
func (c *cursor) row() []byte {
	if stored := c.take(); !bytes.Equal(stored, emptyRow) {
		return bytes.Clone(stored)
	}
	return nil
}

func (c *cursor) stats() Stats {
	s := Stats{Min: c.row(), Max: c.row()}
	c.require(c.flag())
	// Every column has a slot of eight bytes in the bounds.
	if n := c.count(); n > 0 && c.require(n <= len(s.Min)/8) {
		counts := make([]int64, n)
		s.NullCounts = make([]*int64, n)
		for i := range counts {
			if c.flag() {
				counts[i], s.NullCounts[i] = c.long(), &counts[i]
			}
		}
		c.expect(0)
	}
	return s
}
