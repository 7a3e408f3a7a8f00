//go:build shared

package interop

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

var tooLong = `"` + strings.Repeat("z", 300) + `"`

// samples are a type, and then values at its edges.
var samples = [][]string{
	{"BOOLEAN", "false", "true"},
	{"TINYINT", "-128", "127"},
	{"SMALLINT", "-32768", "32767"},
	{"INT", "-2147483648", "0", "2147483647"},
	{"BIGINT", "-9223372036854775808", "9223372036854775807"},
	{"FLOAT", `"-Infinity"`, "-0", "1e-45", "0.001", "0.1", "100", "10000000", "3.4028235e+38", `"NaN"`},
	{"DOUBLE", `"-Infinity"`, "-0", "5e-324", "0.0001", "0.1", "12345678.9", "2e+23", "1.7976931348623157e+308", `"Infinity"`, `"NaN"`},
	{"DECIMAL(9, 8)", `"-9.99999999"`, `"0.00000000"`, `"0.00000001"`},
	{"DECIMAL(18, 0)", `"-999999999999999999"`, `"100"`},
	{"DECIMAL(20, 0)", `"-128"`, `"99999999999999999999"`},
	{"DECIMAL(38, 10)", `"-9999999999999999999999999999.9999999999"`, `"1.5000000000"`, `"1234567890123456789012345678.0123456789"`},
	{"STRING", `""`, `" "`, `"\u3000"`, `"\u00a0"`, `"\u0085"`, `"\u001c"`, `"a b"`,
		`"é😀"`, `".."`, `"a\u0000\n\u007f"`, `"\"#%'*/:=?\\{}[]^"`, `"<>|&+~;,$@!()"`, `"x "`,
		`"__DEFAULT_PARTITION__"`, `"` + strings.Repeat("é", 100) + `"`, tooLong},
	{"BINARY", `""`, `"AAE="`, `"YWJj"`, `"w6k="`, `"/4A="`},
	{"DATE", `"0001-01-01"`, `"0999-01-01"`, `"1582-10-10"`, `"1969-12-31"`, `"9999-12-31"`},
	{"TIMESTAMP(0)", `"0001-01-01T00:00:00"`, `"1969-12-31T23:59:59"`, `"9999-12-31T23:59:59"`},
	{"TIMESTAMP(2)", `"1969-12-31T23:59:59.99"`, `"2026-02-28T08:00:00"`, `"2026-02-28T08:00:00.5"`},
	{"TIMESTAMP(6)", `"0001-01-01T00:00:00"`, `"1969-12-31T23:59:59.999999"`, `"2026-02-28T08:00:00.000001"`, `"9999-12-31T23:59:59.999999"`},
	{"TIMESTAMP_LTZ(0)", `"1969-12-31T23:59:59Z"`, `"2026-02-28T08:00:00Z"`},
	{"TIMESTAMP_LTZ(3)", `"0001-01-01T00:00:00Z"`, `"1969-12-31T23:59:59.999Z"`, `"2026-02-28T08:00:00.25Z"`},
	{"TIMESTAMP_LTZ(6)", `"1969-12-31T23:59:59.999999Z"`, `"2026-02-28T08:00:00.000001Z"`, `"9999-12-31T23:59:59.999999Z"`},
	{"ARRAY<INT>", `[]`, `[1,null]`},
	{"ARRAY<ARRAY<TINYINT NOT NULL>>", `[[1],[],null]`},
	{"MAP<STRING, INT>", `{}`, `{"z":1,"a":null,"m":3}`},
	{"MAP<INT, STRING>", `{}`, `{"3":"a","1":null}`},
	{"MAP<DATE, DECIMAL(20, 2)>", `{"2026-01-01":"1.50"}`},
	{"MAP<BINARY, BOOLEAN>", `{"/4A=":true}`},
	{"MAP<DOUBLE, TIMESTAMP_LTZ(6)>", `{"1.5":"2026-02-28T08:00:00.000001Z"}`},
	{"STRUCT<a: INT, `b c`: ARRAY<STRUCT<`é`: TIMESTAMP(3), m: MAP<STRING, SMALLINT>>>>", `{"a":null,"b c":null}`, `{"a":1,"b c":[null,{"é":"2026-02-28T08:00:00.25","m":{"k":1}}]}`},
}

func text(value string) string {
	_ = json.Unmarshal([]byte(value), &value) // all but a string stay as they are
	return value
}

func scalar(typ string) bool { return !strings.Contains(typ, "<") }

// forBothFormats runs a test on a stream and on a table, each with the columns id and v. Rows
// must start with kind.
func forBothFormats(t *testing.T, name, typ string, test func(tb *table, kind string)) {
	list := "id: INT NOT NULL, v: " + typ
	t.Run(name+" in Avro", func(t *testing.T) { test(newStream(t, list), "") })
	t.Run(name+" in Parquet", func(t *testing.T) { test(newKeyed(t, list, []string{"id"}, nil), "+I") })
}

// Each value has a file of its own, so that a filter has to find it by that file's bounds.
func testValues(t *testing.T, readers []Reader) {
	for _, sample := range samples {
		typ, values := sample[0], sample[1:]
		forBothFormats(t, typ, typ, func(tb *table, kind string) {
			var rows []string
			for i, value := range append(slices.Clone(values), "null") {
				rows = append(rows, tb.add(fmt.Sprintf(`%s{"id":%d,"v":%s}`, kind, i, value))...)
			}
			for _, reader := range readers {
				got := tb.read(reader, Request{})
				if err := got.Match(rows); err != nil || scalar(typ) && !slices.Contains(rows, got.Rows[0]) {
					tb.t.Errorf("%s read %q: %v", reader.Name, got.Rows, err)
				}
				for i, value := range values {
					if !scalar(typ) || value == `"NaN"` && reader.Name == "pypaimon" { // Arrow holds NaN equal to nothing
						continue
					}
					// Besides the right file, those of a NaN, of the other zero and of the null may be left.
					got := tb.read(reader, Request{Where: map[string]string{"v": text(value)}})
					if err := got.Match(rows[i : i+1]); err != nil || !tb.keyed() && got.Files > min(len(values), 4) {
						tb.t.Errorf("%s read %d files to find %s: %v", reader.Name, got.Files, value, err)
					}
				}
			}
		})
	}
}

// follows reports whether a reader finds the directory of a partition. None that fails does so silently.
func follows(reader, typ, value string) bool {
	switch {
	case value == tooLong, value == `"/4A="`: // hashed, for its length or for not being UTF-8
		return false
	case reader == "java":
		return true
	}
	return (typ != "BINARY" || value == "null") && !slices.Contains([]string{`"NaN"`, `"Infinity"`, `"-Infinity"`, `"\u00a0"`, `"\u0085"`}, value)
}

func testPartitions(t *testing.T, readers []Reader) {
	for _, sample := range samples {
		typ := sample[0]
		for _, value := range append(slices.Clone(sample[1:]), "null") {
			if !scalar(typ) || value == "2e+23" { // Java spells that 1.9999999999999998E23 before version 19
				continue
			}
			tb := newKeyed(t, "id: INT NOT NULL, v: "+typ+" NOT NULL", []string{"v", "id"}, []string{"v"})
			if value == "null" {
				tb = newKeyed(t, "id: INT NOT NULL, v: "+typ, []string{"id"}, []string{"v"}, "bucket", "-1")
			}
			rows := tb.add(`+I{"id":1,"v":` + value + `}`)
			for _, reader := range readers {
				got := tb.read(reader, Request{})
				if err := got.Match(rows); (got.Err == nil) != follows(reader.Name, typ, value) || got.Err == nil && err != nil {
					t.Errorf("%s, partition %s of type %s: %v", reader.Name, value, typ, err)
				}
				if value == "null" || value == `"NaN"` || got.Err != nil {
					continue
				}
				if err := tb.read(reader, Request{Where: map[string]string{"v": text(value)}}).Match(rows); err != nil {
					t.Errorf("%s, filtering for partition %s of type %s: %v", reader.Name, value, typ, err)
				}
			}
		}
	}
}
