package format

import (
	"bufio"
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format/internal/jsontext"
	"github.com/tarnstore/tarn/rpc/format/internal/spelling"
)

// csvWriter puts in quotes whatever a reader might take for more than it says.
type csvWriter struct {
	conformer
	out      *bufio.Writer
	terminal bool
	header   []byte
	textual  []bool
	nulls    []byte // the line for a row of nulls, where one of only commas would be skipped
}

func newCSVWriter(out *bufio.Writer, schema *row.Schema, terminal bool) (Writer, error) {
	fields := schema.Fields()
	w := &csvWriter{conformer: conformer{schema: schema}, out: out, terminal: terminal, header: appendHeader(nil, fieldNames(fields), ",")}
	for _, f := range fields {
		w.textual = append(w.textual, f.Type.Kind == row.KindString || f.Type.Kind == row.KindBinary)
	}
	if w.nulls = bytes.Repeat([]byte(","), len(fields)-1); len(fields) > 1 {
		if at := slices.Index(w.textual, false); at >= 0 {
			w.nulls = slices.Insert(w.nulls, at, '"', '"')
		} else {
			w.nulls = slices.Insert(w.nulls, 0, '\\', 'N')
		}
	}
	if err := w.endLine(slices.Clone(w.header)); err != nil {
		return nil, err
	}
	return w, nil
}

func appendHeader(dst []byte, names []string, separator string) []byte {
	for i, name := range names {
		if i > 0 {
			dst = append(dst, separator...)
		}
		if nameNeedsQuotes(name) {
			dst = appendQuotedCell(dst, []byte(name))
		} else {
			dst = append(dst, name...)
		}
	}
	return dst
}

// nameNeedsQuotes is true of a name that bare could pass for JSON, a byte-order mark or a blank line.
func nameNeedsQuotes(name string) bool {
	first, _ := utf8.DecodeRuneInString(name)
	return !unicode.IsLetter(first) && first != '_' || strings.ContainsAny(name, ",;|\t\"\r\n") || name == jsontext.Null
}

func (w *csvWriter) Write(r row.Row) error {
	r, err := w.conform(r)
	if err != nil {
		return err
	}
	line := w.appendRow(w.out.AvailableBuffer(), r, false)
	if len(line) == len(w.textual)-1 {
		line = append(line[:0], w.nulls...)
	} else if len(w.textual) > 1 && bytes.Equal(bytes.TrimPrefix(line, []byte("\uFEFF")), w.header) {
		line = w.appendRow(line[:0], r, true)
	}
	return w.endLine(line)
}

func (w *csvWriter) appendRow(line []byte, r row.Row, quoteAll bool) []byte {
	for i, text := range r.Texts() {
		if i > 0 {
			line = append(line, ',')
		}
		if text != nil && (quoteAll || bytes.ContainsAny(text, ",\"\r\n") || w.textual[i] && saysMore(text, i == 0)) {
			line = appendQuotedCell(line, text)
		} else {
			line = append(line, text...)
		}
	}
	return line
}

func saysMore(text []byte, first bool) bool {
	return len(bytes.TrimSpace(text)) == 0 || len(text) < 16 &&
		(spelling.NullWord(string(text)) != spelling.NotNull || first && (isTotalWord(string(text)) || string(text) == endOfFile))
}

func (w *csvWriter) endLine(line []byte) error {
	if w.terminal {
		line = []byte(EscapeControls(string(line)))
	}
	_, err := w.out.Write(append(line, '\n'))
	return err
}

func (w *csvWriter) Flush() error { return w.out.Flush() }
func (w *csvWriter) Close() error { return w.out.Flush() }

func appendQuotedCell(dst, text []byte) []byte {
	dst = append(dst, '"')
	for _, c := range text {
		if dst = append(dst, c); c == '"' {
			dst = append(dst, '"')
		}
	}
	return append(dst, '"')
}
