package node_test

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/row"
)

// The model's merge engines. They follow docs/merging.md and docs/tables.md, and share no code with bucket/merge.

type modelRecord struct {
	op     row.Op
	values fields
}

// keyState is all that a key remembers. The zero value is a key that was never written.
type keyState struct {
	live      bool
	values    fields
	setBy     map[string]rank // the record that gave a column its value
	versions  map[*modelGroup]rank
	addOp     row.Op // of the last add
	highest   []any  // of the key's sequence values
	removedAt []any  // the sequence value of its last removal
}

// rank is a record's place among those that compete for a column.
type rank struct{ version, sequence []any }

// row is nil if the key has none.
func (s keyState) row() fields {
	if !s.live {
		return nil
	}
	return s.values
}

func (s keyState) clone() keyState {
	s.values, s.setBy, s.versions = copyOf(s.values), copyOf(s.setBy), copyOf(s.versions)
	return s
}

// copyOf is never nil.
func copyOf[K comparable, V any](m map[K]V) map[K]V { return maps.Collect(maps.All(m)) }

// removed keeps only the key's sequence value, and where it was.
func (d *modelDefinition) removed(s keyState, last fields) keyState {
	place := fields{}
	for _, c := range d.partition {
		place[c.name] = last[c.name]
	}
	return keyState{values: place, highest: s.highest, removedAt: s.highest}
}

func valuesOf(values fields, columns []*modelColumn) (tuple []any) {
	for _, c := range columns {
		tuple = append(tuple, values[c.name])
	}
	return tuple
}

func (d *modelDefinition) compareSequences(a, b []any) int {
	return slices.CompareFunc(a, b, func(a, b any) int {
		if d.descending && a != nil && b != nil {
			a, b = b, a
		}
		return compareValues(a, b)
	})
}

func (d *modelDefinition) compareRanks(a, b rank) int {
	return cmp.Or(slices.CompareFunc(a.version, b.version, compareValues), d.compareSequences(a.sequence, b.sequence))
}

// merge returns what a record makes of a key, or why it is refused.
func (d *modelDefinition) merge(before keyState, r modelRecord) (keyState, error) {
	sequence := valuesOf(r.values, d.sequence)
	if r.op.Retracts() && d.refuses(r.op) {
		return before, errRetraction
	}
	if d.compareSequences(sequence, before.removedAt) < 0 {
		return before, nil
	}
	s := before.clone()
	late := d.isLate(s, r)
	if !late {
		s.highest = sequence
	}
	switch {
	case d.removes(s, r) && late: // it leaves the newer row, but hides older records
		before.removedAt = sequence
		return before, nil
	case d.removes(s, r):
		return d.removed(s, r.values), nil
	case d.engine == "first-row" && s.live, d.engine == "deduplicate" && late:
		return before, nil
	case d.engine == "first-row", d.engine == "deduplicate":
		s.live, s.values = true, r.values
		return s, nil
	case d.engine == "partial-update" && r.op.Retracts() && !slices.ContainsFunc(d.groups, r.speaksOf):
		return before, nil
	}
	for _, c := range d.columns {
		var err error
		switch {
		case c.identifies && !before.live:
			s.values[c.name] = r.values[c.name]
		case c.identifies, c.group != nil, d.engine == "partial-update" && r.op.Retracts():
		default:
			err = d.mergeColumn(&s, c, r, rank{sequence: sequence}, late)
		}
		if err != nil {
			return before, err
		}
	}
	for _, g := range d.groups {
		if err := d.mergeGroup(&s, g, r); err != nil {
			return before, err
		}
	}
	s.live = s.live || !r.op.Retracts() || d.engine == "aggregation"
	return s, nil
}

func (d *modelDefinition) isLate(s keyState, r modelRecord) bool {
	return d.compareSequences(valuesOf(r.values, d.sequence), s.highest) < 0
}

// refuses tells which retractions fail even if a removal hides them.
func (d *modelDefinition) refuses(op row.Op) bool {
	if d.engine == "aggregation" && (op == row.UpdateBefore || !d.removeOnDelete) {
		return slices.ContainsFunc(d.columns, func(c *modelColumn) bool { return !c.canRetract() && !c.ignoreRetract })
	}
	return d.engine == "first-row" || d.engine == "partial-update" && len(d.groups) == 0 && !d.removeOnDelete
}

func (d *modelDefinition) removes(s keyState, r modelRecord) bool {
	if d.engine == "deduplicate" {
		return r.op.Retracts()
	}
	return r.op == row.Delete && (d.removeOnDelete || slices.ContainsFunc(d.groups, func(g *modelGroup) bool {
		return g.removesRow && r.speaksOf(g) && !d.isStale(s, g, r)
	}))
}

// speaksOf is false for a group whose version the record leaves null.
func (r modelRecord) speaksOf(g *modelGroup) bool {
	return slices.ContainsFunc(g.version, func(c *modelColumn) bool { return r.values[c.name] != nil })
}

func (d *modelDefinition) rankIn(g *modelGroup, r modelRecord) rank {
	return rank{valuesOf(r.values, g.version), valuesOf(r.values, d.sequence)}
}

func (d *modelDefinition) isStale(s keyState, g *modelGroup, r modelRecord) bool {
	return d.compareRanks(d.rankIn(g, r), s.versions[g]) < 0
}

func (d *modelDefinition) mergeGroup(s *keyState, g *modelGroup, r modelRecord) error {
	if !r.speaksOf(g) {
		return nil
	}
	at, stale := d.rankIn(g, r), d.isStale(*s, g, r)
	for _, c := range slices.Concat(g.version, g.members) {
		switch {
		case c.function != "":
			if err := d.mergeColumn(s, c, r, at, stale); err != nil {
				return err
			}
		case stale:
		case r.op.Retracts() && slices.Contains(g.members, c):
			s.values[c.name] = nil
		default:
			s.values[c.name] = r.values[c.name]
		}
	}
	if !stale {
		s.versions[g] = at
	}
	return nil
}

// mergeColumn applies a column's function. A record is behind if it is late, or in a group, stale.
func (d *modelDefinition) mergeColumn(s *keyState, c *modelColumn, r modelRecord, at rank, behind bool) (err error) {
	stored, input := s.values[c.name], r.values[c.name]
	if c.function == "count" && input != nil {
		input = int64(1)
	}
	switch {
	case r.op.Retracts() && c.ignoreRetract:
	case r.op.Retracts() && !c.canRetract():
		return errRetraction
	case strings.HasPrefix(c.function, "first_"):
		d.keepFirst(s, c, input, at, behind)
	case strings.HasPrefix(c.function, "last_"):
		d.keepLast(s, c, r, at, behind)
	case r.op.Retracts() && behind && c.group == nil && !c.isTotal():
	case r.op.Retracts():
		s.values[c.name], err = c.retract(stored, input)
	// In a group, a collect that retracts appends a stale add, unless that is also late.
	case behind && (c.function != "collect" || c.ignoreRetract || d.isLate(*s, r)):
		s.values[c.name], err = c.addBefore(stored, input)
	default:
		s.values[c.name], err = c.add(stored, input)
	}
	return err
}

// keepFirst goes by rank under sequence.field. Without it a stale add replaces the value, even with null.
func (d *modelDefinition) keepFirst(s *keyState, c *modelColumn, input any, at rank, behind bool) {
	holder, held := s.setBy[c.name]
	wins := !held || d.compareRanks(at, holder) < 0
	if c.function != "first_value" {
		wins = input != nil && (wins || s.values[c.name] == nil)
	}
	if wins || behind && len(d.sequence) == 0 {
		s.values[c.name], s.setBy[c.name] = input, at
	}
}

// keepLast goes by rank in the same way. A retraction that is stale, but not late, still clears the value.
func (d *modelDefinition) keepLast(s *keyState, c *modelColumn, r modelRecord, at rank, behind bool) {
	input := r.values[c.name]
	if input == nil && c.function != "last_value" {
		return
	}
	wins := d.compareRanks(at, s.setBy[c.name]) >= 0
	if len(d.sequence) == 0 {
		wins = !behind || s.values[c.name] == nil && c.function != "last_value"
	}
	if wins {
		s.values[c.name], s.setBy[c.name] = input, at
	}
	if r.op.Retracts() && (wins || !d.isLate(*s, r)) {
		s.values[c.name] = nil
	}
}
