package row

import (
	"flag"
	"os"
	"strings"
	"testing"
)

// TestMain fixes the seed of the property tests; -rapid.seed overrides it.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

var (
	tBoolean  = Type{Kind: KindBoolean}
	tTinyInt  = Type{Kind: KindTinyInt}
	tSmallInt = Type{Kind: KindSmallInt}
	tInt      = Type{Kind: KindInt}
	tBigInt   = Type{Kind: KindBigInt}
	tFloat    = Type{Kind: KindFloat}
	tDouble   = Type{Kind: KindDouble}
	tString   = Type{Kind: KindString}
	tBinary   = Type{Kind: KindBinary}
	tDate     = Type{Kind: KindDate}
)

func tDecimal(precision, scale int) Type {
	return Type{Kind: KindDecimal, Precision: precision, Scale: scale}
}
func tTimestamp(precision int) Type { return Type{Kind: KindTimestamp, Precision: precision} }
func tLTZ(precision int) Type       { return Type{Kind: KindTimestampLTZ, Precision: precision} }
func tArray(elem Type) Type         { return Type{Kind: KindArray, Elem: &elem} }
func tMap(key, value Type) Type     { return Type{Kind: KindMap, Key: &key, Elem: &value} }
func tStruct(pairs ...any) Type     { return Type{Kind: KindStruct, Fields: fieldsOf(pairs...)} }

func notNull(t Type) Type {
	t.NotNull = true
	return t
}

// fieldsOf takes names and types in turn.
func fieldsOf(pairs ...any) (fields []Field) {
	for i := 0; i < len(pairs); i += 2 {
		fields = append(fields, Field{Name: pairs[i].(string), Type: pairs[i+1].(Type)})
	}
	return fields
}

func schemaOf(pairs ...any) *Schema { return must(NewSchema(fieldsOf(pairs...))) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// only returns the one row that data must be.
func only(s *Schema, data []byte) Row {
	if err := s.Check(data, 1); err != nil {
		panic(err)
	}
	r, _, err := s.Next(data)
	return must(r, err)
}

func rowOf(s *Schema, v any) Row           { return only(s, must(s.Append(nil, v))) }
func rowOfJSON(s *Schema, text string) Row { return only(s, must(s.AppendJSON(nil, []byte(text)))) }

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %s", err, part)
	}
}

func wantRow(t *testing.T, r Row, want string) {
	t.Helper()
	if got := r.String(); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// everyKind has a column of each kind, and everyKindJSON is a row of it.
var everyKind = schemaOf(
	"a", tBoolean, "b", tTinyInt, "c", tSmallInt, "d", notNull(tInt), "e", tBigInt, "f", tFloat, "g", tDouble,
	"h", tDecimal(38, 4), "i", tString, "j", tBinary, "k", tDate, "l", tTimestamp(2), "m", tLTZ(6),
	"n", tArray(tArray(notNull(tBoolean))), "o", tMap(tString, tDecimal(3, 1)), "p", tMap(tDate, tString),
	"q", tStruct("x", tInt, "y", tArray(tString)),
)

const everyKindJSON = `{"a":true,"b":-128,"c":32767,"d":7,"e":9007199254740993,"f":0.1,"g":"-Infinity",` +
	`"h":"-4.5000","i":"é\n\"\u001b\u009b","j":"AP8=","k":"0001-01-01","l":"2026-02-28T08:00:00.25",` +
	`"m":"9999-12-31T23:59:59.999999Z","n":[[true],[],null],"o":{"z":"1.5","a":null},"p":{"1969-12-31":""},` +
	`"q":{"x":null,"y":["😀"]}}`
