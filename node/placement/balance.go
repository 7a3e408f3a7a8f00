package placement

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
)

const (
	// A node takes this many replicas at a time. Spreading leaves half of that to repairs.
	repairsMax = 8
	spreadsMax = repairsMax / 2
)

// Moves that spread a dataset go first, since one dataset may have all the traffic.
var datasetGaps = []int{2, 1, math.MinInt}

// Balance starts the next few moves: off nodes that are lost or leaving, then over zones, then
// from busy nodes to idle ones. It also evens out the leads, and ends removals that are complete.
func (p *Placer) Balance() {
	b := &balancing{Placer: p, arriving: map[raft.NodeID]int{}}
	for _, shard := range catalog.InOrder(p.draft.Shards) {
		// A shard without a leader could not carry a move out, and would hold up others.
		if !p.view.Led(shard.ID) {
			continue
		}
		if b.shards = append(b.shards, shard.ID); len(shard.Leaving) > 0 {
			b.arriving[slices.MaxFunc(shard.Replicas, func(x, y raft.Member) int { return cmp.Compare(x.Replica, y.Replica) }).Node]++
		}
	}
	b.each(b.evacuate)
	b.each(b.spreadOverZones)
	for _, gap := range datasetGaps {
		b.each(func(shard *catalog.Shard) { b.spreadOverNodes(shard, gap) })
	}
	for _, gap := range datasetGaps {
		b.each(func(shard *catalog.Shard) { b.spreadLead(shard, gap) })
	}
	for _, node := range p.nodes {
		for b.passLeadOn(node.ID) {
		}
	}
	p.forgetRemoved()
}

type balancing struct {
	*Placer
	shards   []raft.ShardID
	arriving map[raft.NodeID]int
}

func (b *balancing) each(visit func(*catalog.Shard)) {
	for _, id := range b.shards {
		visit(b.draft.Shards[id])
	}
}

func without(members []raft.Member, i int) []raft.Member {
	return slices.Delete(slices.Clone(members), i, i+1)
}

// move does nothing while the node is taking as many as it may.
func (b *balancing) move(shard *catalog.Shard, i int, to raft.NodeID, arrivingMax int) {
	if b.arriving[to] >= arrivingMax {
		return
	}
	b.arriving[to]++
	b.edit(shard, func(shard *catalog.Shard) {
		old, successor := shard.Replicas[i], b.memberOn(shard, to)
		successor.Voter = old.Voter
		shard.Replicas[i], shard.Leaving = successor, append(shard.Leaving, old)
	})
}

func (b *balancing) evacuate(shard *catalog.Shard) {
	// This also takes the vote and the lead from a node that keeps its replica.
	b.edit(shard, b.fitAlive)
	shard = b.draft.Shards[shard.ID]
	for i, m := range shard.Replicas {
		now, alive := b.standing[m.Node], b.view.Alive(m.Node)
		if to := b.reliefFor(shard, i); to != 0 {
			b.move(shard, i, to, repairsMax)
			return
		}
		// Only a dead node interrupts a move, which may be waiting for it.
		if now == good || now == down || alive && len(shard.Leaving) > 0 {
			continue
		}
		to := b.choose(shard, without(shard.Replicas, i), min(now-1, draining))
		switch {
		case to != 0:
			b.move(shard, i, to, repairsMax)
		case now == removing && b.mayShrink(shard, i):
			b.edit(shard, func(shard *catalog.Shard) {
				shard.Replicas, shard.Leaving = without(shard.Replicas, i), append(shard.Leaving, m)
			})
		default:
			continue
		}
		return
	}
}

// reliefFor is 0 unless a replica is arriving on a node that has filled up, and another has room.
// It could not catch up, and every other change of the shard's members would wait for it.
func (b *balancing) reliefFor(shard *catalog.Shard, i int) raft.NodeID {
	m := shard.Replicas[i]
	arriving := len(shard.Leaving) > 0 && !slices.ContainsFunc(shard.Leaving, func(old raft.Member) bool { return old.Replica > m.Replica })
	if !arriving || b.draft.Nodes[m.Node].Room != catalog.RoomNone {
		return 0
	}
	if to := b.choose(shard, without(shard.Replicas, i), good); to != 0 && b.draft.Nodes[to].Room < catalog.RoomLow {
		return to
	}
	return 0
}

// mayShrink keeps a node's replica of the catalog to the last, and a live replica for as long as
// the others could not do without it, or its successor is only down.
func (b *balancing) mayShrink(shard *catalog.Shard, i int) bool {
	node, rest := shard.Replicas[i].Node, without(shard.Replicas, i)
	if shard.ID == raft.MetadataShard && len(b.draft.ReplicasOn(node)) > 1 {
		return false
	}
	alive := len(slices.DeleteFunc(slices.Clone(rest), func(m raft.Member) bool { return !b.view.Alive(m.Node) }))
	if !b.view.Alive(node) {
		return alive > 0
	}
	return alive > len(voterNodes(shard))/2 && b.choose(shard, rest, lost) == 0
}

// atRest reports whether a shard can be moved without need.
func (b *balancing) atRest(shard *catalog.Shard) bool {
	return len(shard.Leaving) == 0 && !slices.ContainsFunc(shard.Replicas, func(m raft.Member) bool { return b.standing[m.Node] != good })
}

// target is 0 unless the best other node for a replica has space to spare.
func (b *balancing) target(shard *catalog.Shard, i int) (to raft.NodeID, zoneGain int) {
	rest := without(shard.Replicas, i)
	if to = b.choose(shard, rest, good); to == 0 || b.draft.Nodes[to].Room != catalog.RoomAmple {
		return 0, 0
	}
	return to, b.inZoneOf(shard.Replicas[i].Node, rest) - b.inZoneOf(to, rest)
}

// busiestFirst orders the positions of a shard's replicas.
func (b *balancing) busiestFirst(shard *catalog.Shard) (positions []int) {
	for i := range shard.Replicas {
		positions = append(positions, i)
	}
	slices.SortStableFunc(positions, func(i, j int) int { return b.replicas.compare(shard, shard.Replicas[j].Node, shard.Replicas[i].Node) })
	return positions
}

func (b *balancing) spreadOverZones(shard *catalog.Shard) {
	if !b.atRest(shard) || len(shard.Replicas) == len(b.nodes) {
		return
	}
	for _, i := range b.busiestFirst(shard) {
		if to, zoneGain := b.target(shard, i); zoneGain > 0 {
			b.move(shard, i, to, spreadsMax)
			return
		}
	}
}

func (b *balancing) spreadOverNodes(shard *catalog.Shard, datasetGap int) {
	if !b.atRest(shard) || len(shard.Replicas) == len(b.nodes) {
		return
	}
	for _, i := range b.busiestFirst(shard) {
		to, zoneGain := b.target(shard, i)
		if all, dataset := b.replicas.gap(shard, shard.Replicas[i].Node, to); to != 0 && zoneGain >= 0 && all >= 2 && dataset >= datasetGap {
			b.move(shard, i, to, spreadsMax)
			return
		}
	}
}

func (p *Placer) forgetRemoved() {
	for _, node := range p.nodes {
		if node.Fate == catalog.Removing && len(p.draft.ReplicasOn(node.ID)) == 0 {
			delete(p.draft.Nodes, node.ID)
			maps.DeleteFunc(p.draft.Retired, func(_ raft.ReplicaID, r *catalog.Retired) bool { return r.Node == node.ID })
		}
	}
}

// Left counts the replicas that a node has yet to give up, and those that have nowhere to go.
func (p *Placer) Left(node raft.NodeID) (moving, staying int) {
	for _, shard := range p.draft.Shards {
		switch wanted := holds(shard.Replicas, node); {
		case holds(shard.Leaving, node), wanted && (p.standing[node] == removing || p.choose(shard, shard.Replicas, good) != 0):
			moving++
		case wanted && !shard.System():
			staying++
		}
	}
	return moving, staying
}

// Endangered returns the shards that could not do without a live node: too few of the others are
// up for their majority, or the node that should take its place is down.
func (p *Placer) Endangered(node raft.NodeID) (shards []raft.ShardID) {
	others := 0
	for _, n := range p.nodes {
		if n.ID != node && p.standing[n.ID] <= draining {
			others++
		}
	}
	for _, shard := range catalog.InOrder(p.draft.Shards) {
		awaitsSuccessor := p.choose(shard, shard.Replicas, draining) == 0 && p.choose(shard, shard.Replicas, lost) != 0
		if holds(shard.Replicas, node) && (others <= len(voterNodes(shard))/2 || awaitsSuccessor) {
			shards = append(shards, shard.ID)
		}
	}
	return shards
}
