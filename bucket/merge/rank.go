package merge

import (
	"bytes"

	"github.com/tarnstore/tarn/log/cell"
)

// rank is a place in the merge order; the package comment has its bytes. An empty rank means
// "none", and is below every other. A rank's bytes never change, so ranks may share them.
type rank []byte

// lowest is the rank of every record of a table without a sequence.field.
var lowest = rank{0}

func (r rank) below(other rank) bool { return bytes.Compare(r, other) < 0 }

func (r rank) atMost(limit rank) rank {
	if limit.below(r) {
		return limit
	}
	return r
}

func (r rank) atLeast(limit rank) rank {
	if r.below(limit) {
		return limit
	}
	return r
}

// sequenceRank returns the rank of a record.
func (f *Folder) sequenceRank(values [][]byte) rank {
	if !f.engine.Sequenced() {
		return lowest
	}
	start := len(f.arena)
	f.writeRank(f.engine.config.Sequence, values, f.engine.config.Descending)
	return f.arena[start:]
}

// versionRank returns a record's rank within a group, or none if it is silent about the group.
func (f *Folder) versionRank(g *Group, values [][]byte, sequence rank) rank {
	if silent(g, values) {
		return nil
	}
	start := len(f.arena)
	f.writeRank(g.Version, values, false)
	f.arena = append(f.arena, sequence...)
	return f.arena[start:]
}

func (f *Folder) writeRank(columns []int, values [][]byte, descending bool) {
	for _, i := range columns {
		if values[i] == nil {
			f.arena = append(f.arena, 0)
			continue
		}
		start := len(f.arena) + 1
		f.arena = cell.AppendOrdered(append(f.arena, 1), &f.engine.columns[i].bare, values[i])
		for at := start; descending && at < len(f.arena); at++ {
			f.arena[at] ^= 0xff
		}
	}
}

// newestRank is the rank that the key's newest record has for a column.
func (f *Folder) newestRank(i int) rank {
	if g := f.engine.columns[i].group; g != noGroup && f.engine.Sequenced() {
		return f.groupRanks[g].atLeast(lowest)
	}
	return f.highest
}

// impliedRank is the rank that set a column, unless Memory says otherwise.
func (f *Folder) impliedRank(i int) rank {
	if f.values[i] == nil {
		return nil
	}
	return f.newestRank(i)
}
