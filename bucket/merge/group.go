package merge

import "github.com/tarnstore/tarn/log/row"

// silent reports whether a record has nothing to say about a group: its version is all null.
func silent(g *Group, values [][]byte) bool {
	for _, i := range g.Version {
		if values[i] != nil {
			return false
		}
	}
	return true
}

// advance takes a record's version for a group, unless the stored one is newer.
func (f *Folder) advance(g int, r *record, at rank) (fresh bool) {
	if at.below(f.groupRanks[g]) {
		return false
	}
	f.groupRanks[g] = at
	for _, i := range f.engine.config.Groups[g].Version {
		f.values[i] = r.values[i]
	}
	return true
}

func (f *Folder) addToGroups(r *record) error {
	for g := range f.engine.config.Groups {
		group := &f.engine.config.Groups[g]
		at := f.versionRank(group, r.values, r.rank)
		if at == nil {
			continue
		}
		fresh := f.advance(g, r, at)
		for _, i := range group.Members {
			if err := f.addToMember(i, r, at, fresh); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *Folder) addToMember(i int, r *record, at rank, fresh bool) error {
	switch c := &f.engine.columns[i]; {
	case c.Function == "":
		if fresh {
			f.values[i] = r.values[i]
		}
	case c.Function.picks() && !f.engine.Sequenced():
		if fresh {
			f.pick(i, r.values[i], lowest)
		} else {
			f.pickStale(i, r.values[i])
		}
	default:
		// As in Paimon, a stale add to a collect that retracts still goes at the end.
		appends := c.Function == Collect && !c.IgnoreRetract && !r.late
		return f.addToColumn(i, r.values[i], at, !fresh && !appends)
	}
	return nil
}

func (f *Folder) retractGroups(r *record) error {
	if r.op == row.Delete && f.removeByGroup(r) {
		return nil
	}
	for g := range f.engine.config.Groups {
		group := &f.engine.config.Groups[g]
		at := f.versionRank(group, r.values, r.rank)
		if at == nil {
			continue
		}
		if err := f.engine.checkRetractable(r.op, group.Members); err != nil {
			return err
		}
		fresh := f.advance(g, r, at)
		for _, i := range group.Members {
			if err := f.retractMember(i, r, at, fresh); err != nil {
				return err
			}
		}
		if f.highest = f.highest.atLeast(r.rank); f.status != Live {
			f.status = Hidden
		}
	}
	return nil
}

// removeByGroup applies a -D as a removal if it is fresh for a group that removes rows.
func (f *Folder) removeByGroup(r *record) bool {
	for g := range f.engine.config.Groups {
		group := &f.engine.config.Groups[g]
		if !group.Removes {
			continue
		}
		if at := f.versionRank(group, r.values, r.rank); at != nil && !at.below(f.groupRanks[g]) {
			f.removeBy(r)
			return true
		}
	}
	return false
}

func (f *Folder) retractMember(i int, r *record, at rank, fresh bool) error {
	switch {
	case f.engine.columns[i].Function == "":
		if fresh {
			f.values[i] = nil
		}
		return nil
	case !f.engine.Sequenced():
		at = lowest
	case !r.late: // a function retracts however stale the version is
		at = at.atLeast(f.columnRanks[i])
	}
	return f.retract(i, r.values[i], at)
}
