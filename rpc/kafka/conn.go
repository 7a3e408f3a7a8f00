package kafka

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tarnstore/tarn/log/buffer"
	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/direct"
	"github.com/tarnstore/tarn/rpc/wire"
)

const (
	signInMax = 10 * time.Second
	// idleMax is Kafka's. Its clients close theirs a minute sooner.
	idleMax = 10 * time.Minute
	// frameTimeMax is for the rest of a request, which by then holds its share of a budget.
	frameTimeMax = 30 * time.Second

	repliesMax = 16
	// tlsStart is the first byte of a TLS handshake.
	tlsStart = 0x16
)

// conn is one client's. Its fields belong to the goroutine that reads.
type conn struct {
	*Server
	socket     net.Conn
	in         *bufio.Reader
	ctx        context.Context // with the caller, once that has signed in
	stage      stage
	librdkafka bool // the client is built on that

	client *client.Client
	relays direct.Relays
	topics map[string]*topic
	lanes  map[laneKey]*lane
}

// reply is a handler's answer. Without a body, none is sent.
type reply struct {
	// wait comes first, on the goroutine that writes. Its error ends the connection.
	wait func() error
	body func(dst []byte) []byte
	size int    // about that of the body, if it is large
	done func() // is called in any case

	header []byte
}

func (s *Server) serveConn(ctx context.Context, socket net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = socket.Close() }) // what was answered has been written
	c := &conn{Server: s, socket: socket, ctx: ctx, topics: map[string]*topic{}, lanes: map[laneKey]*lane{}}
	if s.TLS == nil {
		c.stage = signedIn
	} else if err := c.decrypt(); err != nil {
		s.Logger.Debug("a Kafka client did not speak TLS", "client", socket.RemoteAddr(), "error", err)
		return
	}
	c.in = bufio.NewReaderSize(c.socket, 8<<10)
	replies, written := make(chan reply, repliesMax), make(chan struct{})
	go func() {
		defer close(written)
		c.writeAll(ctx, cancel, replies)
	}()
	err := c.readAll(replies)
	close(replies)
	if <-written; errors.As(err, new(fault)) {
		s.Faults.Add(1)
		s.Logger.Info("closing a Kafka connection", "client", socket.RemoteAddr(), "error", err)
	}
}

func (c *conn) decrypt() error {
	encrypted := wire.NewTLSConn(c.socket, func(under net.Conn) *tls.Conn { return tls.Server(under, c.TLS) })
	ctx, cancel := context.WithTimeout(c.ctx, signInMax)
	defer cancel()
	err := encrypted.HandshakeContext(ctx)
	c.socket = encrypted.Bulk()
	return err
}

func (c *conn) readAll(replies chan<- reply) (err error) {
	signInBy := time.Now().Add(signInMax)
	for err == nil && c.stage != dismissed {
		deadline := signInBy
		if c.stage == signedIn {
			deadline = time.Now().Add(idleMax)
		}
		var r reply
		if r, err = c.next(deadline); err == nil {
			replies <- r
		}
	}
	return err
}

func (c *conn) next(deadline time.Time) (reply, error) {
	if err := c.socket.SetReadDeadline(deadline); err != nil {
		return reply{}, err
	}
	start, err := c.in.Peek(6)
	if err != nil {
		return reply{}, err
	}
	size, limit, budget := int(binary.BigEndian.Uint32(start)), frameMax, c.budgets.otherRequests
	if c.stage != signedIn {
		limit = smallFrameMax
	} else if kmsg.Key(binary.BigEndian.Uint16(start[4:])) == kmsg.Produce {
		limit, budget = produceFrameMax, c.budgets.produceRequests
	}
	switch {
	case start[0] == tlsStart:
		return reply{}, faultf("the client speaks TLS, and the cluster is open")
	case size > limit:
		return reply{}, faultf("a request has %d bytes, and the limit is %d", size, limit)
	case size > smallFrameMax:
		share, err := acquire(c.ctx, budget, size)
		if err != nil {
			return reply{}, err
		}
		defer share.release()
		if err := c.socket.SetReadDeadline(time.Now().Add(frameTimeMax)); err != nil {
			return reply{}, err
		}
	}
	frame := buffer.Get(4 + size)
	defer buffer.Put(frame)
	if _, err := io.ReadFull(c.in, *frame); err != nil {
		return reply{}, err
	}
	return c.handle((*frame)[4:])
}

// handle keeps nothing of the frame.
func (c *conn) handle(frame []byte) (reply, error) {
	if c.Requests.Add(1); c.stage == awaitingBareToken {
		return c.takeBareToken(frame)
	}
	r, err := parseRequest(frame)
	if err != nil {
		return reply{}, err
	} else if !r.api.anonymous {
		if err := c.connect(); err != nil {
			return reply{}, err
		}
	}
	answer, err := r.api.handle(c, &r)
	answer.header = r.appendHeader(nil)
	return answer, err
}

// answer counts a large body against the node's budget, for as long as the client has not taken it.
func (c *conn) answer(body []byte) (reply, error) {
	r := reply{body: func(dst []byte) []byte { return append(dst, body...) }}
	if len(body) <= smallFrameMax {
		return r, nil
	}
	memory, err := acquire(c.ctx, c.budgets.answers, min(2*len(body), answersBytesMax))
	r.size, r.done = len(body), memory.release
	return r, err
}

func (c *conn) connect() (err error) {
	if c.stage != signedIn {
		return faultf("the cluster is secure, so a client needs security.protocol=SASL_SSL and sasl.mechanism=PLAIN, with a token as its password")
	} else if c.client != nil {
		return nil
	} else if c.client, err = c.Node.Client(c.ctx); err == nil {
		c.relays = direct.RelaysOf(c.client)
	}
	return err
}

// writeAll goes on to the last reply even after it has cut the client off, since each may hold memory.
func (c *conn) writeAll(ctx context.Context, cutOff func(), replies <-chan reply) {
	stall := newStallWatch(c.budgets.answers, cutOff)
	for r := range replies {
		if ctx.Err() != nil || c.write(r, stall) != nil {
			cutOff()
		}
		if r.done != nil {
			r.done()
		}
	}
}

func (c *conn) write(r reply, stall *stallWatch) error {
	if r.wait != nil {
		if err := r.wait(); err != nil {
			return err
		}
	}
	if r.body == nil {
		return nil
	}
	lent := buffer.Get(len(r.header) + r.size)
	defer buffer.Put(lent)
	frame := r.body(append((*lent)[:0], r.header...))
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	if err := c.socket.SetWriteDeadline(time.Now().Add(idleMax)); err != nil {
		return err
	}
	stall.begin()
	defer stall.end()
	_, err := c.socket.Write(frame)
	return err
}
