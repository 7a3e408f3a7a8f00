package spec

import (
	"strings"
	"testing"

	"github.com/tarnstore/tarn/log/row"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func testFields() []row.Field {
	integer, text := row.Type{Kind: row.KindInt}, row.Type{Kind: row.KindString}
	record := row.Type{Kind: row.KindStruct, Fields: []row.Field{{Name: "Sku", Type: text}, {Name: "n", Type: integer}}}
	return []row.Field{
		{Name: "Id", Type: integer}, {Name: "k", Type: integer}, {Name: "pt", Type: text},
		{Name: "a", Type: integer}, {Name: "b", Type: integer}, {Name: "g", Type: integer}, {Name: "h", Type: integer},
		{Name: "note", Type: text}, {Name: "Net.Total", Type: row.Type{Kind: row.KindDouble}}, {Name: "x,y", Type: integer},
		{Name: "info", Type: record}, {Name: "lines", Type: row.Type{Kind: row.KindArray, Elem: &record}},
	}
}

// parseOptions reads name=value pairs that are apart by "; ".
func parseOptions(list string) (options []Option) {
	for option := range strings.SplitSeq(list, "; ") {
		if name, value, ok := strings.Cut(option, "="); ok {
			options = append(options, Option{name, value})
		}
	}
	return options
}

// create defines a table on three nodes, keyed by Id unless the options say otherwise.
func create(options string) (*row.Schema, Definition, []string, error) {
	if !strings.Contains(options, "primary-key=") {
		options = "primary-key=id; " + options
	}
	return Define(testFields(), nil, nil, parseOptions(options), 3)
}

func compiled(t *testing.T, options string) *Table {
	t.Helper()
	schema, d, _, err := create(options)
	if err != nil {
		t.Fatal(err)
	}
	return must(Compile(schema, d))
}

// alter changes the options of a table that has no added columns.
func alter(schema *row.Schema, d Definition, set []Option, reset []string) (Definition, []string, error) {
	d, notices, _, err := AlterAdded(schema, d, set, reset, func(int) bool { return false })
	return d, notices, err
}
