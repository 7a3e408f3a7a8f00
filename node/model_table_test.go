package node_test

import (
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/row"
)

// modelTable is the model of a table and its changelog. It knows nothing of buckets. Its maps
// are by the text of the primary key.
type modelTable struct {
	*modelDefinition
	keys        map[string]keyState
	periodStart map[string]fields // the row that each key had before it was touched in this period
	unread      map[string][]modelRecord
}

func newModelTable(d *modelDefinition) *modelTable {
	return &modelTable{d, map[string]keyState{}, map[string]fields{}, map[string][]modelRecord{}}
}

func (d *modelDefinition) keyOf(values fields) string { return showValue(valuesOf(values, d.key)) }

func (d *modelDefinition) showRow(values fields) string {
	var parts []string
	for _, c := range d.columns {
		v := values[c.name]
		if items, ok := v.([]any); ok && c.isUnordered() {
			v = slices.SortedFunc(slices.Values(items), func(a, b any) int { return strings.Compare(showValue(a), showValue(b)) })
		}
		parts = append(parts, c.name+"="+showValue(v))
	}
	return strings.Join(parts, " ")
}

// rows gives the text of each row that matches.
func (m *modelTable) rows(matches func(fields) bool) map[string]string {
	rows := map[string]string{}
	for key, s := range m.keys {
		if s.live && matches(s.values) {
			rows[key] = m.showRow(s.values)
		}
	}
	return rows
}

func everyRow(fields) bool { return true }

// write stores one bucket's batch, unless it has faults: records, by their place, that cannot be merged.
func (m *modelTable) write(batch []modelRecord) (faults map[int]error) {
	faults = map[int]error{}
	byKey := map[string][]int{}
	batch = slices.Clone(batch)
	for i, r := range batch {
		op, err := m.opOf(r)
		if err != nil {
			faults[i] = err
		} else if !m.ignores(op) {
			batch[i].op = op
			byKey[m.keyOf(r.values)] = append(byKey[m.keyOf(r.values)], i)
		}
	}
	merged, inputs := map[string]keyState{}, map[string][]modelRecord{}
	for key, places := range byKey {
		slices.SortStableFunc(places, func(a, b int) int {
			return m.compareSequences(valuesOf(batch[a].values, m.sequence), valuesOf(batch[b].values, m.sequence))
		})
		s := m.keys[key]
		for _, i := range places {
			r := batch[i]
			if m.engine == "first-row" && m.moved(s.row(), r.values) {
				continue // dropped, whatever its op
			}
			inputs[key] = append(inputs[key], m.asInput(s.row(), r)...)
			next, err := m.merge(s, r)
			if err != nil {
				faults[i] = err
				break
			}
			if next.addOp = s.addOp; !r.op.Retracts() {
				next.addOp = r.op
			}
			s = next
		}
		if !s.live {
			s.addOp = row.Insert
		}
		merged[key] = s
	}
	if len(faults) > 0 {
		return faults
	}
	for key, s := range merged {
		switch m.producer {
		case "input":
			m.unread[key] = append(m.unread[key], inputs[key]...)
		case "none":
			m.unread[key] = append(m.unread[key], m.asUpsert(m.keys[key].row(), s, inputs[key])...)
		}
		m.store(key, s)
	}
	return nil
}

func (d *modelDefinition) opOf(r modelRecord) (row.Op, error) {
	if d.opColumn == nil {
		return r.op, nil
	}
	text, _ := r.values[d.opColumn.name].(string)
	return row.ParseOp(text)
}

func (d *modelDefinition) ignores(op row.Op) bool {
	return d.ignoreDelete && op.Retracts() || d.ignoreUpdateBefore && op == row.UpdateBefore
}

func (m *modelTable) store(key string, s keyState) {
	if _, touched := m.periodStart[key]; !touched {
		m.periodStart[key] = m.keys[key].row()
	}
	m.keys[key] = s
	if m.producer != "full-compaction" {
		m.endPeriod()
	}
}
