package eval

import (
	"errors"
	"strings"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// assignment returns the conversion of a scalar for a column, which refuses a value rather
// than lose a part of it.
func assignment(from row.Kind, to *row.Type) conversion {
	switch {
	case to.Kind == row.KindString && hasText(from),
		to.Kind == row.KindBinary && from == row.KindString: // as in Spark; its text form would be base64
		return scalarCast(from, to)
	case from == row.KindString:
		return textReading(to)
	case isNumeric(from) && isNumeric(to.Kind):
		return func(v Value) (Value, error) { return convertNumber(v, to, false) }
	case isTemporal(from) && isTemporal(to.Kind):
		return func(v Value) (Value, error) { return assignMoment(v, to) }
	}
	return nil
}

func assignMoment(v Value, t *row.Type) (Value, error) {
	switch stored := truncated(v.n, t); {
	case stored.n == v.n:
		return stored, nil
	case t.Kind == row.KindDate:
		return Value{}, misfit(v, t, " without losing its time of day; use CAST if you mean to lose it")
	}
	return Value{}, misfit(v, t, tooPrecise)
}

// textReading reads a STRING as the text form of type t, just as a CSV cell is read.
func textReading(t *row.Type) conversion {
	schema, err := row.NewSchema([]row.Field{{Name: "value", Type: *t}})
	if err != nil {
		return nil
	}
	return func(v Value) (Value, error) {
		encoded, err := schema.Append(nil, []row.Text{row.Text(v.bytes)})
		if err != nil {
			return Value{}, errors.New(strings.TrimPrefix(err.Error(), `column "value": `))
		}
		encoded, _ = cell.Cut(t, encoded)
		return decode(t, encoded), nil
	}
}
