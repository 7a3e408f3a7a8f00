package cluster

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/placement"
	"github.com/tarnstore/tarn/raft"
)

// createsMax replicas are made at once, and then started.
const createsMax = 16

// startStored runs before the catalog is known, so that rows can be served without it.
func (c *Cluster) startStored() error {
	stored, err := c.Host.Stored()
	if err != nil {
		return err
	}
	self := c.self()
	c.Host.Start(raft.Ref{Shard: raft.MetadataShard, Replica: self.MetadataReplica})
	c.start(slices.DeleteFunc(stored, func(ref raft.Ref) bool { return ref.Replica > self.CreatedThrough }))
	return nil
}

// start runs the latest replica of each shard; an earlier one on this node is damaged.
func (c *Cluster) start(refs []raft.Ref) {
	latest := map[raft.ShardID]raft.ReplicaID{}
	for _, ref := range refs {
		latest[ref.Shard] = max(latest[ref.Shard], ref.Replica)
	}
	delete(latest, raft.MetadataShard)
	for shard, replica := range latest {
		c.Host.Start(raft.Ref{Shard: shard, Replica: replica})
	}
}

// keepReplicas makes the replicas on this node's disk match the catalog.
func (c *Cluster) keepReplicas() {
	for c.register() != nil {
		if !pause(c.ctx, syncRetry, nil) {
			return
		}
	}
	c.warn("cannot set aside an unknown replica", c.setAsideUnknown())
	c.synced.Store(true)
	for done := uint64(0); ; {
		state, changed := c.watchCatalog()
		if state.Version != done {
			err := errors.Join(c.createAssigned(state), c.deleteRetired(state))
			if c.warn("cannot make or delete a replica", err); err == nil {
				done = state.Version
			}
		}
		c.warn("cannot rebuild a replica yet", c.rebuildDamaged())
		if !pause(c.ctx, time.Second, changed) {
			return
		}
	}
}

// register records where and what this node now is. The first node so founds the catalog.
func (c *Cluster) register() error {
	node := c.describe(c.self())
	if err := c.commitFounding(); err != nil {
		return err
	}
	_, err := c.Update(c.ctx, func(draft *catalog.State) error {
		if known := draft.Nodes[node.ID]; known != nil {
			if node.Room = known.Room; *known != node {
				draft.Nodes[node.ID] = &node
			}
		}
		return nil
	})
	return err
}

// setAsideUnknown moves, and never deletes, what no committed drop accounts for.
func (c *Cluster) setAsideUnknown() error {
	stored, err := c.Host.Stored()
	state := c.Catalog()
	assigned := state.ReplicasOn(c.Network.Self)
	for _, ref := range stored {
		if !slices.Contains(assigned, ref) && state.Retired[ref.Replica] == nil {
			c.Logger.Warn("setting aside a replica that the catalog does not know", "replica", ref.String(), "into", c.path(setAsideDir))
			err = errors.Join(err, c.Host.SetAside(ref, c.path(setAsideDir)))
		}
	}
	return err
}

func (c *Cluster) createAssigned(state *catalog.State) error {
	assigned := slices.DeleteFunc(state.ReplicasOn(c.Network.Self), func(ref raft.Ref) bool { return ref.Shard == raft.MetadataShard })
	through := c.self().CreatedThrough
	fresh := slices.DeleteFunc(slices.Clone(assigned), func(ref raft.Ref) bool { return ref.Replica <= through })
	for refs := range slices.Chunk(fresh, createsMax) {
		var creates errgroup.Group
		for _, ref := range refs {
			founders := state.Shards[ref.Shard].Founders
			if !slices.ContainsFunc(founders, func(m raft.Member) bool { return m.Replica == ref.Replica }) {
				founders = nil
			}
			creates.Go(func() error { return c.Host.Create(ref, founders, state.Shards[ref.Shard].Base) })
		}
		if err := errors.Join(creates.Wait(), c.ctx.Err()); err != nil {
			return err
		}
		if err := c.remember(func(self *identity) { self.CreatedThrough = refs[len(refs)-1].Replica }); err != nil {
			return err
		}
		c.start(refs)
	}
	// One whose directory has vanished fails to open, and is then rebuilt.
	c.start(assigned)
	return nil
}

func (c *Cluster) deleteRetired(state *catalog.State) error {
	var deleted []raft.ReplicaID
	for id, retired := range state.Retired {
		if retired.Node != c.Network.Self {
			continue
		}
		if err := errors.Join(c.Host.Delete(raft.Ref{Shard: retired.Shard, Replica: id}), c.ctx.Err()); err != nil {
			return err
		}
		deleted = append(deleted, id)
	}
	if len(deleted) == 0 {
		return nil
	} else if err := c.Tables.Drop(deleted); err != nil {
		return err
	}
	_, err := c.Update(c.ctx, func(draft *catalog.State) error {
		for _, id := range deleted {
			delete(draft.Retired, id)
		}
		return nil
	})
	return err
}

// rebuildDamaged gives up a damaged replica only while the others have a leader to copy
// from. Its files stay until the new one has caught up.
func (c *Cluster) rebuildDamaged() error {
	var damaged []raft.Ref
	for ref, err := range c.Host.Failures() {
		if ref.Shard != raft.MetadataShard && errors.Is(err, disk.ErrCorrupt) && c.otherLeader(ref.Shard) != 0 {
			c.Logger.Warn("rebuilding a damaged replica", "shard", ref.Shard)
			damaged = append(damaged, ref)
		}
	}
	if len(damaged) == 0 {
		return nil
	}
	_, err := c.Update(c.ctx, func(draft *catalog.State) error {
		placer := placement.New(draft, c.Host.Alive)
		for _, ref := range damaged {
			placer.Rebuild(ref)
		}
		return nil
	})
	return err
}

// otherLeader is 0 for this node too, whose own claim outlasts a failure by a moment.
func (c *Cluster) otherLeader(shard raft.ShardID) raft.NodeID {
	if leader := c.Host.LeaderOf(shard); leader != c.Network.Self {
		return leader
	}
	return 0
}
