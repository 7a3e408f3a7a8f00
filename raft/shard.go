package raft

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	hraft "github.com/hashicorp/raft"

	"github.com/tarnstore/tarn/log"
)

// The library's own timers are only a backstop behind the host's liveness watch.
const (
	libraryTimeout       = 5 * time.Minute
	libraryCommitTimeout = 30 * time.Second
	// Followers of the metadata group serve from what they apply, so they are told sooner.
	metadataCommitTimeout = 250 * time.Millisecond
)

var errClosed = errors.New("the replica was closed")

// Shard is one open replica. It stops for good when it is closed or fails, and
// the host may then open a new one in its place, so callers should not keep it.
type Shard struct {
	host   *Host
	id     ShardID
	self   Member
	dir    string
	logger *slog.Logger
	opened time.Time
	floor  ReplicaID

	store entryStore
	keyed Keyed
	votes *votes
	raft  *hraft.Raft
	inbox chan hraft.RPC
	ready chan struct{} // closed once raft is set

	ctx     context.Context // its cause is why the shard stopped
	fail    context.CancelCauseFunc
	changed chan struct{} // asks the supervisor to look at leadership and elections

	election election
	// undecided counts candidacies that ran out since this replica last knew a leader, and outlives a
	// reopening. Each doubles the next one's time, so that slow disks can elect too.
	undecided *atomic.Int32
	imaging   atomic.Int32 // images being sent, or waiting their turn
	heardAt   atomic.Int64 // when a leader or a candidate last got through, by Host.now

	chores    sync.WaitGroup
	marking   sync.Mutex    // held while a marker is stored
	announced log.Index     // the archived entry that followers were last told is committed; only chores use it
	trimmed   log.Index     // how far an unread log was last asked to trim; likewise
	durable   atomic.Uint64 // what Keyed.Durable last gave
	arrival   atomic.Pointer[arrival]

	mu            sync.Mutex // guards the rest, and the state of leader and its proposals
	state         state
	unapplied     []summary // every stored entry after state.tip
	marked        marker
	audit         audit
	unmarkedBytes int
	leader        *Leader
	tickets       uint64
	followers     map[ReplicaID]progress
	refusedSince  map[ReplicaID]time.Time // followers on live nodes whose calls keep failing
	watchers      map[chan<- struct{}]int
}

func (h *Host) openShard(ref Ref, undecided *atomic.Int32) (*Shard, error) {
	s := &Shard{
		host: h, id: ref.Shard, self: Member{Replica: ref.Replica, Node: h.Node}, dir: h.replicaDir(ref),
		logger:    h.Logger.With("shard", ref.Shard),
		opened:    time.Now(),
		undecided: undecided,
		inbox:     make(chan hraft.RPC),
		ready:     make(chan struct{}),
		changed:   make(chan struct{}, 1),

		followers:    map[ReplicaID]progress{},
		refusedSince: map[ReplicaID]time.Time{},
		watchers:     map[chan<- struct{}]int{},
	}
	s.ctx, s.fail = context.WithCancelCause(context.Background())
	s.votes = &votes{fs: h.FS, path: h.FS.PathJoin(s.dir, voteFile), fail: s.fail, wait: h.onDisk}
	// The journal must be done with the log before an image can take its place.
	if s.id != MetadataShard {
		if err := h.journal.Replay(h.FS.PathJoin(s.dir, logDir)); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(s.resumeInstall(), s.votes.load(), s.checkNotDiverged()); err != nil {
		return nil, err
	}
	var err error
	if s.store, err = h.openStore(s.id, h.FS.PathJoin(s.dir, logDir), h.journal); err != nil {
		return nil, err
	}
	if err = s.loadState(); err == nil {
		err = s.finishForce()
	}
	if err == nil {
		if h.Keyed != nil && s.Machine() == nil {
			s.keyed = h.Keyed.Open(s)
		}
		s.raft, err = hraft.NewRaft(s.libraryConfig(), commitListener{s}, logStore{s}, s.votes, markerStore{s}, wire{s})
	}
	if err != nil {
		return nil, errors.Join(err, s.store.Close())
	}
	close(s.ready)
	if s.LastChange() > 0 {
		s.keyed.Changed()
	}
	return s, nil
}

func (s *Shard) libraryConfig() *hraft.Config {
	c := hraft.DefaultConfig()
	c.LocalID = s.self.serverID()
	c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLeaseTimeout = libraryTimeout, libraryTimeout, libraryTimeout
	if c.CommitTimeout = libraryCommitTimeout; s.id == MetadataShard {
		c.CommitTimeout = metadataCommitTimeout
	}
	c.MaxAppendEntries, c.BatchApplyCh = proposalsMax, true
	c.SnapshotThreshold, c.SnapshotInterval, c.NoSnapshotRestoreOnStart = math.MaxUint64, 24*time.Hour, true
	c.ShutdownOnRemove, c.NoLegacyTelemetry, c.Logger = false, true, hclog.NewNullLogger()
	return c
}

// close returns the failure that stopped the shard, if one did.
func (s *Shard) close() error {
	s.fail(errClosed)
	s.resign()
	err := s.raft.Shutdown().Error()
	s.chores.Wait()
	if s.keyed != nil {
		s.keyed.Close()
	}
	if cause := s.Err(); cause != errClosed {
		err = cause
	} else if err == nil {
		err = s.markAndTrim(s.retention(), true)
	}
	if closeErr := s.store.Close(); err == nil {
		err = closeErr
	}
	return err
}

// ID names the shard.
func (s *Shard) ID() ShardID { return s.id }

// Now is the host's clock.
func (s *Shard) Now() time.Time { return s.host.Now() }

// Replica names this copy of the shard.
func (s *Shard) Replica() ReplicaID { return s.self.Replica }

// Err is nil while the shard runs, and then why it stopped.
func (s *Shard) Err() error { return context.Cause(s.ctx) }

// Machine is the state machine of a shard of commands, or nil.
func (s *Shard) Machine() Machine { return s.state.machine }

// Applied is the end of what this replica knows to be committed. It may be stale;
// Leader.Confirm is not.
func (s *Shard) Applied() log.Tip {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.tip
}

// Stored is the end of this replica's log, committed or not.
func (s *Shard) Stored() log.Tip {
	_, tip := s.store.Bounds()
	return tip
}

// LastRows is the index of the latest applied entry with rows or changes, or that dropped batches
// which were staged after those. An archive has to pass it before all of them can be trimmed.
func (s *Shard) LastRows() log.Index {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.lastRows
}

// Settings returns the last that Leader.Configure committed, and their entry's
// index, which is 0 before the first.
func (s *Shard) Settings() ([]byte, log.Index) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.settings, s.state.settingsIndex
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
