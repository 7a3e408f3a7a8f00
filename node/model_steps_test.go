package node_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/client"
)

func (tr *trial) step() {
	switch tr.IntN(26) {
	case 0, 1, 2:
		tr.compact()
	case 3:
		tr.switchProducer()
	case 4:
		tr.writeNullKey()
	case 5, 6:
		tr.updateRows()
	case 7:
		tr.deleteRows()
	case 8:
		tr.dropPartition()
	case 9, 10:
		tr.changeColumns()
	default:
		tr.write()
	}
}

func (tr *trial) drawValue(c *modelColumn) any {
	switch {
	case c.identifies:
		return oneOf(tr.dice, c.domain...)
	case c == tr.model.opColumn && tr.oneIn(40):
		return oneOf[any](tr.dice, nil, "I")
	case c != tr.model.opColumn && tr.oneIn(4):
		return nil
	}
	return c.draw(tr.dice)
}

func (tr *trial) drawRow() fields {
	values := fields{}
	for _, c := range tr.model.columns {
		values[c.name] = tr.drawValue(c)
	}
	return values
}

func (tr *trial) drawBatch() (records []modelRecord) {
	ops := []row.Op{row.Insert, row.UpdateAfter}
	if tr.oneIn(2) { // not always, since many tables refuse them
		ops = append(ops, row.UpdateBefore, row.Delete)
	}
	for range 1 + tr.IntN(oneOf(tr.dice, 2, 6, 12)) {
		records = append(records, modelRecord{oneOf(tr.dice, ops...), tr.drawRow()})
	}
	return records
}

// write takes from the results which rows shared a bucket, and predicts the rest.
func (tr *trial) write() {
	records := tr.drawBatch()
	var changes []any
	for _, r := range records {
		changes = append(changes, client.Change{Op: r.op, Row: r.values})
	}
	results, err := oneOf(tr.dice, tr.writers[:]...).WriteSync(tr.ctx, changes...)
	if !errors.Is(err, client.ErrRefused) {
		tr.must(err)
	}
	tr.note("write")
	batches, outcomes := map[int][]modelRecord{}, map[int][]client.Result{}
	for i, result := range results {
		bucket := result.Partition
		batches[bucket], outcomes[bucket] = append(batches[bucket], records[i]), append(outcomes[bucket], result)
		tr.note("  bucket %d: %s%s", bucket, tr.model.showChange(records[i]), showOutcome(result))
	}
	for _, bucket := range slices.Sorted(maps.Keys(batches)) {
		tr.checkOutcomes(bucket, outcomes[bucket], tr.model.write(batches[bucket]))
	}
}

func showOutcome(result client.Result) string {
	switch {
	case result.AtFault:
		return fmt.Sprintf(" (%v)", result.Err)
	case result.Err != nil:
		return " (not stored)"
	}
	return ""
}

func (tr *trial) checkOutcomes(bucket int, results []client.Result, faults map[int]error) {
	blamed := 0
	for i, result := range results {
		if len(faults) == 0 && result.Err != nil || len(faults) > 0 && !errors.Is(result.Err, client.ErrRefused) {
			tr.t.Fatalf("row %d for bucket %d ended with %v, but the model finds the faults %v", i, bucket, result.Err, faults)
		}
		if result.AtFault {
			blamed++
			if faults[i] == nil {
				tr.t.Fatalf("row %d for bucket %d is blamed, but the model finds the faults %v", i, bucket, faults)
			}
		}
	}
	if len(faults) > 0 && blamed != 1 {
		tr.t.Fatalf("%d rows for bucket %d are blamed, want one of %v", blamed, bucket, faults)
	}
}

func (tr *trial) writeNullKey() {
	good, bad := tr.drawRow(), tr.drawRow()
	bad[oneOf(tr.dice, tr.model.key...).name] = nil
	tr.note("write a null key")
	var refusal *row.ValueError
	if _, err := tr.writers[0].WriteSync(tr.ctx, good, bad); !errors.As(err, &refusal) {
		tr.t.Fatalf("writing a null key gave %v, want a ValueError", err)
	}
}

func (tr *trial) compact() {
	tr.exec("COMPACT TABLE " + tr.name)
	tr.model.endPeriod()
}

// changeColumns moves every column, and turns the names around and back, none of which may change
// what the model sees. Some readers and writers take up the new schema, and the others keep theirs.
func (tr *trial) changeColumns() {
	// A first function would make the spare column refuse retractions.
	if slices.ContainsFunc(tr.model.options, func(o string) bool { return strings.Contains(o, "default-aggregate-function' = 'first") }) {
		return
	}
	var there, back []string
	for i, c := range tr.model.columns {
		if alias := fmt.Sprint("alias", 99-i); !slices.Contains(tr.model.partition, c) {
			there, back = append(there, "RENAME "+c.name+" TO "+alias), append(back, "RENAME "+alias+" TO "+c.name)
		}
	}
	place := oneOf(tr.dice, "FIRST", "AFTER "+oneOf(tr.dice, tr.model.columns...).name)
	tr.exec(fmt.Sprintf("ALTER TABLE %s DROP COLUMN IF EXISTS spare, ADD COLUMN spare STRUCT<n: INT> %s, %s; ALTER TABLE %[1]s %[4]s",
		tr.name, place, strings.Join(there, ", "), strings.Join(back, ", ")))
	var err error
	if tr.oneIn(2) {
		tr.table, err = tr.client.Table(tr.ctx, tr.name)
	} else {
		tr.writers[0], err = tr.client.NewProducer(tr.ctx, tr.name)
	}
	tr.must(err)
}

// switchProducer goes between the two producers whose changelogs replay, so that the whole one must too.
func (tr *trial) switchProducer() {
	m := tr.model
	if !m.logsDifferences() || m.engine == "first-row" || m.deltaCommits {
		return
	}
	m.producer = map[string]string{"lookup": "full-compaction", "full-compaction": "lookup"}[m.producer]
	tr.exec(fmt.Sprintf("ALTER TABLE %s SET ('changelog-producer' = '%s')", tr.name, m.producer))
	m.endPeriod()
	if m.producer == "lookup" {
		// The open period need only be logged before the bucket's next batch, which must not join it.
		tr.write()
		tr.compact()
	}
}
