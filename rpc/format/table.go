package format

import (
	"bufio"
	"strconv"
	"strings"
	"unicode"

	"github.com/rivo/uniseg"

	"github.com/tarnstore/tarn/log/row"
)

const (
	// Column widths are measured on a sample of the first rows.
	sampleRowsMax  = 1000
	sampleBytesMax = 1 << 20
	// cellBytesOverhead is what a held cell costs beyond its text.
	cellBytesOverhead = 24

	// paddedWidthMax keeps one long value from padding every other row.
	paddedWidthMax = 80
	gapWidth       = 2
)

// tableWriter holds rows back until it has a sample or is flushed, and then
// fixes the columns for good. A later value that is too wide is printed whole,
// and the cells after it return to their columns as soon as there is room.
type tableWriter struct {
	conformer
	out     *bufio.Writer
	columns []tableColumn

	held      [][]tableCell
	heldBytes int
	started   bool // the header is out
}

type tableColumn struct {
	heading    tableCell
	width      int
	usualWidth int // to allow for rows not yet seen
	alignRight bool
}

type tableCell struct {
	text  string
	width int // on a terminal
}

func newTableWriter(out *bufio.Writer, schema *row.Schema) *tableWriter {
	w := &tableWriter{conformer: conformer{schema: schema}, out: out}
	for _, f := range schema.Fields() {
		heading := newTableCell(f.Name)
		w.columns = append(w.columns, tableColumn{
			heading:    heading,
			width:      heading.width,
			usualWidth: usualWidth(f.Type),
			alignRight: f.Type.Kind >= row.KindTinyInt && f.Type.Kind <= row.KindDecimal,
		})
	}
	return w
}

func usualWidth(t row.Type) int {
	switch t.Kind {
	case row.KindBoolean, row.KindTinyInt, row.KindSmallInt:
		return len("-32768")
	case row.KindTimestamp, row.KindTimestampLTZ:
		return len("2026-02-28T08:00:00.Z") + t.Precision
	case row.KindString, row.KindBinary, row.KindArray, row.KindMap, row.KindStruct:
		return 16
	}
	return len("2026-02-28")
}

func (w *tableWriter) Write(r row.Row) error {
	r, err := w.conform(r)
	if err != nil {
		return err
	}
	cells, size := make([]tableCell, len(w.columns)), 0
	for i, text := range r.Texts() {
		if text == nil {
			text = []byte("NULL")
		}
		cells[i] = newTableCell(string(text))
		size += len(cells[i].text) + cellBytesOverhead
	}
	if w.started {
		return w.writeLine(cells)
	}
	w.held, w.heldBytes = append(w.held, cells), w.heldBytes+size
	if len(w.held) < sampleRowsMax && w.heldBytes < sampleBytesMax {
		return nil
	}
	return w.start(true)
}

func (w *tableWriter) Flush() error {
	if len(w.held) > 0 {
		if err := w.start(true); err != nil {
			return err
		}
	}
	return w.out.Flush()
}

func (w *tableWriter) Close() error {
	if !w.started {
		if err := w.start(false); err != nil {
			return err
		}
	}
	return w.out.Flush()
}

// start fixes the columns, and writes the header and the rows held back.
func (w *tableWriter) start(moreToCome bool) error {
	headings, rules := make([]tableCell, len(w.columns)), make([]tableCell, len(w.columns))
	for i := range w.columns {
		column := &w.columns[i]
		for _, cells := range w.held {
			column.width = max(column.width, min(cells[i].width, paddedWidthMax))
		}
		if moreToCome {
			column.width = max(column.width, column.usualWidth)
		}
		headings[i], rules[i] = column.heading, newTableCell(strings.Repeat("-", column.width))
	}
	pending := append([][]tableCell{headings, rules}, w.held...)
	w.started, w.held = true, nil
	for _, cells := range pending {
		if err := w.writeLine(cells); err != nil {
			return err
		}
	}
	return nil
}

func (w *tableWriter) writeLine(cells []tableCell) error {
	line := w.out.AvailableBuffer()
	// edge is where the column starts, and earliest where its text can.
	position, earliest, edge := 0, 0, 0
	for i, c := range cells {
		start := edge
		if w.columns[i].alignRight {
			start += w.columns[i].width - c.width
		}
		if c.text != "" {
			for ; position < max(start, earliest); position++ {
				line = append(line, ' ')
			}
			line, position = append(line, c.text...), position+c.width
		}
		earliest, edge = position+gapWidth, edge+w.columns[i].width+gapWidth
	}
	_, err := w.out.Write(append(line, '\n'))
	return err
}

func newTableCell(text string) tableCell {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return tableCell{text: text, width: len(text)}
	}
	text = EscapeControls(text)
	return tableCell{text: text, width: uniseg.StringWidth(text)}
}

// EscapeControls spells out the characters that a terminal would obey: those
// that move the cursor, start a command, break the line or reverse the text.
func EscapeControls(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			escaped.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}
