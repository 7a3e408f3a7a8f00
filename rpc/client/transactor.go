package client

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/rpc/pb"
)

const (
	transactionTimeoutDefault = time.Minute
	// Past this many, the writers that a transaction did not use are closed.
	idleSinksMax = 64
)

// Transactor runs transactions under one name, one after another. Each writes to any streams and
// tables, and commits the positions of the subscriptions that were opened with [CommittedBy]: all of
// that or none. It is safe for concurrent use, but its calls take turns.
//
// As a [Producer] does, it keeps the schema that a dataset had when it first wrote there, at least
// until an abort. So if a dataset is dropped and made again, the next transaction that writes there
// can fail with ErrNotFound. Those after it write to the new one.
type Transactor struct {
	client  *Client
	name    string
	timeout time.Duration
	first   batch.Txn
	// openSince is nil between transactions. Heartbeats read it, and cannot wait for mu.
	openSince atomic.Pointer[time.Time]

	mu      sync.Mutex // held through each call, and guards the rest
	next    batch.Txn
	open    *Tx
	sinks   map[string]sink // by full name, and by each that Write was given
	members []*member
	refusal error // why no more transactions begin
}

// TransactorOption configures a Transactor.
type TransactorOption func(*Transactor)

// WithTransactionTimeout sets how long a transaction may take from Begin to Commit, up to an hour.
// The default is a minute.
func WithTransactionTimeout(d time.Duration) TransactorOption {
	return func(t *Transactor) { t.timeout = d }
}

// NewTransactor takes over a name. Whatever an earlier Transactor of that name committed is visible
// when it returns, and that one can commit nothing more. So give each worker a name that outlasts
// its restarts. ctx covers only the start.
func (c *Client) NewTransactor(ctx context.Context, name string, options ...TransactorOption) (*Transactor, error) {
	t := &Transactor{client: c, name: name, timeout: transactionTimeoutDefault, sinks: map[string]sink{}}
	for _, option := range options {
		option(t)
	}
	if !utf8.ValidString(name) {
		return nil, errorf(ErrInvalid, "the name %q is not UTF-8", name)
	}
	request := &pb.OpenTransactorRequest{Shard: c.ref(c.groupShard.Load()), Name: name, TimeoutMicros: t.timeout.Microseconds(), Nonce: rand.Uint64() | 1}
	err := c.callCoordinator(ctx, func(a *attempt) error {
		responses, err := a.conn.api.OpenTransactor(a.ctx, request)
		if err != nil {
			return err
		}
		response, err := lastAnswer(a, responses.Recv)
		if err == nil {
			t.next, err = response.GetFirst().Txn()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	t.first = t.next
	return t, nil
}

// callCoordinator tries again when the coordinator gives up on a shard before this client would.
func (c *Client) callCoordinator(ctx context.Context, try func(*attempt) error) error {
	began := time.Now()
	return c.call(ctx, c.groupShard.Load(), func(a *attempt) error {
		err := try(a)
		if sent := pb.ErrorOf(err); sent.GetCode() == pb.Code_CODE_ABORTED && time.Since(began) < c.timeout {
			return pb.Errorf(pb.Code_CODE_UNAVAILABLE, "%s", sent.Message)
		}
		return err
	})
}

// Begin starts a transaction, without asking any node. The one before must have ended.
func (t *Transactor) Begin() (*Tx, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.refusal != nil {
		return nil, t.refusal
	} else if t.open != nil {
		return nil, errorf(ErrInvalid, "transactor %s has a transaction open; commit or abort that, again if its outcome was unknown", t.name)
	}
	t.open = &Tx{transactor: t, txn: t.next, began: time.Now(), used: map[sink]bool{}}
	t.openSince.Store(&t.open.began)
	t.next.Number++
	return t.open, nil
}

// busy reports whether a transaction is open, and within its timeout.
func (t *Transactor) busy() bool {
	since := t.openSince.Load()
	return since != nil && time.Since(*since) <= t.timeout
}

// Close aborts an open transaction, and frees the transactor. Its subscriptions fail, and still
// have to be closed. It is safe to repeat.
func (t *Transactor) Close(ctx context.Context) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open != nil {
		err = t.open.abortLocked(ctx)
	}
	t.stopLocked(errorf(ErrClosed, "the transactor is closed"))
	return err
}

// stopLocked also silences its members, which would hold partitions that they can never commit.
func (t *Transactor) stopLocked(why error) {
	if t.refusal == nil {
		t.refusal = why
	}
	for _, m := range t.members {
		m.sub.cancel(t.refusal)
	}
	for dataset := range t.sinks {
		t.closeSinkLocked(dataset)
	}
}

func (t *Transactor) closeSinkLocked(dataset string) {
	t.sinks[dataset].Close()
	delete(t.sinks, dataset)
}
