package format

import (
	"bufio"
	"bytes"
	"unicode"
	"unicode/utf8"

	"github.com/tarnstore/tarn/log/row"
)

type csvWriter struct {
	conformer
	out *bufio.Writer
}

func newCSVWriter(out *bufio.Writer, schema *row.Schema) (Writer, error) {
	var header []byte
	for _, name := range fieldNames(schema.Fields()) {
		// Bare, an odd first character could pass for JSON, a byte-order mark
		// or a blank line.
		if first, _ := utf8.DecodeRuneInString(name); unicode.IsLetter(first) || first == '_' {
			header = appendCell(header, []byte(name))
		} else {
			header = appendQuotedCell(header, []byte(name))
		}
		header = append(header, ',')
	}
	w := &csvWriter{conformer: conformer{schema: schema}, out: out}
	if err := w.endLine(header); err != nil {
		return nil, err
	}
	return w, nil
}

func (w *csvWriter) Write(r row.Row) error {
	r, err := w.conform(r)
	if err != nil {
		return err
	}
	line := w.out.AvailableBuffer()
	for _, text := range r.Texts() {
		if text != nil {
			line = appendCell(line, text)
		}
		line = append(line, ',')
	}
	return w.endLine(line)
}

// endLine writes cells that are each followed by a comma.
func (w *csvWriter) endLine(line []byte) error {
	line[len(line)-1] = '\n'
	_, err := w.out.Write(line)
	return err
}

func (w *csvWriter) Flush() error { return w.out.Flush() }
func (w *csvWriter) Close() error { return w.out.Flush() }

// appendCell quotes an empty value, since an empty cell is null.
func appendCell(dst, text []byte) []byte {
	if len(text) == 0 || bytes.ContainsAny(text, ",\"\r\n") {
		return appendQuotedCell(dst, text)
	}
	return append(dst, text...)
}

func appendQuotedCell(dst, text []byte) []byte {
	dst = append(dst, '"')
	for _, c := range text {
		if dst = append(dst, c); c == '"' {
			dst = append(dst, '"')
		}
	}
	return append(dst, '"')
}
