package kafka

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	connectionsMax = 4096
	acceptRetry    = 50 * time.Millisecond

	// These are for the whole node.
	producedBytesMax = 128 << 20 // of requests that bring records
	requestBytesMax  = 64 << 20  // of other requests
	decodedBytesMax  = 256 << 20 // of rows on their way to a shard
	fetchedBytesMax  = 256 << 20 // of large answers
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

	produced, requested, decoded, fetched *semaphore.Weighted

	unfitLogged atomic.Int64 // when, in Unix nanoseconds
}

// NewServer serves nothing yet.
func NewServer(config Config) *Server {
	return &Server{
		Config: config, produced: semaphore.NewWeighted(producedBytesMax), requested: semaphore.NewWeighted(requestBytesMax),
		decoded: semaphore.NewWeighted(decodedBytesMax), fetched: semaphore.NewWeighted(fetchedBytesMax),
	}
}

// Serve returns once ctx has ended, and with it the listener and every connection.
func (s *Server) Serve(ctx context.Context, listener net.Listener) {
	var conns sync.WaitGroup
	defer conns.Wait()
	context.AfterFunc(ctx, func() { _ = listener.Close() }) // nothing was written to it
	for ctx.Err() == nil {
		switch socket, err := listener.Accept(); {
		case err != nil: // out of descriptors, most likely, which passes
			pause(ctx, acceptRetry)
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

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// lease is some of a budget of bytes. The zero value has none.
type lease struct {
	budget *semaphore.Weighted
	bytes  int64
}

func acquire(ctx context.Context, budget *semaphore.Weighted, bytes int) (lease, error) {
	if err := budget.Acquire(ctx, int64(bytes)); err != nil {
		return lease{}, err
	}
	return lease{budget, int64(bytes)}, nil
}

// shrink gives back all but some bytes.
func (l *lease) shrink(bytes int) {
	if spare := l.bytes - int64(bytes); spare > 0 {
		l.budget.Release(spare)
		l.bytes = int64(bytes)
	}
}

func (l *lease) release() { l.shrink(0) }
