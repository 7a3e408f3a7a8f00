package node_test

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/tarnstore/tarn/log/row"
)

// valueType is a column type, with so few values that they often meet. The model holds every
// integer as an int64, and a MAP or STRUCT as a map[string]any.
type valueType struct {
	sql      string
	common   []any
	rare     []any // those likely to overflow, or to sort oddly
	min, max int64 // of an integer type
}

type fields = map[string]any

var (
	negativeZero = math.Copysign(0, -1)

	tinyintType = integerType("TINYINT", math.MaxInt8)
	intType     = integerType("INT", math.MaxInt32)
	bigintType  = integerType("BIGINT", math.MaxInt64)
	floatType   = &valueType{sql: "FLOAT", common: []any{float32(0.1), float32(-2), float32(3)}, rare: []any{float32(0), float32(3e38)}}
	doubleType  = &valueType{sql: "DOUBLE", common: []any{0.1, -2.0, 3.0, 0.0}, rare: []any{negativeZero, math.NaN(), math.Inf(1)}}
	decimalType = &valueType{
		sql:    "DECIMAL(4, 2)",
		common: []any{decimalOf("1.25"), decimalOf("-0.50"), decimalOf("2.00"), decimalOf("1.10")},
		rare:   []any{decimalOf("0.00"), decimalOf("99.99"), decimalOf("-99.99")},
	}
	booleanType   = &valueType{sql: "BOOLEAN", common: []any{false, true}}
	stringType    = &valueType{sql: "STRING", common: []any{"a", "b", "a,b", "c;a"}, rare: []any{"", " \u3000", "a\x00", "b,,b", "\uffee", "😀"}}
	binaryType    = &valueType{sql: "BINARY", common: []any{[]byte{}, []byte{0}, []byte{0, 255}, []byte{255}}}
	dateType      = &valueType{sql: "DATE", common: []any{time.Unix(-86400, 0).UTC(), time.Unix(0, 0).UTC(), time.Unix(86400, 0).UTC()}}
	timestampType = &valueType{sql: "TIMESTAMP", common: []any{time.UnixMicro(-1).UTC(), time.UnixMicro(0).UTC(), time.UnixMicro(1 << 50).UTC()}}
	arrayType     = &valueType{sql: "ARRAY<STRING>", common: []any{[]any{}, []any{"a"}, []any{"b", "a"}, []any{"c", nil, "c"}}}
	mapType       = &valueType{sql: "MAP<STRING, STRING>", common: []any{fields{}, fields{"a": "x"}, fields{"a": "y", "b": nil}, fields{"b": "z", "c": "z"}}}
	nestedType    = &valueType{
		sql: "ARRAY<STRUCT<id: STRING, at: STRING, note: STRING>>",
		common: []any{
			[]any{},
			[]any{element("a", "1", "x")},
			[]any{element("a", "2", "y"), nil, element("b", nil, "x")},
			[]any{element("c", "1", "x"), element("b", "1", "y"), element("b", "1", "z")},
		},
		rare: []any{[]any{element(nil, "1", "x")}, []any{element("a", "1", "x"), element(nil, "2", "y")}},
	}
	opType = &valueType{sql: "STRING", common: []any{"+I", "+i", "+U", "+u", "-U", "-d"}}

	integerTypes = []*valueType{tinyintType, intType, bigintType}
	numberTypes  = append([]*valueType{floatType, doubleType, decimalType}, integerTypes...)
	orderedTypes = append([]*valueType{booleanType, stringType, binaryType, dateType, timestampType}, numberTypes...)
	allTypes     = append([]*valueType{arrayType, mapType, nestedType}, orderedTypes...)
)

func integerType(sql string, highest int64) *valueType {
	return &valueType{
		sql: sql, min: -highest - 1, max: highest,
		common: []any{int64(-1), int64(1), int64(2), int64(3), int64(7)},
		rare:   []any{int64(0), highest, -highest - 1},
	}
}

func element(id, at, note any) fields { return fields{"id": id, "at": at, "note": note} }

func decimalOf(text string) row.Decimal {
	d, err := row.ParseDecimal(text)
	if err != nil {
		panic(err)
	}
	return d
}

// dice makes every random choice for one table.
type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func shuffled[T any](d dice, items []T) []T {
	items = slices.Clone(items)
	d.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

func (t *valueType) draw(d dice) any {
	if len(t.rare) > 0 && d.oneIn(8) {
		return oneOf(d, t.rare...)
	}
	return oneOf(d, t.common...)
}

// compareValues puts null first, -0 below 0, and NaN last.
func compareValues(a, b any) int {
	if a == nil || b == nil {
		return compareValues(a != nil, b != nil)
	}
	switch a := a.(type) {
	case bool:
		return strings.Compare(fmt.Sprint(a), fmt.Sprint(b))
	case int64:
		return cmp.Compare(a, b.(int64))
	case float32:
		return compareValues(float64(a), float64(b.(float32)))
	case float64:
		b := b.(float64)
		if math.IsNaN(a) || math.IsNaN(b) {
			return compareValues(math.IsNaN(a), math.IsNaN(b))
		}
		return cmp.Or(cmp.Compare(a, b), compareValues(math.Signbit(b), math.Signbit(a)))
	case row.Decimal:
		return a.Rat().Cmp(b.(row.Decimal).Rat())
	case string:
		return strings.Compare(a, b.(string))
	case []byte:
		return bytes.Compare(a, b.([]byte))
	default:
		return a.(time.Time).Compare(b.(time.Time))
	}
}

// showValue gives equal values the same text, whether the model or the SDK made them.
func showValue(v any) string {
	var parts []string
	switch v := v.(type) {
	case nil:
		return "null"
	case string:
		return fmt.Sprintf("%+q", v)
	case []byte:
		return fmt.Sprintf("X'%x'", v)
	case time.Time:
		return v.Format("2006-01-02T15:04:05.999999")
	case []any:
		for _, item := range v {
			parts = append(parts, showValue(item))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case fields:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, name+":"+showValue(v[name]))
		}
	case []row.MapEntry:
		for _, entry := range v {
			parts = append(parts, fmt.Sprint(entry.Key, ":", showValue(entry.Value)))
		}
		slices.Sort(parts)
	default:
		return fmt.Sprint(v)
	}
	return "{" + strings.Join(parts, " ") + "}"
}

func sameValue(a, b any) bool { return showValue(a) == showValue(b) }

// literal spells a value of one of the orderedTypes in SQL.
func (t *valueType) literal(v any) string {
	switch v := v.(type) {
	case nil, []byte:
		return showValue(v)
	case string:
		return "'" + v + "'"
	case time.Time:
		if t == dateType {
			return v.Format("DATE '2006-01-02'")
		}
	}
	return fmt.Sprintf("CAST('%s' AS %s)", showValue(v), t.sql)
}
