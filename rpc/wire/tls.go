package wire

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
)

const (
	// NodeName is in every certificate that a cluster's own authority issues. Asking for it gets
	// that one, under whatever address a node is reached.
	NodeName = "node.tarn.internal"
	// AuthorityOrganization marks the certificate of such an authority.
	AuthorityOrganization = "Tarn cluster"

	// These name, in a call's metadata, the user that a node makes it for, and that user's address.
	ActingKey  = "tarn-acting"
	AddressKey = "tarn-address"

	gatheredBytes = 256 << 10
	readBytes     = 64 << 10
)

// The ways in which two ends can disagree about TLS.
var (
	ErrOpen      = errors.New("the node is open, and has no TLS")
	ErrUntrusted = errors.New("the node's certificate is not trusted")
)

// Secured adds TLS to a dialer, unless config is nil.
func Secured(dial Dialer, config *tls.Config, protocols ...string) Dialer {
	if config == nil {
		return dial
	}
	return func(ctx context.Context, address string) (net.Conn, error) {
		socket, err := dial(ctx, address)
		if err != nil {
			return nil, err
		}
		own := config.Clone()
		if own.NextProtos, own.DynamicRecordSizingDisabled = protocols, true; own.ServerName == "" {
			own.ServerName, _, _ = net.SplitHostPort(address)
		}
		conn := NewTLSConn(socket, func(under net.Conn) *tls.Conn { return tls.Client(under, own) })
		if err = conn.HandshakeContext(ctx); err == nil {
			return conn.Bulk(), nil
		}
		_ = socket.Close() // the handshake's error says more
		if errors.As(err, new(tls.RecordHeaderError)) {
			return nil, ErrOpen
		} else if unverified, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
			return nil, untrusted{unverified.Err}
		}
		return nil, err
	}
}

type untrusted struct{ cause error }

func (u untrusted) Error() string   { return ErrUntrusted.Error() + " (" + u.cause.Error() + ")" }
func (u untrusted) Unwrap() []error { return []error{ErrUntrusted, u.cause} }

// TLSConn is a connection that can be turned to bulk.
type TLSConn struct {
	*tls.Conn
	socket *gatherer
}

// NewTLSConn takes a function that calls tls.Client or tls.Server.
func NewTLSConn(socket net.Conn, wrap func(net.Conn) *tls.Conn) TLSConn {
	under := &gatherer{Conn: socket, in: socket}
	return TLSConn{wrap(under), under}
}

// Bulk spares the system call that package tls makes for each record of 16 KiB. It must not be called during a Read.
func (c TLSConn) Bulk() net.Conn {
	c.socket.in = bufio.NewReaderSize(c.socket.Conn, readBytes)
	return &bulkConn{TLSConn: c}
}

type bulkConn struct {
	TLSConn
	writing sync.Mutex
}

func (c *bulkConn) Write(p []byte) (int, error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.socket.begin()
	n, err := c.Conn.Write(p)
	if flushErr := c.socket.end(); err == nil && flushErr != nil {
		return 0, flushErr
	}
	return n, err
}

// Close does not wait to tell a peer that may be frozen. Both protocols frame their own messages.
func (c *bulkConn) Close() error { return c.socket.Close() }

var gatherings = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, gatheredBytes) }}

// gatherer joins the writes between begin and end.
type gatherer struct {
	net.Conn
	in io.Reader

	mu  sync.Mutex // a Read can write too, as for a new key
	out *bufio.Writer
}

func (g *gatherer) Read(p []byte) (int, error) { return g.in.Read(p) }

func (g *gatherer) Write(p []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.out == nil {
		return g.Conn.Write(p)
	}
	return g.out.Write(p)
}

func (g *gatherer) begin() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.out = gatherings.Get().(*bufio.Writer)
	g.out.Reset(g.Conn)
}

func (g *gatherer) end() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	err := g.out.Flush()
	g.out.Reset(nil)
	gatherings.Put(g.out)
	g.out = nil
	return err
}
