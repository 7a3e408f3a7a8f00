package cluster

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/placement"
	"github.com/tarnstore/tarn/raft"
)

const (
	steerIdle    = 2 * time.Second
	steerBusy    = 30 * time.Millisecond
	steerTimeout = 5 * time.Second
	steersMax    = 32
)

// steerShards brings each shard that this node leads to the settings and members that
// the catalog gives it.
func (c *Cluster) steerShards() {
	for wait := steerBusy; ; {
		state, changed := c.watchCatalog()
		// A long wait for a replica to catch up or return need not be a busy one.
		if pending, moved := c.steer(state); !pending {
			wait = steerIdle
		} else if wait = min(2*wait, steerIdle/4); moved {
			wait = steerBusy
		}
		select {
		case <-c.ctx.Done():
			return
		case <-changed:
		case <-c.Host.Leading():
		case <-time.After(wait):
		}
	}
}

// steer reports whether any shard was not as it should be, and whether any got closer.
func (c *Cluster) steer(state *catalog.State) (pending, moved bool) {
	ctx, cancel := context.WithTimeout(c.ctx, steerTimeout)
	defer cancel()
	var configures errgroup.Group
	configures.SetLimit(steersMax)
	var astray []*raft.Leader
	released := map[raft.ShardID][]raft.Member{}
	for _, s := range c.Host.Shards() {
		leader, err := s.Leader()
		want := state.Shards[s.ID()]
		if err != nil || want == nil {
			continue
		}
		settings, _ := s.Settings()
		if dataset := state.Datasets[want.Dataset]; dataset != nil && dataset.Revision > catalog.ReadSettings(settings).Revision {
			configures.Go(func() error {
				return leader.Configure(ctx, dataset.EncodeSettings(slices.Index(dataset.Shards, s.ID())))
			})
		}
		if !leader.Has(want.Replicas) {
			astray = append(astray, leader)
		} else if len(want.Leaving) > 0 {
			released[s.ID()] = want.Leaving
		}
	}
	failed := configures.Wait() != nil || c.release(ctx, released) != nil
	return failed || len(astray) > 0, len(astray) > 0 && c.stepMembers(ctx, astray)
}

// stepMembers works from a current catalog, or it could undo an earlier leader's steps.
func (c *Cluster) stepMembers(ctx context.Context, leaders []*raft.Leader) (moved bool) {
	state, err := c.Sync(ctx)
	if err != nil {
		return false
	}
	for _, leader := range leaders {
		if want := state.Shards[leader.Shard().ID()]; want != nil && ctx.Err() == nil && leader.StepToward(want.Replicas) {
			moved = true
		}
	}
	return moved
}

func (c *Cluster) release(ctx context.Context, released map[raft.ShardID][]raft.Member) error {
	if len(released) == 0 {
		return nil
	}
	_, err := c.Update(ctx, func(draft *catalog.State) error {
		placer := placement.New(draft, c.Host.Alive)
		for shard, gone := range released {
			placer.Release(shard, gone)
		}
		return nil
	})
	return err
}
