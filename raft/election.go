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
	switch {
	case !trouble:
		e.troubleSince = time.Time{}
	case e.troubleSince.IsZero():
		e.troubleSince = time.Now()
	default:
		return time.Since(e.troubleSince)
	}
	return 0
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
