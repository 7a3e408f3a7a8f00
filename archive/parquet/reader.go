package parquet

import (
	"fmt"
	"io"
	"reflect"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"

	"github.com/tarnstore/tarn/log/row"
)

// Reader returns the rows of one file in order.
type Reader struct {
	footer  *footer
	fields  []*node
	columns []columnReader
	wanted  func(bounds func(column int) (low, high []byte)) bool

	left   int64 // rows in the current group
	values [][]byte
	buffer []byte // holds the values that are not in a page
	err    error  // ends the reading
}

// Open checks a whole file, and returns a Reader of some of its columns. They are found by
// name, and must have the types they were written with. Without any, Next still counts the rows.
func Open(r io.ReaderAt, size int64, fields []row.Field) (*Reader, error) {
	f, err := openFooter(r, size)
	if err != nil {
		return nil, err
	}
	l := newLayout(fields, false)
	reader := &Reader{footer: f, fields: l.fields, columns: make([]columnReader, len(l.leaves)), values: make([][]byte, len(fields))}
	stored := make(map[string]storedField)
	for _, field := range splitFields(f.schema) {
		stored[field.elements[0].Name] = field
	}
	f.schema = nil
	for i, expected := range splitFields(l.elements) {
		found, ok := stored[fields[i].Name]
		if !ok {
			return nil, fmt.Errorf("the Parquet file has no column %q", fields[i].Name)
		} else if !slices.EqualFunc(found.elements, expected.elements, sameButForID) {
			return nil, fmt.Errorf("column %q of the Parquet file is not of type %v", fields[i].Name, fields[i].Type)
		}
		for n, j := l.fields[i], 0; n.first+j < n.end; j++ {
			reader.columns[n.first+j] = columnReader{leaf: l.leaves[n.first+j], file: r, stored: found.firstLeaf + j}
		}
	}
	return reader, nil
}

// storedField is a column's part of a file's schema.
type storedField struct {
	elements  []element
	firstLeaf int
}

func splitFields(schema []element) (fields []storedField) {
	for leaves := 0; len(schema) > 0; {
		first, end := leaves, 0
		for missing := int64(1); missing > 0 && end < len(schema); end++ {
			if missing += int64(schema[end].Children.V) - 1; schema[end].Type.Valid {
				leaves++
			}
		}
		fields, schema = append(fields, storedField{schema[:end], first}), schema[end:]
	}
	return fields
}

func sameButForID(a, b element) bool {
	logicalA, logicalB := a.Logical.Value, b.Logical.Value
	a.ID, a.Logical.Value = thrift.Null[int32]{}, nil
	b.ID, b.Logical.Value = thrift.Null[int32]{}, nil
	return a == b && reflect.DeepEqual(logicalA, logicalB)
}

// Keep has the Reader skip each row group for which wanted returns false. Call it before Next.
//
// bounds takes a position in the fields given to Open. Every value of that column in the group,
// nulls aside, lies from low to high by cell.Compare; the two need not occur. Both are nil if
// the column is nested, is all null, holds a NaN, or has no short upper bound.
func (r *Reader) Keep(wanted func(bounds func(column int) (low, high []byte)) bool) {
	r.wanted = wanted
}

// Next returns a row, which is valid until the next call, or io.EOF after the last. Once it
// has returned an error, it returns the same again.
func (r *Reader) Next() (values [][]byte, err error) {
	if r.err == nil && r.left == 0 {
		r.err = r.nextGroup()
	}
	if r.err == nil {
		r.left--
		r.err = r.assembleRow()
	}
	if r.err != nil {
		return nil, r.err
	}
	return r.values, nil
}

func (r *Reader) nextGroup() error {
	for i := range r.columns {
		if c := &r.columns[i]; !c.exhausted() {
			return c.damaged("it has too many values")
		}
	}
	group, err := r.footer.nextGroup()
	for err == nil && !r.keeps(group) {
		group, err = r.footer.nextGroup()
	}
	if err != nil {
		return err
	}
	for i := range r.columns {
		c := &r.columns[i]
		chunk := &group.Columns[c.stored].MetaData
		c.offset, c.end = chunk.DataPageOffset, chunk.DataPageOffset+chunk.TotalCompressedSize
		if c.offset < 0 || c.end < c.offset || c.end > r.footer.start {
			return c.damaged("it lies outside the file")
		}
	}
	r.left = group.Rows
	return nil
}

func (r *Reader) keeps(group *rowGroup) bool {
	return r.wanted == nil || r.wanted(func(column int) (low, high []byte) {
		if r.fields[column].parts != nil {
			return nil, nil
		}
		c := &r.columns[r.fields[column].first]
		stats := &group.Columns[c.stored].MetaData.Statistics
		return c.bound(stats.MinValue), c.bound(stats.MaxValue)
	})
}

// Close frees the Reader's memory, and leaves the io.ReaderAt open.
func (r *Reader) Close() error {
	*r = Reader{err: errClosed}
	return nil
}
