package raft

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/tarnstore/tarn/log"
)

const (
	// opensMax bounds how many replicas recover their logs at once.
	opensMax = 8
	// handOversMax keeps each shard's pause short, when a node leads hundreds.
	handOversMax = 32
	leaveRounds  = 2
)

// Config is what a Host needs.
type Config struct {
	FS         vfs.FS
	Dir        string // holds one directory for each replica
	JournalDir string // a directory above Dir; if empty, Dir itself
	Node       NodeID
	Transport  Transport
	Logger     *slog.Logger
	// NewMachine returns an empty Machine for a shard of commands, and nil for a
	// shard of rows.
	NewMachine func(ShardID) Machine
	Keyed      KeyedStore // may be nil if no shard will have changes
	// Retain is asked about each shard of rows every few seconds, and before an image. If it
	// is nil they keep everything.
	Retain func(ShardID) Retention
	// Removed, if set, names the nodes that are no longer watched. It must not call the Host.
	Removed func(NodeID) bool
	// Now gives the times that are stored, or compared with stored ones. If nil, it is this machine's clock.
	Now func() time.Time

	SegmentBytes int64 // 0 for the default
	JournalBytes int64 // likewise
	MarkerBytes  int   // applied between markers; 0 for the default

	choresEvery, diskStall time.Duration // for tests
}

// Host runs this node's replicas, at most one for each shard.
type Host struct {
	Config
	// Copying paces the images that this node sends to replicas without a vote.
	Copying Pace

	auditing Pace
	disk     diskWatch
	journal  *log.Journal
	started  time.Time
	budget   *semaphore.Weighted // bytes of proposals
	opens    chan struct{}
	changed  chan struct{} // asks for a review now
	leading  chan struct{}
	leaving  atomic.Bool
	// imageMovedAt is when any image last took bytes, by now.
	imageMovedAt atomic.Int64

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu           sync.Mutex // guards the rest; nothing else is locked under it
	replicas     map[ShardID]*replica
	peers        map[NodeID]*peer
	pulse        Pulse
	pulseChanged chan struct{}
}

// NewHost returns a host that runs no replica yet.
func NewHost(c Config) *Host {
	c.MarkerBytes, c.choresEvery = cmp.Or(c.MarkerBytes, markerBytesDefault), cmp.Or(c.choresEvery, choresEveryDefault)
	c.diskStall = cmp.Or(c.diskStall, diskStallDefault)
	if c.Now == nil {
		c.Now = time.Now
	}
	h := &Host{
		Config: c, started: time.Now(),
		journal:  &log.Journal{FS: c.FS, Dir: cmp.Or(c.JournalDir, c.Dir), FileBytes: c.JournalBytes, Logger: c.Logger},
		budget:   semaphore.NewWeighted(proposalBytesMax),
		opens:    make(chan struct{}, opensMax),
		changed:  make(chan struct{}, 1),
		leading:  make(chan struct{}, 1),
		replicas: map[ShardID]*replica{},
		peers:    map[NodeID]*peer{},
		// A random start keeps one process's versions from passing for another's.
		pulse:        Pulse{Version: 1 + rand.Uint64()>>1, Leads: map[ShardID]log.Term{}},
		pulseChanged: make(chan struct{}),
	}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	h.disk.slots = make(chan struct{}, syncsMax)
	h.auditing.SetRate(auditBytesPerSecond)
	h.workers.Go(h.reviewShards)
	return h
}

// now is monotonic nanoseconds, never 0.
func (h *Host) now() int64 { return 1 + int64(time.Since(h.started)) }

// Leading is signalled when a shard on this node gains a Leader. It is for one listener.
func (h *Host) Leading() <-chan struct{} { return h.leading }

// Shard returns the open replica of a shard, or nil.
func (h *Host) Shard(id ShardID) *Shard {
	h.mu.Lock()
	defer h.mu.Unlock()
	if r := h.replicas[id]; r != nil && r.shard != nil && r.shard.ctx.Err() == nil {
		return r.shard
	}
	return nil
}

// Leader returns this node's leadership of a shard, or ErrNotLeader.
func (h *Host) Leader(id ShardID) (*Leader, error) {
	if s := h.Shard(id); s != nil {
		return s.Leader()
	}
	return nil, ErrNotLeader
}

// Shards returns the open replicas.
func (h *Host) Shards() []*Shard {
	h.mu.Lock()
	defer h.mu.Unlock()
	shards := make([]*Shard, 0, len(h.replicas))
	for _, r := range h.replicas {
		if r.shard != nil && r.shard.ctx.Err() == nil {
			shards = append(shards, r.shard)
		}
	}
	return shards
}

// Failures returns the replicas that are stopped by an error.
func (h *Host) Failures() map[Ref]error {
	h.mu.Lock()
	defer h.mu.Unlock()
	failures := map[Ref]error{}
	for _, r := range h.replicas {
		if r.failure != nil {
			failures[r.Ref] = r.failure
		}
	}
	return failures
}

func (h *Host) unfit() bool { return h.leaving.Load() || h.DiskStalled() }

// Leave hands over every leadership that another voter can take, and seeks no more.
func (h *Host) Leave(ctx context.Context) {
	h.leaving.Store(true)
	signal(h.changed)
	// An election may have been under way, and a successor may have been leaving too.
	for range leaveRounds {
		var handovers errgroup.Group
		handovers.SetLimit(handOversMax)
		for _, s := range h.Shards() {
			if l, err := s.Leader(); err == nil {
				members := s.Members()
				rand.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
				handovers.Go(func() error { return l.HandOver(ctx, members) })
			}
		}
		if err := handovers.Wait(); err != nil {
			h.Logger.Debug("no handover", "error", err)
		}
	}
}

// Close stops every replica, and returns the errors of closing them.
func (h *Host) Close() error {
	h.mu.Lock()
	h.cancel()
	h.mu.Unlock()
	h.workers.Wait()
	var errs []error
	for _, r := range h.replicas {
		errs = append(errs, r.closeErr)
	}
	return errors.Join(append(slices.Compact(errs), h.journal.Close())...)
}
