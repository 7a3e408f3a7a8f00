package row

import (
	"fmt"
	"strings"
	"testing"
)

func TestTypeString(t *testing.T) {
	for want, typ := range map[string]Type{
		"DECIMAL(10, 2) NOT NULL":          notNull(tDecimal(10, 2)),
		"TIMESTAMP_LTZ(0)":                 tLTZ(0),
		"ARRAY<INT NOT NULL>":              tArray(notNull(tInt)),
		"MAP<STRING, TIMESTAMP(6)>":        tMap(notNull(tString), tTimestamp(6)),
		"STRUCT<a: INT, `b ``c```: FLOAT>": tStruct("a", tInt, "b `c`", tFloat),
		"STRUCT<`1st`: BINARY>":            tStruct("1st", tBinary),
	} {
		if got := typ.String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func nestedArrays(depth int) Type {
	typ := tInt
	for range depth {
		typ = tArray(typ)
	}
	return typ
}

func manyColumns(count int) (fields []Field) {
	for i := range count {
		fields = append(fields, Field{Name: fmt.Sprint("c", i), Type: tInt})
	}
	return fields
}

func TestNewSchemaRefuses(t *testing.T) {
	endless := Type{Kind: KindArray}
	endless.Elem = &endless
	for _, c := range []struct {
		fields []Field
		want   string
	}{
		{nil, "at least one column"},
		{manyColumns(ColumnsMax + 1), "limit of 2000"},
		{fieldsOf("a", nestedArrays(DepthMax+1)), "limit of 32"},
		{fieldsOf("a", endless), "limit of 32"},
		{fieldsOf("id", tInt, "ID", tInt), `column "ID": duplicate`},
		{fieldsOf("a", tStruct("é", tInt, "É", tInt)), `column "a.É": duplicate`},
		{fieldsOf("a", tStruct()), "from 1 to 2000 fields"},
		{fieldsOf("", tInt), "empty"},
		{fieldsOf("a\x1b", tInt), "control characters"},
		{fieldsOf(strings.Repeat("a", 1025), tInt), "limit of 1024"},
		{fieldsOf("_Offset", tInt), "reserved"},
		{fieldsOf("_KEY_id", tInt), "reserved"},
		{fieldsOf("rowkind", tInt), "reserved"},
		{fieldsOf("a", Type{}), "type is missing"},
		{fieldsOf("a", Type{Kind: KindMap, Elem: &tInt}), "type is missing"},
		{fieldsOf("a", tDecimal(39, 0)), "from 1 to 38"},
		{fieldsOf("a", tDecimal(5, 6)), "scale"},
		{fieldsOf("a", tTimestamp(7)), "from 0 to 6"},
		{fieldsOf("a", tMap(tArray(tInt), tInt)), "key of a MAP"},
	} {
		_, err := NewSchema(c.fields)
		wantError(t, err, c.want)
	}
}

func TestSchemasAtTheLimitsWork(t *testing.T) {
	deep := `{"a":` + strings.Repeat("[", DepthMax) + "1" + strings.Repeat("]", DepthMax) + "}"
	wantRow(t, rowOfJSON(schemaOf("a", nestedArrays(DepthMax)), deep), deep)

	wide := rowOfJSON(must(NewSchema(manyColumns(ColumnsMax))), `{"c1999":1,"c0":2}`)
	if got := wide.Values(); got[0] != int32(2) || got[1] != nil || got[1999] != int32(1) {
		t.Errorf("got %s", wide)
	}
}

func TestResultSchemaAllowsReservedNames(t *testing.T) {
	s := must(NewResultSchema(append(manyColumns(ColumnsMax), fieldsOf("_offset", tBigInt)...)))
	if err := new(Schema).UnmarshalJSON(must(s.MarshalJSON())); err != nil {
		t.Error(err)
	}
}

func TestSchemaSharesNoMemory(t *testing.T) {
	fields := fieldsOf("a", tArray(tStruct("b", tInt)))
	s := must(NewSchema(fields))
	fields[0].Type.Elem.Fields[0].Name = "changed"
	s.Fields()[0].Type.Elem.Fields[0].Name = "changed"
	if got := s.Fields()[0].Type.String(); got != "ARRAY<STRUCT<b: INT>>" {
		t.Errorf("got %s", got)
	}
}

func TestStoredForm(t *testing.T) {
	const stored = `{"version":1,"highestFieldId":2,"fields":[{"id":0,"name":"a","type":{"kind":"MAP",` +
		`"key":{"kind":"INT","notNull":true},"elem":{"kind":"STRUCT","fields":[{"id":1,"name":"b","type":{"kind":"DATE"}}]}}},` +
		`{"id":2,"name":"c","type":{"kind":"DECIMAL","precision":5,"scale":2}}]}`
	s := schemaOf("a", tMap(tInt, tStruct("b", tDate)), "c", tDecimal(5, 2))
	if got := string(must(s.MarshalJSON())); got != stored {
		t.Errorf("got %s", got)
	}

	evolved := strings.NewReplacer(`"highestFieldId":2`, `"highestFieldId":9`, `"id":2`, `"id":7`).Replace(stored)
	var loaded Schema
	if err := loaded.UnmarshalJSON([]byte(evolved)); err != nil || string(must(loaded.MarshalJSON())) != evolved {
		t.Errorf("IDs were not kept: %v", err)
	}

	for _, c := range []struct{ old, new, want string }{
		{`"version":1,"highestFieldId":2`, `"highestFieldId":"new","version":2`, "format version 2"},
		{`"version":1,`, ``, "unknown format version 0"},
		{`"id":2`, `"id":1`, "field ID 1"},
		{`"id":2`, `"id":3`, "field ID 3"},
		{`"DATE"`, `"UUID"`, `column "a.b"`},
		{`"name":"c"`, `"name":"_op"`, "reserved"},
		{`]}`, ``, "invalid schema"},
	} {
		wantError(t, new(Schema).UnmarshalJSON([]byte(strings.Replace(stored, c.old, c.new, 1))), c.want)
	}
}
