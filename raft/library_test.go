package raft

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	hraft "github.com/hashicorp/raft"

	"github.com/tarnstore/tarn/log"
)

// These tests stage the known faults of hashicorp/raft that this package works around.

func TestAHeartbeatDoesNotChangeTheTermUnderAnAppend(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	old, _, _ := c.trio()
	blocked, release := c.hangDisk(old.node())
	c.isolate(old.node())
	doomed := []Pending{c.propose(old, 2, 0)}
	<-blocked
	doomed = append(doomed, c.propose(old, 2, 1)) // the library stores this one after the heartbeat
	c.writeRange(1, 3)
	next := c.leader()
	c.isolate()

	// A fast path would have answered by the time that the sender gives up.
	brief, cancel := context.WithTimeout(t.Context(), heardWithin)
	defer cancel()
	heartbeat := &Message{Kind: KindAppend, Shard: rowShard, From: next.shard.self, To: old.shard.self.Replica, Term: next.term}
	if reply, err := old.shard.host.Deliver(brief, heartbeat); err == nil || log.Term(old.shard.raft.CurrentTerm()) != old.term {
		t.Fatalf("in the middle of an append it answered %+v, %v, and is in term %d", reply, err, old.shard.raft.CurrentTerm())
	}
	release()
	for _, pending := range doomed {
		if _, err := pending.Wait(t.Context()); !errors.Is(err, ErrOutcomeUnknown) {
			t.Fatalf("a write of the deposed leader: %v", err)
		}
	}
	c.expectRows(firstRows(3), 1, 2, 3)
	c.expectAgreement(1, 2, 3)
}

func TestALeaderDeposedDuringAHandOverTakesWritesWhenItLeadsAgain(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	old, lagging, _ := c.trio()
	c.lose(func(to NodeID, m *Message) bool {
		if to == lagging && m.Kind == KindCampaign {
			t.Error("a follower that lacks entries was asked to lead")
		}
		return to == lagging && m.Term == old.term && len(m.Frames) > 0
	})
	c.write(1, 1)
	// It has only just fallen behind, so the handover waits for it.
	old.shard.mu.Lock()
	p := old.shard.followers[ReplicaID(lagging)]
	p.caughtUpAt = time.Now().Add(time.Hour)
	old.shard.followers[ReplicaID(lagging)] = p
	old.shard.mu.Unlock()
	var handOver sync.WaitGroup
	handOver.Go(func() { _ = old.HandOver(t.Context(), members(lagging)) }) // it is deposed, or runs out of time
	c.until("the handover has begun", func() bool { return errors.Is(old.Announce(t.Context()), ErrNotLeader) })
	c.isolate(old.node())
	c.write(1, 2)
	c.isolate()
	handOver.Wait()
	c.lose(nil)
	_, err := tryWrite(c.steerLeaderTo(old.node()), 1, 3)
	c.check(err)
	c.expectRows(firstRows(4), 1, 2, 3)
}

func TestANewLeaderServesNoReadBeforeItKnowsWhatIsCommitted(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	old, a, b := c.trio()
	// The followers never hear that the row is committed, and the next leader cannot commit.
	c.lose(func(_ NodeID, m *Message) bool { m.Commit = 0; return m.Term > old.term && len(m.Frames) > 0 })
	c.write(1, 1)
	c.stop(old.node())
	var next *Shard
	c.until("a follower is elected", func() bool {
		return slices.ContainsFunc([]NodeID{a, b}, func(node NodeID) bool {
			next = c.open(node)
			next.mu.Lock()
			defer next.mu.Unlock()
			return next.leader != nil
		})
	})
	if _, err := next.Leader(); !errors.Is(err, ErrNotLeader) || next.Applied().End != 1 {
		t.Fatalf("with %d of 2 rows applied it says %v", next.Applied().End, err)
	}
	c.lose(nil)
	if tip, err := c.leader().Confirm(t.Context()); err != nil || tip.End != 2 {
		t.Fatalf("the first read ends at %+v, %v", tip, err)
	}
}

func TestEveryWaitEndsWithItsCallerItsQuorumOrItsNode(t *testing.T) {
	for name, end := range map[string]func(*testCluster, NodeID){
		"shutdown":    (*testCluster).stop,
		"lost quorum": func(c *testCluster, node NodeID) { c.isolate(node) },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, rowShard, 1, 2, 3)
			l, a, b := c.trio()
			c.starve(a, b)
			var accepted []Pending
			for len(l.slots) < cap(l.slots) {
				accepted = append(accepted, c.propose(l, 2, len(accepted)))
			}
			queued := make(chan error, 1)
			go func() { _, err := tryWrite(l, 3, 0); queued <- err }()

			ended, cancel := context.WithCancel(t.Context())
			cancel()
			data, h := oneRow(4, 0)
			_, queueErr := l.Append(ended, data, h, 0)
			if _, err := accepted[0].Wait(ended); !errors.Is(err, context.Canceled) || !errors.Is(queueErr, context.Canceled) {
				t.Fatalf("callers that gave up got %v and %v", err, queueErr)
			}
			end(c, l.node())
			for i, pending := range accepted {
				if _, err := pending.Wait(t.Context()); !errors.Is(err, ErrOutcomeUnknown) {
					t.Fatalf("write %d: %v", i, err)
				}
			}
			if err := <-queued; !errors.Is(err, ErrNotLeader) {
				t.Fatalf("a write that was never accepted: %v", err)
			}
		})
	}
}

func TestARemovedVoterUnseatsNobodyAndItsNodeReturnsWithoutAVote(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	l, removed, other := c.trio()
	c.isolate(removed)
	c.steerTo(members(l.node(), other))
	s := c.open(removed)
	c.until("it misses its leader", s.leaderless)
	// It is past the canvass, as when the cut came just after one, so its term does rise.
	c.check(s.campaign(t.Context()))
	c.until("its term is past the leader's", func() bool { return log.Term(s.raft.CurrentTerm()) > l.term })
	var canvassed atomic.Int32
	c.meddle(func(_ NodeID, m *Message, deliver func() (Reply, error)) (Reply, error) {
		reply, err := deliver()
		if m.Kind == KindCanvass && err == nil {
			canvassed.Add(1)
		}
		return reply, err
	})
	c.isolate()
	c.until("it has lost that election, and asks for support again", func() bool { return canvassed.Load() >= 4 || c.leader() != l })
	if now := c.leader(); now != l {
		t.Fatalf("the leader of term %d was replaced in term %d", l.term, now.term)
	}

	var last hraft.AppendEntriesResponse
	if err := (wire{l.shard}).AppendEntries("", s.self.address(), &hraft.AppendEntriesRequest{Term: uint64(l.term)}, &last); err == nil {
		t.Fatalf("a last call to it tells the library of term %d", last.Term)
	}

	returned, h := Member{Replica: 13, Node: removed, Voter: true}, c.host(removed)
	want := append(members(l.node(), other), returned)
	c.check(h.Create(Ref{rowShard, returned.Replica}, nil, log.Tip{}))
	h.Start(Ref{rowShard, returned.Replica})
	c.lose(func(to NodeID, m *Message) bool { return to == removed })
	c.steerTo(append(members(l.node(), other), Member{Replica: returned.Replica, Node: removed}))
	if l.StepToward(want) {
		t.Fatal("a replica that has not caught up gets a vote")
	}
	c.lose(nil)
	c.steerTo(want)
	if c.expectRows(firstRows(1), removed); c.leader() != l {
		t.Fatal("the return cost an election")
	}
}
