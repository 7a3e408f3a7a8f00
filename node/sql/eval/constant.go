package eval

import (
	"encoding/json"
	"time"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// Constant returns the value of e, in a form that row's Builder takes for a column of type
// target. Pass the same now for all of a statement, so that its rows agree on the time.
//
// The Builder has the last word on two things, which the caller should report at e's
// position: a string literal given for another type, and the size of the row.
func Constant(e syntax.Expr, target row.Type, now time.Time) (any, error) {
	if text, ok := e.(*syntax.String); ok && target.Kind != row.KindBinary {
		return row.Text(text.Value), nil
	}
	c := Compiler{nowMicros: now.UnixMicro(), inValues: true}
	compiled, err := c.CompileFor(e, target)
	if err != nil {
		return nil, err
	}
	v, err := compiled.Eval(&c.noRow)
	return goValue(&target, v), err
}

func goValue(t *row.Type, v Value) any {
	switch {
	case v.IsNull():
		return nil
	case t.Kind == row.KindBoolean:
		return v.isTrue()
	case isInteger(t.Kind):
		return v.n
	case t.Kind == row.KindFloat:
		return float32(v.float())
	case t.Kind == row.KindDouble:
		return v.float()
	case t.Kind == row.KindDecimal:
		return json.Number(v.text())
	case t.Kind == row.KindString:
		return v.text()
	case t.Kind == row.KindBinary:
		return append([]byte{}, v.bytes...) // nil would be NULL
	case isTemporal(t.Kind):
		return v.time()
	}
	return goParts(t, v.bytes)
}

func goParts(t *row.Type, encoded []byte) any {
	part := func(t *row.Type, encoded []byte) any { return goValue(t, decode(t, encoded)) }
	parts, entries := []any{}, []row.MapEntry{}
	switch t.Kind {
	case row.KindMap:
		for key, element := range cell.Items(t, encoded) {
			entries = append(entries, row.MapEntry{Key: part(t.Key, key), Value: part(t.Elem, element)})
		}
		return entries
	case row.KindArray:
		for _, element := range cell.Items(t, encoded) {
			parts = append(parts, part(t.Elem, element))
		}
	default:
		fields, _ := cell.Split(nil, t.Fields, encoded)
		for i, field := range fields {
			parts = append(parts, part(&t.Fields[i].Type, field))
		}
	}
	return parts
}
