package room

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/cluster"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
)

const (
	mib, gib = 1 << 20, 1 << 30

	shared, own raft.ShardID = 10, 11 // on both nodes, and on the first alone
	commitTakes              = 30 * time.Millisecond
)

// pair is a leader with plenty of room and a follower. Its tests run on synctest's clock.
type pair struct {
	leader, follower *Watcher
	free, staged     atomic.Int64 // the follower's
	down, leaderless atomic.Bool
	state            atomic.Pointer[catalog.State]
	told             atomic.Uint32
}

func (p *pair) Catalog() *catalog.State   { return p.state.Load() }
func (p *pair) SetRoom(room catalog.Room) { p.told.Store(uint32(room)) }

func (p *pair) Update(ctx context.Context, edit func(*catalog.State) error) (*catalog.State, error) {
	if p.leaderless.Load() {
		pause(ctx, 25*time.Second, nil)
		return nil, raft.ErrNotLeader
	}
	draft := p.Catalog().Draft()
	err := edit(draft)
	pause(ctx, commitTakes, nil)
	p.state.Store(draft)
	return draft, err
}

func withPair(t *testing.T, free, total int64, test func(*testing.T, *pair)) {
	synctest.Test(t, func(t *testing.T) {
		p, state := new(pair), new(catalog.State).Draft()
		state.Nodes[1], state.Nodes[2] = &catalog.Node{ID: 1, Address: "first:1"}, &catalog.Node{ID: 2, Address: "second:2"}
		state.Shards[shared] = &catalog.Shard{Replicas: []raft.Member{{Node: 1}, {Node: 2}}}
		state.Shards[own] = &catalog.Shard{Replicas: []raft.Member{{Node: 1}}}
		p.state.Store(state)
		p.free.Store(free)
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer cancel()
		watch := func(node raft.NodeID, free, staged func() int64, total int64) *Watcher {
			w := &Watcher{
				cluster: p, staged: staged, logger: slog.New(slog.DiscardHandler),
				self: func() raft.NodeID { return node }, alive: func(raft.NodeID) bool { return !p.down.Load() },
				measure: func() (vfs.DiskUsage, error) {
					return vfs.DiskUsage{AvailBytes: uint64(max(0, free())), TotalBytes: uint64(total)}, nil
				},
			}
			w.sample()
			running.Go(func() { w.Run(ctx) })
			return w
		}
		p.leader = watch(1, func() int64 { return 500 * gib }, func() int64 { return 0 }, 1000*gib)
		p.follower = watch(2, p.free.Load, p.staged.Load, total)
		time.Sleep(time.Second)
		test(t, p)
	})
}

func TestLevelsSuitSmallAndLargeDisks(t *testing.T) {
	for _, c := range []struct {
		free, total int64
		want        catalog.Room
	}{
		{60 * mib, 64 * mib, catalog.RoomAmple},
		{12 * mib, 64 * mib, catalog.RoomShort},
		{6 * mib, 64 * mib, catalog.RoomLow},
		{3 * mib, 64 * mib, catalog.RoomNone},
		{200 * gib, 4000 * gib, catalog.RoomAmple},
		{3 * gib, 4000 * gib, catalog.RoomShort},
		{280e6, 250 * gib, catalog.RoomLow},
		{100 * mib, 250 * gib, catalog.RoomNone},
		{0, 0, catalog.RoomAmple}, // a file system that does not tell its size
	} {
		if got := new(gauge).read(time.Now(), c.free, c.total); got != c.want {
			t.Errorf("%d of %d bytes free: level %d, want %d", c.free, c.total, got, c.want)
		}
	}
}

func TestALevelEasesOnlyWithAMarginAndAfterAWhile(t *testing.T) {
	var g gauge
	start := time.Now()
	for _, step := range []struct {
		at   time.Duration
		free int64
		want catalog.Room
	}{
		{0, 191 * mib, catalog.RoomNone},
		{time.Minute, 200 * mib, catalog.RoomNone},
		{time.Minute + time.Second, 280e6, catalog.RoomNone},
		{time.Minute + easeAfter, 280e6, catalog.RoomLow},
		{time.Hour, 50 * gib, catalog.RoomAmple},
	} {
		if got := g.read(start.Add(step.at), step.free, 250*gib); got != step.want {
			t.Fatalf("%+v: level %d", step, got)
		}
	}
}

func TestWritersAreSlowedThenRefusedBeforeAFollowerFillsAndThenResume(t *testing.T) {
	for _, disk := range [][2]int64{{64 * mib, 64 * mib}, {20 * mib, 64 * mib}, {gib, gib}, {2 * gib, 250 * gib}} {
		t.Run(fmt.Sprint(disk[0]/mib, " MiB"), func(t *testing.T) {
			withPair(t, disk[0], disk[1], func(t *testing.T, p *pair) {
				var err error
				for ; err == nil; time.Sleep(time.Second / 130) {
					if err = p.leader.Admit(t.Context(), shared, mib); err == nil && p.free.Add(-mib) < mib {
						t.Fatal("the disk is full")
					}
				}
				var refusal *pb.Error
				if !errors.As(err, &refusal) || refusal.Code != pb.Code_CODE_UNAVAILABLE || !refusal.NoEffect ||
					!strings.Contains(err.Error(), "node 2 (second:2) is nearly out of disk space") || p.leader.slowed.Load() == 0 {
					t.Fatalf("after %d slowed batches: %v", p.leader.slowed.Load(), err)
				}
				if err := p.leader.Admit(t.Context(), own, mib); err != nil {
					t.Fatalf("a shard with no replica there: %v", err)
				}
				p.free.Store(disk[0])
				time.Sleep(easeAfter + time.Second)
				if err := p.leader.Admit(t.Context(), shared, mib); err != nil {
					t.Fatal(err)
				}
			})
		})
	}
}

func TestStagingIsRefusedWhileItsReleaseStillFits(t *testing.T) {
	for _, size := range []int64{64 * mib, gib} {
		withPair(t, size, size, func(t *testing.T, p *pair) {
			for ; p.leader.Admit(t.Context(), shared, mib) == nil; time.Sleep(time.Second / 130) {
				if free, staged := p.free.Add(-mib), p.staged.Add(mib); free < staged {
					t.Fatalf("%d bytes are staged, and %d are free", staged, free)
				}
			}
			p.staged.Store(0) // an abort
			time.Sleep(easeAfter + time.Second)
			if err := p.leader.Admit(t.Context(), shared, mib); err != nil || p.follower.Free() != p.free.Load() {
				t.Fatalf("with %d bytes free: %v", p.follower.Free(), err)
			}
		})
	}
}

func TestANodeThatIsDownHoldsNobodyBack(t *testing.T) {
	withPair(t, mib, gib, func(t *testing.T, p *pair) {
		up := p.leader.Admit(t.Context(), shared, 1)
		p.down.Store(true)
		if down := p.leader.Admit(t.Context(), shared, 1); up == nil || down != nil {
			t.Fatalf("while it is up: %v; and down: %v", up, down)
		}
	})
}

func TestANodeKnowsItsLevelWithoutTheCatalog(t *testing.T) {
	withPair(t, gib, gib, func(t *testing.T, p *pair) {
		p.leaderless.Store(true)
		for _, free := range []int64{200 * mib, mib} {
			p.free.Store(free)
			time.Sleep(time.Second)
		}
		if p.follower.Admit(t.Context(), shared, 1) == nil || p.follower.Free() != mib || catalog.Room(p.told.Load()) != catalog.RoomNone {
			t.Fatalf("level %d with %d bytes", p.follower.Level(), p.follower.Free())
		}
		p.leaderless.Store(false)
		if time.Sleep(time.Minute); p.Catalog().Nodes[2].Room != catalog.RoomNone {
			t.Fatal("the level was never published")
		}
	})
}

func TestACrowdIsHeldToTheSlowRateAndWaitsOnlySoLong(t *testing.T) {
	withPair(t, 280e6, 250*gib, func(t *testing.T, p *pair) {
		var admitted atomic.Int64
		var writers sync.WaitGroup
		start := time.Now()
		for range 100 {
			writers.Go(func() {
				if p.leader.Admit(t.Context(), shared, mib) == nil {
					admitted.Add(mib)
				}
			})
		}
		writers.Wait()
		if took := time.Since(start); took != waitMax || admitted.Load() != slowBytesPerSecond*int64(waitMax/time.Second)+mib {
			t.Fatalf("%d bytes in %v", admitted.Load(), took)
		}
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		if err := p.leader.Admit(ended, shared, mib); !errors.Is(err, context.Canceled) {
			t.Fatalf("a caller that has left: %v", err)
		}
	})
}

func TestARealDirectoryIsMeasured(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	w := New(&cluster.Cluster{FS: vfs.Default, Host: new(raft.Host), Config: cluster.Config{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}})
	registry.MustRegister(w)
	families, err := registry.Gather()
	if err != nil || w.Free() <= 0 || families[0].GetName() != "disk_free_bytes" || families[0].Metric[0].Gauge.GetValue() != float64(w.Free()) {
		t.Fatalf("%d bytes are free; %v, %v", w.Free(), families, err)
	}
}
