package node_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/client"
)

// The steps that change rows without going through the merge engine.

// drawFilter gives a WHERE clause, or none, and the same test in Go.
func (tr *trial) drawFilter() (string, func(fields) bool) {
	c := oneOf(tr.dice, tr.model.columns...)
	switch {
	case tr.oneIn(8):
		return "", everyRow
	case !c.identifies && tr.oneIn(2):
		return " WHERE " + c.name + " IS NULL", func(values fields) bool { return values[c.name] == nil }
	}
	c = oneOf(tr.dice, tr.model.key...)
	v := tr.drawValue(c)
	return fmt.Sprintf(" WHERE %s = %s", c.name, c.literal(v)), func(values fields) bool { return equalInSQL(values[c.name], v) }
}

// equalInSQL does not tell -0 from 0, as keys do.
func equalInSQL(a, b any) bool { return sameValue(a, b) || a == 0.0 && b == 0.0 }

// edit runs an UPDATE or DELETE, and reports whether the table is one that takes them.
func (tr *trial) edit(sql string) bool {
	if tr.model.engine != "first-row" {
		tr.exec(sql)
		return true
	}
	tr.note("%s", sql)
	if _, err := tr.client.Exec(tr.ctx, sql); !errors.Is(err, client.ErrInvalid) {
		tr.t.Fatalf("a first-row table answered %v, want a refusal", err)
	}
	return false
}

func (tr *trial) deleteRows() {
	where, matches := tr.drawFilter()
	if tr.edit("DELETE FROM " + tr.name + where) {
		for key := range tr.model.rows(matches) {
			s := tr.model.keys[key]
			tr.model.overwrite(key, tr.model.removed(s, s.values))
		}
	}
}

func (tr *trial) dropPartition() {
	m := tr.model
	if len(m.partition) == 0 {
		return
	}
	partition, terms := fields{}, []string{}
	for _, c := range m.partition {
		partition[c.name] = tr.drawValue(c)
		terms = append(terms, c.name+" = "+c.literal(partition[c.name]))
	}
	tr.exec(fmt.Sprintf("ALTER TABLE %s DROP IF EXISTS PARTITION (%s)", tr.name, strings.Join(terms, ", ")))
	for key, s := range m.keys {
		switch {
		case !hasValues(s.values, partition, equalInSQL):
		case s.live:
			m.overwrite(key, keyState{})
		default:
			delete(m.keys, key)
		}
	}
}

func (tr *trial) updateRows() {
	m := tr.model
	c := oneOf(tr.dice, m.columns...)
	if c.identifies || c == m.opColumn {
		return
	}
	var v any
	if slices.Contains(orderedTypes, c.valueType) {
		v = tr.drawValue(c)
	}
	where, matches := tr.drawFilter()
	if tr.edit(fmt.Sprintf("UPDATE %s SET %s = %s%s", tr.name, c.name, c.literal(v), where)) {
		for key := range m.rows(matches) {
			m.overwrite(key, m.assign(m.keys[key], c, v))
		}
	}
}

// assign stores a value, as if the key's newest record had set it. A new sequence value or version
// becomes the stored one, and nothing that the key remembers stays above it.
func (d *modelDefinition) assign(before keyState, c *modelColumn, v any) keyState {
	s := before.clone()
	s.addOp = row.UpdateAfter
	if sameValue(s.values[c.name], v) {
		return s
	}
	s.values[c.name] = v
	if slices.Contains(d.sequence, c) {
		s.highest = valuesOf(s.values, d.sequence)
		s.removedAt = slices.MinFunc([][]any{s.removedAt, s.highest}, d.compareSequences)
	}
	for _, other := range d.columns {
		newest := rank{sequence: s.highest}
		if g := other.group; g != nil {
			newest.version = valuesOf(s.values, g.version)
			if g == c.group || d.compareRanks(newest, s.versions[g]) < 0 {
				s.versions[g] = newest
			}
			newest = s.versions[g]
		}
		if other == c || d.compareRanks(newest, s.setBy[other.name]) < 0 {
			s.setBy[other.name] = newest
		}
	}
	return s
}

// overwrite changes a row that is there.
func (m *modelTable) overwrite(key string, s keyState) {
	before := m.keys[key].row()
	switch {
	case m.logsDifferences():
	case !s.live:
		m.unread[key] = append(m.unread[key], modelRecord{row.Delete, before})
	case m.producer == "input":
		m.unread[key] = append(m.unread[key], modelRecord{row.UpdateBefore, before}, modelRecord{row.UpdateAfter, s.values})
	default:
		m.unread[key] = append(m.unread[key], modelRecord{row.UpdateAfter, s.values})
	}
	m.store(key, s)
}
