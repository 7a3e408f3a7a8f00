package client

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/tarnstore/tarn/rpc/pb"
)

// abandonPatience is how long an abort waits to tell the cluster, which otherwise finds out by itself.
const abandonPatience = 5 * time.Second

func (tx *Tx) ending(shards []uint64) *pb.EndTransactionRequest {
	c := tx.transactor.client
	return &pb.EndTransactionRequest{Shard: c.ref(c.groupShard.Load()), Transaction: pb.TransactionOf(tx.txn), Shards: shards}
}

// endTransaction also reports whether an attempt without an answer may have had an effect.
func (c *Client) endTransaction(ctx context.Context, request *pb.EndTransactionRequest) (response *pb.EndTransactionResponse, doubted bool, err error) {
	err = c.callCoordinator(ctx, func(a *attempt) error {
		responses, err := a.conn.api.EndTransaction(a.ctx, request)
		if err != nil {
			return err
		}
		if response, err = lastAnswer(a, responses.Recv); err == nil && response.GetOutcome() == pb.Outcome_OUTCOME_UNSPECIFIED {
			err = errorf(ErrInternal, "a node gave a transaction no outcome")
		}
		doubted = doubted || err != nil && !pb.ErrorOf(err).GetNoEffect()
		return err
	})
	return response, doubted, err
}

// abandonLocked aborts a transaction whose commit no node can have taken. So it needs no answer.
func (tx *Tx) abandonLocked(ctx context.Context, shards []uint64, why error) {
	t := tx.transactor
	for s := range tx.used {
		s.Close()
	}
	// Without their writers, all batches have an outcome.
	late, _ := tx.flushLocked(context.WithoutCancel(ctx))
	ctx, cancel := context.WithTimeout(ctx, abandonPatience)
	defer cancel()
	response, _, _ := t.client.endTransaction(ctx, tx.ending(append(shards, late...)))
	if response.GetFenced() {
		why = t.fenced()
	}
	tx.endLocked(why, response.GetFenced())
}

// decideLocked ends the transaction, unless it returns an error.
func (tx *Tx) decideLocked(ctx context.Context, request *pb.EndTransactionRequest, doubtedBefore bool) error {
	t := tx.transactor
	response, doubted, err := t.client.endTransaction(ctx, request)
	if doubted = doubted || doubtedBefore; err != nil && doubted {
		return outcomeUnknown(err)
	} else if err != nil {
		ctx, cancel := lastChance(ctx)
		defer cancel()
		tx.abandonLocked(ctx, request.Shards, err) // or its batches would stay until it expires
		return nil
	}
	switch outcome := response.GetOutcome(); {
	case outcome == pb.Outcome_OUTCOME_COMMITTED:
		tx.rejected = response.Rejected
	case outcome == pb.Outcome_OUTCOME_FORGOTTEN && doubted:
		err = outcomeUnknown(t.fenced())
	case response.Fenced:
		err = t.fenced()
	case !request.Commit:
		err = errorf(ErrClosed, "the transaction was aborted")
	case outcome == pb.Outcome_OUTCOME_LEASE_LOST || len(tx.claims) > 0 && tx.expiry() == nil:
		err = errorf(ErrFenced, "a consumer group gave another member some partitions that the transaction read, so it was aborted; poll again")
	default:
		err = cmp.Or[error](tx.expiry(), errorf(ErrTransactionExpired, "the transaction expired before its commit arrived"))
	}
	tx.endLocked(err, response.GetFenced())
	return nil
}

func (t *Transactor) fenced() error {
	return errorf(ErrFenced, "a later transactor has taken the name %s, or this one was idle for 7 days", t.name)
}

func (tx *Tx) endLocked(result error, fenced bool) {
	t := tx.transactor
	t.openSince.Store(nil)
	if t.open, tx.result = nil, result; result == nil {
		for _, c := range tx.claims {
			c.commit()
		}
	} else {
		for _, m := range t.members {
			m.rewind()
		}
	}
	// Where one dataset is gone others may be too, and each would fail a transaction of its own.
	closeIdle := len(t.sinks) > idleSinksMax || errors.Is(result, ErrNotFound)
	for dataset, s := range t.sinks {
		if tx.used[s] && result != nil || !tx.used[s] && closeIdle {
			t.closeSinkLocked(dataset)
		}
	}
	if fenced {
		t.stopLocked(t.fenced())
	}
}
