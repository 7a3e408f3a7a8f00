package format

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format/internal/chars"
	"github.com/tarnstore/tarn/rpc/format/internal/convert"
	"github.com/tarnstore/tarn/rpc/format/internal/csvtext"
	"github.com/tarnstore/tarn/rpc/format/internal/guess"
	"github.com/tarnstore/tarn/rpc/format/internal/spelling"
)

// endOfFile is what DOS programs end a text with.
const endOfFile = "\x1a"

type csvRecords struct {
	csvtext.Scanner
	file    *File
	guesses []*guess.Value // for each cell of the header that has a name
}

func (c *csvRecords) again()       { c.Again() }
func (c *csvRecords) place() Place { return Place{Line: c.Line, offset: c.Offset} }
func (c *csvRecords) raw() []byte  { return []byte(c.Raw) }

func (c *csvRecords) ahead(reach chars.Reach) records {
	return &csvRecords{Scanner: c.Fork(reach), file: c.file, guesses: c.guesses}
}

// next skips what is no row. In a file of one column a blank line may be one.
func (c *csvRecords) next() error {
	for l := c.file.layout; ; {
		switch err := c.Next(); {
		case err != nil:
			return err
		case c.Raw == endOfFile, l.Fenced && strings.TrimSpace(c.Raw) == csvtext.Fence:
		case len(l.Names) == 1:
			return nil
		case c.Blank():
		case l.Raw != "" && strings.TrimPrefix(c.Raw, "\uFEFF") == l.Raw && (!l.Quoted || quotesAll(l)):
			c.file.notef("lines that repeat the header are left out")
		default:
			return nil
		}
	}
}

func (c *csvRecords) describe(g *guess.Row) (bool, error) {
	l := c.file.layout
	c.guesses = make([]*guess.Value, len(l.Names))
	for i, name := range l.Names {
		if name = spelling.Trim(name); name == "" {
			continue
		}
		before := len(g.Fields)
		column, err := g.Column(name)
		if err == nil && len(g.Fields) == before {
			err = fmt.Errorf("duplicate column %q in the header", name)
		}
		if c.guesses[i] = column; err != nil {
			return false, fmt.Errorf("line %d: %w", l.Line, err)
		}
	}
	return true, nil
}

func (c *csvRecords) observe(*guess.Row) error {
	if c.Fault != nil || c.Count < len(c.guesses) && c.guesses[c.Count] != nil || c.isTotal() {
		return nil
	}
	for i := len(c.guesses); i < len(c.Cells); i++ {
		if c.Cells[i].Text != "" {
			return nil
		}
	}
	for i, cell := range c.Cells[:min(len(c.Cells), len(c.guesses))] {
		if c.guesses[i] != nil {
			c.guesses[i].Text(cell.Text, cell.Quoted && !quotesAll(c.file.layout))
		}
	}
	return nil
}

func isTotalWord(text string) bool {
	if len(text) > len("Grand total:") {
		return false
	}
	switch strings.TrimSuffix(text, ":") {
	case "Total", "TOTAL", "total", "Totals", "TOTALS", "Grand Total", "Grand total", "GRAND TOTAL", "Sum", "SUM", "Summe", "Gesamt":
		return true
	}
	return false
}

// isTotal reports a last row that a spreadsheet has summed.
func (c *csvRecords) isTotal() bool {
	if first := c.Cells[0]; c.Count == 1 || first.Quoted || !isTotalWord(first.Text) {
		return false
	}
	rest := c.Fork(reachFrom(c.Offset, false))
	err := rest.Next()
	for first := true; err == nil && (first || rest.Blank()); first = false {
		err = rest.Next()
	}
	return err == io.EOF
}

// csvDecoder makes rows of records.
type csvDecoder struct {
	*csvRecords
	csvPlan
	target    *target
	quotesAll bool
	// Whether rows have empty cells past the header's, some cell has no quotes, and some text has none.
	overhang, bareCell, bareText *convert.Question
}

func (c *csvRecords) decoder(t *target) (func() error, error) {
	plan, err := c.file.plan(t)
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", c.file.layout.Line, err)
	}
	d := &csvDecoder{
		csvRecords: c, csvPlan: plan, target: t, quotesAll: quotesAll(c.file.layout),
		overhang: t.habits.Question("", "overhang"), bareCell: t.habits.Question("", "bare cell"), bareText: t.habits.Question("", "bare text"),
	}
	return d.decode, nil
}

func (d *csvDecoder) decode() (err error) {
	t := d.target
	if d.Raw == "" && (d.op >= 0 || d.blankIsNoRow()) {
		return nil
	} else if err := d.checkShape(); err != nil {
		return err
	} else if d.quotesAll && !d.AllQuoted() {
		d.bareCell.Witness(convert.Yes, "")
	}
	if d.file.layout.Names[0] == rejectedName {
		if err := t.habits.Recall(d.Cells[0].Text); err != nil {
			return err
		}
	}
	op, dst := row.Insert, t.buffer
	if d.op >= 0 {
		op, err = parseOp(d.Cells[d.op].Text)
	}
	for i := 0; i < len(d.cells) && err == nil; i++ {
		switch column, at := t.Columns[i], d.cells[i]; {
		case at < 0:
			dst, err = column.AppendNull(dst)
		case column.Textual():
			dst, err = d.appendText(dst, column, d.Cells[at])
		case d.Cells[at].Text == "", t.habits.Null != nil && d.Cells[at].Text == *t.habits.Null:
			dst, err = column.AppendNull(dst)
		default:
			dst, err = column.AppendText(dst, d.Cells[at].Text)
		}
	}
	if err != nil {
		return err
	}
	return t.store(op, dst)
}

// blankIsNoRow is for a file of one column, where a blank line is otherwise the only way to write null.
func (d *csvDecoder) blankIsNoRow() bool {
	for i, at := range d.cells {
		if at == 0 {
			return d.target.Columns[i].Type.NotNull
		}
	}
	return true
}

var errTotal = errors.New("the last row looks like a sum of the others; delete it, or put its first cell in quotes to store it")

func (d *csvDecoder) checkShape() error {
	header := len(d.file.layout.Names)
	switch {
	case d.Fault != nil:
		return d.Fault
	case d.Count < d.width || d.Count > header && !d.overhangs(header):
		return fmt.Errorf("the number of cells is %d, and the header has %d", d.Count, header)
	case d.Count <= header:
		d.overhang.Witness(convert.No, "")
	}
	for _, at := range d.unnamed {
		if at < d.Count && strings.TrimSpace(d.Cells[at].Text) != "" {
			return fmt.Errorf("cell %d has %.80q, but no name in the header", at+1, d.Cells[at].Text)
		}
	}
	if d.isTotal() {
		return errTotal
	}
	return nil
}

// overhangs allows empty cells past the header's only if all rows have them. In one row they are a sign of a stray separator.
func (d *csvDecoder) overhangs(header int) bool {
	for _, cell := range d.Cells[header:] {
		if cell.Quoted || strings.TrimSpace(cell.Text) != "" {
			return false
		}
	}
	width, _ := d.target.habits.Settle(d.overhang, fmt.Sprint(d.Count)) // with a usual answer it fails only in a look ahead
	return d.Count == len(d.Cells) && width == fmt.Sprint(d.Count)
}

func (d *csvDecoder) appendText(dst []byte, column *convert.Column, cell csvtext.Cell) ([]byte, error) {
	if d.isNull(column, cell) {
		return column.AppendNull(dst)
	}
	return column.AppendText(dst, cell.Text)
}

// isNull is for a column in which any word could be a value. Quotes make it one, unless everything has them.
func (d *csvDecoder) isNull(column *convert.Column, cell csvtext.Cell) bool {
	habits, word := d.target.habits, spelling.NullWord(cell.Text)
	is := func(q *convert.Question, usual string) bool {
		answer, _ := habits.Settle(q, usual) // as in overhangs
		return answer == convert.Yes
	}
	switch {
	case cell.Text == "" && !cell.Quoted:
		return true
	case cell.Text != "" && word == spelling.NotNull && (habits.Null == nil || cell.Text != *habits.Null):
		if d.quotesAll && !cell.Quoted {
			d.bareText.Witness(convert.Yes, "")
		}
		return false
	case column.Type.NotNull && habits.Null == nil && word != spelling.SurelyNull, cell.Quoted && (!d.quotesAll || is(d.bareCell, convert.No)):
		return false
	case habits.Null != nil && cell.Text != "":
		return cell.Text == *habits.Null
	case cell.Text == "":
		column.Tell("null", "", "null", "every cell is in quotes")
	case word == spelling.SurelyNull, !cell.Quoted && d.quotesAll && !is(d.bareText, convert.No):
		column.Tell("null", cell.Text, "null", "")
	case word == spelling.LikelyNull && is(habits.NullQuestion(cell.Text), convert.No):
		column.Tell("null", cell.Text, "null", "as it is in a column that is not text")
	default:
		if word == spelling.LikelyNull {
			column.Tell("word", cell.Text, "text", "to make it null give "+habits.Flag("null", cell.Text))
		}
		return false
	}
	return true
}
