//go:build faults

package integration

import (
	"path"
	"slices"
	"strings"
	"testing"
)

var harms = []struct {
	name string
	do   func(content []byte) []byte // nil removes the file
}{
	{"missing", func([]byte) []byte { return nil }},
	{"cut short", func(content []byte) []byte { return content[:len(content)*2/3] }},
	{"with a flipped bit", func(content []byte) []byte { content[len(content)/2] ^= 1; return content }},
}

func (s *faultyS3) harm(name string, do func([]byte) []byte) (undo func()) {
	s.Helper()
	put := func(content []byte) {
		err := s.direct.Delete(s.Context(), name)
		if err == nil && content != nil {
			err = s.direct.Put(s.Context(), name, content)
		}
		if err != nil {
			s.Fatal(err)
		}
	}
	sound := s.content(name)
	put(do(slices.Clone(sound)))
	return func() { put(sound) }
}

func (a *archiving) expectNamed(file, how string, args ...string) {
	a.Helper()
	if o := a.Run("", args...); o.Code != 1 || !strings.Contains(o.Err, path.Base(file)) {
		a.Errorf("%v, with %s %s: %+v", args, file, how, o)
	}
}

const uncached = "ALTER TABLE t SET ('lookup.cache-max-disk-size' = '1b')"

func TestADamagedFileIsAnErrorThatNamesIt(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 1)
	a.createBoth(onRequest)
	a.sql(uncached)
	for n := range 3 {
		a.insertBoth(10*n, 10*n+10)
		a.sql("ARCHIVE s; ARCHIVE t")
	}
	// The later versions have none of the second one's manifests, or of its table's files.
	a.churn(a.churn(30))
	a.awaitCold("s")
	a.awaitCold("t")
	oldStream, oldTable := []string{"sql", "SELECT count(*) FROM s VERSION AS OF 2"}, []string{"sql", "SELECT count(*) FROM t VERSION AS OF 2"}
	live := a.s3.listedBy("default.db/s", a.s3.content("default.db/s/snapshot/snapshot-"+a.sql("ARCHIVE s")[0]))
	for name := range a.s3.listedBy("default.db/t", a.s3.content("default.db/t/snapshot/snapshot-"+a.sql("ARCHIVE t")[0])) {
		live[name] = true
	}
	for _, c := range []struct {
		file    string
		live    bool
		readers [][]string
	}{
		{`/s/.*/data-`, true, [][]string{{"read", "s"}, {"sql", "SELECT count(*) FROM s"}}},
		{`/t/.*/changes-`, true, [][]string{{"changes", "t"}}},
		{`/s/.*/data-\d+-2-`, false, [][]string{oldStream}},
		{`/t/.*/data-\d+-2-`, false, [][]string{oldTable, {"sql", "RESTORE TABLE t TO VERSION AS OF 2"}}},
		{`/s/manifest/manifest-\d+-2-`, false, [][]string{oldStream}},
		{`/t/manifest/manifest-list-\d+-2-`, false, [][]string{oldTable}},
		{`/s/snapshot/snapshot-2$`, false, [][]string{oldStream, {"sql", "SHOW VERSIONS FROM s"}}},
	} {
		files := slices.DeleteFunc(a.s3.files(c.file), func(name string) bool { return live[path.Base(name)] != c.live })
		for i, h := range harms {
			undo := a.s3.harm(files[0], h.do)
			if i == 0 && strings.Contains(c.file, "manifest") {
				a.Nodes[0].Kill() // it remembers them
				a.Nodes[0].Start()
			}
			for _, args := range c.readers {
				a.expectNamed(files[0], h.name, args...)
			}
			undo()
		}
	}
	a.expectRange("s VERSION AS OF 2", 0, 20)
	a.expectRange("t VERSION AS OF 2", 0, 20)
	a.expectRange("s", 0, 130)
}

func TestDamageThatCannotBeMendedStopsNothingElse(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 3)
	a.sql("CREATE STREAM s (k INT, n INT) WITH (%s, %s)", onRequest, forgetful)
	a.WaitHealthy()
	a.insert("s", 0, 10)
	a.sql("ARCHIVE s")
	a.awaitCold("s")
	file := a.s3.files("/data-")[0]
	undo := a.s3.harm(file, harms[2].do)
	leader := a.Leader("s", 0)
	leader.Kill()
	others := a.without(leader)
	others.settled("ARCHIVE s")
	others.awaitCold("s")
	for n := 10; n < 35; n++ {
		others.insert("s", n, n+1)
		others.sql("ARCHIVE s")
	}
	others.expectRange("s WHERE _offset >= 10", 10, 35)
	others.awaitProblem(file)
	others.Until("the later files are merged", func() bool { return len(a.s3.files("/data-")) < 12 })
	leader.Start()
	a.expectNamed(file, "damaged", "read", "s")

	undo()
	a.sql("ARCHIVE s")
	a.WaitHealthy()
	a.expectRange("s", 0, 35)
}

func TestDamagedFilesAreWrittenAgainFromTheNodes(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 3)
	a.createBoth("'archive.interval' = '1h', " + forgetful)
	a.sql(uncached)
	a.WaitHealthy()
	a.insertBoth(0, 10)
	a.sql("ARCHIVE s; ARCHIVE t")
	a.insertBoth(10, 20)
	a.sql("ARCHIVE s; ARCHIVE t")
	for i, c := range []struct {
		file string
		harm int
	}{{"/s/.*/data-", 2}, {"/t/.*/data-", 2}, {"/s/.*/data-", 0}, {"/t/.*/data-", 1}, {"/t/.*/changes-", 0}} {
		name := c.file[1:2]
		a.awaitOneVersion(name)
		a.awaitNoGarbage()
		file, version := a.s3.files(c.file)[0], a.sql("ARCHIVE %s", name)[0]
		// A reader finds a flipped bit, on any node, and a sweep finds the rest.
		if a.s3.harm(file, harms[c.harm].do); c.harm == 2 {
			a.expectNamed(file, "damaged", "sql", "--server", a.Nodes[i].Address, "SELECT * FROM "+name+" VERSION AS OF "+version)
		} else {
			a.sql("ALTER %s CREATE BRANCH b EMPTY; ALTER %[1]s DROP BRANCH b", withKind(name))
		}
		a.Until(file+" is replaced", func() bool { return !a.s3.needed()[path.Base(file)] })
		a.WaitHealthy()
	}
	// The catalog has the latest snapshot.
	for _, h := range harms {
		file := "default.db/s/snapshot/snapshot-" + a.sql("ARCHIVE s")[0]
		sound := string(a.s3.content(file))
		a.s3.harm(file, h.do)
		if a.sql("ARCHIVE s"); string(a.s3.content(file)) != sound {
			t.Errorf("after ARCHIVE the snapshot is still %s", h.name)
		}
	}
	a = a.recovered()
	a.expectRange("s", 0, 20)
	a.expectRange("t", 0, 20)
	if changes := a.records("t"); len(changes) != 20 {
		t.Errorf("the changelog has %v", describeRecords(changes))
	}
}

func TestRecoveryNamesADamagedSnapshot(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 1)
	a.createBoth(onRequest)
	for n := range 2 {
		a.insertBoth(10*n, 10*n+10)
		a.sql("ARCHIVE s; ARCHIVE t")
	}
	a.Nodes[0].Kill()
	const file = "default.db/s/snapshot/snapshot-2"
	for _, h := range harms {
		undo := a.s3.harm(file, h.do)
		a.expect(a.serveOnce(append(a.s3.flags, "--recover")...), 1, file, "version 1")
		undo()
	}
	// As the error advises.
	a.Check(a.s3.direct.Delete(t.Context(), file, "default.db/s/snapshot/LATEST"))
	rows := a.s3.files("/t/.*/data-")[0]
	for _, needed := range []string{rows, a.s3.files(`/t/manifest/manifest-\d`)[0]} {
		undo := a.s3.harm(needed, harms[0].do)
		a.expect(a.serveOnce(append(a.s3.flags, "--recover")...), 1, needed, "t/snapshot/snapshot-2", "version 1")
		undo()
	}
	if claims := a.s3.files("/owner-"); len(claims) != 1 {
		t.Errorf("recoveries that failed have left the claims %v", claims)
	}
	undo := a.s3.harm(rows, harms[2].do)
	a = a.recovered()
	a.expectRange("s", 0, 10)
	a.awaitProblem(rows)
	undo()
	a.expectRange("t", 0, 20)
	a.WaitHealthy()
}
