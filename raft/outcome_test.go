package raft

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/tarnstore/tarn/log"
)

func TestBatchesInFlightAtAFailoverAreStoredOnceAndInOrder(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	old, a, b := c.trio()
	// Of five, the first commits and its answer is lost. The second reaches a follower, whose answer is.
	first := c.write(1, 1)
	c.until("a follower has the first", func() bool { return c.open(a).Stored().End == 2 })
	c.meddle(func(to NodeID, m *Message, deliver func() (Reply, error)) (Reply, error) {
		if m.Term != old.term || len(m.Frames) == 0 {
			return deliver()
		} else if to == a {
			_, _ = deliver()
		}
		return Reply{}, errLost
	})
	c.propose(old, 1, 2)
	c.until("a follower has the second", func() bool { return c.open(a).Stored().End == 3 })
	c.starve(a, b)
	for n := 3; n <= 5; n++ {
		c.propose(old, 1, n)
	}
	c.stop(old.node())
	c.lose(nil)

	var again []Pending
	for l := c.leader(); len(again) < 5; {
		again = append(again, c.propose(l, 1, len(again)+1))
	}
	for i, pending := range again {
		receipt, err := pending.Wait(t.Context())
		if err != nil || receipt.Offset != log.Offset(i+1) || i == 0 && (!pending.Repeat || receipt.Time != first.Time) {
			t.Fatalf("batch %d got %+v, %v; the first had got %+v", i+1, receipt, err, first)
		}
	}
	c.start(old.node())
	c.expectRows(firstRows(6), 1, 2, 3)
}

// Each attempt has a producer of its own and is never repeated, so the log shows what became of it.
func TestTheLogBearsOutEveryAnswerWhicheverStepOfAnAppendFails(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	c.trio()
	var countdown atomic.Int32
	var victim atomic.Uint64
	failsNow := func(node NodeID) bool {
		return countdown.Add(-1) == 0 && victim.CompareAndSwap(0, uint64(node))
	}
	for node := range NodeID(4) {
		c.setFault(node, func(op errorfs.Op) error {
			if strings.Contains(op.Path, "/log/") && failsNow(node) {
				return errorfs.ErrInjected
			}
			return nil
		})
	}
	c.meddle(func(to NodeID, m *Message, deliver func() (Reply, error)) (Reply, error) {
		if len(m.Frames) == 0 {
			return deliver()
		} else if failsNow(to) {
			return Reply{}, errLost
		}
		reply, err := deliver()
		if failsNow(to) {
			return Reply{}, errLost
		}
		return reply, err
	})
	type answer struct {
		log.Receipt
		err error
	}
	answers := map[string]answer{}
	attempt := func(l *Leader) {
		producer := byte(10 + len(answers))
		receipt, err := tryWrite(l, producer, 0)
		answers[fmt.Sprint(producer, "/0")] = answer{receipt, err}
	}
	for step, fired := int32(1), true; fired; step++ {
		l := c.leader()
		victim.Store(0)
		countdown.Store(step)
		attempt(l)
		countdown.Store(0)
		attempt(l)
		if fired = victim.Load() != 0; fired {
			// A restart spares the wait after which a stopped replica is opened again.
			c.stop(NodeID(victim.Load()))
			c.start(NodeID(victim.Load()))
			c.caughtUp(NodeID(victim.Load()))
		}
	}
	rows, err := readRows(c.caughtUp(1))
	c.check(err)
	c.expectRows(rows, 2, 3)
	var stored, refused, unknown int
	for row, a := range answers {
		at := slices.Index(rows, row)
		switch once := !slices.Contains(rows[at+1:], row); {
		case a.err == nil && once && at == int(a.Offset) && a.Count == 1:
			stored++
		case errors.Is(a.err, ErrNotLeader) && at < 0:
			refused++
		case errors.Is(a.err, ErrOutcomeUnknown) && once:
			unknown++
		default:
			t.Errorf("%s was answered with %+v, %v, and the log is %v", row, a.Receipt, a.err, rows)
		}
	}
	if stored == 0 || refused == 0 || unknown == 0 {
		t.Errorf("%d were stored, %d refused and %d left unknown", stored, refused, unknown)
	}
}
