package format

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/tarnstore/tarn/rpc/format/internal/convert"
	"github.com/tarnstore/tarn/rpc/format/internal/csvtext"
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

// CommandFlag is an Input's Flag for a command line.
func CommandFlag(name, value string) string { return strings.TrimSpace("--" + name + " " + value) }

// QueryFlag is an Input's Flag for a URL.
func QueryFlag(name, value string) string { return name + "=" + cmp.Or(value, "…") }
