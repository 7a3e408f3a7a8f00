package eval

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/log/suggest"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// store returns v in the form that a row.Builder takes for type t, or refuses it
// if that would lose part of it.
func store(v value, t row.Type) (any, error) {
	if t.Kind == row.KindString {
		if text, ok := v.text(); ok {
			return text, nil
		}
	}
	switch data := v.data.(type) {
	case nil:
		if !t.NotNull {
			return nil, nil
		}
	case string:
		if t.Kind == row.KindBinary {
			return []byte(data), nil // as in Spark; row.Text would read it as base64
		}
		return row.Text(data), nil
	case bool:
		if t.Kind == row.KindBoolean {
			return data, nil
		}
	case []byte:
		if t.Kind == row.KindBinary {
			return data, nil
		}
	case exact, float:
		if isNumeric(t.Kind) {
			return storeNumber(v, t)
		}
	case moment:
		if isTemporal(t.Kind) {
			return storeMoment(v, data, t)
		}
	case array:
		if t.Kind == row.KindArray {
			return storeArray(data, t)
		}
	case mapping:
		if t.Kind == row.KindMap {
			return storeMap(data, t)
		}
	case record:
		if t.Kind == row.KindStruct {
			return storeStruct(v, data, t)
		}
	}
	return nil, v.misfit(t, "")
}

func storeNumber(v value, t row.Type) (any, error) {
	converted, err := convertNumber(v, t, false)
	switch {
	case err != nil:
		return nil, err
	case t.Kind == row.KindFloat:
		return float32(converted.(float).number), nil
	case t.Kind == row.KindDouble:
		return converted.(float).number, nil
	case t.Kind == row.KindDecimal:
		return json.Number(converted.(exact).String()), nil
	}
	return converted.(exact).digits.Int64()
}

func storeMoment(v value, m moment, t row.Type) (any, error) {
	stored := m.truncate(t).time
	switch {
	case stored.Equal(m.time):
	case t.Kind == row.KindDate:
		return nil, v.misfit(t, " without losing its time of day; use CAST if you mean to lose it")
	case !m.fromClock:
		return nil, v.misfit(t, tooPrecise)
	}
	return stored, nil
}

func storeArray(elements array, t row.Type) (_ any, err error) {
	stored := make([]any, len(elements))
	for i, element := range elements {
		if stored[i], err = store(element, *t.Elem); err != nil {
			return nil, err
		}
	}
	return stored, nil
}

func storeMap(m mapping, t row.Type) (_ any, err error) {
	entries := make([]row.MapEntry, len(m)/2)
	for i := range entries {
		key, element := m[2*i], m[2*i+1]
		if key.data == nil {
			return nil, syntax.Errorf(key.pos, "a MAP's key cannot be NULL")
		}
		if entries[i].Key, err = store(key, *t.Key); err != nil {
			return nil, err
		}
		if entries[i].Value, err = store(element, *t.Elem); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

func storeStruct(v value, r record, t row.Type) (_ any, err error) {
	if r.names != nil {
		return storeNamedStruct(v, r, t)
	}
	if len(r.fields) != len(t.Fields) {
		return nil, v.misfit(t, fmt.Sprintf(": expected %d fields, found %d", len(t.Fields), len(r.fields)))
	}
	stored := make([]any, len(r.fields))
	for i, field := range r.fields {
		if stored[i], err = store(field, t.Fields[i].Type); err != nil {
			return nil, err
		}
	}
	return stored, nil
}

// storeNamedStruct matches fields by name. Those left out are NULL.
func storeNamedStruct(v value, r record, t row.Type) (_ any, err error) {
	stored := make(map[string]any, len(r.fields))
	for i, label := range r.names {
		name := label.data.(string)
		at := slices.IndexFunc(t.Fields, func(f row.Field) bool { return strings.EqualFold(f.Name, name) })
		if at < 0 {
			return nil, unknownField(label.pos, name, t)
		}
		field := t.Fields[at]
		if _, given := stored[field.Name]; given {
			return nil, syntax.Errorf(label.pos, "field %q is given twice", syntax.Excerpt(name))
		}
		if stored[field.Name], err = store(r.fields[i], field.Type); err != nil {
			return nil, err
		}
	}
	for _, field := range t.Fields {
		if field.Type.NotNull && stored[field.Name] == nil {
			return nil, syntax.Errorf(v.pos, "field %q is NOT NULL, and needs a value", field.Name)
		}
	}
	return stored, nil
}

func unknownField(pos syntax.Pos, name string, t row.Type) error {
	known := make([]string, len(t.Fields))
	for i, field := range t.Fields {
		known[i] = field.Name
	}
	return syntax.Errorf(pos, "%s has no field %q%s",
		syntax.Excerpt(t.String()), syntax.Excerpt(name), suggest.Hint(name, known))
}
