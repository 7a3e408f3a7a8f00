//go:build faults

package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestANodeOnAnOldCopyOfItsDataLeavesTheArchiveAlone(t *testing.T) {
	t.Parallel()
	for what, since := range map[string]string{
		"a later version 2 of s": "INSERT INTO s VALUES (10, 10); ARCHIVE s",
		"a later catalog":        "CREATE STREAM other (k INT, n INT); INSERT INTO other VALUES (1, 1); ARCHIVE other",
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			a := startArchiving(t, 1)
			node, copied := a.Nodes[0], filepath.Join(t.TempDir(), "copy")
			a.createBoth(onRequest + ", " + forgetful)
			a.insertBoth(0, 10)
			a.sql("ARCHIVE s; ARCHIVE t")
			node.Stop()
			a.Check(os.CopyFS(copied, os.DirFS(node.Dir)))
			node.Start()
			a.settled("SHOW STREAMS")
			a.sql("%s", since)
			node.Stop()

			// It has a version of its own ready by the time that it can look.
			files := a.s3.files("/snapshot/|/tag/|^_tarn/")
			a.s3.refuse("/owner-2$")
			node.Dir = copied
			node.Start()
			a.settled("SHOW STREAMS")
			a.insert("s", 20, 21)
			a.expect(a.Run("", "sql", "ARCHIVE s"), 1, "owner-2")
			a.s3.restore()
			a.awaitProblem("an old copy of its data, since its archive has " + what)
			a.expect(a.Run("", "sql", "INSERT INTO s VALUES (1, 1)"), 1, "old copy", "--recover")
			a.expect(a.Run("", "sql", "ARCHIVE s"), 1, "old copy")
			a.expectSame("the archive's metadata", a.s3.files("/snapshot/|/tag/|^_tarn/"), files)
			if a = a.recovered(); strings.Contains(since, "other") {
				a.expectRange("other", 1, 2)
			} else {
				a.expectRange("s", 0, 11)
			}
		})
	}
}

func TestAClusterGoesOnWithoutALostArchive(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 3)
	a.createBoth(onRequest)
	a.sql("CREATE STREAM cold (k INT, n INT) WITH (%s); CREATE STREAM hot (k INT, n INT)", onRequest)
	a.insertBoth(0, 10)
	a.insert("cold", 0, 10)
	a.insert("hot", 0, 10)
	a.sql("ALTER STREAM s CREATE TAG v1; ALTER TABLE t CREATE BRANCH b; ARCHIVE cold; ARCHIVE hot")
	a.awaitCold("s")
	a.awaitCold("cold")
	a.insertBoth(10, 20)
	a.Check(a.s3.direct.Delete(t.Context(), a.s3.files("")...))

	move := "ALTER CLUSTER SET ('archive' = '" + a.Archive + "'"
	a.expect(a.Run("", "sql", move+")"), 1, "cannot be read", "'accept-data-loss'")
	a.expect(a.Run("", "sql", move+", 'accept-data-loss' = 'yes')"), 1, "'true' or 'false'")
	a.expect(a.Run("", "sql", move+", 'accept-data-loss' = 'true')"), 0, "stream s has lost its versions", "stream s has lost its tag v1", "table t@b has lost")
	a.expect(a.Run("", "sql", move+", 'accept-data-loss' = 'true')"), 1, "already")
	a.WaitHealthy()
	expectAll := func() {
		t.Helper()
		a.expectRange("s", 10, 20)
		a.expectRange("s WHERE _offset >= 15", 15, 20)
		a.expectRange("cold", 0, 0)
		a.expectRange("hot", 0, 10)
		a.expectRange("t", 0, 20)
		a.expectRange("t@b", 0, 10)
	}
	expectAll()
	a.awaitCold("s")
	a.awaitNoGarbage()
	a = a.recovered()
	expectAll()
	if a.insert("cold", 10, 11); a.records("cold")[0].Offset != 10 {
		t.Errorf("offsets went back: %v", describeRecords(a.records("cold")))
	}
}

func TestAMoveGivesUpOnlyWhatIsDamaged(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 1)
	a.createBoth(onRequest)
	a.insertBoth(0, 10)
	a.sql("ALTER TABLE t CREATE TAG v1; ARCHIVE s")
	a.awaitCold("s")
	a.insertBoth(10, 20)
	file := a.s3.files("/s/.*/data-")[0]
	a.s3.harm(file, harms[0].do)
	target := filepath.Join(t.TempDir(), "archive")
	a.expect(a.Run("", "sql", "ALTER CLUSTER SET ('archive' = '"+target+"')"), 1, file, "'accept-data-loss'")
	before := time.Now().UTC().Format("2006-01-02 15:04:05.000")
	a.sql("ALTER CLUSTER SET ('archive' = '%s', 'accept-data-loss' = 'true')", target)
	a.expectRange("s", 10, 20)
	// The stream was not empty then, so the version that it starts again from must not answer for that time.
	a.expect(a.Run("", "sql", "SELECT * FROM s TIMESTAMP AS OF '"+before+"'"), 1, "no version as old as")
	a.expectRange("t VERSION AS OF 'v1'", 0, 10)
	a.Until("the lost version has left the copy", func() bool {
		_, err := os.Stat(filepath.Join(target, "default.db/s/snapshot/snapshot-1"))
		return os.IsNotExist(err)
	})
	a.WaitHealthy()
}

func TestRestartsDoNotPutOffARound(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 1)
	a.sql("CREATE STREAM s (k INT, n INT) WITH ('archive.interval' = '4s')")
	for version := range 2 {
		a.insert("s", version, version+1)
		a.Until("a round has run", func() bool {
			a.Nodes[0].Kill()
			a.Nodes[0].Start()
			// Another stream's round shows that the archiver has had its chance.
			a.settled("DROP STREAM IF EXISTS clock; CREATE STREAM clock (k INT, n INT) WITH (" + unaided + "); INSERT INTO clock VALUES (1, 1)")
			a.awaitCold("clock")
			return len(a.sql("SHOW VERSIONS FROM s")) > version
		})
	}
}

func TestABranchOfAnOldVersionKeepsItsRows(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 1)
	a.sql("CREATE STREAM s (k INT, n INT) WITH (%s)", onRequest)
	a.insert("s", 0, 10)
	a.sql("ALTER STREAM s CREATE TAG v1; ALTER STREAM s SET ('retention' = '1s')")
	a.Until("the rows have expired", func() bool { return len(a.sql("SELECT * FROM s")) == 0 })
	a.expect(a.Run("", "sql", "ALTER STREAM s CREATE BRANCH b AS OF VERSION 1; ARCHIVE s@b"), 0, "'retention' = 'forever'")
	a.expectRange("s@b", 0, 10)
}

func TestRecoveryDoesNotTakeLostSnapshotsForNone(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 1)
	a.createBoth(onRequest)
	a.insertBoth(0, 10)
	a.sql("ARCHIVE t; ARCHIVE s; ALTER STREAM s CREATE TAG keep")
	a.Nodes[0].Kill()
	a.Check(a.s3.direct.Delete(t.Context(), a.s3.files("/s/snapshot/")...))
	const hint = "default.db/s/snapshot/GIVEN-UP"
	a.expect(a.serveOnce(append(a.s3.flags, "--recover")...), 1, "stream s: it was archived", hint)
	a.Check(a.s3.direct.Put(t.Context(), hint, nil))
	a = a.recovered()
	if log := a.Nodes[0].Log(); !strings.Contains(log, "were given up") || !strings.Contains(log, "lost its tag keep") {
		t.Errorf("the recovery said:\n%s", log)
	}
	a.expectRange("t", 0, 10)
	a.sql("INSERT INTO s VALUES (1, 1); ARCHIVE s")
	a.expectSame("hints", a.s3.files("GIVEN-UP"), nil)
}

func TestARefusedMoveListsEveryLossAndProducersAreNone(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 1)
	for _, name := range []string{"x", "y", "z"} {
		a.sql("CREATE STREAM %s (n INT) WITH (%s)", name, onRequest)
		a.Must("write", name, a.File("rows.jsonl", numbers(0, 10)), "--idempotency-key", "k")
		a.sql("ARCHIVE %s", name)
		a.awaitCold(name)
	}
	a.Check(a.s3.direct.Delete(t.Context(), a.s3.files("/[xz]/.*/data-|/y/.*/producers-")...))
	move := "ALTER CLUSTER SET ('archive' = '" + filepath.Join(t.TempDir(), "archive") + "'"
	a.expect(a.Run("", "sql", move+")"), 1, "stream x would lose all its versions", "stream z would lose")
	a.sql("%s, 'accept-data-loss' = 'true')", move)
	a.expectSame("the rows of y", a.sql("SELECT count(*) FROM y"), []string{"10"})
}

func TestSchemaFilesAndOddlyNamedTagsStayInPlace(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 1)
	a.createBoth(onRequest)
	a.sql("INSERT INTO s VALUES (1, 1); ALTER STREAM s CREATE TAG `a-1-1-aaaaaaaaaaaa-bbbbbbbb-1`; ALTER STREAM s ADD COLUMN c INT; ARCHIVE s")
	files := a.s3.files("/s/(schema|tag)/")
	a.Check(a.s3.direct.Delete(t.Context(), a.s3.files("/s/schema/")...))
	a.sql("ARCHIVE s; ALTER STREAM s SET (%s); INSERT INTO s VALUES (2, 2, 2); ARCHIVE s", forgetful)
	a.Until("the second version is swept", func() bool { return len(a.s3.files(`/s/manifest/manifest-list-\d+-2-`)) == 0 })
	if a.expectSame("the schemas and tags", a.s3.files("/s/(schema|tag)/"), files); len(files) != 3 {
		t.Errorf("there were only %v", files)
	}
}
