package node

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

// port splits connections at accept, since gRPC is much slower through net/http.
type port struct {
	net.Listener
	grpc, http *branch
	ctx        context.Context
	cancel     context.CancelFunc
	workers    sync.WaitGroup
}

// branch is the listener that one of the two servers sees.
type branch struct {
	address net.Addr
	conns   chan net.Conn
	open    atomic.Bool // until then its connections are turned away
	ctx     context.Context
	cancel  context.CancelFunc
}

func listen(address *net.TCPAddr) (*port, error) {
	listener, err := net.ListenTCP("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s: %w; stop what listens there, or give another --listen", address, ErrAddressInUse)
	} else if err != nil {
		return nil, err
	}
	p := &port{Listener: listener}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.grpc, p.http = p.newBranch(), p.newBranch()
	p.workers.Go(p.accept)
	return p, nil
}

func (p *port) newBranch() *branch {
	b := &branch{address: p.Addr(), conns: make(chan net.Conn)}
	b.ctx, b.cancel = context.WithCancel(p.ctx)
	return b
}

// localAddress reaches the port from this machine.
func (p *port) localAddress() string {
	address := *p.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return address.String()
}

func (p *port) accept() {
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
func (p *port) route(conn net.Conn) bool {
	if conn.SetReadDeadline(time.Now().Add(sniffTimeout)) != nil {
		return false
	}
	stop := context.AfterFunc(p.ctx, func() { _ = conn.Close() })
	start := make([]byte, len(http2Start))
	_, err := io.ReadFull(conn, start)
	to := p.http
	if string(start) == http2Start {
		to = p.grpc
	}
	if !stop() || err != nil || conn.SetReadDeadline(time.Time{}) != nil || !to.open.Load() {
		return false
	}
	select {
	case to.conns <- &sniffed{Conn: conn, start: start}:
		return true
	case <-to.ctx.Done():
		return false
	}
}

func (p *port) Close() error {
	p.cancel()
	err := p.Listener.Close()
	p.workers.Wait()
	return err
}

func (b *branch) Accept() (net.Conn, error) {
	select {
	case conn := <-b.conns:
		return conn, nil
	case <-b.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (b *branch) Addr() net.Addr { return b.address }

func (b *branch) Close() error {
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
