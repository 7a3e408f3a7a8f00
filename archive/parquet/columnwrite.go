package parquet

import (
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnstore/tarn/log/cell"
)

// tally counts the bytes in all columns of a Writer.
type tally struct {
	open           int64 // in pages that are not yet packed
	packed         int64 // in this row group's packed pages
	group          int64 // what those held before
	before, after  int64 // packing, over the whole file
	pageBytesLimit int
}

// columnWriter gathers one leaf's pages for a row group.
type columnWriter struct {
	leaf
	tally *tally

	// The open page.
	repetitions, definitions, values []byte
	count, nulls, size               int

	pages         [][]byte // each with its header
	chunkCount    int64
	chunkUnpacked int64
	stats         stats
}

// begin adds the levels of a value or null that takes size bytes.
func (c *columnWriter) begin(repetition, definition byte, size int) {
	if c.repeated > 0 {
		size++
	}
	if c.defined > 0 {
		size++
	}
	// A large value gets a page of its own, so that a Reader holds it only with its row.
	if c.size+size > c.tally.pageBytesLimit && (repetition == 0 || c.size >= 2*c.tally.pageBytesLimit) {
		c.pack()
	}
	if c.repeated > 0 {
		c.repetitions = append(c.repetitions, repetition)
	}
	if c.defined > 0 {
		c.definitions = append(c.definitions, definition)
	}
	c.count++
	c.size += size
	c.tally.open += int64(size)
}

func (c *columnWriter) addNull(repetition, definition byte) {
	c.begin(repetition, definition, 0)
	c.nulls++
}

func (c *columnWriter) add(repetition byte, value []byte) {
	switch c.physical {
	case format.Boolean:
		c.begin(repetition, c.defined, 1)
		bit := (c.count - c.nulls - 1) % 8
		if bit == 0 {
			c.values = append(c.values, 0)
		}
		c.values[len(c.values)-1] |= value[0] << bit
		c.stats.addLong(int64(value[0]))
	case format.Int32, format.Int64:
		c.begin(repetition, c.defined, c.width)
		v := c.long(value)
		c.values = c.appendLong(c.values, v)
		c.stats.addLong(v)
	case format.Float, format.Double:
		c.begin(repetition, c.defined, c.width)
		c.values = append(c.values, value...)
		c.stats.addFloat(cell.Float(value))
	case format.FixedLenByteArray:
		c.begin(repetition, c.defined, c.width)
		wide := cell.Unscaled(value)
		c.values = append(c.values, wide[len(wide)-c.width:]...)
		c.stats.addSigned(wide[len(wide)-c.width:])
	default:
		content := cell.Bytes(value)
		c.begin(repetition, c.defined, lengthBytes+len(content))
		c.values = append(binary.LittleEndian.AppendUint32(c.values, uint32(len(content))), content...)
		c.stats.addBytes(content)
	}
}

// pack compresses the open page, if it holds anything.
func (c *columnWriter) pack() {
	if c.count == 0 {
		return
	}
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	s.plain = s.appendLevels(s.plain[:0], c.repetitions, c.repeated)
	s.plain = append(s.appendLevels(s.plain, c.definitions, c.defined), c.values...)
	s.packed = compressor().EncodeAll(s.plain, s.packed[:0])
	s.header.Reset()
	check(thrift.NewEncoder(compact.NewWriter(&s.header)).Encode(&format.PageHeader{
		Type:                 format.DataPage,
		UncompressedPageSize: int32(len(s.plain)),
		CompressedPageSize:   int32(len(s.packed)),
		CRC:                  int32(crc32.ChecksumIEEE(s.packed)),
		DataPageHeader: thrift.New(format.DataPageHeader{
			NumValues:               int32(c.count),
			Encoding:                format.Plain,
			DefinitionLevelEncoding: format.RLE,
			RepetitionLevelEncoding: format.RLE,
			Statistics:              format.Statistics{NullCount: int64(c.nulls)},
		}),
	}))
	page := slices.Concat(s.header.Bytes(), s.packed)
	c.pages = append(c.pages, page)
	c.chunkCount += int64(c.count)
	c.chunkUnpacked += int64(s.header.Len() + len(s.plain))
	c.stats.nulls += int64(c.nulls)

	t := c.tally
	t.open, t.group, t.before = t.open-int64(c.size), t.group+int64(c.size), t.before+int64(c.size)
	t.packed, t.after = t.packed+int64(len(page)), t.after+int64(len(page))
	c.repetitions = emptied(c.repetitions, t.pageBytesLimit)
	c.definitions = emptied(c.definitions, t.pageBytesLimit)
	c.values = emptied(c.values, t.pageBytesLimit)
	c.count, c.nulls, c.size = 0, 0, 0
}

var encodings = []format.Encoding{format.Plain, format.RLE}

// writeChunk writes the column's part of a row group, and describes it.
func (c *columnWriter) writeChunk(out *output) format.ColumnChunk {
	c.pack()
	start := out.size
	for _, page := range c.pages {
		out.write(page)
	}
	chunk := format.ColumnChunk{MetaData: format.ColumnMetaData{
		Type:                  c.physical,
		Encoding:              encodings,
		PathInSchema:          c.path,
		Codec:                 format.Zstd,
		NumValues:             c.chunkCount,
		TotalUncompressedSize: c.chunkUnpacked,
		TotalCompressedSize:   out.size - start,
		DataPageOffset:        start,
		Statistics:            c.stats.take(&c.leaf),
	}}
	c.pages, c.chunkCount, c.chunkUnpacked = nil, 0, 0
	return chunk
}
