package debezium

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format/internal/convert"
)

const schemaBytesMax = 4 << 20

// Schema is what an envelope says of its rows.
type Schema struct {
	Fields []row.Field
	Source *convert.Source
}

// Schemas remembers the last one, which the next event usually repeats.
type Schemas struct {
	text string
	last Schema
}

type connectType struct {
	Type, Name, Field   string
	Parameters          map[string]string
	Fields              []connectType
	Items, Keys, Values *connectType
}

// Of returns the zero Schema for an event without one.
func (s *Schemas) Of(e *Event) (Schema, error) {
	switch {
	case e.Schema == "":
		return Schema{}, nil
	case e.Schema == s.text:
		return s.last, nil
	case len(e.Schema) > schemaBytesMax:
		return Schema{}, fmt.Errorf("the event's schema is over the limit of %d MiB", schemaBytesMax>>20)
	case strings.Count(e.Schema, "{") > len(e.Schema)/len(`{"type":"map"}`)+1: // each would take far more memory than text
		return Schema{}, errors.New("the event's schema has parts without a type")
	}
	var envelope connectType
	if err := json.Unmarshal([]byte(e.Schema), &envelope); err != nil {
		return Schema{}, fmt.Errorf("the event's schema: %w", err)
	}
	var found Schema
	for _, f := range envelope.Fields {
		if f.Field == "after" || f.Field == "before" && found.Source == nil {
			t, source, err := f.describe(0)
			if err != nil {
				return Schema{}, fmt.Errorf("the event's schema: %w", err)
			}
			found = Schema{t.Fields, source}
		}
	}
	s.text, s.last = strings.Clone(e.Schema), found
	return found, nil
}

var (
	text      = row.Type{Kind: row.KindString}
	plainKind = map[string]row.Kind{
		"boolean": row.KindBoolean, "int8": row.KindTinyInt, "int16": row.KindSmallInt, "int32": row.KindInt, "int64": row.KindBigInt,
		"float": row.KindFloat, "float32": row.KindFloat, "double": row.KindDouble, "float64": row.KindDouble, "string": row.KindString, "bytes": row.KindBinary,
	}
)

type logicalType struct {
	row.Type
	convert.Meaning
	unit string
}

// logicalTypes goes by the last part of a name under io.debezium or org.apache.kafka.connect.data.
var logicalTypes = map[string]logicalType{
	"Date":                 {row.Type{Kind: row.KindDate}, convert.Epoch, "d"},
	"Timestamp":            {row.Type{Kind: row.KindTimestamp, Precision: 3}, convert.Epoch, "ms"},
	"MicroTimestamp":       {row.Type{Kind: row.KindTimestamp, Precision: 6}, convert.Epoch, "us"},
	"NanoTimestamp":        {row.Type{Kind: row.KindTimestamp, Precision: 6}, convert.Epoch, "ns"},
	"ZonedTimestamp":       {row.Type{Kind: row.KindTimestampLTZ, Precision: 6}, convert.Itself, ""},
	"IsoDate":              {row.Type{Kind: row.KindDate}, convert.Itself, ""},
	"IsoTimestamp":         {row.Type{Kind: row.KindTimestamp, Precision: 6}, convert.Itself, ""},
	"Time":                 {text, convert.Clock, "ms"},
	"MicroTime":            {text, convert.Clock, "us"},
	"NanoTime":             {text, convert.Clock, "ns"},
	"VariableScaleDecimal": {text, convert.PackedDecimal, ""}, // no DECIMAL holds all of those
}

func (c *connectType) describe(depth int) (t row.Type, source *convert.Source, err error) {
	if c == nil {
		return t, nil, errors.New("an array or map has no type for its items")
	} else if depth > row.DepthMax {
		return t, nil, fmt.Errorf("types are nested deeper than the limit of %d", row.DepthMax)
	}
	var name string
	if strings.HasPrefix(c.Name, "io.debezium.") || strings.HasPrefix(c.Name, "org.apache.kafka.connect.data.") {
		name = c.Name[strings.LastIndexByte(c.Name, '.')+1:]
	}
	if logical, ok := logicalTypes[name]; ok {
		return logical.Type, &convert.Source{Meaning: logical.Meaning, Unit: logical.unit}, nil
	} else if name == "Decimal" {
		return c.decimal()
	}
	switch source = new(convert.Source); c.Type {
	case "struct":
		t.Kind, source.Fields = row.KindStruct, map[string]*convert.Source{}
		for i := 0; i < len(c.Fields) && err == nil; i++ {
			f := row.Field{Name: c.Fields[i].Field}
			f.Type, source.Fields[f.Name], err = c.Fields[i].describe(depth + 1)
			t.Fields = append(t.Fields, f)
		}
	case "array":
		t = row.Type{Kind: row.KindArray, Elem: new(row.Type)}
		*t.Elem, source.Elem, err = c.Items.describe(depth + 1)
	case "map":
		t = row.Type{Kind: row.KindMap, Key: new(text), Elem: new(row.Type)}
		*t.Elem, source.Elem, err = c.Values.describe(depth + 1)
	default:
		if t.Kind = plainKind[c.Type]; t.Kind == 0 {
			err = fmt.Errorf("field %.80q has the unknown type %.80q", c.Field, c.Type)
		} else if t.Kind == row.KindBinary {
			source.Meaning = convert.Bytes
		}
	}
	return t, source, err
}

func (c *connectType) decimal() (row.Type, *convert.Source, error) {
	const digitsMax = 38
	scale, err := strconv.Atoi(c.Parameters["scale"])
	if err != nil {
		return text, nil, fmt.Errorf("the decimal field %.80q has no scale", c.Field)
	}
	precision, err := strconv.Atoi(c.Parameters["connect.decimal.precision"])
	if err != nil || scale < 0 || precision < max(scale, 1) {
		precision = digitsMax
	}
	t := row.Type{Kind: row.KindDecimal, Precision: precision, Scale: max(scale, 0)}
	if max(precision, scale) > digitsMax {
		t = text
	}
	return t, &convert.Source{Meaning: convert.PackedDecimal, Scale: scale}, nil
}
