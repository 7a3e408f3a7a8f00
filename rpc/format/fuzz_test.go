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

// goodRows returns the rows of an input up to its first final error.
func (tr *trial) goodRows(target Target) (rows []row.Row) {
	reader, err := tr.Rows(target, "")
	for err == nil {
		var c *Change
		if c, err = reader.Read(); err == nil {
			describeChange(c, target)
			rows = append(rows, c.Row.Clone())
		} else if bad, ok := errors.AsType[*RowError](err); ok {
			_, err = tr.AppendReject(nil, bad), nil
		}
	}
	return rows
}

func wantSafeAndReadable(t *testing.T, schema *row.Schema, rows []row.Row) {
	t.Helper()
	want := strings.TrimSuffix(written(t, "jsonl", schema, rows...), "\n")
	for _, format := range []string{"csv", "jsonl"} {
		output := written(t, format, schema, rows...)
		if got := transcript(output, schema); got != want {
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

// readInEveryWay reads for several schemas, and for one that it infers.
func readInEveryWay(t *testing.T, input string, options ...string) {
	targets := []Target{{Schema: mixed}, {Schema: onlyNote}, {Schema: columns("id STRING, note STRING")}, productTable(mixed)}
	for _, target := range targets {
		file := fileOf(input, options...)
		wantSafeAndReadable(t, target.Schema, file.goodRows(target))
		file.Close()
	}
	file := fileOf(input, options...)
	defer file.Close()
	if fields, err := file.Infer(); err == nil {
		if schema, err := row.NewSchema(fields); err == nil {
			wantSafeAndReadable(t, schema, file.goodRows(Target{Schema: schema, Inferred: true}))
		}
	}
}

func FuzzCSV(f *testing.F) {
	f.Add("id,note,at,raw,ratio,tags\r\n1,\"a\"\"\r\n\",2026-02-28 08:00,\"\",-0,\"[\"\"x\"\",null]\"\n\n2,,,AP8=,NaN,[]")
	f.Add("\uFEFFnote\n\n\"\"\n \n\"\r\"")
	f.Add("Title\n\nID;Ratio;At;Note\r1.000;1.234,5 €;3/4/26 8:00 PM;N/A\r2;(7);13 Feb 2026;\xe9\rTotal;;;")
	f.Add("\"id\",\"note\",_op\n\"id\",note,-D\n,,\nNULL,\\N,")
	f.Fuzz(func(t *testing.T, input string) { readInEveryWay(t, input) })
}

func FuzzJSON(f *testing.F) {
	f.Add(`{"id":1,"note":"\u001b","tags":[""]}` + "\n" + `{"note":""}`)
	f.Add("[{\n\"ID\": \"1\", \"at\": \"2/28/2026\", \"x\": {\"a\": [1e3, {\"1\": null}]}},\n{\"_op\":\"-D\",\"id\":12345678901234567890}]")
	f.Add(`{"op":"u","before":{"id":1},"after":{"id":2,"note":"__debezium_unavailable_value","ratio":{"scale":1,"value":"Dw=="}},"source":{"lsn":1}}` + "\nnull\n")
	f.Add(typedEvent)
	f.Fuzz(func(t *testing.T, input string) {
		readInEveryWay(t, input, "name=a.json")
		readInEveryWay(t, input, "format=debezium-json")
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
				reader := must(fileOf(input).Rows(Target{Schema: mixed}, ""))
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
