package raft

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/tarnstore/tarn/log"
)

const (
	often = 5 * time.Millisecond
	never = time.Hour // the test calls tidy
)

func newTrimmingCluster(t *testing.T, choresEvery time.Duration, founders ...NodeID) *testCluster {
	c := newCluster(t, rowShard)
	c.choresEvery = choresEvery
	for _, node := range founders {
		c.add(node, members(founders...))
	}
	return c
}

// archive publishes all that is committed.
func (c *testCluster) archive(r Retention) log.Tip {
	tip, _ := c.leader().shard.Cut()
	r.Archived = tip.Index
	c.retention.Store(&r)
	return tip
}

func (c *testCluster) awaitStart(start log.Offset, nodes ...NodeID) {
	c.Helper()
	for _, node := range nodes {
		c.until(fmt.Sprint("node ", node, " starts at ", start), func() bool { return c.open(node).Start() == start })
	}
}

// expectHot checks that a replica has exactly the rows of writeRange between two offsets.
func (c *testCluster) expectHot(s *Shard, start, end log.Offset) {
	c.Helper()
	if _, err := s.Read(start-1, 1); !errors.Is(err, log.ErrAbsent) || s.Start() != start || s.Applied().End != end {
		c.Fatalf("it has offsets %d to %d, not %d to %d; a read before them gave %v", s.Start(), s.Applied().End, start, end, err)
	}
	for offset := start; offset < end; offset++ {
		run, err := s.Read(offset, 1)
		if data, _ := oneRow(1, int(offset)); err != nil || run.Entries[0].Offset != offset || !bytes.Equal(run.Entries[0].Payload, data) {
			c.Fatalf("offset %d: %+v, %v", offset, run.Entries, err)
		}
	}
}

func TestEveryReplicaOfAQuietShardTrimsExactlyToTheArchive(t *testing.T) {
	c := newTrimmingCluster(t, often, 1, 2, 3)
	c.writeRange(0, 100)
	c.archive(Retention{})
	c.awaitStart(100, 1, 2, 3)
	c.writeRange(100, 110)
	tip, _ := c.leader().shard.Cut()
	c.writeRange(110, 113)
	c.retention.Store(&Retention{Archived: tip.Index})
	c.awaitStart(110, 1, 2, 3)
	for node := range NodeID(3) {
		c.expectHot(c.caughtUp(node+1), 110, 113)
	}
	s := c.leader().shard
	_, entriesErr := s.Entries(tip.Index, 1)
	_, seekErr := s.SeekTime(tip.Time, s.Applied())
	if offset, err := s.SeekTime(tip.Time+1, s.Applied()); err != nil || offset != 110 || s.HotStart() != tip ||
		!errors.Is(entriesErr, log.ErrAbsent) || !errors.Is(seekErr, log.ErrAbsent) {
		t.Fatalf("from %+v: %d, %v; before it: %v, and %v", s.HotStart(), offset, err, entriesErr, seekErr)
	}
}

func TestArchivedRowsStayHotUnlessTheDiskIsShort(t *testing.T) {
	c := newTrimmingCluster(t, never, 1)
	c.writeRange(0, 100)
	s := c.leader().shard
	c.retention.Store(&Retention{Urgent: true})
	c.check(s.tidy())
	c.expectHot(s, 0, 100)
	tip := c.archive(Retention{Hot: time.Hour})
	c.writeRange(100, 103)
	c.check(s.tidy())
	c.expectHot(s, 0, 103)
	c.retention.Store(&Retention{Archived: tip.Index, Hot: time.Hour, Urgent: true})
	c.check(s.tidy())
	c.expectHot(s, 100, 103)
}

// The shard's log is written by hand, since a leader would give its rows the present time.
func TestASlowStreamsRowsLeaveASegmentAtATime(t *testing.T) {
	c := newTrimmingCluster(t, never)
	start := time.Now().Add(-1000 * time.Hour)
	c.base.Time = log.Micros(start.UnixMicro())
	h := c.boot(1)
	c.check(h.Create(c.ref(1), members(1), c.base))
	store, err := log.Open(h.logOptions(h.FS.PathJoin(h.replicaDir(c.ref(1)), logDir)))
	c.check(err)
	for n := range 10 {
		data, _ := oneRow(1, n)
		at := log.Micros(start.Add(time.Duration(n) * 100 * time.Hour).UnixMicro())
		c.check(store.Append([]log.Entry{log.NewEntry(log.Header{Kind: log.KindRows, Index: log.Index(n + 2), Term: 1, Offset: log.Offset(n), Count: 1, Time: at}, data)}))
		if n == 3 {
			c.check(store.Roll(at, 0))
		}
	}
	c.check(store.Close())
	h.Start(c.ref(1))
	s := c.leader().shard
	c.archive(Retention{Hot: 450 * time.Hour})
	c.check(s.tidy())
	c.expectHot(s, 4, 10)
	// The rest had been open for too long, and so no later row can hold it back.
	c.writeRange(10, 12)
	c.archive(Retention{Hot: 50 * time.Hour})
	c.check(s.tidy())
	c.expectHot(s, 10, 12)
	c.setFault(1, func(op errorfs.Op) error { return fmt.Errorf("a chore with nothing to do touched %s", op.Path) })
	c.check(s.tidy())
}

func TestALeaderKeepsWhatALiveFollowerLacksUnlessItsDiskIsShort(t *testing.T) {
	c := newTrimmingCluster(t, never, 1, 2, 3)
	c.expectRows(c.writeRange(0, 1), 1, 2, 3)
	l := c.leader()
	slow := l.node()%3 + 1
	appends := l.shard.host.peer(slow).appends
	c.check(appends.Acquire(t.Context(), appendBytesMax))
	c.writeRange(1, 100)
	c.archive(Retention{})
	c.check(l.shard.tidy())
	c.expectHot(l.shard, 0, 100)
	c.archive(Retention{Urgent: true})
	c.check(l.shard.tidy())
	c.expectHot(l.shard, 100, 100)
	appends.Release(appendBytesMax)
	c.awaitStart(100, slow)
}

func TestAFollowerThatReturnsAfterTheTrimGetsAnImageAndKnowsRetries(t *testing.T) {
	c := newTrimmingCluster(t, often, 1, 2, 3)
	c.expectRows(c.writeRange(0, 1), 1, 2, 3)
	first := c.leader().node()
	away := first%3 + 1
	c.stop(away)
	c.writeRange(1, 100)
	receipt := c.write(1, 99)
	c.archive(Retention{})
	c.writeRange(100, 105)
	c.awaitStart(100, first)
	c.start(away)
	c.until("it has the unarchived rows, with no write to prompt that", func() bool { return c.open(away).Applied().End == 105 })
	c.expectHot(c.open(away), 100, 105)
	c.steerTo(members(away))
	if again := c.write(1, 99); again != receipt || c.leader().node() != away {
		t.Fatalf("node %d answered %+v; first %+v", c.leader().node(), again, receipt)
	}
}

// The library does not ask its store about the marker that it was opened with.
func TestAFollowerJustOneEntryBeforeTheTrimGetsAnImage(t *testing.T) {
	c := newTrimmingCluster(t, never, 1)
	c.add(2, nil)
	c.steerTo(append(members(1), Member{Replica: 2, Node: 2}))
	c.expectRows(c.writeRange(0, 3), 2)
	c.stop(2)
	c.markAll(1)
	s := c.leader().shard
	marked := s.markedIndex()
	c.writeRange(3, 4)
	c.check(errors.Join(s.markThrough(marked+1), s.store.(*log.Log).Split(marked+1), s.store.TrimThrough(marked+1)))
	c.start(2)
	c.until("it has caught up", func() bool { _, tip := c.open(2).store.Bounds(); return tip.End == 4 })
}

func TestANewReplicaCopiesNoArchivedRow(t *testing.T) {
	c := newTrimmingCluster(t, never, 1)
	c.writeRange(0, 5)
	c.archive(Retention{Hot: time.Hour})
	c.writeRange(5, 8)
	c.add(2, nil)
	c.steerTo(members(1, 2))
	c.expectHot(c.caughtUp(1), 0, 8)
	s := c.caughtUp(2)
	c.expectHot(s, 5, 8)
	// Its catalog may know of no version yet.
	c.retention.Store(&Retention{Urgent: true})
	c.check(s.tidy())
	if bytes, since := s.Backlog(0); bytes == 0 || since == 0 {
		t.Fatalf("its backlog is %d bytes since %d", bytes, since)
	}
	c.expectHot(s, 5, 8)
}

func TestAnImageHoldsOffTrimmingOrElseIsSentAgain(t *testing.T) {
	c := newTrimmingCluster(t, never, 1)
	c.writeRange(0, 10)
	c.archive(Retention{})
	c.writeRange(10, 200)
	s, reading, release := c.leader().shard, make(chan struct{}), make(chan struct{})
	var reads atomic.Int32
	c.setFault(1, func(op errorfs.Op) error {
		if op.Kind == errorfs.OpOpen && s.imaging.Load() > 0 && reads.Add(1) == 2 {
			close(reading)
			<-release
		}
		return nil
	})
	c.add(2, nil)
	c.leader().StepToward(members(1, 2))
	<-reading
	c.archive(Retention{})
	held, start := s.tidy(), s.Start()
	c.archive(Retention{Urgent: true})
	urgent := s.tidy()
	close(release)
	if c.check(errors.Join(held, urgent)); start != 0 || s.Start() != 200 {
		t.Fatalf("the leader started at %d, and then at %d", start, s.Start())
	}
	c.awaitStart(200, 2)
	c.check(s.Err())
}

func TestReadersGetTheirRowOrErrAbsentWhileTheStartMoves(t *testing.T) {
	c := newTrimmingCluster(t, time.Millisecond, 1, 2, 3)
	c.writeRange(0, 3)
	s := c.leader().shard
	ctx, cancel := context.WithCancel(t.Context())
	var readers sync.WaitGroup
	defer readers.Wait()
	defer cancel()
	readers.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(20 * time.Microsecond) {
			from := s.Start()
			run, err := s.Read(from, 1)
			if errors.Is(err, log.ErrAbsent) && from < s.Start() {
				continue
			}
			if err != nil || len(run.Entries) == 0 || run.Entries[0].Offset != from {
				t.Errorf("offset %d: %+v, %v", from, run.Entries, err)
				return
			}
		}
	})
	for n := 3; n < 600; n += 3 {
		tip, _ := s.Cut()
		c.writeRange(n, n+3)
		c.retention.Store(&Retention{Archived: tip.Index})
	}
	c.awaitStart(597, 1, 2, 3)
}

func TestATrimInterruptedAtAnyCallLosesNoUnarchivedRow(t *testing.T) {
	c := newTrimmingCluster(t, never)
	for call, done := int32(0), false; !done; call++ {
		c.disks[1] = vfs.NewCrashableMem()
		c.retention.Store(nil)
		c.add(1, members(1))
		c.writeRange(0, 80)
		receipt := c.write(1, 79)
		c.archive(Retention{})
		c.writeRange(80, 83)
		var calls atomic.Int32
		c.setFault(1, func(errorfs.Op) error {
			if calls.Add(1) > call {
				return errorfs.ErrInjected
			}
			return nil
		})
		done = c.leader().shard.tidy() == nil
		c.cutPower(rand.New(rand.NewPCG(uint64(call), 0)), 1)
		c.setFault(1, nil)
		c.start(1)
		s := c.leader().shard
		if again := c.write(1, 79); again != receipt || s.Start() > 80 || done && s.Start() != 80 {
			t.Fatalf("call %d: it starts at %d, and answers a retry with %+v", call, s.Start(), again)
		}
		c.expectHot(s, s.Start(), 83)
		c.check(s.tidy())
		c.expectHot(s, 80, 83)
		if names, err := c.disks[1].List(s.dir + "/log"); err != nil || len(slices.DeleteFunc(names, func(n string) bool { return !strings.HasSuffix(n, ".seg") })) != 1 {
			t.Fatalf("call %d left %v, %v", call, names, err)
		}
		c.stop(1)
	}
}

func TestASlowDeletionDelaysNoElection(t *testing.T) {
	c := newTrimmingCluster(t, often, 1, 2, 3)
	// A follower that lagged could be sent an image, and would wait for that deletion instead.
	c.expectRows(c.writeRange(0, 100), 1, 2, 3)
	var deleting atomic.Int32
	old, release := c.leader().node(), make(chan struct{})
	defer close(release)
	for _, node := range []NodeID{old%3 + 1, (old+1)%3 + 1} {
		c.setFault(node, func(op errorfs.Op) error {
			if op.Kind == errorfs.OpRemoveAll && strings.HasSuffix(op.Path, ".seg") {
				deleting.Add(1)
				<-release
			}
			return nil
		})
	}
	c.archive(Retention{})
	c.until("both followers are deleting", func() bool { return deleting.Load() == 2 })
	c.stop(old)
	if receipt := c.write(1, 100); receipt.Offset != 100 {
		t.Fatalf("%+v", receipt)
	}
}

func TestTheLogIsHeldForAnImageThatIsSlowerThanTheWrites(t *testing.T) {
	for name, shard := range map[string]ShardID{"rows": rowShard, "commands": commandShard} {
		t.Run(name, func(t *testing.T) {
			c, gate := newCluster(t, shard), make(chan struct{})
			c.choresEvery = never
			c.add(1, members(1))
			l, written := c.leader(), 0
			writeAndTrim := func() {
				for range 2 * trailingEntries {
					if shard == rowShard {
						c.write(1, written)
					} else {
						c.check(l.Command(t.Context(), []byte("c")))
					}
					written++
				}
				c.archive(Retention{})
				c.check(l.shard.tidy())
			}
			writeAndTrim()
			c.imageGate.Store(&gate)
			c.add(2, nil)
			c.steerTo(append(members(1), Member{Replica: 2, Node: 2}))
			c.until("an image is on its way", func() bool { return c.images.Load() > 0 })
			held := l.shard.HotStart()
			writeAndTrim()
			close(gate)
			c.steerTo(members(1, 2))
			if c.caughtUp(2); c.images.Load() != 1 {
				t.Fatalf("it took %d images", c.images.Load())
			}
			if writeAndTrim(); l.shard.HotStart() == held {
				t.Fatal("the log is still held")
			}
		})
	}
}

func TestAnUnreadLogIsTrimmedOnceItCanBeAndNotOnlyAtAMarker(t *testing.T) {
	c := newTrimmingCluster(t, never, 1)
	c.retention.Store(&Retention{Unread: true})
	c.writeRange(0, 2*trailingEntries)
	s := c.leader().shard
	s.imaging.Add(1)
	if c.check(s.tidy()); s.markedIndex() < 2*trailingEntries || s.HotStart().Index > 0 {
		t.Fatalf("beside an image, the marker is at %d and the log starts at %d", s.markedIndex(), s.HotStart().Index)
	}
	s.imaging.Add(-1)
	if c.check(s.tidy()); s.HotStart().Index != s.markedIndex()-trailingEntries {
		t.Fatalf("the marker is at %d, and the log starts at %d", s.markedIndex(), s.HotStart().Index)
	}
}
