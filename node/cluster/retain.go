package cluster

import (
	"context"
	"slices"

	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/log/disk"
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

// Reloader is bucket.Options.Reload.
type Reloader func(context.Context, *raft.Shard, func(*bucket.Archived) error) error

// SetReloader lets a bucket without another voter get its lost rows back from the archive.
func (c *Cluster) SetReloader(r Reloader) { c.reloader.Store(&r) }

func (c *Cluster) reload(ctx context.Context, shard *raft.Shard, load func(*bucket.Archived) error) error {
	if shard.ID() == catalog.GroupShard {
		return disk.Corruptf("the consumer groups' positions are lost, and no other node has them")
	} else if state := c.Catalog(); state.Shards[shard.ID()] != nil && state.Shards[shard.ID()].Job != 0 {
		return disk.Corruptf("%s are lost, and no other node has them", state.ShardName(shard.ID()))
	}
	for c.reloader.Load() == nil {
		if !pause(ctx, syncRetry, nil) {
			return ctx.Err()
		}
	}
	return (*c.reloader.Load())(ctx, shard, load)
}
