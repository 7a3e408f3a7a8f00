package parquet

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnstore/tarn/log/row"
)

// The footer is a format.FileMetaData. It is written and read field by field, so that only
// one row group's part of it is ever decoded.
const (
	fileVersion = 1
	createdBy   = "tarn version 1" // Java's readers warn of any other form

	pathLengthMax = 2*row.DepthMax + 1

	// Typical sizes, for Writer.Size.
	footerBytesLeast = 80
	elementBytes     = 16
	chunkBytes       = 100
)

// rowGroup is format.RowGroup without its ordinal, which would overflow in a large export.
type rowGroup struct {
	Columns       thrift.Slice[format.ColumnChunk] `thrift:"1,required"`
	UnpackedBytes int64                            `thrift:"2,required"`
	Rows          int64                            `thrift:"3,required"`
	Offset        int64                            `thrift:"5,optional"`
	PackedBytes   int64                            `thrift:"6,optional"`
}

func (w *Writer) writeFooter() {
	var buffer bytes.Buffer
	protocol := compact.NewWriter(&buffer)
	encoder := thrift.NewEncoder(protocol)
	nextField := func(t thrift.Type) { check(protocol.WriteField(thrift.Field{ID: 1, Delta: true, Type: t})) }
	put := func(t thrift.Type, v any) {
		nextField(t)
		check(encoder.Encode(v))
	}
	start := w.out.size
	root := element{Name: "schema", Children: thrift.New(int32(len(w.layout.fields)))}
	put(thrift.I32, int32(fileVersion))
	put(thrift.LIST, append([]element{root}, w.layout.elements...))
	put(thrift.I64, w.rows)
	nextField(thrift.LIST)
	check(protocol.WriteList(thrift.List{Size: int32(len(w.groups)), Type: thrift.STRUCT}))
	w.out.write(buffer.Bytes())
	for _, group := range w.groups {
		w.out.write(group)
	}

	buffer.Reset()
	put(thrift.LIST, []format.KeyValue{{Key: checksumKey, Value: digits(0)}})
	put(thrift.BINARY, createdBy)
	// Readers ignore the bounds of a column whose order is not stated.
	put(thrift.LIST, slices.Repeat([]format.ColumnOrder{{Value: &format.TypeDefinedOrder{}}}, len(w.columns)))
	check(protocol.WriteField(thrift.Field{Type: thrift.STOP}))
	size := w.out.size - start + int64(buffer.Len())
	if size > math.MaxInt32 && w.out.err == nil {
		w.out.err = errors.New("the rows are too many for one Parquet file, whose footer must be under 2 GiB")
	}
	w.out.seal(append(binary.LittleEndian.AppendUint32(buffer.Bytes(), uint32(size)), magic...))
}

// footer reads a file's metadata from front to back.
type footer struct {
	start  int64
	schema []element // without the root
	rows   int64     // in the groups not yet read
	groups int       // not yet read

	leaves int

	source   *section
	protocol *guarded
	decoder  *thrift.Decoder
}

func openFooter(file io.ReaderAt, size int64) (*footer, error) {
	end, err := verify(file, size)
	if err != nil {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(end[:]))
	f := &footer{start: size - int64(len(end)) - length}
	if f.start < int64(len(magic)) {
		return nil, damaged("its footer is longer than itself")
	}
	f.source = &section{file: file, at: f.start, end: f.start + length}
	buffered := bufio.NewReaderSize(f.source, int(min(length, 16<<10)))
	f.protocol = &guarded{protocolReader: compact.NewReader(buffered), source: buffered}
	f.decoder = thrift.NewDecoder(f.protocol)
	if err := f.readHead(); err != nil {
		return nil, f.explain(err)
	}
	f.protocol.itemsMax = max(f.leaves, pathLengthMax)
	return f, nil
}

func (f *footer) readHead() error {
	var version int32
	if err := f.readField(thrift.I32, &version); err != nil {
		return err
	}
	elements, err := f.protocol.listField()
	if err != nil {
		return err
	}
	for i := range elements {
		var e element
		if err := f.decoder.Decode(&e); err != nil {
			return err
		} else if i == 0 {
			continue
		}
		if f.schema = append(f.schema, e); e.Type.Valid {
			f.leaves++
		}
	}
	if err := f.readField(thrift.I64, &f.rows); err != nil {
		return err
	}
	f.groups, err = f.protocol.listField()
	return err
}

func (f *footer) readField(t thrift.Type, into any) error {
	if err := f.protocol.field(t); err != nil {
		return err
	}
	return f.decoder.Decode(into)
}

// nextGroup returns io.EOF after the last group.
func (f *footer) nextGroup() (*rowGroup, error) {
	if f.groups == 0 && f.rows != 0 {
		return nil, damaged("its row groups lack %d rows", f.rows)
	} else if f.groups == 0 {
		return nil, io.EOF
	}
	group := new(rowGroup)
	if err := f.decoder.Decode(group); err != nil {
		return nil, f.explain(err)
	}
	if len(group.Columns) != f.leaves || group.Rows <= 0 || group.Rows > f.rows {
		return nil, damaged("a row group claims %d columns and %d rows", len(group.Columns), group.Rows)
	}
	f.groups, f.rows = f.groups-1, f.rows-group.Rows
	return group, nil
}

func (f *footer) explain(err error) error {
	if f.source.err != nil {
		return f.source.err
	}
	return damaged("its footer is malformed: %v", err)
}
