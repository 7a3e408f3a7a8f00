package avrofile

import (
	"errors"
	"slices"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format/internal/fit"
)

func (p *parser) record(attributes map[string]any, in scope) (*node, error) {
	fields, ok := attributes["fields"].([]any)
	if !ok {
		return nil, errors.New("a record has no list of fields")
	}
	n := &node{wire: wireRecord, typ: row.Type{Kind: row.KindStruct}}
	if len(fields) == 0 {
		n.typ = fit.String.Type
	}
	in.depth++
	for _, field := range fields {
		field, _ := field.(map[string]any)
		name, _ := field["name"].(string)
		if original, ok := field["doc"].(string); ok && p.archive {
			name = original
		}
		part, err := p.parse(field["type"], in)
		if err == nil {
			err = p.grow(extent{nameBytes: len(name)})
		}
		if err != nil {
			return nil, err
		}
		n.add(part)
		n.typ.Fields = append(n.typ.Fields, row.Field{Name: name, Type: part.typ})
	}
	return n, nil
}

func (p *parser) list(kind string, attributes map[string]any, in scope) (*node, error) {
	items, entries := attributes["items"], kind == "array" && attributes["logicalType"] == "map"
	if kind == "map" {
		items = attributes["values"]
	}
	// The record of a map's entries counts for both, unless something else stands in its place.
	if object, _ := items.(map[string]any); !entries || object["type"] != "record" {
		in.depth++
	}
	item, err := p.parse(items, in)
	if err != nil {
		return nil, err
	}
	n := &node{wire: wireList}
	switch {
	case kind == "map":
		n.add(primitive("string"))
		n.add(item)
	case entries && item.wire == wireRecord && len(item.parts) == 2 && fit.CanBeKey(item.parts[0].typ):
		n.add(item.parts[0])
		n.add(item.parts[1])
	default:
		n.add(item)
	}
	if n.typ = fit.Array(item.typ); len(n.parts) == 2 {
		n.typ = fit.Map(n.parts[0].typ, n.parts[1].typ)
	}
	return n, p.grow(extent{types: 1})
}

func (p *parser) union(branches []any, in scope) (*node, error) {
	n := &node{wire: wireUnion, typ: fit.String.Type}
	var values []*node
	for _, tree := range branches {
		branch, err := p.parse(tree, in)
		switch {
		case err != nil:
			return nil, err
		case branch.wire == wireUnion:
			return nil, errors.New("a union stands directly inside another")
		case branch.wire != wireNull:
			values = append(values, branch)
		}
		n.add(branch)
	}
	only := func(narrow, wide *fit.Scalar) bool {
		return !slices.ContainsFunc(values, func(v *node) bool { return v.scalar != narrow && v.scalar != wide })
	}
	switch {
	case len(values) == 0:
	case len(values) == 1:
		n.typ = values[0].typ
	case only(fit.Int, fit.BigInt):
		n.typ = fit.BigInt.Type
	case only(fit.Float, fit.Double):
		n.typ = fit.Double.Type
		for _, v := range values {
			v.scalar = fit.Double // a primitive's node is never shared
		}
	default:
		return n, n.printBranches()
	}
	return n, nil
}

func (n *node) printBranches() (err error) {
	n.printers = make([]*fit.Printer, len(n.parts))
	for i, branch := range n.parts {
		if branch.typ.Kind == row.KindString {
			continue
		}
		if n.printers[i], err = fit.NewPrinter(branch.typ); err != nil {
			return err
		}
	}
	return nil
}
