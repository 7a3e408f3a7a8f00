package cluster

import (
	"context"

	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
)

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
