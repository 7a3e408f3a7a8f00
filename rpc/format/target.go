package format

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/log/suggest"
	"github.com/tarnstore/tarn/rpc/direct"
	"github.com/tarnstore/tarn/rpc/format/internal/convert"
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
