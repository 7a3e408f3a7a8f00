package cell_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// The tests hold values as int64, float64, *big.Int, string, nil, and []any for the items of an
// ARRAY or STRUCT, or for a MAP's keys and values in turn, by ascending key.

func drawType(t *rapid.T, depth int) *row.Type {
	most := row.KindTimestampLTZ
	if depth > 0 {
		most = row.KindStruct
	}
	kind := row.Kind(rapid.IntRange(1, int(most)).Draw(t, "kind"))
	if depth > 0 && rapid.Bool().Draw(t, "nested") {
		kind = row.KindArray + kind%3
	}
	typ := &row.Type{Kind: kind, NotNull: rapid.Bool().Draw(t, "not null")}
	switch kind {
	case row.KindDecimal:
		typ.Precision = 38
	case row.KindTimestamp, row.KindTimestampLTZ:
		typ.Precision = 6
	case row.KindMap:
		typ.Key = drawType(t, 0)
		typ.Key.NotNull = true
		fallthrough
	case row.KindArray:
		typ.Elem = drawType(t, depth-1)
	case row.KindStruct:
		typ.Fields = drawFields(t, depth-1)
	}
	return typ
}

func drawFields(t *rapid.T, depth int) (fields []row.Field) {
	for i := range rapid.IntRange(1, 3).Draw(t, "fields") {
		fields = append(fields, row.Field{Name: fmt.Sprint("f", i), Type: *drawType(t, depth)})
	}
	return fields
}

var longsMax = map[row.Kind]int64{
	row.KindTinyInt: math.MaxInt8, row.KindSmallInt: math.MaxInt16, row.KindInt: math.MaxInt32, row.KindBigInt: math.MaxInt64,
	row.KindDate: 700_000, row.KindTimestamp: 6e16, row.KindTimestampLTZ: 6e16,
}

func drawValue(t *rapid.T, typ *row.Type) any {
	if !typ.NotNull && rapid.IntRange(0, 4).Draw(t, "null") == 4 {
		return nil
	}
	items := []any{}
	switch typ.Kind {
	case row.KindBoolean:
		return rapid.Int64Range(0, 1).Draw(t, "bool")
	case row.KindFloat, row.KindDouble:
		odd := rapid.SampledFrom([]float64{math.NaN(), -math.NaN(), math.Inf(1), math.Inf(-1), 0, math.Copysign(0, -1)})
		return rapid.OneOf(odd, rapid.Map(rapid.Float32(), func(f float32) float64 { return float64(f) })).Draw(t, "float")
	case row.KindDecimal:
		return new(big.Int).Lsh(big.NewInt(rapid.Int64().Draw(t, "digits")), rapid.UintRange(0, 60).Draw(t, "shift"))
	case row.KindString:
		return rapid.StringOfN(rapid.SampledFrom([]rune{0, 1, 'a', 'é'}), 0, 3, -1).Draw(t, "string")
	case row.KindBinary:
		return string(rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 0xff}), 0, 3).Draw(t, "binary"))
	case row.KindStruct:
		for i := range typ.Fields {
			items = append(items, drawValue(t, &typ.Fields[i].Type))
		}
	case row.KindArray:
		for range rapid.IntRange(0, 3).Draw(t, "elements") {
			items = append(items, drawValue(t, typ.Elem))
		}
	case row.KindMap:
		keys := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) any { return drawValue(t, typ.Key) }), 0, 3).Draw(t, "keys")
		slices.SortFunc(keys, compare)
		for _, key := range slices.CompactFunc(keys, func(a, b any) bool { return compare(a, b) == 0 }) {
			items = append(items, key, drawValue(t, typ.Elem))
		}
	default:
		return rapid.Int64Range(-longsMax[typ.Kind]-1, longsMax[typ.Kind]).Draw(t, "long")
	}
	return items
}

func compare(a, b any) int {
	if a == nil || b == nil {
		return compareBools(a != nil, b != nil)
	}
	switch a := a.(type) {
	case int64:
		return cmp.Compare(a, b.(int64))
	case string:
		return cmp.Compare(a, b.(string))
	case *big.Int:
		return a.Cmp(b.(*big.Int))
	case float64:
		b := b.(float64)
		if math.IsNaN(a) || math.IsNaN(b) {
			return compareBools(math.IsNaN(a), math.IsNaN(b))
		}
		return cmp.Or(cmp.Compare(a, b), compareBools(math.Signbit(b), math.Signbit(a)))
	}
	return slices.CompareFunc(a.([]any), b.([]any), compare)
}

func compareBools(a, b bool) int {
	number := map[bool]int{true: 1}
	return number[a] - number[b]
}

// encode draws one of the encodings that Avro allows for a value.
func encode(t *rapid.T, typ *row.Type, value any) (data []byte) {
	sized := func(content []byte) []byte { return append(binary.AppendVarint(nil, int64(len(content))), content...) }
	switch v := value.(type) {
	case int64:
		if typ.Kind == row.KindBoolean {
			return []byte{byte(v)}
		}
		return binary.AppendVarint(nil, v)
	case float64:
		if typ.Kind == row.KindFloat {
			return binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(v)))
		}
		return binary.LittleEndian.AppendUint64(nil, math.Float64bits(v))
	case *big.Int:
		wide := new(big.Int).Mod(v, new(big.Int).Lsh(big.NewInt(1), 128)).FillBytes(make([]byte, 16))
		if rapid.Bool().Draw(t, "padded") {
			return sized(wide)
		}
		return sized(cell.Shortest(wide))
	case string:
		return sized([]byte(v))
	case []any:
		if typ.Kind != row.KindStruct {
			return encodeBlocks(t, typ, v)
		}
		for i, field := range v {
			data = cell.Append(data, &typ.Fields[i].Type, encode(t, &typ.Fields[i].Type, field))
		}
	}
	return data
}

func encodeBlocks(t *rapid.T, typ *row.Type, values []any) (data []byte) {
	var items [][]byte
	if typ.Key == nil {
		for _, value := range values {
			items = append(items, cell.Append(nil, typ.Elem, encode(t, typ.Elem, value)))
		}
	} else {
		for entry := range slices.Chunk(values, 2) {
			items = append(items, cell.Append(encode(t, typ.Key, entry[0]), typ.Elem, encode(t, typ.Elem, entry[1])))
		}
		items = rapid.Permutation(items).Draw(t, "entries")
	}
	for block := range slices.Chunk(items, rapid.IntRange(1, 3).Draw(t, "block")) {
		content := bytes.Join(block, nil)
		if rapid.Bool().Draw(t, "sized") {
			data = binary.AppendVarint(binary.AppendVarint(data, -int64(len(block))), int64(len(content)))
		} else {
			data = binary.AppendVarint(data, int64(len(block)))
		}
		data = append(data, content...)
	}
	return append(data, 0)
}

func TestOrderedFormsSortAsTheValuesAndArePrefixFree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		typ := drawType(t, 2)
		var values []any
		for range 6 {
			values = append(values, drawValue(t, typ))
		}
		for _, a := range values {
			for _, b := range values {
				x, y := encode(t, typ, a), encode(t, typ, b)
				orderedX, orderedY := cell.AppendOrdered(nil, typ, x), cell.AppendOrdered(nil, typ, y)
				want := compare(a, b)
				if cell.Compare(typ, x, y) != want || bytes.Compare(orderedX, orderedY) != want {
					t.Fatalf("%s: %v and %v should compare as %d; their forms are %x and %x", typ, a, b, want, orderedX, orderedY)
				}
				if want != 0 && bytes.HasPrefix(orderedX, orderedY) {
					t.Fatalf("%s: the form of %v starts with that of %v", typ, a, b)
				}
			}
		}
	})
}

func TestSplitReversesJoin(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fields := drawFields(t, 2)
		var values [][]byte
		for i := range fields {
			values = append(values, encode(t, &fields[i].Type, drawValue(t, &fields[i].Type)))
		}
		data := cell.Join(nil, fields, values)
		schema, err := row.NewSchema(fields)
		if err == nil {
			err = schema.Check(data, 1)
		}
		if err != nil {
			t.Fatal(err)
		}
		split, rest := cell.Split(nil, fields, append(data, "next"...))
		if !slices.EqualFunc(split, values, bytes.Equal) || string(rest) != "next" {
			t.Fatalf("%x splits into %x and %q, want %x", data, split, rest, values)
		}
	})
}
