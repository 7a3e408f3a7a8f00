package room

import (
	"cmp"
	"context"
	"time"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
)

const (
	// slowBytesPerSecond is shared by all that this node takes for replicas on low disks.
	slowBytesPerSecond = 8 << 20
	waitMax            = 5 * time.Second
)

// Admit returns once a batch may be proposed to a shard. It waits while a live node with a replica
// is low on space, and refuses if one has none, or if too many batches are waiting already.
func (w *Watcher) Admit(ctx context.Context, shard raft.ShardID, bytes int) error {
	level, node := w.tightest(shard)
	if level == catalog.RoomLow {
		wait, ok := w.queue(bytes)
		if !ok {
			return w.refuse(node, "is low on disk space, and writes are slowed to less than is being sent")
		}
		if wait > 0 {
			if w.slowed.Add(1); !pause(ctx, wait, nil) {
				return ctx.Err()
			}
			level, node = w.tightest(shard)
		}
	}
	if level == catalog.RoomNone {
		return w.refuse(node, "is nearly out of disk space")
	}
	return nil
}

// tightest finds the node with the least room among a shard's replicas. One that is down takes no
// bytes, and could not report that it has room again.
func (w *Watcher) tightest(id raft.ShardID) (level catalog.Room, node raft.NodeID) {
	state, self := w.cluster.Catalog(), w.self()
	shard := state.Shards[id]
	if shard == nil {
		return w.Level(), self
	}
	for _, members := range [...][]raft.Member{shard.Replicas, shard.Leaving} {
		for _, m := range members {
			room := w.Level()
			if m.Node != self {
				room = cmp.Or(state.Nodes[m.Node], &unknownNode).Room
			}
			if room > level && (m.Node == self || w.alive(m.Node)) {
				level, node = room, m.Node
			}
		}
	}
	return level, node
}

var unknownNode catalog.Node

// queue makes a batch wait for those before it, so that a lone writer of small ones hardly
// notices, and no batch is too large to get through.
func (w *Watcher) queue(bytes int) (wait time.Duration, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	if wait = max(0, w.paidOff.Sub(now)); wait > waitMax {
		return 0, false
	}
	w.paidOff = now.Add(wait + time.Duration(bytes)*time.Second/slowBytesPerSecond)
	return wait, true
}

func (w *Watcher) refuse(id raft.NodeID, cause string) error {
	w.refused.Add(1)
	address := cmp.Or(w.cluster.Catalog().Nodes[id], &unknownNode).Address
	return pb.Refuse(pb.Code_CODE_UNAVAILABLE,
		"node %d (%s) %s; writes resume once rows are archived or space is freed there", id, cmp.Or(address, "this one"), cause)
}
