// Package client is Tarn's Go SDK.
//
// [Connect] takes the address of any node. The [Client] finds each partition's leader, and rides out
// elections and dead or frozen nodes, until its timeout passes without progress. A secure cluster
// needs [WithToken] and [WithCA].
//
// Write with a [Producer], or in transactions with a [Transactor]. Read with a [Subscription], or by
// key with a [Table]. Run SQL with [Client.Exec] or [Client.Query]. Rows and their types are in package
// [github.com/tarnstore/tarn/log/row]; package [github.com/tarnstore/tarn/node/tarntest] starts a node for tests.
//
// It guarantees that:
//  1. A write that is reported as stored is synced on a majority of its partition's replicas.
//  2. Its own retries store no row twice.
//  3. A row whose write fails is not stored, unless its error matches [ErrOutcomeUnknown].
//  4. A subscription gives only committed rows, and each partition's in order.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/metadata"

	"github.com/tarnstore/tarn/rpc/pb"
)

const (
	// DefaultAddress is where a node listens unless told otherwise.
	DefaultAddress = "127.0.0.1:7400"

	timeoutDefault = 30 * time.Second
	// refusedMax covers a node that is just starting, without making a typo wait long.
	refusedMax = 3 * time.Second
)

// Client is a connection to one cluster. It is safe for concurrent use.
type Client struct {
	*cluster
	ctx    context.Context
	acting metadata.MD // set if it is a node's, working for a user
}

// cluster is what a node's clients share, whoever they work for.
type cluster struct {
	timeout     time.Duration
	seeds       []string
	token       string
	authorities []byte
	tls         *tls.Config   // nil for an open cluster
	id          atomic.Uint64 // set by Connect
	groupShard  atomic.Uint64 // likewise

	cancel  context.CancelCauseFunc
	workers sync.WaitGroup

	mu        sync.Mutex // guards the rest
	addresses []string
	preferred int // in addresses: the node to ask when any will do
	silent    map[string]time.Time
	conns     map[string]*conn
	leaders   map[uint64]string // by shard
}

// Option configures a Client.
type Option func(*Client)

// WithTimeout sets how long any operation goes on without progress before it fails
// with ErrUnavailable. The default is 30 seconds.
func WithTimeout(d time.Duration) Option { return func(c *Client) { c.timeout = d } }

// Connect reaches a cluster through any of the comma-separated addresses, each
// host:port, and learns the other nodes from it.
func Connect(ctx context.Context, addresses string, options ...Option) (*Client, error) {
	c := &Client{cluster: &cluster{timeout: timeoutDefault, silent: map[string]time.Time{}, conns: map[string]*conn{}, leaders: map[uint64]string{}}}
	for _, option := range options {
		option(c)
	}
	if c.timeout <= 0 {
		return nil, errorf(ErrInvalid, "the timeout must be positive, not %v", c.timeout)
	} else if err := c.setUpTLS(); err != nil {
		return nil, err
	}
	for address := range strings.SplitSeq(addresses, ",") {
		address = strings.TrimSpace(address)
		if _, port, err := net.SplitHostPort(address); err != nil || port == "" || strings.Contains(address, "/") {
			return nil, errorf(ErrInvalid, "%q is not a node's address; write it as host:port, such as %s", address, DefaultAddress)
		}
		c.seeds = append(c.seeds, address)
	}
	c.addresses = c.seeds
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	started, answered := time.Now(), false
	err := c.call(ctx, anyNode, func(a *attempt) error {
		err := c.ping(a.ctx, a.conn)
		answered = answered || pb.ErrorOf(err) != nil
		refusal := a.conn.dialErr.Load()
		if err == nil || refusal == nil || answered {
			return err
		} else if time.Since(started) > refusedMax {
			err = errorf(ErrUnavailable, "no Tarn node answers at %s: %v", addresses, *refusal)
		}
		return cmp.Or(c.mismatch(a.conn.address, *refusal), err)
	})
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// ping makes sure that a node is there and is of this cluster. Only Connect finds
// the cluster unset.
func (c *Client) ping(ctx context.Context, cn *conn) error {
	reply, err := cn.api.Ping(ctx, &pb.PingRequest{})
	if err != nil {
		return err
	}
	if !c.id.CompareAndSwap(0, reply.Cluster) && c.id.Load() != reply.Cluster {
		return pb.Refuse(pb.Code_CODE_UNAVAILABLE, "the node now belongs to another cluster")
	}
	c.groupShard.Store(reply.GroupShard)
	c.learn(reply.Addresses)
	return nil
}

// Close ends every producer, subscription and call at once. To have buffered rows
// stored and positions committed, close those first.
func (c *Client) Close() {
	c.mu.Lock()
	c.cancel(errorf(ErrClosed, "the client is closed"))
	c.mu.Unlock()
	c.workers.Wait()
}

// spawn runs work on a goroutine that owner and Close wait for. After Close, work has
// only to see that its context is done, so only owner waits.
func (c *Client) spawn(owner *sync.WaitGroup, work func()) {
	owner.Add(1)
	run := func() {
		defer owner.Done()
		work()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() == nil {
		c.workers.Go(run)
	} else {
		go run()
	}
}

func (c *Client) ref(shard uint64) *pb.ShardRef {
	return &pb.ShardRef{Cluster: c.id.Load(), Shard: shard}
}
