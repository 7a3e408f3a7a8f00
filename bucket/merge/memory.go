package merge

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

const memoryVersion = 1

// The tags of Memory's entries.
const (
	tagHidden byte = iota + 1
	tagRemoved
	tagHighest
	tagGroup
	tagColumn
)

// remember encodes what the settled values do not imply.
func (f *Folder) remember() []byte {
	e := f.engine
	f.memory = append(f.memory[:0], memoryVersion)
	if f.status == Hidden {
		f.row = cell.Join(f.row[:0], e.hiddenFields, f.values)
		f.writeEntry(tagHidden, 0, f.row)
	}
	f.writeUnlessImplied(tagRemoved, 0, f.removed, nil)
	if f.status == Tombstone {
		return f.memory
	}
	arenaSize := len(f.arena)
	f.writeUnlessImplied(tagHighest, 0, f.highest, f.sequenceRank(f.values))
	for g := range e.config.Groups {
		f.writeUnlessImplied(tagGroup, g, f.groupRanks[g], f.versionRank(&e.config.Groups[g], f.values, f.highest))
	}
	f.arena = f.arena[:arenaSize] // the implied ranks were only for comparing
	for _, i := range e.picked {
		if e.remembersRank(i) {
			f.writeUnlessImplied(tagColumn, e.fields[i].ID, f.columnRanks[i], f.impliedRank(i))
		}
	}
	if len(f.memory) == 1 {
		return nil
	}
	return f.memory
}

// remembersRank reports whether the rank that set a column can matter. When all records rank
// the same, it only tells a first_value of null from one that has had no input.
func (e *Engine) remembersRank(i int) bool {
	function := e.columns[i].Function
	return function == FirstValue || function.picks() && e.Sequenced()
}

func (f *Folder) writeUnlessImplied(tag byte, subject int, actual, implied rank) {
	if !bytes.Equal(actual, implied) {
		f.writeEntry(tag, subject, actual)
	}
}

func (f *Folder) writeEntry(tag byte, subject int, content []byte) {
	if len(f.memory) > row.SizeMax { // State refuses it already
		return
	}
	f.memory = appendEntry(f.memory, tag, subject, content)
}

func appendEntry(dst []byte, tag byte, subject int, content []byte) []byte {
	dst = binary.AppendUvarint(append(dst, tag), uint64(subject))
	return append(binary.AppendUvarint(dst, uint64(len(content))), content...)
}

// restore reverses State, on an empty folder.
func (f *Folder) restore(s State) error {
	var memory entries
	if len(s.Memory) > 0 {
		if s.Memory[0] != memoryVersion {
			return fmt.Errorf("its memory has version %d, and this release of Tarn reads version %d", s.Memory[0], memoryVersion)
		}
		if memory = s.Memory[1:]; len(memory) == 0 {
			return errors.New("its memory has no entries")
		}
	}
	if err := f.restoreValues(s, &memory); err != nil {
		return err
	}
	if f.status = s.Status; f.status != Absent && f.engine.Sequenced() {
		f.removed = memory.take(tagRemoved, 0, nil)
	}
	switch f.status {
	case Tombstone:
		if f.highest = f.removed; len(f.removed) == 0 {
			return errors.New("it is a tombstone without a sequence value")
		}
	case Live, Hidden:
		f.restoreRanks(&memory)
	}
	if len(memory) > 0 {
		return fmt.Errorf("its memory has an entry with tag %d that is cut off or out of place", memory[0])
	}
	if len(f.highest) == 0 && f.status != Absent || f.highest.below(f.removed) {
		return errors.New("its highest sequence value is missing, or below that of its removal")
	}
	return nil
}

func (f *Folder) restoreValues(s State, memory *entries) error {
	schema, fields, data := f.engine.schema, f.engine.fields, s.Row
	switch {
	case s.Status > Hidden || s.Status == Hidden && f.engine.hiddenSchema == nil:
		return fmt.Errorf("no key of this table can have the status %d", s.Status)
	case s.Status == Hidden:
		schema, fields, data = f.engine.hiddenSchema, f.engine.hiddenFields, memory.take(tagHidden, 0, nil)
	case s.Status != Live:
		return nil
	}
	if _, rest, err := schema.Next(data); err != nil {
		return err
	} else if len(rest) > 0 {
		return fmt.Errorf("%d bytes are left over after its row", len(rest))
	}
	f.values, _ = cell.Split(f.values[:0], fields, data)
	f.resetAccumulators()
	return nil
}

func (f *Folder) restoreRanks(memory *entries) {
	e := f.engine
	if f.highest = f.sequenceRank(f.values); e.Sequenced() {
		f.highest = memory.take(tagHighest, 0, f.highest)
	}
	for g := range e.config.Groups {
		f.groupRanks[g] = memory.take(tagGroup, g, f.versionRank(&e.config.Groups[g], f.values, f.highest))
	}
	for _, i := range e.picked {
		if f.columnRanks[i] = f.impliedRank(i); e.remembersRank(i) {
			f.columnRanks[i] = memory.take(tagColumn, e.fields[i].ID, f.columnRanks[i])
		}
		if f.values[i] == nil && e.columns[i].Function == FirstNonNullValue {
			f.columnRanks[i] = nil // an added column may have had another function at first
		}
	}
}

// entries is the unread part of a Memory.
type entries []byte

// take reads the next entry if it is whole and has this tag and subject, and otherwise returns
// implied. Entries are asked for in their stored order, so a bad one is left over at the end.
func (m *entries) take(tag byte, subject int, implied []byte) []byte {
	data := *m
	if len(data) == 0 || data[0] != tag {
		return implied
	}
	stored, n := binary.Uvarint(data[1:])
	if n <= 0 || stored != uint64(subject) {
		return implied
	}
	data = data[1+n:]
	size, n := binary.Uvarint(data)
	if n <= 0 || size > uint64(len(data)-n) {
		return implied
	}
	data = data[n:]
	*m = data[size:]
	return data[:size]
}
