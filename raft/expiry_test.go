package raft

import (
	"errors"
	"testing"
	"time"

	"github.com/tarnstore/tarn/log"
)

func TestARetryIsKnownOnceAllOfItsProducersRowsAreTrimmed(t *testing.T) {
	c := newTrimmingCluster(t, often, 1, 2, 3)
	c.writeRange(0, 20)
	first := c.write(1, 19)
	c.archive(Retention{})
	c.awaitStart(20, 1, 2, 3)
	c.kill(1, 2, 3)
	for node := range NodeID(3) {
		c.start(node + 1)
	}
	if again := c.write(1, 19); again != first || c.leader().shard.Applied().End != 20 {
		t.Fatalf("a retry got %+v, and first %+v", again, first)
	}
	// Too old to be answered, it is refused, and does not start the producer afresh.
	if _, err := tryWrite(c.leader(), 1, 0); !errors.Is(err, log.ErrSequence) {
		t.Fatalf("its first batch: %v", err)
	}
	if next := c.write(1, 20); next.Offset != 20 {
		t.Fatalf("its next batch got %+v", next)
	}
}

// The logs are written by hand, as by a leader whose clock was a year off.
func TestReplicasExpireProducersByTheLogsTimeAndNotTheirOwn(t *testing.T) {
	const year, week = 365 * 24 * time.Hour, 7 * 24 * time.Hour
	for name, skew := range map[string]time.Duration{"behind": -year, "ahead": year} {
		t.Run(name, func(t *testing.T) {
			c, start := newTrimmingCluster(t, often), time.Now().Add(skew)
			c.base.Time = log.Micros(start.UnixMicro())
			// At the third's batch, the first has idled too long by a microsecond, and the second has not.
			var entries []log.Entry
			for i, after := range []time.Duration{0, time.Microsecond, week + time.Microsecond} {
				data, _ := oneRow(byte(i+1), 0)
				at := log.Micros(start.Add(after).UnixMicro())
				entries = append(entries, log.NewEntry(log.Header{Kind: log.KindRows, Index: log.Index(i + 2), Term: 1, Offset: log.Offset(i), Count: 1, Time: at}, data))
			}
			for node := NodeID(1); node <= 3; node++ {
				h := c.boot(node)
				c.check(h.Create(c.ref(node), members(1, 2, 3), c.base))
				store, err := log.Open(h.logOptions(h.FS.PathJoin(h.replicaDir(c.ref(node)), logDir)))
				c.check(err)
				c.check(errors.Join(store.Append(entries), store.Close()))
				h.Start(c.ref(node))
			}
			c.markAll(2)
			c.add(4, nil)
			c.steerTo(append(members(1, 2, 3), Member{Replica: 4, Node: 4}))
			c.expectAgreement(1, 2, 3, 4)
			for _, node := range []NodeID{2, 3} {
				l := c.steerLeaderTo(node)
				if _, err := tryWrite(l, 1, 1); !errors.Is(err, log.ErrUnknownProducer) {
					t.Fatalf("node %d, to the expired producer: %v", node, err)
				}
				if receipt, err := tryWrite(l, 2, 0); err != nil || receipt.Offset != 1 {
					t.Fatalf("node %d, to a retry of the one at the edge: %+v, %v", node, receipt, err)
				}
			}
		})
	}
}
