package raft

import (
	"slices"
	"time"

	hraft "github.com/hashicorp/raft"

	"github.com/tarnstore/tarn/log"
)

const (
	reviewEvery = 50 * time.Millisecond
	// reviewCalmEvery applies while every shard has a leader.
	reviewCalmEvery = 500 * time.Millisecond
	// The library has no way to end these roles early, so the group is reopened.
	candidacyMax = 2 * time.Second
	isolationMax = 2 * time.Second
	stallMax     = 15 * time.Second
	// electionsMax is for one node. Thousands at once starve its pulses, which starts more.
	electionsMax = 32
)

// reviewShards is the one clock that all shards' elections run on.
func (h *Host) reviewShards() {
	next := time.NewTimer(0)
	defer next.Stop()
	for stuck := false; ; {
		select {
		case <-h.ctx.Done():
			return
		case <-next.C:
		case <-h.changed:
		}
		stuck = h.reviewDisk(stuck)
		leads, calm := h.reviewElections()
		if calm && !stuck {
			next.Reset(reviewCalmEvery)
		} else {
			next.Reset(reviewEvery)
		}
		h.updatePulse(leads)
		// With many shards changing at once, reviews must not run back to back.
		sleep(h.ctx, time.Millisecond+time.Duration(len(leads))*20*time.Microsecond)
	}
}

func (h *Host) reviewElections() (leads map[ShardID]log.Term, calm bool) {
	leads, calm = map[ShardID]log.Term{}, true
	var waiting []*Shard
	free := electionsMax
	for _, s := range h.Shards() {
		standing, term := s.review()
		calm = calm && standing == settled
		switch {
		case term != 0:
			leads[s.id] = term
		case standing == electing:
			free--
		case standing == wanting:
			waiting = append(waiting, s)
		}
	}
	giveTurns(waiting, free)
	return leads, calm
}

// standing is what a review finds.
type standing int

const (
	settled   standing = iota // it leads, or a live node claims to
	unsettled                 // that should change soon, without the host's help
	electing                  // it uses one of the node's turns
	wanting                   // it asks for one
)

// review runs on the host's clock and never blocks, so it works while the shard's
// disk hangs. It also returns the term that this replica leads in, or 0.
func (s *Shard) review() (standing, log.Term) {
	canvassing := s.election.turn.Load() // first, since a turn ends after the candidacy begins
	role := s.raft.State()
	isolated := role == hraft.Leader && s.host.anyPeerSilent() && !s.QuorumAlive()
	troubled := s.election.troubledFor(role == hraft.Candidate || isolated)
	switch {
	case role == hraft.Candidate && troubled > candidacyMax<<min(s.undecided.Load(), 4):
		s.undecided.Add(1)
		s.reopen("an election was not decided")
	case isolated && troubled > isolationMax:
		s.reopen("most voters are out of reach")
	case role == hraft.Leader && s.host.DiskStalled() && s.replaceable():
		s.reopen("the disk does not answer")
	case role == hraft.Leader && s.stalled():
		s.reopen("writes are not committing")
	case role == hraft.Leader && s.forsaken():
		s.reopen("most voters are stopped")
	case role == hraft.Leader:
		s.undecided.Store(0)
		return settled, log.Term(s.raft.CurrentTerm())
	case canvassing, role == hraft.Candidate && troubled < candidacyMax:
		return electing, 0
	case role == hraft.Follower && !s.unclaimed():
		return settled, 0
	case role == hraft.Follower && s.leaderless() && !s.election.resting():
		return wanting, 0
	}
	return unsettled, 0
}

// giveTurns starts as many elections as there are free turns, and always the catalog's.
func giveTurns(wanting []*Shard, free int) {
	for _, s := range wanting {
		if (free > 0 || s.id == MetadataShard) && s.shouldCanvass() {
			s.election.turn.Store(true)
			signal(s.changed)
			free--
		}
	}
}

// reopen stops the shard, so that its supervisor starts it again as a follower.
func (s *Shard) reopen(reason string) {
	s.logger.Info("stepping back", "reason", reason)
	s.fail(errClosed)
	s.resign()
}

// stalled excuses a leader whose own disk has done its part, and whose commit may be waiting
// for an image, so long as this node's images are moving.
func (s *Shard) stalled() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.leader
	if l == nil || len(l.pending) == 0 || time.Since(l.waitingSince) <= stallMax {
		return false
	}
	_, tip := s.store.Bounds()
	onDisk := l.stored > 0 && tip.Index > s.state.tip.Index
	return !onDisk || s.imaging.Load() == 0 || s.host.now()-s.host.imageMovedAt.Load() > int64(stallMax)
}

// forsaken finds a leader without a majority whose nodes are alive, and which has no write to stall.
func (s *Shard) forsaken() bool {
	var stopped []ReplicaID
	s.mu.Lock()
	for replica, since := range s.refusedSince {
		if time.Since(since) > stallMax {
			stopped = append(stopped, replica)
		}
	}
	s.mu.Unlock()
	return len(stopped) > 0 && !s.quorumAliveWithout(stopped)
}

// replaceable reports whether the other voters could elect a leader by themselves.
func (s *Shard) replaceable() bool {
	voters := s.voters()
	others := slices.DeleteFunc(slices.Clone(voters), func(m Member) bool { return m.Node == s.self.Node || !s.host.Fit(m.Node, 0) })
	return len(others) > len(voters)/2
}
