package merge

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tarnstore/tarn/log/cell"
)

// Remove deletes a Live row under any engine, as SQL's DELETE does. Under sequence.field it
// leaves a Tombstone with the key's highest sequence value.
func (f *Folder) Remove() { f.removeAt(f.highest) }

// Replace makes values the Live row as they are, as SQL's UPDATE does. A changed sequence
// column or group version becomes the stored one, even if it is lower, and every changed
// column counts as set by the key's newest record.
func (f *Folder) Replace(values [][]byte) {
	f.settle()
	changed := func(i int) bool { return cell.Compare(f.engine.columns[i].typ, f.values[i], values[i]) != 0 }

	if slices.ContainsFunc(f.engine.config.Sequence, changed) {
		f.highest = f.sequenceRank(values)
		f.removed = f.removed.atMost(f.highest)
	}
	for g := range f.engine.config.Groups {
		group := &f.engine.config.Groups[g]
		newest := f.versionRank(group, values, f.highest)
		if slices.ContainsFunc(group.Version, changed) || slices.ContainsFunc(group.Members, changed) {
			f.groupRanks[g] = newest
		} else {
			f.groupRanks[g] = f.groupRanks[g].atMost(newest)
		}
	}
	for _, i := range f.engine.picked {
		switch {
		case !changed(i):
			f.columnRanks[i] = f.columnRanks[i].atMost(f.newestRank(i))
		case values[i] == nil && f.engine.columns[i].Function == FirstNonNullValue:
			f.columnRanks[i] = nil
		default:
			f.columnRanks[i] = f.newestRank(i)
		}
	}
	for i, value := range values {
		f.values[i] = f.copyValue(value)
	}
	f.resetAccumulators()
}

// copyValue copies a value, which may be part of a row that State returned and will overwrite.
func (f *Folder) copyValue(value []byte) []byte {
	if value == nil {
		return nil
	}
	start := len(f.arena)
	f.arena = append(f.arena, value...)
	return f.arena[start:]
}

// Keep gives some columns of a record the values that leave the key's row as it is there. If the
// key has no row, they stay as they are, which a NOT NULL column cannot.
func (f *Folder) Keep(values [][]byte, columns []int) error {
	for _, i := range columns {
		c := &f.engine.columns[i]
		switch {
		case f.accumulators[i] != nil && c.typ.NotNull:
			return c.blame(fmt.Errorf("the record has no value for it, and %s needs one", c.Function))
		case f.accumulators[i] != nil:
			values[i] = nil
		case f.status == Live:
			values[i] = f.values[i]
		case c.typ.NotNull && !f.sequenceRank(values).below(f.removed):
			return c.blame(errors.New("it is NOT NULL, and the record leaves it unchanged, but the key has no row"))
		}
	}
	return nil
}
