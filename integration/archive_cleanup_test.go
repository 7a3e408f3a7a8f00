//go:build faults

package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// churn makes versions until both of createBoth's datasets have had their files merged.
func (a *archiving) churn(from int) (to int) {
	a.Helper()
	for range 10 {
		a.insertBoth(from, from+5)
		a.sql("ARCHIVE s; ARCHIVE t")
		from += 5
	}
	return from
}

// awaitSweep has a dataset swept, and waits for the file that shows it.
func (a *archiving) awaitSweep(name string) {
	a.Helper()
	orphan := a.plantOrphan(name)
	a.provokeSweep(name)
	a.Until("the orphan is swept", func() bool { return a.s3.content(orphan) == nil })
}

// plantOrphan leaves what a dropped dataset could have.
func (a *archiving) plantOrphan(name string) string {
	orphan := "default.db/" + name + "/manifest/manifest-0-1-000000000000-00000000-1"
	a.Check(a.s3.direct.Put(a.Context(), orphan, []byte("x")))
	return orphan
}

func (a *archiving) provokeSweep(name string) {
	a.Helper()
	a.sql("ALTER %s CREATE TAG brief AS OF VERSION %s; ALTER %[1]s DROP TAG brief", withKind(name), a.sql("ARCHIVE %s", name)[0])
}

func TestSlowReadersOfTheEarliestVersionOutlastItsExpiry(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 1)
	a.createBoth(onRequest)
	rows := 0
	for _, source := range []string{"s VERSION AS OF ", "t VERSION AS OF ", "s"} {
		name, version := source[:1], ""
		for range 3 {
			a.insertBoth(rows, rows+5)
			a.sql("ARCHIVE s; ARCHIVE t")
			rows += 5
		}
		if a.awaitCold("s"); source != name {
			version = a.sql("ARCHIVE %s", name)[0]
		}
		files, then := a.s3.files("/"+name+"/.*/data-"), rows
		arrived, release := a.s3.hold("^GET default.db/" + name + "/.*/data-")
		read := make(chan []string, 1)
		go func() {
			got, err := a.try("SELECT count(*), sum(n) FROM " + source + version)
			if read <- got; err != nil {
				t.Errorf("%s: %v", source, err)
			}
		}()
		a.await("the reader's first request", arrived)
		want := a.sql("SELECT %d, %d", then, then*(then-1)/2)
		a.sql("ALTER STREAM s SET (%s); ALTER TABLE t SET (%[1]s)", forgetful)
		// A table's merge would wait for the reader's copy of a file, so here it makes none.
		a.sql("ALTER TABLE t SET ('lookup.cache-max-disk-size' = '1b')")
		rows = a.churn(rows)
		a.awaitOneVersion(name)
		a.awaitSweep(name)
		release()
		a.expectSame(source, <-read, want)
		a.awaitNoGarbage()
		if left := a.s3.files("/" + name + "/.*/data-"); !slices.ContainsFunc(files, func(f string) bool { return !slices.Contains(left, f) }) {
			t.Errorf("%s: the reader's files were never at risk", source)
		}
	}
}

func TestTagsAndBranchesKeepTheirFilesUntilTheyAreDropped(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 1)
	a.createBoth(onRequest + ", " + forgetful)
	both := func(format string) {
		t.Helper()
		a.sql(format+";"+strings.ReplaceAll(format, "%[1]s", "%[2]s"), "STREAM s", "TABLE t")
	}
	settle := func() int {
		t.Helper()
		a.awaitOneVersion("s")
		a.awaitOneVersion("t")
		a.awaitSweep("s")
		a.awaitSweep("t")
		a.awaitNoGarbage()
		return len(a.s3.files("/data-"))
	}
	a.insertBoth(0, 10)
	both("ALTER %[1]s CREATE TAG early")
	rows := a.churn(10)
	both("ALTER %[1]s CREATE BRANCH parent")
	forked := rows
	for _, name := range []string{"s", "t"} {
		a.insert(name+"@parent", forked, forked+3)
		a.sql("ALTER %s@parent CREATE BRANCH child", withKind(name))
	}
	both("ALTER %[1]s DROP BRANCH parent")
	rows = a.churn(rows)
	a.sql("TRUNCATE STREAM s")
	for _, name := range []string{"s", "t"} {
		a.Until("only the tag and the latest are left", func() bool { return len(a.sql("SHOW VERSIONS FROM %s", name)) == 2 })
		a.awaitSweep(name)
		a.expectRange(name+" VERSION AS OF 'early'", 0, 10)
		a.expectRange(name+"@child VERSION AS OF "+a.sql("ARCHIVE %s@child", name)[0], 0, forked+3)
	}
	a.awaitNoGarbage()

	all := len(a.s3.files("/data-"))
	both("ALTER %[1]s DROP TAG early")
	untagged := settle()
	a.expectRange("s@child", 0, forked+3)
	both("ALTER %[1]s DROP BRANCH child")
	a.Until("the branches' directories are gone", func() bool { return len(a.s3.files("/branch/")) == 0 })
	if alone := settle(); all <= untagged || untagged <= alone || len(a.s3.files("/s/.*/data-")) > 0 {
		t.Errorf("%d files, %d without the tags, and %d without the branches", all, untagged, alone)
	}
	a.expectRange("t VERSION AS OF "+a.sql("ARCHIVE t")[0], 0, rows)
	both("DROP %[1]s")
	a.Until("the archive is empty", func() bool { return len(a.s3.files(`\.db/`)) == 0 })
}

// The main branch's sweep must not take the files of what a branch has yet to unpublish.
func TestASweepWaitsForAnotherBranchToUnpublish(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 1)
	a.sql("CREATE STREAM s (k INT, n INT) WITH (%s); ALTER STREAM s CREATE BRANCH b", onRequest)
	a.insert("s@b", 0, 5)
	a.sql("ARCHIVE s@b; TRUNCATE STREAM s@b")
	refused := a.s3.refuse("^DELETE .*/branch-b/snapshot/")
	a.sql("ALTER STREAM s@b SET (%s)", forgetful)
	a.Until("the branch tries to unpublish", func() bool { return refused.Load() > 0 })
	orphan := a.plantOrphan("s")
	a.provokeSweep("s")
	a.Until("the main branch has tried to sweep", func() bool {
		return a.s3.content(orphan) == nil || a.metric(`tarn_archive_failing{database="default",dataset="s"}`) > 0
	})
	a.s3.restore()
	a.Until("the branch's rows are deleted", func() bool { return len(a.s3.files("/data-")) == 0 })
	a.awaitNoGarbage()
}

func TestANameThatIsDroppedAndUsedAgain(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 1)
	const create = "CREATE STREAM s (k INT, n INT) WITH (" + onRequest + ")"
	a.sql(create)
	for n := range 3 {
		a.insert("s", 100+n, 101+n)
		a.sql("ARCHIVE s")
	}
	// The dropped stream's last snapshot is still on its way, and its files cannot be deleted yet.
	a.insert("s", 103, 104)
	var late atomic.Pointer[func()]
	a.s3.disturb(func(request string, perform func()) bool {
		if strings.HasSuffix(request, "/snapshot-4") {
			late.CompareAndSwap(nil, &perform)
			return false
		}
		return !strings.HasPrefix(request, "DELETE default.db/")
	})
	if _, err := a.try("ARCHIVE s"); err == nil {
		t.Fatal("the snapshot was written")
	}
	a.sql("DROP STREAM s; " + create)
	a.insert("s", 0, 10)
	a.expectRange("s", 0, 10)
	a.s3.restore()
	a.settled("ARCHIVE s")
	a.awaitCold("s")
	a.expectRange("s", 0, 10)
	a.awaitNoGarbage()

	a.Nodes[0].Kill()
	(*late.Load())()
	a = a.recovered()
	a.expectRange("s", 0, 10)
	a.Until("the stray snapshot is gone", func() bool { return len(a.s3.files("/snapshot-4")) == 0 })
	a.awaitNoGarbage()
}

func TestOnlyOldStrayFilesAreSwept(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	c.Must("sql", "CREATE STREAM s (n INT); INSERT INTO s VALUES (1); ARCHIVE s")
	root, old := filepath.Join(c.Archive, "default.db", "s"), time.Now().Add(-48*time.Hour)
	// Age is no reason to delete what a version has.
	c.Check(filepath.WalkDir(root, func(path string, _ os.DirEntry, _ error) error { return os.Chtimes(path, old, old) }))
	plant := func(name string, modified time.Time) (exists func() bool) {
		path := filepath.Join(root, name)
		c.Check(os.WriteFile(path, []byte("x"), 0o600))
		c.Check(os.Chtimes(path, modified, modified))
		return func() bool { _, err := os.Stat(path); return err == nil }
	}
	stale, staleManifest := plant("_partition=0/bucket-0/data-stale.avro", old), plant("manifest/manifest-stale", old)
	fresh, notes := plant("_partition=0/bucket-0/data-fresh.avro", time.Now()), plant("notes.txt", old)
	c.Must("sql", "ALTER STREAM s CREATE TAG v; ALTER STREAM s DROP TAG v")
	c.Until("the old files are swept", func() bool { return !stale() && !staleManifest() })
	if rows := c.Must("sql", "SELECT n FROM s VERSION AS OF 1"); !fresh() || !notes() || rows != `{"n":1}`+"\n" {
		t.Errorf("the fresh file is there: %v; the notes are: %v; the version has %s", fresh(), notes(), rows)
	}
}

func TestASweepDeletesNothingAfterAReadError(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 1)
	a.createBoth(onRequest)
	a.churn(0)
	a.awaitSweep("s")
	for _, request := range []string{"^GET .*/s/snapshot/snapshot-1$", `^GET .*/s/manifest/manifest-list-\d+-1-`, "^LIST default.db/s/$"} {
		matches := regexp.MustCompile(request).MatchString
		var refused atomic.Int64
		a.s3.disturb(func(request string, _ func()) bool {
			if strings.HasPrefix(request, "DELETE") && stamped.MatchString(request) && refused.Load() > 0 {
				t.Errorf("after an error came %s", request)
			}
			return !matches(request) || refused.Add(1) == 0
		})
		a.provokeSweep("s")
		a.awaitProblem("AccessDenied")
		orphan, before := a.plantOrphan("s"), refused.Load()
		a.Until("the sweep is tried again", func() bool { return refused.Load() > before })
		a.s3.restore()
		a.Until("the orphan is swept", func() bool { return a.s3.content(orphan) == nil })
		a.WaitHealthy()
	}

	// A file that is gone for good stops the sweeps only until its version expires.
	lost := a.s3.files(`/s/manifest/manifest-list-\d+-1-`)[0]
	a.Check(a.s3.direct.Delete(t.Context(), lost))
	files := a.s3.files("/s/.*/data-")
	a.provokeSweep("s")
	a.awaitProblem(lost)
	a.expectSame("the files", a.s3.files("/s/.*/data-"), files)
	a.sql("ALTER STREAM s SET (%s)", forgetful)
	a.awaitOneVersion("s")
	a.awaitNoGarbage()
	a.WaitHealthy()
}

func TestADroppedBranchLosesItsSnapshotsBeforeTheirFiles(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 1)
	a.createBoth(onRequest)
	a.insertBoth(0, 10)
	a.sql("ARCHIVE s; ARCHIVE t; ALTER STREAM s CREATE BRANCH b; ALTER TABLE t CREATE BRANCH b")
	a.insert("s@b", 10, 20)
	a.insert("t@b", 10, 20)
	a.sql("ARCHIVE s@b; ARCHIVE t@b")
	shared := len(a.s3.files("/t/.*/data-"))
	arrived, release := a.s3.hold("LIST .*/s/branch/branch-b")
	a.sql("ALTER STREAM s DROP BRANCH b")
	<-arrived
	a.sql("ALTER TABLE t DROP BRANCH b")
	a.Until("a later drop has been swept", func() bool { return len(a.s3.files("/t/.*/data-")) < shared })
	release()
	a.awaitNoGarbage()
}
