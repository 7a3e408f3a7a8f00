package row

import (
	"bytes"
	"errors"
)

var errZeroRow = errors.New("the Row is empty: it did not come from a read or a Builder")

// Row is one encoded row and its schema. It is a small value that refers to
// the bytes it was made from, and is valid for as long as they are unchanged.
// The zero Row has no schema and no columns.
type Row struct {
	schema *Schema
	data   []byte
}

// MapEntry is one key of a MAP with its value. A list of them keeps the map's
// order, and allows keys that a Go map does not.
type MapEntry struct{ Key, Value any }

// Schema returns the row's schema.
func (r Row) Schema() *Schema { return r.schema }

// Bytes returns the encoded row. The caller must not change it.
func (r Row) Bytes() []byte { return r.data }

// Clone returns a copy of the row that stays valid when the buffer it came
// from is used again.
func (r Row) Clone() Row { return Row{schema: r.schema, data: bytes.Clone(r.data)} }

// Values returns the row's columns in order, as the Go values that the package
// comment lists, and nil for null. They share no memory with the row.
func (r Row) Values() []any {
	if r.schema == nil {
		return nil
	}
	d := decoder{cursor: cursor{data: r.data}}
	values := make([]any, len(r.schema.root.fields))
	for i, field := range r.schema.root.fields {
		values[i] = d.value(field)
	}
	return values
}

// Get returns one column as Values would. The name's case is ignored.
func (r Row) Get(name string) (any, error) {
	if r.schema == nil {
		return nil, errZeroRow
	}
	root := r.schema.root
	i, ok := root.find(name)
	if !ok {
		return nil, errors.New(root.unknownField(name))
	}
	d := decoder{cursor: cursor{data: r.data}}
	d.skipAll(root.fields[:i])
	return d.value(root.fields[i]), nil
}

// decoder turns checked bytes into Go values.
type decoder struct {
	cursor
	// timesAsText is for values that will be encoded again, where a time.Time
	// would be truncated in silence.
	timesAsText bool
}

func (d *decoder) value(n *node) any {
	if d.null(n) {
		return nil
	}
	switch n.kind {
	case KindArray:
		elements := []any{}
		for range d.items {
			elements = append(elements, d.value(n.elem))
		}
		return elements
	case KindMap:
		return d.entries(n)
	case KindStruct:
		fields := make(map[string]any, len(n.fields))
		for _, field := range n.fields {
			fields[field.name] = d.value(field)
		}
		return fields
	}
	return d.scalar(n)
}

func (d *decoder) entries(n *node) []MapEntry {
	entries := []MapEntry{}
	for range d.items {
		entries = append(entries, MapEntry{Key: d.value(n.key), Value: d.value(n.elem)})
	}
	return entries
}

func (d *decoder) scalar(n *node) any {
	switch n.kind {
	case KindBoolean:
		return d.bool()
	case KindTinyInt:
		return int8(d.long())
	case KindSmallInt:
		return int16(d.long())
	case KindInt:
		return int32(d.long())
	case KindBigInt:
		return d.long()
	case KindFloat:
		return float32(d.float(n))
	case KindDouble:
		return d.float(n)
	case KindDecimal:
		return d.decimal(n)
	case KindString:
		return string(d.bytes())
	case KindBinary:
		return bytes.Clone(d.bytes())
	}
	if d.timesAsText {
		return Text(n.printTime(nil, d.long()))
	}
	return n.time(d.long())
}
