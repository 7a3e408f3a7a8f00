package row

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/hamba/avro/v2"
	"pgregory.net/rapid"
)

// oracles write arrays and maps in blocks of several shapes, none of them ours.
var oracles = []avro.API{
	avro.Config{}.Freeze(),
	avro.Config{BlockLength: 2}.Freeze(),
	avro.Config{BlockLength: 1, DisableBlockSizeHeader: true}.Freeze(),
}

// oracleRow returns s's Avro schema, and what hamba/avro encodes values as.
func oracleRow(t *rapid.T, s *Schema, values []any) (avro.Schema, []byte) {
	schema := must(avro.ParseWithCache(s.Avro(), "", &avro.SchemaCache{}))
	oracle := oracles[rapid.IntRange(0, len(oracles)-1).Draw(t, "oracle")]
	return schema, must(oracle.Marshal(schema, oracleRecord(schema, s.Fields(), values)))
}

func oracleRecord(schema avro.Schema, fields []Field, values []any) map[string]any {
	record := map[string]any{}
	for i, f := range schema.(*avro.RecordSchema).Fields() {
		record[f.Name()] = oracleValue(f.Type(), fields[i].Type, values[i])
	}
	return record
}

func oracleValue(schema avro.Schema, typ Type, v any) any {
	if union, ok := schema.(*avro.UnionSchema); ok {
		if v == nil {
			return map[string]any{"null": nil}
		}
		return map[string]any{branchName(union.Types()[1]): oracleValue(union.Types()[1], typ, v)}
	}
	switch v := v.(type) {
	case Decimal:
		return v.Rat()
	case time.Time:
		if typ.Kind == KindDate {
			return int32(v.Unix() / (24 * 60 * 60))
		}
		if typ.Precision <= 3 {
			return v.UnixMilli()
		}
		return v.UnixMicro()
	case []any:
		elements := []any{}
		for _, element := range v {
			elements = append(elements, oracleValue(schema.(*avro.ArraySchema).Items(), *typ.Elem, element))
		}
		return elements
	case []MapEntry:
		return oracleMap(schema, typ, v)
	case map[string]any:
		var values []any
		for _, f := range typ.Fields {
			values = append(values, v[f.Name])
		}
		return oracleRecord(schema, typ.Fields, values)
	}
	return v
}

func oracleMap(schema avro.Schema, typ Type, entries []MapEntry) any {
	if schema, ok := schema.(*avro.MapSchema); ok {
		byKey := map[string]any{}
		for _, e := range entries {
			byKey[e.Key.(string)] = oracleValue(schema.Values(), *typ.Elem, e.Value)
		}
		return byKey
	}
	pair, records := fieldsOf("key", *typ.Key, "value", *typ.Elem), []any{}
	for _, e := range entries {
		records = append(records, oracleRecord(schema.(*avro.ArraySchema).Items(), pair, []any{e.Key, e.Value}))
	}
	return records
}

func branchName(schema avro.Schema) string {
	if named, ok := schema.(avro.NamedSchema); ok {
		return named.FullName()
	}
	if typed, ok := schema.(avro.LogicalTypeSchema); ok && typed.Logical() != nil {
		return fmt.Sprintf("%s.%s", schema.Type(), typed.Logical().Type())
	}
	return string(schema.Type())
}

// describe spells out a value with its types, so that NaN equals NaN, -0 is not
// 0, and the order of a map does not matter.
func describe(v any) string {
	var parts []string
	switch v := v.(type) {
	case []any:
		for _, element := range v {
			parts = append(parts, describe(element))
		}
	case []MapEntry:
		for _, e := range v {
			parts = append(parts, describe(e.Key)+"="+describe(e.Value))
		}
		slices.Sort(parts)
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, name+":"+describe(v[name]))
		}
	default:
		return fmt.Sprintf("%T(%q)", v, fmt.Sprint(v))
	}
	return fmt.Sprintf("%T%v", v, parts)
}

func wantSame(t *rapid.T, got, want any) {
	t.Helper()
	if describe(got) != describe(want) {
		t.Fatalf("got  %s\nwant %s", describe(got), describe(want))
	}
}

func TestWeReadWhatAvroWrites(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, values := drawRow(t)
		_, data := oracleRow(t, s, values)
		theirs := only(s, data)
		wantSame(t, theirs.Values(), values)

		columns := make([]int, len(values))
		for i := range columns {
			columns[i] = len(columns) - 1 - i
		}
		wantSame(t, s.AppendKey(nil, theirs, columns), s.AppendKey(nil, rowOf(s, values), columns))
	})
}

func TestAvroReadsWhatWeWrite(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, values := drawRow(t)
		schema, theirs := oracleRow(t, s, values)
		decode := func(data []byte) any {
			const sentinel = 12345
			reader := avro.NewReader(bytes.NewReader(append(data, must(avro.Marshal(avro.MustParse("long"), int64(sentinel)))...)), 64)
			v := reader.ReadNext(schema)
			if reader.ReadLong() != sentinel || reader.Error != nil {
				t.Fatalf("the row does not end where it should: %v", reader.Error)
			}
			return v
		}
		wantSame(t, decode(must(s.Append(nil, values))), decode(theirs))
	})
}

func TestEveryFormReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, values := drawRow(t)
		r := rowOf(s, values)
		if !json.Valid(r.AppendJSON(nil)) {
			t.Fatalf("not JSON: %s", r)
		}
		wantSame(t, rowOfJSON(s, r.String()).Bytes(), r.Bytes())

		builder := s.NewBuilder()
		for i, text := range r.Texts() {
			if text != nil {
				wantSame(t, builder.SetAt(i, Text(text)), nil)
			}
		}
		wantSame(t, must(builder.Row()).Bytes(), r.Bytes())

		var named map[string]any
		wantSame(t, r.Scan(&named), nil)
		wantSame(t, rowOf(s, named).Bytes(), r.Bytes())
		for i, f := range s.Fields() {
			wantSame(t, must(r.Get(f.Name)), values[i])
		}
	})
}

func TestColumnOrderDoesNotMatter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, values := drawRow(t)
		r := rowOf(s, values)
		shuffled := must(NewSchema(rapid.Permutation(s.Fields()).Draw(t, "order")))
		converted := rowOf(shuffled, r)
		wantSame(t, rowOf(s, &converted).Bytes(), r.Bytes())
		wantSame(t, rowOfJSON(s, converted.String()).Bytes(), r.Bytes())
	})
}

func TestEveryTruncationIsRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, values := drawRow(t)
		_, data := oracleRow(t, s, values)
		for size := range data {
			if s.Check(data[:size], 1) == nil {
				t.Fatalf("accepted %d of %d bytes", size, len(data))
			}
		}
	})
}

func TestStoredSchemaReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := must(NewSchema(drawFields(t, 3)))
		var loaded Schema
		wantSame(t, json.Unmarshal(must(json.Marshal(s)), &loaded), nil)
		if !reflect.DeepEqual(loaded.Fields(), s.Fields()) || loaded.highestID != s.highestID {
			t.Fatalf("got %s, want %s", loaded.layout, s.layout)
		}
	})
}
