package node_test

import (
	"maps"

	"github.com/tarnstore/tarn/log/row"
)

// What the model's changelog producers log.

func (d *modelDefinition) moved(before, after fields) bool {
	return before != nil && after != nil && !sameValue(valuesOf(before, d.partition), valuesOf(after, d.partition))
}

// asInput is what the input producer logs for a record.
func (m *modelTable) asInput(stored fields, r modelRecord) []modelRecord {
	if !m.moved(stored, r.values) {
		return []modelRecord{r}
	}
	if m.engine == "deduplicate" {
		return []modelRecord{{row.Delete, stored}, r}
	}
	r.values = maps.Clone(r.values)
	for _, c := range m.partition {
		r.values[c.name] = stored[c.name]
	}
	return []modelRecord{r}
}

// asUpsert is what the none producer logs for a batch's records of one key.
func (m *modelTable) asUpsert(before fields, after keyState, records []modelRecord) []modelRecord {
	last := modelRecord{after.addOp, after.row()}
	for _, r := range records {
		if !after.live && r.op.Retracts() {
			last = r
		}
	}
	switch {
	case last.values == nil:
		return nil
	case m.moved(before, last.values):
		return []modelRecord{{row.Delete, before}, last}
	}
	return []modelRecord{last}
}

func (d *modelDefinition) logsDifferences() bool {
	return d.producer == "lookup" || d.producer == "full-compaction"
}

func (m *modelTable) endPeriod() {
	if m.logsDifferences() {
		for key, before := range m.periodStart {
			m.unread[key] = append(m.unread[key], m.difference(before, m.keys[key].row())...)
		}
	}
	clear(m.periodStart)
}

func (m *modelTable) difference(before, after fields) []modelRecord {
	switch {
	case before == nil && after == nil:
		return nil
	case before == nil:
		return []modelRecord{{row.Insert, after}}
	case after == nil:
		return []modelRecord{{row.Delete, before}}
	case m.moved(before, after):
		return []modelRecord{{row.Delete, before}, {row.Insert, after}}
	case m.engine == "first-row", m.rowDeduplicate && m.showRow(before) == m.showRow(after):
		return nil
	}
	return []modelRecord{{row.UpdateBefore, before}, {row.UpdateAfter, after}}
}
