package eval

import (
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// A manner is a set of rules for changing a value's type.
type manner string

const (
	byAssignment manner = "assign" // loses nothing
	byCast       manner = "cast"
	byTryCast    manner = "try_cast" // gives NULL where CAST fails
)

// A conversion changes the type of a value.
type conversion func(Value) (Value, error)

func unchanged(v Value) (Value, error) { return v, nil }

func (c *Compiler) cast(e *syntax.Cast) *Expr {
	if e.Try {
		return c.convert(c.compile(e.Value), new(nullable(e.Type)), byTryCast).placed(e.Pos)
	}
	if moment, ok := e.Value.(*syntax.TimeLiteral); ok {
		return c.convert(literalOf(moment.Pos, timeLiteral(moment, true)), &e.Type, byCast).placed(e.Pos)
	}
	return c.compileAs(e.Value, &e.Type, byCast).placed(e.Pos)
}

// coerce is a CAST that the text only implies.
func (c *Compiler) coerce(e *Expr, t row.Type) *Expr {
	return c.convert(e, new(nullable(t)), byCast)
}

// convert returns e with exactly the type t.
func (c *Compiler) convert(e *Expr, t *row.Type, how manner) *Expr {
	if e.Type.Kind == kindDuration && isExact(t.Kind) && how != byAssignment {
		e = c.countOfUnits(e, t, how)
	}
	if !e.known && sameType(&e.Type, t) && e.Type.NotNull == t.NotNull {
		return e
	}
	f := conversionOf(&e.Type, t, how)
	if f == nil && e.known && e.value.IsNull() {
		f = conversionOf(&row.Type{}, t, how)
	}
	switch {
	case f == nil && how == byAssignment:
		fail(e.Pos, "%v", misfit(e, t, ""))
	case f == nil:
		fail(e.Pos, "%v", uncastable(e, t))
	case e.fromClock && isTimestamp(t.Kind):
		f = conversionOf(&e.Type, t, byCast)
	}
	if e.known && !isNested(t.Kind) { // the same as below, but VALUES does it millions of times
		if v, err := f(e.value); err == nil {
			converted := literal(e.Pos, *t, v)
			converted.fromClock, converted.unitMicros = e.fromClock && isTimestamp(t.Kind), e.unitMicros
			return converted
		}
	}
	converted := c.total(site{e.Pos, string(how)}, *t, []*Expr{e}, func(args []Value) (Value, error) {
		v, err := f(args[0])
		if err != nil && how == byTryCast {
			return Value{}, nil
		}
		return v, err
	})
	converted.Type.NotNull = t.NotNull
	return converted
}

// conversionOf returns nil if no value of one type, but for NULL, can become one of the other.
func conversionOf(from, to *row.Type, how manner) conversion {
	var f conversion
	switch {
	case from.Kind == kindNull || !isNumeric(to.Kind) && sameType(from, to):
		f = unchanged
	case from.Kind == row.KindStruct && to.Kind == row.KindStruct:
		f = structConversion(from, to, how)
	case isNested(from.Kind) && from.Kind == to.Kind:
		f = collectionConversion(from, to, how)
	case how == byAssignment:
		f = assignment(from.Kind, to)
	default:
		f = scalarCast(from.Kind, to)
	}
	if f == nil {
		return nil
	}
	return func(v Value) (Value, error) {
		if !v.IsNull() {
			return f(v)
		} else if to.NotNull {
			return Value{}, misfit(v, to, "")
		}
		return v, nil
	}
}

func collectionConversion(from, to *row.Type, how manner) conversion {
	convertKey, convertElement := conversion(unchanged), conversionOf(from.Elem, to.Elem, how)
	if to.Key != nil {
		convertKey = conversionOf(from.Key, to.Key, how)
	}
	if convertKey == nil || convertElement == nil {
		return nil
	}
	return func(v Value) (Value, error) {
		out := collection{t: to}
		for encodedKey, encoded := range cell.Items(from, v.bytes) {
			key, err := convertKey(decode(from.Key, encodedKey))
			if err != nil {
				return Value{}, err
			}
			element, err := convertElement(decode(from.Elem, encoded))
			if err == nil && to.Key != nil {
				err = out.put(key, element)
			} else if err == nil {
				err = out.add(element)
			}
			if err != nil {
				return Value{}, err
			}
		}
		return out.value(), nil
	}
}

func structConversion(from, to *row.Type, how manner) conversion {
	sources := fieldSources(from, to, how)
	if sources == nil {
		return nil
	}
	types, conversions := make([]*row.Type, len(sources)), make([]conversion, len(sources))
	for i, source := range sources {
		if types[i] = new(row.Type); source < len(from.Fields) {
			types[i] = &from.Fields[source].Type
		}
		if conversions[i] = conversionOf(types[i], &to.Fields[i].Type, how); conversions[i] == nil {
			return nil
		}
	}
	return func(v Value) (Value, error) {
		fields, _ := cell.Split(nil, from.Fields, v.bytes)
		fields = append(fields, nil)
		out := Value{kind: row.KindStruct}
		for i, source := range sources {
			field, err := conversions[i](decode(types[i], fields[source]))
			if err != nil {
				return Value{}, err
			}
			out.bytes = appendValue(out.bytes, &to.Fields[i].Type, field)
		}
		return out, nil
	}
}

// fieldSources returns which field of from fills each of to; one past the last stands for
// NULL. Fields go by position, except that an assignment goes by name if it knows them all.
func fieldSources(from, to *row.Type, how manner) []int {
	byName, byPosition := make([]int, len(to.Fields)), make([]int, len(to.Fields))
	named, crossed := 0, false
	for i, field := range to.Fields {
		byName[i], byPosition[i] = len(from.Fields), i
		if source := fieldIndex(from, field.Name); source >= 0 && how == byAssignment {
			byName[i], named, crossed = source, named+1, crossed || source != i
		}
	}
	switch {
	case named == len(from.Fields):
		return byName
	case len(from.Fields) == len(to.Fields) && !crossed:
		return byPosition
	}
	return nil
}
