//go:build faults

package integration

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestOnlyAcceptDataLossGoesPastALostQuorumAndItNamesTheLosses(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 3)
	survivor, gone, late := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	c.fill("'partitions' = '1'", 100)
	c.Must("sql", createSums+`; CREATE STREAM sole (n INT) WITH ('partitions' = '3', 'replicas' = '1');
		INSERT INTO t VALUES (1, 1), (2, 2)`)
	c.Must("write", "sole", c.File("archived.jsonl", numbers(0, 30)))
	c.Must("sql", "ARCHIVE sole")
	c.Must("scrub") // which returns once every replica has every entry
	survivor.Kill()
	c.Must("write", "s", c.File("lost.jsonl", numbers(1000, 1050)))
	c.Must("sql", "INSERT INTO t VALUES (1, 100); CREATE STREAM forgotten (n INT)")
	gone.Kill()
	late.Kill()
	survivor.Start()

	c.awaitWords("1 of 3 nodes up", "no leader, so no writes or reads", "--accept-data-loss")
	if problems := c.Status().Problems; !strings.HasPrefix(problems[0], "no leader") || strings.Contains(strings.Join(problems, ""), "--join") {
		t.Errorf("the outage is not first, or some advice needs a quorum: %q", problems)
	}
	c.expect(c.Run(numbers(0, 1), "write", "s", "--timeout", "1s"), 1)
	c.expect(c.Run("", "node", "remove", gone.Address), 1, "there is no quorum for the catalog", "--accept-data-loss")
	foreseen := c.changeNode("remove", gone, "--accept-data-loss", "--dry-run").Losses
	if status, _ := survivor.Get("/readyz"); status == 200 {
		t.Fatal("a dry run gave the catalog a leader")
	}
	done := c.changeNode("remove", gone, "--accept-data-loss", "--wait")
	for _, losses := range [][]string{foreseen, done.Losses} {
		for _, want := range [][2]string{
			{"the catalog: goes on from its replica at " + survivor.Address, "may be gone"},
			{"s partition 0: goes on from its replica at " + survivor.Address, "from offset 100 on, may be gone"},
			{"t bucket 1: ", "may be gone"},
			{"sole partition ", "the archive"},
		} {
			if !slices.ContainsFunc(losses, func(loss string) bool { return strings.Contains(loss, want[0]) && strings.Contains(loss, want[1]) }) {
				t.Errorf("no loss is like %q:\n%s", want, strings.Join(losses, "\n"))
			}
		}
	}
	c.forget(gone)
	c.Must("write", "s", c.File("more.jsonl", numbers(100, 120)))
	c.Must("sql", "INSERT INTO t VALUES (2, 2)")

	// The lost majority must not bring its history back, even if it meets again first.
	late.Start()
	gone.expectRefusedStart(gone.Dir, "was removed from its cluster")
	c.AddNode()
	c.expectVoters(3)
	if aside, _ := filepath.Glob(filepath.Join(late.Dir, "set-aside", "*")); len(aside) == 0 {
		t.Error("the node that returned has not kept what was given up")
	}
	c.Must("scrub")
	if got := sorted(c.Must("read", "sole")); !slices.Equal(got, sorted(numbers(0, 30))) {
		t.Errorf("the archived rows came back as %q", got)
	}
	c.expect(c.Run("", "read", "forgotten"), 1, "forgotten")
	survivor.Kill()
	c.expectNumbers(120)
	c.expectTotals(map[int]int64{1: 1, 2: 4})
}

func TestAWipedNodeAndAnOldCopyNeverVoteAsTheirFormerSelves(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 3)
	behind, amnesiac, witness := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	c.fill("'partitions' = '1'", 100)
	formerID, copied := c.listNodes()[amnesiac.Address].ID, filepath.Join(t.TempDir(), "copy")
	amnesiac.Stop()
	c.Check(os.CopyFS(copied, os.DirFS(amnesiac.Dir)))
	amnesiac.Start()
	c.WaitHealthy()

	// These rows are then only with the witness, and the other two would be a majority.
	behind.Kill()
	c.Must("write", "s", c.File("more.jsonl", numbers(100, 200)))
	witness.Kill()
	amnesiac.Kill()
	behind.Start()
	amnesiac.expectRefusedStart(copied, "is an old copy")

	c.Check(os.RemoveAll(amnesiac.Dir))
	c.Begin("serve", "--data", amnesiac.Dir, "--listen", amnesiac.Address, "--join", behind.Address)
	c.expect(c.Run("", "read", "s", "--timeout", "2s", "--server", behind.Address), 1)
	witness.Start()
	c.Until("the new node has taken the old one's place", func() bool {
		s := c.Status()
		return s.Healthy && s.Nodes == 3 && s.Survives == 1
	})
	if id := c.listNodes()[amnesiac.Address].ID; id == formerID {
		t.Errorf("the wiped node is node %d again", id)
	}
	witness.Kill()
	c.expectNumbers(200)
}
