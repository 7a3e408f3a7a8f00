package format

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/log/suggest"
	"github.com/tarnstore/tarn/rpc/direct"
	"github.com/tarnstore/tarn/rpc/format/internal/chars"
	"github.com/tarnstore/tarn/rpc/format/internal/convert"
	"github.com/tarnstore/tarn/rpc/format/internal/guess"
)

// Target is the dataset that rows are read for.
type Target struct {
	Schema    *row.Schema
	Changelog string // empty for a stream
	OpColumn  string
	direct.Intake
	// Inferred is set if the schema was made for this input.
	Inferred bool
}

// Action is what a Change asks for.
type Action uint8

// Only Debezium's events ask for more than Store.
const (
	Store Action = iota
	// Carry puts Row under its new key with the Kept columns of the row that has the key of From.
	Carry
	// Truncate deletes every row, as a copy of Row with that row's own Kept columns.
	Truncate
)

// Change is one step that an input asks for.
type Change struct {
	Action Action
	Op     row.Op
	Row    row.Row
	Kept   []int // the columns that are to stay as they are stored, rising
	From   row.Row
}

// ErrNewColumn ends a Reader for a Target with AddColumns. Call Missing, and then Rows again.
var ErrNewColumn = convert.ErrNewColumn

// RowError reports one bad row in an input that is otherwise readable.
type RowError struct {
	Place
	Raw []byte // a copy of the row's text, without its line end
	Err error  // a *row.ValueError if a value does not fit
}

func (e *RowError) Error() string { return fmt.Sprintf("%v: %v", e.Place, e.Err) }

func (e *RowError) Unwrap() error { return e.Err }

// Reader reads one pass.
type Reader struct {
	records records
	target  *target
	decode  func() error
	given   int // of the target's changes
	final   error
	owned   *pass // of a scout
}

// Rows starts a pass, and ends the one before. An input that has only one goes on from where that stopped.
func (f *File) Rows(t Target, activity string) (*Reader, error) {
	f.dropScout()
	records, err := f.begin(activity, f.aim(t))
	if err != nil {
		return nil, err
	}
	r, err := f.newReader(records, t)
	f.habits.Look = func(answered func() bool, patient bool) error { return f.look(r, answered, patient) }
	return r, err
}

func (f *File) newReader(records records, t Target) (_ *Reader, err error) {
	r := &Reader{records: records, target: f.aim(t)}
	r.decode, err = records.decoder(r.target)
	return r, err
}

// Place is that of the change that was read last.
func (r *Reader) Place() Place { return r.records.place() }

// Read returns the next change, which is valid until the next Read, or io.EOF. After a *RowError
// reading can go on; any other error is final, and is returned again.
func (r *Reader) Read() (*Change, error) {
	t := r.target
	for r.given == len(t.changes) {
		if r.given, t.changes, t.buffer = 0, t.changes[:0], t.buffer[:0]; r.final != nil {
			return nil, r.final
		} else if err := r.records.next(); err == io.EOF {
			r.final = err
		} else if err != nil && r.Place().Binary {
			r.final = err
		} else if err != nil {
			r.final = fmt.Errorf("%v: %w", r.Place(), err)
		} else if err := r.decode(); err != nil {
			t.changes = t.changes[:0]
			return nil, r.fault(err)
		}
	}
	r.given++
	return &t.changes[r.given-1], nil
}

func (r *Reader) fault(err error) error {
	switch {
	case errors.Is(err, ErrNewColumn) && !r.target.habits.Looking():
		r.records.again()
		r.final = err
	case errors.As(err, new(fatal)) || errors.As(err, new(*convert.AmbiguityError)):
		r.final = fmt.Errorf("%v: %w", r.Place(), err)
	default:
		return &RowError{Place: r.Place(), Raw: r.records.raw(), Err: err}
	}
	return r.final
}

const opName = "_op"

// ignoredNames are what Tarn's own output has besides a dataset's columns.
var ignoredNames = []string{"_partition", "_offset", "_timestamp", rejectedName}

// target is a Target as one Reader uses it.
type target struct {
	Target
	*convert.Record
	file   *File
	habits *convert.Habits
	room   convert.Latitude

	changes []Change // of the current record
	buffer  []byte   // has their rows
}

func (f *File) aim(t Target) *target {
	room := convert.Latitude{AnyAsText: t.Inferred || t.AddColumns, Growing: t.AddColumns}
	return &target{Target: t, Record: f.habits.Columns(t.Schema, room), file: f, habits: &f.habits, room: room}
}

func (t *target) isTable() bool { return t.Changelog != "" }

// What a name stands for, if not for a column.
const (
	unknownColumn = -1 - iota
	opColumn
	ignoredColumn
)

// resolve takes the search for a name among the columns.
func (t *target) resolve(name string, find func(string) int) int {
	if i := t.Exactly(name); i >= 0 {
		return i
	} else if lower := strings.ToLower(strings.TrimSpace(name)); lower == opName && t.isTable() {
		return opColumn
	} else if slices.Contains(ignoredNames, lower) {
		return ignoredColumn
	} else if lower == opName {
		return unknownColumn
	}
	return find(name)
}

// member resolves a name that a program has written.
func (t *target) member(name string) int {
	i := t.resolve(name, func(name string) int { return t.Member(name, t.room) })
	if i == ignoredColumn && !t.habits.Looking() {
		t.file.noteIgnored(name)
	}
	return i
}

func (f *File) noteIgnored(name string) {
	if name != rejectedName {
		f.notef("the column %q is left out", name)
	}
}

func (t *target) unknown(name, where string) error {
	if strings.EqualFold(name, opName) {
		return fmt.Errorf("unknown column %q%s; only a table takes changes", name, where)
	} else if t.AddColumns && name != "" {
		return ErrNewColumn
	}
	return fmt.Errorf("unknown column %.80q%s%s", name, where, suggest.Hint(name, fieldNames(t.Schema.Fields())))
}

func parseOp(text string) (row.Op, error) {
	if text = strings.TrimSpace(text); text == "" {
		return row.Insert, nil
	}
	op, err := row.ParseOp(text)
	if err != nil {
		err = fmt.Errorf("column %q: %w", opName, err)
	}
	return op, err
}

// adopt makes a row of what was appended to the buffer.
func (t *target) adopt(grown []byte) (row.Row, error) {
	start := len(t.buffer)
	t.buffer = grown
	return cell.Adopt(t.Schema, grown[start:])
}

// store adds the change whose row was appended to the buffer.
func (t *target) store(op row.Op, grown []byte) error {
	r, err := t.adopt(grown)
	if err == nil && t.OpColumn != "" {
		err = checkOpColumn(r, t.OpColumn)
	}
	t.changes = append(t.changes, Change{Op: op, Row: r})
	return err
}

// checkOpColumn finds before any row is stored what the table would refuse.
func checkOpColumn(r row.Row, name string) error {
	value, err := r.Get(name)
	if text, ok := value.(string); ok {
		_, err = row.ParseOp(text)
	} else if err == nil {
		err = errors.New("it is null, and must be +I, -U, +U or -D")
	}
	if err != nil {
		return fmt.Errorf("column %q, the table's rowkind.field: %w", name, err)
	}
	return nil
}

// noRecords is an input with nothing in it.
type noRecords struct{}

func (noRecords) next() error                           { return io.EOF }
func (noRecords) again()                                {}
func (noRecords) place() Place                          { return Place{} }
func (noRecords) raw() []byte                           { return nil }
func (noRecords) ahead(chars.Reach) records             { return nil }
func (noRecords) decoder(*target) (func() error, error) { return nil, nil }
func (noRecords) describe(*guess.Row) (bool, error)     { return false, nil }
func (noRecords) observe(*guess.Row) error              { return nil }
