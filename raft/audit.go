package raft

import (
	"context"
	"errors"
	"math/bits"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/disk"
)

// An audit is an entry at which every replica hashes its state: all entries so far, the producers,
// the open transactions and the keyed rows. Checksums show that bytes are as they were written; this
// shows that the same ones were.
const (
	// auditMethod is the entry's payload. A replica that does not know it gives no hash.
	auditMethod = 1

	auditBytesPerSecond = 64 << 20
	auditPollFirst      = 2 * time.Millisecond
	auditPollMax        = 250 * time.Millisecond
	// The others get this long, and a few times what the leader itself took.
	auditPatience = 5 * time.Second

	divergedFile = "diverged"
)

var errDiverged = disk.Corruptf("its content differs from that of most of the shard's voters")

// audit is a replica's part in the latest.
type audit struct {
	index log.Index
	hash  uint64
	done  bool // else the keyed rows are still to come
}

// mix need not withstand an attacker. It is part of the marker's format.
func mix(hash uint64, values ...uint64) uint64 {
	for _, v := range values {
		hash = bits.RotateLeft64((hash^v)*0x9e3779b97f4a7c15, 29) + 1
	}
	return hash
}

func (s *Shard) beginAuditLocked(e *summary) {
	if len(e.payload) != 1 || e.payload[0] != auditMethod {
		return
	}
	writers := s.state.producers.Encode(nil)
	if !s.state.owners.Empty() { // as in the marker
		writers = s.state.owners.Encode(writers)
	}
	s.audit = audit{index: e.Index, hash: mix(s.state.hash, uint64(disk.Checksum(writers))), done: s.state.lastChange == 0}
	if !s.audit.done {
		s.keyed.Changed()
	}
}

// AuditDue is the entry after which keyed state owes a call of FinishAudit, or 0.
func (s *Shard) AuditDue() log.Index {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.audit.done {
		return 0
	}
	return s.audit.index
}

// FinishAudit reads keyed state as of exactly that entry, and closes it.
func (s *Shard) FinishAudit(index log.Index, export Export) {
	var hash uint64
	err := export.Chunks(func(chunk []byte) error {
		if s.AuditDue() != index {
			return errSuperseded
		}
		hash = mix(hash, uint64(disk.Checksum(chunk[min(4, len(chunk)):]))) // past a checksum, which would cancel out
		return s.host.auditing.Wait(s.ctx, len(chunk))
	})
	err = errors.Join(err, export.Close())
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && s.audit.index == index {
		s.audit.hash, s.audit.done = mix(s.audit.hash, hash), true
	}
}

func (s *Shard) answerAudit(index log.Index) Reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.audit.index != index {
		return Reply{Mismatch: s.state.tip.Index >= index}
	}
	return Reply{OK: s.audit.done, Hash: s.audit.hash}
}

// Verdict is the outcome of an audit.
type Verdict struct {
	Index log.Index
	// Hashes are of the members that gave one in time.
	Hashes map[Member]uint64
	// Outvoted differ from a majority of the voters, and have been told to stop.
	Outvoted []Member
}

// Agreed reports whether the hashes are all the same.
func (v *Verdict) Agreed() bool {
	distinct := map[uint64]bool{}
	for _, hash := range v.Hashes {
		distinct[hash] = true
	}
	return len(distinct) <= 1
}

// Audit compares the replicas. Without a majority for one hash it stops none.
func (l *Leader) Audit(ctx context.Context) (*Verdict, error) {
	s, started := l.shard, time.Now()
	// The audit's own entries make the slower follower of an idle shard look as if it lagged.
	ready := slices.DeleteFunc(s.Members(), func(m Member) bool { return !l.CaughtUp(m) })
	pending, err := l.start(ctx, log.KindAudit, []byte{auditMethod})
	if err == nil {
		_, err = pending.Wait(ctx)
	}
	if err == nil {
		err = l.Announce(ctx)
	}
	if err != nil {
		return nil, err
	}
	v, members := &Verdict{Index: pending.Index(), Hashes: map[Member]uint64{}}, s.Members()
	self, _ := findMember(members, s.self.Replica)
	if hash, ok := l.askHash(ctx, self, v.Index); ok {
		v.Hashes[self] = hash
	}
	patience, cancel := context.WithTimeout(ctx, auditPatience+3*time.Since(started))
	defer cancel()
	var mu sync.Mutex
	var askers sync.WaitGroup
	for _, m := range members {
		if m != self && (slices.Contains(ready, m) || l.CaughtUp(m)) {
			askers.Go(func() {
				if hash, ok := l.askHash(patience, m, v.Index); ok {
					mu.Lock()
					defer mu.Unlock()
					v.Hashes[m] = hash
				}
			})
		}
	}
	askers.Wait()
	v.Outvoted = outvoted(members, v.Hashes)
	l.stopOutvoted(ctx, v, self)
	return v, ctx.Err()
}

// stopOutvoted stops this replica last, since it could then tell no other.
func (l *Leader) stopOutvoted(ctx context.Context, v *Verdict, self Member) {
	s := l.shard
	for _, m := range v.Outvoted {
		s.logger.Error("a replica has diverged from the others, and is rebuilt", "node", m.Node, "replica", m.Replica, "entry", v.Index)
		if m != self {
			// It answers by stopping. If it does not hear, the next audit tells it again.
			_, _ = s.send(ctx, m, &Message{Kind: KindDiverged, Index: v.Index})
		}
	}
	if slices.Contains(v.Outvoted, self) {
		s.stopDiverged()
	}
}

func (l *Leader) askHash(ctx context.Context, from Member, index log.Index) (hash uint64, ok bool) {
	s := l.shard
	for delay := auditPollFirst; ctx.Err() == nil && s.Err() == nil; delay = min(2*delay, auditPollMax) {
		reply, err := s.answerAudit(index), error(nil)
		if from.Replica != s.self.Replica {
			reply, err = s.send(ctx, from, &Message{Kind: KindAudit, Index: index})
		}
		if reply.OK || reply.Mismatch || err != nil {
			return reply.Hash, reply.OK
		}
		sleep(ctx, delay)
	}
	return 0, false
}

func outvoted(members []Member, hashes map[Member]uint64) []Member {
	voters, votes := 0, map[uint64]int{}
	for _, m := range members {
		if !m.Voter {
			continue
		}
		voters++
		if hash, gave := hashes[m]; gave {
			votes[hash]++
		}
	}
	for right, count := range votes {
		if count > voters/2 {
			return slices.DeleteFunc(slices.Clone(members), func(m Member) bool {
				hash, gave := hashes[m]
				return !gave || hash == right
			})
		}
	}
	return nil
}

// stopDiverged leaves a file, since a restart would find nothing wrong.
func (s *Shard) stopDiverged() {
	s.fail(errors.Join(errDiverged, disk.Replace(s.host.FS, s.host.FS.PathJoin(s.dir, divergedFile), nil)))
}

func (s *Shard) checkNotDiverged() error {
	_, err := s.host.FS.Stat(s.host.FS.PathJoin(s.dir, divergedFile))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err == nil {
		return errDiverged
	}
	return err
}
