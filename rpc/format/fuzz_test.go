package format

import (
	"errors"
	"io"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/tarnstore/tarn/log/row"
)

var mixed = must(row.NewSchema([]row.Field{
	id, note,
	{Name: "at", Type: row.Type{Kind: row.KindTimestamp, Precision: 3}},
	{Name: "raw", Type: row.Type{Kind: row.KindBinary}},
	{Name: "ratio", Type: row.Type{Kind: row.KindDouble}},
	{Name: "tags", Type: row.Type{Kind: row.KindArray, Elem: &note.Type}},
}))

// goodRows returns the rows of input up to its first final error.
func goodRows(input string, schema *row.Schema) (rows []row.Row) {
	reader, err := NewReader(strings.NewReader(input), "", "", schema)
	for err == nil {
		var r row.Row
		if r, err = reader.Read(); err == nil {
			rows = append(rows, r.Clone())
		} else if _, ok := errors.AsType[*RowError](err); ok {
			err = nil
		}
	}
	return rows
}

func wantSafeAndReadable(t *testing.T, schema *row.Schema, rows []row.Row) {
	t.Helper()
	want := strings.TrimSuffix(written(t, "jsonl", schema, rows...), "\n")
	for _, format := range []string{"csv", "jsonl"} {
		output := written(t, format, schema, rows...)
		if got := transcript(strings.NewReader(output), "", "", schema); got != want {
			t.Fatalf("%q read back as\n%s\nwant\n%s", output, got, want)
		}
	}
	for format, headerLines := range map[string]int{"table": 2, "jsonl": 0} {
		lines := strings.Split(written(t, format, schema, rows...), "\n")
		if len(lines) != headerLines+len(rows)+1 || strings.ContainsFunc(strings.Join(lines, ""), unicode.IsControl) {
			t.Fatalf("%s has raw control characters: %q", format, lines)
		}
	}
}

func FuzzReader(f *testing.F) {
	f.Add("id,note,at,raw,ratio,tags\r\n1,\"a\"\"\r\n\",2026-02-28 08:00,\"\",-0,\"[\"\"x\"\",null]\"\n\n2,,,AP8=,NaN,[]")
	f.Add("\uFEFFnote\n\n\"\"\n \n\"\r\"")
	f.Add(`{"id":1,"note":"\u001b","tags":[""]}` + "\n" + `{"note":""}`)
	f.Fuzz(func(t *testing.T, input string) {
		for _, schema := range []*row.Schema{mixed, onlyNote} {
			wantSafeAndReadable(t, schema, goodRows(input, schema))
		}
	})
}

func FuzzOneColumn(f *testing.F) {
	for _, text := range []string{"", " ", "{", "[a]", "\uFEFFa", "a;b", "a,\"b", "\r", "null"} {
		f.Add(text, text)
		f.Add("a", text)
	}
	f.Fuzz(func(t *testing.T, name, value string) {
		schema, err := row.NewSchema([]row.Field{{Name: name, Type: note.Type}})
		if err == nil && utf8.ValidString(value) {
			wantSafeAndReadable(t, schema, []row.Row{rowOf(schema, nil), rowOf(schema, value), rowOf(schema, nil)})
		}
	})
}

func BenchmarkRead(b *testing.B) {
	rows := make([]row.Row, 10_000)
	for i := range rows {
		rows[i] = rowOf(mixed, i, "/products/outdoor/tents/alpine-2p", "2026-02-28T08:00:00.25", nil, 12.5, nil)
	}
	for _, format := range []string{"csv", "jsonl"} {
		input := written(b, format, mixed, rows...)
		b.Run(format, func(b *testing.B) {
			b.SetBytes(int64(len(input)))
			for b.Loop() {
				reader := must(NewReader(strings.NewReader(input), "", format, mixed))
				for range rows {
					must(reader.Read())
				}
				if _, err := reader.Read(); err != io.EOF {
					b.Fatal(err)
				}
			}
		})
	}
}
