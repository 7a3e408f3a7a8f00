package raft

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnstore/tarn/log"
)

func TestARetryGetsItsFirstAnswerAcrossFailoverAndRestart(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	rows := c.writeRange(0, 5)
	first := c.write(1, 3)
	old := c.leader().node()
	c.stop(old)
	if again := c.write(1, 3); again != first || first.Offset != 3 {
		t.Fatalf("after failover: %+v, and first %+v", again, first)
	}
	c.start(old)
	c.markAll(1, 2, 3)
	if again := c.write(1, 3); again != first {
		t.Fatalf("after restarts: %+v, and first %+v", again, first)
	}
	if _, err := tryWrite(c.leader(), 1, 9); !errors.Is(err, log.ErrSequence) {
		t.Fatalf("a gap: %v", err)
	}
	c.expectRows(rows, 1, 2, 3)
}

func TestACutOffLeaderServesNothingAndLosesItsTail(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	// The library's own check would count this replica towards a majority.
	c.add(4, nil)
	c.steerTo(append(members(1, 2, 3), Member{Replica: 4, Node: 4}))
	rows := c.writeRange(0, 3)
	old := c.leader()
	c.isolate(old.node(), 4)
	data, h := oneRow(2, 0)
	doomed, err := old.Append(t.Context(), data, h, 0)
	c.check(err)
	repeat, err := old.Append(t.Context(), data, h, 0)
	c.check(err)
	if _, err := old.Confirm(t.Context()); !errors.Is(err, ErrNotLeader) {
		t.Fatalf("a read on the cut-off leader: %v", err)
	}
	rows = append(rows, c.writeRange(3, 6)...)
	for _, pending := range []Pending{doomed, repeat} {
		if _, err := pending.Wait(t.Context()); !errors.Is(err, ErrOutcomeUnknown) {
			t.Fatalf("a write on the cut-off leader: %v", err)
		}
	}
	c.isolate()
	c.expectRows(rows, 1, 2, 3, 4)
}

func TestAReadAsksOtherVotersWhenItsUsualOneFails(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	c.expectRows(c.writeRange(0, 1), 1, 2, 3)
	l := c.leader()
	self, usual, other := l.shard.self.Replica, l.node()%3+1, (l.node()+1)%3+1
	poll := func(usual ReplicaID) []ReplicaID {
		agreed, _ := l.shard.poll(Message{Kind: KindTerm}, []ReplicaID{self, usual}, func(Reply) bool { return true })
		return agreed
	}
	c.until("the leader hears both", func() bool { return l.shard.host.Alive(usual) && l.shard.host.Alive(other) })
	c.isolate(usual)
	for _, silent := range []ReplicaID{ReplicaID(usual), 9} { // 9 is no voter, and never answers
		if agreed := poll(silent); !slices.Equal(agreed, []ReplicaID{self, ReplicaID(other)}) {
			t.Fatalf("without %d, %v agreed", silent, agreed)
		}
	}
}

func TestACutOffFollowerDoesNotUnseatTheLeader(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	c.expectRows(c.writeRange(0, 1), 1, 2, 3)
	l := c.leader()
	follower := l.node()%3 + 1
	c.isolate(follower)
	s := c.host(follower).Shard(rowShard)
	c.until("the follower misses its leader", s.leaderless)
	s.seekElection()
	c.isolate()
	s.seekElection()
	c.caughtUp(follower)
	if c.leader() != l {
		t.Fatalf("the leader of term %d was replaced in term %d", l.term, c.leader().term)
	}
}

func TestAProposalWithoutItsPredecessorIsStoredVoid(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	rows := c.writeRange(0, 2)
	l := c.leader()
	// As if the library had refused it: it has its offset, and never reaches the log.
	l.slots <- struct{}{}
	l.shard.mu.Lock()
	l.enqueueLocked(log.NewEntry(log.Header{Kind: log.KindRows, Count: 7}, nil), 0)
	l.shard.mu.Unlock()
	if _, err := tryWrite(l, 1, 2); !errors.Is(err, ErrOutcomeUnknown) {
		t.Fatalf("the write after a lost one: %v", err)
	}
	c.expectRows(append(rows, c.writeRange(2, 4)...), 1, 2, 3)
}

func TestAFirstBatchInDoubtIsRefusedOnceItsProducerMayBeForgotten(t *testing.T) {
	c := newCluster(t, rowShard, 1)
	l := c.leader()
	l.shard.mu.Lock()
	for n := range 9000 {
		_, h := oneRow(9, 0)
		h.Producer[1], h.Producer[2] = byte(n), byte(n>>8)
		l.shard.state.producers.Record(h, 0, log.Micros(time.Now().UnixMicro()))
	}
	l.shard.mu.Unlock()
	data, h := oneRow(1, 0)
	if _, err := l.Append(t.Context(), data, h, time.Second); !errors.Is(err, log.ErrUnknownProducer) {
		t.Fatalf("a retry: %v", err)
	}
	c.expectRows(c.writeRange(0, 1), 1)
}

func TestLeaveHandsOverWithoutAnUnknownOutcome(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	c.expectRows(c.writeRange(0, 1), 1, 2, 3)
	old := c.leader()
	failure := make(chan error)
	go func() {
		var err error
		for n := 1; err == nil; n++ {
			_, err = tryWrite(old, 1, n)
		}
		failure <- err
	}()
	c.host(old.node()).Leave(t.Context())
	if err := <-failure; !errors.Is(err, ErrNotLeader) || c.leader().node() == old.node() {
		t.Fatalf("the writer got %v, and node %d leads", err, c.leader().node())
	}
}

func TestMembersShrinkAwayFromTheLeader(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	rows := c.writeRange(0, 5)
	last := c.leader().node()%3 + 1
	c.steerTo(members(last))
	c.isolate(last)
	c.expectRows(append(rows, c.writeRange(5, 7)...), last)
}

func TestAcknowledgedRowsSurvivePowerFailuresAndPartitions(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			c, r := newCluster(t, rowShard, 1, 2, 3), rand.New(rand.NewPCG(seed, 0))
			acknowledged, stop := c.startWriters(3)
			for range 8 {
				before := acknowledged.count()
				c.until("writes go on", func() bool { return acknowledged.count() > before+20 })
				victims := [][]NodeID{{c.leader().node()}, {NodeID(1 + r.IntN(3))}, {1, 2, 3}}[r.IntN(3)]
				if len(victims) == 1 && r.IntN(2) == 0 {
					c.isolate(victims...)
					c.write(9, int(acknowledged.probes.Add(1)-1))
					c.isolate()
					continue
				}
				c.cutPower(r, victims...)
				for _, node := range victims {
					c.start(node)
				}
			}
			stop()
			rows, err := readRows(c.caughtUp(1))
			c.check(err)
			c.expectRows(rows, 2, 3)
			for offset, text := range acknowledged.rows {
				if int(offset) >= len(rows) || rows[offset] != text {
					t.Fatalf("%s was acknowledged at offset %d, and is not there", text, offset)
				}
			}
			if unique := slices.Compact(slices.Sorted(slices.Values(rows))); len(unique) != len(rows) {
				t.Fatalf("%d rows are duplicates", len(rows)-len(unique))
			}
		})
	}
}

type history struct {
	probes atomic.Int32
	mu     sync.Mutex
	rows   map[log.Offset]string
}

func (h *history) count() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.rows)
}

func (c *testCluster) startWriters(writers byte) (*history, func()) {
	ctx, cancel := context.WithCancel(c.Context())
	h := &history{rows: map[log.Offset]string{}}
	var running sync.WaitGroup
	for producer := byte(1); producer <= writers; producer++ {
		running.Go(func() {
			for n := 0; ctx.Err() == nil; time.Sleep(time.Millisecond) {
				l := c.confirmedLeader()
				if l == nil {
					continue
				}
				// An answer from a node that has lost power would never have reached a client.
				if receipt, err := tryWrite(l, producer, n); err == nil && c.host(l.node()) == l.shard.host {
					h.mu.Lock()
					if other, taken := h.rows[receipt.Offset]; taken {
						c.Errorf("offset %d was acknowledged for %s too", receipt.Offset, other)
					}
					h.rows[receipt.Offset] = fmt.Sprintf("%d/%d", producer, n)
					h.mu.Unlock()
					n++
				}
			}
		})
	}
	stop := func() { cancel(); running.Wait() }
	c.Cleanup(stop)
	return h, stop
}

func TestAVoterThatMissedNewMembersStillVotesForThem(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	rows := c.writeRange(0, 2)
	c.expectRows(rows, 3)
	c.stop(3)
	c.add(4, nil)
	c.add(5, nil)
	c.steerTo(members(1, 2, 3, 4, 5))
	c.expectRows(rows, 4, 5)
	c.stop(1)
	c.stop(2)
	c.start(3)
	c.expectRows(append(rows, c.writeRange(2, 3)...), 3, 4, 5)
}

func TestAShardStartsWithoutItsFirstFounder(t *testing.T) {
	c := newCluster(t, rowShard)
	c.add(2, members(1, 2, 3))
	c.add(3, members(1, 2, 3))
	rows := c.writeRange(0, 3)
	c.add(1, members(1, 2, 3))
	c.expectRows(rows, 1, 2, 3)
}

func TestADeposedLeaderDoesNotRefuseFromStaleState(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	c.writeRange(0, 3)
	old := c.leader()
	c.isolate(old.node())
	c.writeRange(3, 5)
	if _, err := tryWrite(old, 1, 5); !errors.Is(err, ErrNotLeader) {
		t.Fatal(err)
	}
}

func TestAFollowerOfAGoodLeaderForgetsItsFailedCandidacies(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	follower := c.caughtUp(c.leader().node()%3 + 1)
	follower.undecided.Store(4)
	c.expectRows(c.writeRange(0, 1), follower.self.Node)
	if n := follower.undecided.Load(); n != 0 {
		t.Fatalf("its next candidacy could last %v", candidacyMax<<n)
	}
}
