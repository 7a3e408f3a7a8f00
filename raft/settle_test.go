package raft

import (
	"context"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/batch"
)

func txn(epoch, number uint64) batch.Txn {
	return batch.Txn{Owner: batch.JobOwner(1), Epoch: epoch, Number: number}
}

// retry returns a refusal.
func (c *testCluster) retry(try func(*Leader) error) (err error) {
	c.Helper()
	c.until("there is an outcome", func() bool {
		err = try(c.leader())
		return !errors.Is(err, ErrNotLeader) && !errors.Is(err, ErrOutcomeUnknown)
	})
	return err
}

func (c *testCluster) tryStage(t batch.Txn, producer byte, n int) error {
	data, h := oneRow(producer, n)
	return c.retry(func(l *Leader) error {
		pending, err := l.Stage(c.Context(), t, data, h, 0)
		if err == nil {
			_, err = pending.Wait(c.Context())
		}
		return err
	})
}

func (c *testCluster) stage(t batch.Txn, producer byte, from, to int) {
	c.Helper()
	for n := from; n < to; n++ {
		c.check(c.tryStage(t, producer, n))
	}
}

func (c *testCluster) settle(t batch.Txn, commit bool) {
	c.Helper()
	c.check(c.retry(func(l *Leader) error { return l.Settle(c.Context(), t, commit) }))
}

func TestACommitReleasesExactlyItsOwnBatchesAndFencesEarlierOnes(t *testing.T) {
	c := newCluster(t, rowShard, 1)
	c.stage(txn(1, 1), 2, 0, 1)
	c.stage(txn(1, 2), 3, 0, 2)
	c.stage(txn(1, 2), 3, 1, 2)
	c.stage(txn(1, 3), 4, 0, 1)
	c.write(1, 0)
	c.markAll(1)
	c.expectRows([]string{"1/0"}, 1)
	c.settle(txn(1, 2), true)
	c.settle(txn(1, 2), true)
	c.settle(txn(1, 1), true)
	c.stage(txn(1, 2), 3, 1, 2) // a repeat gets its first answer
	c.settle(txn(2, 0), false)
	c.settle(txn(1, 3), true)
	c.markAll(1)

	data, h := oneRow(5, 0)
	_, err := c.leader().AppendUnder(t.Context(), txn(1, 4), data, h, 0)
	if staging := c.tryStage(txn(1, 4), 5, 0); !errors.Is(err, ErrFenced) || !errors.Is(staging, ErrFenced) {
		t.Fatalf("an older epoch got %v and %v", err, staging)
	}
	_, err = c.leader().AppendUnder(t.Context(), txn(2, 1), data, h, 0)
	c.check(err)
	c.expectRows([]string{"1/0", "3/0", "3/1", "5/0"}, 1)
	if open := c.leader().shard.OldestStaged(); len(open) > 0 {
		t.Fatalf("still open: %+v", open)
	}
}

func TestAReleaseSurvivesPowerFailuresAtAnyPoint(t *testing.T) {
	c, r := newCluster(t, rowShard, 1, 2, 3), rand.New(rand.NewPCG(1, 2))
	const rows = 40
	c.stage(txn(1, 1), 1, 0, rows)
	for range 4 {
		l, left := c.leader(), 1+r.IntN(8)
		_ = l.Settling(t.Context(), txn(1, 1), func(s Settlement) error { // the power fails first
			return s.Release(t.Context(), func(staged log.Staged, data []byte) error {
				h := batch.DecodeHeader(data)
				h.Producer, h.Sequence = batch.Releaser, uint64(staged.Index)
				batch.Stamp(data, h)
				pending, err := l.Append(t.Context(), data, h, 0)
				if left--; left == 2 {
					_, err = pending.Wait(t.Context())
				} else if left == 0 {
					c.cutPower(r, l.node())
					c.start(l.node())
				}
				return err
			})
		})
	}
	// So does one whose caller leaves while entries are on their way.
	for range 5 {
		ctx, cancel := context.WithCancel(t.Context())
		go cancel()
		_ = c.leader().Settle(ctx, txn(1, 1), true)
	}
	c.settle(txn(1, 1), true)
	c.expectRows(firstRows(rows), 1, 2, 3)
	if verdict, err := c.leader().Audit(t.Context()); err != nil || !verdict.Agreed() {
		t.Fatalf("%+v, %v", verdict, err)
	}
}

func TestAnOpenBatchIsNeitherTrimmedNorLeftOutOfAnImage(t *testing.T) {
	c := newTrimmingCluster(t, often, 1)
	c.writeRange(0, 10)
	c.stage(txn(1, 1), 2, 0, 1)
	c.writeRange(10, 20)
	c.archive(Retention{Urgent: true})
	c.awaitStart(10, 1)
	c.add(2, nil)
	c.steerTo(members(2))
	c.awaitStart(10, 2)

	c.settle(txn(1, 1), true)
	run, err := c.leader().shard.Read(20, 1)
	if c.check(err); c.leader().node() != 2 || string(run.Entries[0].Payload[batch.HeaderSize:]) != "2/0" {
		t.Fatalf("node %d released %+v", c.leader().node(), run.Entries)
	}
	c.awaitStart(20, 2)
}

func TestOpenBatchesAreBounded(t *testing.T) {
	c := newCluster(t, rowShard, 1)
	s := c.leader().shard
	s.mu.Lock()
	for i := range ownStagedMax {
		s.state.owners.Stage(log.Staged{Txn: txn(1, 1), Index: log.Index(1000 + i), Count: 1}, 0)
	}
	s.mu.Unlock()
	if err := c.tryStage(txn(1, 2), 1, 0); !errors.Is(err, ErrStagedFull) {
		t.Fatal(err)
	}
	c.stage(batch.Txn{Owner: batch.JobOwner(2), Number: 1}, 2, 0, 1)
	c.settle(txn(1, 1), false)
	c.stage(txn(1, 2), 1, 0, 1)
}

func TestAbortedBatchesLeaveTheDiskThoughNoRowsFollow(t *testing.T) {
	c := newTrimmingCluster(t, often, 1, 2, 3)
	c.writeRange(0, 3)
	archived := c.archive(Retention{})
	c.stage(txn(1, 1), 2, 0, 3)
	host := c.leader().shard.host
	staged := host.StagedBytes()
	if c.settle(txn(1, 1), false); staged < 3*batch.HeaderSize || host.StagedBytes() != 0 {
		t.Fatalf("%d bytes were staged, and %d still are", staged, host.StagedBytes())
	}
	if bytes, since := c.leader().shard.Backlog(archived.Index); bytes == 0 || since == 0 {
		t.Fatal("they call for no round of archiving")
	}
	for node := range NodeID(3) {
		c.until("it knows of the abort", func() bool { return c.open(node+1).LastRows() > archived.Index })
	}
	settled := c.leader().shard.LastRows()
	archived = c.archive(Retention{})
	for node := range NodeID(3) {
		c.until("they are trimmed", func() bool { return c.open(node+1).HotStart().Index == settled })
	}
	c.settle(txn(1, 2), false)
	if bytes, _ := c.leader().shard.Backlog(archived.Index); bytes != 0 {
		t.Fatal("an end that drops nothing calls for a round")
	}
}
