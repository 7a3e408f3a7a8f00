package eval

import (
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cockroachdb/apd/v3"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

var booleansByText = map[string]bool{
	"true": true, "t": true, "yes": true, "y": true, "1": true,
	"false": false, "f": false, "no": false, "n": false, "0": false,
}

var floatsByText = map[string]float64{
	"nan": math.NaN(),
	"inf": math.Inf(1), "+inf": math.Inf(1), "-inf": math.Inf(-1),
	"infinity": math.Inf(1), "+infinity": math.Inf(1), "-infinity": math.Inf(-1),
}

// cast is CAST(v AS t), as in Spark's ANSI mode: it may drop a fraction or a time
// of day, but refuses overflow and text that it cannot read.
func cast(v value, t row.Type) (any, error) {
	switch {
	case v.data == nil && t.NotNull:
		return nil, v.misfit(t, "")
	case v.data == nil:
		return nil, nil
	case isNumeric(t.Kind):
		return castToNumber(v, t)
	case isTemporal(t.Kind):
		return castToMoment(v, t)
	case t.Kind == row.KindBoolean:
		return castToBoolean(v, t)
	case t.Kind == row.KindString:
		return castToString(v, t)
	case t.Kind == row.KindBinary:
		return castToBinary(v, t)
	}
	return castNested(v, t)
}

func uncastable(v value, t row.Type) error {
	return syntax.Errorf(v.pos, "cannot CAST %s to %s", v, syntax.Excerpt(t.String()))
}

func castToNumber(v value, t row.Type) (any, error) {
	switch data := v.data.(type) {
	case bool:
		bit := apd.New(0, 0)
		if data {
			bit.SetInt64(1)
		}
		v.data = exact{row.KindBigInt, bit}
	case string:
		text := strings.TrimSpace(data)
		if special, ok := floatsByText[strings.ToLower(text)]; ok && isFloat(t.Kind) {
			return float{t.Kind, special}, nil
		}
		digits, ok := parseNumeral(text)
		if !ok || isInteger(t.Kind) && strings.ContainsAny(text, ".eE") {
			return nil, uncastable(v, t)
		}
		v.data = exact{row.KindDecimal, digits}
	case moment:
		if data.kind == row.KindDate {
			return nil, uncastable(v, t)
		}
		v.data = exact{row.KindDecimal, apd.New(data.time.UnixMicro(), -6)}
	}
	if numberKind(v) == 0 {
		return nil, uncastable(v, t)
	}
	return convertNumber(v, t, true)
}

func castToMoment(v value, t row.Type) (any, error) {
	switch data := v.data.(type) {
	case moment:
		return data.truncate(t), nil
	case string:
		parsed, ok := parseTime(data)
		if !ok {
			return nil, notTime(v, t.Kind)
		}
		return moment{time: parsed}.truncate(t), nil
	}
	if numberKind(v) == 0 || t.Kind == row.KindDate {
		return nil, uncastable(v, t)
	}
	// A number counts seconds since 1970. At scale 6 its digits are microseconds.
	seconds, err := convertNumber(v, row.Type{Kind: row.KindDecimal, Precision: 18, Scale: 6}, true)
	if err != nil {
		return nil, v.misfit(t, outOfRange)
	}
	digits := seconds.(exact).digits
	instant := time.UnixMicro(digits.Coeff.Int64() * int64(digits.Sign())).UTC()
	if !inCalendar(instant) {
		return nil, v.misfit(t, outOfRange)
	}
	return moment{time: instant}.truncate(t), nil
}

func castToBoolean(v value, t row.Type) (any, error) {
	switch data := v.data.(type) {
	case bool:
		return data, nil
	case exact:
		return !data.digits.IsZero(), nil
	case float:
		return data.number != 0, nil
	case string:
		if truth, ok := booleansByText[strings.ToLower(strings.TrimSpace(data))]; ok {
			return truth, nil
		}
	}
	return nil, uncastable(v, t)
}

func castToString(v value, t row.Type) (any, error) {
	if text, ok := v.text(); ok {
		return text, nil
	}
	bytes, ok := v.data.([]byte)
	if !ok {
		return nil, uncastable(v, t)
	}
	if !utf8.Valid(bytes) {
		return nil, v.misfit(t, ": it is not UTF-8")
	}
	return string(bytes), nil
}

func castToBinary(v value, t row.Type) (any, error) {
	switch data := v.data.(type) {
	case []byte:
		return data, nil
	case string:
		return []byte(data), nil
	}
	return nil, uncastable(v, t)
}

// castNested converts the parts of v in place. As in Spark, the fields of a
// STRUCT go by position and take the new type's names.
func castNested(v value, t row.Type) (any, error) {
	switch data := v.data.(type) {
	case array:
		if t.Kind == row.KindArray {
			return data, castEach(data, func(int) row.Type { return *t.Elem })
		}
	case mapping:
		if t.Kind == row.KindMap {
			return data, castEach(data, func(i int) row.Type { return *[2]*row.Type{t.Key, t.Elem}[i%2] })
		}
	case record:
		if t.Kind == row.KindStruct && len(t.Fields) == len(data.fields) {
			data.names = make([]value, len(t.Fields))
			for i, field := range t.Fields {
				data.names[i] = value{data.fields[i].pos, field.Name}
			}
			return data, castEach(data.fields, func(i int) row.Type { return t.Fields[i].Type })
		}
	}
	return nil, uncastable(v, t)
}

func castEach(parts []value, typeOf func(i int) row.Type) (err error) {
	for i, part := range parts {
		if parts[i].data, err = cast(part, typeOf(i)); err != nil {
			return err
		}
	}
	return nil
}
