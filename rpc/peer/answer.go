package peer

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/tarnstore/tarn/log/buffer"
	"github.com/tarnstore/tarn/raft"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

const (
	// A link is read no further while its unanswered messages have this much. Senders keep below
	// it, unless they have given up on earlier ones, and then soon give up on the link too.
	heldBytesMax = 32 << 20
	// heldMessagesMax is a few for each of the most shards that a node should have.
	heldMessagesMax = 16 << 10
	// answerersIdleMax goroutines wait for more, since a new one would first have to grow its stack.
	answerersIdleMax = 64
	errorBytesMax    = headBytesMax / 2
)

var errOverloaded = errors.New("the node has too many messages to answer")

// answerer is the called end of one link.
type answerer struct {
	*Server
	ctx     context.Context
	end     context.CancelCauseFunc
	out     *outbox
	held    *semaphore.Weighted // bytes of frames
	running chan struct{}       // one for each worker
	next    chan request        // to a worker that is idle
	workers sync.WaitGroup
}

type request struct {
	call    uint64
	message *raft.Message
	frames  *[]byte
}

// ServeLinks answers connections, from which LinkStart has been read, until the listener is closed and ctx ends.
func (s *Server) ServeLinks(ctx context.Context, listener net.Listener) {
	var links sync.WaitGroup
	defer links.Wait()
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		links.Go(func() { s.serveLink(ctx, conn) })
	}
}

func (s *Server) serveLink(ctx context.Context, conn net.Conn) {
	a := &answerer{
		Server: s, out: newOutbox(), held: semaphore.NewWeighted(heldBytesMax),
		running: make(chan struct{}, heldMessagesMax), next: make(chan request),
	}
	a.ctx, a.end = context.WithCancelCause(ctx)
	converse(a.ctx, a.end, conn, a.out, a.receive)
	close(a.next)
	a.workers.Wait()
}

func (a *answerer) receive(in *bufio.Reader) error {
	for m := new(peerpb.Message); ; {
		call, frameBytes, err := readPacket(in, m)
		if err != nil {
			return err
		}
		if err := a.Network.Admit(m.Addressee); err != nil {
			a.reply(call, raft.Reply{}, err)
			if _, err := in.Discard(frameBytes); err != nil {
				return err
			}
			continue
		}
		r := request{call: call, message: decodeMessage(m)}
		if frameBytes > 0 {
			if err := a.held.Acquire(a.ctx, weight(frameBytes)); err != nil {
				return err
			}
			r.frames = buffer.Get(frameBytes)
			r.message.Frames = *r.frames
			if _, err := io.ReadFull(in, *r.frames); err != nil {
				return err
			}
		}
		a.dispatch(r)
	}
}

func weight(frameBytes int) int64 { return int64(min(frameBytes, heldBytesMax)) }

// dispatch never waits, so that one shard cannot hold up another.
func (a *answerer) dispatch(r request) {
	if r.message.Kind == raft.KindTerm { // answered from memory, and every read waits for one
		a.answer(r)
		return
	}
	select {
	case a.next <- r:
		return
	default:
	}
	select {
	case a.running <- struct{}{}:
		a.workers.Go(func() { a.work(r) })
	default:
		a.finish(r, raft.Reply{}, errOverloaded)
	}
}

func (a *answerer) work(r request) {
	defer func() { <-a.running }()
	for more := true; more; r, more = <-a.next {
		if a.answer(r); len(a.running) > answerersIdleMax {
			return
		}
	}
}

func (a *answerer) answer(r request) {
	reply, err := a.Host.Deliver(a.ctx, r.message)
	a.finish(r, reply, err)
}

func (a *answerer) finish(r request, reply raft.Reply, err error) {
	if r.frames != nil {
		a.held.Release(weight(len(*r.frames)))
		buffer.Put(r.frames)
	}
	a.reply(r.call, reply, err)
}

func (a *answerer) reply(call uint64, reply raft.Reply, err error) {
	encoded := encodeReply(reply)
	if err != nil {
		text := err.Error()
		encoded = &peerpb.Reply{Error: strings.ToValidUTF8(text[:min(len(text), errorBytesMax)], "?")}
	}
	if err := a.out.put(call, encoded, nil); err != nil {
		a.end(err)
	}
}
