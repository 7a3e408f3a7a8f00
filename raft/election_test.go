package raft

import (
	"sync"
	"testing"
	"time"

	"github.com/tarnstore/tarn/log"
)

// The old leader has nothing to send, so no refused append tells it that it was deposed.
func TestAnIdleDeposedLeaderHelpsToReplaceItsSuccessor(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	want := c.writeRange(0, 1)
	c.expectRows(want, 1, 2, 3)
	old := c.leader().node()
	c.isolate(old)
	want = append(want, c.writeRange(1, 2)...)
	c.isolate(c.leader().node())
	want = append(want, c.writeRange(2, 3)...)
	c.expectRows(want, old)
}

func TestOnlyACanvassFromALaterTermEndsALeadership(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	c.write(1, 0)
	l := c.leader()
	canvass := Message{Kind: KindCanvass, Shard: rowShard, From: members(l.node()%3 + 1)[0], To: l.shard.self.Replica, Term: l.term}
	for _, leads := range []bool{true, false} {
		_, _ = l.shard.host.Deliver(t.Context(), &canvass) // a replica that steps back answers with an error
		if _, err := l.Confirm(t.Context()); (err == nil) != leads {
			t.Fatalf("after a canvass from term %d, the leader of term %d confirms with %v", canvass.Term, l.term, err)
		}
		canvass.Term++
	}
}

func TestAFailedCanvassLeavesNoPromise(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3, 4, 5)
	c.expectRows(c.writeRange(0, 1), 1, 2, 3, 4, 5)
	leader := c.leader().node()
	var rest []*Shard
	for i := range NodeID(3) {
		rest = append(rest, c.caughtUp((leader+i)%5+1))
	}
	// Of the bare majority, one is bound to a replica out of reach, so every canvass fails.
	pledge := func(s *Shard, to ReplicaID) {
		s.election.mu.Lock()
		defer s.election.mu.Unlock()
		s.election.promisedTo, s.election.promiseEnds = to, time.Now().Add(time.Hour)
	}
	candidate, willing, bound := rest[0], rest[1], rest[2]
	pledge(bound, ReplicaID(leader))
	pledge(willing, candidate.self.Replica)
	c.isolate(leader, (leader+3)%5+1)
	c.until("the promise is withdrawn", func() bool {
		willing.election.mu.Lock()
		defer willing.election.mu.Unlock()
		return willing.election.promisedTo == candidate.self.Replica && willing.election.promiseEnds.IsZero()
	})
	bound.election.release(ReplicaID(leader))
	c.write(1, 1)
}

func TestElectionsTakeTurnsWhenManyShardsLoseTheirLeader(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	const first, shards = 100, 3 * electionsMax
	var mu sync.Mutex
	asking, most := map[ShardID]int{}, 0
	c.meddle(func(_ NodeID, m *Message, deliver func() (Reply, error)) (Reply, error) {
		if m.Kind != KindCanvass || m.From.Node != 1 || m.Shard < first {
			return deliver()
		}
		note := func(change int) {
			mu.Lock()
			defer mu.Unlock()
			if asking[m.Shard] += change; asking[m.Shard] == 0 {
				delete(asking, m.Shard)
			}
			most = max(most, len(asking))
		}
		note(1)
		defer note(-1)
		time.Sleep(4 * reviewEvery) // a slow network
		return deliver()
	})
	for _, node := range []NodeID{3, 2, 1} {
		for shard := range ShardID(shards) {
			ref := Ref{first + shard, ReplicaID(node)}
			c.check(c.host(node).Create(ref, members(1, 2, 3), log.Tip{}))
		}
		for shard := range ShardID(shards) {
			c.host(node).Start(Ref{first + shard, ReplicaID(node)})
		}
	}
	for shard := range ShardID(shards) {
		c.until("every shard has a leader", func() bool { return c.host(1).LeaderOf(first+shard) != 0 })
	}
	mu.Lock()
	defer mu.Unlock()
	if most == 0 || most > electionsMax {
		t.Errorf("one node ran %d elections at once, and may run %d", most, electionsMax)
	}
}

func TestAnIdleLeaderStepsBackWhenLiveNodesDoNotRunItsFollowers(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	c.expectRows(c.writeRange(0, 1), 1, 2, 3)
	l, first, second := c.trio()
	refusedForLong := func(node NodeID) {
		c.host(node).Stop(c.ref(node))
		l.StepToward(members(1, 2, 3, 4)) // an entry that is no proposal
		c.until("the leader is refused", func() bool {
			l.shard.mu.Lock()
			defer l.shard.mu.Unlock()
			_, refused := l.shard.refusedSince[ReplicaID(node)]
			if refused {
				l.shard.refusedSince[ReplicaID(node)] = time.Now().Add(-2 * stallMax)
			}
			return refused
		})
	}
	if refusedForLong(first); l.shard.forsaken() {
		t.Fatal("the leader gives up while it has a majority")
	}
	c.until("the change is committed", func() bool { _, settled := l.shard.membersIndex(); return settled })
	c.host(second).Stop(c.ref(second))
	l.shard.raft.RemoveServer(members(4)[0].serverID(), 0, time.Second)
	refusedForLong(second)
	c.until("the claim ends", func() bool { return c.host(second).LeaderOf(rowShard) == 0 })
}
