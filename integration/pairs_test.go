//go:build faults

package integration

import (
	"fmt"
	"strings"
	"testing"
)

// These tests put two features together.

func TestColumnsChangeUnderARunningJob(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 3)
	a.sql(`CREATE STREAM s (k INT, n INT, spare STRING) WITH ('partitions' = '2'); CREATE TABLE totals (k INT PRIMARY KEY, total BIGINT);
		CREATE JOB j WITH ('checkpoint.interval' = '100ms') AS INSERT INTO totals SELECT k, sum(n) FROM s GROUP BY k`)
	changes := []string{
		"ALTER STREAM s ADD COLUMN first STRING FIRST", "ALTER STREAM s DROP COLUMN spare", "ARCHIVE s", "ALTER TABLE totals ADD COLUMN note STRING AFTER k",
		"ALTER STREAM s RENAME COLUMN first TO other", "ALTER TABLE totals DROP COLUMN note",
	}
	for i, change := range changes {
		a.sql("INSERT INTO s (k, n) VALUES (1, 1), (2, 10); %s; INSERT INTO s (k, n) VALUES (1, 1)", change)
		if i%3 == 1 { // its next run plans it against the new columns
			n := a.nodeAt(func() string { return a.awaitJob("j", "running").Node })
			n.Kill()
			n.Start()
			a.WaitHealthy()
		}
	}
	if _, err := a.try("ALTER STREAM s DROP COLUMN n"); err == nil || !strings.Contains(err.Error(), "job j") {
		t.Errorf("dropping a column that the job reads: %v", err)
	}
	a.awaitJob("j", "running")
	a.Until("the totals are right", func() bool {
		return a.Must("sql", "SELECT * FROM totals ORDER BY k", "--format", "csv") == fmt.Sprintf("k,total\n1,%d\n2,%d\n", 2*len(changes), 10*len(changes))
	})
}

func TestABranchOfADynamicTableGrowsApartAndIsPromoted(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 3)
	a.sql(`CREATE TABLE t (k INT PRIMARY KEY, n INT) WITH ('dynamic-bucket.target-row-num' = '10', 'dynamic-bucket.initial-buckets' = '2',
		'merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum')`)
	add := func(name string, from, to int) {
		var rows []string
		for k := from; k < to; k++ {
			rows = append(rows, fmt.Sprintf("(%d, 1)", k))
		}
		a.sql("INSERT INTO %s VALUES %s", name, strings.Join(rows, ", "))
	}
	expect := func(name string, keys, sum int) {
		t.Helper()
		a.expectSame(name, a.sql("SELECT count(*), count(DISTINCT k), sum(n) FROM %s", name), a.sql("SELECT %d, %[1]d, %d", keys, sum))
	}
	add("t", 0, 40)
	a.sql("ALTER TABLE t CREATE BRANCH dev")
	// The same new keys come to each in another order, and so get other buckets.
	add("t", 70, 100)
	add("t", 20, 70)
	add("t@dev", 0, 80)
	expect("t", 100, 120)
	expect("t@dev", 80, 120)
	a.sql("RESTORE TABLE t TO BRANCH dev")
	add("t", 0, 100)
	expect("t", 100, 220)
	a.sql("ALTER TABLE t DROP BRANCH dev; ALTER TABLE t CREATE TAG done")
	expect("t VERSION AS OF 'done'", 100, 220)
}

func TestADatasetIsDroppedAtEachStepOfARound(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 3)
	for _, request := range []string{"/data-", "/manifest-list-", "/snapshot-"} {
		a.createBoth("'archive.interval' = '200ms'")
		arrived, release := a.s3.hold("^PUT default.db/t/.*" + request)
		a.insertBoth(100, 110)
		a.await(request, arrived)
		a.sql("DROP TABLE t; DROP STREAM s")
		a.createBoth("'archive.interval' = '200ms'")
		a.insertBoth(0, 10)
		release()
		a.settled("ARCHIVE t")
		a.expectRange("t VERSION AS OF "+a.sql("ARCHIVE t")[0], 0, 10)
		a.sql("DROP TABLE t; DROP STREAM s")
		a.Until("their files are gone", func() bool { return len(a.s3.files("^default.db/")) == 0 })
	}
}
