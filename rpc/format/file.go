package format

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tarnstore/tarn/rpc/format/internal/chars"
	"github.com/tarnstore/tarn/rpc/format/internal/convert"
	"github.com/tarnstore/tarn/rpc/format/internal/csvtext"
	"github.com/tarnstore/tarn/rpc/format/internal/guess"
)

// Input is rows in any of the formats.
type Input struct {
	Name string
	// Extension is a hint at the format, for an input whose Name has none.
	Extension string
	Options   Options
	// Open starts a pass. activity says what for, and is empty for one that runs beside another.
	// A Parquet file is read in place if the reader is also an io.ReaderAt.
	Open func(activity string) (io.Reader, error)
	// Size is negative for an input that can be opened only once.
	Size int64
	// Flag spells an option as the user would give it. The value may be empty.
	Flag   func(name, value string) string
	Notify func(notice string)
}

// File is an Input, and what has been learnt of it. It is not safe for concurrent use.
type File struct {
	Input
	format string          // csv, jsonl, debezium-json, avro or parquet; empty until that is known
	layout *csvtext.Layout // of CSV
	habits convert.Habits
	told   map[string]bool

	pass     *pass // the one under way
	spool    *spool
	scout    *Reader // a pass ahead of that, for guesses
	scouted  int64   // the offset up to which a pipe has been looked at
	rejected bool
}

// NewFile reads nothing yet. It must be followed by Close.
func NewFile(in Input) *File {
	f := &File{Input: in, told: map[string]bool{}}
	f.habits = convert.Habits{Options: in.Options.forValues(), Flag: in.Flag, Notify: func(notice string) { f.notef("%s", notice) }}
	return f
}

// Close waits for any read of the input that is under way, so the caller must have made that end.
func (f *File) Close() {
	f.pass.close()
	f.dropScout()
	f.spool.close()
	f.pass, f.spool = nil, nil
}

const noticesMax = 50

// notef says each thing once, however many passes there are.
func (f *File) notef(format string, args ...any) {
	if len(f.told) > noticesMax {
		return
	}
	notice := fmt.Sprintf(format, args...)
	if f.told[notice] {
		return
	} else if f.told[notice] = true; len(f.told) > noticesMax {
		notice = "further notices are left out"
	}
	f.Notify(notice)
}

// records is a format's way to cut up its input.
type records interface {
	// next moves to the next record, or returns io.EOF. Any error is final.
	next() error
	// again makes the current record the next.
	again()
	place() Place
	raw() []byte
	// ahead returns records whose next is this one's current, or nil if the format cannot.
	ahead(reach chars.Reach) records
	// decoder returns what gives the current record's changes. Its errors are that record's alone, unless fatal.
	decoder(t *target) (func() error, error)
	// describe adds the columns that the input names, and reports whether their values have more to say.
	describe(g *guess.Row) (bool, error)
	observe(g *guess.Row) error
}

// Place is where a record starts.
type Place struct {
	Line   int  // from 1
	Binary bool // the input has no lines, so Line counts its rows
	offset int64
}

func (p Place) String() string {
	if p.Binary {
		return fmt.Sprintf("row %d", p.Line)
	}
	return fmt.Sprintf("line %d", p.Line)
}

// fatal is a record's error that ends the input, even if bad rows are skipped.
type fatal struct{ error }

func (e fatal) Unwrap() error { return e.error }

// begin starts a pass, or in an input that has only one goes on with that. t is nil if the columns are unknown.
func (f *File) begin(activity string, t *target) (_ records, err error) {
	if f.pass == nil || f.rereadable() {
		f.pass.close()
		if f.pass, err = f.open(activity, t); err != nil {
			return nil, err
		}
	}
	return f.pass.records, nil
}

func (f *File) rereadable() bool { return f.Size >= 0 || f.spool != nil }

// How far a guess looks ahead in a pipe, which must be held in memory. In a file a brief look goes
// as far, and a patient one to the end.
const (
	lookBytes       = 8 << 20
	briefPatience   = 20 * time.Millisecond
	patientPatience = 2 * time.Second
)

func reachFrom(offset int64, patient bool) chars.Reach {
	if patient {
		return chars.Reach{Offset: offset + lookBytes, Patience: patientPatience}
	}
	return chars.Reach{Offset: offset + lookBytes, Patience: briefPatience}
}

// look decodes the records after a reader's current one, for what they show of the input's habits.
func (f *File) look(r *Reader, answered func() bool, patient bool) error {
	from := r.records.place().offset
	scout, err := f.scoutFor(r, patient)
	for scout != nil && err == nil && !answered() && (patient || scout.records.place().offset < from+lookBytes) {
		if _, err = scout.Read(); errors.As(err, new(*RowError)) {
			err = nil
		}
	}
	if scout != nil && err != nil && !f.rereadable() {
		f.scouted = scout.records.place().offset
	}
	if err == nil || answered() || !patient || endsLook(err) {
		return nil // whatever stopped it, the reader will come to that
	}
	return fatal{err}
}

func endsLook(err error) bool {
	return err == io.EOF || errors.Is(err, chars.ErrFar) || errors.Is(err, ErrNewColumn)
}

// scoutFor returns nil if there is nothing new to see.
func (f *File) scoutFor(r *Reader, patient bool) (*Reader, error) {
	if at := r.records.place().offset; !f.rereadable() {
		ahead := r.records.ahead(reachFrom(at, patient))
		if ahead == nil || at < f.scouted && !patient {
			return nil, nil
		}
		return f.newReader(ahead, r.target.Target)
	} else if f.scout == nil {
		p, err := f.open("", r.target)
		if err == nil {
			f.scout, err = f.newReader(p.records, r.target.Target)
		}
		if err != nil {
			p.close()
			return nil, err
		}
		f.scout.owned = p
	}
	return f.scout, nil
}

func (f *File) dropScout() {
	if f.scout != nil {
		f.scout.owned.close()
		f.scout = nil
	}
}

// CommandFlag is an Input's Flag for a command line.
func CommandFlag(name, value string) string { return strings.TrimSpace("--" + name + " " + value) }

// QueryFlag is an Input's Flag for a URL.
func QueryFlag(name, value string) string { return name + "=" + cmp.Or(value, "…") }
