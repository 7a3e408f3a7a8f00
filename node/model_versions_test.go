package node_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
)

// The steps that archive a table, and read its versions.

// modelVersion is a branch as it was when it was archived.
type modelVersion struct {
	number          int64
	model           *modelTable
	columns         string
	changes, places map[string]string // of its changelog
}

func (m *modelTable) clone() *modelTable {
	return &modelTable{new(*m.modelDefinition), maps.Clone(m.keys), maps.Clone(m.periodStart), map[string][]modelRecord{}}
}

func (tr *trial) archiveStep() {
	switch tr.IntN(12) {
	case 0, 1:
		tr.archive()
	case 2, 3:
		// Enough rounds for runs to be merged.
		for range 2 + tr.IntN(7) {
			tr.step()
			tr.checkNewChanges()
			tr.archive()
		}
	case 4, 5:
		tr.createBranch()
	case 6:
		tr.switchTo(oneOf(tr.dice, tr.branches...))
	case 7, 8:
		tr.restoreVersion()
	default:
		tr.restoreBranch()
	}
	if len(tr.versions) > 0 {
		tr.checkVersion(oneOf(tr.dice, tr.versions...))
	}
}

func (tr *trial) archive() *modelVersion {
	v := &modelVersion{
		model: tr.model.clone(), columns: fmt.Sprint(tr.exec("SELECT * FROM " + tr.name + " LIMIT 0").Schema.Fields()),
		changes: copyOf(tr.changelog.changes), places: copyOf(tr.changelog.places),
	}
	v.number = tr.exec("ARCHIVE " + tr.name).Rows[0].Values()[0].(int64)
	tr.note("  version %d", v.number)
	tr.versions = append(tr.versions, v)
	return v
}

func (tr *trial) checkVersion(v *modelVersion) {
	for terms := range 4 {
		where, matches := tr.drawComparisons(min(terms, 1+tr.IntN(2)))
		result := tr.exec(fmt.Sprintf("SELECT * FROM %s VERSION AS OF %d%s", tr.name, v.number, where))
		if columns := fmt.Sprint(result.Schema.Fields()); columns != v.columns {
			tr.t.Fatalf("version %d has the columns %s, want %s", v.number, columns, v.columns)
		}
		rows := map[string]string{}
		for _, r := range result.Rows {
			values := tr.model.decode(r)
			rows[tr.model.keyOf(values)] += tr.model.showRow(values)
		}
		tr.expect(fmt.Sprint("version ", v.number), rows, v.model.rows(matches))
	}
}

// drawComparisons gives a WHERE clause of the kind that prunes files, and the same test in Go.
func (tr *trial) drawComparisons(count int) (string, func(fields) bool) {
	columns := slices.DeleteFunc(slices.Clone(tr.model.columns), func(c *modelColumn) bool { return !slices.Contains(orderedTypes, c.valueType) })
	var terms []string
	var tests []func(fields) bool
	for range count {
		c, operator := oneOf(tr.dice, columns...), oneOf(tr.dice, "=", "=", "<", "<=", ">", ">=")
		v := tr.drawValue(c)
		terms = append(terms, fmt.Sprint(c.name, " ", operator, " ", c.literal(v)))
		tests = append(tests, func(values fields) bool {
			return v != nil && values[c.name] != nil && strings.Contains(operator, []string{"<", "=", ">"}[1+compareInSQL(values[c.name], v)])
		})
	}
	if count == 0 {
		return "", everyRow
	}
	return " WHERE " + strings.Join(terms, " AND "), func(values fields) bool {
		return !slices.ContainsFunc(tests, func(test func(fields) bool) bool { return !test(values) })
	}
}

func compareInSQL(a, b any) int {
	unsigned := func(v any) any {
		if f, ok := v.(float32); ok {
			v = float64(f)
		}
		if f, ok := v.(float64); ok && f == 0 {
			return math.Abs(f)
		}
		return v
	}
	return compareValues(unsigned(a), unsigned(b))
}

// checkArchive reads the changelog when none of it is hot, and sees that the other branches are as they were left.
func (tr *trial) checkArchive() {
	tr.checkVersion(tr.archive())
	for tr.hotChanges() > 0 {
		time.Sleep(20 * time.Millisecond)
	}
	tr.checkWholeChangelog()
	present := tr.modelBranch
	for _, b := range tr.branches {
		tr.switchTo(b)
		tr.checkRows()
		tr.checkNewChanges()
	}
	tr.switchTo(present)
}

func (tr *trial) hotChanges() (changes int64) {
	results, err := tr.client.Exec(tr.ctx, "SHOW BUCKETS FROM "+tr.name)
	tr.must(err)
	for _, r := range results[0].Rows {
		hot, _ := r.Schema().Index("hot_offset")
		end, _ := r.Schema().Index("end_offset")
		changes += r.Values()[end].(int64) - r.Values()[hot].(int64)
	}
	return changes
}
