// Package port splits a node's connections among its servers at accept, since gRPC is much slower
// through net/http. It is not public API.
package port

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tarnstore/tarn/rpc/peer"
	"github.com/tarnstore/tarn/rpc/wire"
)

const (
	// http2Start begins the preface of HTTP/2, and no request of HTTP/1.
	http2Start = "PRI "
	// tlsStart begins a handshake.
	tlsStart     = 0x16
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

	tls     *tls.Config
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

// Listen turns all connections away until their branches are opened. With TLS it still lets plain
// ones through, but for links, so that their servers can say what is missing.
func Listen(address *net.TCPAddr, secure *tls.Config) (*Port, error) {
	listener, err := net.ListenTCP("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s: %w; stop what listens there, or give another --listen", address, ErrAddressInUse)
	} else if err != nil {
		return nil, err
	}
	p := &Port{Listener: listener, tls: secure}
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
	if conn.SetDeadline(time.Now().Add(sniffTimeout)) != nil {
		return false
	}
	stop := context.AfterFunc(p.ctx, func() { _ = conn.Close() })
	to, routed := p.choose(conn)
	if !stop() || to == nil || conn.SetDeadline(time.Time{}) != nil || !to.open.Load() {
		return false
	}
	select {
	case to.conns <- routed:
		return true
	case <-to.ctx.Done():
		return false
	}
}

// choose returns no branch for a connection that is to be closed.
func (p *Port) choose(socket net.Conn) (*Branch, net.Conn) {
	conn, err := sniff(socket, Origin{Addr: socket.RemoteAddr()})
	if err == nil && conn.start[0] == tlsStart {
		conn, err = p.decrypt(conn)
	}
	if err != nil {
		return nil, nil
	}
	start := string(conn.start)
	if start != http2Start && start != peer.LinkStart {
		return p.HTTP, conn
	} else if encrypted, ok := conn.Conn.(wire.TLSConn); ok {
		conn.Conn = encrypted.Bulk()
	}
	switch {
	case start == http2Start:
		return p.GRPC, conn
	case p.tls == nil || conn.origin.Node:
		return p.Links, conn.Conn
	}
	return nil, nil
}

func (p *Port) decrypt(conn *sniffed) (*sniffed, error) {
	if p.tls == nil {
		// Its client takes any text for a sign of a plain server. Closing with its hello unread could lose that.
		_, _ = io.WriteString(conn, "HTTP/1.0 400 Bad Request\r\n\r\nThis node is open, and has no TLS.\n")
		_ = conn.CloseWrite()
		_, _ = io.Copy(io.Discard, conn)
		return nil, wire.ErrOpen
	}
	encrypted := wire.NewTLSConn(conn, func(under net.Conn) *tls.Conn { return tls.Server(under, p.tls) })
	if err := encrypted.Handshake(); err != nil {
		return nil, err
	}
	return sniff(encrypted, Origin{Addr: conn.origin.Addr, Encrypted: true, Node: len(encrypted.ConnectionState().VerifiedChains) > 0})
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
