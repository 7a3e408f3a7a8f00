package bucket

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/raft"
)

// wreck is what a power cut would have left of a disk.
type wreck struct {
	disk *vfs.MemFS
	when string
}

// wrecks returns one for each call that changes a node's disk while do runs, and one for the end.
func (c *testCluster) wrecks(id raft.NodeID, do func()) (all []wreck) {
	var mu sync.Mutex
	open := true
	keep := func(mem *vfs.MemFS, when string) {
		all = append(all, wreck{mem.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: []int{0, 50, 50, 100}[c.luck.IntN(4)], RNG: c.luck}), when})
	}
	c.beforeCall.Store(new(func(node raft.NodeID, mem *vfs.MemFS, op errorfs.Op) {
		mu.Lock()
		defer mu.Unlock()
		if open && node == id && op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			keep(mem, fmt.Sprintf("before call %d, on %s", len(all), op.Path))
		}
	}))
	do()
	c.beforeCall.Store(nil)
	mu.Lock()
	defer mu.Unlock()
	open = false
	keep(c.disks[id], "at the end")
	return all
}

// revive starts a node on a copy of a disk.
func (c *testCluster) revive(id raft.NodeID, from *vfs.MemFS) {
	c.stop(id)
	c.disks[id] = from.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(0, 0))})
	c.start(id)
}

// opened waits for a replica to apply what it knows to be committed, and needs no leader.
func (c *testCluster) opened(id raft.NodeID, when string) (b *Bucket) {
	c.Helper()
	c.until("the replica is open", func() bool {
		host := c.node(id).host
		if err := host.Failures()[ref(id)]; err != nil {
			c.Fatalf("%s: %v", when, err)
		}
		s := host.Shard(shardID)
		if s != nil {
			b = s.Keyed().(*Bucket)
		}
		return s != nil && b.open() == nil && b.await(c.Context()) == nil
	})
	return b
}

// addTo adds to the sums of some keys, with rows that are large enough to fill segments.
func (c *testCluster) addTo(sums map[int]int64, from, to int) {
	c.Helper()
	var changes []change
	for k := from; k < to; k++ {
		changes, sums[k] = append(changes, change{k: k, v: int64(k + 1), note: strings.Repeat("z", 200)}), sums[k]+int64(k+1)
	}
	c.write(changes...)
}

func TestPowerFailsAtEveryCallOfAnInstallOverOlderRows(t *testing.T) {
	c := newCluster(t, summing+"aggregation.remove-record-on-delete=true changelog-producer=lookup", 1, 2, 3)
	sums := map[int]int64{}
	c.addTo(sums, 0, 100)
	before, oldSums, oldSequence := c.stored(3), maps.Clone(sums), c.sequence
	c.stop(3)
	for n := range 4 {
		c.addTo(sums, 20*n, 20*n+100)
	}
	c.write(change{op: row.Delete, k: 0})
	delete(sums, 0)
	end, sequence := c.publishAll(0).End, c.sequence
	c.awaitTrim(end, 1, 2)
	wrecks := c.wrecks(3, func() { c.start(3); c.awaitTrim(end, 3) })
	after := c.stored(1)
	c.stop(1)
	c.stop(2)

	last := map[bool]wreck{}
	for _, w := range wrecks {
		c.revive(3, w.disk)
		b := c.opened(3, w.when)
		keys, installed := c.keysOf(b), b.shard.Start() > 0
		want, wantSums := before, maps.Clone(oldSums)
		if c.sequence, last[installed] = oldSequence, w; installed {
			want, wantSums, c.sequence = after, maps.Clone(sums), sequence
		}
		// Rows that were ahead of their log would ignore its next entries, once the others are given up.
		c.check(c.node(3).host.Force(t.Context(), ref(3), 10))
		c.addTo(wantSums, 0, 10)
		if got := c.rows(); !maps.Equal(got, wantSums) {
			t.Fatalf("%s: after a write the rows are %v, want %v", w.when, got, wantSums)
		} else if !maps.Equal(keys, want) || c.spacesInUse(3) != 1 {
			t.Fatalf("%s: %d keys in %d spaces, with the new log: %v", w.when, len(keys), c.spacesInUse(3), installed)
		}
	}
	if len(last) != 2 {
		t.Fatal("the cuts were all on one side of the install")
	}
	c.revive(3, last[false].disk)
	c.start(1)
	c.start(2)
	c.sequence = sequence
	c.addTo(sums, 0, 10)
	c.expectRows(sums)
	c.expectSameReplicas(1, 2, 3)
}

// Pebble starts a new manifest each time that it opens.
func TestPowerFailsAtEveryCallOfAStart(t *testing.T) {
	c := newCluster(t, summing, 1)
	sums := map[int]int64{}
	c.addTo(sums, 0, 10)
	c.stop(1)
	var wrecks []wreck
	for range 6 { // with other parts of what is not synced
		wrecks = append(wrecks, c.wrecks(1, func() { c.start(1); c.stop(1) })...)
	}
	for _, w := range wrecks {
		c.revive(1, w.disk)
		if _, err := c.disks[1].Stat("/tables" + damagedSuffix); err == nil {
			t.Fatalf("%s: the store passed for damaged", w.when)
		}
		c.expectRows(sums)
	}
}

func TestPowerFailsAtEveryCallWhileABucketIsWrittenAndTrimmed(t *testing.T) {
	c := newCluster(t, summing+"changelog-producer=lookup", 1)
	sums, first := map[int]int64{}, c.batch(change{k: -1, v: 1})
	c.check(c.send(first))
	sums[-1] = 1
	for n := range 3 {
		c.addTo(sums, 50*n, 50*n+100)
	}
	// The rows are only in memory when the archive lets their log go, and more follow.
	trimmed := c.publishAll(0).End
	c.addTo(sums, 0, 30)
	wrecks := c.wrecks(1, func() { c.awaitTrim(trimmed, 1) })
	c.retention.Store(nil)
	starts := map[bool]bool{}
	for _, w := range wrecks {
		c.revive(1, w.disk)
		starts[c.opened(1, w.when).shard.Start() == trimmed] = true
		if got := c.rows(); !maps.Equal(got, sums) {
			t.Fatalf("%s: the rows are %v, want %v", w.when, got, sums)
		}
	}
	if len(starts) != 2 {
		t.Fatalf("the cuts were all on one side of the trim: %v", starts)
	}
	c.check(c.send(first))
	c.expectRows(sums)
}

func TestAnExportUnderWritesHoldsTheRowsOfTheEntryThatItNames(t *testing.T) {
	c := newCluster(t, summing+"changelog-producer=input", 1)
	const keys = 1500 // more than one chunk
	var batches [][]byte
	for range 6 {
		var changes []change
		for k := range keys {
			changes = append(changes, change{k: k, v: 1, note: strings.Repeat("y", 1000)})
		}
		batches = append(batches, c.batch(changes...))
	}
	c.check(c.send(batches[0]))
	l := c.leader()
	_, err := l.Write(t.Context(), batches[1], 0)
	c.check(err)
	export, err := l.bucket.Export()
	c.check(err)
	copied, chunks := map[string][]byte{}, 0
	c.check(errors.Join(export.Chunks(func(chunk []byte) error {
		chunks++
		c.check(c.send(batches[chunks]))
		body, err := chunkFormat.Unseal(chunk)
		f := disk.ReadFields(body)
		for range f.Count() {
			copied[string(f.Bytes())] = slices.Clone(f.Bytes())
		}
		c.rows() // returns once the batch is applied
		return err
	}), export.Close()))
	at, err := decodePosition(copied[string([]byte{appliedKey})])
	c.check(err)
	found := 0
	for key, value := range copied {
		if key[0] == recordKey {
			r, err := c.table.load(value)
			if c.check(err); c.decode(r.row).v*keys != int64(at.end) {
				t.Fatalf("as of %d changes a key has %d", at.end, c.decode(r.row).v)
			}
			found++
		}
	}
	if found != keys || chunks < 3 {
		t.Fatalf("%d rows in %d chunks", found, chunks)
	}
}

func TestAnAuditStopsTheReplicaThatSkippedAChange(t *testing.T) {
	c := newCluster(t, summing, 1, 2, 3)
	c.write(change{k: 1, v: 1}, change{k: 2, v: 1})
	odd := c.leader().node()%3 + 1
	stale := c.stored(odd)
	c.write(change{k: 1, v: 1})
	c.expectSameReplicas(1, 2, 3)
	audit := func() (v *raft.Verdict) {
		c.until("all three give a hash", func() bool {
			var err error
			v, err = c.leader().raft.Audit(t.Context())
			return err == nil && len(v.Hashes) == 3
		})
		return v
	}
	if v := audit(); !v.Agreed() {
		t.Fatalf("equal replicas: %+v", v)
	}
	b := c.opened(odd, "after the audit")
	for key, value := range stale {
		c.check(b.store.db.Set(b.space.key([]byte(key)), []byte(value), pebble.NoSync))
	}
	if v := audit(); !slices.Equal(v.Outvoted, members(odd)) {
		t.Fatalf("with an old row on node %d: %+v", odd, v)
	}
	c.until("it has stopped", func() bool { return errors.Is(c.node(odd).host.Failures()[ref(odd)], disk.ErrCorrupt) })
	c.expectRows(map[int]int64{1: 2, 2: 1})
}

func TestWritesWithoutAnEffectMoveTheSequenceAndTheCutOn(t *testing.T) {
	for name, test := range map[string]struct {
		options string
		idle    change
	}{
		"a delete of an absent key": {"changelog-producer=lookup", change{op: row.Delete, k: 9}},
		"an ignored delete":         {"changelog-producer=input ignore-delete=true", change{op: row.Delete, k: 1}},
		"a second first row":        {"changelog-producer=lookup merge-engine=first-row", change{k: 1, v: 6}},
		"the same row":              {"changelog-producer=lookup changelog-producer.row-deduplicate=true", change{k: 1, v: 5}},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, "bucket=1 "+test.options, 1)
			first := c.batch(change{k: 1, v: 5})
			c.check(c.send(first))
			before, _ := c.leader().bucket.shard.Cut()
			idle := c.batch(test.idle)
			c.check(c.send(idle))
			if after, _ := c.leader().bucket.shard.Cut(); after.Index <= before.Index || after.End != 1 {
				t.Fatalf("the cut went from %+v to %+v", before, after)
			}
			c.cutPower(rand.New(rand.NewPCG(0, 0)), 1)
			next := c.batch(change{k: 9, v: 1})
			// A second merge of the absent key's delete would now remove a row.
			for _, data := range [][]byte{next, first, idle, next} {
				c.check(c.send(data))
			}
			if c.expectRows(map[int]int64{1: 5, 9: 1}); len(c.changelog()) != 2 {
				t.Fatalf("the changelog is %+v", c.changelog())
			}
		})
	}
}

// The note is the partition here.
func TestAKeyThatMovesBetweenPartitionsHasOneRowWhereverPowerFails(t *testing.T) {
	for _, producer := range []string{"none", "input", "lookup"} {
		t.Run(producer, func(t *testing.T) {
			c := newCluster(t, "partition=note changelog-producer="+producer, 1)
			c.write(change{k: 1, v: 1, note: "p1"})
			partition := func(when string) string {
				t.Helper()
				rows, replayed := c.scan(), map[string]change{}
				for _, ch := range c.changelog() {
					if delete(replayed, ch.note); !ch.op.Retracts() {
						replayed[ch.note] = ch
					}
				}
				if len(rows) != 1 || len(replayed) != 1 || replayed[rows[0].note].v != rows[0].v {
					t.Fatalf("%s: the rows are %+v, and the changelog %+v", when, rows, c.changelog())
				}
				return rows[0].note
			}
			from := "p1"
			for i, to := range []string{"p2", "p3"} {
				move := c.batch(change{k: 1, v: int64(i + 2), note: to})
				seen := map[string]bool{}
				for _, w := range c.wrecks(1, func() { c.check(c.send(move)); c.scan(); c.check(c.node(1).store.flush()) }) {
					c.revive(1, w.disk)
					seen[partition(w.when)] = true
					if c.check(c.send(move)); partition(w.when+", and a retry") != to || len(c.changelog()) != 3+2*i {
						t.Fatalf("%s: a retry left the changelog %+v", w.when, c.changelog())
					}
				}
				if !maps.Equal(seen, map[string]bool{from: true, to: true}) {
					t.Fatalf("on its way to %s the key was in %v", to, seen)
				}
				from = to
			}
		})
	}
}

func TestWritersThatRaceForTheLastRoomAgreeOnEveryKeysBucket(t *testing.T) {
	c := newCluster(t, "dynamic-bucket.target-row-num=3", 1, 2, 3)
	c.table.Open = 20
	const keys = 30
	assign := func(l *Leader, order []int) (buckets [keys]int, err error) {
		for _, k := range order {
			one, err := l.Assign(t.Context(), []byte{byte(2 * k)}) // an INT in Avro
			if err != nil {
				return buckets, err
			}
			buckets[k] = one[0]
		}
		return buckets, nil
	}
	l, order := c.leader(), make([]int, keys)
	for k := range order {
		order[k] = k
	}
	var writers sync.WaitGroup
	var answers [4][keys]int
	var errs [4]error
	for w := range answers {
		writers.Go(func() { answers[w], errs[w] = assign(l, order) })
	}
	writers.Wait()
	c.check(errors.Join(errs[:]...))
	for k, bucket := range answers[0] {
		if bucket != k/3 || slices.ContainsFunc(answers[1:], func(other [keys]int) bool { return other[k] != bucket }) {
			t.Fatalf("key %d: the writers were told %v", k, answers)
		}
	}
	c.define("dynamic-bucket.target-row-num=1")
	c.table.Open = 40
	c.cutPower(rand.New(rand.NewPCG(0, 0)), 1, 2, 3)
	slices.Reverse(order)
	if again, err := assign(c.leader(), order); err != nil || again != answers[0] {
		t.Fatalf("under other options the buckets are %v, %v; they were %v", again, err, answers[0])
	}
}
