package bucket

import (
	"context"
	"errors"
	"maps"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/raft"
)

func txn(number uint64) batch.Txn {
	return batch.Txn{Owner: batch.JobOwner(1), Epoch: 1, Number: number}
}

type writeUnder func(*Leader, context.Context, batch.Txn, []byte, time.Duration) (raft.Pending, error)

// under retries as a client would, and returns a refusal.
func (c *testCluster) under(write writeUnder, t batch.Txn, data []byte) (err error) {
	c.Helper()
	c.until("a write has an outcome", func() bool {
		var pending raft.Pending
		if pending, err = write(c.leader(), c.Context(), t, data, 0); err == nil {
			_, err = pending.Wait(c.Context())
		}
		return !errors.Is(err, raft.ErrNotLeader) && !errors.Is(err, raft.ErrOutcomeUnknown)
	})
	return err
}

func (c *testCluster) stage(t batch.Txn, changes ...change) {
	c.Helper()
	c.check(c.under((*Leader).Stage, t, c.batch(changes...)))
}

func (c *testCluster) commit(t batch.Txn, wantRejected int64) {
	c.Helper()
	var rejected int64
	c.until("it is settled", func() bool {
		var err error
		if rejected, err = c.leader().Settle(c.Context(), t, true); !errors.Is(err, raft.ErrNotLeader) && !errors.Is(err, raft.ErrOutcomeUnknown) {
			c.check(err)
		}
		return err == nil
	})
	if rejected != wantRejected {
		c.Fatalf("%d rows were rejected, want %d", rejected, wantRejected)
	}
}

func (c *testCluster) rejects(of *batch.Txn, after []byte) (all []Reject) {
	c.Helper()
	c.check(c.leader().Rejects(c.Context(), of, after, func(r Reject) error { all = append(all, r); return nil }))
	return all
}

func (c *testCluster) expectSums(want map[int]int64) {
	c.Helper()
	if got := c.rows(); !maps.Equal(got, want) {
		c.Fatalf("the rows are %v, want %v", got, want)
	}
}

func TestRefusedRowsOfACommitGoToTheRejectListAndTheOthersAreStored(t *testing.T) {
	c := newCluster(t, summing+"bucket=1", 1)
	c.write(change{k: 1, v: math.MaxInt64 - 3})
	c.stage(txn(1), change{k: 1, v: 2}, change{k: 2, v: 5}, change{k: 1, v: 2, note: "over"}, change{k: 1, v: 1})
	c.expectSums(map[int]int64{1: math.MaxInt64 - 3})
	c.commit(txn(1), 1)
	c.commit(txn(1), 1)
	c.expectSums(map[int]int64{1: math.MaxInt64, 2: 5})

	// With a draft for each bad row, this would take minutes.
	const bad = 20000
	many := []change{{k: 3, v: 1}}
	for range bad {
		many = append(many, change{k: 1, v: 1})
	}
	data := c.batch(many...)
	for range 2 {
		c.check(c.under((*Leader).WriteUnder, txn(2), data))
	}
	c.expectSums(map[int]int64{1: math.MaxInt64, 2: 5, 3: 1})
	c.commit(txn(2), bad)
	if err := c.under((*Leader).WriteUnder, txn(2), c.batch(change{k: 4})); !errors.Is(err, raft.ErrFenced) {
		t.Fatal(err)
	}

	first := c.rejects(new(txn(1)), nil)
	if len(first) != 1 || first[0].Row != `{"_op":"+I","k":1,"v":2,"note":"over"}` || !strings.Contains(first[0].Reason, "overflow") || first[0].Time == 0 {
		t.Fatalf("%+v", first)
	}
	if all, rest, none := c.rejects(nil, nil), c.rejects(nil, first[0].Position), c.rejects(new(txn(1)), []byte{0xff}); len(all) != bad+1 || len(rest) != bad || len(none) > 0 {
		t.Fatalf("%d rejects, %d after the first, and %d after all", len(all), len(rest), len(none))
	}
	cut, err := c.leader().Cut(t.Context())
	c.check(err)
	c.check(errors.Join(cut.All(func(s Stored) error {
		if s.Key[0] == rejectKey {
			return errors.New("a reject would be archived")
		}
		return nil
	}), cut.Close()))
}

func TestARowThatTheEngineTakesInNoCaseIsStagedAndThenRejected(t *testing.T) {
	c := newCluster(t, "merge-engine=partial-update", 1)
	c.stage(txn(1), change{op: row.Delete, k: 1}, change{k: 2, v: 2})
	c.commit(txn(1), 1)
	c.expectSums(map[int]int64{2: 2})
	if r := c.rejects(nil, nil); !strings.HasPrefix(r[0].Row, `{"_op":"-D",`) {
		t.Fatalf("%+v", r)
	}
}

// interrupt releases the first rows of a transaction, and loses the leader before it knows that.
func (c *testCluster) interrupt(t batch.Txn, count int) {
	l := c.leader()
	_ = l.raft.Settling(c.Context(), t, func(s raft.Settlement) error { // it never gets to the end
		return s.Release(c.Context(), func(staged log.Staged, data []byte) error {
			all, err := openRows(data)
			c.check(err)
			_, left := all.cut(c.table.Schema, int(staged.Released))
			part, _ := left.cut(c.table.Schema, count)
			cause := make([]byte, batch.HeaderSize)
			batch.Stamp(cause, batch.Header{Producer: batch.Releaser, Sequence: uint64(staged.Index), Count: uint32(part.count)})
			c.check(l.lock(c.Context()))
			pending, err := l.sift(c.Context(), cause, &sieve{txn: t, rows: part, committed: true})
			if l.unlock(); err == nil && count%2 == 0 {
				_, _ = pending.Wait(c.Context())
			}
			c.cutPower(c.luck, l.node())
			return raft.ErrNotLeader
		})
	})
}

func TestAReleaseResumesInsideABatchAfterAFailover(t *testing.T) {
	c := newCluster(t, summing+"changelog-producer=lookup", 1, 2, 3)
	c.write(change{k: 0, v: math.MaxInt64})
	want := map[int]int64{0: math.MaxInt64}
	for range 3 {
		var changes []change
		for n := range 8 {
			if changes = append(changes, change{k: n % 4, v: int64(1 + n)}); n%4 > 0 {
				want[n%4] += int64(1 + n)
			}
		}
		c.stage(txn(1), changes...)
	}
	for _, count := range []int{2, 3, 4} {
		c.interrupt(txn(1), count)
	}
	c.commit(txn(1), 6)
	c.expectSums(want)
	if first := c.stored(1); !maps.Equal(first, c.stored(2)) || !maps.Equal(first, c.stored(3)) {
		t.Fatal("the replicas differ")
	}
}

func TestAReleaseThatIsTooLargeForOneEntryIsHalved(t *testing.T) {
	c := newCluster(t, "bucket=1 merge-engine=aggregation fields.v.aggregate-function=sum fields.note.aggregate-function=first_value changelog-producer=lookup", 1)
	var small []change
	want := map[int]int64{}
	for k := range 3 {
		c.write(change{k: k, note: strings.Repeat("x", 7<<20)})
		small, want[k] = append(small, change{k: k, v: 1}), 1
	}
	c.stage(txn(1), small...)
	before := c.leader().bucket.shard.Applied().Index
	c.commit(txn(1), 0)
	if c.expectSums(want); c.leader().bucket.shard.Applied().Index < before+3 {
		t.Fatal("it fitted one entry")
	}
}

func TestAHomeAssignsKeysWhenTheyAreStaged(t *testing.T) {
	c := newCluster(t, summing+"dynamic-bucket.target-row-num=2", 1)
	c.stage(txn(1), change{k: 1, v: 1}, change{k: 2, v: 1})
	third := c.batch(change{k: 1, v: 1}, change{k: 3, v: 1})
	if err := c.under((*Leader).Stage, txn(1), third); !errors.As(err, new(*GrowError)) {
		t.Fatal(err)
	}
	c.define(summing + "dynamic-bucket.target-row-num=2")
	c.table.Open = 2
	for _, write := range []writeUnder{(*Leader).Stage, (*Leader).WriteUnder} {
		if err := c.under(write, txn(1), third); !errors.Is(err, ErrElsewhere) {
			t.Fatal(err)
		}
	}
	c.commit(txn(1), 0)
	c.expectSums(map[int]int64{1: 1, 2: 1})
}

func FuzzReject(f *testing.F) {
	f.Add([]byte("\x01\x05\x03why{}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, err := decodeReject(data); err == nil && strings.ToValidUTF8(r.Row+r.Reason, "") != r.Row+r.Reason {
			t.Fatalf("%+v cannot be sent", r)
		}
	})
}
