package format

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/tarnstore/tarn/log/row"
)

func rowOf(schema *row.Schema, values ...any) row.Row {
	r, _, err := schema.Next(must(schema.Append(nil, values)))
	return must(r, err)
}

func succeed(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func written(t testing.TB, format string, schema *row.Schema, rows ...row.Row) string {
	t.Helper()
	var out strings.Builder
	writer := must(NewWriter(&out, format, schema))
	for _, r := range rows {
		succeed(t, writer.Write(r))
	}
	succeed(t, writer.Close())
	return out.String()
}

func wantLines(t *testing.T, got string, want ...string) {
	t.Helper()
	if joined := strings.Join(want, "\n") + "\n"; got != joined {
		t.Errorf("got\n%swant\n%s", got, joined)
	}
}

func TestOutputs(t *testing.T) {
	rows := []row.Row{rowOf(notes, 1, nil), rowOf(notes, 20, ""), rowOf(notes, 300, "=\"a\",\x1b[2J\u009b\n")}
	wantLines(t, written(t, "csv", notes, rows...), "id,note", "1,", `20,""`, "300,\"=\"\"a\"\",\x1b[2J\u009b\n\"")
	wantLines(t, written(t, "jsonl", notes, rows...),
		`{"id":1,"note":null}`, `{"id":20,"note":""}`, `{"id":300,"note":"=\"a\",\u001b[2J\u009b\n"}`)
	wantLines(t, written(t, "table", notes, rows...),
		` id  note`,
		`---  --------------------`,
		`  1  NULL`,
		` 20`,
		`300  ="a",\x1b[2J\u009b\n`)
}

func TestOutputWithoutRows(t *testing.T) {
	wantLines(t, written(t, "csv", notes), "id,note")
	wantLines(t, written(t, "table", notes), "id  note", "--  ----")
	if got := written(t, "jsonl", notes); got != "" {
		t.Errorf("got %q", got)
	}
}

func TestRowOfAnotherSchemaKeepsToItsHeadings(t *testing.T) {
	swapped := must(row.NewSchema([]row.Field{note, id}))
	wantLines(t, written(t, "csv", notes, rowOf(swapped, "a", 1)), "id,note", "1,a")
}

func TestTableKeepsItsColumnsAcrossFlushes(t *testing.T) {
	schema := must(row.NewSchema([]row.Field{note, id}))
	var out strings.Builder
	writer := must(NewWriter(&out, "table", schema))
	succeed(t, writer.Flush())
	for i, text := range []string{"a", "日本語", "wider than its column", "so wide that it pushes the next along", "\u202eb"} {
		succeed(t, writer.Write(rowOf(schema, text, i)), writer.Flush())
		if got := strings.Count(out.String(), "\n"); got != i+3 {
			t.Fatalf("%d lines after row %d", got, i)
		}
	}
	succeed(t, writer.Close())
	wantLines(t, out.String(),
		`note                      id`,
		`----------------  ----------`,
		`a                          0`,
		`日本語                     1`,
		`wider than its column      2`,
		`so wide that it pushes the next along  3`,
		`\u202eb                    4`)
}

// failing refuses every write.
type failing struct{}

func (failing) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestWritersStreamAndReportFailure(t *testing.T) {
	r := rowOf(notes, 1, strings.Repeat("x", 100))
	for _, format := range []string{"table", "csv", "jsonl"} {
		writer := must(NewWriter(failing{}, format, notes))
		var err error
		for i := 0; i < 2*sampleRowsMax && err == nil; i++ {
			err = writer.Write(r)
		}
		if !errors.Is(err, io.ErrClosedPipe) || !errors.Is(writer.Close(), io.ErrClosedPipe) {
			t.Errorf("%s: got %v", format, err)
		}
	}
}
