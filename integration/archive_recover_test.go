package integration

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tarnstore/tarn/rpc/client"
)

func (a *archiving) writeOnce(name string, rows int) {
	a.Helper()
	csv := "k,n\n"
	for n := range rows {
		csv += fmt.Sprintf("%d,%[1]d\n", n)
	}
	a.expect(a.Run(csv, "write", name, "--format", "csv", "--idempotency-key", "load"), 0)
}

func TestRecoveryAfterTheLossOfAllNodes(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 3)
	a.createBoth(onRequest)
	a.sql(`CREATE DATABASE other; CREATE STREAM other.never (n INT); CREATE STREAM dropped (n INT); ARCHIVE dropped; DROP STREAM dropped;
		CREATE TABLE d (k INT, n INT, note STRING, PRIMARY KEY (k))
			WITH ('bucket' = '-1', 'dynamic-bucket.target-row-num' = '5', 'sequence.field' = 'n')`)
	a.writeOnce("s", 20)
	a.writeOnce("t", 20)
	a.insert("d", 0, 40)
	a.sql(`DELETE FROM d WHERE k >= 30;
		ALTER STREAM s CREATE TAG v1; ALTER TABLE t CREATE TAG v1; ALTER STREAM s CREATE BRANCH b; ALTER TABLE t CREATE BRANCH b;
		ALTER STREAM s ADD COLUMN note STRING; ALTER TABLE t@b ADD COLUMN note STRING; ALTER TABLE d ALTER COLUMN n TYPE BIGINT;
		ALTER TABLE d RENAME COLUMN note TO remark`)
	a.insert("s@b", 20, 25)
	a.insert("t@b", 20, 25)
	a.sql("ARCHIVE s; ARCHIVE t; ARCHIVE d; ARCHIVE s@b; ARCHIVE t@b")
	shown := func() (rows []string) {
		for _, name := range []string{"STREAM s", "TABLE t", "TABLE d", "STREAM s@b", "TABLE t@b"} {
			_, short, _ := strings.Cut(name, " ")
			rows = slices.Concat(rows, a.sql("SHOW CREATE %s", name), a.sql("SHOW VERSIONS FROM %s", short), a.sql("SHOW TAGS FROM %s", short),
				a.sql("SELECT * FROM %s ORDER BY k", short), describeRecords(a.records(short)))
		}
		return slices.Concat(rows, a.sql("SHOW DATABASES"), a.sql("SHOW BRANCHES FROM t"), a.sql("SELECT * FROM t VERSION AS OF 'v1' ORDER BY k"))
	}
	before, position := shown(), a.position("s", 5)
	a.writeOnce("s", 30) // the rest is never archived
	a.writeOnce("t", 30)

	a = a.recovered()
	a.expectSame("after the recovery", shown(), before)
	for _, line := range []string{"stream s: version 2", "with 20 rows", "table t@b: version", "with 25 rows", "with 30 rows", "other.never: "} {
		if log := a.Nodes[0].Log(); !strings.Contains(log, line) || strings.Contains(log, "stream dropped") {
			t.Errorf("the report lacks %q, or has a dropped stream:\n%s", line, log)
		}
	}
	if _, err := a.sdk.Subscribe(t.Context(), "s", client.FromPosition(position)); !errors.Is(err, client.ErrOutOfRange) {
		t.Errorf("a position of the lost cluster gave %v", err)
	}
	for _, name := range []string{"s", "t"} {
		a.writeOnce(name, 40)
		a.expectRange(name, 0, 40)
	}
	// Older rows stay behind their tombstones, and newer ones find their keys in any bucket.
	a.sql("INSERT INTO d VALUES (30, 1, 'x'), (39, 38, NULL)")
	a.expectRange("d", 0, 30)
	var moves []string
	for k := range 30 {
		moves = append(moves, fmt.Sprintf("(%d, %d, 'p%d')", k, 100+k, k%2))
	}
	a.sql("INSERT INTO d VALUES %s", strings.Join(moves, ", "))
	a.expectRange("d", 100, 130)

	a.AddNode()
	a.WaitHealthy()
	a.sql("ARCHIVE s; ARCHIVE t; ARCHIVE d")
	a = a.recovered()
	a.writeOnce("t", 40)
	a.expectRange("s", 0, 40)
	a.expectRange("t", 0, 40)
	a.expectRange("d", 100, 130)
}

// A version that had rows without their producers would let a rerun store them again.
func TestRowsAreNotArchivedWithoutTheirProducers(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 1)
	a.createBoth(onRequest)
	a.s3.refuse("^PUT .*/producers-")
	for _, name := range []string{"s", "t"} {
		a.writeOnce(name, 10)
		a.expect(a.Run("", "sql", "ARCHIVE "+name), 1, "producers-")
	}
	a.s3.restore()
	a.sql("ARCHIVE s; ARCHIVE t")
	a = a.recovered()
	for _, name := range []string{"s", "t"} {
		a.writeOnce(name, 10)
		a.expectRange(name, 0, 10)
	}
}

func TestAClusterThatWasRecoveredFromIsFenced(t *testing.T) {
	t.Parallel()
	old := startArchiving(t, 1)
	old.createBoth(unaided + ", " + forgetful)
	old.insertBoth(0, 10)
	old.sql("ARCHIVE s; ARCHIVE t")
	// It is about to publish a version when the other takes over.
	arrived, release := old.s3.hold("^PUT .*/s/snapshot/snapshot-")
	old.insert("s", 100, 110)
	old.await("the snapshot", arrived)
	heir := startOn(t, old.s3, 1, "--recover")
	release()
	heir.insertBoth(10, 20)
	heir.sql("ARCHIVE s; ARCHIVE t")

	old.awaitProblem("another cluster")
	heir.Nodes[0].Kill()
	old.s3.disturb(func(request string, _ func()) bool {
		if !strings.HasPrefix(request, "GET") && !strings.HasPrefix(request, "HEAD") && !strings.HasPrefix(request, "LIST") {
			t.Errorf("the fenced cluster sent %s", request)
		}
		return true
	})
	for _, sql := range []string{
		"INSERT INTO s VALUES (1, 1)", "INSERT INTO t VALUES (1, 1)", "DELETE FROM t WHERE k = 1", "ARCHIVE s", "ALTER TABLE t CREATE TAG v",
	} {
		old.expect(old.Run("", "sql", sql), 1, "another cluster")
	}
	// It has not trimmed the rows that only it has.
	old.expectRange("s WHERE _offset >= 10", 100, 110)
	old.Run("", "sql", "DROP TABLE t")
	old.Nodes[0].Stop()
	old.Nodes[0].Start()
	old.awaitProblem("another cluster")
	old.Nodes[0].Stop()

	old.s3.restore()
	heir = heir.recovered()
	heir.expectRange("s", 0, 20)
	heir.expectRange("t", 0, 20)
}

func TestANewReplicaDoesNotCopyArchivedRows(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 1)
	a.sql("CREATE STREAM s (k INT, n INT, noise BINARY) WITH ('archive.interval' = '1h')")
	const rows, rowBytes = 40, 100 << 10
	producer, err := a.sdk.NewProducer(t.Context(), "s")
	a.Check(err)
	for n, random := 0, rand.NewChaCha8([32]byte{}); n < rows; n++ {
		noise := make([]byte, rowBytes)
		_, _ = random.Read(noise) // never fails
		a.Check(producer.Write(t.Context(), []any{n, n, noise}, nil))
	}
	a.Check(producer.Close(t.Context()))
	a.sql("ARCHIVE s")
	a.insert("s", rows, rows+5)
	first, joined := a.Nodes[0], []*Node{a.AddNode(), a.AddNode()}
	a.Until("all three vote", func() bool { return len(a.Partitions("s")[0].Replicas) == 3 })
	a.WaitHealthy()
	first.Kill()
	a = a.without(first)
	a.settled("SELECT count(*) FROM s")
	a.expectRange("s", 0, rows+5)
	for _, n := range joined {
		n.Kill()
		var copied int64
		a.Check(filepath.WalkDir(filepath.Join(n.Dir, "shards"), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				var content []byte
				content, err = os.ReadFile(path)
				copied += int64(len(content) - bytes.Count(content, []byte{0})) // a segment may have room set aside
			}
			return err
		}))
		if copied > rows*rowBytes/4 {
			t.Errorf("%s has %d bytes of log", n.Address, copied)
		}
	}
}

func TestAnIdleDatasetMakesNoVersions(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 1)
	a.createBoth(unaided)
	a.sql("CREATE STREAM busy (k INT, n INT) WITH (%s)", unaided)
	a.writeOnce("s", 10)
	a.writeOnce("t", 10)
	a.sql("ARCHIVE s; ARCHIVE t")
	files := a.s3.files(`\.db/[st]/`)
	for n := range 4 {
		if n == 1 {
			a.Nodes[0].Kill()
			a.Nodes[0].Start()
			a.settled("ALTER STREAM s SET ('compression' = 'zstd'); DELETE FROM t WHERE k = 99")
		}
		a.insert("busy", n, n+1)
		a.awaitCold("busy")
	}
	a.sql("ARCHIVE s; ARCHIVE t")
	a.expectSame("the files", a.s3.files(`\.db/[st]/`), files)
}

func TestTheFileCacheFollowsItsOptions(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 1)
	a.createBoth(onRequest)
	for n := range 3 {
		a.insert("t", 10*n, 10*n+10)
		a.sql("ARCHIVE t")
	}
	sizes := 0
	for _, file := range a.s3.files("/t/.*/data-") {
		sizes += len(a.s3.content(file))
	}
	cached := func() int { return int(a.metric("tarn_archive_cache_bytes")) }
	a.expectRange("t VERSION AS OF 3", 0, 30)
	a.s3.refuse("^GET .*/data-")
	if a.expectRange("t VERSION AS OF 3", 0, 30); cached() != sizes {
		t.Errorf("%d bytes are cached of %d", cached(), sizes)
	}
	a.s3.restore()
	a.sql("ALTER TABLE t SET ('lookup.cache-max-disk-size' = '%db')", sizes/2)
	a.Until("the cache shrinks", func() bool { return cached() <= sizes/2 })
	if a.expectRange("t VERSION AS OF 3", 0, 30); cached() == 0 || cached() > sizes/2 {
		t.Errorf("%d bytes are cached under a limit of %d", cached(), sizes/2)
	}
	a.sql("ALTER TABLE t SET ('lookup.cache-file-retention' = '1s')")
	a.Until("the cache is empty", func() bool { return cached() == 0 })
}
