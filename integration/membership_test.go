package integration

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/rpc/client"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func numbers(from, to int) string {
	var lines strings.Builder
	for n := from; n < to; n++ {
		fmt.Fprintf(&lines, "{\"n\":%d}\n", n)
	}
	return lines.String()
}

// fill makes a stream s of the first numbers.
func (c *Cluster) fill(options string, rows int) {
	c.Helper()
	c.Must("sql", "CREATE STREAM s (n INT) WITH ("+options+")")
	c.Must("write", "s", c.File("rows.jsonl", numbers(0, rows)))
}

func sorted(lines string) []string { return slices.Sorted(strings.Lines(lines)) }

func (c *Cluster) expectNumbers(rows int) {
	c.Helper()
	if got := sorted(c.Must("read", "s")); !slices.Equal(got, sorted(numbers(0, rows))) {
		c.Fatalf("the stream has %d rows, or other ones than the %d written", len(got), rows)
	}
}

func (c *Cluster) expectVoters(voters int) {
	c.Helper()
	c.WaitHealthy()
	for _, p := range c.Partitions("s") {
		if len(p.Replicas) != voters {
			c.Fatalf("want %d voters, got %+v", voters, p)
		}
	}
}

func (n *Node) replicaDirs() []string {
	dirs, err := filepath.Glob(filepath.Join(n.Dir, "shards", "*"))
	n.cluster.Check(err)
	return dirs
}

func TestStreamsRiseToThreeReplicasAsNodesJoin(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	c.fill("'partitions' = '2'", 1000)
	c.Must("read", "s", "--group", "g", "--limit", "300")
	first := c.Nodes[0]
	first.Stop() // which writes the markers that make newcomers get images
	first.Start()
	c.AddNode()
	c.expectVoters(1)
	if s := c.Status(); s.Survives != 0 {
		t.Errorf("two nodes: %+v", s)
	}
	c.AddNode()
	c.expectVoters(3)
	if s := c.Status(); s.Survives != 1 || !strings.Contains(c.Nodes[2].Log(), "installed an image") {
		t.Errorf("three nodes: %+v", s)
	}
	first.Kill()
	c.expectNumbers(1000)
	if rest := strings.Count(c.Must("read", "s", "--group", "g"), "\n"); rest != 700 {
		t.Errorf("the group had %d rows left", rest)
	}
}

func TestReplicasCanBeLoweredAndRaisedAndADropFreesTheDisks(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 3)
	replicas := func() (n int) {
		for _, node := range c.Nodes {
			n += len(node.replicaDirs()) - 2 // the catalog and the groups
		}
		return n
	}
	c.fill("'partitions' = '3'", 500)
	for _, want := range []int{1, 3} {
		c.Must("sql", fmt.Sprintf("ALTER STREAM s SET ('replicas' = '%d')", want))
		c.expectVoters(want)
		c.Until("the disks match", func() bool { return replicas() == 3*want })
		if s := c.Status(); s.Survives != want/2 {
			t.Errorf("%d replicas: %+v", want, s)
		}
		c.expectNumbers(500)
	}
	c.Nodes[2].Kill()
	c.Must("sql", "DROP STREAM s")
	c.Nodes[2].Start()
	c.Until("the replicas are deleted", func() bool { return replicas() == 0 })
}

func TestAllNodesCanMoveAtOnce(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 3)
	c.fill("'partitions' = '3'", 500)
	for _, n := range c.Nodes {
		n.Kill()
		n.Address = FreeAddress(t)
	}
	for i, n := range slices.Backward(c.Nodes) {
		if i > 0 {
			n.Flags = []string{"--join", c.Nodes[0].Address}
		}
		n.Start()
	}
	c.WaitHealthy()
	c.expectNumbers(500)
}

func TestDamagedAndMissingReplicasAreRebuiltAndUnknownOnesSetAside(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 3)
	c.fill("'partitions' = '2'", 1000)
	victim := c.Nodes[1]
	victim.Stop()
	dirs := victim.replicaDirs()
	for _, dir := range dirs {
		files, _ := filepath.Glob(filepath.Join(dir, "log", "*.seg"))
		switch {
		case strings.HasPrefix(filepath.Base(dir), "2-"):
			c.Check(os.Rename(dir, filepath.Join(victim.Dir, "shards", "9999-9999")))
			continue
		case len(files) == 0:
			files = []string{filepath.Join(dir, "log", "marker")}
		}
		data, err := os.ReadFile(files[len(files)-1])
		c.Check(err)
		data[len(data)-3] ^= 1
		c.Check(os.WriteFile(files[len(files)-1], data, 0o600))
	}
	victim.Start()
	c.Until("every replica is a new one", func() bool {
		now := victim.replicaDirs()
		return len(now) == len(dirs) && !slices.ContainsFunc(now, func(dir string) bool { return slices.Contains(dirs, dir) })
	})
	c.WaitHealthy()
	_, err := os.Stat(filepath.Join(victim.Dir, "set-aside", "9999-9999", "vote"))
	c.Check(err)
	c.Nodes[0].Kill()
	c.expectNumbers(1000)
}

func TestWithoutAMajorityWritesFailHonestlyAndStatusSaysWhy(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 3)
	c.fill("'partitions' = '1'", 1)
	producer, err := c.Connect(client.WithTimeout(4*time.Second)).NewProducer(t.Context(), "s")
	c.Check(err)
	leader := c.Leader("s", 0)
	for _, n := range c.Nodes {
		if n != leader {
			n.Kill()
		}
	}
	_, first := producer.WriteSync(t.Context(), []any{-1})
	_, second := producer.WriteSync(t.Context(), []any{-2})
	if !errors.Is(first, client.ErrUnavailable) || !errors.Is(second, client.ErrUnavailable) || errors.Is(second, client.ErrOutcomeUnknown) {
		t.Fatalf("the writes gave %v, and then %v", first, second)
	}
	ready, _ := leader.Get("/readyz")
	alive, _ := leader.Get("/healthz")
	if s := c.Status(); s.Healthy || !strings.Contains(fmt.Sprint(s.Problems), "no leader") || ready != http.StatusServiceUnavailable || alive != http.StatusOK {
		t.Fatalf("%+v; /readyz %d, /healthz %d", s, ready, alive)
	}
	for _, n := range c.Nodes {
		if n != leader {
			n.Start()
		}
	}
	c.WaitHealthy()
	_, err = producer.WriteSync(t.Context(), []any{1})
	c.Check(err)
	got := c.Must("read", "s")
	if errors.Is(first, client.ErrOutcomeUnknown) {
		got = strings.Replace(got, numbers(-1, 0), "", 1)
	}
	if got != numbers(0, 2) {
		t.Fatalf("after %v the stream has %q", first, got)
	}
}

func TestStartupMistakesGetOneClearLine(t *testing.T) {
	t.Parallel()
	c, other := StartCluster(t, 1), StartCluster(t, 1)
	running, stopped := c.Nodes[0], other.Nodes[0]
	stopped.Stop()
	newer, free := t.TempDir(), FreeAddress(t)
	c.Check(disk.Format{Magic: "TNOD", Version: 2}.Store(vfs.Default, filepath.Join(newer, "identity"), nil))
	for want, flags := range map[string][]string{
		"already in use":        {"--data", t.TempDir(), "--listen", running.Address},
		"locked by another":     {"--data", running.Dir, "--listen", free},
		"newer version of Tarn": {"--data", newer, "--listen", free},
		"is in another cluster": {"--data", stopped.Dir, "--listen", free, "--join", running.Address},
		"names only this node":  {"--data", t.TempDir(), "--listen", free, "--join", free},
	} {
		if o := c.Run("", append([]string{"serve"}, flags...)...); o.Code != 1 || !strings.Contains(o.Err, want) || strings.Count(o.Err, "\n") != 1 {
			t.Errorf("want %q, got %+v", want, o)
		}
	}
	stopped.Start()
	other.WaitHealthy()
}

func TestAWipedFirstNodeDoesNotKeepTheOthersFromRestarting(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 3)
	c.fill("'partitions' = '2'", 300)
	wiped := c.Nodes[0]
	wiped.Kill()
	c.Check(os.RemoveAll(wiped.Dir))
	wiped.Flags = nil // the archive is taken
	wiped.Start()     // as a new cluster, since it has no --join
	c.Nodes = c.Nodes[1:]
	c.Nodes[0].Stop()
	c.Nodes[0].Start()
	c.expectNumbers(300)
}
