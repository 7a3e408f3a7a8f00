//go:build faults

package integration

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestTheBackgroundScrubFindsDamageThatNobodyReads(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 3)
	c.fill("'partitions' = '1'", 20_000)
	c.Must("scrub") // which returns once every replica has every entry
	leader := c.Leader("s", 0)
	follower := c.Nodes[(slices.Index(c.Nodes, leader)+1)%3]
	follower.awaitRebuilt(follower.rot())
	leader.Kill()
	c.expectNumbers(20_000)
}

func TestADamagedSoleReplicaGoesOnFromTheArchiveOnlyAtAnAdminsWord(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 3)
	c.fill("'partitions' = '1', 'replicas' = '1'", 20_000)
	c.Must("sql", "ARCHIVE s")
	holder := c.Leader("s", 0)
	holder.rot()
	c.expect(c.Run("", "scrub"), 1, "is damaged")
	c.awaitWords("s partition 0 at "+holder.Address+" has stopped", "no leader")
	c.expect(c.Run("", "node", "remove", holder.Address), 1, "no quorum for s partition 0", "s partition 0 at "+holder.Address+" has stopped")
	c.AddNode()
	if p := c.changeNode("remove", holder, "--accept-data-loss", "--wait"); len(p.Losses) != 1 || !strings.Contains(p.Losses[0], "goes on from the archive") {
		t.Fatalf("%+v", p)
	}
	c.forget(holder)
	c.WaitHealthy()
	c.Must("write", "s", c.File("more.jsonl", numbers(20_000, 20_010)))
	c.expectNumbers(20_010)
}

func TestALeaderThatIsCutOffAcknowledgesNothingAndNoQuorumShrinksByItself(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 3)
	c.Must("sql", "ALTER CLUSTER SET ('repair.after' = '1s')")
	c.fill("'partitions' = '1'", 100)
	leader := c.Leader("s", 0)
	others := slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return n == leader })
	for _, n := range others {
		n.Kill()
	}
	c.expect(c.Run(numbers(1000, 1010), "write", "s", "--timeout", "5s"), 1)
	leader.Kill()
	for _, n := range others {
		n.Start()
	}
	c.Must("write", "s", c.File("more.jsonl", numbers(100, 200)))
	leader.Start()
	c.expectVoters(3)
	c.expectNumbers(200)
}

func TestAMoveKeepsToItsRateAndOutlastsTheDeathOfItsTarget(t *testing.T) {
	t.Parallel()
	const megabytes = 6
	c := StartCluster(t, 3)
	c.Must("sql", "CREATE STREAM s (text STRING); ALTER CLUSTER SET ('rebalance.rate' = '1MB/s', 'repair.after' = '2s')")
	var rows strings.Builder
	for rows.Len() < megabytes*1e6 {
		fmt.Fprintf(&rows, "{\"text\":%q}\n", strings.Repeat(rand.Text(), 40))
	}
	c.Must("write", "s", c.File("rows.jsonl", rows.String()))
	leaver, target := c.Nodes[0], c.AddNode()
	c.WaitHealthy()
	c.changeNode("drain", leaver)
	c.Until("the copy has begun", func() bool { return len(target.replicaDirs()) > 2 })
	target.Kill()
	c.forget(target)
	if replicas := c.Partitions("s")[0].Replicas; !slices.Contains(replicas, leaver.Address) || slices.Contains(replicas, target.Address) {
		t.Fatalf("the copy was done at once: %v", replicas)
	}

	started, next := time.Now(), c.AddNode()
	c.changeNode("remove", target, "--wait")
	c.changeNode("remove", leaver, "--wait")
	imaged := regexp.MustCompile(`installed an image" shard=([3-9]|\d\d+) `).MatchString(next.Log()) // 1 and 2 are the system's
	if took := time.Since(started); took < megabytes/2*time.Second || !imaged {
		t.Errorf("%d MB were copied in %v; as an image: %v", megabytes, took, imaged)
	}
	c.forget(leaver)
	c.expectVoters(3)
	if !slices.Contains(c.Partitions("s")[0].Replicas, next.Address) || c.Must("read", "s") != rows.String() {
		t.Fatalf("the rows differ, or are not on the new node: %+v", c.Partitions("s"))
	}
}

func TestFiveNodesRestartInTurnAndRideOutAFreezeDuringARemoval(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 5)
	c.Must("sql", createEvents+"; "+createSums)
	events, finish := c.startLoads()
	for _, n := range c.Nodes {
		n.Stop()
		events.goesOn()
		n.Start()
		c.awaitWords("is healthy", "survives the loss of 1 node")
	}
	c.awaitEven(c.loadedShards)

	leaver, frozen := c.Nodes[1], c.Nodes[2]
	c.changeNode("remove", leaver)
	frozen.Signal(syscall.SIGSTOP)
	events.goesOn()
	frozen.Signal(syscall.SIGCONT)
	if status := leaver.awaitExit(); status != 0 {
		t.Errorf("the removed node exited with %d", status)
	}
	c.forget(leaver)
	c.awaitEven(c.loadedShards)
	finish()
	c.Must("scrub")
}

func TestALostQuorumIsForcedWhileTheCatalogKeepsItsOwn(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 5)
	c.fill("'partitions' = '5'", 1000)
	c.Must("sql", createSums+"; INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)")
	c.WaitHealthy()
	c.Must("scrub") // which returns once every replica has every entry
	pair := c.Partitions("s")[0].Replicas[:2]
	lost := slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return !slices.Contains(pair, n.Address) })
	for _, n := range lost {
		n.Kill()
		c.forget(n)
	}
	c.awaitWords("3 of 5 nodes up", "no leader, so no writes or reads: s partition 0")
	if problems := strings.Join(c.Status().Problems, "\n"); strings.Contains(problems, "rebuilt elsewhere") {
		t.Errorf("a repair is promised without a quorum:\n%s", problems)
	}
	c.expect(c.Run("", "node", "remove", lost[0].Address), 1, "no quorum for s partition 0")
	losses := c.changeNode("remove", lost[0], "--accept-data-loss").Losses
	if problems := strings.Join(c.Status().Problems, "\n"); strings.Contains(problems, "no leader") {
		t.Errorf("the command ended before its shards had leaders:\n%s", problems)
	}
	if len(losses) == 0 || !strings.HasPrefix(losses[0], "s partition 0: goes on from its replica") {
		t.Errorf("the losses are %q", losses)
	}
	c.changeNode("remove", lost[1], "--wait")
	c.expectVoters(3)
	c.expectNumbers(1000)
	c.expectTotals(map[int]int64{1: 1, 2: 2, 3: 3})
}

func TestRemovingTheNodeThatHadTheArchiveNamesThatLoss(t *testing.T) {
	t.Parallel()
	c := &Cluster{TB: t}
	first := c.NewNode()
	first.Flags = nil // so the archive is in its directory
	first.Start()
	c.AddNode()
	c.AddNode()
	c.fill("'partitions' = '1'", 100)
	c.expectVoters(3)
	first.Kill()
	c.Check(os.RemoveAll(first.Dir))
	c.forget(first)
	c.awaitWords("2 of 3 nodes up", "the archive cannot be used")
	c.expect(c.Run("", "node", "remove", first.Address), 1, "the archive lies in the data directory")
	if losses := c.changeNode("remove", first, "--accept-data-loss", "--wait").Losses; len(losses) != 1 || !strings.HasPrefix(losses[0], "the archive: ") {
		t.Errorf("the losses are %q", losses)
	}
	c.Must("sql", "ALTER CLUSTER SET ('archive' = '"+t.TempDir()+"', 'accept-data-loss' = 'true')")
	c.WaitHealthy()
	c.expectNumbers(100)
}

func TestAShardThatLostItsQuorumWhileBeingRebuiltCanBeForced(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 3)
	c.fill("'partitions' = '1'", 20_000)
	c.Must("scrub") // which returns once every replica has every entry
	leader := slices.Index(c.Nodes, c.Leader("s", 0))
	dead, damaged := c.Nodes[(leader+1)%3], c.Nodes[(leader+2)%3]
	dead.Kill()
	damaged.Stop()
	c.flipBit(filepath.Join(damaged.rot(), "vote"), 13)
	damaged.Start()
	c.Until("the rebuild begins", func() bool { return damaged.gauge("tarn_replicas_rebuilt_total") == 1 })
	c.Until("the alert would fire", func() bool { return c.Nodes[leader].gauge("tarn_shards_leaderless") > 0 })
	if p := c.changeNode("remove", dead, "--accept-data-loss", "--wait"); len(p.Losses) != 1 || !strings.Contains(p.Losses[0], "from offset 20000 on") {
		t.Fatalf("%+v", p)
	}
	c.forget(dead)
	c.WaitHealthy()
	c.expectNumbers(20_000)
}

func TestTheLastLiveNodeStaysThoughItWasBeingRemoved(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 2)
	dead, leaving := c.Nodes[0], c.Nodes[1]
	c.fill("'partitions' = '1'", 100)
	c.Must("sql", `ARCHIVE s; ALTER CLUSTER SET ('rebalance.rate' = '1MB/s');
		CREATE STREAM slow (payload BINARY NOT NULL) WITH ('partitions' = '2', 'replicas' = '1', 'archive.interval' = '1h')`)
	c.fillRandom("slow", 60_000, 1000)
	c.changeNode("remove", leaving)
	c.Until("only the catalog and the slow copy are left", func() bool { return len(leaving.replicaDirs()) == 2 })
	dead.Kill()
	c.awaitWords("1 of 2 nodes up")
	c.expect(c.Run("", "node", "remove", leaving.Address, "--accept-data-loss"), 1, "no other node is up")
	c.expect(c.Run("", "node", "remove", dead.Address, "--accept-data-loss", "--wait"), 0, leaving.Address+" stays")
	c.forget(dead)
	c.WaitHealthy()
	c.expectNumbers(100)
}
