// Package port splits a node's connections among its servers at accept, since gRPC is much slower
// through net/http. It is not public API.
package port

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tarnstore/tarn/rpc/peer"
)

const (
	// http2Start begins the preface of HTTP/2, and no request of HTTP/1.
	http2Start   = "PRI "
	sniffTimeout = 10 * time.Second
	sniffsMax    = 1024
	acceptRetry  = 50 * time.Millisecond
)

// ErrAddressInUse means that another process has the port.
var ErrAddressInUse = errors.New("the address is already in use")

// Port is one listening address.
type Port struct {
	net.Listener
	GRPC, HTTP, Links *Branch

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
}

// Branch is the listener that one of the servers sees.
type Branch struct {
	address net.Addr
	conns   chan net.Conn
	open    atomic.Bool
	ctx     context.Context
	cancel  context.CancelFunc
}

// Listen turns all connections away until their branches are opened.
func Listen(address *net.TCPAddr) (*Port, error) {
	listener, err := net.ListenTCP("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s: %w; stop what listens there, or give another --listen", address, ErrAddressInUse)
	} else if err != nil {
		return nil, err
	}
	p := &Port{Listener: listener}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.GRPC, p.HTTP, p.Links = p.newBranch(), p.newBranch(), p.newBranch()
	p.workers.Go(p.accept)
	return p, nil
}

func (p *Port) newBranch() *Branch {
	b := &Branch{address: p.Addr(), conns: make(chan net.Conn)}
	b.ctx, b.cancel = context.WithCancel(p.ctx)
	return b
}

// LocalAddress reaches the port from this machine.
func (p *Port) LocalAddress() string {
	address := *p.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return address.String()
}

func (p *Port) accept() {
	sniffs := make(chan struct{}, sniffsMax)
	for p.ctx.Err() == nil {
		conn, err := p.Accept()
		if err != nil {
			// Out of descriptors, most likely, which passes.
			select {
			case <-p.ctx.Done():
			case <-time.After(acceptRetry):
			}
			continue
		}
		sniffs <- struct{}{}
		p.workers.Go(func() {
			if !p.route(conn) {
				_ = conn.Close() // nothing was written to it
			}
			<-sniffs
		})
	}
}

// route reports whether a server took the connection.
func (p *Port) route(conn net.Conn) bool {
	if conn.SetReadDeadline(time.Now().Add(sniffTimeout)) != nil {
		return false
	}
	stop := context.AfterFunc(p.ctx, func() { _ = conn.Close() })
	start := make([]byte, len(http2Start))
	_, err := io.ReadFull(conn, start)
	to, routed := p.HTTP, net.Conn(&sniffed{Conn: conn, start: start})
	switch string(start) {
	case http2Start:
		to = p.GRPC
	case peer.LinkStart:
		to, routed = p.Links, conn
	}
	if !stop() || err != nil || conn.SetReadDeadline(time.Time{}) != nil || !to.open.Load() {
		return false
	}
	select {
	case to.conns <- routed:
		return true
	case <-to.ctx.Done():
		return false
	}
}

// Close closes the branches too, but not the connections that they have given out.
func (p *Port) Close() error {
	p.cancel()
	err := p.Listener.Close()
	p.workers.Wait()
	return err
}

// Open lets connections in.
func (b *Branch) Open() net.Listener {
	b.open.Store(true)
	return b
}

// Accept implements net.Listener.
func (b *Branch) Accept() (net.Conn, error) {
	select {
	case conn := <-b.conns:
		return conn, nil
	case <-b.ctx.Done():
		return nil, net.ErrClosed
	}
}

// Addr implements net.Listener.
func (b *Branch) Addr() net.Addr { return b.address }

// Close implements net.Listener.
func (b *Branch) Close() error {
	b.cancel()
	return nil
}

// sniffed gives back the bytes that were read to route it.
type sniffed struct {
	net.Conn
	start []byte
}

func (s *sniffed) Read(p []byte) (int, error) {
	if len(s.start) == 0 {
		return s.Conn.Read(p)
	}
	n := copy(p, s.start)
	s.start = s.start[n:]
	return n, nil
}
