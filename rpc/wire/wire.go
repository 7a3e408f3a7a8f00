// Package wire sets up gRPC the same way for clients and nodes. It is not public API.
package wire

import (
	"context"
	"net"
	"net/url"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
)

const (
	// MessageBytesMax holds the largest batch behind a run of smaller ones.
	MessageBytesMax = 24 << 20

	// gRPC's small defaults would cost twice the CPU for each byte.
	streamWindow     = 4 << 20
	connectionWindow = 16 << 20
	bufferBytes      = 256 << 10

	streamsMax = 4096 // for each connection
	// These bound what a caller can cost before it has signed in.
	headerBytesMax = 16 << 10
	prefaceTimeout = 20 * time.Second
)

// Dialer opens a TCP connection.
type Dialer func(ctx context.Context, address string) (net.Conn, error)

// DialTCP is the ordinary Dialer.
func DialTCP(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// Dial returns a channel to a node. It connects on first use, and reconnects promptly. Any TLS is the dialer's.
func Dial(address string, dial Dialer, more ...grpc.DialOption) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///"+url.PathEscape(address), append(more,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return dial(ctx, address) }),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 250 * time.Millisecond},
			MinConnectTimeout: 3 * time.Second,
		}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 10 * time.Second}),
		grpc.WithStaticStreamWindowSize(streamWindow), grpc.WithStaticConnWindowSize(connectionWindow),
		grpc.WithReadBufferSize(bufferBytes), grpc.WithWriteBufferSize(bufferBytes),
		grpc.WithDisableRetry(),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(codec{}), grpc.MaxCallRecvMsgSize(MessageBytesMax)),
	)...)
}

// NewServer returns a server whose Stop waits for its handlers.
func NewServer() *grpc.Server {
	return grpc.NewServer(
		grpc.ForceServerCodecV2(codec{}), grpc.MaxRecvMsgSize(MessageBytesMax), grpc.MaxConcurrentStreams(streamsMax),
		grpc.MaxHeaderListSize(headerBytesMax), grpc.ConnectionTimeout(prefaceTimeout),
		grpc.StaticStreamWindowSize(streamWindow), grpc.StaticConnWindowSize(connectionWindow),
		grpc.ReadBufferSize(bufferBytes), grpc.WriteBufferSize(bufferBytes),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute, Timeout: 10 * time.Minute}),
		grpc.NumStreamWorkers(16), grpc.WaitForHandlers(true),
	)
}
