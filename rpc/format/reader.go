package format

import (
	"errors"
	"fmt"
	"io"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format/internal/convert"
)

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
		r.given, t.changes, t.buffer = 0, t.changes[:0], t.buffer[:0]
		if r.final != nil {
			return nil, r.final
		}
		switch err := r.records.next(); {
		case err == nil:
			if err := r.decode(); err != nil {
				t.changes = t.changes[:0]
				return nil, r.fault(err)
			}
		case err == io.EOF, r.Place().Binary: // a binary file's error has its own place
			r.final = err
		default:
			r.final = fmt.Errorf("%v: %w", r.Place(), err)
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
