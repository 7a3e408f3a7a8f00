//go:build faults

package integration

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// startLoads writes to the stream events and the table t. The function that it returns ends that,
// and expects every write to have counted once.
func (c *Cluster) startLoads() (events *load, finish func()) {
	c.Helper()
	events = startPacedLoad(c, 1, 20*time.Millisecond)
	ctx, cancel := context.WithCancel(c.Context())
	producer, err := c.Connect().NewProducer(ctx, "t")
	c.Check(err)
	want := map[int]int64{}
	var adding sync.WaitGroup
	adding.Go(func() {
		for n := 0; ctx.Err() == nil; n++ {
			if _, err := producer.WriteSync(context.WithoutCancel(ctx), []any{n % 16, 1}); err != nil {
				c.Errorf("upsert: %v", err)
			}
			want[n%16]++
			time.Sleep(20 * time.Millisecond) // leaves the nodes some of the cores
		}
	})
	c.Cleanup(adding.Wait)
	return events, func() {
		c.Helper()
		events.goesOn()
		cancel()
		adding.Wait()
		events.stop()
		events.verify(c.subscribe())
		c.expectTotals(want)
	}
}

func (c *Cluster) loadedShards() []Partition {
	return Decode[Partition](c, c.Must("sql", "SHOW PARTITIONS FROM events; SHOW BUCKETS FROM t"))
}

func TestAClusterGrowsOverZonesAndReplacesItsFirstNodeUnderLoad(t *testing.T) {
	t.Parallel()
	c := &Cluster{TB: t}
	first := c.AddNode("--zone", "a")
	c.Must("sql", createEvents+"; "+createSums)
	events, finish := c.startLoads()
	expectSpread := func(zones, survives int) {
		t.Helper()
		c.awaitEven(c.loadedShards)
		nodes := c.listNodes()
		for _, shard := range c.loadedShards() {
			used := map[string]bool{}
			for _, address := range shard.Replicas {
				used[nodes[address].Zone] = true
			}
			if len(shard.Replicas) != 3 || len(used) != zones || used[""] {
				t.Fatalf("%+v is not in %d zones of %v", shard, zones, nodes)
			}
		}
		c.awaitWords(fmt.Sprintf("%d of %[1]d nodes up", len(c.Nodes)), fmt.Sprintf("All data survives the loss of %d node.", survives))
	}
	events.goesOn()
	c.AddNode("--zone", "a")
	c.AddNode("--zone", "b")
	expectSpread(2, 1)
	c.AddNode("--zone", "b")
	c.AddNode("--zone", "c")
	expectSpread(3, 1)

	first.Kill()
	c.Check(os.RemoveAll(first.Dir))
	c.forget(first)
	c.AddNode("--zone", "a")
	if p := c.changeNode("remove", first, "--wait"); p.State != "removed" || !p.Done || len(p.Losses) > 0 {
		t.Fatalf("%+v", p)
	}
	expectSpread(3, 1)
	finish()
}

func TestNodesAreRepairedDrainedAndRemovedUnderLoad(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 4)
	c.Must("sql", createEvents+"; "+createSums+"; ALTER CLUSTER SET ('repair.after' = '1h', 'rebalance.rate' = '10MB/s')")
	_, finish := c.startLoads()
	leaver, dying := c.Nodes[0], c.Nodes[3]
	holdings := func(n *Node) int {
		replicas, leads := shares(c.loadedShards())
		return replicas[n.Address] + leads[n.Address]
	}
	c.WaitHealthy()

	dying.Kill()
	c.awaitWords("NOT healthy", "3 of 4 nodes up", "survives no loss", dying.Address+" is down", "its replicas are rebuilt elsewhere", "tarn node remove "+dying.Address)
	for _, action := range []string{"drain", "remove"} {
		c.expect(c.Run("", "node", action, leaver.Address, "--dry-run"), 1, "quorum", dying.Address)
		c.expect(c.Run("", "node", action, leaver.Address), 1, "quorum", dying.Address)
	}
	if holdings(dying) == 0 || c.listNodes()[dying.Address].State != "down" || leaver.gauge("tarn_nodes_up") != 3 {
		t.Fatalf("within the grace period: %+v on %v", c.loadedShards(), c.listNodes())
	}
	c.Must("sql", "ALTER CLUSTER SET ('repair.after' = '1s')")
	c.awaitWords("3 of 4 nodes up", "All data survives the loss of 1 node.")
	c.Must("sql", "ALTER CLUSTER SET ('repair.after' = '1h')")
	dying.Start()
	c.awaitEven(c.loadedShards)

	if p := c.changeNode("drain", leaver, "--dry-run"); !p.DryRun || p.Done || p.ReplicasLeft == 0 || c.listNodes()[leaver.Address].State != "up" {
		t.Fatalf("a dry run gave %+v, and left %v", p, c.listNodes())
	}
	drain := c.Run("", "node", "drain", leaver.Address, "--wait", "--format", "table")
	if c.expect(drain, 0, " to go"); !strings.Contains(drain.Out, "is drained") || holdings(leaver) > 0 || c.listNodes()[leaver.Address].State != "draining" {
		t.Fatalf("%+v left %+v", drain, c.loadedShards())
	}
	c.awaitWords("is healthy", leaver.Address+" is draining")
	c.Until("its disk has only the system's shards", func() bool { return len(leaver.replicaDirs()) == 2 })
	if p := c.changeNode("undrain", leaver); p.State != "up" {
		t.Fatalf("%+v", p)
	}
	c.Until("it has replicas again", func() bool { return holdings(leaver) > 0 })

	// The node that is asked is the one that goes.
	if p := c.changeNode("remove", leaver, "--wait", "--server", leaver.Address); p.State != "removed" || leaver.awaitExit() != 0 {
		t.Fatalf("%+v; %v", p, leaver.process.ProcessState)
	}
	c.forget(leaver)
	leaver.expectRefusedStart(leaver.Dir, "was removed from its cluster")
	again := c.Run("", "node", "remove", leaver.Address)
	if c.expect(again, 1, "has no node", "tarn node list"); strings.Contains(again.Err, "did you mean") {
		t.Errorf("another node is offered for removal: %s", again.Err)
	}
	c.awaitEven(c.loadedShards)
	finish()
}

func TestAClusterShrinksToOneNodeButNotPastItsArchive(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 3)
	last, dead, live := c.Nodes[1], c.Nodes[2], c.Nodes[0]
	c.fill("'partitions' = '2'", 100)
	dead.Kill()
	c.awaitWords("no node is free to take 2 of its replicas")
	c.expect(c.Run("", "node", "drain", dead.Address, "--wait"), 0, "it keeps 2 of its replicas")
	c.expect(c.Run("", "node", "remove", dead.Address, "--wait"), 0, "survives no further loss")

	c.Must("sql", "ALTER CLUSTER SET ('archive' = '"+live.Dir+"/archive')")
	c.expect(c.Run("", "node", "remove", live.Address), 1, "the archive lies in the data directory")
	c.Must("sql", "ALTER CLUSTER SET ('archive' = '"+t.TempDir()+"')")
	c.changeNode("remove", live, "--wait")
	c.Nodes = []*Node{last}
	c.expectVoters(1)
	c.expect(c.Run("", "node", "remove", last.Address), 1, "too few nodes would be left")
	if slices.Contains(c.Partitions("s")[0].Replicas, live.Address) || live.awaitExit() != 0 {
		t.Fatalf("%+v", c.Partitions("s"))
	}
	dead.expectRefusedStart(dead.Dir, "was removed from its cluster")
	c.expectNumbers(100)
}

func TestTheClustersSettingsAreShownAsTheyCanBeSet(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	expectShown := func(repairAfter, rate string) {
		t.Helper()
		want := []struct{ Option, Value string }{{"archive", c.Archive}, {"repair.after", repairAfter}, {"rebalance.rate", rate}}
		if got := Decode[struct{ Option, Value string }](c, c.Must("sql", "SHOW CLUSTER")); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	expectShown("1m", "64MB/s")
	for repairAfter, rate := range map[string]string{"forever": "1.5MB/s", "90s": "1MB/s", "1500ms": "1.048576MB/s", "120m": "1000000MB/s"} {
		c.Must("sql", "ALTER CLUSTER SET ('repair.after' = '"+repairAfter+"', 'rebalance.rate' = '"+rate+"')")
		expectShown(repairAfter, rate)
	}
}
