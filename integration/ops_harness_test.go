package integration

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// progress is what tarn node drain, undrain and remove print.
type progress struct {
	State        string
	ReplicasLeft int  `json:"replicas_left"`
	DryRun       bool `json:"dry_run"`
	Done         bool
	Losses       []string
}

func (c *Cluster) changeNode(action string, n *Node, flags ...string) progress {
	c.Helper()
	return Decode[progress](c, c.Must(append([]string{"node", action, n.Address}, flags...)...))[0]
}

// forget keeps the harness from counting a node that is gone.
func (c *Cluster) forget(n *Node) {
	c.Nodes = slices.DeleteFunc(slices.Clone(c.Nodes), func(other *Node) bool { return other == n })
}

// listed is a row of tarn node list.
type listed struct {
	ID                   int
	Address, State, Zone string
}

func (c *Cluster) listNodes() map[string]listed {
	c.Helper()
	nodes := map[string]listed{}
	for _, n := range Decode[listed](c, c.Must("node", "list")) {
		nodes[n.Address] = n
	}
	return nodes
}

// shares counts each node's replicas and leads.
func shares(shards []Partition) (replicas, leads map[string]int) {
	replicas, leads = map[string]int{}, map[string]int{}
	for _, shard := range shards {
		leads[shard.Leader]++
		for _, address := range shard.Replicas {
			replicas[address]++
		}
	}
	return replicas, leads
}

// awaitEven waits until the nodes of each zone share the shards and their leads equally.
func (c *Cluster) awaitEven(list func() []Partition) {
	c.Helper()
	c.WaitHealthy()
	nodes := slices.Collect(maps.Values(c.listNodes()))
	c.Until("replicas and leads are even", func() bool {
		replicas, leads := shares(list())
		return leads[""] == 0 && !slices.ContainsFunc(nodes, func(a listed) bool {
			return slices.ContainsFunc(nodes, func(b listed) bool {
				return a.Zone == b.Zone && max(replicas[a.Address]-replicas[b.Address], leads[a.Address]-leads[b.Address]) > 1
			})
		})
	})
}

// awaitWords waits until tarn status, as a person gets it, says all of them.
func (c *Cluster) awaitWords(words ...string) {
	c.Helper()
	c.Until(fmt.Sprintf("the status says %q", words), func() bool {
		status := c.Must("status", "--format", "table")
		return !slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(status, w) })
	})
}

func (n *Node) gauge(name string) float64 {
	n.cluster.Helper()
	_, metrics := n.Get("/metrics")
	_, rest, _ := strings.Cut(metrics, "\n"+name+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	n.cluster.Check(err)
	return value
}

// awaitExit returns the exit status of a node that is expected to stop by itself.
func (n *Node) awaitExit() int {
	n.cluster.Helper()
	n.cluster.Until(n.Address+" exits", func() bool { return !n.Running() })
	return n.process.ProcessState.ExitCode()
}

// expectRefusedStart starts a node's process on some directory, and expects that to fail.
func (n *Node) expectRefusedStart(dir, why string) {
	c := n.cluster
	c.Helper()
	serve := c.Begin("serve", "--data", dir, "--listen", n.Address)
	watchdog := time.AfterFunc(patience, func() { _ = serve.Process.Kill() })
	defer watchdog.Stop()
	c.expect(serve.End(), 1, why)
}

const createSums = `CREATE TABLE t (k INT PRIMARY KEY, n BIGINT)
	WITH ('bucket' = '2', 'merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum')`
