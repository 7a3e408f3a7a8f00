package eval

import (
	"fmt"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/log/suggest"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

var collectionFunctions = map[string]function{
	"size":           {1, 1, size},
	"cardinality":    {1, 1, size},
	"element_at":     {2, 2, lookup{firstIndex: 1}.build},
	"try_element_at": {2, 2, lookup{firstIndex: 1, lenient: true}.build},
	"get":            {2, 2, lookup{lenient: true}.build},
	"array_contains": {2, 2, arrayContains},
	"array_distinct": {1, 1, arrayDistinct},
	"sort_array":     {1, 2, sortArray},
	"map_keys":       {1, 1, mapKeys},
	"map_values":     {1, 1, mapValues},
	"map_contains_key": {2, 2, func(c *Compiler, at site, args []*Expr) *Expr {
		return arrayContains(c, at, []*Expr{mapKeys(c, at, args[:1]), args[1]})
	}},
	"array_join": {2, 2, func(c *Compiler, at site, args []*Expr) *Expr {
		c.pass(at, args, anArray)
		joined := concatWithSeparator(c, at, []*Expr{args[1], args[0]})
		return c.choice(at, []*Expr{isNull(c, at, args)}, []*Expr{literalOf(at.pos, Value{}), joined})
	}},
}

func requireField(pos syntax.Pos, t *row.Type, name string) int {
	i := fieldIndex(t, name)
	if i < 0 {
		var known []string
		for _, field := range t.Fields {
			known = append(known, field.Name)
		}
		fail(pos, "%s has no field %q%s", typeName(t), syntax.Excerpt(name), suggest.Hint(name, known))
	}
	return i
}

// field is value.name, of a STRUCT or, as in Spark, of a MAP with STRING keys.
func (c *Compiler) field(pos syntax.Pos, value *Expr, name string) *Expr {
	t := &value.Type
	if t.Kind == row.KindMap && t.Key.Kind == row.KindString {
		return c.index(site{pos, "[]"}, value, literalOf(pos, stringValue([]byte(name))))
	} else if t.Kind != row.KindStruct {
		fail(pos, "%s has no field %q; only a STRUCT has fields", value, syntax.Excerpt(name))
	}
	wanted := requireField(pos, t, name)
	at := site{pos, "." + t.Fields[wanted].Name}
	return c.strict(at, t.Fields[wanted].Type, []*Expr{value}, func(args []Value) (Value, error) {
		var encoded []byte
		for i, rest := 0, args[0].bytes; i <= wanted; i++ {
			encoded, rest = cell.Cut(&t.Fields[i].Type, rest)
		}
		return decode(&t.Fields[wanted].Type, encoded), nil
	})
}

func (c *Compiler) index(at site, value, key *Expr) *Expr {
	if value.Type.Kind == row.KindStruct && key.known && key.value.kind == row.KindString {
		return c.field(key.Pos, value, key.value.text())
	}
	return lookup{}.build(c, at, []*Expr{value, key})
}

// A lookup finds an element of an ARRAY, or the value of a MAP's key.
type lookup struct {
	firstIndex int64 // from 1, a negative index counts from the end
	lenient    bool  // an index out of bounds gives NULL, as an absent key always does
}

func (l lookup) build(c *Compiler, at site, args []*Expr) *Expr {
	t := &args[0].Type
	if t.Kind == row.KindMap {
		key, equal := c.itemTest(at, t.Key, args[1])
		return c.strict(at, *t.Elem, []*Expr{args[0], key}, func(args []Value) (Value, error) {
			for key, element := range cell.Items(t, args[0].bytes) {
				if found, err := equal(key, args[1]); found || err != nil {
					return decode(t.Elem, element), err
				}
			}
			return Value{}, nil
		})
	}
	c.pass(at, args, aCollection, aWhole)
	t = &args[0].Type
	return c.strict(at, *t.Elem, args, func(args []Value) (Value, error) { return l.element(t, args[0].bytes, args[1].n) })
}

func (l lookup) element(t *row.Type, array []byte, index int64) (Value, error) {
	skip := index - l.firstIndex
	if l.firstIndex == 1 && index < 0 {
		skip = index + int64(countItems(t, array))
	}
	for _, element := range cell.Items(t, array) {
		if skip == 0 {
			return decode(t.Elem, element), nil
		}
		skip--
	}
	if l.lenient {
		return Value{}, nil
	}
	return Value{}, fmt.Errorf("the index %d is outside an ARRAY of size %d, whose first element is at %d; get and try_element_at give NULL instead",
		index, countItems(t, array), l.firstIndex)
}

var aCollection = parameter{"an ARRAY or MAP", func(k row.Kind) bool { return k == row.KindArray || k == row.KindMap }, is(kindNull), anArray.to}

// itemTest returns wanted in a form to compare with encoded items of type t, and the comparison.
func (c *Compiler) itemTest(at site, t *row.Type, wanted *Expr) (*Expr, func(item []byte, wanted Value) (bool, error)) {
	pair := []*Expr{{Type: *t, Pos: at.pos, varies: true}, wanted}
	common := c.makeComparable(at, pair)
	convert := conversionOf(t, new(nullable(pair[0].Type)), byCast)
	return pair[1], func(item []byte, wanted Value) (bool, error) {
		v, err := convert(decode(t, item))
		return err == nil && !v.IsNull() && compare(&common, v, wanted) == 0, err
	}
}

func countItems(t *row.Type, encoded []byte) (count int) {
	for range cell.Items(t, encoded) {
		count++
	}
	return count
}

func size(c *Compiler, at site, args []*Expr) *Expr {
	c.pass(at, args, aCollection)
	t := &args[0].Type
	return c.strict(at, intType, args, func(args []Value) (Value, error) { return intValue(countItems(t, args[0].bytes)), nil })
}

// arrayContains treats NULL elements as IN does.
func arrayContains(c *Compiler, at site, args []*Expr) *Expr {
	c.pass(at, args, anArray)
	t := &args[0].Type
	wanted, equal := c.itemTest(at, t.Elem, args[1])
	return c.strict(at, booleanType, []*Expr{args[0], wanted}, func(args []Value) (Value, error) {
		if isNested(t.Elem.Kind) { // each comparison reads all of the wanted value
			if err := checkWork(countItems(t, args[0].bytes), len(args[1].bytes)); err != nil {
				return Value{}, err
			}
		}
		result := booleanValue(false)
		for _, element := range cell.Items(t, args[0].bytes) {
			if found, err := equal(element, args[1]); found || err != nil {
				return booleanValue(true), err
			} else if element == nil {
				result = Value{}
			}
		}
		return result, nil
	})
}

var mapKeys, mapValues = mapSide(0), mapSide(1)

func mapSide(side int) builder {
	return func(c *Compiler, at site, args []*Expr) *Expr {
		c.pass(at, args, aMap)
		from := &args[0].Type
		t := arrayOf(nullable(*[2]*row.Type{from.Key, from.Elem}[side]))
		return c.strict(at, t, args, func(args []Value) (Value, error) {
			out := collection{t: &t}
			for key, element := range cell.Items(from, args[0].bytes) {
				if err := out.add(decode(t.Elem, [2][]byte{key, element}[side])); err != nil {
					return Value{}, err
				}
			}
			return out.value(), nil
		})
	}
}
