package raft

import (
	"errors"
	"testing"
	"time"
)

func newImpatientCluster(t *testing.T, founders ...NodeID) *testCluster {
	c := newCluster(t, rowShard)
	c.diskStall = 300 * time.Millisecond
	for _, node := range founders {
		c.add(node, members(founders...))
	}
	return c
}

func TestANodeWhoseDiskStallsGivesUpLeadingUntilItAnswers(t *testing.T) {
	c := newImpatientCluster(t, 1, 2, 3)
	old, other, _ := c.trio()
	_, release := c.hangDisk(old.node())
	pending := c.propose(old, 1, 1)
	// Otherwise the check on commits that stall would end the leadership too, only later.
	c.until("the leadership has ended", func() bool {
		old.shard.mu.Lock()
		defer old.shard.mu.Unlock()
		old.waitingSince = time.Now()
		return old.ended
	})
	if _, err := pending.Wait(t.Context()); !errors.Is(err, ErrOutcomeUnknown) || !old.shard.host.DiskStalled() {
		t.Fatalf("the write gave %v; stalled: %v", err, old.shard.host.DiskStalled())
	}
	c.writeRange(1, 3)
	c.until("the others know that it is alive, and unfit", func() bool {
		return c.host(other).Alive(old.node()) && !c.host(other).Fit(old.node(), 0)
	})
	release()
	c.steerLeaderTo(old.node())
	c.writeRange(3, 4)
	c.expectRows(firstRows(4), 1, 2, 3)
}

func TestALeaderThatNobodyCanReplaceWaitsForItsDisk(t *testing.T) {
	for name, founders := range map[string][]NodeID{"alone": {1}, "with one of two followers": {1, 2, 3}} {
		t.Run(name, func(t *testing.T) {
			c := newImpatientCluster(t, founders...)
			c.expectRows(c.writeRange(0, 1), founders...)
			l := c.leader()
			down := l.node()%3 + 1
			c.stop(down)
			c.until("the follower is missed", func() bool { return !l.shard.host.Alive(down) })
			_, release := c.hangDisk(l.node())
			pending := c.propose(l, 1, 1)
			c.until("the stall is noticed", l.shard.host.DiskStalled)
			l.shard.review()
			release()
			_, err := pending.Wait(t.Context())
			c.check(err)
		})
	}
}

func TestADiskThatAnswersAnyCallHasNotStalled(t *testing.T) {
	c := newCluster(t, rowShard)
	h := &Host{Config: c.boot(1).Config, started: time.Now().Add(-time.Hour), disk: diskWatch{slots: make(chan struct{}, syncsMax)}}
	age := func() { h.disk.quietSince.Add(-2 * int64(h.diskStall)) }
	expect := func(when string, reviews int, stalled bool) {
		t.Helper()
		for suspected := false; reviews > 0; reviews-- {
			suspected = h.reviewDisk(suspected)
		}
		if h.DiskStalled() != stalled {
			t.Errorf("%s, stalled is %v", when, !stalled)
		}
	}
	expect("without a call", 2, false)
	c.check(h.onDisk(func() error {
		expect("as a call begins after a long rest", 2, false)
		age()
		expect("at the first look, as after a freeze", 1, false)
		expect("at the second look", 2, true)
		c.check(h.onDisk(func() error { return nil }))
		expect("once another call is answered", 2, false)
		return nil
	}))
}

func TestAFollowerWhoseDiskStalledIsKnownToLagAndThenCatchesUp(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	l, slow, other := c.trio()
	blocked, release := c.hangDisk(slow)
	c.write(1, 1)
	<-blocked
	c.writeRange(2, 300)
	c.until("it counts as behind, though its node answers", func() bool { return !l.CaughtUp(members(slow)[0]) && l.shard.host.Alive(slow) })
	release()
	c.until("it has caught up, with no write to prompt that", func() bool { return c.open(slow).Stored().End == 300 })
	c.stop(other)
	_, err := tryWrite(l, 1, 300)
	c.check(err)
	c.expectRows(firstRows(301), slow)
}

func TestAStalledDiskEncouragesNoCandidate(t *testing.T) {
	c := newImpatientCluster(t, 1, 2, 3)
	c.expectRows(c.writeRange(0, 1), 1, 2, 3)
	l, stalled, other := c.trio()
	blocked, _ := c.hangDisk(stalled)
	c.write(1, 1)
	<-blocked
	c.until("the stall is noticed", c.host(stalled).DiskStalled)
	c.lose(func(NodeID, *Message) bool { return true })
	c.isolate(l.node())
	voter, tip := c.open(stalled), c.open(other).Stored()
	c.until("the leader is missed", voter.leaderless)
	if voter.wouldVote(&Message{From: members(other)[0], Index: tip.Index, LogTerm: tip.Term}) {
		t.Error("it promised a vote that it cannot store")
	}
}
