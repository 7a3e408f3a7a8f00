package cluster

import (
	"fmt"
	"slices"
	"time"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/placement"
	"github.com/tarnstore/tarn/raft"
)

const balanceEvery = 250 * time.Millisecond

// Alive implements placement.View.
func (c *Cluster) Alive(node raft.NodeID) bool { return c.Host.Alive(node) }

// Lost implements placement.View.
func (c *Cluster) Lost(node raft.NodeID) bool {
	return c.Host.SilentFor(node) > c.Catalog().Tuned().RepairAfter
}

// Led implements placement.View.
func (c *Cluster) Led(shard raft.ShardID) bool { return c.Host.LeaderOf(shard) != 0 }

// keepBalanced acts only on the catalog's leader, since nodes that differ on who is down would
// undo each other's moves.
func (c *Cluster) keepBalanced() {
	for settled := ""; ; {
		state, changed := c.WatchCatalog()
		c.Host.Copying.SetRate(state.Tuned().CopyRate)
		if leader, err := c.Host.Leader(raft.MetadataShard); err == nil && state.Version > 0 {
			if now := c.circumstances(state, leader); now != settled {
				err := c.balance(state, leader)
				if c.warn("cannot move replicas yet", err); err == nil {
					settled = now
				}
			}
		}
		if !pause(c.ctx, balanceEvery, changed) {
			return
		}
	}
}

// circumstances differ whenever balancing could have a new result.
func (c *Cluster) circumstances(state *catalog.State, leader *raft.Leader) string {
	var led uint64
	for id := range state.Shards {
		if c.Led(id) {
			led += uint64(id)
		}
	}
	all := fmt.Append(nil, state.Version, leader.Term(), led)
	for _, node := range catalog.InOrder(state.Nodes) {
		all = fmt.Append(all, c.Alive(node.ID), c.Lost(node.ID))
	}
	return string(all)
}

func (c *Cluster) balance(state *catalog.State, metadata *raft.Leader) error {
	if err := c.leap(c.ctx, metadata); err != nil {
		return err
	}
	edit := func(draft *catalog.State) error {
		placement.New(draft, c).Balance()
		return nil
	}
	trial := state.Draft()
	if err := edit(trial); err != nil || catalog.EncodeChange(0, state, trial) == nil {
		return err
	}
	_, err := c.Update(c.ctx, edit)
	return err
}

// Unsettled returns the shards whose replicas are being moved, or are about to be.
func (c *Cluster) Unsettled(state *catalog.State) (shards []raft.ShardID) {
	next := state.Draft()
	placement.New(next, c).Balance()
	for _, shard := range catalog.InOrder(state.Shards) {
		if len(shard.Leaving) > 0 || !slices.Equal(shard.Replicas, next.Shards[shard.ID].Replicas) {
			shards = append(shards, shard.ID)
		}
	}
	return shards
}
