package evolve

import (
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

const markNull, markPresent = 0, 2

// Converter turns rows of one schema into rows of another. It is immutable and safe for
// concurrent use.
type Converter struct{ root *plan }

// plan converts the values of one type.
type plan struct {
	from, to *row.Type
	bare     row.Type // from, as NOT NULL
	path     string
	same     bool // a value keeps its bytes, its null mark aside
	narrows  bool // it goes back to an earlier schema, and so may fail
	elem     *plan
	fields   []source // of a STRUCT: one for each of to's
}

// source is where a field's value comes from. A new field has no plan.
type source struct {
	*plan
	position int
}

// New matches fields by ID at every depth: new ones are null, dropped ones vanish, and types
// widen. It refuses if to cannot hold every row of from. It keeps both slices.
func New(from, to []row.Field) (*Converter, error) {
	root, err := newPlan(rowType(from), rowType(to), "")
	if err != nil {
		return nil, err
	}
	return &Converter{root}, nil
}

func rowType(fields []row.Field) *row.Type {
	return &row.Type{Kind: row.KindStruct, NotNull: true, Fields: fields}
}

// Identity reports whether every row keeps its bytes.
func (c *Converter) Identity() bool { return c.root.same }

// Append converts the first row of data. The result may be over row.SizeMax.
func (c *Converter) Append(dst, data []byte) (out, rest []byte) { return c.root.append(dst, data, nil) }

// Value converts a value of package cell that is not null, between types that New accepts.
func Value(dst []byte, from, to *row.Type, value []byte) []byte {
	if !nested(from) {
		return appendScalar(dst, from, to, value)
	}
	bare := *from
	bare.NotNull = true
	p, err := newPlan(&bare, to, "")
	if err != nil {
		panic(err) // the caller has checked the types
	}
	dst, _ = p.appendPresent(dst, value, nil)
	return dst
}

func newBarePlan(from, to *row.Type, path string) *plan {
	p := &plan{from: from, to: to, bare: *from, path: path}
	p.bare.NotNull = true
	return p
}

func newPlan(from, to *row.Type, path string) (p *plan, err error) {
	p = newBarePlan(from, to, path)
	switch {
	case to.NotNull && !from.NotNull:
		return nil, fmt.Errorf("column %q cannot become NOT NULL, since stored rows may have nulls there", path)
	case from.Kind != to.Kind || !nested(from):
		if p.same, err = checkScalar(from, to); err != nil {
			return nil, fmt.Errorf("column %q: %w", path, err)
		}
	case from.Kind == row.KindStruct:
		err = p.matchFields()
	case from.Key != nil && from.Key.String() != to.Key.String():
		err = fmt.Errorf("column %q: the type of a MAP's keys cannot change", path)
	default:
		p.elem, err = newPlan(from.Elem, to.Elem, path)
		p.same = err == nil && p.elem.copies()
	}
	return p, err
}

// copies reports whether a value keeps its bytes, its null mark included.
func (p *plan) copies() bool { return p != nil && p.same && p.from.NotNull == p.to.NotNull }

func join(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}

func (p *plan) matchFields() (err error) {
	positions := make(map[int]int, len(p.from.Fields))
	for i, f := range p.from.Fields {
		positions[f.ID] = i
	}
	p.fields, p.same = make([]source, len(p.to.Fields)), len(p.from.Fields) == len(p.to.Fields)
	for i := range p.to.Fields {
		f, s := &p.to.Fields[i], &p.fields[i]
		if position, ok := positions[f.ID]; ok {
			if s.plan, err = newPlan(&p.from.Fields[position].Type, &f.Type, join(p.path, f.Name)); err != nil {
				return err
			}
			s.position = position
		} else if f.Type.NotNull {
			return fmt.Errorf("column %q cannot be added as NOT NULL, since stored rows have no value for it", join(p.path, f.Name))
		}
		p.same = p.same && s.copies() && s.position == i
	}
	return nil
}

// append converts the value at the start of data, with its null mark. A plan that narrows
// sets misfit to the path of a value that it cannot keep.
func (p *plan) append(dst, data []byte, misfit *string) (out, rest []byte) {
	if !p.from.NotNull {
		if data[0] == markNull {
			if p.to.NotNull {
				*misfit = cmp.Or(*misfit, p.path)
			}
			return append(dst, markNull), data[1:]
		}
		data = data[1:]
	}
	if !p.to.NotNull {
		dst = append(dst, markPresent)
	}
	return p.appendPresent(dst, data, misfit)
}

func (p *plan) appendPresent(dst, data []byte, misfit *string) (out, rest []byte) {
	if !p.same && p.elem != nil {
		return p.appendItems(dst, data, misfit)
	} else if !p.same && p.from.Kind == row.KindStruct {
		return p.appendFields(dst, data, misfit)
	}
	value, rest := cell.Cut(&p.bare, data)
	if p.same {
		return append(dst, value...), rest
	} else if !p.narrows {
		return appendScalar(dst, p.from, p.to, value), rest
	}
	dst, exact := appendNarrowed(dst, p.from, p.to, value)
	if !exact {
		*misfit = cmp.Or(*misfit, p.path)
	}
	return dst, rest
}

// appendItems keeps the blocks, but not their sizes.
func (p *plan) appendItems(dst, data []byte, misfit *string) (out, rest []byte) {
	for {
		count, n := binary.Varint(data)
		if data = data[n:]; count < 0 {
			_, n = binary.Varint(data)
			count, data = -count, data[n:]
		}
		if dst = binary.AppendVarint(dst, count); count == 0 {
			return dst, data
		}
		for range count {
			if p.from.Key != nil {
				var key []byte
				key, data = cell.Cut(p.from.Key, data)
				dst = append(dst, key...)
			}
			dst, data = p.elem.append(dst, data, misfit)
		}
	}
}

// appendFields goes back to the start for a field that has moved forward, which is rare.
func (p *plan) appendFields(dst, data []byte, misfit *string) (out, rest []byte) {
	rest, next := data, 0
	for i, s := range p.fields {
		if s.plan == nil {
			if f := &p.to.Fields[i]; f.Type.NotNull {
				*misfit = cmp.Or(*misfit, join(p.path, f.Name))
			}
			dst = append(dst, markNull)
			continue
		} else if s.position < next {
			rest, next = data, 0
		}
		dst, rest = s.append(dst, skip(p.from.Fields[next:s.position], rest), misfit)
		next = s.position + 1
	}
	return dst, skip(p.from.Fields[next:], rest)
}

func skip(fields []row.Field, data []byte) []byte {
	for i := range fields {
		_, data = cell.Cut(&fields[i].Type, data)
	}
	return data
}
