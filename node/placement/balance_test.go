package placement

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
)

// world is a catalog, the health of its nodes, and the Raft groups that follow it. It is its own View.
type world struct {
	*testing.T
	*catalog.State
	random *rand.Rand
	zones  int
	health map[raft.NodeID]standing // good, down or lost
	groups map[raft.ShardID][]raft.Member
}

var seeds = flag.Uint64("seeds", 25, "how many histories each story is told with")

func eachSeed(t *testing.T, story func(*world)) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			w := &world{T: t, random: rand.New(rand.NewPCG(seed, 0)), health: map[raft.NodeID]standing{}, groups: map[raft.ShardID][]raft.Member{}}
			w.zones = 1 + w.random.IntN(2)*w.random.IntN(4)
			w.State = cluster(w.anyZone())
			story(w)
		})
	}
}

func (w *world) Alive(node raft.NodeID) bool { return w.health[node] == good }
func (w *world) Lost(node raft.NodeID) bool  { return w.health[node] == lost }
func (w *world) Led(id raft.ShardID) bool    { return w.hasQuorum(w.group(id)) }

func (w *world) group(id raft.ShardID) []raft.Member {
	if w.groups[id] == nil {
		w.groups[id] = w.Shards[id].Founders
	}
	return w.groups[id]
}

func (w *world) hasQuorum(members []raft.Member) bool {
	margin := 0
	for _, m := range members {
		if m.Voter && w.Alive(m.Node) {
			margin++
		} else if m.Voter {
			margin--
		}
	}
	return margin > 0
}

func (w *world) anyZone() string { return fmt.Sprint("zone-", w.random.IntN(w.zones)) }

func (w *world) anyNode() *catalog.Node {
	return catalog.InOrder(w.Nodes)[w.random.IntN(len(w.Nodes))]
}

// edit checks what must hold of every change to the catalog.
func (w *world) edit(change func(*Placer)) (changed bool) {
	before := w.State
	w.State = before.Draft()
	change(New(w.State, w))
	for id, shard := range w.Shards {
		if shard == before.Shards[id] && len(w.Nodes) >= len(before.Nodes) {
			continue
		}
		nodes := map[raft.NodeID]bool{}
		for _, m := range shard.Members() {
			if nodes[m.Node] || w.Nodes[m.Node] == nil {
				w.Fatalf("%+v is twice on node %d, or that is gone", shard, m.Node)
			}
			nodes[m.Node] = true
		}
		if voters := voterNodes(shard); len(voters)%2 == 0 || shard.Dataset != 0 && !slices.Contains(voters, shard.Lead) {
			w.Fatalf("%+v has an even number of voters, or a leader that is none", shard)
		}
		for _, m := range w.group(id) {
			if !slices.ContainsFunc(shard.Members(), func(kept raft.Member) bool { return kept.Replica == m.Replica }) {
				w.Fatalf("%+v has given up %+v, which its group still has", shard, m)
			}
		}
	}
	return !maps.Equal(before.Shards, w.Shards) || !maps.Equal(before.Nodes, w.Nodes)
}

func (w *world) addNode() { w.edit(func(p *Placer) { p.AddNode(catalog.Node{Zone: w.anyZone()}) }) }

func (w *world) addDataset(replicas int) {
	w.edit(func(p *Placer) {
		options := catalog.Options{Partitions: 1 + w.random.IntN(12), Replicas: replicas}
		p.PutDataset(catalog.Dataset{Definition: catalog.Definition{ID: catalog.DatasetID(w.NewID()), Options: options}})
	})
}

func (w *world) setFate(id raft.NodeID, fate catalog.Fate) {
	w.edit(func(*Placer) { w.EditNode(id, func(node *catalog.Node) { node.Fate = fate }) })
}

// balance checks what must hold of each round.
func (w *world) balance() (changed bool) {
	before, placer := w.State, New(w.State, w)
	changed = w.edit((*Placer).Balance)
	arriving := map[raft.NodeID]int{}
	for id, shard := range w.Shards {
		old := before.Shards[id]
		left := slices.DeleteFunc(slices.Clone(old.Replicas), func(m raft.Member) bool { return holds(shard.Replicas, m.Node) })
		switch {
		case !w.Led(id) && shard != old:
			w.Fatalf("%+v changed without a leader", shard)
		case len(left) > 1 || len(left) == 1 && len(old.Leaving) > 0 && w.Alive(left[0].Node):
			w.Fatalf("%+v became %+v, which is two moves at once", old, shard)
		case len(left) == 1 && placer.standing[left[0].Node] == down:
			w.Fatalf("%+v left node %d within the grace period", old, left[0].Node)
		case len(shard.Replicas) < len(old.Replicas) && placer.standing[left[0].Node] != removing:
			w.Fatalf("%+v shrank to %+v unasked", old, shard)
		case w.hasQuorum(old.Replicas) && !w.hasQuorum(shard.Replicas):
			w.Fatalf("%+v became %+v, which has no quorum with %v", old, shard, w.health)
		}
		for _, m := range shard.Replicas {
			if len(left) == 1 && !holds(old.Replicas, m.Node) {
				if arriving[m.Node]++; arriving[m.Node] > repairsMax || placer.standing[m.Node] > draining {
					w.Fatalf("node %d, of standing %d, gets %d replicas at once", m.Node, placer.standing[m.Node], arriving[m.Node])
				}
			}
		}
	}
	return changed
}

// follow has some of the groups become what the catalog wants, if their leaders could do that.
func (w *world) follow(chance float64) (changed bool) {
	for _, shard := range catalog.InOrder(w.Shards) {
		have := w.group(shard.ID)
		awaited := slices.ContainsFunc(shard.Replicas, func(m raft.Member) bool { return m.Voter && !w.Alive(m.Node) && !slices.Contains(have, m) })
		if slices.Equal(have, shard.Replicas) && len(shard.Leaving) == 0 || awaited || !w.hasQuorum(have) || !w.hasQuorum(shard.Replicas) || w.random.Float64() >= chance {
			continue
		}
		if w.groups[shard.ID], changed = shard.Replicas, true; len(shard.Leaving) > 0 {
			w.State = w.Draft()
			New(w.State, w).Release(shard.ID)
		}
	}
	return changed
}

// settle returns how many replicas were made until nothing changed any more.
func (w *world) settle() (made int) {
	first := w.LastID
	for range 200 {
		if balanced, followed := w.balance(), w.follow(0.5); !balanced && !followed && !w.follow(1) {
			return int(w.LastID - first)
		}
	}
	w.Fatal("the moves come to no end")
	return 0
}

func spread(counts map[raft.NodeID]int, nodes []raft.NodeID) int {
	least, most := counts[nodes[0]], 0
	for _, node := range nodes {
		least, most = min(least, counts[node]), max(most, counts[node])
	}
	return most - least
}

// expectEven holds the nodes that are up and stay to an equal share of their zone's work.
func (w *world) expectEven() {
	p, zones, staying := New(w.State, w), map[string][]raft.NodeID{}, []raft.NodeID(nil)
	for _, node := range p.nodes {
		if p.standing[node.ID] == good {
			zones[node.Zone], staying = append(zones[node.Zone], node.ID), append(staying, node.ID)
		}
	}
	for _, shard := range w.Shards {
		want, _ := p.wanted(shard)
		placed, used := 0, map[string]bool{}
		for _, m := range shard.Replicas {
			if p.standing[m.Node] == good {
				placed, used[w.Nodes[m.Node].Zone] = placed+1, true
			}
		}
		if placed != min(want, len(staying)) || len(used) != min(placed, len(zones)) || len(shard.Leaving) > 0 {
			w.Fatalf("%+v, with the nodes %v", shard, zones)
		}
	}
	// Only voters lead, and no vote is moved for the sake of that.
	pinned := slices.ContainsFunc(catalog.InOrder(w.Shards), func(shard *catalog.Shard) bool {
		return shard.Dataset != 0 && len(voterNodes(shard)) < max(2, len(shard.Replicas))
	})
	for _, nodes := range zones {
		if spread(p.replicas.nodes, nodes) > 1 || spread(p.leads.nodes, nodes) > 1 && !pinned {
			w.Fatalf("the nodes %v have the replicas %v and the leads %v", zones, p.replicas.nodes, p.leads.nodes)
		}
	}
}

// grow makes a settled cluster.
func (w *world) grow(nodes int) {
	for len(w.Nodes) < nodes {
		w.addDataset(3)
		w.addNode()
	}
	w.settle()
}

func TestANewNodeGetsItsShareInFewMoves(t *testing.T) {
	eachSeed(t, func(w *world) {
		w.grow(3)
		for range 5 {
			w.addNode()
			made := w.settle()
			if w.expectEven(); made > 2*len(w.ReplicasOn(w.LastNode)) {
				w.Fatalf("%d replicas were moved to give the new node %d", made, len(w.ReplicasOn(w.LastNode)))
			}
		}
	})
}

func TestANodeKeepsItsReplicasUntilItIsLost(t *testing.T) {
	eachSeed(t, func(w *world) {
		w.grow(4 + w.random.IntN(4))
		node := w.anyNode().ID
		for _, health := range []standing{down, good, down, good} {
			if w.health[node] = health; w.balance() {
				w.Fatalf("a restart of node %d changed the catalog", node)
			}
		}
		w.health[node] = lost
		w.settle()
		w.expectEven()
		if moving, staying := New(w.State, w).Left(node); moving+staying > 0 {
			w.Fatalf("the lost node has %d replicas to move, and keeps %d", moving, staying)
		}
		w.health[node] = good
		w.settle()
		w.expectEven()
	})
}

func TestNodesCanBeDrainedAndRemovedDownToOne(t *testing.T) {
	eachSeed(t, func(w *world) {
		for w.grow(6); len(w.Nodes) > 1; {
			node := w.anyNode().ID
			w.setFate(node, catalog.Draining)
			w.settle()
			if p := New(w.State, w); p.leads.nodes[node] > 0 || len(w.Nodes) > 3 && p.replicas.nodes[node] > 0 {
				w.Fatalf("drained, one of %d nodes has %d replicas and %d leads", len(w.Nodes), p.replicas.nodes[node], p.leads.nodes[node])
			}
			if w.random.IntN(2) == 0 {
				w.health[node] = down
			}
			w.setFate(node, catalog.Removing)
			if w.settle(); w.Nodes[node] != nil {
				w.Fatalf("one of %d nodes still has %v", len(w.Nodes), w.ReplicasOn(node))
			}
			w.expectEven()
		}
	})
}

func TestAnyHistoryEndsEvenOnceAllNodesAreBack(t *testing.T) {
	eachSeed(t, func(w *world) {
		for range 40 {
			switch node, event := w.anyNode(), w.random.IntN(7); {
			case event == 0:
				w.addNode()
			case event == 1:
				w.addDataset(1 + 2*w.random.IntN(3))
			case event == 2 && node.ID != catalog.FirstNode:
				w.health[node.ID] = []standing{down, lost}[w.random.IntN(2)]
			case event == 3 && node.ID != catalog.FirstNode && node.Fate != catalog.Removing:
				w.setFate(node.ID, catalog.Fate(w.random.IntN(3)))
			default:
				w.health[node.ID] = good
			}
			w.balance()
			w.follow(0.3)
		}
		clear(w.health)
		for _, node := range slices.Collect(maps.Values(w.Nodes)) {
			if node.Fate == catalog.Draining {
				w.setFate(node.ID, catalog.Staying)
			}
		}
		w.settle()
		w.expectEven()
		for _, node := range w.Nodes {
			if node.Fate == catalog.Removing {
				w.Fatalf("the removal of node %d is stuck on %v", node.ID, w.ReplicasOn(node.ID))
			}
		}
	})
}
