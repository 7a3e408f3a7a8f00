// Package room watches the free space of a node's data directory, tells the cluster when
// it runs short, and holds back writers before any replica's disk fills. It is not public API.
//
// Invariants:
//  1. A node knows its own level without the catalog, and others' from it.
//  2. A level worsens at the first sample that calls for it, and eases only with a margin.
//  3. A batch that is refused has had no effect, and no batch waits longer than waitMax.
//  4. A level counts open staged batches twice, since a commit copies them and cannot be refused.
package room

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/cluster"
	"github.com/tarnstore/tarn/raft"
)

// publishRetry is also how soon a level that something else overwrote is published again.
const publishRetry = 250 * time.Millisecond

// sharedCatalog is the part of a Cluster that shares levels.
type sharedCatalog interface {
	Catalog() *catalog.State
	Update(context.Context, func(draft *catalog.State) error) (*catalog.State, error)
	SetRoom(catalog.Room)
}

// Watcher follows one node's disk. It implements prometheus.Collector.
type Watcher struct {
	cluster sharedCatalog
	self    func() raft.NodeID
	alive   func(raft.NodeID) bool
	measure func() (vfs.DiskUsage, error)
	staged  func() int64
	logger  *slog.Logger

	level           atomic.Uint32
	free            atomic.Int64
	slowed, refused atomic.Uint64

	// Only sample and its caller use these.
	gauge   gauge
	failing bool

	mu      sync.Mutex
	paidOff time.Time // when the slowed batches so far have had their time
}

// New needs a cluster that has been entered. It measures the disk once.
func New(c *cluster.Cluster) *Watcher {
	w := &Watcher{
		cluster: c, logger: c.Logger,
		self:    func() raft.NodeID { return c.Network.Self },
		alive:   func(node raft.NodeID) bool { return c.Host.Alive(node) },
		measure: func() (vfs.DiskUsage, error) { return c.FS.GetDiskUsage(c.Dir) },
		staged:  c.Host.StagedBytes,
	}
	w.sample()
	return w
}

// Level is this node's own, which the catalog may not have yet.
func (w *Watcher) Level() catalog.Room { return catalog.Room(w.level.Load()) }

// Free is how many bytes this process could write at the last sample.
func (w *Watcher) Free() int64 { return w.free.Load() }

// Run samples the disk and publishes its level, until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	changed := make(chan struct{}, 1)
	// A catalog without a leader must not hold up the samples.
	var publisher sync.WaitGroup
	defer publisher.Wait()
	publisher.Go(func() {
		for w.publish(ctx); pause(ctx, publishRetry, changed); {
			w.publish(ctx)
		}
	})
	for pause(ctx, sampleEvery(w.gauge.free), nil) {
		if w.sample() {
			select {
			case changed <- struct{}{}:
			default:
			}
		}
	}
}

// sample reports whether the level changed. It keeps the last one if the disk gives no answer.
func (w *Watcher) sample() bool {
	usage, err := w.measure()
	if err != nil && !w.failing {
		w.logger.Warn("cannot measure the free disk space", "error", err)
	}
	if w.failing = err != nil; w.failing {
		return false
	}
	before, free, staged := w.Level(), int64(usage.AvailBytes), w.staged()
	level := w.gauge.read(time.Now(), max(0, free-staged), int64(usage.TotalBytes))
	if w.free.Store(free); level == before {
		return false
	}
	w.level.Store(uint32(level))
	w.cluster.SetRoom(level)
	severity := slog.LevelInfo
	if level > before {
		severity = slog.LevelWarn
	}
	w.logger.Log(context.Background(), severity, consequences[level], "free_bytes", free, "staged_bytes", staged)
	return true
}

var consequences = [...]string{
	catalog.RoomAmple: "the disk has room again",
	catalog.RoomShort: "the disk is short of space, so rows are archived and trimmed early",
	catalog.RoomLow:   "the disk is low on space, so writes are slowed",
	catalog.RoomNone:  "the disk is nearly full, so writes are refused",
}

func (w *Watcher) publish(ctx context.Context) {
	if node := w.cluster.Catalog().Nodes[w.self()]; node == nil || node.Room == w.Level() {
		return
	}
	_, err := w.cluster.Update(ctx, func(draft *catalog.State) error {
		draft.EditNode(w.self(), func(node *catalog.Node) { node.Room = w.Level() })
		return nil
	})
	if err != nil {
		w.logger.Debug("cannot publish the disk's level yet", "error", err)
	}
}

// pause reports whether ctx is still live after a wait that wake may cut short.
func pause(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
