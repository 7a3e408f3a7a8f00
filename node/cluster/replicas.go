package cluster

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
)

// createsMax replicas are made at once, and then started.
const createsMax = 16

// startStored runs before the catalog is known, so that rows can be served without it.
// If it is known to be superseded, the replicas wait for the new one.
func (c *Cluster) startStored(superseded bool) error {
	stored, err := c.Host.Stored()
	if err != nil {
		return err
	}
	self := c.self()
	if superseded {
		return nil
	}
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
	c.warn("cannot set aside an unknown replica", c.setAsideUnknown(c.Catalog()))
	c.synced.Store(true)
	for done := uint64(0); ; {
		state, changed := c.WatchCatalog()
		if state.Version != done {
			err := errors.Join(c.setAsideUnknown(state), c.createAssigned(state), c.forceAssigned(state), c.deleteRetired(state))
			if c.warn("cannot make or delete a replica", err); err == nil {
				done = state.Version
			}
		}
		c.warn("cannot rebuild a replica yet", c.rebuildDamaged())
		c.warn("cannot delete damaged replicas", c.expireDamaged())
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
		draft.EditNode(node.ID, func(known *catalog.Node) {
			known.Address, known.Starts, known.Zone, known.Version, known.Kafka = node.Address, node.Starts, node.Zone, node.Version, node.Kafka
		})
		return nil
	})
	return err
}

// setAsideUnknown moves, and never deletes, what no committed drop accounts for.
func (c *Cluster) setAsideUnknown(state *catalog.State) error {
	stored, err := c.Host.Stored()
	assigned := map[raft.Ref]bool{{Shard: raft.MetadataShard, Replica: c.self().MetadataReplica}: true}
	for _, ref := range state.ReplicasOn(c.Network.Self) {
		assigned[ref] = true
	}
	for _, ref := range stored {
		// The next replica of the catalog is made before this node's copy can tell of it.
		awaited := ref.Shard == raft.MetadataShard && ref.Replica > c.self().MetadataReplica
		if !assigned[ref] && !awaited && state.Retired[ref.Replica] == nil {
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

// forceAssigned acts for the shards that are to go on from this node's replica alone.
func (c *Cluster) forceAssigned(state *catalog.State) (err error) {
	for _, ref := range state.ReplicasOn(c.Network.Self) {
		if floor := state.Shards[ref.Shard].Floor; ref.Replica < floor && ref.Shard != raft.MetadataShard {
			if failure := c.Host.Force(c.ctx, ref, floor); !errors.Is(c.Host.Failures()[ref], disk.ErrCorrupt) {
				err = errors.Join(err, failure)
			}
		}
	}
	return err
}

func (c *Cluster) deleteRetired(state *catalog.State) error {
	var deleted []raft.ReplicaID
	for id, retired := range state.Retired {
		if retired.Node != c.Network.Self {
			continue
		}
		discard := c.Host.Delete
		if retired.Damaged {
			discard = c.keepDamaged
		}
		if err := errors.Join(discard(raft.Ref{Shard: retired.Shard, Replica: id}), c.ctx.Err()); err != nil {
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
