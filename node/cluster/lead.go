package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
)

const (
	// steadyFor keeps leadership from a node that comes and goes.
	steadyFor = 2 * time.Second
	// Each handover holds up its shard's writes for an election, and one that fails for longer.
	handOversMax      = 8
	handOverRetryWait = 15 * time.Second
)

// handOver is a leadership that another voter should have.
type handOver struct {
	leader *raft.Leader
	heir   raft.Member
}

// heir finds the voter that the catalog wants to lead, or on a draining node any that stays.
func (c *Cluster) heir(state *catalog.State, leader *raft.Leader) (heir raft.Member, found bool) {
	shard := state.Shards[leader.Shard().ID()]
	stays := func(node raft.NodeID) bool {
		return state.Nodes[node] != nil && state.Nodes[node].Fate == catalog.Staying
	}
	for _, m := range shard.Replicas {
		wanted := m.Node == shard.Lead || !found && !stays(c.Network.Self)
		if wanted && m.Voter && m.Node != c.Network.Self && stays(m.Node) &&
			time.Since(c.snubbedAt[m.Node]) > handOverRetryWait && c.Host.Fit(m.Node, steadyFor) && leader.CaughtUp(m) {
			heir, found = m, true
		}
	}
	return heir, found
}

// handOverSome reports whether any succeeded.
func (c *Cluster) handOverSome(ctx context.Context, all []handOver) (moved bool) {
	errs := make([]error, min(len(all), handOversMax))
	var calls sync.WaitGroup
	for i := range errs {
		calls.Go(func() { errs[i] = all[i].leader.HandOver(ctx, []raft.Member{all[i].heir}) })
	}
	calls.Wait()
	for i, err := range errs {
		if moved = moved || err == nil; err != nil {
			c.snubbedAt[all[i].heir.Node] = time.Now()
			c.Logger.Debug("no handover", "shard", all[i].leader.Shard().ID(), "to", all[i].heir.Node, "error", err)
		}
	}
	return moved
}
