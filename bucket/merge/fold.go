package merge

import (
	"fmt"

	"github.com/tarnstore/tarn/log/row"
)

// record is a write on its way through the fold.
type record struct {
	op     row.Op
	values [][]byte
	rank   rank
	late   bool // it ranks below a record that is already folded
}

// Add folds in a record that Resolve has kept. The bytes of its values must not change until
// the next Load. After an error, the folder is only good for Load.
func (f *Folder) Add(op row.Op, values [][]byte) error {
	if op.Retracts() {
		if err := f.engine.checkRetraction(op); err != nil {
			return err
		}
	}
	if len(f.arena) > arenaBytesMax {
		f.arena = nil
	}
	r := record{op: op, values: values, rank: f.sequenceRank(values)}
	if len(r.rank)*len(f.groupRanks) > row.SizeMax { // each group's rank holds a copy
		return errMemoryTooLarge
	}
	if r.rank.below(f.removed) {
		return nil
	}
	r.late = r.rank.below(f.highest)
	switch f.engine.config.Kind {
	case Deduplicate:
		f.deduplicate(&r)
	case FirstRow:
		if f.status != Live {
			f.takeWhole(&r)
		}
	case PartialUpdate:
		return f.partialUpdate(&r)
	case Aggregation:
		return f.aggregate(&r)
	}
	return nil
}

// checkRetraction refuses what no state of the key could accept.
func (e *Engine) checkRetraction(op row.Op) error {
	switch c := &e.config; {
	case c.Kind == FirstRow:
		return fmt.Errorf("a first-row table cannot take a %s record; set 'ignore-delete' = 'true' to drop such records", op)
	case c.Kind == PartialUpdate && !c.RemoveOnDelete && len(c.Groups) == 0:
		return fmt.Errorf("this partial-update table cannot take a %s record; set 'ignore-delete' = 'true' to drop such records, "+
			"or 'partial-update.remove-record-on-delete' = 'true' to have -D remove the row, or declare a sequence-group", op)
	case c.Kind == Aggregation && (op != row.Delete || !c.RemoveOnDelete):
		return e.checkRetractable(op, e.free)
	}
	return nil
}

func (e *Engine) checkRetractable(op row.Op, columns []int) error {
	for _, i := range columns {
		c := &e.columns[i]
		if !c.refuses {
			continue
		}
		remedy := fmt.Sprintf("set 'fields.%s.ignore-retract' = 'true' to keep the column's value", c.name)
		if e.config.RemoveOnDelete { // which rules out ignore-retract
			remedy = "set 'ignore-update-before' = 'true' to drop such records"
		}
		return c.blame(fmt.Errorf("%s cannot retract a %s record; %s", c.Function, op, remedy))
	}
	return nil
}

func (f *Folder) deduplicate(r *record) {
	switch {
	case r.late:
	case r.op.Retracts():
		f.removeAt(r.rank)
	default:
		f.takeWhole(r)
	}
}

func (f *Folder) takeWhole(r *record) {
	copy(f.values, r.values)
	// The row's own rank hides whatever the last removal did.
	f.status, f.highest, f.removed = Live, r.rank, nil
}

func (f *Folder) partialUpdate(r *record) error {
	if r.op.Retracts() {
		if len(f.engine.config.Groups) > 0 {
			return f.retractGroups(r)
		}
		if r.op == row.Delete {
			f.removeBy(r)
		}
		return nil
	}
	for _, i := range f.engine.free {
		f.pick(i, r.values[i], r.rank)
	}
	f.enliven(r)
	return f.addToGroups(r)
}

func (f *Folder) aggregate(r *record) error {
	if r.op == row.Delete && f.engine.config.RemoveOnDelete {
		f.removeBy(r)
		return nil
	}
	for _, i := range f.engine.free {
		var err error
		if r.op.Retracts() {
			err = f.retractColumn(i, r)
		} else {
			err = f.addToColumn(i, r.values[i], r.rank, r.late)
		}
		if err != nil {
			return err
		}
	}
	f.enliven(r)
	return nil
}

// enliven notes that the key has a row, into which r has gone.
func (f *Folder) enliven(r *record) {
	for _, i := range f.engine.config.Keys {
		f.values[i] = r.values[i]
	}
	f.status, f.highest = Live, f.highest.atLeast(r.rank)
}

// removeBy applies a -D that removes rows. A late one leaves the newer row as it is, but
// still hides the older records that are yet to come.
func (f *Folder) removeBy(r *record) {
	if r.late {
		f.removed = r.rank
	} else {
		f.removeAt(r.rank)
	}
}

func (f *Folder) removeAt(at rank) {
	f.empty()
	if f.engine.Sequenced() {
		f.status, f.highest, f.removed = Tombstone, at, at
	}
}
