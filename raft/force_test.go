package raft

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/tarnstore/tarn/log"
)

// floor is above the founders, and lets nodes 4 and 5 join afterwards.
const floor = 4

func (c *testCluster) force(node NodeID) {
	c.Helper()
	c.until("the replica is forced", func() bool { return c.host(node).Force(c.Context(), c.ref(node), floor) == nil })
}

func TestOnlyForceGetsPastALostMajority(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	l, a, b := c.trio()
	receipt := c.write(1, 1)
	c.stop(a)
	c.stop(b)
	if _, err := tryWrite(l, 1, 2); !errors.Is(err, ErrOutcomeUnknown) {
		t.Fatalf("a write without a majority: %v", err)
	}
	s := c.open(l.node())
	c.until("the survivor has given up", func() bool { s = c.open(l.node()); return s != l.shard })
	if s.seekElection(); c.confirmedLeader() != nil || !slices.Equal(s.Members(), members(1, 2, 3)) {
		t.Fatalf("the survivor goes on by itself, with %v", s.Members())
	}

	c.force(l.node())
	// What was in doubt is kept, and retries are still known.
	c.expectRows(firstRows(3), l.node())
	if again := c.write(1, 1); again.Offset != receipt.Offset || again.Time != receipt.Time {
		t.Fatalf("a retry got %+v, and first %+v", again, receipt)
	}
	c.add(4, nil)
	c.add(5, nil)
	c.steerTo(members(l.node(), 4, 5))
	c.markAll(l.node())
	c.force(l.node()) // the same order again changes nothing
	c.writeRange(3, 5)
	c.expectAgreement(l.node(), 4, 5)
	c.stop(l.node())
	c.expectRows(firstRows(5), 4, 5)
}

func TestAMajorityThatWasGivenUpCannotTakeTheSurvivorBack(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	old, survivor, _ := c.trio()
	c.isolate(survivor)
	c.write(2, 0)
	c.force(survivor)
	var l *Leader
	c.until("the survivor leads", func() bool { l, _ = c.host(survivor).Leader(rowShard); return l != nil })
	c.isolate()

	m, image := c.captureImage(old.shard, survivor)
	m.Term = l.term + 1
	if _, err := c.receiver(survivor, m).DeliverImage(t.Context(), m, bytes.NewReader(image)); !errors.Is(err, ErrNoReplica) {
		t.Errorf("an image: %v", err)
	}
	for _, m.Kind = range []MessageKind{KindAppend, KindVote, KindCanvass} {
		if _, err := c.host(survivor).Deliver(t.Context(), m); !errors.Is(err, ErrNoReplica) {
			t.Errorf("a message of kind %d: %v", m.Kind, err)
		}
	}
	if l.StepToward(members(1, 2, 3)) {
		t.Error("the survivor takes an old member back")
	}
	_, err := tryWrite(l, 1, 1)
	if rows, readErr := readRows(l.shard); err != nil || readErr != nil || !slices.Equal(rows, firstRows(2)) || l.term <= old.term+1000 {
		t.Fatalf("in term %d the survivor has %v: %v, %v", l.term, rows, err, readErr)
	}
}

func TestAReplicaWithoutAVoteOrWithoutAnEntryCanBeForced(t *testing.T) {
	for name, rows := range map[string]int{"copy": 3, "empty": 0} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, rowShard, 1)
			c.add(2, nil)
			if rows > 0 {
				c.steerTo(append(members(1), Member{Replica: 2, Node: 2}))
				c.expectRows(c.writeRange(0, rows), 2)
			}
			c.stop(1)
			c.force(2)
			c.write(1, rows)
			c.markAll(2)
			c.expectRows(firstRows(rows+1), 2)
		})
	}
}

func TestTheMetadataGroupCanBeForced(t *testing.T) {
	c := newCluster(t, MetadataShard, 1, 2, 3)
	c.check(c.leader().Command(t.Context(), []byte("before;")))
	c.caughtUp(3)
	c.stop(1)
	c.stop(2)
	c.force(3)
	c.check(c.leader().Command(t.Context(), []byte("after;")))
	c.markAll(3)
	c.add(4, nil)
	c.steerTo(members(3, 4))
	if got := c.caughtUp(4).Machine().Encode(); string(got) != "before;after;" {
		t.Fatalf("the new replica has %q", got)
	}
}

func TestAForceIsWholeOrAbsentAfterPowerFailsAtAnyCall(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	c.trio()
	c.stop(2)
	c.stop(3)
	var mu sync.Mutex
	var crashes []*vfs.MemFS
	mem, r := c.disks[1].(*vfs.MemFS), rand.New(rand.NewPCG(1, 1))
	c.setFault(1, func(op errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData {
			crashes = append(crashes, mem.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: r.IntN(3) * 50, RNG: r}))
		}
		return nil
	})
	c.force(1)
	c.until("the survivor is alone", func() bool { return len(c.open(1).Members()) == 1 })
	c.stop(1)
	c.setFault(1, nil)
	outcomes := map[ReplicaID]int{}
	for i, crashed := range crashes {
		c.disks[1] = crashed
		c.start(1)
		s := c.open(1)
		outcomes[s.Floor()]++
		if (s.Floor() == floor) != (len(s.Members()) == 1) || s.Stored().End != 1 {
			t.Fatalf("crash %d left floor %d, members %v and %+v", i, s.Floor(), s.Members(), s.Stored())
		}
		c.stop(1)
	}
	if len(outcomes) != 2 {
		t.Fatalf("the crashes, by the floor that they left: %v", outcomes)
	}
}

func TestATailThatWasNeverCommittedDoesNotPassForWhatIsArchived(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	old, _, _ := c.trio()
	early, _ := old.shard.Cut()
	c.isolate(old.node())
	c.stop(old.node())
	// The same place as the next leader's first row will have, after its barrier.
	store, err := log.Open(old.shard.host.logOptions(old.shard.dir + "/log"))
	c.check(err)
	_, tip := store.Bounds()
	data, _ := oneRow(2, 0)
	c.check(errors.Join(store.Append([]log.Entry{
		log.NewEntry(log.Header{Kind: log.KindRows, Index: tip.Index + 1, Term: tip.Term, Offset: tip.End, Count: 1, Time: tip.Time}, data),
	}), store.Close()))
	c.write(1, 1)
	late, _ := c.leader().shard.Cut()
	c.appendBehindItsBack(old, int(late.Index))
	c.start(old.node())
	if s := c.open(old.node()); !s.Extends(early) || s.Extends(late) || s.Stored().End != late.End {
		t.Errorf("a log that ends at %+v extends %+v: %v, and %+v: %v", s.Stored(), early, s.Extends(early), late, s.Extends(late))
	}
	// A follower may hold archived entries, and not know that they are committed.
	c.lose(func(_ NodeID, m *Message) bool { m.Commit = 0; return false })
	c.write(1, 2)
	l := c.leader()
	latest, _ := l.shard.Cut()
	follower := 6 - old.node() - l.node()
	if s := c.open(follower); !s.Extends(latest) || s.Applied().End == latest.End {
		t.Errorf("a log that ends at %+v, applied to %+v, does not extend %+v", s.Stored(), s.Applied(), latest)
	}
}
