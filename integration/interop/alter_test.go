//go:build shared

package interop

import (
	"encoding/json"
	"testing"
)

// changes are a column's type before and after, a value, and what it becomes if that differs.
// Neither reader can widen a MAP's key, and Java reads a STRUCT as null if none of its old fields is left.
var changes = [][]string{
	{"TINYINT", "SMALLINT", "-128"},
	{"SMALLINT", "BIGINT", "-32768"},
	{"INT", "BIGINT", "-2147483648"},
	{"TINYINT", "DECIMAL(3, 0)", "-128"},
	{"INT", "DECIMAL(12, 2)", "-2147483648"},
	{"INT", "DECIMAL(10, 0)", "-2147483648"},
	{"BIGINT", "DECIMAL(19, 0)", "-9223372036854775808"},
	{"BIGINT", "DECIMAL(38, 10)", "9223372036854775807"},
	{"SMALLINT", "FLOAT", "-32768"},
	{"INT", "DOUBLE", "2147483647"},
	{"FLOAT", "DOUBLE", "0.1", "0.10000000149011612"},
	{"DECIMAL(5, 2)", "DECIMAL(12, 2)", `"-999.99"`},
	{"DECIMAL(5, 2)", "DECIMAL(8, 5)", `"-999.99"`},
	{"DECIMAL(18, 2)", "DECIMAL(38, 10)", `"9999999999999999.99"`},
	{"DECIMAL(18, 2)", "DECIMAL(19, 2)", `"9999999999999999.99"`},
	{"TIMESTAMP(0)", "TIMESTAMP(3)", `"1969-12-31T23:59:59"`},
	{"TIMESTAMP(3)", "TIMESTAMP(6)", `"1969-12-31T23:59:59.999"`},
	{"TIMESTAMP(0)", "TIMESTAMP(6)", `"2026-12-31T23:59:59"`},
	{"TIMESTAMP(4)", "TIMESTAMP(6)", `"2026-12-31T23:59:59.0001"`},
	{"TIMESTAMP_LTZ(3)", "TIMESTAMP_LTZ(6)", `"1969-12-31T23:59:59.999Z"`},
	{"TIMESTAMP_LTZ(0)", "TIMESTAMP_LTZ(3)", `"1969-12-31T23:59:59Z"`},
	{"INT NOT NULL", "INT", "1"},
	{"INT NOT NULL", "BIGINT", "1"},
	{"STRING NOT NULL", "STRING", `"a"`},
	{"TIMESTAMP_LTZ(6) NOT NULL", "TIMESTAMP_LTZ(6)", `"1969-12-31T23:59:59.999999Z"`},
	{"ARRAY<INT> NOT NULL", "ARRAY<INT>", "[1,null]"},
	{"ARRAY<INT>", "ARRAY<BIGINT>", "[1,null]"},
	{"ARRAY<INT NOT NULL>", "ARRAY<INT>", "[1]"},
	{"ARRAY<TIMESTAMP(3)>", "ARRAY<TIMESTAMP(6)>", `["1969-12-31T23:59:59.999"]`},
	{"ARRAY<INT>", "ARRAY<DECIMAL(12, 2)>", "[1,null]"},
	{"MAP<STRING, INT>", "MAP<STRING, BIGINT>", `{"a":1,"b":null}`},
	{"STRUCT<a: INT, b: STRING>", "STRUCT<a: BIGINT, b: STRING>", `{"a":1,"b":"x"}`},
	{"STRUCT<a: INT NOT NULL> NOT NULL", "STRUCT<a: INT>", `{"a":1}`},
	{"STRUCT<a: INT>", "STRUCT<a: INT, b: STRING>", `{"a":1}`},
	{"STRUCT<a: INT, b: INT>", "STRUCT<b: INT, a: INT>", `{"a":1,"b":2}`, `{"b":1,"a":2}`},
	{"STRUCT<a: INT, b: INT>", "STRUCT<_: INT, b: INT>", `{"a":1,"b":2}`, `{"b":2}`},
	{"ARRAY<STRUCT<a: INT, b: INT>>", "ARRAY<STRUCT<_: INT, c: BIGINT, d: DATE>>", `[{"a":1,"b":2},null]`, `[{"c":2},null]`},
	{"MAP<STRING, STRUCT<a: INT, b: INT>>", "MAP<STRING, STRUCT<_: INT, c: BIGINT, d: DATE>>", `{"k":{"a":1,"b":2}}`, `{"k":{"c":2}}`},
}

func testTypeChanges(t *testing.T, readers []Reader) {
	for _, c := range changes {
		before, after, old, changed := c[0], c[1], c[2], c[len(c)-1]
		forBothFormats(t, before+" to "+after, before, func(tb *table, kind string) {
			tb.add(kind + `{"id":1,"v":` + old + `}`)
			tb.alter("id: INT NOT NULL, v: " + after)
			want := tb.print(`{"id":1,"v":` + changed + `}`)
			want = append(want, tb.add(kind+`{"id":0,"v":`+changed+`}`, kind+`{"id":2}`)...)
			tb.expect(readers, Request{}, want...)
			if scalar(after) {
				var first struct{ V json.RawMessage }
				tb.check(json.Unmarshal([]byte(want[0]), &first))
				tb.expect(readers, Request{Where: map[string]string{"v": text(string(first.V))}}, want[:2]...)
			}
		})
	}
}

// A column's ID decides, also when its name has passed to another.
func testColumnChanges(t *testing.T, readers []Reader) {
	forBothFormats(t, "swapped and added again", "INT, w: INT, x: INT", func(tb *table, kind string) {
		tb.add(kind + `{"id":1,"v":10,"w":20,"x":30}`)
		tb.alter("id: INT NOT NULL, w: INT, v: INT, _: INT, x: STRING")
		old := tb.print(`{"id":1,"w":10,"v":20}`)
		tb.expect(readers, Request{}, old...) // no snapshot has the new schema yet
		added := tb.add(kind + `{"id":2,"x":"30"}`)
		tb.expect(readers, Request{}, old[0], added[0])
		tb.expect(readers, Request{Where: map[string]string{"w": "10"}}, old...)
		tb.expect(readers, Request{Where: map[string]string{"x": "30"}}, added...)
	})
}

func testRenamedKey(t *testing.T, readers []Reader) {
	tb := newKeyed(t, "id: INT NOT NULL, v: STRING", []string{"id"}, nil)
	tb.add(`+I{"id":1,"v":"a"}`, `+I{"id":2,"v":"b"}`, `+I{"id":3,"v":"c"}`)
	tb.schema.PrimaryKeys = []string{"code"}
	tb.alter("code: INT NOT NULL, v: STRING")
	tb.add(`+U{"code":2,"v":"B"}`, `-D{"code":3}`)
	tb.expect(readers, Request{}, `{"code":1,"v":"a"}`, `{"code":2,"v":"B"}`)
	tb.expect(readers, Request{Where: map[string]string{"code": "1"}}, `{"code":1,"v":"a"}`)
}
