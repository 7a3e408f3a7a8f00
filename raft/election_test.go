package raft

import "testing"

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
