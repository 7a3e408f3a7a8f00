package bucket

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"go.uber.org/goleak"

	"github.com/tarnstore/tarn/bucket/key"
	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/evolve"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/raft"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const shardID raft.ShardID = 10

type testNode struct {
	host  *raft.Host
	store *Store
}

// testCluster is nodes with one bucket of a table (k INT, v BIGINT, note STRING), on disks that
// can lose power. Each replica has its node's number.
type testCluster struct {
	*testing.T
	table        *Table
	sequence     uint64
	luck         *rand.Rand // decides what wrecks keep
	segmentBytes int64
	retention    atomic.Pointer[raft.Retention]
	images       atomic.Int32
	largestCut   atomic.Int64 // the most bytes of an image that were written at once
	// beforeCall hears of each call to a disk.
	beforeCall atomic.Pointer[func(raft.NodeID, *vfs.MemFS, errorfs.Op)]

	mu    sync.Mutex
	nodes map[raft.NodeID]*testNode
	disks map[raft.NodeID]*vfs.MemFS
}

func members(nodes ...raft.NodeID) (all []raft.Member) {
	for _, node := range nodes {
		all = append(all, raft.Member{Replica: raft.ReplicaID(node), Node: node, Voter: true})
	}
	return all
}

const summing = "merge-engine=aggregation fields.v.aggregate-function=sum "

// newCluster takes options as name=value, with spaces between.
func newCluster(t *testing.T, options string, founders ...raft.NodeID) *testCluster {
	t.Parallel()
	c := &testCluster{T: t, luck: rand.New(rand.NewPCG(7, 8)), nodes: map[raft.NodeID]*testNode{}, disks: map[raft.NodeID]*vfs.MemFS{}}
	c.define(options)
	t.Cleanup(func() {
		for node := range raft.NodeID(4) {
			c.stop(node)
		}
	})
	for _, node := range founders {
		c.add(node, members(founders...))
	}
	return c
}

// define makes the next revision of the table.
func (c *testCluster) define(options string) {
	fields := []row.Field{{Name: "k", Type: row.Type{Kind: row.KindInt}}, {Name: "v", Type: row.Type{Kind: row.KindBigInt}}, {Name: "note", Type: row.Type{Kind: row.KindString}}}
	var given []spec.Option
	for _, option := range strings.Fields(options) {
		name, value, _ := strings.Cut(option, "=")
		given = append(given, spec.Option{Name: name, Value: value})
	}
	schema, definition, _, err := spec.Define(fields, []string{"k"}, nil, given, 1)
	c.check(err)
	t := &Table{ID: 1, Revision: 1, Open: 1, Lineage: evolve.NewLineage(schema, nil)}
	if t.Table, err = spec.Compile(schema, definition); c.table != nil {
		t.Revision = c.table.Revision + 1
	}
	c.check(err)
	t.Layout, err = key.NewLayout(key.Layout{Fields: t.Fields, Primary: t.PrimaryKey, Partition: t.Partition, Hashed: t.BucketKey, Homes: 1, Dynamic: t.Buckets == 0})
	c.check(err)
	c.table = t
}

func (c *testCluster) check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *testCluster) until(what string, holds func() bool) {
	c.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (c *testCluster) boot(id raft.NodeID) *raft.Host {
	logger := slog.New(slog.NewTextHandler(c.Output(), &slog.HandlerOptions{Level: slog.LevelError})).With("node", id)
	mem := c.disks[id]
	fs := errorfs.Wrap(mem, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if hear := c.beforeCall.Load(); hear != nil {
			(*hear)(id, mem, op)
		}
		return nil
	}))
	store, err := OpenStore(Options{FS: fs, Dir: "/tables", Logger: logger, MemtableBytes: 256 << 10})
	c.check(err)
	n := &testNode{store: store}
	n.host = raft.NewHost(raft.Config{
		FS: fs, Dir: "/shards", Node: id, Transport: link{c, id, n}, Logger: logger, Keyed: store, MarkerBytes: 1 << 10,
		SegmentBytes: cmp.Or(c.segmentBytes, 16<<10), Retain: func(raft.ShardID) raft.Retention { return *cmp.Or(c.retention.Load(), new(raft.Retention)) },
		NewMachine: func(raft.ShardID) raft.Machine { return nil },
	})
	for other := range raft.NodeID(3) {
		n.host.Watch(other + 1)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodes[id] = n
	return n.host
}

func ref(id raft.NodeID) raft.Ref { return raft.Ref{Shard: shardID, Replica: raft.ReplicaID(id)} }

func (c *testCluster) add(id raft.NodeID, founders []raft.Member) {
	c.disks[id] = vfs.NewCrashableMem()
	host := c.boot(id)
	c.check(host.Create(ref(id), founders, log.Tip{}))
	host.Start(ref(id))
}

func (c *testCluster) start(id raft.NodeID) { c.boot(id).Start(ref(id)) }

func (c *testCluster) node(id raft.NodeID) *testNode {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.nodes[id]
}

func (c *testCluster) unplug(id raft.NodeID) *testNode {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := c.nodes[id]
	delete(c.nodes, id)
	return n
}

func (c *testCluster) close(n *testNode) {
	if n != nil {
		_ = n.host.Close() // some tests have damaged its replica
		c.check(n.store.Close())
	}
}

func (c *testCluster) stop(id raft.NodeID) { c.close(c.unplug(id)) }

// cutPower restarts nodes together, with a random part of what they had not synced.
func (c *testCluster) cutPower(r *rand.Rand, ids ...raft.NodeID) {
	var nodes []*testNode
	for _, id := range ids {
		nodes = append(nodes, c.unplug(id))
	}
	for i, id := range ids {
		c.disks[id] = c.disks[id].CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: r.IntN(2) * 50, RNG: r})
		c.close(nodes[i])
	}
	for _, id := range ids {
		c.start(id)
	}
}

// link is one process's network. Once either end is unplugged nothing gets through, so no node
// hears of what a power cut has undone.
type link struct {
	*testCluster
	id   raft.NodeID
	from *testNode
}

func call[T any](l link, to raft.NodeID, do func(*raft.Host) (T, error)) (result T, err error) {
	if n := l.node(to); n != nil && l.node(l.id) == l.from {
		if result, err = do(n.host); l.node(to) == n {
			return result, err
		}
	}
	return *new(T), errors.New("unreachable")
}

func (l link) Deliver(ctx context.Context, to raft.NodeID, m *raft.Message) (raft.Reply, error) {
	return call(l, to, func(h *raft.Host) (raft.Reply, error) { return h.Deliver(ctx, m) })
}

func (l link) Pulse(ctx context.Context, to raft.NodeID, known uint64) (raft.Pulse, error) {
	return call(l, to, func(h *raft.Host) (raft.Pulse, error) { return h.Pulse(ctx, known) })
}

type measured struct {
	io.Writer
	largest *atomic.Int64
}

func (m measured) Write(p []byte) (int, error) {
	m.largest.Store(max(m.largest.Load(), int64(len(p))))
	return m.Writer.Write(p)
}

func (l link) DeliverImage(ctx context.Context, to raft.NodeID, m *raft.Message, write func(io.Writer) error) (raft.Reply, error) {
	var image strings.Builder
	if err := write(measured{&image, &l.largestCut}); err != nil {
		return raft.Reply{}, err
	}
	l.images.Add(1)
	return call(l, to, func(h *raft.Host) (raft.Reply, error) {
		return h.DeliverImage(ctx, m, strings.NewReader(image.String()))
	})
}

func (c *testCluster) leader() (l *Leader) {
	c.Helper()
	c.until("there is a leader", func() bool {
		for id := range raft.NodeID(4) {
			if n := c.node(id); n != nil {
				leader, err := n.host.Leader(shardID)
				if err == nil {
					l, err = Lead(c.Context(), leader, c.table)
				}
				if err == nil && l.awaitFinal(c.Context(), raft.Pending{}) == nil {
					return true
				}
			}
		}
		return false
	})
	return l
}

func (l *Leader) node() raft.NodeID { return raft.NodeID(l.bucket.shard.Replica()) }

type change struct {
	op   row.Op
	k    int
	v    int64
	note string
}

// batch is the next of one producer.
func (c *testCluster) batch(changes ...change) []byte {
	data := make([]byte, batch.HeaderSize)
	for _, ch := range changes {
		var err error
		data, err = c.table.Schema.Append(batch.AppendOp(data, ch.op), []any{ch.k, ch.v, ch.note})
		c.check(err)
	}
	batch.Stamp(data, batch.Header{Count: uint32(len(changes)), RawSize: uint32(len(data) - batch.HeaderSize), Producer: batch.ProducerID{1}, Sequence: c.sequence})
	c.sequence += uint64(len(changes))
	return data
}

// send retries as a client would, and returns a refusal.
func (c *testCluster) send(data []byte) (err error) {
	c.Helper()
	c.until("a write has an outcome", func() bool {
		var pending raft.Pending
		if pending, err = c.leader().Write(c.Context(), data, 0); err == nil {
			_, err = pending.Wait(c.Context())
		}
		return !errors.Is(err, raft.ErrNotLeader) && !errors.Is(err, raft.ErrOutcomeUnknown)
	})
	return err
}

func (c *testCluster) write(changes ...change) {
	c.Helper()
	c.check(c.send(c.batch(changes...)))
}

func (c *testCluster) everything() *Filter {
	return &Filter{Selection: c.table.Layout.Select(func(int) ([]key.Range, bool) { return nil, false }, true)}
}

func (c *testCluster) decode(encoded []byte) (ch change) {
	r, _, err := c.table.Schema.Next(encoded)
	c.check(err)
	values := r.Values()
	ch.v, _ = values[1].(int64)
	ch.note, _ = values[2].(string)
	ch.k = int(values[0].(int32))
	return ch
}

func (c *testCluster) scan() (rows []change) {
	v, err := c.leader().View(c.Context())
	c.check(err)
	_, err = v.Walk(c.everything(), nil, func(_, encoded []byte) (bool, error) {
		if encoded != nil {
			rows = append(rows, c.decode(encoded))
		}
		return true, nil
	})
	c.check(errors.Join(err, v.Close()))
	return rows
}

// rows returns each key's v.
func (c *testCluster) rows() map[int]int64 {
	rows := map[int]int64{}
	for _, ch := range c.scan() {
		rows[ch.k] = ch.v
	}
	return rows
}

// stored returns all keys and values of a replica that has caught up, but for its applied index.
func (c *testCluster) stored(id raft.NodeID) map[string]string {
	c.Helper()
	var b *Bucket
	c.until("the replica has caught up", func() bool {
		l := c.leader()
		_ = l.raft.Announce(c.Context()) // tried again if it fails
		s := c.node(id).host.Shard(shardID)
		if s == nil || s.LastChange() < l.bucket.shard.LastChange() {
			return false
		}
		b = s.Keyed().(*Bucket)
		return b.open() == nil && b.await(c.Context()) == nil
	})
	return c.keysOf(b)
}

func (c *testCluster) keysOf(b *Bucket) map[string]string {
	c.Helper()
	it, err := b.store.db.NewIter(b.space.within())
	c.check(err)
	pairs := map[string]string{}
	for it.SeekGE(b.space.key([]byte{appliedKey + 1})); it.Valid(); it.Next() {
		pairs[string(it.Key()[spaceBytes:])] = string(it.Value())
	}
	c.check(it.Close())
	return pairs
}
