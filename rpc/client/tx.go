package client

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/rpc/pb"
)

// Tx is one transaction. Nobody sees its rows before it commits, not even its own program.
type Tx struct {
	transactor *Transactor
	txn        batch.Txn
	began      time.Time

	// Guarded by Transactor.mu.
	used    map[sink]bool
	failure error // of a Write
	// From when a commit may have reached a node: what it asks for.
	request *pb.EndTransactionRequest
	claims  []claim
	// Once it has ended: what Commit returns.
	rejected int64
	result   error
}

// Write queues a row for a stream or table, and blocks only while the buffer is full. It takes what
// [Producer.Write] does. After any error the transaction can no longer commit.
func (tx *Tx) Write(ctx context.Context, dataset string, v any) error {
	t := tx.transactor
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open != tx || tx.request != nil {
		return errorf(ErrClosed, "the transaction has ended")
	} else if tx.failure == nil {
		tx.failure = certain(tx.writeLocked(ctx, dataset, v))
	}
	return tx.failure
}

func (tx *Tx) writeLocked(ctx context.Context, dataset string, v any) error {
	t := tx.transactor
	s, known := t.sinks[dataset]
	if !known {
		described, err := t.client.Dataset(ctx, dataset)
		if err != nil {
			return err
		}
		// One dataset under two spellings needs one writer, or a key's rows could change places.
		if s, known = t.sinks[described.Name]; known && s.dataset != described.id {
			if tx.used[s] {
				return errorf(ErrNotFound, "%s was dropped and made again", described.Name)
			}
			s.Close()
			maps.DeleteFunc(t.sinks, func(_ string, other sink) bool { return other == s })
			known = false
		}
		if !known {
			if s, err = t.client.newSink(ctx, described, tx.txn, false); err != nil {
				return err
			}
		}
		t.sinks[dataset], t.sinks[described.Name] = s, s
	}
	if !tx.used[s] {
		tx.used[s] = true
		s.begin(tx.txn)
	}
	return s.producer.Write(ctx, v, nil)
}

// certain is for the failure of a staged write. Whether or not that was stored, it never shows.
func certain(err error) error {
	if e, ok := err.(*Error); ok && e.unknown { //nolint:errorlint // a producer's own errors are not wrapped
		known := *e
		known.unknown = false
		return &known
	}
	return err
}

// Commit stores all of the transaction or none, and returns once its rows are visible. rejected
// counts those that a table could not merge, as after an overflow. They are in that table's reject
// list, and the others are stored.
//
// After an error that matches ErrOutcomeUnknown the transaction stays open: call Commit or Abort
// until one tells how it ended, or leave that to the next Transactor of the name. After any other
// error it is aborted.
func (tx *Tx) Commit(ctx context.Context) (rejected int64, err error) {
	t := tx.transactor
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open != tx {
		return tx.rejected, tx.result
	}
	doubted := tx.request != nil
	if !doubted {
		var shards []uint64
		if err = tx.failure; err == nil {
			shards, err = tx.flushLocked(ctx)
		}
		if err = cmp.Or(tx.expiry(), certain(err)); err != nil {
			ctx, cancel := lastChance(ctx)
			defer cancel()
			tx.abandonLocked(ctx, shards, err)
			return 0, tx.result
		}
		tx.request = tx.ending(shards)
		tx.request.Commit = true
		for _, m := range t.members {
			tx.claims = m.claim(tx.request, tx.claims)
		}
	}
	if err := tx.decideLocked(ctx, tx.request, doubted); err != nil {
		return 0, err
	}
	return tx.rejected, tx.result
}

// Abort discards the transaction's rows. Its subscriptions go back to the committed position, so drop
// any records that are still in hand. It does nothing once the transaction has ended, and so can be
// deferred. It fails only after a Commit with an unknown outcome: with ErrConflict if that had
// succeeded, or with ErrOutcomeUnknown again. If ctx has ended already it still tries, for two seconds.
func (tx *Tx) Abort(ctx context.Context) error {
	t := tx.transactor
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open != tx {
		return nil
	}
	return tx.abortLocked(ctx)
}

func (tx *Tx) abortLocked(ctx context.Context) error {
	ctx, cancel := lastChance(ctx)
	defer cancel()
	if tx.request == nil {
		tx.abandonLocked(ctx, nil, errorf(ErrClosed, "the transaction was aborted"))
		return nil
	} else if err := tx.decideLocked(ctx, tx.ending(tx.request.Shards), true); err != nil {
		return err
	} else if tx.result == nil {
		return errorf(ErrConflict, "the transaction had committed already")
	} else if errors.Is(tx.result, ErrOutcomeUnknown) {
		return tx.result
	}
	return nil
}

// flushLocked returns the shards that may have batches, also after an error.
func (tx *Tx) flushLocked(ctx context.Context) (shards []uint64, err error) {
	var waits []func(context.Context) ([]uint64, error)
	for s := range tx.used {
		waits = append(waits, s.Cut())
	}
	for _, wait := range waits {
		some, failure := wait(ctx)
		shards, err = append(shards, some...), cmp.Or(err, failure)
	}
	return shards, err
}

func (tx *Tx) expiry() error {
	if t := tx.transactor; time.Since(tx.began) > t.timeout {
		return errorf(ErrTransactionExpired, "the transaction was open for longer than its timeout of %v; commit sooner, or see WithTransactionTimeout", t.timeout)
	}
	return nil
}
