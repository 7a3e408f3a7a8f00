package row

import (
	"fmt"
	"math"
	"math/big"
	"strings"
	"time"

	"pgregory.net/rapid"
)

// drawRow draws a schema and a row of it, as Values would return the row.
func drawRow(t *rapid.T) (*Schema, []any) {
	s := must(NewSchema(drawFields(t, 3)))
	var values []any
	for _, f := range s.Fields() {
		values = append(values, drawValue(t, f.Type))
	}
	return s, values
}

func drawFields(t *rapid.T, depth int) []Field {
	names := rapid.SampledFrom([]string{"a", "Bb", "my-col", "my_col", "my col", "1st", "größe", "`q\"", "key"})
	var fields []Field
	for _, name := range rapid.SliceOfNDistinct(names, 1, 6, rapid.ID).Draw(t, "names") {
		fields = append(fields, Field{Name: name, Type: drawType(t, depth)})
	}
	return fields
}

func drawType(t *rapid.T, depth int) Type {
	least, most := KindBoolean, KindTimestampLTZ
	if depth > 0 && rapid.IntRange(0, 2).Draw(t, "nesting") == 2 {
		least, most = KindArray, KindStruct
	}
	typ := Type{
		Kind:    Kind(rapid.Uint8Range(uint8(least), uint8(most)).Draw(t, "kind")),
		NotNull: rapid.Bool().Draw(t, "not null"),
	}
	switch typ.Kind {
	case KindDecimal:
		typ.Precision = rapid.IntRange(1, 38).Draw(t, "precision")
		typ.Scale = rapid.IntRange(0, typ.Precision).Draw(t, "scale")
	case KindTimestamp, KindTimestampLTZ:
		typ.Precision = rapid.IntRange(0, 6).Draw(t, "precision")
	case KindArray:
		typ.Elem = new(drawType(t, depth-1))
	case KindMap:
		typ.Key, typ.Elem = new(tString), new(drawType(t, depth-1))
		if rapid.Bool().Draw(t, "any key") {
			*typ.Key = drawType(t, 0)
		}
	case KindStruct:
		typ.Fields = drawFields(t, depth-1)
	}
	return typ
}

func drawValue(t *rapid.T, typ Type) any {
	if !typ.NotNull && rapid.IntRange(0, 5).Draw(t, "null") == 5 {
		return nil
	}
	switch typ.Kind {
	case KindArray:
		elements := []any{}
		for range rapid.IntRange(0, 4).Draw(t, "length") {
			elements = append(elements, drawValue(t, *typ.Elem))
		}
		return elements
	case KindMap:
		return drawEntries(t, typ)
	case KindStruct:
		fields := map[string]any{}
		for _, f := range typ.Fields {
			fields[f.Name] = drawValue(t, f.Type)
		}
		return fields
	}
	return drawScalar(t, typ)
}

func drawEntries(t *rapid.T, typ Type) []MapEntry {
	entries, seen := []MapEntry{}, map[string]bool{}
	for range rapid.IntRange(0, 4).Draw(t, "length") {
		key := drawScalar(t, *typ.Key)
		if text := strings.TrimPrefix(fmt.Sprint(key), "-"); !seen[text] { // -0 equals 0
			seen[text] = true
			entries = append(entries, MapEntry{key, drawValue(t, *typ.Elem)})
		}
	}
	return entries
}

func drawScalar(t *rapid.T, typ Type) any {
	oddFloats := []float64{math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1)}
	if typ.Kind.float() && rapid.IntRange(0, 5).Draw(t, "odd") == 5 {
		f := rapid.SampledFrom(oddFloats).Draw(t, "float")
		return map[Kind]any{KindFloat: float32(f), KindDouble: f}[typ.Kind]
	}
	switch typ.Kind {
	case KindDecimal:
		digits := rapid.StringMatching(fmt.Sprintf(`-?[0-9]{1,%d}`, typ.Precision)).Draw(t, "digits")
		exact, _ := new(big.Rat).SetString(fmt.Sprintf("%se-%d", digits, typ.Scale))
		return must(ParseDecimal(exact.FloatString(typ.Scale)))
	case KindBinary:
		return append([]byte{}, rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")...)
	case KindDate:
		return drawTime(t).Truncate(24 * time.Hour)
	case KindTimestamp, KindTimestampLTZ:
		return drawTime(t).Truncate(time.Duration(math.Pow10(9 - typ.Precision)))
	}
	return plainGenerators[typ.Kind].Draw(t, "value")
}

var plainGenerators = map[Kind]*rapid.Generator[any]{
	KindBoolean:  rapid.Bool().AsAny(),
	KindTinyInt:  rapid.Int8().AsAny(),
	KindSmallInt: rapid.Int16().AsAny(),
	KindInt:      rapid.Int32().AsAny(),
	KindBigInt:   rapid.Int64().AsAny(),
	KindFloat:    rapid.Float32().AsAny(),
	KindDouble:   rapid.Float64().AsAny(),
	KindString:   rapid.String().AsAny(),
}

func drawTime(t *rapid.T) time.Time {
	return time.UnixMicro(rapid.Int64Range(microsMin, microsMax).Draw(t, "micros")).UTC()
}
