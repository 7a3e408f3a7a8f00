package syntax_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tarnstore/tarn/node/sql/syntax"
)

func FuzzParse(f *testing.F) {
	for _, cases := range readGolden(f) {
		for _, c := range cases {
			f.Add(c.sql)
		}
	}
	f.Fuzz(func(t *testing.T, sql string) {
		statements, err := syntax.Parse(sql)
		if err != nil {
			checkError(t, sql, err.(*syntax.Error))
			return
		}
		if !syntax.Complete(sql + "\n;") {
			t.Error("parses, yet a semicolon does not complete it")
		}
		for _, statement := range statements {
			if create, ok := statement.(*syntax.CreateStream); ok {
				checkTypesParseBack(t, create.Columns)
			}
			checkTextParsesBack(t, sql, statement)
		}
	})
}

func checkError(t *testing.T, sql string, err *syntax.Error) {
	if err.Pos < 0 || int(err.Pos) > len(sql) {
		t.Errorf("position %d is outside the text", err.Pos)
	}
	described := err.Describe(sql)
	if !utf8.ValidString(err.Message) || strings.Count(described, "\n") != 2 || len(described) > 1500 {
		t.Errorf("not three short lines of UTF-8: %q", described)
	}
}

func checkTextParsesBack(t *testing.T, sql string, statement syntax.Statement) {
	if insert, ok := statement.(*syntax.Insert); ok && insert.Query != nil {
		statement = insert.Query
	}
	text := reflect.ValueOf(statement).Elem().FieldByName("Text")
	if !text.IsValid() {
		return
	}
	if !strings.HasPrefix(sql[statement.Position():], text.String()) {
		t.Errorf("%q does not start at the statement's position", text)
	}
	if got, want := outcome(text.String()), dump(reflect.ValueOf(&statement).Elem()); got != want {
		t.Errorf("%q parses to %s, not %s", text, got, want)
	}
}

func checkTypesParseBack(t *testing.T, columns []syntax.Column) {
	for _, column := range columns {
		statements, err := syntax.Parse("CREATE STREAM s (a " + column.Type.String() + ")")
		if err != nil {
			t.Fatalf("%s: %v", column.Type, err)
		}
		if got := statements[0].(*syntax.CreateStream).Columns[0].Type; !reflect.DeepEqual(got, column.Type) {
			t.Errorf("%s came back as %s", column.Type, got)
		}
	}
}

func FuzzQuoteString(f *testing.F) {
	for _, s := range []string{"", "it's", `"\'`, `\%\_\u0041`, "a\r\n\t\x001\x1b\u0085", "天気😀", "\xff"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		statements, err := syntax.Parse(insertOf(syntax.QuoteString(s)))
		if err != nil {
			t.Fatal(err)
		}
		got := slices.Collect(statements[0].(*syntax.Insert).Rows)[0].Values[0].(*syntax.String).Value
		if got != string([]rune(s)) {
			t.Errorf("%q came back as %q", s, got)
		}
	})
}
