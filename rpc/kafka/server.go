package kafka

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	connectionsMax = 4096
	acceptRetry    = 50 * time.Millisecond
)

// Config describes a gateway.
type Config struct {
	Node Node
	// TLS is nil on an open cluster. With it, a client must sign in.
	TLS    *tls.Config
	Logger *slog.Logger
}

// Server is a gateway.
type Server struct {
	Config
	// Connections counts those that are open, Requests those that were read, and Faults the
	// connections that were closed for a malformed or oversized one.
	Connections, Requests, Faults atomic.Int64

	budgets     budgets
	unfitLogged atomic.Int64 // when, in Unix nanoseconds
}

// NewServer serves nothing yet.
func NewServer(config Config) *Server { return &Server{Config: config, budgets: newBudgets()} }

// Serve returns once ctx has ended, and with it the listener and every connection.
func (s *Server) Serve(ctx context.Context, listener net.Listener) {
	var conns sync.WaitGroup
	defer conns.Wait()
	context.AfterFunc(ctx, func() { _ = listener.Close() }) // nothing was written to it
	for ctx.Err() == nil {
		switch socket, err := listener.Accept(); {
		case err != nil: // out of descriptors, most likely, which passes
			select {
			case <-ctx.Done():
			case <-time.After(acceptRetry):
			}
		case s.Connections.Load() >= connectionsMax:
			_ = socket.Close()
		default:
			s.Connections.Add(1)
			conns.Go(func() {
				defer s.Connections.Add(-1)
				s.serveConn(ctx, socket)
			})
		}
	}
}
