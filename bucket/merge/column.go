package merge

// addToColumn applies a column's function to an add. The first and last functions go by the
// rank, and the others by whether the input belongs before the stored value.
func (f *Folder) addToColumn(i int, input []byte, at rank, before bool) error {
	switch a := f.accumulators[i]; {
	case a == nil:
		f.pick(i, input, at)
	case input != nil:
		return f.engine.columns[i].blame(a.add(input, before))
	}
	return nil
}

// pick applies a first or last function. Of two equal ranks, the later arrival is the later.
func (f *Folder) pick(i int, input []byte, at rank) {
	function := f.engine.columns[i].Function
	if input == nil && (function == LastNonNullValue || function == FirstNonNullValue) {
		return
	}
	earlier := at.below(f.columnRanks[i])
	if len(f.columnRanks[i]) == 0 || earlier == function.picksFirst() {
		f.values[i], f.columnRanks[i] = input, at
	}
}

// pickStale applies a first or last function with its operands swapped, as a stale add to
// a sequence group does in a table that has no sequence.field to rank it by.
func (f *Folder) pickStale(i int, input []byte) {
	switch f.engine.columns[i].Function {
	case FirstValue:
		f.values[i], f.columnRanks[i] = input, lowest
	case FirstNonNullValue:
		f.values[i] = input
		f.columnRanks[i] = f.impliedRank(i)
	case LastNonNullValue:
		if f.values[i] == nil {
			f.pick(i, input, lowest)
		}
	}
}

// retractColumn applies the function of a column outside any group to a retraction.
func (f *Folder) retractColumn(i int, r *record) error {
	c := &f.engine.columns[i]
	// A late retraction is folded before the stored value, where it meets null. Only a sum or
	// count can carry it forward from there, as a negative amount.
	if r.late && !c.Function.picks() && c.Function != Sum && c.Function != Count {
		return nil
	}
	return f.retract(i, r.values[i], r.rank)
}

// retract applies the rule of a column whose function has one, or is told to ignore retractions.
func (f *Folder) retract(i int, input []byte, at rank) error {
	switch c := &f.engine.columns[i]; {
	case c.IgnoreRetract:
	case c.Function.picks():
		f.pickNull(i, input, at)
	case input != nil:
		return c.blame(f.accumulators[i].(retractor).retract(input))
	}
	return nil
}

// pickNull retracts from a last function: the retraction wins where an add would have.
func (f *Folder) pickNull(i int, input []byte, at rank) {
	if (input != nil || f.engine.columns[i].Function == LastValue) && !at.below(f.columnRanks[i]) {
		f.values[i], f.columnRanks[i] = nil, at
	}
}
