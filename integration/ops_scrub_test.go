package integration

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// rot flips a bit among the rows of the node's only partition, and returns its directory.
func (n *Node) rot() (dir string) {
	c := n.cluster
	c.Helper()
	var largest os.FileInfo
	segments, _ := filepath.Glob(filepath.Join(n.Dir, "shards", "*", "log", "*.seg"))
	for _, segment := range segments {
		info, err := os.Stat(segment)
		if c.Check(err); largest == nil || info.Size() > largest.Size() {
			largest, dir = info, filepath.Dir(filepath.Dir(segment))
		}
	}
	c.flipBit(filepath.Join(dir, "log", largest.Name()), largest.Size()/2)
	return dir
}

func (c *Cluster) flipBit(name string, at int64) {
	c.Helper()
	file, err := os.OpenFile(name, os.O_RDWR, 0)
	c.Check(err)
	one := make([]byte, 1)
	_, readErr := file.ReadAt(one, at)
	_, writeErr := file.WriteAt([]byte{one[0] ^ 1}, at)
	c.Check(errors.Join(readErr, writeErr, file.Close()))
}

func (n *Node) awaitRebuilt(dir string) {
	c := n.cluster
	c.Helper()
	c.Until("the damaged replica is set aside", func() bool {
		_, err := os.Stat(filepath.Join(n.Dir, "damaged", filepath.Base(dir), "vote"))
		return err == nil && !slices.Contains(n.replicaDirs(), dir)
	})
	if c.WaitHealthy(); n.gauge("tarn_replicas_rebuilt_total") != 1 {
		c.Errorf("%v replicas count as rebuilt", n.gauge("tarn_replicas_rebuilt_total"))
	}
}

func TestAScrubFindsDamageAndTheReplicaIsSetAsideAndRebuilt(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 3)
	c.fill("'partitions' = '1'", 20_000)
	expectClean := func() {
		t.Helper()
		c.Until("all replicas agree", func() bool {
			r := Decode[struct{ Replicas, Shards, Agreed int }](c, c.Must("scrub"))[0]
			return r.Replicas == 9 && r.Shards == 3 && r.Agreed == 3
		})
	}
	expectClean()
	leader := c.Leader("s", 0)

	dir := leader.rot()
	c.expect(c.Run("", "scrub"), 1, "s partition 0: the replica at "+leader.Address+" is damaged")
	leader.awaitRebuilt(dir)
	expectClean()
	c.Nodes[(slices.Index(c.Nodes, leader)+2)%3].Kill()
	c.expectNumbers(20_000)
	c.expect(c.Run("", "scrub"), 1, "was not scrubbed: it is down")
}

func TestADamagedFileOfTheTablesAsksForARestart(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	n := c.Nodes[0]
	c.Must("sql", createSums+"; INSERT INTO t VALUES (1, 1), (2, 2), (3, 3); COMPACT TABLE t")
	c.expect(c.Run("", "scrub"), 0)
	files, _ := filepath.Glob(filepath.Join(n.Dir, "tables", "*.sst"))
	for _, name := range files {
		c.flipBit(name, 1)
	}
	c.expect(c.Run("", "scrub"), 1, "damaged")
	if c.awaitWords(n.Address + " has a damaged file in tables/; restart it"); n.gauge("tarn_tables_damaged") != 1 {
		t.Error("the metric does not tell of it")
	}
	n.Stop()
	n.Start()
	c.WaitHealthy()
	c.expectTotals(map[int]int64{1: 1, 2: 2, 3: 3})
}
