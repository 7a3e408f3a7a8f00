package cluster

import (
	"errors"
	"os"
	"time"

	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/placement"
	"github.com/tarnstore/tarn/raft"
)

// damagedKeptFor leaves time to look for the cause.
const damagedKeptFor = 7 * 24 * time.Hour

// rebuildDamaged gives up a damaged replica only while the others have a leader to copy
// from. Its files stay in place until the new one has caught up.
func (c *Cluster) rebuildDamaged() error {
	var damaged []raft.Ref
	for ref, err := range c.Host.Failures() {
		if ref.Shard != raft.MetadataShard && errors.Is(err, disk.ErrCorrupt) && c.otherLeader(ref.Shard) != 0 && c.Catalog().Wants(ref) {
			c.Logger.Warn("rebuilding a damaged replica", "shard", ref.Shard)
			damaged = append(damaged, ref)
		}
	}
	if len(damaged) == 0 {
		return nil
	}
	_, err := c.Update(c.ctx, func(draft *catalog.State) error {
		placer := placement.New(draft, c)
		for _, ref := range damaged {
			placer.Rebuild(ref)
		}
		return nil
	})
	if err == nil {
		c.Rebuilt.Add(int64(len(damaged)))
	}
	return err
}

// otherLeader is 0 for this node too, whose own claim outlasts a failure by a moment.
func (c *Cluster) otherLeader(shard raft.ShardID) raft.NodeID {
	if leader := c.Host.LeaderOf(shard); leader != c.Network.Self {
		return leader
	}
	return 0
}

// keepDamaged sets aside a replica that has been rebuilt, unless its directory is what was lost.
func (c *Cluster) keepDamaged(ref raft.Ref) error {
	if err := c.Host.SetAside(ref, c.path(damagedDir)); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

// expireDamaged takes them all once the newest is old, or the disk is short.
func (c *Cluster) expireDamaged() error {
	info, err := c.FS.Stat(c.path(damagedDir))
	if err != nil || !c.short.Load() && time.Since(info.ModTime()) < damagedKeptFor {
		return nil
	}
	return c.FS.RemoveAll(c.path(damagedDir))
}
