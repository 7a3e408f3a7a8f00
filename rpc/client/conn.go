package client

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/tarnstore/tarn/rpc/pb"
	"github.com/tarnstore/tarn/rpc/wire"
)

// Silence is counted in ticks, not by the clock, so that a pause of this process
// is not held against a node.
const (
	watchTick   = 250 * time.Millisecond
	pingTicks   = 2
	silentTicks = 10
	// Any connection is pinged at times, to learn of nodes that have joined or moved.
	refreshTicks = 20
)

var errSilent = errors.New("the node has stopped answering")

// conn is the channel to one node. A frozen node keeps its sockets open, so conn
// watches for any bytes from it while calls are waiting, and ends them on silence.
type conn struct {
	address string
	channel *grpc.ClientConn
	api     pb.TarnClient
	jobs    pb.JobsClient
	life    context.Context
	getters chan *getter // that are idle

	users   atomic.Int32
	heard   atomic.Bool
	dialErr atomic.Pointer[error] // from the latest attempt to connect
}

type watchedSocket struct {
	net.Conn
	heard *atomic.Bool
}

func (s watchedSocket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if n > 0 {
		s.heard.Store(true)
	}
	return n, err
}

func (cn *conn) dialer(config *tls.Config) wire.Dialer {
	dial := wire.Secured(wire.DialTCP, config, "h2")
	return func(ctx context.Context, address string) (net.Conn, error) {
		socket, err := dial(ctx, address)
		if err != nil {
			cn.dialErr.Store(&err)
			return nil, err
		}
		cn.dialErr.Store(nil)
		return watchedSocket{socket, &cn.heard}, nil
	}
}

func (c *Client) connectLocked(address string) (*conn, error) {
	if err := context.Cause(c.ctx); err != nil {
		return nil, err
	}
	if cn := c.conns[address]; cn != nil {
		return cn, nil
	}
	cn := &conn{address: address, getters: make(chan *getter, callsMax)}
	var options []grpc.DialOption
	if c.token != "" {
		options = append(options, grpc.WithPerRPCCredentials(bearer{"authorization": "Bearer " + c.token}))
	}
	channel, err := wire.Dial(address, cn.dialer(c.tls), options...)
	if err != nil {
		return nil, errorf(ErrInvalid, "%s: %v", address, err)
	}
	var end context.CancelCauseFunc
	cn.life, end = context.WithCancelCause(metadata.NewOutgoingContext(c.ctx, nil)) // it outlasts whoever this client acts for
	cn.channel, cn.api, cn.jobs, c.conns[address] = channel, pb.NewTarnClient(channel), pb.NewJobsClient(channel), cn
	c.workers.Go(func() { c.watch(cn, end) })
	return cn, nil
}

func (c *Client) watch(cn *conn, end context.CancelCauseFunc) {
	var pings sync.WaitGroup
	ticker := time.NewTicker(watchTick)
	for tick, quiet := 1, 0; quiet < silentTicks && cn.life.Err() == nil; tick++ {
		select {
		case <-cn.life.Done():
		case <-ticker.C:
		}
		if quiet++; cn.heard.Swap(false) || cn.users.Load() == 0 {
			quiet = 0
		}
		if quiet == pingTicks || tick%refreshTicks == 0 {
			pings.Go(func() {
				ctx, cancel := context.WithTimeout(cn.life, refreshTicks*watchTick)
				defer cancel()
				_ = c.ping(ctx, cn) // a failure shows as silence, or in the calls that are waiting
			})
		}
	}
	ticker.Stop()
	c.mu.Lock()
	delete(c.conns, cn.address)
	c.silent[cn.address] = time.Now()
	c.mu.Unlock()
	end(errSilent)
	_ = cn.channel.Close() // fails only if closed already
	pings.Wait()
}
