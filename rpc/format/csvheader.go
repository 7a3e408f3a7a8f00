package format

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/rpc/format/internal/chars"
	"github.com/tarnstore/tarn/rpc/format/internal/convert"
	"github.com/tarnstore/tarn/rpc/format/internal/csvtext"
	"github.com/tarnstore/tarn/rpc/format/internal/spelling"
)

var separatorNames = map[byte]string{';': "semicolons", '\t': "tabs", '|': "bars"}

// openCSV leaves the cursor just past the header.
func (f *File) openCSV(start chars.Cursor, t *target) (records, error) {
	if f.layout == nil {
		if err := f.findLayout(&start, t); err == io.EOF {
			return noRecords{}, nil
		} else if err != nil {
			return nil, err
		}
	}
	for start.Line < f.layout.Line {
		line, err := start.PeekLine()
		if err != nil {
			return nil, err
		}
		start.SkipLine(line)
	}
	c := &csvRecords{file: f, Scanner: csvtext.Scanner{Cursor: start, Dialect: f.layout.Dialect}}
	if f.headless() {
		return c, nil
	}
	return c, c.Next()
}

func (f *File) headless() bool { return f.Options["header"] != "" && f.Options.number("header") == 0 }

func (f *File) findLayout(start *chars.Cursor, t *target) (err error) {
	search := csvtext.Search{
		Separators: ",;\t|", Line: f.Options.number("header"), Headless: f.headless(), Brief: reachFrom(0, false), Patient: reachFrom(0, true),
	}
	given, isGiven := f.Options["separator"]
	switch extension := f.extension(); {
	case isGiven:
		search.Separators, _ = separatorOf(given) // Set has checked it
	case f.Options["format"] == formatTSV:
		search.Separators, isGiven = "\t", true
	case extension == formatTSV || extension == "tab":
		search.Separators = "\t,;|"
	}
	if t != nil {
		search.Columns, search.Known = len(t.Columns), func(name string) bool { return t.resolve(name, t.Find) != unknownColumn }
	}
	l, err := search.Find(start)
	if unsure, ok := errors.AsType[*csvtext.UnsureError](err); ok {
		return f.askForHeader(unsure)
	} else if err != nil {
		return err
	}
	if len(l.Names) == 1 && !isGiven && t != nil {
		if at := t.Find(l.Names[0]); at >= 0 && t.Columns[at].Numeric() {
			l.Separator = csvtext.NoSeparator // a comma can only be part of the number
		}
	}
	if f.layout, f.habits.Origin = l, convert.CSV; l.Separator == ';' {
		f.habits.Origin = convert.Semicolons
	}
	if name := separatorNames[l.Separator]; name != "" && len(l.Names) > 1 && l.Separator != search.Separators[0] {
		f.notef("the cells are separated by %s", name)
	}
	if l.Titles > 0 && search.Line == 0 {
		f.notef("the header is on line %d, and what is above it is left out", l.Line)
	}
	if search.Headless {
		nameColumns(l, t)
	}
	return nil
}

func (f *File) askForHeader(e *csvtext.UnsureError) error {
	flag := func(line int) string { return f.Flag("header", fmt.Sprint(line)) }
	if e.Above > 0 {
		return fmt.Errorf("%w; for a header on line %d give %s, on line %d give %s, and for none %s", e, e.Above, flag(e.Above), e.Line, flag(e.Line), flag(0))
	}
	return fmt.Errorf("%w; if it is the header give %s, and if there is none %s", e, flag(e.Line), flag(0))
}

// nameColumns takes the cells of a file without a header for the columns in order.
func nameColumns(l *csvtext.Layout, t *target) {
	if t != nil {
		l.Names = fieldNames(t.Schema.Fields())
		return
	}
	for i := range l.Names {
		l.Names[i] = fmt.Sprintf("column_%d", i+1)
	}
}

// csvPlan is where a record has what.
type csvPlan struct {
	cells   []int // for each column, or -1
	op      int   // or -1
	unnamed []int // cells that must be empty
	width   int   // up to the last that has a name
}

func (f *File) plan(t *target) (p csvPlan, err error) {
	p = csvPlan{cells: slices.Repeat([]int{-1}, len(t.Columns)), op: -1}
	names := f.layout.Names
	for i, name := range names {
		at := t.resolve(name, t.Find)
		if at == unknownColumn && spelling.Trim(name) == "" {
			if i > 0 || len(names) == 1 {
				p.unnamed = append(p.unnamed, i)
			} else {
				f.notef("the first column has no name, and is left out")
			}
			continue
		}
		switch p.width = i + 1; {
		case at == ignoredColumn:
			f.noteIgnored(name)
		case at == unknownColumn:
			return p, f.unknownInHeader(t, name)
		case at == opColumn && p.op >= 0, at >= 0 && p.cells[at] >= 0:
			return p, fmt.Errorf("duplicate column %q in the header", name)
		case at == opColumn:
			p.op = i
		default:
			p.cells[at] = i
		}
	}
	for at, column := range t.Columns {
		if column.Type.NotNull && p.cells[at] < 0 {
			return p, fmt.Errorf("the header lacks column %q, which is %s", column.Name, column.Type)
		}
	}
	return p, nil
}

func (f *File) unknownInHeader(t *target, name string) error {
	if slices.ContainsFunc(f.layout.Names, func(name string) bool { return t.Find(name) >= 0 }) {
		return t.unknown(name, " in the header")
	}
	strict := *t
	strict.AddColumns = false
	err := strict.unknown(name, " in the header")
	if strings.HasSuffix(err.Error(), "?") {
		return err
	}
	return fmt.Errorf("%w; the first line must name the columns, or else give %s", err, f.Flag("header", "0"))
}

// quotesAll reports a header that has quotes where it needs none, so that its writer quotes all text.
func quotesAll(l *csvtext.Layout) bool {
	return l.Quoted && slices.ContainsFunc(l.Names, func(name string) bool { return name != "" && !nameNeedsQuotes(name) })
}

// Fold gives names that differ only in case, spacing and punctuation the same form.
func Fold(name string) string { return csvtext.Fold(name) }
