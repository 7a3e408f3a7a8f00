package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tarnstore/tarn/archive/paimon"
)

func (c *Cluster) removeFromArchive(pattern string) {
	names, err := filepath.Glob(filepath.Join(c.Archive, "default.db", pattern))
	if c.Check(err); len(names) == 0 {
		c.Check(fmt.Errorf("the archive has nothing like %s", pattern))
	}
	for _, name := range names {
		c.Check(os.Remove(name))
	}
}

func TestArchivingGoesOnAfterTheLatestManifestsAreLost(t *testing.T) {
	t.Parallel()
	for _, restart := range []bool{false, true} {
		t.Run(fmt.Sprint("restart=", restart), func(t *testing.T) {
			t.Parallel()
			c := StartCluster(t, 1)
			both := func(statement string) string {
				return c.Must("sql", "--format", "csv", strings.ReplaceAll(statement, "#", "s")+"; "+strings.ReplaceAll(statement, "#", "t"))
			}
			c.Must("sql", "CREATE STREAM s (k INT); CREATE TABLE t (k INT PRIMARY KEY)")
			both("INSERT INTO # VALUES (1); ARCHIVE #; INSERT INTO # VALUES (2); ARCHIVE #; SELECT * FROM # VERSION AS OF 2")
			c.removeFromArchive("*/manifest/manifest-[0-9]*-2-*-[0-9]")
			if restart {
				c.Nodes[0].Kill()
				c.Nodes[0].Start()
				if o := c.Run("", "sql", "SELECT * FROM t VERSION AS OF 2"); o.Code != 1 || !strings.Contains(o.Err, "/t/manifest/manifest-") {
					t.Errorf("reading the damaged version gave %+v", o)
				}
			}
			both("INSERT INTO # VALUES (3); ARCHIVE #")
			c.Must("sql", `ALTER STREAM s SET ('hot.retention' = '0s', 'version.retention' = '0s'); ALTER STREAM s CREATE TAG sound;
				ALTER TABLE t SET ('hot.retention' = '0s', 'version.retention' = '0s'); ALTER TABLE t CREATE TAG sound`)
			c.Until("the damaged versions are swept", func() bool {
				lists, _ := filepath.Glob(filepath.Join(c.Archive, "default.db/*/manifest/manifest-list-[0-9]-[12]-*"))
				return len(lists) == 0
			})
			c.Nodes[0].Kill()
			c.Nodes[0].Start()
			if got, want := both("SELECT sum(k) AS k FROM # VERSION AS OF 'sound'"), "k\n6\nk\n6\n"; strings.ReplaceAll(got, "\n\n", "\n") != want {
				t.Errorf("the mended versions give %q, want %q", got, want)
			}
		})
	}
}

func TestASoleNodeLoadsItsLostRowsFromTheArchive(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	c.Must("sql", `CREATE TABLE t (k INT PRIMARY KEY, at INT, pt STRING) WITH ('hot.retention' = '0s', 'sequence.field' = 'at');
		INSERT INTO t VALUES (1, 5, 'a'), (2, 5, 'a'), (3, 5, 'b'); DELETE FROM t WHERE k = 3; ARCHIVE t`)
	c.Until("the log is trimmed", func() bool { return strings.Contains(c.Must("sql", "SHOW BUCKETS FROM t"), `"hot_offset":4`) })
	c.Must("sql", "INSERT INTO t VALUES (2, 6, 'b')")
	node := c.Nodes[0]
	node.Kill()
	c.Check(os.WriteFile(filepath.Join(node.Dir, "tables", "DAMAGED"), nil, 0o600))
	node.Start()
	c.Must("sql", "INSERT INTO t VALUES (3, 4, 'b'), (1, 6, 'c')")
	if got, want := c.Must("read", "t", "--format", "csv"), "k,at,pt\n1,6,c\n2,6,b\n"; got != want {
		t.Errorf("the table has\n%swant\n%s", got, want)
	}
	if buckets := c.Must("sql", "SHOW BUCKETS FROM t"); !strings.Contains(buckets, `"rows":2,`) {
		t.Errorf("the bucket counts its rows wrongly: %s", buckets)
	}
}

func TestFilesThatAVersionTookUpAgainOutlastARecovery(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 1)
	a.sql("CREATE STREAM s (k INT, n INT) WITH ('archive.interval' = '1h')")
	for n := range 10 {
		a.insert("s", n, n+1)
		a.sql("ARCHIVE s")
	}
	// Version 11 has merged the ten files. With its manifests gone, version 12 lists them again.
	a.Nodes[0].Kill()
	a.Check(a.s3.direct.Delete(t.Context(), a.s3.files(`/manifest-list-\d+-11-`)...))
	a.Nodes[0].Start()
	a.insert("s", 10, 11)
	a.settled("ARCHIVE s")
	a = a.recovered()
	var ledger struct{ Revived []int }
	snapshot, err := paimon.DecodeSnapshot(a.s3.content("default.db/s/snapshot/snapshot-" + a.sql("ARCHIVE s")[0]))
	a.Check(err)
	if a.Check(json.Unmarshal([]byte(snapshot.Properties["tarn.ledger"]), &ledger)); !slices.Equal(ledger.Revived, []int{12}) {
		t.Errorf("the latest version calls %v revived", ledger.Revived)
	}
	a.expectRange("s VERSION AS OF 12", 0, 11)
}
