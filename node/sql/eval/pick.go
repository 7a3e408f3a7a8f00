package eval

import (
	"fmt"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// packed returns values as one STRUCT, which is an Input that counts even if they are NULL.
func (c *Compiler) packed(at site, values []*Expr) *Expr {
	t := row.Type{Kind: row.KindStruct}
	for i, value := range values {
		t.Fields = append(t.Fields, row.Field{Name: fmt.Sprint("col", i+1), Type: bounded(value.Type)})
		values[i] = c.coerce(value, t.Fields[i].Type)
	}
	return c.assemble(site{at.pos, "struct"}, t, values)
}

// picking makes an aggregate that keeps one of its packed inputs, and gives that one's first field.
func picking(at site, input *Expr, replaces func(kept, v Value) bool) *Expr {
	t := &input.Type.Fields[0].Type
	return (&Aggregate{
		Input: input,
		add: func(s *State, v Value) error {
			if s.count == 1 || replaces(s.value, v) {
				s.keep(v)
			}
			return nil
		},
		result: func(s *State) (Value, error) {
			if s.count == 0 {
				return Value{}, nil
			}
			first, _ := cell.Cut(t, s.value.bytes)
			return decode(t, first), nil
		},
	}).node(at, *t)
}

func (c *Compiler) unlessNull(at site, tested, value *Expr) *Expr {
	return c.onlyIf(at, c.not(at.pos, isNull(c, at, []*Expr{tested})), value)
}

// byArrival makes first or last. A second argument says whether to skip NULL.
func byArrival(last bool) builder {
	return func(c *Compiler, at site, args []*Expr) *Expr {
		input := c.packed(at, args[:1])
		if len(args) > 1 && constantFlag(at, args[1]) {
			input = c.unlessNull(at, args[0], input)
		}
		return picking(at, input, func(_, _ Value) bool { return last })
	}
}

func constantFlag(at site, e *Expr) bool {
	if e.value.kind != row.KindBoolean {
		fail(e.Pos, "%s takes true or false here", at.name)
	}
	return e.value.isTrue()
}

// byRank makes min_by or max_by.
func byRank(direction int) builder {
	return func(c *Compiler, at site, args []*Expr) *Expr {
		pair := c.packed(at, args)
		valueType, rankType := &pair.Type.Fields[0].Type, &pair.Type.Fields[1].Type
		rank := func(pair Value) Value {
			_, rest := cell.Cut(valueType, pair.bytes)
			encoded, _ := cell.Cut(rankType, rest)
			return decode(rankType, encoded)
		}
		return picking(at, c.unlessNull(at, args[1], pair), func(kept, v Value) bool {
			return compare(rankType, rank(v), rank(kept)) == direction
		})
	}
}

func collectList(c *Compiler, at site, args []*Expr) *Expr {
	refuseIntervals(args)
	t := arrayOf(bounded(args[0].Type))
	return (&Aggregate{
		Input: c.coerce(args[0], *t.Elem), mayFail: true,
		add: func(s *State, v Value) error {
			s.value.bytes = appendValue(s.value.bytes, t.Elem, v)
			return checkSize(len(s.value.bytes))
		},
		result: func(s *State) (Value, error) {
			list := (&collection{t: &t, items: s.value.bytes, count: int(s.count)}).value()
			return list, checkSize(len(list.bytes))
		},
	}).node(at, t)
}
