package row

import (
	"errors"
	"fmt"
	"reflect"
)

var builderType = reflect.TypeFor[Builder]()

// Builder makes rows column by column, for a schema known only at run time. It
// reuses its buffers from row to row, and is not safe for concurrent use.
type Builder struct {
	schema  *Schema
	columns [][]byte // each encoded, or empty if not set
	spare   []byte   // takes a new value, so that a refused one changes nothing
	row     []byte
}

// NewBuilder returns a Builder with no column set.
func (s *Schema) NewBuilder() *Builder {
	return &Builder{schema: s, columns: make([][]byte, len(s.root.fields))}
}

// Set gives the named column a copy of v, which can be anything that
// [Schema.Append] takes for a column. On an error the column keeps its value.
func (b *Builder) Set(name string, v any) error {
	i, ok := b.schema.Index(name)
	if !ok {
		return errors.New(b.schema.root.unknownField(name))
	}
	return b.SetAt(i, v)
}

// SetAt is Set for the column at position i, counted from zero.
func (b *Builder) SetAt(i int, v any) error {
	if i < 0 || i >= len(b.columns) {
		return fmt.Errorf("there is no column at position %d; they run from 0 to %d", i, len(b.columns)-1)
	}
	encoded, err := b.schema.root.appendField(b.spare[:0], 0, i, reflect.ValueOf(v))
	if err != nil {
		return err
	}
	b.columns[i], b.spare = append(b.columns[i][:0], encoded...), encoded
	return nil
}

// Reset unsets every column. Without it, columns keep their values.
func (b *Builder) Reset() {
	for i := range b.columns {
		b.columns[i] = b.columns[i][:0]
	}
}

// Row returns the row built so far, with null for the columns not set. It is
// valid until the next call of Row; keep it longer with [Row.Clone].
func (b *Builder) Row() (Row, error) {
	encoded, err := b.appendRow(b.row[:0])
	if err != nil {
		return Row{}, err
	}
	b.row = encoded
	return Row{schema: b.schema, data: encoded[:len(encoded):len(encoded)]}, nil
}

func (b *Builder) appendRow(dst []byte) (_ []byte, err error) {
	start := len(dst)
	for i, field := range b.schema.root.fields {
		if len(b.columns[i]) > 0 {
			dst = append(dst, b.columns[i]...)
		} else if dst, err = field.appendNull(dst); err != nil {
			return nil, inField(err, field)
		}
		if oversized(dst, start) {
			return nil, errTooLarge
		}
	}
	return dst, nil
}

// appendAs appends the row built so far as a row of s.
func (b *Builder) appendAs(dst []byte, s *Schema) ([]byte, error) {
	if s.sharesRows(b.schema) {
		return b.appendRow(dst)
	}
	encoded, err := b.appendRow(nil)
	if err != nil {
		return nil, err
	}
	return s.appendCopy(dst, Row{schema: b.schema, data: encoded})
}
