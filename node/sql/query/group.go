package query

import (
	"bytes"
	"encoding/binary"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/node/sql/eval"
)

// groupBytes is the size of a group, in a slice that may be half empty.
const groupBytes = 2 * 48

type group struct {
	keys   []byte // the values of its first row, encoded
	states []eval.State
}

// A groupTable holds the groups of a grouping, in the order in which they first appeared.
type groupTable struct {
	*grouping
	meter
	groups    []group
	positions map[string]int // in groups, by appendKeys
	inputSeen *keySet        // for DISTINCT aggregates: a group, an aggregate and a value
	key       []byte
}

func newGroupTable(g *grouping, budget Budget) *groupTable {
	t := &groupTable{
		grouping:  g,
		meter:     meter{budget: budget, operator: "GROUP BY", remedy: "narrow the WHERE clause, or group by fewer values"},
		positions: map[string]int{},
		inputSeen: newKeySet(budget, "an aggregate function with DISTINCT", "narrow the WHERE clause"),
	}
	if len(g.keys) == 0 { // there is one group, even of no rows
		t.groups = []group{{states: make([]eval.State, len(g.aggregates))}}
	}
	return t
}

func (t *groupTable) count() int { return len(t.groups) }

func (t *groupTable) add(r *eval.Row) error {
	position, err := t.find(r)
	if err != nil {
		return err
	}
	for i := range t.aggregates {
		if err := t.accumulate(position, i, r); err != nil {
			return err
		}
	}
	return nil
}

// find returns the position of r's group, which it opens if need be.
func (t *groupTable) find(r *eval.Row) (_ int, err error) {
	if len(t.keys) == 0 {
		return 0, nil
	}
	if t.key, err = appendKeys(t.key[:0], t.keys, r); err != nil {
		return 0, err
	}
	if position, found := t.positions[string(t.key)]; found {
		return position, nil
	}
	identity := string(t.key)
	if t.key, err = appendRow(t.key[:0], t.keys, nil, r); err != nil {
		return 0, err
	}
	if err := t.grow(len(identity) + keyOverheadBytes + len(t.key) + groupBytes + len(t.aggregates)*eval.StateBytes); err != nil {
		return 0, err
	}
	t.positions[identity] = len(t.groups)
	t.groups = append(t.groups, group{keys: bytes.Clone(t.key), states: make([]eval.State, len(t.aggregates))})
	return len(t.groups) - 1, nil
}

func (t *groupTable) accumulate(position, i int, r *eval.Row) error {
	v, err := t.inputs[i].Eval(r)
	if err != nil || v.IsNull() {
		return err
	}
	if t.aggregates[i].Distinct {
		t.key = binary.AppendUvarint(t.key[:0], uint64(position*len(t.aggregates)+i))
		if t.key, err = t.inputs[i].AppendKey(t.key, r); err != nil {
			return err
		}
		if isNew, err := t.inputSeen.add(t.key); !isNew {
			return err
		}
	}
	grown, err := t.aggregates[i].Add(&t.groups[position].states[i], v)
	if err != nil {
		return err
	}
	return t.grow(grown)
}

// appendCells appends a group's keys, and then the results of its aggregates.
func (t *groupTable) appendCells(cells [][]byte, position int) ([][]byte, error) {
	g := t.groups[position]
	for _, key := range t.keys {
		var value []byte
		value, g.keys = cell.Cut(&key.Type, g.keys)
		cells = append(cells, value)
	}
	for i, aggregate := range t.aggregates {
		value, err := aggregate.Result(&g.states[i])
		if err != nil {
			return nil, err
		}
		cells = append(cells, value)
	}
	return cells, nil
}
