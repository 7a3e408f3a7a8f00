package raft

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/disk"
)

// audit expects a hash from each of some nodes.
func (c *testCluster) audit(nodes ...NodeID) (v *Verdict) {
	c.Helper()
	for _, node := range nodes {
		s := c.caughtUp(node)
		c.until("the leader knows it", func() bool { return c.leader().CaughtUp(s.self) })
	}
	v, err := c.leader().Audit(c.Context())
	if c.check(err); len(v.Hashes) != len(nodes) {
		c.Fatalf("of nodes %v, these gave a hash: %v", nodes, v.Hashes)
	}
	return v
}

func (c *testCluster) expectAgreement(nodes ...NodeID) {
	c.Helper()
	if v := c.audit(nodes...); !v.Agreed() || len(v.Outvoted) > 0 {
		c.Fatalf("the replicas differ: %+v", v)
	}
}

// misremember gives a replica a producer that no entry accounts for.
func (c *testCluster) misremember(node NodeID, producer byte) {
	s := c.caughtUp(node)
	s.mu.Lock()
	defer s.mu.Unlock()
	_, h := oneRow(producer, 0)
	s.state.producers.Record(h, 0, s.state.tip.Time)
}

func TestEqualReplicasHashAlikeHoweverTheyGotTheirState(t *testing.T) {
	c := newTrimmingCluster(t, often, 1, 2, 3)
	c.writeRange(0, 50)
	c.archive(Retention{})
	c.awaitStart(50, 1, 2, 3)
	c.markAll(2)
	c.writeRange(50, 55)
	c.add(4, nil)
	c.steerTo(append(members(1, 2, 3), Member{Replica: 4, Node: 4}))
	c.expectAgreement(1, 2, 3, 4)
}

func TestTheMetadataGroupIsAuditedToo(t *testing.T) {
	c := newCluster(t, MetadataShard, 1, 2, 3)
	c.check(c.leader().Command(t.Context(), []byte("command")))
	c.markAll(2)
	c.expectAgreement(1, 2, 3)
}

// Every checksum of the odd replica holds, so nothing but an audit can tell.
func TestAReplicaWithOtherRowsIsOutvotedForGoodAndReplaced(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	l, odd, other := c.trio()
	c.meddle(func(to NodeID, m *Message, deliver func() (Reply, error)) (Reply, error) {
		if run, err := log.ParseRun(m.Frames); err == nil && to == odd {
			m.Frames = nil
			for _, e := range run.Entries {
				if e.Kind == log.KindRows {
					e = log.NewEntry(e.Header, append(slices.Clone(e.Payload[:len(e.Payload)-1]), 'x'))
				}
				m.Frames = e.AppendFrame(m.Frames)
			}
		}
		return deliver()
	})
	c.write(1, 1)
	if v := c.audit(1, 2, 3); v.Agreed() || !slices.Equal(v.Outvoted, members(odd)) {
		t.Fatalf("node %d is the odd one, and the verdict is %+v", odd, v)
	}
	for _, when := range []string{"after the audit", "after a restart"} {
		if err := c.failure(odd); !errors.Is(err, disk.ErrCorrupt) {
			t.Fatalf("%s: %v", when, err)
		}
		c.stop(odd)
		c.start(odd)
	}
	c.add(4, nil)
	c.steerTo(members(l.node(), other, 4))
	c.expectRows(firstRows(2), 4)
	c.expectAgreement(l.node(), other, 4)
}

func TestALeaderThatIsOutvotedStopsItself(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	l, a, b := c.trio()
	c.misremember(l.node(), 7)
	if v := c.audit(1, 2, 3); !slices.Equal(v.Outvoted, members(l.node())) || !errors.Is(c.failure(l.node()), disk.ErrCorrupt) {
		t.Fatalf("node %d is the odd one, and the verdict is %+v", l.node(), v)
	}
	c.write(1, 1)
	c.expectAgreement(a, b)
}

func TestWithoutAMajorityOfVotersAnAuditStopsNobody(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	l, a, b := c.trio()
	// It sides with the leader, but has no vote.
	c.add(4, nil)
	c.steerTo(append(members(1, 2, 3), Member{Replica: 4, Node: 4}))
	c.misremember(a, 7)
	c.misremember(b, 8)
	if v := c.audit(1, 2, 3, 4); v.Agreed() || len(v.Outvoted) > 0 || l.shard.Err() != nil {
		t.Fatalf("%+v; the leader says %v", v, l.shard.Err())
	}
	c.expectRows(firstRows(1), 1, 2, 3, 4)
}

// The audit's own entry commits without the slower follower, which then looks as if it lagged.
func TestAnAuditOfAnIdleShardWaitsForTheSlowerFollower(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	l, slow, _ := c.trio()
	c.until("the shard has long been idle", func() bool {
		l.shard.mu.Lock()
		defer l.shard.mu.Unlock()
		p := l.shard.followers[ReplicaID(slow)]
		p.caughtUpAt = p.caughtUpAt.Add(-caughtUpWithin)
		l.shard.followers[ReplicaID(slow)] = p
		return len(l.pending) == 0 && p.match == l.shard.state.tip.Index
	})
	var asked atomic.Bool
	c.lose(func(to NodeID, m *Message) bool {
		if to == slow && m.Kind == KindAudit {
			asked.Store(true)
		}
		return to == slow && len(m.Frames) > 0 && !asked.Load()
	})
	if v, err := l.Audit(t.Context()); err != nil || len(v.Hashes) != 3 {
		t.Fatalf("%+v, %v", v, err)
	}
}

func TestAReplicaThatGivesNoHashDoesNotKeepOthersFromBeingHeard(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	l, a, b := c.trio()
	c.expectAgreement(1, 2, 3)
	mute, next := min(a, b), max(a, b)
	heard := make(chan struct{})
	// It stays busy until the member after it has answered.
	c.meddle(func(to NodeID, m *Message, deliver func() (Reply, error)) (Reply, error) {
		reply, err := deliver()
		if m.Kind == KindAudit && to == next && reply.OK {
			close(heard)
		} else if m.Kind == KindAudit && to == mute {
			select {
			case <-heard:
				return Reply{}, errLost
			default:
				return Reply{}, nil
			}
		}
		return reply, err
	})
	v, err := l.Audit(t.Context())
	if c.check(err); len(v.Hashes) != 2 || !v.Agreed() {
		t.Fatalf("%+v", v)
	}
}
