package node_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/client"
)

func (d *modelDefinition) decode(r row.Row) fields {
	values := fields{}
	all := r.Values()
	for _, c := range d.columns {
		i, _ := r.Schema().Index(c.name)
		values[c.name] = all[i]
	}
	return values
}

// expect compares texts by key.
func (tr *trial) expect(what string, got, want map[string]string) {
	tr.t.Helper()
	both := map[string]string{}
	maps.Copy(both, got)
	maps.Copy(both, want)
	var report strings.Builder
	for _, key := range slices.Sorted(maps.Keys(both)) {
		if got[key] != want[key] {
			fmt.Fprintf(&report, "\nkey %s\n got: %s\nwant: %s", key, got[key], want[key])
		}
	}
	if report.Len() > 0 {
		tr.t.Fatalf("%s:%s", what, &report)
	}
}

func (tr *trial) checkRows() {
	want := tr.model.rows(everyRow)
	tr.expect("Scan", tr.scan(client.Range{}), want)
	oneOf(tr.dice, tr.checkGet, tr.checkGetMany, tr.checkRange)()
}

func (tr *trial) scan(within client.Range) map[string]string {
	rows := map[string]string{}
	for r, err := range tr.table.Scan(tr.ctx, within) {
		tr.must(err)
		values := tr.model.decode(r)
		rows[tr.model.keyOf(values)] += tr.model.showRow(values) // so that a repeated key shows
	}
	return rows
}

func (tr *trial) checkGet() {
	key := valuesOf(tr.drawRow(), tr.model.key)
	r, found, err := tr.table.Get(tr.ctx, key...)
	tr.must(err)
	if found != (r.Schema() != nil) {
		tr.t.Fatalf("Get of %s gave %v, with found = %t", showValue(key), r, found)
	}
	tr.checkFound("Get", key, r)
}

func (tr *trial) checkGetMany() {
	var keys [][]any
	for range 6 {
		keys = append(keys, valuesOf(tr.drawRow(), tr.model.key))
	}
	rows, err := tr.table.GetMany(tr.ctx, keys...)
	tr.must(err)
	for i, key := range keys {
		tr.checkFound("GetMany", key, rows[i])
	}
}

func (tr *trial) checkFound(what string, key []any, r row.Row) {
	text, got := showValue(key), map[string]string{}
	if r.Schema() != nil {
		got[text] = tr.model.showRow(tr.model.decode(r))
	}
	tr.expect(what, got, map[string]string{text: tr.model.rows(everyRow)[text]})
}

func (tr *trial) checkRange() {
	m := tr.model
	fixed := tr.IntN(len(m.key) + 1)
	within := client.Range{Prefix: valuesOf(tr.drawRow(), m.key[:fixed]), Partition: fields{}}
	if fixed < len(m.key) {
		within.From = oneOf(tr.dice, nil, tr.drawValue(m.key[fixed]))
		within.To = oneOf(tr.dice, nil, tr.drawValue(m.key[fixed]))
	}
	for _, c := range m.partition {
		// A Range takes a column only once, and no null.
		taken := slices.Contains(m.key[:min(fixed+1, len(m.key))], c)
		if v := tr.drawValue(c); v != nil && !taken && tr.oneIn(2) {
			within.Partition[c.name] = v
		}
	}
	tr.expect(fmt.Sprintf("Scan of %+v", within), tr.scan(within), m.rows(func(values fields) bool {
		key := valuesOf(values, m.key)
		return hasValues(values, within.Partition, sameValue) && sameValue(key[:fixed], within.Prefix) &&
			(within.From == nil || compareValues(key[fixed], within.From) >= 0) &&
			(within.To == nil || compareValues(key[fixed], within.To) < 0)
	}))
}

func hasValues(values, wanted fields, equal func(a, b any) bool) bool {
	for name, v := range wanted {
		if !equal(values[name], v) {
			return false
		}
	}
	return true
}

func (tr *trial) checkRowTotal() {
	var total int
	for _, r := range tr.exec("SHOW BUCKETS FROM " + tr.name).Rows {
		var bucket struct{ Rows int }
		tr.must(r.Scan(&bucket))
		total += bucket.Rows
	}
	if want := len(tr.model.rows(everyRow)); total != want {
		tr.t.Fatalf("SHOW BUCKETS counts %d rows, want %d", total, want)
	}
}
