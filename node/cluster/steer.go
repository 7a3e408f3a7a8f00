package cluster

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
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

// steerShards brings each shard that this node leads to the settings, members and leader
// that the catalog gives it.
func (c *Cluster) steerShards() {
	// A release waits its turn at the catalog, which can take long, and no step must wait with it.
	releases := make(chan []*catalog.Shard)
	var releaser sync.WaitGroup
	defer releaser.Wait()
	defer close(releases)
	releaser.Go(func() {
		for released := range releases {
			c.warn("cannot record a finished move yet", c.release(released))
		}
	})
	for wait := steerBusy; ; {
		state, changed := c.WatchCatalog()
		// A long wait for a replica to catch up or return need not be a busy one.
		if pending, moved := c.steer(state, releases); !pending {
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
func (c *Cluster) steer(state *catalog.State, releases chan<- []*catalog.Shard) (pending, moved bool) {
	ctx, cancel := context.WithTimeout(c.ctx, steerTimeout)
	defer cancel()
	var configures errgroup.Group
	configures.SetLimit(steersMax)
	var astray []*raft.Leader
	var handOvers []handOver
	var released []*catalog.Shard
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
		switch {
		case !leader.Has(want.Replicas):
			astray = append(astray, leader)
		case len(want.Leaving) > 0:
			// A deposed leader's members may be out of date.
			if _, err := leader.Confirm(ctx); err == nil {
				released = append(released, want)
			}
		}
		if heir, found := c.heir(state, leader); found && slices.Contains(s.Members(), heir) {
			handOvers = append(handOvers, handOver{leader, heir})
		}
	}
	if len(released) > 0 {
		select {
		case releases <- released:
		default: // a later round finds them again
		}
	}
	failed := configures.Wait() != nil
	moved = len(astray) > 0 && c.stepMembers(astray)
	moved = c.handOverSome(c.ctx, handOvers) || moved
	return failed || len(astray)+len(handOvers)+len(released) > 0, moved
}

// stepMembers works from a current catalog, or it could undo an earlier leader's steps. They are
// taken at once, since one that hands over can take seconds.
func (c *Cluster) stepMembers(leaders []*raft.Leader) bool {
	state, err := c.Sync(c.ctx)
	if err != nil {
		return false
	}
	var moved atomic.Bool
	var steps errgroup.Group
	steps.SetLimit(steersMax)
	for _, leader := range leaders {
		steps.Go(func() error {
			if want := state.Shards[leader.Shard().ID()]; want != nil && c.ctx.Err() == nil && leader.StepToward(want.Replicas) {
				moved.Store(true)
			}
			return nil
		})
	}
	_ = steps.Wait() // none fails
	return moved.Load()
}

// release passes over a shard that has changed since its group was found to be as wanted.
func (c *Cluster) release(released []*catalog.Shard) error {
	_, err := c.Update(c.ctx, func(draft *catalog.State) error {
		placer := placement.New(draft, c)
		for _, shard := range released {
			if draft.Shards[shard.ID] == shard {
				placer.Release(shard.ID)
			}
		}
		return nil
	})
	return err
}
