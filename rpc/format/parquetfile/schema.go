package parquetfile

import (
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format/internal/fit"
)

// elementDepthMax allows for the two groups of each list or map. It keeps a level within a byte.
const elementDepthMax = 2*row.DepthMax + 1

// node is a value of a row: a column, or a part of one.
type node struct {
	typ      row.Type
	null     byte    // the definition level at which it is null, if that is below defined
	defined  byte    // the level at which it is not; an ARRAY or MAP is empty there
	repeated byte    // the repetition level of an ARRAY's or MAP's later items
	parts    []*node // the fields; or the key, if any, and the element
	leaves   []*leaf
}

// levels counts the elements on a path that are not required, and those that are repeated.
type levels struct{ defined, repeated byte }

func (l levels) item() levels { return levels{l.defined + 1, l.repeated + 1} }

// link gives the first element its children, and returns those after them.
func link(elements []element, depth int) (rest []element, err error) {
	if depth > elementDepthMax {
		return nil, fit.ErrDepth
	}
	e, rest := &elements[0], elements[1:]
	for range e.count {
		if len(rest) == 0 {
			return nil, fmt.Errorf("the group %.200q lacks some of its %d fields", e.path(), e.count)
		}
		rest[0].parent, e.children = e, append(e.children, &rest[0])
		if rest, err = link(rest, depth+1); err != nil {
			return nil, err
		}
	}
	return rest, nil
}

// planner turns elements into nodes.
type planner struct{ julian bool }

// plan returns a STRUCT of the columns.
func (p planner) plan(elements []element) (*node, error) {
	if rest, err := link(elements, 0); err != nil {
		return nil, err
	} else if len(rest) > 0 {
		return nil, errors.New("it has fields that belong to no group")
	}
	return p.record(&elements[0], levels{})
}

func (p planner) field(e *element, at levels) (*node, error) {
	switch e.repetition {
	case format.Required:
		return p.content(e, at)
	case format.Optional:
		n, err := p.content(e, levels{at.defined + 1, at.repeated})
		if err == nil {
			n.null = at.defined
		}
		return n, err
	case format.Repeated:
		item, err := p.content(e, at.item())
		return array(item, at), err
	}
	return nil, e.refuse("it is not required, optional or repeated")
}

// content plans an element apart from its repetition, which at has counted.
func (p planner) content(e *element, at levels) (*node, error) {
	wraps := len(e.children) == 1 && e.children[0].repetition == format.Repeated
	switch {
	case len(e.children) == 0:
		return p.scalar(e, at)
	case wraps && e.logical == asList:
		return p.list(e, at)
	case wraps && (e.logical == asMap || e.logical == asEntries):
		return p.entries(e.children[0], at)
	case e.logical == "" || e.logical == asEntries:
		return p.record(e, at)
	}
	return nil, e.refuse(fmt.Sprintf("it is not laid out as a %s is", e.logical))
}

func (p planner) scalar(e *element, at levels) (*node, error) {
	s, err := e.scalar()
	if err != nil {
		return nil, err
	} else if p.julian {
		s = fit.Gregorian(s)
	}
	n := compose(s.Type, at)
	n.leaves = []*leaf{{element: e, scalar: s, most: at}}
	return n, nil
}

func (p planner) record(e *element, at levels) (*node, error) {
	t, parts := row.Type{Kind: row.KindStruct}, make([]*node, len(e.children))
	for i, child := range e.children {
		var err error
		if parts[i], err = p.field(child, at); err != nil {
			return nil, err
		}
		t.Fields = append(t.Fields, row.Field{Name: child.name, Type: parts[i].typ})
	}
	return compose(t, at, parts...), nil
}

// list follows the backward-compatibility rules of LogicalTypes.md: in older files the repeated
// field is itself the element.
func (p planner) list(e *element, at levels) (*node, error) {
	items := e.children[0]
	if len(items.children) != 1 || items.children[0].repetition == format.Repeated ||
		items.name == "array" || items.name == e.name+"_tuple" {
		return p.field(items, at)
	}
	item, err := p.field(items.children[0], at.item())
	return array(item, at), err
}

func (p planner) entries(e *element, at levels) (*node, error) {
	if len(e.children) == 0 || len(e.children) > 2 {
		return nil, e.refuse("the entries of a MAP must be a key and a value")
	}
	entry, err := p.record(e, at.item())
	switch {
	case err != nil:
		return nil, err
	case len(entry.parts) == 1:
		return array(entry.parts[0], at), nil
	case !fit.CanBeKey(entry.parts[0].typ):
		return array(entry, at), nil
	}
	return compose(fit.Map(entry.parts[0].typ, entry.parts[1].typ), at, entry.parts...), nil
}

// array returns nil for nil.
func array(item *node, at levels) *node {
	if item == nil {
		return nil
	}
	return compose(fit.Array(item.typ), at, item)
}

func compose(t row.Type, at levels, parts ...*node) *node {
	n := &node{typ: t, null: at.defined, defined: at.defined, repeated: at.repeated + 1, parts: parts}
	for _, part := range parts {
		n.leaves = append(n.leaves, part.leaves...)
	}
	return n
}

func (e *element) refuse(reason string) error {
	return fmt.Errorf("column %.200q: %s", e.path(), reason)
}
