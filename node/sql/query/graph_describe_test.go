package query_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/query"
)

func TestADescribedRowIsCutOffBetweenCharacters(t *testing.T) {
	schema, err := row.NewSchema([]row.Field{{Name: "s", Type: row.Type{Kind: row.KindString}}})
	if err != nil {
		t.Fatal(err)
	}
	data, err := schema.Append(nil, []any{strings.Repeat("\x00", 1<<20) + strings.Repeat("€", 1<<20)})
	if err != nil {
		t.Fatal(err)
	}
	r, _, err := schema.Next(data)
	if err != nil {
		t.Fatal(err)
	}
	if text := query.DescribeRow(r); len(text) != 8<<20-2 || !utf8.ValidString(text) || !strings.HasPrefix(r.String(), text) {
		t.Fatalf("%d bytes, which end in %q", len(text), text[len(text)-8:])
	}
}
