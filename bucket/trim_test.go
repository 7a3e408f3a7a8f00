package bucket

import (
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/raft"
)

// publishAll tells the replicas that all they have committed is archived.
func (c *testCluster) publishAll(hot time.Duration) log.Tip {
	tip, _ := c.leader().bucket.shard.Cut()
	c.retention.Store(&raft.Retention{Archived: tip.Index, Hot: hot})
	return tip
}

func (c *testCluster) awaitTrim(start log.Offset, ids ...raft.NodeID) {
	c.Helper()
	for _, id := range ids {
		c.until("the log is trimmed", func() bool { s := c.node(id).host.Shard(shardID); return s != nil && s.Start() == start })
	}
}

// loseStore restarts a node that has found damage in its store, and waits for its replica to say so.
func (c *testCluster) loseStore(id raft.NodeID) {
	c.Helper()
	c.stop(id)
	c.check(disk.Replace(c.disks[id], "/tables/"+damagedFile, nil))
	c.start(id)
	c.until("the replica has stopped", func() bool { return errors.Is(c.node(id).host.Failures()[ref(id)], disk.ErrCorrupt) })
}

func TestRowsOutlastTheirLogButNotTheOnlyStoreToo(t *testing.T) {
	c := newCluster(t, "", 1)
	want := c.fill(300)
	c.awaitTrim(c.publishAll(0).End, 1)
	c.cutPower(rand.New(rand.NewPCG(0, 0)), 1)
	c.expectRows(want)
	c.loseStore(1)
}

func TestANewReplicaGetsTheRowsWithoutTheirArchivedLog(t *testing.T) {
	c := newCluster(t, "", 1)
	c.fill(300)
	archived := c.publishAll(time.Hour)
	c.write(change{k: 1, v: 7})
	c.add(2, nil)
	c.steerTo(1, 2)
	c.expectSameReplicas(1, 2)
	if old, fresh := c.node(1).host.Shard(shardID).Start(), c.node(2).host.Shard(shardID).Start(); old != 0 || fresh != archived.End {
		t.Fatalf("the logs start at %d and %d, and the archive ends at %d", old, fresh, archived.End)
	}
}

func TestADamagedStoreBehindATrimmedLogIsRebuiltFromTheOthers(t *testing.T) {
	c := newCluster(t, "", 1, 2, 3)
	want := c.fill(300)
	c.awaitTrim(c.publishAll(0).End, 1, 2, 3)
	c.loseStore(3)
	c.expectRows(want)
	c.add(4, nil)
	defer c.stop(4)
	c.steerTo(1, 2, 4)
	c.expectSameReplicas(1, 2, 4)
}

func TestAbortedBatchesAreTrimmedAndLeftOutOfAnImageEvenInAnEmptyBucket(t *testing.T) {
	c := newCluster(t, summing+"bucket=1", 1)
	abort := func(number uint64) {
		c.stage(txn(number), change{k: 9, v: 9})
		s := c.leader().bucket.shard
		staged := s.Applied().Index
		_, err := c.leader().Settle(t.Context(), txn(number), false)
		c.check(err)
		c.publishAll(0)
		c.until("the batch is trimmed", func() bool { return s.HotStart().Index >= staged })
	}
	abort(1)
	c.cutPower(rand.New(rand.NewPCG(0, 0)), 1)
	c.write(change{k: 1, v: 1})
	abort(2)
	c.add(2, nil)
	c.steerTo(1, 2)
	c.write(change{k: 1, v: 1})
	c.expectSameReplicas(1, 2)
	c.expectSums(map[int]int64{1: 2})
}
