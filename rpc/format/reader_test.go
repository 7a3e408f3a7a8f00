package format

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/tarnstore/tarn/log/row"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var (
	id   = row.Field{Name: "id", Type: row.Type{Kind: row.KindInt, NotNull: true}}
	note = row.Field{Name: "note", Type: row.Type{Kind: row.KindString}}

	notes    = must(row.NewSchema([]row.Field{id, note}))
	onlyID   = must(row.NewSchema([]row.Field{id}))
	onlyNote = must(row.NewSchema([]row.Field{note}))
)

// transcript has a line for each row, bad row and final error of an input.
func transcript(in io.Reader, name, format string, schema *row.Schema) string {
	var lines []string
	reader, err := NewReader(in, name, format, schema)
	for err == nil {
		var r row.Row
		r, err = reader.Read()
		if bad, ok := errors.AsType[*RowError](err); ok {
			lines, err = append(lines, fmt.Sprintf("%q %v", bad.Raw, bad)), nil
		} else if err == nil {
			lines = append(lines, r.String())
		}
	}
	if err != io.EOF {
		lines = append(lines, "final: "+err.Error())
	}
	return strings.Join(lines, "\n")
}

func wantTranscript(t *testing.T, schema *row.Schema, input string, want ...string) {
	t.Helper()
	got := transcript(iotest.OneByteReader(strings.NewReader(input)), "", "", schema)
	if got != strings.Join(want, "\n") {
		t.Errorf("%q gave\n%s\nwant\n%s", input, got, strings.Join(want, "\n"))
	}
}

func TestSpellingsOfTheSameRows(t *testing.T) {
	for _, input := range []string{
		"id,note\n1,a\n2,\n",
		"\uFEFFNOTE,Id\r\na,1\r\n,2",
		"\n \r\nid,note\n\n1,a\n  \n2,\r\n\r\n",
		"\uFEFF\"id\",\"note\"\n\"1\",\"a\"\r\n\"2\",",
		`{"id":1,"note":"a"}` + "\n" + `{"id":2}`,
		"\uFEFF\r\n" + ` {"Note":"a","id":1}` + "\r\n\n" + `{"id":2,"note":null}` + "\r\n",
	} {
		wantTranscript(t, notes, input, `{"id":1,"note":"a"}`, `{"id":2,"note":null}`)
	}
}

func TestInputWithoutRows(t *testing.T) {
	for _, input := range []string{"", "\uFEFF", "\n\n", "id", "id,note\r\n"} {
		wantTranscript(t, notes, input)
	}
}

func TestCSVCells(t *testing.T) {
	wantTranscript(t, notes, "id,note\n1,\"\"\n2,\"a,\"\"b\"\"\r\n\nc\"\n3, null \n",
		`{"id":1,"note":""}`, `{"id":2,"note":"a,\"b\"\r\n\nc"}`, `{"id":3,"note":" null "}`)
	wantTranscript(t, notes, "id\n1\n", `{"id":1,"note":null}`)

	// A number has no empty value, so a file that quotes every cell can have nulls.
	counts := must(row.NewSchema([]row.Field{{Name: "n", Type: row.Type{Kind: row.KindInt}}, note}))
	wantTranscript(t, counts, "n,note\n\"\",\"\"\n", `{"n":null,"note":""}`)
}

func TestBlankLinesInOneColumn(t *testing.T) {
	wantTranscript(t, onlyNote, "\nnote\n\n \n\"\"\n\r\n", `{"note":null}`, `{"note":" "}`, `{"note":""}`, `{"note":null}`)
	wantTranscript(t, onlyID, "id\n\n1\n\n", `{"id":1}`)
}

func TestReadingGoesOnAfterABadRow(t *testing.T) {
	wantTranscript(t, notes, "id,note\nabc,\"x\ny\"\r\n\n,x\n1\n1,2,3\n1,5\" disk\n1,\"a\"b\n1,a\rb\n1,\xe9\n9,ok\n",
		`"abc,\"x\ny\"" line 2: column "id": "abc" is not a valid INT`,
		`",x" line 5: column "id": null is not a valid INT: it is NOT NULL and needs a value`,
		`"1" line 6: the number of cells is 1, and the header has 2`,
		`"1,2,3" line 7: the number of cells is 3, and the header has 2`,
		`"1,5\" disk" line 8: cell 2 has a quote but does not start with one; put the cell in quotes, and double those inside it`,
		`"1,\"a\"b" line 9: cell 2 goes on after its closing quote; double any quotes inside a cell`,
		`"1,a\rb" line 10: cell 2 has a carriage return outside quotes`,
		`"1,\xe9" line 11: column "note": "\xe9" is not a valid STRING: it is not well-formed UTF-8`,
		`{"id":9,"note":"ok"}`)
	wantTranscript(t, notes, "{\"id\":1.5}\n\n{\"id\":\n{\"id\":2}\n",
		`"{\"id\":1.5}" line 1: column "id": "1.5" is not a valid INT: it is not a whole number`,
		`"{\"id\":" line 3: invalid JSON at byte 7: expected a value, found the end`,
		`{"id":2,"note":null}`)
}

func TestBadRowWrapsItsValueError(t *testing.T) {
	_, err := must(NewReader(strings.NewReader("id\nx\n"), "", "csv", notes)).Read()
	if bad, ok := errors.AsType[*row.ValueError](err); !ok || bad.Column != "id" || bad.Value != "x" {
		t.Errorf("got %#v", err)
	}
}

func TestFinalErrors(t *testing.T) {
	for _, c := range []struct{ name, format, input, want string }{
		{"", "cvs", "", `did you mean "csv"?`},
		{"", "", "id,ntoe\n", `line 1: unknown column "ntoe" in the header; did you mean "note"?`},
		{"", "", "1,a\n", "the first line must name the columns"},
		{"", "", "id,ID\n", `duplicate column "ID"`},
		{"", "", "id,note,\n", "cell 3 of the header is empty"},
		{"", "", "note\na\n", `lacks column "id", which is INT NOT NULL`},
		{"", "", "id,note\n1,\"a\n2,b\n", "line 2: the quote that opens cell 2 is never closed"},
		{"", "", "id;note\n", "semicolons"},
		{"", "", `"id";"note"`, "semicolons"},
		{"a.tsv", "", "id\tnote\n", "tabs"},
		{"", "", "id,note\r1,a\r", "carriage return"},
		{"", "", "\xff\xfei\x00d\x00", "UTF-16"},
		{"", "csv", "i\x00d\x00", "UTF-16"},
		{"a.csv.gz", "", "\x1f\x8b\x08\x00", "gzip"},
		{"", "", `[{"id":1}]`, "JSON array"},
		{"a.json", "", "{\n \"id\": 1\n}\n", "several lines"},
		{"A.CSV", "", `{"id":1}`, "looks like JSON"},
		{"a.jsonl", "csv", `{"id":1}`, "looks like JSON"},
	} {
		got := transcript(strings.NewReader(c.input), c.name, c.format, notes)
		if !strings.HasPrefix(got, "final: ") || !strings.Contains(got, c.want) {
			t.Errorf("%q gave %s, want %s", c.input, got, c.want)
		}
	}
}

func TestRowCutOffByAFailureIsNotReturned(t *testing.T) {
	broken := fmt.Errorf("connection lost: %w", io.ErrUnexpectedEOF)
	reader := must(NewReader(io.MultiReader(strings.NewReader("id\n12"), iotest.ErrReader(broken)), "", "", notes))
	for range 2 {
		if r, err := reader.Read(); !errors.Is(err, broken) {
			t.Errorf("got %s, %v", r, err)
		}
	}
}

// endless repeats its text for ever.
type endless string

func (e endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(e), len(p)/len(e)+1)), nil
}

func TestEndlessRowIsRefused(t *testing.T) {
	for start, filler := range map[string]endless{"": "x", "id,note\n": ",", "id,note\n1,\"": "some text\n"} {
		got := transcript(io.MultiReader(strings.NewReader(start), filler), "", "", notes)
		if !strings.HasPrefix(got, "final: ") || !strings.Contains(got, "limit of 32 MiB") {
			t.Errorf("after %q got %s", start, got)
		}
	}
}

// A Reader that waited for more input would deadlock, which synctest reports.
func TestPipedRowsAreReadAsTheyCome(t *testing.T) {
	for _, lines := range [][]string{{"id\n1\n", "\"2\"\r\n"}, {"{\"id\":1}\n", "{\"id\":2}\n"}} {
		synctest.Test(t, func(t *testing.T) {
			in, out := io.Pipe()
			send := func(text string) { must(io.WriteString(out, text)) }
			go send(lines[0])
			reader := must(NewReader(in, "-", "", onlyID))
			got := must(reader.Read()).String()
			go send(lines[1])
			if got += must(reader.Read()).String(); got != `{"id":1}{"id":2}` {
				t.Errorf("got %s", got)
			}
		})
	}
}
