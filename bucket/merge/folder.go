package merge

import (
	"errors"
	"fmt"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// Status is what a table holds for a key. The numbers may be stored.
type Status uint8

// The statuses of a key.
const (
	Absent Status = iota
	Live
	// Tombstone is a removal that is remembered under sequence.field. To expire it, load Absent.
	Tombstone
	// Hidden has no row, but keeps the versions and amounts of retractions from sequence groups.
	Hidden
)

// State is what is stored for a key.
type State struct {
	Status Status
	Row    []byte // the whole encoded row; only when Live
	Memory []byte // what the engine must know besides; see the package comment
}

// arenaBytesMax is where a long fold starts a new arena, so that outdated ranks can be freed.
const arenaBytesMax = 1 << 20

var (
	errTooLarge       = fmt.Errorf("the merged row would be over the limit of %d MiB", row.SizeMax>>20)
	errMemoryTooLarge = fmt.Errorf("the sequence values and retractions kept for the key would be over the limit of %d MiB", row.SizeMax>>20)
)

// Folder merges the records of one key at a time, and reuses its buffers from key to key.
// It is for one goroutine.
type Folder struct {
	engine *Engine

	status       Status
	values       [][]byte      // by column; settle brings those with an accumulator up to date
	accumulators []accumulator // by column, or nil
	columnRanks  []rank        // by column: the rank that set a first or last function's value
	groupRanks   []rank        // by group: the rank that set its version
	highest      rank          // of the records that had an effect
	removed      rank          // of the last removal, under sequence.field

	arena  []byte // ranks and copied values; only appended to until the next Load
	row    []byte
	memory []byte
}

// NewFolder returns a Folder that holds an Absent key.
func (e *Engine) NewFolder() *Folder {
	f := &Folder{
		engine:       e,
		values:       make([][]byte, len(e.columns)),
		accumulators: make([]accumulator, len(e.columns)),
		columnRanks:  make([]rank, len(e.columns)),
		groupRanks:   make([]rank, len(e.config.Groups)),
	}
	for _, i := range e.combined {
		f.accumulators[i] = newAccumulator(&e.columns[i])
	}
	return f
}

// Load starts on a key. The bytes of s must not change until the next Load.
func (f *Folder) Load(s State) error {
	f.arena = f.arena[:0]
	f.empty()
	if err := f.restore(s); err != nil {
		f.empty()
		return fmt.Errorf("the key's stored state is malformed: %w", err)
	}
	return nil
}

func (f *Folder) empty() {
	f.status, f.highest, f.removed = Absent, nil, nil
	clear(f.values)
	clear(f.columnRanks)
	clear(f.groupRanks)
	f.resetAccumulators()
}

func (f *Folder) resetAccumulators() {
	for _, i := range f.engine.combined {
		f.accumulators[i].reset(f.values[i])
	}
}

func (f *Folder) settle() {
	for _, i := range f.engine.combined {
		f.values[i] = f.accumulators[i].value()
	}
}

// Status returns the key's status after the records so far.
func (f *Folder) Status() Status { return f.status }

// State returns what to store for the key. It is valid until the next call on f.
func (f *Folder) State() (State, error) {
	s := State{Status: f.status}
	if f.status == Absent {
		return s, nil
	}
	f.settle()
	if f.status == Live {
		for i := range f.engine.columns {
			if c := &f.engine.columns[i]; c.typ.NotNull && f.values[i] == nil {
				return State{}, c.blame(errors.New("it is NOT NULL, but the merge would leave it null"))
			}
		}
		if f.row = cell.Join(f.row[:0], f.engine.fields, f.values); len(f.row) > row.SizeMax {
			return State{}, f.largestColumn().blame(errTooLarge)
		}
		s.Row = f.row
	}
	if s.Memory = f.remember(); len(s.Memory) > row.SizeMax {
		return State{}, errMemoryTooLarge
	}
	return s, nil
}

func (f *Folder) largestColumn() *column {
	largest := 0
	for i, value := range f.values {
		if len(value) > len(f.values[largest]) {
			largest = i
		}
	}
	return &f.engine.columns[largest]
}

// blame names the column in an error, which may be nil.
func (c *column) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("column %q: %w", c.name, err)
}
