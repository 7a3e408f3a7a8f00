package raft

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/disk"
)

func TestAnImageBringsRowsSettingsAndProducers(t *testing.T) {
	c := newCluster(t, rowShard, 1)
	c.check(c.leader().Configure(t.Context(), []byte("settings")))
	rows := c.writeRange(0, 200)
	first := c.write(1, 199)
	c.markAll(1)
	c.add(2, nil)
	c.add(3, nil)
	c.steerTo(members(1, 2, 3))
	c.expectRows(rows, 2, 3)
	c.stop(1)
	settings, _ := c.leader().shard.Settings()
	if again := c.write(1, 199); again != first || string(settings) != "settings" || c.images.Load() < 2 {
		t.Fatalf("after %d images: %+v and %q; first %+v", c.images.Load(), again, settings, first)
	}
}

// The divergent tail reaches past the image, where the library would loop or panic.
func TestAnImageReplacesALongDivergentTail(t *testing.T) {
	for name, shard := range map[string]ShardID{"segments": commandShard, "bolt": MetadataShard} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, shard, 1, 2, 3)
			old := c.leader()
			c.caughtUp(old.node()%3 + 1)
			c.isolate(old.node())
			c.stop(old.node())
			c.appendBehindItsBack(old, 1000)
			var want []byte
			for n := range 2 * trailingEntries {
				command := fmt.Appendf(nil, "%d;", n)
				c.check(c.leader().Command(t.Context(), command))
				want = append(want, command...)
			}
			c.markAll(old.node()%3+1, (old.node()+1)%3+1)
			c.isolate()
			c.start(old.node())
			if got := c.caughtUp(old.node()).Machine().Encode(); !bytes.Equal(got, want) || c.images.Load() == 0 {
				t.Fatalf("after %d images the state is %q", c.images.Load(), got)
			}
		})
	}
}

// appendBehindItsBack gives a stopped leader entries that it never replicated.
func (c *testCluster) appendBehindItsBack(l *Leader, n int) {
	h := l.shard.host
	store, err := h.openStore(c.shard, h.FS.PathJoin(l.shard.dir, logDir), nil)
	c.check(err)
	_, tip := store.Bounds()
	var entries []log.Entry
	for i := range log.Index(n) {
		header := log.Header{Kind: log.KindCommand, Index: tip.Index + i + 1, Term: tip.Term, Offset: tip.End, Time: tip.Time}
		entries = append(entries, log.NewEntry(header, []byte("lost;")))
	}
	c.check(errors.Join(store.Append(entries), store.Close()))
}

// captureImage returns what a shard would send.
func (c *testCluster) captureImage(s *Shard, to NodeID) (*Message, []byte) {
	var image bytes.Buffer
	base, _ := s.store.Bounds()
	m, write := s.image(Member{Replica: ReplicaID(to), Node: to}, log.Term(s.raft.CurrentTerm()), base, nil)
	c.check(write(&image))
	return m, image.Bytes()
}

func (c *testCluster) open(node NodeID) (s *Shard) {
	c.Helper()
	c.until("the replica is open", func() bool { s = c.host(node).Shard(c.shard); return s != nil })
	return s
}

// receiver returns a node's host once it would take an image, which it abandons if it has
// not heard the sender's pulse.
func (c *testCluster) receiver(node NodeID, m *Message) *Host {
	c.Helper()
	c.open(node)
	c.until("the sender is heard", func() bool { return c.host(node).Alive(m.From.Node) })
	return c.host(node)
}

func TestAnInstallInterruptedAtAnyCallLeavesTheOldLogOrTheNew(t *testing.T) {
	c := newCluster(t, rowShard, 1)
	rows := c.writeRange(0, 5)
	m, image := c.captureImage(c.leader().shard, 2)
	for call, installed := int32(0), false; !installed; call++ {
		c.disks[2] = vfs.NewCrashableMem()
		c.add(2, nil)
		receiver := c.receiver(2, m)
		var calls atomic.Int32
		c.setFault(2, func(errorfs.Op) error {
			if calls.Add(1) > call {
				return errorfs.ErrInjected
			}
			return nil
		})
		reply, err := receiver.DeliverImage(t.Context(), m, bytes.NewReader(image))
		installed = err == nil && reply.OK
		c.cutPower(rand.New(rand.NewPCG(uint64(call), 0)), 2)
		c.setFault(2, nil)
		c.start(2)
		if got, err := readRows(c.open(2)); err != nil || (installed || len(got) > 0) && !slices.Equal(got, rows) {
			t.Fatalf("call %d: installed=%v, and the replica has %v, %v", call, installed, got, err)
		}
		c.stop(2)
	}
}

func TestADamagedOrCutImageIsRefused(t *testing.T) {
	c := newCluster(t, rowShard, 1)
	c.writeRange(0, 3)
	m, image := c.captureImage(c.leader().shard, 2)
	c.add(2, nil)
	receiver := c.receiver(2, m)
	for at := range image {
		flipped := bytes.Clone(image)
		flipped[at] ^= 1
		for _, bad := range [][]byte{flipped, image[:at]} {
			_, err := receiver.DeliverImage(t.Context(), m, bytes.NewReader(bad))
			if !errors.Is(err, disk.ErrCorrupt) && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatalf("byte %d: %v", at, err)
			}
		}
	}
}

func TestALateImageDoesNotUndoAcknowledgedEntries(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	c.writeRange(0, 3)
	follower := c.leader().node()%3 + 1
	m, image := c.captureImage(c.leader().shard, follower)
	c.writeRange(3, 6)
	before := c.caughtUp(follower).Applied()
	closed := c.open(follower)
	// From here the leader cannot refill the log, but still counts as alive.
	defer c.host(m.From.Node).peer(follower).appends.Release(appendBytesMax)
	c.check(c.host(m.From.Node).peer(follower).appends.Acquire(t.Context(), appendBytesMax))
	_, err := c.receiver(follower, m).DeliverImage(t.Context(), m, bytes.NewReader(image))
	c.check(err)
	if after := c.open(follower); after == closed || after.Applied().Index < before.Index {
		t.Fatalf("the replica went back from entry %d to %d", before.Index, after.Applied().Index)
	}
}

func FuzzDecodeMarker(f *testing.F) {
	f.Add((&state{producers: new(log.Producers), owners: new(log.Owners), settings: []byte("s")}).encode())
	f.Fuzz(func(t *testing.T, body []byte) {
		var first, second state
		if first.decode(body) == nil && (second.decode(first.encode()) != nil || second.tip != first.tip) {
			t.Fatalf("%+v does not survive encoding", first.tip)
		}
	})
}

func TestALeaderWaitsOutAnImageThatItsCommitNeeds(t *testing.T) {
	c, gate := newCluster(t, rowShard), make(chan struct{})
	c.add(1, members(1, 2, 3))
	c.add(2, members(1, 2, 3))
	rows := c.writeRange(0, 20)
	c.markAll(1, 2)
	l := c.leader()
	c.imageGate.Store(&gate)
	c.add(3, members(1, 2, 3))
	c.until("an image is on its way", func() bool { return c.images.Load() > 0 })
	c.stop(3 - l.node())
	data, h := oneRow(1, 20)
	_, before := l.shard.store.Bounds()
	pending, err := l.Append(t.Context(), data, h, 0)
	c.check(err)
	c.until("the leader has the write", func() bool { _, tip := l.shard.store.Bounds(); return tip.Index > before.Index })
	l.shard.mu.Lock()
	l.waitingSince = l.waitingSince.Add(-2 * stallMax)
	l.shard.mu.Unlock()
	l.shard.review()
	close(gate)
	_, err = pending.Wait(t.Context())
	c.check(err)
	c.expectRows(append(rows, "1/20"), 3)
}

func TestAReplicaCanStopWhileItsImageHangs(t *testing.T) {
	c := newCluster(t, rowShard, 1)
	c.writeRange(0, 3)
	m, image := c.captureImage(c.leader().shard, 2)
	c.add(2, nil)
	receiver := c.receiver(2, m)
	hanging, sender := io.Pipe()
	failed := make(chan error)
	go func() {
		_, err := receiver.DeliverImage(t.Context(), m, hanging)
		failed <- err
	}()
	_, err := sender.Write(image[:10])
	c.check(errors.Join(err, c.host(2).Delete(c.ref(2))))
	if err := <-failed; err == nil || sender.Close() != nil {
		t.Fatal("half an image was accepted")
	}
}

func TestFewImagesGoToANodeAtOnce(t *testing.T) {
	c, gate := newCluster(t, rowShard, 1), make(chan struct{})
	c.writeRange(0, 3)
	c.add(2, nil)
	c.imageGate.Store(&gate)
	s := c.leader().shard
	ctx, cancel := context.WithCancel(t.Context())
	var sends sync.WaitGroup
	for range 20 {
		sends.Go(func() { _, _ = s.sendImage(ctx, members(2)[0], log.Term(s.raft.CurrentTerm()), 0) }) // all are cancelled
	}
	c.until("all are waiting or sending", func() bool { return s.imaging.Load() == 20 && c.images.Load() >= imagesMax })
	sent := c.images.Load()
	cancel()
	if sends.Wait(); sent != imagesMax {
		t.Fatalf("%d images were in flight", sent)
	}
}

func TestAnImageDoesNotExcuseAHungDisk(t *testing.T) {
	c, release := newCluster(t, rowShard, 1, 2, 3), make(chan struct{})
	c.writeRange(0, 3)
	l := c.leader()
	defer close(release)
	c.setFault(l.node(), func(errorfs.Op) error { <-release; return nil })
	l.shard.imaging.Add(1)
	l.shard.host.imageMovedAt.Store(l.shard.host.now())
	c.check(l.Announce(t.Context()))
	l.shard.mu.Lock()
	l.waitingSince = l.waitingSince.Add(-2 * stallMax)
	l.shard.mu.Unlock()
	if !l.shard.stalled() && l.shard.Err() == nil {
		t.Fatal("the leader carries on")
	}
}
