package cluster

import (
	"slices"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
)

// SetRoom tells how much space this node's disk has left. While it is short, replicas trim all
// that is archived.
func (c *Cluster) SetRoom(room catalog.Room) { c.short.Store(room >= catalog.RoomShort) }

func (c *Cluster) retain(shard raft.ShardID) raft.Retention {
	r := retention(c.Catalog(), shard)
	r.Urgent = c.short.Load()
	return r
}

// retention may go by a stale catalog, which only keeps more.
func retention(state *catalog.State, id raft.ShardID) raft.Retention {
	shard := state.Shards[id]
	if id == catalog.GroupShard || shard == nil || shard.Job != 0 {
		return raft.Retention{Unread: id == catalog.GroupShard || shard != nil}
	}
	dataset := state.Datasets[shard.Dataset]
	if dataset == nil {
		return raft.Retention{}
	}
	keeping := dataset.Keeping()
	r := raft.Retention{Hot: min(keeping.Hot, keeping.Rows)}
	if head, position := state.Heads[dataset.ID], slices.Index(dataset.Shards, id); head != nil && position >= 0 {
		r.Archived = head.Published.Reach(position).Index
	}
	return r
}
