package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	grpccodes "google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tarnstore/tarn/rpc/pb"
)

const (
	// anyNode stands in for a shard when no leader is needed.
	anyNode = 0

	retryFirst = 2 * time.Millisecond
	retryMax   = 100 * time.Millisecond
	// lastAttemptMin is given to a retry, however little of the timeout is left.
	lastAttemptMin = 2 * time.Second
	// shunFor keeps a silent node from being the one that is asked the way.
	shunFor  = 10 * time.Second
	callsMax = 32 // at once, when asking each partition
)

var errNoProgress = errors.New("no progress")

// attempt is one try of an operation on one node.
type attempt struct {
	ctx  context.Context
	conn *conn

	timeout    time.Duration
	deadline   *time.Timer
	progressed atomic.Bool
}

// progress restarts the timeout.
func (a *attempt) progress() {
	a.progressed.Store(true)
	a.deadline.Reset(a.timeout)
}

// idle stops the timeout while nothing is awaited, until progress or a failure.
func (a *attempt) idle() {
	a.progressed.Store(true)
	a.deadline.Stop()
}

// call tries an operation on a shard's leader, or on any node, until it succeeds, is
// refused for good, or has made no progress for the timeout. try ends the call by
// returning an *Error; call's own errors are all *Error.
func (c *Client) call(ctx context.Context, shard uint64, try func(*attempt) error) error {
	ctx, cancel := context.WithCancelCause(c.signed(ctx))
	defer cancel(nil)
	defer context.AfterFunc(c.ctx, func() { cancel(context.Cause(c.ctx)) })()
	deadline := time.AfterFunc(c.timeout, func() { cancel(errNoProgress) })
	defer deadline.Stop()

	var obstacle string
	ends := time.Now().Add(c.timeout)
	for delay := time.Duration(0); ctx.Err() == nil; delay = min(max(2*delay, retryFirst), retryMax) {
		cn, err := c.route(shard)
		if err != nil {
			return err
		}
		a := &attempt{conn: cn, timeout: c.timeout, deadline: deadline}
		if err = a.run(ctx, try); err == nil {
			return nil
		} else if final := finalError(err); final != nil {
			return final
		} else if ctx.Err() != nil {
			obstacle = cmp.Or(obstacle, cn.address+" is still waiting; see tarn status")
			break
		}
		if a.progressed.Load() {
			ends, delay = time.Now().Add(c.timeout), 0
		}
		// A pointer to the leader says less than what stood in the way before it.
		if obstacle == "" || pb.ErrorOf(err).GetLeader() == "" {
			obstacle = cn.describe(err)
		}
		c.learn(pb.ErrorOf(err).GetAddresses())
		c.reroute(shard, cn.address, pb.ErrorOf(err).GetLeader())
		deadline.Stop()
		sleep(ctx, min(delay/2+rand.N(delay/2+1), time.Until(ends)))
		if left := time.Until(ends); left > 0 {
			// An attempt that is cut short would leave in doubt a write that the node was about to refuse.
			deadline.Reset(max(left, min(c.timeout/2, lastAttemptMin)))
		} else {
			cancel(errNoProgress)
		}
	}
	if cause := context.Cause(ctx); cause != errNoProgress {
		return publicError(cause)
	}
	return errorf(ErrUnavailable, "no progress for %v (%s)", c.timeout, cmp.Or(obstacle, "no answer"))
}

func (a *attempt) run(ctx context.Context, try func(*attempt) error) error {
	var cancel context.CancelFunc
	a.ctx, cancel = context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(a.conn.life, cancel)()
	a.conn.users.Add(1)
	defer a.conn.users.Add(-1)
	return try(a)
}

// callStreaming is call for an operation with many answers, each of which is progress. The time that
// visit takes is not the cluster's. If it returns false or an error, the call ends with that. A
// request that is to resume after a retry must be kept up to date by visit.
func callStreaming[T any](ctx context.Context, c *Client, shard uint64, start func(*attempt) (grpc.ServerStreamingClient[T], error), visit func(*T) (more bool, _ error)) error {
	var visitErr error
	err := c.call(ctx, shard, func(a *attempt) error {
		responses, err := start(a)
		for more := true; err == nil && more && visitErr == nil; {
			var response *T
			if response, err = responses.Recv(); err == nil {
				a.idle()
				more, visitErr = visit(response)
				a.progress()
			}
		}
		if err == io.EOF {
			return nil
		}
		return err
	})
	return cmp.Or(visitErr, err)
}

// lastAnswer takes those before it for progress.
func lastAnswer[T any](a *attempt, receive func() (*T, error)) (last *T, err error) {
	for {
		response, err := receive()
		if err == io.EOF {
			return last, nil
		} else if err != nil {
			return nil, err
		}
		last = response
		a.progress()
	}
}

// finalError returns nil for an error that another attempt may get past.
func finalError(err error) *Error {
	var own *Error
	if errors.As(err, &own) {
		return own
	}
	if sent := pb.ErrorOf(err); sent != nil {
		if sent.Code == pb.Code_CODE_NOT_LEADER || sent.Code == pb.Code_CODE_UNAVAILABLE {
			return nil
		}
		return publicError(sent)
	}
	switch s := status.Convert(err); s.Code() {
	case grpccodes.ResourceExhausted:
		return errorf(ErrTooLarge, "%s", s.Message())
	case grpccodes.Unimplemented:
		return errorf(ErrInvalid, "the server does not know this call: %s", s.Message())
	}
	return nil
}

func (cn *conn) describe(err error) string {
	if context.Cause(cn.life) == errSilent {
		err = errSilent
	} else if refusal := cn.dialErr.Load(); refusal != nil {
		err = *refusal
	}
	return fmt.Sprintf("%s: %s", cn.address, status.Convert(err).Message())
}

func (c *Client) route(shard uint64) (*conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if address := c.leaders[shard]; address != "" {
		return c.connectLocked(address)
	}
	for range c.addresses {
		if time.Since(c.silent[c.addresses[c.preferred]]) > shunFor {
			break
		}
		c.preferred = (c.preferred + 1) % len(c.addresses)
	}
	return c.connectLocked(c.addresses[c.preferred])
}

// reroute follows a node's hint, or else moves on to the next node.
func (c *Client) reroute(shard uint64, tried, hint string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if hint != "" && shard != anyNode {
		c.leaders[shard] = hint
		return
	}
	if c.leaders[shard] == tried {
		delete(c.leaders, shard)
	}
	if c.addresses[c.preferred] == tried {
		c.preferred = (c.preferred + 1) % len(c.addresses)
	}
}

// learn takes a node's list of all nodes, beside the addresses that the user gave.
func (c *Client) learn(listed []string) {
	if len(listed) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	preferred := c.addresses[c.preferred]
	c.addresses = slices.Concat(c.seeds, slices.DeleteFunc(listed, func(a string) bool { return slices.Contains(c.seeds, a) }))
	c.preferred = max(0, slices.Index(c.addresses, preferred))
}

// onEach calls try for each partition on its leader, several at a time.
func (c *Client) onEach(ctx context.Context, s *Dataset, try func(a *attempt, partition int, shard *pb.ShardRef) error) error {
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(callsMax)
	for partition, shard := range s.shards {
		calls.Go(func() error {
			return c.call(ctx, shard, func(a *attempt) error { return try(a, partition, c.ref(shard)) })
		})
	}
	return calls.Wait()
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
