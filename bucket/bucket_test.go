package bucket

import (
	"errors"
	"io"
	"log/slog"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/raft"
)

func (c *testCluster) expectRows(want map[int]int64) {
	c.Helper()
	if got := c.rows(); !maps.Equal(got, want) {
		c.Fatalf("the rows are %v, want %v", got, want)
	}
}

func (c *testCluster) expectSameReplicas(ids ...raft.NodeID) {
	c.Helper()
	for _, id := range ids[1:] {
		if first, other := c.stored(ids[0]), c.stored(id); !maps.Equal(first, other) || len(first) == 0 {
			c.Fatalf("node %d has %d keys, and node %d has %d or other ones", ids[0], len(first), id, len(other))
		}
	}
}

func (c *testCluster) changelog() (changes []change) {
	for shard := c.leader().bucket.shard; ; {
		run, err := shard.Read(log.Offset(len(changes)), 1<<20)
		if c.check(err); len(run.Entries) == 0 {
			return changes
		}
		for _, e := range run.Entries {
			batches, _, err := readEntry(e.Payload)
			c.check(err)
			for _, data := range batches {
				_, rows, err := batch.Open(data, new([]byte))
				for c.check(err); len(rows) > 0; {
					op, r, rest, err := batch.NextChange(c.table.Schema, rows)
					c.check(err)
					ch := c.decode(r.Bytes())
					ch.op, rows = op, rest
					changes = append(changes, ch)
				}
			}
		}
	}
}

func (c *testCluster) replayed() map[int]int64 {
	c.Helper()
	rows := map[int]int64{}
	for _, ch := range c.changelog() {
		if v, present := rows[ch.k]; present != ch.op.Retracts() || present && v != ch.v {
			c.Fatalf("%+v does not fit the row %d, %v", ch, v, present)
		} else if rows[ch.k] = ch.v; present {
			delete(rows, ch.k)
		}
	}
	return rows
}

func TestSumsStayExactThroughPowerCuts(t *testing.T) {
	c := newCluster(t, summing+"changelog-producer=lookup lookup.cache-max-memory-size=8kb", 1, 2, 3)
	r, want := rand.New(rand.NewPCG(3, 4)), map[int]int64{}
	for round := range 8 {
		// Several batches are in flight, each merged against the ones before it.
		var batches [][]byte
		for l := c.leader(); len(batches) < 8; {
			var changes []change
			for range 100 {
				ch := change{k: r.IntN(300), v: r.Int64N(100), note: strings.Repeat("x", r.IntN(400))}
				changes, want[ch.k] = append(changes, ch), want[ch.k]+ch.v
			}
			batches = append(batches, c.batch(changes...))
			_, _ = l.Write(t.Context(), batches[len(batches)-1], 0) // all are sent again below
		}
		c.cutPower(r, [][]raft.NodeID{{c.leader().node()}, {1, 2, 3}}[round%2]...)
		for _, data := range batches {
			c.check(c.send(data))
		}
	}
	c.expectRows(want)
	c.expectSameReplicas(1, 2, 3)
	if !maps.Equal(c.replayed(), want) {
		t.Fatal("the changelog does not replay to the rows")
	}
}

func TestTheCacheFollowsItsOption(t *testing.T) {
	for size, fits := range map[string]func(bytes int64) bool{
		"64mb": func(bytes int64) bool { return bytes > 400_000 },
		"64kb": func(bytes int64) bool { return bytes > 0 && bytes <= 64<<10 },
	} {
		t.Run(size, func(t *testing.T) {
			c := newCluster(t, "bucket=1 changelog-producer=lookup lookup.cache-max-memory-size="+size, 1)
			var changes []change
			for k := range 2000 {
				changes = append(changes, change{k: k, note: strings.Repeat("x", 200)})
			}
			c.write(changes...)
			c.write(changes...)
			if bytes := c.leader().bucket.store.CacheBytes(c.table.ID); !fits(bytes) {
				t.Errorf("the cache has %d bytes", bytes)
			}
		})
	}
}

func TestARefusedBatchChangesNothing(t *testing.T) {
	c := newCluster(t, summing+"changelog-producer=input", 1)
	c.write(change{k: 2, v: math.MaxInt64})
	before, sequence := c.stored(1), c.sequence
	refused, ok := errors.AsType[*RowError](c.send(c.batch(change{k: 3, v: 1}, change{k: 2, v: 1}, change{k: 1, v: 1})))
	if !ok || refused.Row != 1 || !strings.Contains(refused.Error(), `{"k":2}: column "v"`) || !maps.Equal(c.stored(1), before) || len(c.changelog()) != 1 {
		t.Fatal(refused)
	}
	c.sequence = sequence
	c.write(change{k: 2, v: -1})
	c.expectRows(map[int]int64{2: math.MaxInt64 - 1})
}

func TestABatchThatChangesNothingIsStillRemembered(t *testing.T) {
	c := newCluster(t, "bucket=1 changelog-producer=lookup", 1)
	nothing := c.batch(change{op: row.Delete, k: 1})
	c.check(c.send(nothing))
	c.write(change{k: 1, v: 5})
	c.stop(1)
	c.start(1)
	c.check(c.send(nothing))
	c.expectRows(map[int]int64{1: 5})
}

func (c *testCluster) fill(keys int) map[int]int64 {
	want := map[int]int64{}
	for some := range slices.Chunk(rand.New(rand.NewPCG(5, 6)).Perm(keys), 500) {
		var changes []change
		for _, k := range some {
			changes, want[k] = append(changes, change{k: k, v: int64(k), note: strings.Repeat("y", 1000)}), int64(k)
		}
		c.write(changes...)
	}
	return want
}

func (c *testCluster) steerTo(ids ...raft.NodeID) {
	c.until("the members are as wanted", func() bool {
		l := c.leader().raft
		l.StepToward(members(ids...))
		return l.Has(members(ids...))
	})
}

func TestAnImageBringsTheRowsInChunks(t *testing.T) {
	c := newCluster(t, "", 1)
	want := c.fill(8000)
	// No log holds this, so only an image can bring it.
	b := c.leader().bucket
	c.check(b.store.db.Set(b.space.key([]byte("z")), []byte("from the image"), pebble.NoSync))
	c.stop(1)
	c.start(1)
	c.add(2, nil)
	c.add(3, nil)
	c.steerTo(1, 2, 3)
	c.cutPower(rand.New(rand.NewPCG(1, 1)), 2, 3)
	c.expectSameReplicas(1, 2, 3)
	c.stop(1)
	if c.expectRows(want); c.images.Load() < 2 || c.largestCut.Load() > 3<<20 {
		t.Fatalf("%d images, in pieces of up to %d bytes", c.images.Load(), c.largestCut.Load())
	}
}

func (c *testCluster) spacesInUse(id raft.NodeID) (count int) {
	it, err := c.node(id).store.db.NewIter(nil)
	c.check(err)
	for sp := space(1); it.SeekGE(sp.key(nil)); sp, count = space(it.Key()[spaceBytes-1])+1, count+1 {
	}
	c.check(it.Close())
	return count
}

func TestHalfAnImageLeavesNoTrace(t *testing.T) {
	c := newCluster(t, "", 1)
	want := c.fill(3000)
	export, err := c.leader().bucket.Export()
	c.check(err)
	var chunks [][]byte
	c.check(errors.Join(export.Chunks(func(chunk []byte) error { chunks = append(chunks, chunk); return nil }), export.Close()))
	receive := func(chunks ...[]byte) (raft.Received, error) {
		return c.node(1).store.Receive(1, func() (chunk []byte, err error) {
			if len(chunks) == 0 {
				return nil, io.ErrUnexpectedEOF
			}
			chunk, chunks = chunks[0], chunks[1:]
			return chunk, nil
		})
	}
	flipped := slices.Clone(chunks[1])
	flipped[100] ^= 1
	_, cut := receive(chunks[:len(chunks)-1]...)
	_, damaged := receive(chunks[0], flipped)
	if !errors.Is(cut, io.ErrUnexpectedEOF) || !errors.Is(damaged, disk.ErrCorrupt) || c.spacesInUse(1) != 1 {
		t.Fatal(cut, damaged)
	}
	_, err = receive(chunks...)
	c.check(errors.Join(err, c.node(1).store.flush()))
	c.cutPower(rand.New(rand.NewPCG(1, 1)), 1)
	if c.expectRows(want); c.spacesInUse(1) != 1 {
		t.Fatal("an image that was never installed outlasts a restart")
	}
}

func TestADropSurvivesAPowerCut(t *testing.T) {
	c := newCluster(t, "", 1)
	c.fill(1000)
	n := c.node(1)
	c.check(errors.Join(n.host.Delete(ref(1)), n.store.Drop([]raft.ReplicaID{1})))
	if c.cutPower(rand.New(rand.NewPCG(0, 0)), 1); c.spacesInUse(1) != 0 || n.store.CacheBytes(1) != 0 {
		t.Fatal("the rows are still there")
	}
}

func TestADamagedFileStopsTheReplicaAndARestartRebuildsIt(t *testing.T) {
	c := newCluster(t, "", 1)
	want := c.fill(3000)
	c.check(c.leader().Compact(t.Context()))
	c.stop(1)
	names, err := c.disks[1].List("/tables")
	c.check(err)
	size := func(name string) int64 {
		info, err := c.disks[1].Stat("/tables/" + name)
		c.check(err)
		return info.Size()
	}
	// The middle of the largest file holds rows, which nothing reads at the start.
	largest := slices.MaxFunc(names, func(a, b string) int { return int(size(a) - size(b)) })
	file, err := c.disks[1].OpenReadWrite("/tables/"+largest, vfs.WriteCategoryUnspecified)
	c.check(err)
	_, err = file.WriteAt([]byte("damage"), size(largest)/2)
	c.check(errors.Join(err, file.Close()))
	c.start(1)
	v, err := c.leader().View(t.Context())
	c.check(err)
	_, err = v.Walk(c.everything(), nil, func(_, _ []byte) (bool, error) { return true, nil })
	if c.check(v.Close()); !errors.Is(err, disk.ErrCorrupt) {
		t.Fatal(err)
	}
	c.until("the replica has stopped", func() bool { return errors.Is(c.node(1).host.Failures()[ref(1)], disk.ErrCorrupt) })
	c.stop(1)
	c.start(1)
	c.expectRows(want)
}

func TestAStoreFromALaterReleaseIsRefusedByName(t *testing.T) {
	c := newCluster(t, "", 1)
	c.check(c.node(1).store.db.Set(directory.key(nil), []byte{storeVersion + 1}, pebble.NoSync))
	options := c.node(1).store.Options
	c.stop(1)
	if _, err := OpenStore(options); !errors.Is(err, disk.ErrNewer) {
		t.Fatal(err)
	}
}

func TestAGetWritesNothingAndNeedsAMajority(t *testing.T) {
	c := newCluster(t, "", 1, 2, 3)
	c.write(change{k: 1, v: 7})
	l := c.leader()
	before, keys := l.bucket.shard.Applied(), []byte{2, 4}
	answers, err := l.Get(t.Context(), keys)
	if c.check(err); c.decode(answers[0].Row).v != 7 || answers[1].Row != nil || answers[1].Bucket != -1 || l.bucket.shard.Applied() != before {
		t.Fatal(answers)
	}
	c.stop(l.node()%3 + 1)
	c.stop((l.node()+1)%3 + 1)
	if _, err := l.Get(t.Context(), keys); !errors.Is(err, raft.ErrNotLeader) {
		t.Fatal(err)
	}
}

func TestAKeyKeepsItsBucketForGood(t *testing.T) {
	c := newCluster(t, "dynamic-bucket.target-row-num=2", 1)
	c.write(change{k: 1}, change{k: 2}, change{op: row.Delete, k: 2})
	spilling := c.batch(change{k: 2, v: 1}, change{k: 3}, change{k: 4}, change{k: 5})
	if grow, _ := errors.AsType[*GrowError](c.send(spilling)); grow == nil || grow.Buckets != 2 && grow.Buckets != 3 {
		t.Fatal(grow)
	}
	c.define("dynamic-bucket.target-row-num=2")
	if c.table.Open = 3; !errors.Is(c.send(spilling), ErrElsewhere) {
		t.Fatal("a home took a key that it has no room for")
	}
	c.define("dynamic-bucket.target-row-num=1000")
	c.table.Open = 3
	c.cutPower(rand.New(rand.NewPCG(0, 0)), 1)
	buckets, err := c.leader().Assign(t.Context(), []byte{10, 8, 6, 4, 2, 12, 10})
	if !slices.Equal(buckets, []int{2, 1, 1, 0, 0, 2, 2}) || !errors.Is(c.send(spilling), ErrElsewhere) {
		t.Fatal(buckets, err)
	}
	c.expectRows(map[int]int64{1: 0})
}

func TestWritesThatWaitForAFailingDiskEndTheProcess(t *testing.T) {
	var full atomic.Bool
	fs := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if full.Load() && op.Kind == errorfs.OpCreate {
			return syscall.ENOSPC
		}
		return nil
	}))
	// In place of ending, it frees the disk.
	s, err := OpenStore(Options{FS: fs, Dir: "/tables", Logger: slog.New(slog.DiscardHandler), MemtableBytes: 256 << 10, stallMax: time.Millisecond, exit: func() { full.Store(false) }})
	for full.Store(true); err == nil && full.Load(); {
		err = s.db.Set([]byte("a long enough key"), make([]byte, 10_000), pebble.NoSync)
	}
	if err := errors.Join(err, s.Close()); err != nil {
		t.Fatal(err)
	}
}
