package bucket

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/tarnstore/tarn/raft"
)

func TestASystemBucketTrimsItsLogAndLosesNothing(t *testing.T) {
	c := newCluster(t, "")
	c.table, c.segmentBytes = NewSystemTable(shardID), 1<<30 // it must not wait for a segment to fill
	c.retention.Store(&raft.Retention{Unread: true})
	c.add(1, members(1))
	system, want := func() System { return System{c.leader(), c.table} }, map[string]string{}
	n := 0
	c.until("the log is trimmed", func() bool {
		key, gone := fmt.Sprint("key", 2*n), fmt.Sprint("key", n-1)
		n++
		want[key] = fmt.Sprint(n)
		delete(want, gone)
		c.check(system().Put(t.Context(), map[string][]byte{key: []byte(want[key]), gone: nil}))
		return c.leader().bucket.shard.Start() > 0
	})
	c.cutPower(rand.New(rand.NewPCG(0, 0)), 1)
	c.add(2, nil)
	c.add(3, nil)
	c.steerTo(1, 2, 3)
	c.expectSameReplicas(1, 2, 3)
	c.stop(1)
	got := map[string]string{}
	c.check(system().Each(t.Context(), func(key string, value []byte) error { got[key] = string(value); return nil }))
	if value, err := system().Get(t.Context(), fmt.Sprint("key", 2*n-2)); !maps.Equal(got, want) || string(value) != fmt.Sprint(n) {
		t.Fatalf("%d keys of %d; %q, %v", len(got), len(want), value, err)
	}
}
