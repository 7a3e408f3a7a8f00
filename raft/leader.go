package raft

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	hraft "github.com/hashicorp/raft"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/batch"
)

const (
	handOverTimeout = 3 * time.Second
	handOverPoll    = 5 * time.Millisecond
)

// Leader is this replica's authority over its shard, for at most one term. What
// was read through a Leader stays true for whatever that same Leader commits.
type Leader struct {
	shard *Shard
	term  log.Term
	done  chan struct{}
	slots chan struct{} // one for each proposal that is not committed yet

	// order makes proposals reach the library in the order of their offsets.
	order sync.Mutex
	// settling is held by the one Settlement.
	settling chan struct{}

	// Guarded by shard.mu.
	ready, paused, ended bool
	pending              []*proposal // in order; the first stored of them are in the log
	stored               int
	waitingSince         time.Time // since the last progress, or since pending was empty
	end                  log.Offset
	time                 log.Micros
	ahead                map[batch.ProducerID]pendingProducer
	nextRound            *round     // the confirmation that reads arriving now will share
	ending               *batch.Txn // whose end the Settlement has proposed
	lastSettling         Pending    // its latest proposal

	confirming sync.Mutex
	witnesses  []ReplicaID // who agreed in the last round; under confirming
}

// Leader returns this replica's leadership, or ErrNotLeader.
func (s *Shard) Leader() (*Leader, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.leader == nil || !s.leader.ready || s.Err() != nil {
		return nil, ErrNotLeader
	}
	return s.leader, nil
}

// Shard is the replica that leads.
func (l *Leader) Shard() *Shard { return l.shard }

// Done is closed when the leadership ends.
func (l *Leader) Done() <-chan struct{} { return l.done }

// Term orders leaders: the higher is the later.
func (l *Leader) Term() log.Term { return l.term }

// followLibrary ends or begins a Leader to match the library's role. Only the
// supervisor calls it.
func (s *Shard) followLibrary() {
	leading, term := s.raft.State() == hraft.Leader, log.Term(s.raft.CurrentTerm())
	s.mu.Lock()
	current := s.leader != nil && leading && s.leader.term == term
	s.mu.Unlock()
	if current {
		return
	}
	s.resign()
	if !leading {
		return
	}
	l := &Leader{
		shard: s, term: term, done: make(chan struct{}), settling: make(chan struct{}, 1),
		slots: make(chan struct{}, proposalsMax), ahead: map[batch.ProducerID]pendingProducer{},
	}
	l.slots <- struct{}{}
	s.mu.Lock()
	s.leader = l
	barrier := l.enqueueLocked(log.NewEntry(log.Header{Kind: log.KindEmpty}, nil), 0)
	s.mu.Unlock()
	s.raft.Apply(encodeTicket(barrier.ticket), 0)
	s.logger.Debug("leading", "term", term)
	signal(s.host.changed)
}

func (s *Shard) resign() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.leader != nil {
		s.leader.endLocked()
	}
}

func (l *Leader) endLocked() {
	for _, p := range l.pending {
		p.finishLocked(ErrOutcomeUnknown)
	}
	l.ended, l.pending, l.ahead, l.shard.leader = true, nil, nil, nil
	close(l.done)
	l.shard.notifyLocked()
	signal(l.shard.changed)
	signal(l.shard.host.changed)
}

// round is one check that no later leader exists.
type round struct {
	done chan struct{}
	err  error
}

// Confirm returns a tip that includes every write acknowledged before the call.
// It costs one round trip, shared by concurrent callers, and no disk write.
func (l *Leader) Confirm(ctx context.Context) (log.Tip, error) {
	s := l.shard
	s.mu.Lock()
	r, first := l.nextRound, l.nextRound == nil
	if first {
		r = &round{done: make(chan struct{})}
		l.nextRound = r
	}
	s.mu.Unlock()
	if first {
		l.runRound(r)
	}
	select {
	case <-r.done:
		return s.Applied(), r.err
	case <-ctx.Done():
		return log.Tip{}, ctx.Err()
	}
}

// runRound counts voters itself, since the library's VerifyLeader counts
// non-voters too, and replies to heartbeats that left before the read arrived.
func (l *Leader) runRound(r *round) {
	l.confirming.Lock()
	defer l.confirming.Unlock()
	defer close(r.done)
	s := l.shard
	s.mu.Lock()
	l.nextRound = nil
	ended := l.ended
	s.mu.Unlock()
	unchallenged := func(reply Reply) bool { return reply.Term <= l.term }
	confirmed := !ended && log.Term(s.raft.CurrentTerm()) == l.term
	if confirmed {
		l.witnesses, confirmed = s.poll(Message{Kind: KindTerm}, l.witnesses, unchallenged)
	}
	if !confirmed {
		r.err = ErrNotLeader
	}
}

// HandOver stops taking proposals, and has one of the candidates elected as soon
// as it holds every entry. The library's own transfer is not used: it can leave a
// leader that refuses writes for good.
func (l *Leader) HandOver(ctx context.Context, candidates []Member) error {
	s := l.shard
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(m Member) bool {
		return !m.Voter || m.Replica == s.self.Replica || !l.CaughtUp(m) || !s.host.Fit(m.Node, 0)
	})
	l.pause(true)
	defer l.pause(false)
	ctx, cancel := context.WithTimeout(ctx, handOverTimeout)
	defer cancel()
	for asked := false; asked || len(candidates) > 0; {
		if i := l.successor(candidates); i >= 0 && !asked {
			reply, err := s.send(ctx, candidates[i], &Message{Kind: KindCampaign, Term: l.term})
			asked, candidates = err == nil && reply.OK, slices.Delete(candidates, i, i+1)
		}
		select {
		case <-l.done:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(handOverPoll):
		}
	}
	return errors.New("no other voter is ready to lead")
}

func (l *Leader) pause(paused bool) {
	l.shard.mu.Lock()
	defer l.shard.mu.Unlock()
	l.paused = paused
}

// successor finds a candidate that lacks nothing, or returns -1.
func (l *Leader) successor(candidates []Member) int {
	s := l.shard
	_, tip := s.store.Bounds()
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.IndexFunc(candidates, func(m Member) bool {
		return len(l.pending) == 0 && s.followers[m.Replica].match >= tip.Index
	})
}
