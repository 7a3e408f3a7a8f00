package row

import (
	"database/sql"
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"
	"time"
)

var tokyo = time.FixedZone("", 9*60*60)

func TestValuesThatFit(t *testing.T) {
	type level uint8
	type moment time.Time
	for _, c := range []struct {
		typ   Type
		value any
		want  string
	}{
		{tBoolean, Text("TRUE"), `true`},
		{tTinyInt, level(127), `127`},
		{tInt, 2.0, `2`},
		{tInt, Text("+012.00"), `12`},
		{tInt, Text("0e999999999"), `0`},
		{tInt, sql.NullInt64{}, `null`},
		{tInt, &sql.Null[int]{V: 3, Valid: true}, `3`},
		{tInt, (*int)(nil), `null`},
		{tInt, must(ParseDecimal("3.00")), `3`},
		{tBigInt, json.Number("-9223372036854775808"), `-9223372036854775808`},
		{tBigInt, json.Number("1.5e3"), `1500`},
		{tBigInt, float64(1 << 62), `4611686018427387904`},
		{tFloat, 0.1, `0.1`},
		{tFloat, 1 << 24, `16777216`},
		{tFloat, Text("3.4028235e38"), `3.4028235e+38`},
		{tDouble, Text("-0"), `-0`},
		{tDouble, Text(".0000001"), `1e-7`},
		{tDouble, 1e20, `100000000000000000000`},
		{tDouble, "NaN", `"NaN"`},
		{tDouble, Text("-inf"), `"-Infinity"`},
		{tDecimal(5, 2), "1.2300000000000000000000000000000000000000000", `"1.23"`},
		{tDecimal(5, 2), float32(0.1), `"0.10"`},
		{tDecimal(5, 2), -999, `"-999.00"`},
		{tDecimal(2, 2), Text("-0.00"), `"0.00"`},
		{tDecimal(38, 0), uint64(math.MaxUint64), `"18446744073709551615"`},
		{tDecimal(38, 38), "-1e-38", `"-0.` + strings.Repeat("0", 37) + `1"`},
		{tString, []byte("é"), `"é"`},
		{tBinary, [2]byte{0, 255}, `"AP8="`},
		{tBinary, Text("AP8"), `"AP8="`},
		{tDate, "2024-02-29 00:00:00", `"2024-02-29"`},
		{tDate, time.Date(2026, 2, 28, 1, 0, 0, 0, tokyo), `"2026-02-28"`},
		{tTimestamp(0), "2026-02-28", `"2026-02-28T00:00:00"`},
		{tTimestamp(1), "2026-02-28 08:00:00.500000000000", `"2026-02-28T08:00:00.5"`},
		{tTimestamp(6), "2026-02-28T08:00+09:30", `"2026-02-27T22:30:00"`},
		{tLTZ(6), "2026-02-28 08:00:00 -0500", `"2026-02-28T13:00:00Z"`},
		{tLTZ(2), time.Date(2026, 2, 28, 9, 0, 0, 259e6, tokyo), `"2026-02-28T00:00:00.25Z"`},
		{tTimestamp(0), time.Unix(-1, 999e6), `"1969-12-31T23:59:59"`},
		{tTimestamp(6), moment{}, `"0001-01-01T00:00:00"`},
		{tArray(tInt), []int(nil), `null`},
		{notNull(tArray(tInt)), []int(nil), `[]`},
		{tArray(tDate), []any{Text("2026-02-28"), nil}, `["2026-02-28",null]`},
		{tArray(tBoolean), make([]bool, 70), "[" + strings.Repeat("false,", 69) + "false]"},
		{tMap(tString, tInt), map[string]int{"b": 1, "aa": 2, "c": 3}, `{"aa":2,"b":1,"c":3}`},
		{tMap(tInt, tInt), map[int]int{10: 1, -2: 2, 1: 3}, `{"-2":2,"1":3,"10":1}`},
		{tMap(tInt, tInt), []MapEntry{{2, 1}, {1, nil}}, `{"2":1,"1":null}`},
		{tStruct("a", tInt, "b", tInt), []any{1, 2}, `{"a":1,"b":2}`},
		{tStruct("a", tInt, "b", tInt), Text(` {"B": 2} `), `{"a":null,"b":2}`},
	} {
		s := schemaOf("x", c.typ)
		data, err := s.Append(nil, []any{c.value})
		if err != nil {
			t.Errorf("%v into %s: %v", c.value, c.typ, err)
			continue
		}
		wantRow(t, only(s, data), `{"x":`+c.want+`}`)
	}
}

func TestValuesThatDoNotFit(t *testing.T) {
	var endless any
	endless = &endless
	for _, c := range []struct {
		typ   Type
		value any
		want  string
	}{
		{tInt, Text("abc"), `column "x": "abc" is not a valid INT`},
		{notNull(tInt), nil, `column "x": null is not a valid INT: it is NOT NULL`},
		{tBoolean, 1, "it is a number"},
		{tBoolean, Text("yes"), "true or false"},
		{tTinyInt, 128, "from -128 to 127"},
		{tSmallInt, Text("-32769"), "from -32768 to 32767"},
		{tInt, 1.5, "not a whole number"},
		{tInt, math.NaN(), `"NaN" is not`},
		{tInt, "12", "it is a string"},
		{tInt, Text(""), `"" is not`},
		{tInt, Text("1e"), `"1e" is not`},
		{tInt, endless, "a value of type"},
		{tBigInt, uint64(1 << 63), "must be from"},
		{tBigInt, float64(1 << 63), "must be from"},
		{tBigInt, Text("18446744073709551617"), "must be from"},
		{tBigInt, json.Number("1e999999999"), "must be from"},
		{tFloat, 1e39, "too large"},
		{tFloat, Text("1e39"), "too large"},
		{tFloat, 1e-60, "become zero"},
		{tFloat, 1<<24 + 1, "rounded"},
		{tDouble, uint64(math.MaxUint64), "rounded"},
		{tDouble, Text("1e999999999"), "too large"},
		{tDouble, Text("1e-999999999"), "become zero"},
		{tDouble, Text("0x1p4"), "not a valid DOUBLE"},
		{tDouble, Text("1_000"), "not a valid DOUBLE"},
		{tDecimal(5, 2), 1.234, "after the point (at most 2)"},
		{tDecimal(5, 2), must(ParseDecimal("1000.00")), "before the point (at most 3)"},
		{tDecimal(38, 0), "1e999999999999999999999", "before the point"},
		{tDecimal(38, 38), "1e-999999999", "after the point"},
		{tDecimal(38, 0), strings.Repeat("9", 1<<20), `99…" is not`},
		{tString, "\xff", "UTF-8"},
		{tString, json.Number("1"), "it is a number"},
		{tString, strings.Repeat("a", SizeMax+1), "limit of 8 MiB"},
		{tBinary, make([]byte, SizeMax+1), "limit of 8 MiB"},
		{tBinary, Text("no base64"), "base64"},
		{tDate, "2026-02-30", "no such day"},
		{tDate, "02/03/2026", "like 2026-02-28"},
		{tDate, "2026-02-28T08:00", "time of day"},
		{tDate, "0000-12-31", "from 1 to 9999"},
		{tTimestamp(6), "2026-02-28T08:00:00.1234567", "after the point (at most 6)"},
		{tTimestamp(6), "2026-02-28T08:00:00.0000000001", "after the point"},
		{tTimestamp(6), "2026-02-28T24:00:00", "no such day or time"},
		{tTimestamp(6), "2026-02-28T08:00:00+25:00", "write it like"},
		{tTimestamp(6), 1700000000, "it is a number"},
		{tLTZ(6), "9999-12-31T23:00:00-02:00", "from 1 to 9999"},
		{tLTZ(6), time.Unix(1<<60, 0), "from 1 to 9999"},
		{tArray(tInt), Text("[1,"), "invalid JSON at byte 4"},
		{tMap(tInt, tInt), []MapEntry{{1, 1}, {2, 2}, {Text("01"), 3}}, `duplicate key "1"`},
		{tMap(tInt, tInt), map[any]int{nil: 1}, "null is not"},
		{tMap(tString, tInt), map[string]any{"k": true}, `column "x[k]": true is not a valid INT`},
		{tStruct("a", tArray(tInt)), map[string]any{"a": []any{1, 2, "z"}}, `column "x.a[2]": "z"`},
		{tStruct("name", tInt), map[string]any{"nmae": 1}, `unknown field "nmae"; did you mean "name"?`},
		{tStruct("a", tInt), []any{1, 2}, "for each field; it has 2"},
		{tStruct("a", tInt), time.Time{}, "time.Time"},
	} {
		got, err := schemaOf("x", c.typ).Append([]byte("kept"), []any{c.value})
		wantError(t, err, c.want)
		if _, ok := errors.AsType[*ValueError](err); !ok || string(got) != "kept" {
			t.Errorf("%s: got %d bytes and a %T", c.want, len(got), err)
		}
	}
}

func TestJSONInput(t *testing.T) {
	wantRow(t, rowOfJSON(everyKind, everyKindJSON), everyKindJSON)

	s := schemaOf("id", tBigInt, "price", tDecimal(30, 2), "note", tString, "ratio", tDouble)
	wantRow(t,
		rowOfJSON(s, ` { "PRICE" : 12345678901234567890.1, "n\u006fte":"\ud83d\ude00\/", "id":"7", "ratio":NaN}`+"\r\n"),
		`{"id":7,"price":"12345678901234567890.10","note":"😀/","ratio":"NaN"}`)
}

func TestJSONRefusals(t *testing.T) {
	s := schemaOf("id", tInt, "note", tString, "tags", tArray(notNull(tInt)), "m", tMap(tString, tInt))
	for input, want := range map[string]string{
		``:                        "must be a JSON object",
		`[1]`:                     "must be a JSON object",
		`{"id":1,"ID":2}`:         `duplicate column "id"`,
		`{"id":null,"id":null}`:   `duplicate column "id"`,
		`{"m":{"a":1,"a":2}}`:     `duplicate key "a"`,
		`{"ntoe":1}`:              `unknown column "ntoe"; did you mean "note"?`,
		`{"id":1.5}`:              `column "id": "1.5" is not a valid INT`,
		`{"id":true}`:             "true is not a valid INT",
		`{"id":[1,[2]],"m":null}`: `"[1,[2]]" is not a valid INT`,
		`{"note":1}`:              "1 is not a valid STRING",
		`{"note":{}}`:             "it is a JSON object",
		`{"tags":"[1]"}`:          "it is a JSON string",
		`{"tags":[1,null]}`:       `column "tags[1]": null`,
		`{"note":"\ud83d"}`:       "UTF-8",
		`{"note":"\ude00\ud83d"}`: "UTF-8",
		"{\"note\":\"\xff\"}":     "UTF-8",
		"{\"note\":\"a\tb\"}":     "expected a closing quote",
		`{"note":"\x"}`:           "expected an escape",
		`{"id":01}`:               "expected a value",
		`{"id":1.}`:               "expected a value",
		`{"id":1,}`:               "expected a name",
		`{"tags":[1,]}`:           "expected a value",
		`{"id" 1}`:                "expected a colon",
		`{"id":1`:                 "expected a comma or }, found the end",
		`{"id":1}{}`:              "expected nothing more",
		"{}\x00":                  "expected nothing more",
	} {
		_, err := s.AppendJSON(nil, []byte(input))
		wantError(t, err, want)
	}
}

func TestLittleInputCannotMakeAHugeRow(t *testing.T) {
	s := schemaOf("a", tArray(Type{Kind: KindStruct, Fields: manyColumns(ColumnsMax)}))
	_, err := s.AppendJSON(nil, []byte(`{"a":[`+strings.Repeat("{},", 1<<20)+`{}]}`))
	wantError(t, err, "limit of 8 MiB")
}

func TestDecimal(t *testing.T) {
	for input, want := range map[string]string{
		"4.50": "4.50", "-.5": "-0.5", "-0": "0", "1.2e3": "1200", "12e-3": "0.012", "007": "7",
		"1." + strings.Repeat("0", 50): "1." + strings.Repeat("0", 37),
	} {
		if got := must(ParseDecimal(input)).String(); got != want {
			t.Errorf("%s: got %s, want %s", input, got, want)
		}
	}
	for _, input := range []string{"", ".", "-", "1,5", "NaN", "1e38", "1e-39", strings.Repeat("1", 20) + "." + strings.Repeat("1", 19)} {
		if d, err := ParseDecimal(input); err == nil {
			t.Errorf("%q was read as %s", input, d)
		}
	}
	var pair [2]Decimal
	if err := json.Unmarshal([]byte(`["4.50",0.1]`), &pair); err != nil {
		t.Fatal(err)
	}
	if got := string(must(json.Marshal(pair))); got != `["4.50","0.1"]` || pair[1].Float64() != 0.1 {
		t.Errorf("got %s", got)
	}
}
