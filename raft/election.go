package raft

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	hraft "github.com/hashicorp/raft"

	"github.com/tarnstore/tarn/log"
)

const (
	// A leader that got through this recently may just not be in a pulse yet.
	heardWithin = 200 * time.Millisecond
	// promiseLasts keeps a voter from encouraging two candidates at once.
	promiseLasts  = 200 * time.Millisecond
	canvassGapMax = 100 * time.Millisecond
	// founderFirst is how long a new shard waits for the founder that was meant to lead it.
	founderFirst = 10 * time.Second
	// The library has no way to end these roles early, so the group is reopened.
	candidacyMax = 2 * time.Second
	isolationMax = 2 * time.Second
	stallMax     = 15 * time.Second
	// electionsMax is for one node. Thousands at once starve its pulses, which starts more.
	electionsMax = 32
)

// election is one replica's part in choosing a leader.
type election struct {
	turn atomic.Bool // given by the host's review, and held through one canvass

	mu           sync.Mutex
	promisedTo   ReplicaID
	promiseEnds  time.Time
	nextCanvass  time.Time
	troubleSince time.Time // since it has been a candidate, or a leader without a quorum
}

func (e *election) promise(to ReplicaID) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.promisedTo != to && time.Now().Before(e.promiseEnds) {
		return false
	}
	e.promisedTo, e.promiseEnds = to, time.Now().Add(promiseLasts)
	return true
}

func (e *election) release(from ReplicaID) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.promisedTo == from {
		e.promiseEnds = time.Time{}
	}
}

// rest withdraws this replica's own bid for a random while, to let another's through.
func (e *election) rest(self ReplicaID) {
	e.release(self)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.nextCanvass = time.Now().Add(rand.N(canvassGapMax))
}

func (e *election) resting() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return time.Now().Before(e.nextCanvass)
}

// troubledFor returns how long trouble has been reported without a break.
func (e *election) troubledFor(trouble bool) time.Duration {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !trouble || e.troubleSince.IsZero() {
		if e.troubleSince = (time.Time{}); trouble {
			e.troubleSince = time.Now()
		}
		return 0
	}
	return time.Since(e.troubleSince)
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

// QuorumAlive reports whether most voters are on nodes that answer this one.
func (s *Shard) QuorumAlive() bool { return s.quorumAliveWithout(nil) }

func (s *Shard) quorumAliveWithout(stopped []ReplicaID) bool {
	voters, alive := s.voters(), 0
	for _, m := range voters {
		if !slices.Contains(stopped, m.Replica) && s.host.Alive(m.Node) {
			alive++
		}
	}
	return alive > len(voters)/2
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

// unclaimed reports that no live node claims to lead this shard.
func (s *Shard) unclaimed() bool {
	node, term := s.host.peerLeading(s.id)
	return node == 0 || term < log.Term(s.raft.CurrentTerm())
}

func (s *Shard) leaderless() bool {
	heard := s.heardAt.Load()
	return (heard == 0 || s.host.now()-heard >= int64(heardWithin)) && s.unclaimed()
}

func (s *Shard) mayCampaign() bool {
	self, _ := findMember(s.Members(), s.self.Replica)
	return self.Voter && s.raft.State() == hraft.Follower && !s.host.unfit()
}

func (s *Shard) shouldCanvass() bool {
	if !s.leaderless() || !s.mayCampaign() || !s.QuorumAlive() {
		return false
	}
	_, tip := s.store.Bounds()
	first := s.Members()[0]
	return tip.Index != 1 || first.Replica == s.self.Replica || !s.host.Alive(first.Node) || time.Since(s.opened) >= founderFirst
}

// seekElection campaigns only when a majority also misses the leader, so that a
// node which is merely cut off does not raise the term and unseat a good one.
func (s *Shard) seekElection() {
	if !s.election.turn.Load() {
		return
	}
	defer s.election.turn.Store(false)
	if !s.leaderless() || !s.election.promise(s.self.Replica) {
		return
	}
	_, tip := s.store.Bounds()
	canvass := Message{Kind: KindCanvass, Term: log.Term(s.raft.CurrentTerm()), Index: tip.Index, LogTerm: tip.Term}
	_, encouraged := s.poll(canvass, nil, func(r Reply) bool { return r.OK })
	if !encouraged || !s.mayCampaign() || s.campaign(s.ctx) != nil {
		s.election.rest(s.self.Replica)
		// Promises left standing would fail the next canvass, which would leave its own, and so
		// on. Among three voters, a canvass that got one has succeeded.
		if len(s.voters()) > 3 {
			s.poll(Message{Kind: KindWithdraw}, nil, func(Reply) bool { return true })
		}
	}
}

func (s *Shard) upToDate(candidate *Message) bool {
	_, tip := s.store.Bounds()
	return candidate.LogTerm > tip.Term || candidate.LogTerm == tip.Term && candidate.Index >= tip.Index
}

// removed tells a candidate that has missed its own removal, and whose term must unseat nobody,
// from one that joined while this replica was away, whose log is the later.
func (s *Shard) removed(candidate *Message) bool {
	_, member := findMember(s.Members(), candidate.From.Replica)
	return !member && !s.upToDate(candidate)
}

func (s *Shard) wouldVote(m *Message) bool {
	return s.upToDate(m) && s.raft.State() == hraft.Follower && s.leaderless() && !s.host.DiskStalled() && s.election.promise(m.From.Replica)
}

func (s *Shard) campaign(ctx context.Context) error {
	_, err := s.askLibrary(ctx, &hraft.TimeoutNowRequest{RPCHeader: hraft.RPCHeader{ProtocolVersion: hraft.ProtocolVersionMax}})
	return err
}
