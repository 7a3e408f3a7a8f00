package peer

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/raft"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type deliverFunc func(context.Context, *raft.Message) (raft.Reply, error)

// fakeHost takes only messages.
type fakeHost struct {
	Host
	deliver deliverFunc
}

func (h fakeHost) Deliver(ctx context.Context, m *raft.Message) (raft.Reply, error) {
	return h.deliver(ctx, m)
}

// echo answers with what it got.
func echo(_ context.Context, m *raft.Message) (raft.Reply, error) {
	return raft.Reply{OK: true, Last: m.Index, Hash: uint64(disk.Checksum(m.Frames))}, nil
}

// started does for a listener what a node's port does.
type started struct {
	net.Listener
	accepted chan net.Conn
}

func (s started) Accept() (net.Conn, error) {
	conn, err := s.Listener.Accept()
	if err == nil {
		_, _ = io.CopyN(io.Discard, conn, int64(len(LinkStart))) // the server meets any failure again
		s.accepted <- conn
	}
	return conn, err
}

// connect returns node 1's network, and the connections that node 2 accepts.
func connect(t testing.TB, deliver deliverFunc) (*Network, chan net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	caller, accepted := &Network{Cluster: 7, Self: 1}, make(chan net.Conn, 100)
	for _, node := range []raft.NodeID{2, 3} {
		caller.Book.Learn(Address{Node: node, Address: listener.Addr().String(), Starts: 1})
	}
	server := &Server{Network: &Network{Cluster: 7, Self: 2}, Host: fakeHost{deliver: deliver}}
	var serving sync.WaitGroup
	serving.Go(func() { server.ServeLinks(t.Context(), started{listener, accepted}) })
	t.Cleanup(func() {
		if err := errors.Join(caller.Close(), listener.Close()); err != nil {
			t.Error(err)
		}
		serving.Wait()
	})
	return caller, accepted
}

func ask(ctx context.Context, n *Network, to raft.NodeID, m raft.Message) error {
	reply, err := n.Deliver(ctx, to, &m)
	if want, _ := echo(ctx, &m); err == nil && reply != want {
		return errors.New("the reply is another call's")
	}
	return err
}

func eventually(t *testing.T, n *Network) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		if err := ask(t.Context(), n, 2, raft.Message{}); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func TestCallsOfAnySizeShareTwoLinksAndGetTheirOwnReplies(t *testing.T) {
	n, accepted := connect(t, echo)
	var callers sync.WaitGroup
	for i, size := range []int{0, 0, 1, 100, copiedBytesMax, copiedBytesMax + 1, 70_000, 1 << 20, heldBytesMax + 1} {
		callers.Go(func() {
			m := raft.Message{Frames: bytes.Repeat([]byte{byte(i)}, size)}
			for ; int(m.Index) < min(200, 1+(4<<20)/(size+1)); m.Index++ {
				if err := ask(t.Context(), n, 2, m); err != nil {
					t.Errorf("%d bytes: %v", size, err)
				}
			}
		})
	}
	if callers.Wait(); len(accepted) != 2 {
		t.Errorf("%d connections were made", len(accepted))
	}
}

// hanging answers shard 1 only once its link has ended.
func hanging(reached chan<- struct{}) deliverFunc {
	return func(ctx context.Context, m *raft.Message) (raft.Reply, error) {
		if m.Shard == 1 {
			reached <- struct{}{}
			<-ctx.Done()
		}
		return echo(ctx, m)
	}
}

func TestAShardThatHangsHoldsUpNoOtherAndItsCallerCanLeave(t *testing.T) {
	reached := make(chan struct{})
	n, _ := connect(t, hanging(reached))
	ctx, cancel := context.WithCancel(t.Context())
	left := make(chan error)
	go func() { left <- ask(ctx, n, 2, raft.Message{Shard: 1, Frames: []byte{1}}) }()
	<-reached
	if err := ask(t.Context(), n, 2, raft.Message{Shard: 2, Frames: []byte{2}}); err != nil {
		t.Error(err)
	}
	if cancel(); !errors.Is(<-left, context.Canceled) {
		t.Error("the call did not end with its context")
	}
}

func TestABrokenLinkFailsItsCallsAndIsReplaced(t *testing.T) {
	reached := make(chan struct{})
	n, accepted := connect(t, hanging(reached))
	failed := make(chan error)
	go func() { failed <- ask(t.Context(), n, 2, raft.Message{Shard: 1}) }()
	<-reached
	if err := (<-accepted).Close(); err != nil || <-failed == nil {
		t.Fatalf("the call outlived its connection: %v", err)
	}
	eventually(t, n)
}

func TestAMuteLinkIsReplacedEvenIfEveryCallerGivesUpEarly(t *testing.T) {
	n, accepted := connect(t, hanging(make(chan struct{}, 10_000)))
	for deadline := time.Now().Add(time.Minute); len(accepted) < 2; {
		ctx, cancel := context.WithTimeout(t.Context(), muteMax/20)
		_ = ask(ctx, n, 2, raft.Message{Shard: 1}) // it cannot succeed
		if cancel(); time.Now().After(deadline) {
			t.Fatal("the link is still used")
		}
	}
	eventually(t, n)
}

func TestALinkThatFellMuteAfterItsLastCallerLeftIsNotUsedAgain(t *testing.T) {
	reached := make(chan struct{})
	n, accepted := connect(t, hanging(reached))
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-reached; cancel() }()
	_ = ask(ctx, n, 2, raft.Message{Shard: 1}) // it cannot succeed
	l := n.links[route{address: n.Book.Lookup(2)}]
	l.mu.Lock()
	l.quietSince, l.opened = l.quietSince.Add(-time.Minute), l.opened.Add(-time.Minute)
	l.mu.Unlock()
	if err := ask(t.Context(), n, 2, raft.Message{}); err != nil || len(accepted) != 2 {
		t.Fatalf("on connection %d: %v", len(accepted), err)
	}
}

func TestRefusalsReachTheCallerAndLeaveTheLinkWhole(t *testing.T) {
	n, accepted := connect(t, func(ctx context.Context, m *raft.Message) (raft.Reply, error) {
		if m.Shard == 1 {
			return raft.Reply{OK: true}, errors.New("\xff" + strings.Repeat("é", headBytesMax))
		}
		return echo(ctx, m)
	})
	frames := make([]byte, 100_000)
	if err := ask(t.Context(), n, 3, raft.Message{Frames: frames}); err == nil || !strings.Contains(err.Error(), "that of node 2, not 3") {
		t.Errorf("for another node: %v", err)
	}
	if err := ask(t.Context(), n, 2, raft.Message{Shard: 1, Frames: frames}); err == nil || !strings.Contains(err.Error(), "éé") {
		t.Errorf("for a long error: %v", err)
	}
	if err := ask(t.Context(), n, 2, raft.Message{Frames: frames}); err != nil || len(accepted) != 1 {
		t.Errorf("after those, on connection %d: %v", len(accepted), err)
	}
}

func onePacket(t testing.TB) []byte {
	o := newOutbox()
	if err := o.put(9, &peerpb.Message{Shard: 3, Term: 4, Index: 5}, nil); err != nil {
		t.Fatal(err)
	}
	return o.copied
}

func TestNoDamagedPacketIsAccepted(t *testing.T) {
	for bit := range 8 * len(onePacket(t)) {
		packet := onePacket(t)
		packet[bit/8] ^= 1 << (bit % 8)
		if _, _, err := readPacket(newInbox(bytes.NewReader(append(packet, make([]byte, 1<<16)...))), new(peerpb.Message)); !errors.Is(err, disk.ErrCorrupt) {
			t.Fatalf("bit %d: %v", bit, err)
		}
	}
}

func FuzzReadPacket(f *testing.F) {
	f.Add(onePacket(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, frameBytes, err := readPacket(newInbox(bytes.NewReader(data)), new(peerpb.Message)); err == nil && frameBytes > framesBytesMax {
			t.Fatalf("accepted %d bytes of frames", frameBytes)
		}
	})
}

func caller(t testing.TB, size int) func() {
	n, _ := connect(t, func(context.Context, *raft.Message) (raft.Reply, error) { return raft.Reply{}, nil })
	m := &raft.Message{Kind: raft.KindAppend, Frames: make([]byte, size)}
	return func() {
		if _, err := n.Deliver(t.Context(), 2, m); err != nil {
			t.Fatal(err)
		}
	}
}

func BenchmarkDeliver(b *testing.B) {
	for name, size := range map[string]int{"200B": 200, "2MiB": 2 << 20} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(size))
			for call := caller(b, size); b.Loop(); {
				call()
			}
		})
	}
}

func TestACallAllocatesLittleAtBothEnds(t *testing.T) {
	for _, size := range []int{200, 256 << 10} {
		call := caller(t, size)
		// The least, since under the race detector pools drop things at random.
		if got := min(testing.AllocsPerRun(50, call), testing.AllocsPerRun(50, call), testing.AllocsPerRun(50, call)); got > 16 {
			t.Errorf("a call with %d bytes allocates %v times", size, got)
		}
	}
}
