package convert

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format/internal/csvtext"
	"github.com/tarnstore/tarn/rpc/format/internal/spelling"
)

// ErrNewColumn is for a field that the dataset lacks, and is to be given.
var ErrNewColumn = errors.New("the input has a new column")

// Latitude is how far a schema gives way to its input.
type Latitude struct {
	// AnyAsText lets a STRING take any JSON value, as one whose type was inferred must.
	AnyAsText bool
	Growing   bool
}

// Column encodes the values of a column, or rewrites those of a part of one.
type Column struct {
	Record // of a STRUCT
	Name   string
	Type   row.Type

	path    string
	habits  *Habits
	room    Latitude
	encoder cell.Column // nil for a part
	elem    *Column

	mark, order *Question
	// support is the values so far that only its answer explains, less those that it does not.
	support int
	told    map[string]bool
	scratch []byte
}

// Record is the columns of a row, or the fields of a STRUCT.
type Record struct {
	Columns []*Column
	// byName has each name, then its lower case, then its folded form. -1 is for several columns.
	byName [3]map[string]int
}

// Columns prepares to make rows of a schema.
func (h *Habits) Columns(schema *row.Schema, room Latitude) *Record {
	record := h.record("", schema.Fields(), room)
	for i, encoder := range cell.Columns(schema) {
		record.Columns[i].encoder = encoder
	}
	return &record
}

func (h *Habits) record(prefix string, fields []row.Field, room Latitude) Record {
	r := Record{byName: [3]map[string]int{{}, {}, {}}}
	for i, f := range fields {
		r.Columns = append(r.Columns, h.column(prefix+f.Name, f.Type, room))
		r.Columns[i].Name = f.Name
		for form, name := range []string{f.Name, strings.ToLower(f.Name), csvtext.Fold(f.Name)} {
			if _, taken := r.byName[form][name]; taken || name == "" {
				r.byName[form][name] = -1
			} else {
				r.byName[form][name] = i
			}
		}
	}
	return r
}

func (h *Habits) column(path string, t row.Type, room Latitude) *Column {
	c := &Column{Type: t, path: path, habits: h, room: room}
	switch {
	case t.Kind == row.KindStruct:
		c.Record = h.record(path+".", t.Fields, room)
	case t.Elem != nil:
		c.elem = h.column(path+"[]", *t.Elem, Latitude{AnyAsText: room.AnyAsText})
	case c.Numeric():
		c.mark = h.given(path, "decimal-mark", h.DecimalMark)
	case c.temporal():
		c.order = h.given(path, "date-order", string(h.DateOrder))
	}
	return c
}

// Exactly returns the position of the column that a name means in any case, or -1.
func (r *Record) Exactly(name string) int {
	if i, ok := r.byName[0][name]; ok {
		return i
	} else if i, ok := r.byName[1][strings.ToLower(name)]; ok {
		return i
	}
	return -1
}

// Find is Exactly, whatever the spacing and punctuation.
func (r *Record) Find(name string) int {
	if i := r.Exactly(name); i >= 0 {
		return i
	} else if i, ok := r.byName[2][csvtext.Fold(name)]; ok {
		return i
	}
	return -1
}

// Member is Find for a name that a program has written. A schema that grows takes a_b and ab for two.
func (r *Record) Member(name string, room Latitude) int {
	if room.Growing {
		return r.Exactly(name)
	}
	return r.Find(name)
}

// Numeric reports an integer, float or DECIMAL.
func (c *Column) Numeric() bool {
	return c.Type.Kind >= row.KindTinyInt && c.Type.Kind <= row.KindDecimal
}

// Textual reports a type for which any word, and none, is a value.
func (c *Column) Textual() bool {
	return c.Type.Kind == row.KindString || c.Type.Kind == row.KindBinary
}

func (c *Column) integer() bool {
	return c.Type.Kind >= row.KindTinyInt && c.Type.Kind <= row.KindBigInt
}
func (c *Column) temporal() bool {
	return c.Type.Kind >= row.KindDate && c.Type.Kind <= row.KindTimestampLTZ
}
func (c *Column) nested() bool { return c.Type.Kind >= row.KindArray }

// AppendNull fails for a column that is NOT NULL.
func (c *Column) AppendNull(dst []byte) ([]byte, error) { return c.encoder.AppendNull(dst) }

// AppendText encodes a cell that is not empty. On an error it returns nil, as the other appenders do.
func (c *Column) AppendText(dst []byte, text string) ([]byte, error) {
	if c.mark == nil || c.mark.Answer == Point || !strings.Contains(text, ".") {
		encoded, err := c.encoder.AppendText(dst, text)
		if err == nil {
			if c.mark != nil && strings.IndexByte(text, '.') >= 0 {
				c.support++
			}
			return encoded, nil
		} else if c.Textual() {
			if !utf8.ValidString(text) {
				err = fmt.Errorf("%w; name the input's encoding, as in %s", err, c.habits.Flag("encoding", "windows-1251"))
			}
			return nil, err
		}
	}
	if trimmed := spelling.Trim(text); c.nested() && strings.IndexAny(trimmed, "[{") == 0 {
		return c.AppendJSON(dst, trimmed, nil)
	}
	canonical, err := c.respell(text)
	switch {
	case err == errLooking:
		return dst, nil
	case err != nil:
		return nil, err
	case canonical == "":
		return c.AppendNull(dst)
	}
	if dst, err = c.encoder.AppendText(dst, canonical); err != nil && canonical != spelling.Trim(text) {
		err = fmt.Errorf("%w (it is written %.80q)", err, text)
	}
	return dst, err
}

// respell returns "" for null, and a text that it cannot read as it is, for package row to refuse.
func (c *Column) respell(text string) (string, error) {
	switch text = spelling.Trim(text); {
	case text == "":
		return "", nil
	case c.habits.Null == nil && spelling.NullWord(text) != spelling.NotNull:
		if strings.EqualFold(text, "nan") && (c.Type.Kind == row.KindFloat || c.Type.Kind == row.KindDouble) {
			return "NaN", nil
		}
		c.habits.NullQuestion(text).Witness(Yes, text)
		c.Tell("null", text, "null", "")
		return "", nil
	case c.Numeric():
		return c.number(text)
	case c.temporal():
		return c.time(text)
	}
	if canonical, ok := spelling.Boolean(text); ok && c.Type.Kind == row.KindBoolean {
		c.Tell("boolean", text, canonical, "")
		return canonical, nil
	}
	return text, nil
}

// Answers to a question that is not about a value.
const Yes, No = "yes", "no"

// NullQuestion is whether the input writes null as this word.
func (h *Habits) NullQuestion(word string) *Question { return h.Question("", "null "+word) }

// Tell reports how a value is read, once for each topic.
func (c *Column) Tell(about, text, reading, why string) {
	if c.told[about] || text == reading && about != "null" || c.habits.looking {
		return
	} else if c.told == nil {
		c.told = map[string]bool{}
	}
	if c.told[about] = true; why != "" {
		why = " (" + why + ")"
	}
	c.habits.Notify(fmt.Sprintf("column %.80q: %.80q is read as %.80s%s", c.path, text, reading, why))
}

func (c *Column) errorf(text, format string, args ...any) error {
	return fmt.Errorf("column %.80q: %.80q %s", c.path, text, fmt.Sprintf(format, args...))
}

// against takes the error of a value that goes against a guess. Once most do that ends the input,
// since to skip them would keep the rows that were misread. A look ahead has not seen the earlier
// rows, so it cannot tell.
func (c *Column) against(q *Question, option string, err error) error {
	if c.support--; c.support >= 0 || q.ordered || c.habits.looking {
		return err
	}
	return &AmbiguityError{fmt.Sprintf("%v; most of the column so far is like that, so say which is right with %s", err, c.habits.Flag(option, ""))}
}

// ambiguous takes each answer, and what the text then is.
func (c *Column) ambiguous(text, option string, readings ...[2]string) error {
	var choices []string
	for _, r := range readings {
		choices = append(choices, c.habits.Flag(option, r[0])+" for "+r[1])
	}
	return &AmbiguityError{c.errorf(text, "is ambiguous, with nothing else to go by; give %s", strings.Join(choices, ", or ")).Error()}
}
