package raft

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/disk"
)

func TestOnlyRowsMakeABacklog(t *testing.T) {
	c := newTrimmingCluster(t, never, 1)
	l := c.leader()
	expect := func(after log.Index, want log.Micros) {
		t.Helper()
		if size, since := c.leader().shard.Backlog(after); since != want || (size == 0) != (want == 0) {
			t.Fatalf("after entry %d: %d bytes since %d, not %d", after, size, since, want)
		}
	}
	c.check(l.Configure(t.Context(), []byte("settings")))
	expect(0, 0)
	first := c.write(1, 0)
	c.writeRange(1, 50)
	tip := c.archive(Retention{})
	c.check(errors.Join(l.Configure(t.Context(), []byte("others")), l.Originate(t.Context(), nil)))
	expect(0, first.Time)
	expect(tip.Index, 0)
	if size, _ := l.shard.Backlog(0); size < 50*batch.HeaderSize {
		t.Fatalf("50 batches have %d bytes", size)
	}
	later := c.write(1, 50)
	c.writeRange(51, 60)
	c.check(l.shard.tidy())
	c.markAll(1)
	expect(tip.Index, later.Time)
	expect(c.archive(Retention{}).Index, 0)
}

func (c *testCluster) writeResumable(n int) (Pending, error) {
	data, h := oneRow(7, n)
	h.Spread = 1
	batch.Stamp(data, h)
	h, _ = batch.ParseHeader(data)
	pending, err := c.leader().Append(c.Context(), data, h, 0)
	if err == nil {
		_, err = pending.Wait(c.Context())
	}
	return pending, err
}

func TestAShardGoesOnFromAnothersCut(t *testing.T) {
	c := newTrimmingCluster(t, never, 5)
	c.writeRange(0, 3)
	if _, producers := c.leader().shard.Cut(); len(producers) != 0 {
		t.Fatal("a producer that cannot resume is in the cut")
	}
	for n := range 3 {
		_, err := c.writeResumable(n)
		c.check(err)
	}
	tip, producers := c.leader().shard.Cut()
	c.stop(5)

	tip.Time += log.Micros(time.Hour / time.Microsecond) // by a clock that ran ahead
	c.base = tip
	c.add(1, members(1))
	l := c.leader()
	c.expectHot(l.shard, 6, 6)
	if _, err := l.shard.SeekTime(tip.Time, l.shard.Applied()); !errors.Is(err, log.ErrAbsent) {
		t.Fatalf("a seek into the archive: %v", err)
	}
	if err := l.Originate(t.Context(), producers[1:]); !errors.Is(err, disk.ErrCorrupt) || l.shard.Origin() != 0 {
		t.Fatalf("damaged producers: %v", err)
	}
	c.check(l.Originate(t.Context(), producers))
	origin := l.shard.Origin()
	if _, adopted := l.shard.Cut(); origin == 0 || !bytes.Equal(adopted, producers) {
		t.Fatalf("origin %d has other producers", origin)
	}
	repeat, err := c.writeResumable(2)
	next, nextErr := c.writeResumable(3)
	if c.check(errors.Join(err, nextErr)); !repeat.Repeat || repeat.receipt.Offset != 5 || next.receipt.Offset != 6 || next.receipt.Time < tip.Time {
		t.Fatalf("the retry gave %+v, and the next batch %+v", repeat, next)
	}

	// A repeat can be in the log before the first is applied.
	c.check(errors.Join(l.commit(t.Context(), log.KindOrigin, producers), l.Originate(t.Context(), nil)))
	_, want := l.shard.Cut()
	c.add(2, nil)
	c.steerTo(members(1, 2))
	c.markAll(1)
	c.add(3, nil)
	c.steerTo(members(1, 2, 3))
	for node := range NodeID(3) {
		s := c.caughtUp(node + 1)
		if _, got := s.Cut(); s.Origin() != origin || !bytes.Equal(got, want) || s.Start() != 6 || s.Applied().End != 7 {
			t.Fatalf("node %d has origin %d, and offsets %d to %d", node+1, s.Origin(), s.Start(), s.Applied().End)
		}
	}
}
