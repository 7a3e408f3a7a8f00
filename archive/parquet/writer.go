package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

var errClosed = errors.New("the Parquet file is closed")

// Options says how to write a file.
type Options struct {
	// Paimon stores each Field.ID, and IDs for the parts of ARRAYs and MAPs as Paimon's Java
	// writer derives them.
	Paimon bool
}

// Writer writes one file from front to back. Until Close succeeds, what it has written is no
// Parquet file. To abandon a Writer, just drop it.
type Writer struct {
	out     output
	layout  *layout
	columns []columnWriter
	tally   tally

	groupBytesLimit int64
	groupRows       int64
	rows            int64    // in the groups that are written
	groups          [][]byte // their metadata, encoded
	footerBytes     int64    // about
	closed          bool
}

// NewWriter returns a Writer of rows of fields, whose types must be valid in a row.Schema and
// must not change while it is in use.
func NewWriter(w io.Writer, fields []row.Field, o Options) (*Writer, error) {
	if len(fields) == 0 {
		return nil, errors.New("a Parquet file needs at least one column")
	}
	names := make(map[string]bool, len(fields))
	for _, f := range fields {
		if names[f.Name] {
			return nil, fmt.Errorf("a Parquet file cannot have two columns named %q", f.Name)
		}
		names[f.Name] = true
	}
	l := newLayout(fields, o.Paimon)
	writer := &Writer{out: output{to: w}, layout: l, columns: make([]columnWriter, len(l.leaves)), groupBytesLimit: groupBytes}
	writer.tally.pageBytesLimit = min(max(pagesBytes/len(l.leaves), pageBytesLeast), pageBytesMost)
	for i := range writer.columns {
		writer.columns[i] = columnWriter{leaf: l.leaves[i], tally: &writer.tally}
	}
	writer.footerBytes = footerBytesLeast
	for _, e := range l.elements {
		writer.footerBytes += int64(elementBytes + len(e.Name))
	}
	writer.out.write([]byte(magic))
	return writer, nil
}

// Write adds a row, and keeps none of its memory. The values must have passed
// row.Schema.Check. A row that is refused for its shape leaves the file as it was.
func (w *Writer) Write(values [][]byte) error {
	if err := w.admit(values); err != nil {
		return err
	}
	for i, n := range w.layout.fields {
		w.shred(n, values[i], 0)
	}
	if w.groupRows++; w.tally.open+w.tally.group >= w.groupBytesLimit {
		w.writeGroup()
	}
	return w.out.err
}

func (w *Writer) admit(values [][]byte) error {
	switch {
	case w.out.err != nil:
		return w.out.err
	case w.closed:
		return errClosed
	case len(values) != len(w.layout.fields):
		return fmt.Errorf("the row has %d values for %d columns", len(values), len(w.layout.fields))
	}
	for i, n := range w.layout.fields {
		if len(values[i]) == 0 && (n.typ.NotNull || values[i] != nil) {
			return fmt.Errorf("column %q of type %v has no value", w.columns[n.first].path[0], n.typ)
		} else if len(values[i]) > row.SizeMax {
			return fmt.Errorf("column %q has a value of %d bytes, over the limit of %d", w.columns[n.first].path[0], len(values[i]), row.SizeMax)
		}
	}
	return nil
}

// shred deals a value out to the columns of its leaves.
func (w *Writer) shred(n *node, value []byte, repetition byte) {
	switch {
	case value == nil:
		w.addNulls(n, repetition, n.defined-1)
	case n.parts == nil:
		w.columns[n.first].add(repetition, value)
	case n.typ.Kind == row.KindStruct:
		for _, part := range n.parts {
			var field []byte
			field, value = cell.Cut(part.typ, value)
			w.shred(part, field, repetition)
		}
	case value[0] == 0: // no items
		w.addNulls(n, repetition, n.defined)
	default:
		w.shredItems(n, value, repetition)
	}
}

func (w *Writer) shredItems(n *node, value []byte, repetition byte) {
	for key, item := range cell.Items(n.typ, value) {
		if key != nil {
			w.shred(n.parts[0], key, repetition)
		}
		w.shred(n.parts[len(n.parts)-1], item, repetition)
		repetition = n.repeated
	}
}

func (w *Writer) addNulls(n *node, repetition, definition byte) {
	for i := n.first; i < n.end; i++ {
		w.columns[i].addNull(repetition, definition)
	}
}

func (w *Writer) writeGroup() {
	group := rowGroup{Columns: make([]format.ColumnChunk, len(w.columns)), Rows: w.groupRows, Offset: w.out.size}
	for i := range w.columns {
		group.Columns[i] = w.columns[i].writeChunk(&w.out)
		group.UnpackedBytes += group.Columns[i].MetaData.TotalUncompressedSize
	}
	group.PackedBytes = w.out.size - group.Offset
	w.out.flush()
	encoded := bytes.Clone(must(thrift.Marshal(&compact, &group))) // without spare capacity
	w.groups = append(w.groups, encoded)
	w.footerBytes += int64(len(encoded))
	w.rows += w.groupRows
	w.groupRows, w.tally.group, w.tally.packed = 0, 0, 0
}

// Size returns about how long the file would be if it were closed now, and after Close how
// long it is.
func (w *Writer) Size() int64 {
	if w.closed {
		return w.out.size
	}
	t := &w.tally
	size := w.out.size + t.packed + w.footerBytes
	if w.groupRows > 0 {
		size += chunkBytes * int64(len(w.columns))
	}
	if t.before == 0 {
		return size + t.open/2
	}
	return size + int64(float64(t.open)*float64(t.after)/float64(t.before))
}

// Close finishes the file, and leaves the io.Writer open. It is safe to repeat.
func (w *Writer) Close() error {
	if !w.closed && w.out.err == nil {
		if w.groupRows > 0 {
			w.writeGroup()
		}
		w.writeFooter()
		w.out.flush()
	}
	w.closed, w.columns, w.groups, w.out.waiting = true, nil, nil, nil
	return w.out.err
}
