package placement

import (
	"slices"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
)

// heirs are the nodes that could be asked to lead a shard, just to even things out.
func (b *balancing) heirs(shard *catalog.Shard) []raft.NodeID {
	if shard.System() || b.standing[shard.Lead] != good {
		return nil
	}
	return slices.DeleteFunc(voterNodes(shard), func(node raft.NodeID) bool { return b.standing[node] != good })
}

func (b *balancing) spreadLead(shard *catalog.Shard, datasetGap int) {
	heirs := b.heirs(shard)
	if len(heirs) == 0 {
		return
	}
	to := slices.MinFunc(heirs, func(x, y raft.NodeID) int { return b.leads.compare(shard, x, y) })
	if all, dataset := b.leads.gap(shard, shard.Lead, to); all >= 2 && dataset >= datasetGap {
		b.edit(shard, func(shard *catalog.Shard) { shard.Lead = to })
	}
}

// passLeadOn relieves a busy node that shares no shard with an idle one. Each node on the shortest
// way between them takes one lead and gives up another. It reports whether there was such a way.
func (b *balancing) passLeadOn(busy raft.NodeID) bool {
	idle := func(node raft.NodeID) bool {
		return b.standing[node] == good && b.leads.nodes[busy]-b.leads.nodes[node] >= 2
	}
	if !slices.ContainsFunc(b.nodes, func(node *catalog.Node) bool { return idle(node.ID) }) {
		return false
	}
	led := map[raft.NodeID][]*catalog.Shard{}
	b.each(func(shard *catalog.Shard) {
		if shard.Job == 0 {
			led[shard.Lead] = append(led[shard.Lead], shard)
		}
	})
	takes := map[raft.NodeID]*catalog.Shard{busy: nil}
	for queue := []raft.NodeID{busy}; len(queue) > 0; queue = queue[1:] {
		if node := queue[0]; idle(node) {
			for ; node != busy; node = takes[node].Lead {
				b.edit(takes[node], func(shard *catalog.Shard) { shard.Lead = node })
			}
			return true
		}
		for _, shard := range led[queue[0]] {
			for _, heir := range b.heirs(shard) {
				if _, reached := takes[heir]; !reached {
					takes[heir], queue = shard, append(queue, heir)
				}
			}
		}
	}
	return false
}
