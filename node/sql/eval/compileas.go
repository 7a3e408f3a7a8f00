package eval

import (
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// compileAs compiles e and converts it to t. Where e spells out a nested value, each part
// goes straight to its own type, so that nothing is rounded on the way and an error points
// at the part.
func (c *Compiler) compileAs(e syntax.Expr, t *row.Type, how manner) *Expr {
	at, args := constructorCall(e)
	var built *Expr
	switch {
	case t.Kind == row.KindArray && at.name == "array":
		built = c.assemble(at, *t, c.compileEachAs(args, how, func(int) *row.Type { return t.Elem }))
	case t.Kind == row.KindArray && joinsArrays(e):
		join, part := e.(*syntax.Binary), nullable(*t)
		built = concat(c, site{join.Pos, string(join.Op)},
			c.compileEachAs([]syntax.Expr{join.Left, join.Right}, how, func(int) *row.Type { return &part }))
	case t.Kind == row.KindMap && at.name == "map":
		key := nullable(*t.Key)
		parts := c.compileEachAs(args, how, func(i int) *row.Type { return [2]*row.Type{&key, t.Elem}[i%2] })
		checkPairs(parts)
		built = c.assemble(at, *t, parts)
	case t.Kind == row.KindStruct && (at.name == "struct" || at.name == "row"):
		if len(args) != len(t.Fields) {
			fail(at.pos, "a STRUCT does not fit %s: expected %d fields, found %d", typeName(t), len(t.Fields), len(args))
		}
		built = c.assemble(at, *t, c.compileEachAs(args, how, func(i int) *row.Type { return &t.Fields[i].Type }))
	case t.Kind == row.KindStruct && at.name == "named_struct" && how == byAssignment:
		built = c.assemble(at, *t, c.fieldsByName(at, args, t))
	default:
		built = c.compile(e)
	}
	return c.convert(built, t, how)
}

func constructorCall(e syntax.Expr) (site, []syntax.Expr) {
	if call, ok := e.(*syntax.Call); ok && plainCall(call) {
		return site{call.Pos, strings.ToLower(call.Name)}, call.Args
	}
	return site{}, nil
}

// joinsArrays reports whether e is a chain of || in which an ARRAY is spelled out.
func joinsArrays(e syntax.Expr) bool {
	join, ok := e.(*syntax.Binary)
	return ok && join.Op == syntax.OpConcat && slices.ContainsFunc([]syntax.Expr{join.Right, join.Left}, func(side syntax.Expr) bool {
		at, _ := constructorCall(side)
		return at.name == "array" || joinsArrays(side)
	})
}

func (c *Compiler) compileEachAs(exprs []syntax.Expr, how manner, typeOf func(i int) *row.Type) []*Expr {
	compiled := make([]*Expr, len(exprs))
	for i, e := range exprs {
		compiled[i] = c.compileAs(e, typeOf(i), how)
	}
	return compiled
}

// fieldsByName returns a value for each field of t. Those that args leave out are NULL.
func (c *Compiler) fieldsByName(at site, args []syntax.Expr, t *row.Type) []*Expr {
	values := make([]*Expr, len(t.Fields))
	for pair := range slices.Chunk(args, 2) {
		label := c.compile(pair[0])
		name := fieldLabel(label, len(pair))
		i := requireField(label.Pos, t, name)
		if values[i] != nil {
			failRepeatedField(label.Pos, name)
		}
		values[i] = c.compileAs(pair[1], &t.Fields[i].Type, byAssignment)
	}
	for i, field := range t.Fields {
		if values[i] == nil && field.Type.NotNull {
			fail(at.pos, "field %q is NOT NULL, and needs a value", field.Name)
		} else if values[i] == nil {
			values[i] = literalOf(at.pos, Value{})
		}
	}
	return values
}
