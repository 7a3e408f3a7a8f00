package node_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/row"
)

// The steps that branch and restore a table.

const branchesMax = 3

// modelBranch is one branch of a trial's table.
type modelBranch struct {
	name, label string // the whole name, and the part after @
	model       *modelTable
	versions    []*modelVersion

	changelog changelogReader
	latecomer *changelogReader // began with the rows at some step
}

func (tr *trial) switchTo(b *modelBranch) {
	if b != tr.modelBranch {
		tr.checkThoseWhoJoined()
		tr.note("-- on to %s", b.name)
		tr.modelBranch = b
		tr.open()
	}
}

// createBranch goes on on the new branch, and may drop the one that it came from.
func (tr *trial) createBranch() {
	label := fmt.Sprint("b", len(tr.journal))
	b := &modelBranch{name: tr.branches[0].name + "@" + label, label: label}
	from, origin := &modelVersion{model: tr.model, changes: tr.changelog.changes, places: tr.changelog.places}, ""
	if tr.oneIn(8) {
		from, origin = &modelVersion{model: newModelTable(tr.model.modelDefinition)}, " EMPTY"
	} else if len(tr.versions) > 0 && tr.oneIn(2) {
		from = oneOf(tr.dice, tr.versions...)
		origin, b.versions = fmt.Sprint(" AS OF VERSION ", from.number), []*modelVersion{from}
	}
	tr.exec(fmt.Sprintf("ALTER TABLE %s CREATE BRANCH %s%s", tr.name, label, origin))
	b.model = from.model.clone()
	b.model.producer = tr.model.producer
	tr.switchTo(b)
	if b.model.producer != from.model.producer {
		tr.compact() // a period that the version has open would otherwise end at any moment
	}
	tr.checkChanges(copyOf(from.changes))
	inherited := copyOf(tr.changelog.places)
	maps.DeleteFunc(inherited, func(place, _ string) bool { return from.places[place] == "" })
	tr.expect("the offsets and times that the branch inherits", inherited, from.places)

	if len(tr.branches) == branchesMax {
		i := 1 + tr.IntN(branchesMax-1)
		tr.exec(fmt.Sprintf("ALTER TABLE %s DROP BRANCH %s", tr.name, tr.branches[i].label))
		tr.branches = slices.Delete(tr.branches, i, i+1)
	}
	tr.branches = append(tr.branches, b)
}

func (tr *trial) restoreVersion() {
	if len(tr.versions) > 0 {
		v := oneOf(tr.dice, tr.versions...)
		tr.exec(fmt.Sprintf("RESTORE TABLE %s TO VERSION AS OF %d", tr.name, v.number))
		tr.restored(v.model)
	}
}

// restoreBranch first has both sides write, so that they give new keys to different buckets.
func (tr *trial) restoreBranch() {
	target, source := oneOf(tr.dice, tr.branches...), oneOf(tr.dice, tr.branches...)
	if target == source {
		return
	}
	for _, b := range []*modelBranch{source, target} {
		tr.switchTo(b)
		tr.write()
		tr.checkNewChanges()
	}
	sql := fmt.Sprintf("RESTORE TABLE %s TO BRANCH %s", target.name, source.label)
	tr.note("%s", sql)
	_, err := tr.client.Exec(tr.ctx, sql)
	if err != nil && strings.Contains(err.Error(), `each has another column named "spare"`) {
		tr.exec("ALTER TABLE " + target.name + " DROP COLUMN spare; " + sql)
	} else {
		tr.must(err)
	}
	tr.restored(source.model)
}

func (tr *trial) restored(source *modelTable) {
	m := tr.model
	m.restore(source)
	// Rows that are the same to the model can differ in their order of elements, and are then logged.
	if slices.ContainsFunc(m.columns, func(c *modelColumn) bool { return c.isUnordered() || c.valueType == mapType }) {
		tr.compact()
		clear(m.unread)
		tr.catchUp(&tr.changelog)
	}
}

// restore gives every key its state in another table, and logs the rows that differ.
func (m *modelTable) restore(source *modelTable) {
	both := copyOf(m.keys)
	maps.Copy(both, source.keys)
	for key := range both {
		s := source.keys[key]
		before, after := m.keys[key].row(), s.row()
		switch {
		case before == nil && after == nil, before != nil && after != nil && m.showRow(before) == m.showRow(after):
			m.keys[key] = s
		case before != nil && after != nil && (m.engine == "first-row" || m.moved(before, after) && !m.logsDifferences()):
			m.unread[key], m.keys[key] = append(m.unread[key], modelRecord{row.Delete, before}, modelRecord{row.Insert, after}), s
		case before == nil && !m.logsDifferences():
			m.unread[key], m.keys[key] = append(m.unread[key], modelRecord{row.Insert, after}), s
		default:
			m.overwrite(key, s)
		}
	}
}
