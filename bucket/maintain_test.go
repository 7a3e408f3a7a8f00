package bucket

import (
	"context"
	"errors"
	"maps"
	"testing"
	"time"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/row"
)

func (c *testCluster) logged() map[int]int64 {
	v, err := c.leader().View(c.Context())
	c.check(err)
	rows := map[int]int64{}
	// One row at a time, so that every position is resumed from.
	for after, done := []byte(nil), false; !done && err == nil; {
		done, err = v.WalkLogged(after, func(position, encoded []byte) (bool, error) {
			if after = append([]byte(nil), position...); encoded != nil {
				ch := c.decode(encoded)
				rows[ch.k] = ch.v
			}
			return false, nil
		})
	}
	c.check(errors.Join(err, v.Close()))
	return rows
}

func TestAPeriodEndsOnlyWhenTheTableSays(t *testing.T) {
	c := newCluster(t, "changelog-producer=full-compaction full-compaction.delta-commits=3", 1)
	expectLogged := func(want map[int]int64) {
		t.Helper()
		if c.check(c.leader().Maintain(t.Context())); !maps.Equal(c.replayed(), want) || !maps.Equal(c.logged(), want) {
			t.Fatalf("the changelog gives %v, and starts from %v; want %v", c.replayed(), c.logged(), want)
		}
	}
	c.write(change{k: 1, v: 1}, change{k: 3, v: 1}, change{k: 5, v: 1}, change{k: 7, v: 1})
	c.write(change{k: 1, v: 2})
	expectLogged(nil)
	c.stop(1)
	c.start(1)
	c.write(change{op: row.Delete, k: 7})
	first := map[int]int64{1: 2, 3: 1, 5: 1}
	expectLogged(first)

	c.write(change{op: row.Delete, k: 1}, change{k: 2, v: 9}, change{k: 3, v: 9}, change{op: row.Delete, k: 5})
	expectLogged(first)
	c.define("changelog-producer=lookup")
	c.write(change{k: 3, v: 10})
	expectLogged(map[int]int64{2: 9, 3: 10})

	c.define("changelog-producer=full-compaction compaction.optimization-interval=1ms")
	c.write(change{k: 4, v: 4})
	c.until("the interval has passed", func() bool { return c.leader().Due() })
	expectLogged(map[int]int64{2: 9, 3: 10, 4: 4})
}

func TestALongPeriodEndsInStepsBesideAWriter(t *testing.T) {
	c := newCluster(t, summing+"changelog-producer=full-compaction", 1)
	want := c.fill(3 * stepKeys)
	compacted, l := make(chan error, 1), c.leader()
	go func() { compacted <- l.Compact(t.Context()) }()
	for k := 0; len(compacted) == 0; k = (k + 997) % len(want) {
		c.write(change{k: k, v: 1})
		want[k]++
	}
	if c.check(errors.Join(<-compacted, l.Compact(t.Context()))); !maps.Equal(c.replayed(), want) {
		t.Fatal("the changelog does not replay to the rows")
	}
}

func TestATombstoneHidesOlderRowsUntilItExpires(t *testing.T) {
	c := newCluster(t, "bucket=1 sequence.field=v", 1)
	c.write(change{op: row.Delete, k: 1, v: 10}, change{op: row.Delete, k: 2, v: 10})
	c.check(c.leader().Compact(t.Context()))
	c.write(change{k: 1, v: 9})
	c.expectRows(nil)
	c.define("bucket=1 sequence.field=v tombstone.retention=0s")
	c.write(change{k: 1, v: 9})
	c.check(c.leader().Compact(t.Context()))
	if c.expectRows(map[int]int64{1: 9}); len(c.stored(1)) != 2 {
		t.Fatalf("more is left than a row and the summary: %q", c.stored(1))
	}
}

func TestAnEditThatIsTriedAgainChangesEachRowOnce(t *testing.T) {
	c := newCluster(t, summing+"changelog-producer=lookup", 1, 2, 3)
	want, calls := c.fill(2*stepKeys), 0
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	edit := &Edit{Kind: Update, ID: []byte("one"), Started: log.Micros(time.Now().UnixMicro()), Filter: c.everything(), Match: func(dst, encoded []byte) ([]byte, bool, error) {
		if calls++; calls == 5*stepKeys/2 {
			giveUp()
		}
		ch := c.decode(encoded)
		updated, err := c.table.Schema.Append(dst, []any{ch.k, ch.v + 1, ch.note})
		return updated, true, err
	}}
	if _, err := c.leader().Edit(ctx, edit); err == nil || maps.Equal(c.rows(), want) {
		t.Fatal("the edit was not cut off half way")
	}
	c.stop(c.leader().node())
	for k := range want {
		want[k]++
	}
	for range 2 {
		if rows, err := c.leader().Edit(t.Context(), edit); err != nil || int(rows) != len(want) || !maps.Equal(c.replayed(), want) {
			t.Fatal(rows, err)
		}
	}
	c.expectRows(want)
}
