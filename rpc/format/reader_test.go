package format

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"golang.org/x/text/encoding/unicode"

	"github.com/tarnstore/tarn/log/row"
)

func TestSpellingsOfTheSameRows(t *testing.T) {
	for _, input := range []string{
		"id,note\n1,a\n2,\n",
		"\uFEFFNOTE,Id\r\na,1\r\n,2",
		"\n \r\nid,note\n\n1,a\n  \n2,\r\n\r\n",
		"\uFEFF\"id\",\"note\"\n\"1\",\"a\"\r\n\"2\",",
		`{"id":1,"note":"a"}` + "\n" + `{"id":2}`,
		"\uFEFF\r\n" + ` {"Note":"a","id":1}` + "\r\n\n" + `{"id":2,"note":null}` + "\r\n",
		"id;note\r1;a\r2;\r", "id\tnote\n1\ta\n2\t", "id|note\n1|a\n2|\n", "sep=;\nid;note\n1;a\n2;\n\x1a",
		"Notes of March,\nmade by the night shift,\n,\nid,note\n1,a\n,\n2,\n,\n",
		" ID , Note\n 1 , a\n 2 , \n", "id,note,\n1,a,\n2,,\n", "id,note\n1,a,\n2,,\n", ",id,note\n0,1,a\n1,2,\n",
		"id,note\n1,a\nid,note\n2,\\N\n", "\"id\",\"note\"\n\"1\",\"a\"\n\"2\",\"\"\n", "\"id\",\"note\"\n1,\"a\"\n2,NA\n",
		"```csv\nid,note\n1,a\n2,\n```\n", "id,note,_offset\n1,a,7\n2,,8\n",
		utf16Of("id\tnote\r\n1\ta\r\n2\t\r\n", unicode.LittleEndian, unicode.UseBOM),
		utf16Of(`{"id":1,"note":"a"}{"id":2}`, unicode.BigEndian, unicode.IgnoreBOM),
		`[{"id":1,"note":"a"},{"id":2}]`, "[\n  {\n    \"id\": 1,\n    \"note\": \"a\"\n  },\n  {\"id\": 2},\n]\n",
		"{\n \"id\": \"1\",\n \"note\": \"a\"\n}\n{\n \"id\": 2.0\n}", `{"id":1,"note":"a"} {"id":2}` + "\n",
		gzipOf("id,note\n1,a\n") + gzipOf("2,\n"), zstdOf(`{"id":1,"note":"a"}` + "\n" + `{"id":2}`),
		written(t, "parquet", notes, rowOf(notes, 1, "a"), rowOf(notes, 2, nil)),
		gzipOf(written(t, "parquet", notes, rowOf(notes, 1, "a"), rowOf(notes, 2, nil))),
	} {
		wantTranscript(t, notes, input, `{"id":1,"note":"a"}`, `{"id":2,"note":null}`)
	}
}

func TestInputWithoutRows(t *testing.T) {
	for _, input := range []string{"", "\uFEFF", "\n\n", "[]", gzipOf(""), "id", "id,note\r\n"} {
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
	wantTranscript(t, notes, "id,note\nabc,\"x\ny\"\r\n\n,x\n1\n1,2,3\n1,2,\n1,\"a\"b\n9,5\" disk\nTotal,\n",
		`"abc,\"x\ny\"" line 2: column "id": "abc" is not a valid INT`,
		`",x" line 5: column "id": null is not a valid INT: it is NOT NULL and needs a value`,
		`"1" line 6: the number of cells is 1, and the header has 2`,
		`"1,2,3" line 7: the number of cells is 3, and the header has 2`,
		`"1,2," line 8: the number of cells is 3, and the header has 2`,
		`"1,\"a\"b" line 9: cell 2 goes on after its closing quote; double any quotes inside a cell`,
		`{"id":9,"note":"5\" disk"}`,
		`"Total," line 11: `+errTotal.Error())
	wantTranscript(t, notes, "{\"id\":1.5}\n\n{\"id\":\n{\"id\":2}\n",
		`"{\"id\":1.5}" line 1: column "id": "1.5" is not a valid INT: it is not a whole number`,
		`"{\"id\":" line 3: invalid JSON at byte 7: expected a value, found the end`,
		`{"id":2,"note":null}`)
}

func TestBadRowWrapsItsValueError(t *testing.T) {
	_, err := must(fileOf("id\nx\n").Rows(Target{Schema: notes}, "")).Read()
	if bad, ok := errors.AsType[*row.ValueError](err); !ok || bad.Column != "id" || bad.Value != "x" {
		t.Errorf("got %#v", err)
	}
}

func TestFinalErrors(t *testing.T) {
	whole := gzipOf("id,note\n1,a\n")
	for _, c := range []struct{ option, input, want string }{
		{"", "id,ntoe\n", `line 1: unknown column "ntoe" in the header; did you mean "note"?`},
		{"", "1,a\n", "the first line must name the columns, or else give --header 0"},
		{"", "id,ID\n", `duplicate column "ID"`},
		{"", "note\na\n", `lacks column "id", which is INT NOT NULL`},
		{"", "id,note\n1,\"a\n2,b\n", "line 2: the quote that opens cell 2 is never closed"},
		{"", "7,x\nid,note\n1,a\n", "give --header 2"},
		{"", "id,_op\n1,-D\n", "only a table takes changes"},
		{"", `[{"id":1}`, "the array that opens on line 1 is never closed"},
		{"", "PK\x03\x04", "a spreadsheet or a ZIP archive"},
		{"", whole[:len(whole)-3], "its gzip is damaged or cut short"},
		{"", gzipOf(whole), "compressed twice"},
		{"", "\x28\xb5\x2f\xfd\x00\x90\x01\x00\x00", "over the limit of 64 MiB"},
		{"format=csv", `{"id":1}`, "looks like JSON"},
		{"format=avro", "id\n1\n", "not in the format avro"},
		{"format=csv", "Obj\x01", "in the format avro, and not csv"},
		{"separator=;", `{"id":1}`, "--separator is for csv, and the input is read as jsonl"},
		{"header=5", "id\n1\n", "the input ends before that"},
	} {
		got, _ := inEveryWay(t, Target{Schema: notes}, c.input, c.option)
		if _, final, _ := strings.Cut(got, "final: "); !strings.Contains(final, c.want) {
			t.Errorf("%q gave %s, want %s", c.input, got, c.want)
		}
	}
}

func TestRowCutOffByAFailureIsNotReturned(t *testing.T) {
	broken := fmt.Errorf("connection lost: %w", io.ErrUnexpectedEOF)
	reader := must(pipeOf(io.MultiReader(strings.NewReader("id,note\n12,a"), iotest.ErrReader(broken))).Rows(Target{Schema: notes}, ""))
	for range 2 {
		if r, err := reader.Read(); !errors.Is(err, broken) {
			t.Errorf("got %v, %v", r, err)
		}
	}
}

// endless repeats its text for ever.
type endless string

func (e endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(e), len(p)/len(e)+1)), nil
}

func TestEndlessRowIsRefused(t *testing.T) {
	for start, filler := range map[string]endless{"": "x", "id,note\n": ",", "id,note\n1,\"": "some text\n", `{"note":`: "["} {
		got := pipeOf(io.MultiReader(strings.NewReader(start), filler)).transcript(Target{Schema: notes})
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
			reader := must(pipeOf(in).Rows(Target{Schema: onlyID}, ""))
			got := must(reader.Read()).Row.String()
			go send(lines[1])
			if got += must(reader.Read()).Row.String(); got != `{"id":1}{"id":2}` {
				t.Errorf("got %s", got)
			}
		})
	}
}
