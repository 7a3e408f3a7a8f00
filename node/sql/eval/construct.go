package eval

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

var constructors = map[string]function{
	"array":        {0, many, makeArray},
	"map":          {0, many, makeMap},
	"struct":       {1, row.ColumnsMax, makeStruct},
	"row":          {1, row.ColumnsMax, makeStruct},
	"named_struct": {1, 2 * row.ColumnsMax, makeNamedStruct},
}

func mapOf(key, element row.Type) row.Type {
	key.NotNull = true
	return row.Type{Kind: row.KindMap, Key: &key, Elem: &element}
}

func refuseIntervals(parts []*Expr) {
	for _, part := range parts {
		if isInterval(part.Type.Kind) {
			fail(part.Pos, "an INTERVAL cannot be a part of an ARRAY, MAP or STRUCT")
		}
	}
}

func makeArray(c *Compiler, at site, args []*Expr) *Expr {
	refuseIntervals(args)
	return c.assemble(at, arrayOf(c.unify(at, args)), args)
}

func makeMap(c *Compiler, at site, args []*Expr) *Expr {
	refuseIntervals(args)
	checkPairs(args)
	var keys, elements []*Expr
	for pair := range slices.Chunk(args, 2) {
		keys, elements = append(keys, pair[0]), append(elements, pair[1])
	}
	t := mapOf(c.unify(at, keys), c.unify(at, elements))
	if isNested(t.Key.Kind) {
		fail(args[0].Pos, "a MAP's key cannot be an ARRAY, MAP or STRUCT")
	}
	for i := range keys {
		args[2*i], args[2*i+1] = keys[i], elements[i]
	}
	return c.assemble(at, t, args)
}

func checkPairs(args []*Expr) {
	if len(args)%2 == 1 {
		fail(args[len(args)-1].Pos, "this key has no value; write MAP(key, value, ...)")
	}
	for pair := range slices.Chunk(args, 2) {
		if pair[0].known && pair[0].value.IsNull() {
			fail(pair[0].Pos, "%v", errNullKey)
		}
	}
}

// makeStruct names a field after its column, or else its position.
func makeStruct(c *Compiler, at site, args []*Expr) *Expr {
	t := row.Type{Kind: row.KindStruct}
	for i, arg := range args {
		name := arg.name
		for n := i + 1; name == "" || fieldIndex(&t, name) >= 0; n++ {
			name = fmt.Sprint("col", n)
		}
		t.Fields = append(t.Fields, row.Field{Name: name})
	}
	return c.structOf(at, t, args)
}

func makeNamedStruct(c *Compiler, at site, args []*Expr) *Expr {
	t := row.Type{Kind: row.KindStruct}
	var values []*Expr
	for pair := range slices.Chunk(args, 2) {
		name := fieldLabel(pair[0], len(pair))
		if fieldIndex(&t, name) >= 0 {
			failRepeatedField(pair[0].Pos, name)
		}
		t.Fields, values = append(t.Fields, row.Field{Name: name}), append(values, pair[1])
	}
	return c.structOf(at, t, values)
}

// fieldLabel returns the name that starts a pair of NAMED_STRUCT's arguments.
func fieldLabel(label *Expr, pairSize int) string {
	if !label.known || label.value.kind != row.KindString || pairSize < 2 {
		fail(label.Pos, "expected a name in quotes and its value; write NAMED_STRUCT('name', value, ...)")
	}
	return label.value.text()
}

func failRepeatedField(pos syntax.Pos, name string) {
	fail(pos, "field %q is given twice", syntax.Excerpt(name))
}

// structOf gives the named fields of t the types of values.
func (c *Compiler) structOf(at site, t row.Type, values []*Expr) *Expr {
	refuseIntervals(values)
	for i, value := range values {
		t.Fields[i].Type = bounded(value.Type)
		values[i] = c.coerce(value, t.Fields[i].Type)
	}
	return c.assemble(at, t, values)
}

// assemble builds a nested value from parts that have the types which t needs.
func (c *Compiler) assemble(at site, t row.Type, parts []*Expr) *Expr {
	return c.total(at, t, parts, func(parts []Value) (_ Value, err error) {
		out, record := collection{t: &t}, Value{kind: row.KindStruct}
		for i := 0; i < len(parts) && err == nil; i++ {
			switch t.Kind {
			case row.KindArray:
				err = out.add(parts[i])
			case row.KindMap:
				err = out.put(parts[i], parts[i+1])
				i++
			default:
				record.bytes = appendValue(record.bytes, &t.Fields[i].Type, parts[i])
			}
		}
		if t.Kind == row.KindStruct {
			return record, nil
		}
		return out.value(), err
	})
}

func fieldIndex(t *row.Type, name string) int {
	return slices.IndexFunc(t.Fields, func(f row.Field) bool { return strings.EqualFold(f.Name, name) })
}
