package bucket

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tarnstore/tarn/raft"
)

func newLedgerCluster(t *testing.T) *testCluster {
	c := newCluster(t, "")
	c.table = NewSystemTable(shardID)
	c.retention.Store(&raft.Retention{Unread: true})
	c.add(1, members(1))
	return c
}

func (c *testCluster) ledger() *Ledger {
	l, err := OpenLedger(c.Context(), c.leader().raft)
	c.check(err)
	return l
}

func (c *testCluster) expectKeys(l *Ledger, want ...string) {
	c.Helper()
	var got []string
	c.check(l.Await(c.Context()))
	c.check(l.Each(nil, []byte{0xff}, false, func(key, _ []byte) (bool, error) { got = append(got, string(key)); return true, nil }))
	if !slices.Equal(got, want) {
		c.Fatalf("the ledger has %q, want %q", got, want)
	}
}

func TestALedgerDeletesRangesOnEveryReplica(t *testing.T) {
	c := newLedgerCluster(t)
	c.add(2, nil)
	c.add(3, nil)
	c.steerTo(1, 2, 3)
	var first, second Edits
	for _, key := range []string{"a", "b", "ba", "c", "d"} {
		first.Put([]byte(key), []byte("x"))
	}
	second.DeleteRange([]byte("b"), []byte("c"))
	second.Put([]byte("d"), nil)
	second.Put([]byte("bb"), []byte("y"))
	l := c.ledger()
	c.check(l.Commit(t.Context(), &first))
	c.check(l.Commit(t.Context(), &second))
	c.expectKeys(l, "a", "bb", "c")
	c.stop(1)
	c.expectKeys(c.ledger(), "a", "bb", "c")
}

func TestEditsTooLargeForAnEntryAreStillAllOrNothing(t *testing.T) {
	c := newLedgerCluster(t)
	large := func(prefix string) (e *Edits, keys []string) {
		e = new(Edits)
		for i := range entryChunksMax + 1 {
			keys = append(keys, fmt.Sprint(prefix, i))
			e.Put([]byte(keys[i]), bytes.Repeat([]byte{1}, editChunkBytes))
		}
		return e, keys
	}
	edits, want := large("a")
	l := c.ledger()
	c.check(l.Commit(t.Context(), edits))
	c.expectKeys(l, want...)

	// Power fails just before the commit point, and then just after it.
	for _, committed := range []bool{false, true} {
		edits, keys := large(fmt.Sprint("b", committed))
		for i, chunk := range edits.chunks[:2] {
			c.check(l.setAside(t.Context(), []byte{0, 0, 0, byte(i)}, chunk))
		}
		if committed {
			c.check(l.setAside(t.Context(), nil, []byte{1}))
			want = append(want, keys[:2]...)
		}
		c.cutPower(rand.New(rand.NewPCG(0, 0)), 1)
		l = c.ledger()
		c.expectKeys(l, want...)
		c.check(l.each([]byte{pendingKey}, []byte{pendingKey + 1}, false, func(key, _ []byte) (bool, error) { return false, fmt.Errorf("chunk %x is left", key) }))
	}
}
