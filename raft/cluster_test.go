package raft

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"go.uber.org/goleak"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/disk"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	rowShard     ShardID = 10
	commandShard ShardID = 11
)

// journal is a Machine that keeps every command.
type journal struct {
	mu   sync.Mutex
	text []byte
}

func (j *journal) Apply(command []byte) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.text = append(j.text, command...)
	return nil
}

func (j *journal) Encode() []byte {
	j.mu.Lock()
	defer j.mu.Unlock()
	return bytes.Clone(j.text)
}

func (j *journal) Restore(data []byte) error { return j.Apply(data) }

// testCluster is hosts with one shard, on a network and disks that a test can break. Each
// replica has its node's number.
type testCluster struct {
	*testing.T
	shard       ShardID
	base        log.Tip
	choresEvery time.Duration
	diskStall   time.Duration
	meddler     atomic.Pointer[meddler]
	retention   atomic.Pointer[Retention]
	images      atomic.Int32
	imageGate   atomic.Pointer[chan struct{}] // holds images up until it is closed

	mu     sync.Mutex
	hosts  map[NodeID]*Host
	disks  map[NodeID]vfs.FS
	dirs   map[NodeID]string
	faults map[NodeID]func(errorfs.Op) error
	sides  map[NodeID]int // nodes on different sides cannot talk
}

func members(voters ...NodeID) (all []Member) {
	for _, node := range voters {
		all = append(all, Member{Replica: ReplicaID(node), Node: node, Voter: true})
	}
	return all
}

func newCluster(t *testing.T, shard ShardID, founders ...NodeID) *testCluster {
	t.Parallel()
	c := &testCluster{
		T: t, shard: shard, hosts: map[NodeID]*Host{}, disks: map[NodeID]vfs.FS{}, dirs: map[NodeID]string{},
		faults: map[NodeID]func(errorfs.Op) error{}, sides: map[NodeID]int{},
	}
	for node := range NodeID(6) {
		if c.disks[node], c.dirs[node] = vfs.NewCrashableMem(), "/shards"; shard == MetadataShard {
			c.disks[node], c.dirs[node] = vfs.Default, t.TempDir()
		}
	}
	t.Cleanup(func() {
		for node := range NodeID(6) {
			c.stop(node)
		}
	})
	for _, node := range founders {
		c.add(node, members(founders...))
	}
	return c
}

func (c *testCluster) check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *testCluster) ref(node NodeID) Ref { return Ref{c.shard, ReplicaID(node)} }

func (c *testCluster) boot(node NodeID) *Host {
	c.mu.Lock()
	defer c.mu.Unlock()
	fs := errorfs.Wrap(c.disks[node], errorfs.InjectorFunc(func(op errorfs.Op) error {
		c.mu.Lock()
		fault := c.faults[node]
		c.mu.Unlock()
		if fault == nil {
			return nil
		}
		return fault(op)
	}))
	h := NewHost(Config{
		FS: fs, Dir: c.dirs[node], Node: node, Transport: link{c, node}, SegmentBytes: 4 << 10, JournalBytes: 8 << 10, MarkerBytes: 1 << 10,
		Logger:      slog.New(slog.NewTextHandler(c.Output(), nil)).With("node", node),
		choresEvery: c.choresEvery, diskStall: c.diskStall,
		Retain: func(ShardID) Retention { return *cmp.Or(c.retention.Load(), new(Retention)) },
		NewMachine: func(shard ShardID) Machine {
			if shard == rowShard {
				return nil
			}
			return new(journal)
		},
	})
	for other := range NodeID(5) {
		h.Watch(other + 1)
	}
	c.hosts[node] = h
	return h
}

func (c *testCluster) add(node NodeID, founders []Member) {
	h := c.boot(node)
	c.check(h.Create(c.ref(node), founders, c.base))
	h.Start(c.ref(node))
}

func (c *testCluster) start(node NodeID) { c.boot(node).Start(c.ref(node)) }

func (c *testCluster) host(node NodeID) *Host {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.hosts[node]
}

func (c *testCluster) unplug(node NodeID) *Host {
	c.mu.Lock()
	defer c.mu.Unlock()
	h := c.hosts[node]
	delete(c.hosts, node)
	return h
}

func (c *testCluster) stop(node NodeID) {
	if h := c.unplug(node); h != nil {
		_ = h.Close() // some tests have broken its disk
	}
}

// cutPower stops nodes together, and keeps a random part of what they had not synced.
func (c *testCluster) cutPower(r *rand.Rand, nodes ...NodeID) {
	c.crash(r, func() int { return r.IntN(2) * 50 }, nodes)
}

// kill ends processes without warning, so that all they wrote is kept.
func (c *testCluster) kill(nodes ...NodeID) {
	c.crash(rand.New(rand.NewPCG(0, 0)), func() int { return 100 }, nodes)
}

func (c *testCluster) crash(r *rand.Rand, keptPercent func() int, nodes []NodeID) {
	var hosts []*Host
	for _, node := range nodes {
		hosts = append(hosts, c.unplug(node))
	}
	for _, node := range nodes {
		c.disks[node] = c.disks[node].(*vfs.MemFS).CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: keptPercent(), RNG: r})
	}
	for _, h := range hosts {
		_ = h.Close() // of a disk that is no longer used
	}
}

func (c *testCluster) setFault(node NodeID, fault func(errorfs.Op) error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults[node] = fault
}

// hangDisk blocks the syncs of a node's appends until release. blocked is closed by the first.
func (c *testCluster) hangDisk(node NodeID) (blocked <-chan struct{}, release func()) {
	first, released := make(chan struct{}), make(chan struct{})
	reached := sync.OnceFunc(func() { close(first) })
	c.setFault(node, func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSyncData && (strings.HasSuffix(op.Path, ".seg") || strings.Contains(op.Path, "journal")) {
			reached()
			<-released
		}
		return nil
	})
	release = sync.OnceFunc(func() { close(released) })
	c.Cleanup(release)
	return first, release
}

// editFile changes a file in place, so that open handles see it too.
func (c *testCluster) editFile(node NodeID, path string, edit func([]byte)) {
	c.Helper()
	data, err := disk.ReadFile(c.disks[node], path)
	c.check(err)
	edit(data)
	file, err := c.disks[node].OpenReadWrite(path, vfs.WriteCategoryUnspecified)
	c.check(err)
	_, err = file.WriteAt(data, 0)
	c.check(errors.Join(err, file.Close()))
}

func flipMiddle(data []byte) { data[len(data)/2] ^= 1 }

// isolate cuts some nodes off from the rest; with none, it heals the network.
func (c *testCluster) isolate(nodes ...NodeID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.sides)
	for _, node := range nodes {
		c.sides[node] = 1
	}
}

// link is one node's Transport. A reply is lost if the network broke during the call.
type link struct {
	*testCluster
	from NodeID
}

func call[T any](l link, to NodeID, do func(*Host) (T, error)) (result T, err error) {
	reach := func() (from, h *Host) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.sides[to] != l.sides[l.from] {
			return nil, nil
		}
		return l.hosts[l.from], l.hosts[to]
	}
	if from, h := reach(); from != nil && h != nil {
		result, err = do(h)
		if fromNow, hNow := reach(); fromNow == from && hNow == h {
			return result, err
		}
	}
	return *new(T), errors.New("unreachable")
}

// meddler sees each message on its way, and may lose it or its reply.
type meddler func(to NodeID, m *Message, deliver func() (Reply, error)) (Reply, error)

var errLost = errors.New("lost on the way")

func (c *testCluster) meddle(m meddler) { c.meddler.Store(&m) }

// lose drops the messages that match; with nil, none.
func (c *testCluster) lose(matches func(to NodeID, m *Message) bool) {
	c.meddle(func(to NodeID, m *Message, deliver func() (Reply, error)) (Reply, error) {
		if matches != nil && matches(to, m) {
			return Reply{}, errLost
		}
		return deliver()
	})
}

// starve keeps entries from some nodes, which stay alive and hear heartbeats.
func (c *testCluster) starve(nodes ...NodeID) {
	c.lose(func(to NodeID, m *Message) bool { return len(m.Frames) > 0 && slices.Contains(nodes, to) })
}

func (l link) Deliver(ctx context.Context, to NodeID, m *Message) (Reply, error) {
	deliver := func() (Reply, error) {
		return call(l, to, func(h *Host) (Reply, error) { return h.Deliver(ctx, m) })
	}
	if meddle := l.meddler.Load(); meddle != nil {
		return (*meddle)(to, m, deliver)
	}
	return deliver()
}

func (l link) DeliverImage(ctx context.Context, to NodeID, m *Message, write func(io.Writer) error) (Reply, error) {
	var image bytes.Buffer
	if err := write(&image); err != nil {
		return Reply{}, err
	}
	l.images.Add(1)
	if gate := l.imageGate.Load(); gate != nil {
		select {
		case <-*gate:
		case <-ctx.Done():
			return Reply{}, ctx.Err()
		}
	}
	return call(l, to, func(h *Host) (Reply, error) { return h.DeliverImage(ctx, m, &image) })
}

func (l link) Pulse(ctx context.Context, to NodeID, known uint64) (Pulse, error) {
	return call(l, to, func(h *Host) (Pulse, error) { return h.Pulse(ctx, known) })
}

func (c *testCluster) until(what string, holds func() bool) {
	c.Helper()
	for deadline := time.Now().Add(50 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.Fatalf("gave up waiting until %s", what)
		}
	}
}

// confirmedLeader is nil if there is none right now.
func (c *testCluster) confirmedLeader() *Leader {
	for node := range NodeID(6) {
		if h := c.host(node); h != nil {
			if l, err := h.Leader(c.shard); err == nil {
				if _, err := l.Confirm(context.Background()); err == nil {
					return l
				}
			}
		}
	}
	return nil
}

func (c *testCluster) leader() (l *Leader) {
	c.Helper()
	c.until("there is a leader", func() bool { l = c.confirmedLeader(); return l != nil })
	return l
}

func (l *Leader) node() NodeID { return l.shard.self.Node }

// trio returns the leader of nodes 1 to 3 and its followers, once all have a first row.
func (c *testCluster) trio() (l *Leader, a, b NodeID) {
	c.Helper()
	c.expectRows(c.writeRange(0, 1), 1, 2, 3)
	l = c.leader()
	return l, l.node()%3 + 1, (l.node()+1)%3 + 1
}

func (c *testCluster) steerLeaderTo(node NodeID) (l *Leader) {
	c.Helper()
	c.until(fmt.Sprint("node ", node, " leads"), func() bool {
		if l = c.leader(); l.node() != node {
			_ = l.HandOver(c.Context(), members(node)) // tried again if it fails
		}
		return l.node() == node
	})
	return l
}

// oneRow is a producer's nth batch.
func oneRow(producer byte, n int) ([]byte, batch.Header) {
	data := fmt.Appendf(make([]byte, batch.HeaderSize), "%d/%d", producer, n)
	batch.Stamp(data, batch.Header{Count: 1, RawSize: uint32(len(data) - batch.HeaderSize), Producer: batch.ProducerID{producer}, Sequence: uint64(n)})
	h, _ := batch.ParseHeader(data)
	return data, h
}

func tryWrite(l *Leader, producer byte, n int) (log.Receipt, error) {
	data, h := oneRow(producer, n)
	pending, err := l.Append(context.Background(), data, h, 0)
	if err != nil {
		return log.Receipt{}, err
	}
	return pending.Wait(context.Background())
}

// write retries as a client would.
func (c *testCluster) write(producer byte, n int) (receipt log.Receipt) {
	c.Helper()
	c.until("a write is stored", func() bool {
		var err error
		receipt, err = tryWrite(c.leader(), producer, n)
		if err != nil && !errors.Is(err, ErrNotLeader) && !errors.Is(err, ErrOutcomeUnknown) {
			c.Fatal(err)
		}
		return err == nil
	})
	return receipt
}

func (c *testCluster) writeRange(from, to int) (texts []string) {
	c.Helper()
	for n := from; n < to; n++ {
		c.write(1, n)
	}
	return firstRows(to)[from:]
}

// firstRows is what writeRange writes.
func firstRows(count int) (texts []string) {
	for n := range count {
		texts = append(texts, fmt.Sprint("1/", n))
	}
	return texts
}

// propose does not wait for the outcome.
func (c *testCluster) propose(l *Leader, producer byte, n int) Pending {
	c.Helper()
	data, h := oneRow(producer, n)
	pending, err := l.Append(c.Context(), data, h, 0)
	c.check(err)
	return pending
}

func readRows(s *Shard) (texts []string, err error) {
	for {
		run, err := s.Read(log.Offset(len(texts)), 1000)
		if err != nil || len(run.Entries) == 0 {
			return texts, err
		}
		for _, e := range run.Entries {
			if int(e.Offset) != len(texts) {
				return nil, fmt.Errorf("offset %d follows %d rows", e.Offset, len(texts))
			}
			texts = append(texts, string(e.Payload[batch.HeaderSize:]))
		}
	}
}

// caughtUp returns a node's replica once it has applied all that is committed.
func (c *testCluster) caughtUp(node NodeID) (s *Shard) {
	c.Helper()
	committed := c.leader().shard.Applied().Index
	c.until(fmt.Sprint("node ", node, " has caught up"), func() bool {
		_ = c.leader().commit(context.Background(), log.KindEmpty, nil) // tried again if it fails
		s = c.host(node).Shard(c.shard)
		return s != nil && s.Applied().Index >= committed
	})
	return s
}

func (c *testCluster) expectRows(want []string, nodes ...NodeID) {
	c.Helper()
	for _, node := range nodes {
		if got, err := readRows(c.caughtUp(node)); err != nil || !slices.Equal(got, want) {
			c.Fatalf("node %d has %v, %v; want %v", node, got, err, want)
		}
	}
}

func (c *testCluster) steerTo(want []Member) {
	c.Helper()
	c.until("the members are as wanted", func() bool {
		l := c.leader()
		l.StepToward(want)
		return l.Has(want)
	})
}

// markAll waits for the markers that decide between an image and entries.
func (c *testCluster) markAll(nodes ...NodeID) {
	c.Helper()
	for _, node := range nodes {
		c.caughtUp(node)
		c.stop(node)
		c.start(node)
	}
}
