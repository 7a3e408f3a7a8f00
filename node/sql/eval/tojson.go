package eval

import (
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

func toJSON(c *Compiler, at site, args []*Expr) *Expr {
	c.pass(at, args, parameter{"an ARRAY, MAP or STRUCT", isNested, is(kindNull), anArray.to})
	t := &args[0].Type
	return c.strict(at, stringType, args, func(args []Value) (Value, error) { return stringValue(appendJSON(nil, t, args[0])), nil })
}

// appendJSON writes Spark's JSON, which is not package row's: a DECIMAL is a number, and a NULL
// field is left out. It stops once the result is too large to be kept.
func appendJSON(dst []byte, t *row.Type, v Value) []byte {
	switch {
	case len(dst) > row.SizeMax:
		return dst
	case v.IsNull():
		return append(dst, "null"...)
	case v.kind == row.KindStruct:
		return appendJSONFields(dst, t, v.bytes)
	case isNested(v.kind):
		return appendJSONItems(dst, t, v.bytes)
	case v.kind == row.KindBoolean || isExact(v.kind) || isFloat(v.kind) && isFinite(v.float()):
		return append(dst, v.text()...)
	}
	return appendJSONString(dst, jsonText(v))
}

func jsonText(v Value) string {
	switch v.kind {
	case row.KindBinary:
		return base64.StdEncoding.EncodeToString(v.bytes)
	case row.KindTimestamp:
		return v.time().Format("2006-01-02T15:04:05.000")
	case row.KindTimestampLTZ:
		return v.time().Format("2006-01-02T15:04:05.000Z")
	default:
		return v.text()
	}
}

func appendJSONFields(dst []byte, t *row.Type, encoded []byte) []byte {
	dst, separator := append(dst, '{'), ""
	for i := range t.Fields {
		var value []byte
		field := &t.Fields[i]
		if value, encoded = cell.Cut(&field.Type, encoded); value != nil && len(dst) <= row.SizeMax {
			dst = append(appendJSONString(append(dst, separator...), field.Name), ':')
			dst, separator = appendJSON(dst, &field.Type, decode(&field.Type, value)), ","
		}
	}
	return append(dst, '}')
}

func appendJSONItems(dst []byte, t *row.Type, encoded []byte) []byte {
	brackets, separator := "[]", ""
	if t.Kind == row.KindMap {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for key, element := range cell.Items(t, encoded) {
		if dst = append(dst, separator...); t.Kind == row.KindMap {
			dst = append(appendJSONString(dst, jsonText(decode(t.Key, key))), ':')
		}
		dst, separator = appendJSON(dst, t.Elem, decode(t.Elem, element)), ","
	}
	return append(dst, brackets[1])
}

func appendJSONString(dst []byte, text string) []byte {
	const escaped, letters = "\"\\\b\f\n\r\t", `"\bfnrt`
	dst = append(dst, '"')
	for i := 0; i < len(text) && len(dst) <= row.SizeMax; i++ {
		if at := strings.IndexByte(escaped, text[i]); at >= 0 {
			dst = append(dst, '\\', letters[at])
		} else if text[i] < ' ' {
			dst = fmt.Appendf(dst, `\u%04X`, text[i])
		} else {
			dst = append(dst, text[i])
		}
	}
	return append(dst, '"')
}
