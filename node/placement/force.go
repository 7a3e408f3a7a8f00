package placement

import (
	"slices"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
)

// Force has a shard go on from one replica. The others leave the catalog without being retired,
// so a node that returns with one sets it aside. floor must be above every replica's ID.
func (p *Placer) Force(id raft.ShardID, survivor raft.Member, floor raft.ReplicaID) {
	p.edit(p.draft.Shards[id], func(shard *catalog.Shard) {
		survivor.Voter = true
		shard.Replicas, shard.Leaving, shard.Damaged, shard.Floor = []raft.Member{survivor}, nil, nil, floor
		p.fitAlive(shard)
	})
	shard := *p.draft.Shards[id]
	shard.Floor = floor
	p.draft.Shards[id] = &shard
}

// Restart has a shard begin again with new replicas, from what the archive has of it.
func (p *Placer) Restart(id raft.ShardID) {
	var reach catalog.Reach
	if dataset := p.draft.Datasets[p.draft.Shards[id].Dataset]; dataset != nil {
		reach = p.reseed(*dataset, slices.Index(dataset.Shards, id))
	}
	p.edit(p.draft.Shards[id], func(shard *catalog.Shard) {
		*shard = catalog.Shard{ID: id, Dataset: shard.Dataset, Job: shard.Job, Base: log.Tip{End: reach.End, Time: reach.Time}}
		p.fitAlive(shard)
	})
}

// fitAlive leaves out the nodes that are down, which could again be a majority.
func (p *Placer) fitAlive(shard *catalog.Shard) {
	for want, _ := p.wanted(shard); len(shard.Replicas) < want; {
		node := p.choose(shard, shard.Replicas, draining)
		if node == 0 {
			return
		}
		shard.Replicas = append(shard.Replicas, p.memberOn(shard, node))
	}
}

// reseed forgets which entries of the old log the versions cover.
func (p *Placer) reseed(dataset catalog.Dataset, position int) catalog.Reach {
	latest := p.draft.Heads[dataset.ID].Latest()
	if latest == nil || position >= len(latest.Shards) {
		return catalog.Reach{}
	}
	dataset.Revision, dataset.Reseeded = dataset.Revision+1, append(slices.Clip(dataset.Reseeded), position)
	p.draft.Datasets[dataset.ID] = &dataset
	p.draft.EditHead(dataset.ID, func(head *catalog.Head) {
		for _, v := range []**catalog.Version{&head.Published, &head.Pending} {
			if *v != nil && position < len((*v).Shards) {
				*v = new(**v)
				(*v).Shards = slices.Clone((*v).Shards)
				(*v).Shards[position].Index = 0
			}
		}
	})
	return latest.Reach(position)
}
