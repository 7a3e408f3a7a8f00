package peer

import (
	"bufio"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/tarnstore/tarn/log/disk"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
	"github.com/tarnstore/tarn/rpc/wire"
)

const (
	dialTimeout = 3 * time.Second
	// redialAfter keeps a thousand shards from each dialling a node that is down.
	redialAfter = 20 * time.Millisecond
	// muteMax is how long a link may owe an answer and give none, before a caller who gives up ends it.
	// TCP would take minutes to notice that a machine is gone, or that a network is back.
	muteMax = 900 * time.Millisecond
)

var errMute = errors.New("the node has stopped answering")

// link is the calling end of one connection. Once that breaks, all its calls fail.
type link struct {
	ctx    context.Context
	end    context.CancelCauseFunc
	opened time.Time
	out    *outbox

	mu         sync.Mutex
	calls      uint64
	waiting    map[uint64]chan<- *peerpb.Reply
	owed       int       // answers, also to callers who gave up
	quietSince time.Time // the last answer, or when none was owed
	connected  bool
}

func newLink() *link {
	l := &link{opened: time.Now(), out: newOutbox(), waiting: map[uint64]chan<- *peerpb.Reply{}}
	l.ctx, l.end = context.WithCancelCause(context.Background())
	return l
}

// spent reports whether the next call needs another link.
func (l *link) spent() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting) == 0 {
		l.endIfMuteLocked()
	}
	return l.ctx.Err() != nil && time.Since(l.opened) >= redialAfter
}

func (l *link) endIfMuteLocked() {
	if l.connected && l.owed > 0 && time.Since(l.quietSince) > muteMax {
		l.end(errMute)
	}
}

func (l *link) run(address string, dial wire.Dialer) {
	ctx, cancel := context.WithTimeout(l.ctx, dialTimeout)
	conn, err := dial(ctx, address)
	if cancel(); err != nil {
		l.end(err)
		return
	}
	if _, err := io.WriteString(conn, LinkStart); err != nil {
		l.end(err)
	}
	l.mu.Lock()
	l.connected, l.quietSince = true, time.Now()
	l.mu.Unlock()
	converse(l.ctx, l.end, conn, l.out, l.receive)
}

func (l *link) receive(in *bufio.Reader) error {
	for {
		reply := new(peerpb.Reply)
		call, frameBytes, err := readPacket(in, reply)
		if err != nil {
			return err
		} else if frameBytes > 0 {
			return disk.Corruptf("a reply has frames")
		}
		l.mu.Lock()
		caller := l.waiting[call]
		delete(l.waiting, call)
		l.owed, l.quietSince = l.owed-1, time.Now()
		l.mu.Unlock()
		if caller != nil {
			caller <- reply
		}
	}
}

func (l *link) call(ctx context.Context, m *peerpb.Message, frames []byte) (*peerpb.Reply, error) {
	if err := errors.Join(ctx.Err(), context.Cause(l.ctx)); err != nil {
		return nil, err
	}
	replies := make(chan *peerpb.Reply, 1)
	l.mu.Lock()
	if l.owed++; l.owed == 1 {
		l.quietSince = time.Now()
	}
	l.calls++
	call := l.calls
	l.waiting[call] = replies
	l.mu.Unlock()
	if err := l.out.put(call, m, frames); err != nil {
		l.end(err)
	}
	select {
	case reply := <-replies:
		if reply.Error != "" {
			return nil, errors.New(reply.Error)
		}
		return reply, nil
	case <-l.ctx.Done():
		return nil, context.Cause(l.ctx)
	case <-ctx.Done():
		l.abandon(call)
		return nil, ctx.Err()
	}
}

func (l *link) abandon(call uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.waiting, call)
	l.endIfMuteLocked()
}
