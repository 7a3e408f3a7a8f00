// Package placement decides which nodes hold each shard. It only edits a draft of the
// catalog; nodes and shard leaders carry the result out. It is not public API.
//
// A shard gets as many replicas as it asks for and there are nodes. The first of them
// vote, an odd number, so a second node holds a copy without a vote until a third joins.
package placement

import (
	"cmp"
	"slices"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
)

// systemVotersMax lets five nodes survive two losses, without slowing larger clusters.
const systemVotersMax = 5

// Placer edits one draft.
type Placer struct {
	draft    *catalog.State
	alive    func(raft.NodeID) bool
	replicas map[raft.NodeID]int
	founded  map[raft.NodeID]int // datasets' shards, which their founder leads at first
}

// New prefers the nodes for which alive is true.
func New(draft *catalog.State, alive func(raft.NodeID) bool) *Placer {
	p := &Placer{draft: draft, alive: alive, replicas: map[raft.NodeID]int{}, founded: map[raft.NodeID]int{}}
	for _, shard := range draft.Shards {
		for _, m := range shard.Replicas {
			p.replicas[m.Node]++
		}
		if shard.Dataset != 0 {
			p.founded[shard.Founders[0].Node]++
		}
	}
	return p
}

// Found makes the catalog of a new cluster.
func Found(draft *catalog.State, first catalog.Node) {
	draft.Nodes[first.ID], draft.LastNode = &first, first.ID
	draft.Databases[catalog.DefaultDatabase] = &catalog.Database{Name: catalog.DefaultDatabase}
	for _, id := range []raft.ShardID{raft.MetadataShard, catalog.GroupShard} {
		// The first IDs go to these shards, and the same numbers to their replicas.
		only := []raft.Member{{Replica: raft.ReplicaID(draft.NewID()), Node: first.ID, Voter: true}}
		draft.Shards[id] = &catalog.Shard{ID: id, Replicas: only, Founders: only}
	}
}

// AddNode gives a node its ID, and the replicas that shards were short of.
func (p *Placer) AddNode(node catalog.Node) {
	p.draft.LastNode++
	node.ID = p.draft.LastNode
	p.draft.Nodes[node.ID] = &node
	for _, shard := range catalog.InOrder(p.draft.Shards) {
		p.fit(*shard)
	}
}

// PutDataset stores a new or altered dataset, with the shards that its options ask for.
func (p *Placer) PutDataset(dataset catalog.Dataset) {
	dataset.Shards = slices.Clone(dataset.Shards)
	p.draft.Datasets[dataset.ID] = &dataset
	for _, id := range dataset.Shards {
		p.fit(*p.draft.Shards[id])
	}
	for len(dataset.Shards) < dataset.Options.Partitions {
		id := raft.ShardID(p.draft.NewID())
		dataset.Shards = append(dataset.Shards, id)
		p.fit(catalog.Shard{ID: id, Dataset: dataset.ID})
	}
}

// PutSeeded stores a new dataset whose shards start from an archived version.
func (p *Placer) PutSeeded(d catalog.Definition, from *catalog.Version) {
	d.Seeded = len(from.Shards)
	p.PutDataset(catalog.Dataset{Definition: d})
	for position, reach := range from.Shards {
		p.draft.Shards[p.draft.Datasets[d.ID].Shards[position]].Base = log.Tip{End: reach.End, Time: reach.Time}
	}
}

// Rebuild puts a new replica on the same node in place of a damaged one. It must have
// a new ID, as it knows nothing of the votes and entries of the old.
func (p *Placer) Rebuild(ref raft.Ref) {
	old := p.draft.Shards[ref.Shard]
	if old == nil {
		return
	}
	if i := slices.IndexFunc(old.Replicas, func(m raft.Member) bool { return m.Replica == ref.Replica }); i >= 0 {
		shard := *old
		shard.Replicas, shard.Leaving = slices.Clone(old.Replicas), slices.Concat(old.Leaving, old.Replicas[i:i+1])
		shard.Replicas[i].Replica = raft.ReplicaID(p.draft.NewID())
		p.draft.Shards[shard.ID] = &shard
	}
}

// Release retires leaving replicas that their group no longer has, and frees their
// nodes for any replicas that the shard is short of.
func (p *Placer) Release(id raft.ShardID, gone []raft.Member) {
	if old := p.draft.Shards[id]; old != nil {
		shard := *old
		shard.Leaving = slices.DeleteFunc(slices.Clone(old.Leaving), func(m raft.Member) bool { return slices.Contains(gone, m) })
		p.draft.Retire(id, gone)
		p.draft.Shards[id] = &shard
		p.fit(shard)
	}
}

// fit brings a shard to its number of replicas.
func (p *Placer) fit(shard catalog.Shard) {
	want, votersMax := systemVotersMax, systemVotersMax
	if shard.ID == raft.MetadataShard {
		want = len(p.draft.Nodes)
	} else if shard.Dataset != 0 {
		want = p.draft.Datasets[shard.Dataset].Options.Replicas
		votersMax = want
	}
	before := shard.Replicas
	shard.Replicas = slices.Clone(before)
	for len(shard.Replicas) < want && p.addReplica(&shard) {
		p.replicas[shard.Replicas[len(shard.Replicas)-1].Node]++
	}
	if len(shard.Replicas) > want {
		slices.SortStableFunc(shard.Replicas, func(a, b raft.Member) int { return cmp.Compare(p.down(a.Node), p.down(b.Node)) })
		shard.Replicas, shard.Leaving = shard.Replicas[:want], slices.Concat(shard.Leaving, shard.Replicas[want:])
	}
	voters := min(len(shard.Replicas), votersMax)
	for i := range shard.Replicas {
		shard.Replicas[i].Voter = i < voters-(1-voters%2)
	}
	if shard.Founders == nil {
		shard.Founders = shard.Replicas
		p.founded[shard.Replicas[0].Node]++
	}
	if !slices.Equal(before, shard.Replicas) {
		p.draft.Shards[shard.ID] = &shard
	}
}

func (p *Placer) down(node raft.NodeID) int {
	if p.alive(node) {
		return 0
	}
	return 1
}

// addReplica takes a live node if it can, in the zone least used by the shard, with the
// least to do. It reports whether any node was free.
func (p *Placer) addReplica(shard *catalog.Shard) bool {
	taken, zones := map[raft.NodeID]bool{}, map[string]int{}
	for _, m := range shard.Replicas {
		zones[p.draft.Nodes[m.Node].Zone]++
	}
	for _, m := range slices.Concat(shard.Replicas, shard.Leaving) {
		taken[m.Node] = true
	}
	free := slices.DeleteFunc(catalog.InOrder(p.draft.Nodes), func(n *catalog.Node) bool { return taken[n.ID] })
	if len(free) == 0 {
		return false
	}
	load := p.replicas
	if len(shard.Replicas) == 0 {
		load = p.founded
	}
	best := slices.MinFunc(free, func(a, b *catalog.Node) int {
		return cmp.Or(cmp.Compare(p.down(a.ID), p.down(b.ID)), cmp.Compare(zones[a.Zone], zones[b.Zone]), cmp.Compare(load[a.ID], load[b.ID]))
	})
	shard.Replicas = append(shard.Replicas, raft.Member{Replica: raft.ReplicaID(p.draft.NewID()), Node: best.ID})
	return true
}
