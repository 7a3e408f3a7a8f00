package txn

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
)

// Only tests change these.
var (
	idleMax   = 7 * 24 * time.Hour
	tendEvery = time.Hour
)

// Flink takes a new Kafka name for each checkpoint. So past this many names, those are forgotten
// soon after the longest timeout.
const namesCrowded, crowdedIdleMax = 10_000, 2 * timeoutMax

// keeper finishes the decided transactions whose callers have gone, and forgets idle names.
type keeper struct {
	*Settler
	tended   *raft.Leader
	tendedAt time.Time
}

// tend reads the records only under a new leader, after a failure to finish, and now and then.
func (k *keeper) tend(ctx context.Context) {
	leader, err := k.Cluster.Host.Leader(catalog.GroupShard)
	if err != nil || leader.Shard().LastChange() == 0 {
		return
	}
	if k.unfinished.Swap(false) || leader != k.tended || time.Since(k.tendedAt) > tendEvery {
		if k.tended, k.tendedAt = leader, time.Now(); k.tendAll(ctx, leader) != nil {
			k.tended = nil
		}
	}
}

func (r *record) idle(now time.Time, crowded bool) bool {
	unused := now.Sub(time.UnixMicro(r.usedAt))
	return r.known() && len(r.unfinished) == 0 && (unused > idleMax || crowded && r.kafka != nil && unused > crowdedIdleMax)
}

func (k *keeper) tendAll(ctx context.Context, leader *raft.Leader) error {
	store, _, err := k.Groups.Load(ctx, leader, forgottenKey)
	if err != nil {
		return err
	}
	var unfinished, idle, idleIfCrowded [][16]byte
	names, now := 0, k.Cluster.Host.Now()
	err = eachRecord(ctx, store, func(r *record) {
		if names++; len(r.unfinished) > 0 {
			unfinished = append(unfinished, r.ended.Owner)
		} else if r.idle(now, false) {
			idle = append(idle, r.ended.Owner)
		} else if r.idle(now, true) {
			idleIfCrowded = append(idleIfCrowded, r.ended.Owner)
		}
	})
	crowded := names > namesCrowded
	if crowded {
		idle = append(idle, idleIfCrowded...)
	}
	var calls errgroup.Group
	calls.SetLimit(callsMax)
	for _, owner := range unfinished {
		calls.Go(func() error { return k.hold(ctx, leader, owner, func(n *name) error { return n.finish(ctx) }) })
	}
	// One at a time, since each reads and writes the highest forgotten epoch.
	for i := 0; i < len(idle) && err == nil; i++ {
		err = k.hold(ctx, leader, idle[i], func(n *name) error { return n.forget(ctx, now, crowded) })
	}
	if failed := calls.Wait(); failed != nil {
		return failed
	}
	return err
}

func (n *name) forget(ctx context.Context, now time.Time, crowded bool) error {
	highest, err := n.forgotten(ctx)
	if err != nil || !n.idle(now, crowded) {
		return err
	}
	return n.settler.Groups.Commit(ctx, n.store, map[string][]byte{keyOf(n.ended.Owner): nil, forgottenKey: disk.AppendUints(nil, max(highest, n.ended.Epoch))})
}
