package txn

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
	"github.com/tarnstore/tarn/rpc/wire"
)

const (
	shardsMax = 4096 // of one transaction
	// dropPatience is how long an abort waits for its shards.
	dropPatience = 2 * time.Second
)

// EndTransaction implements the Tarn service.
func (s *Settler) EndTransaction(request *pb.EndTransactionRequest, call pb.Tarn_EndTransactionServer) error {
	t, err := transactorTxn(request.Transaction)
	if err != nil {
		return err
	}
	leader, err := s.coordinator(request.Shard)
	if err != nil {
		return err
	}
	ctx := call.Context()
	if request.Commit {
		if err := s.checkShards(ctx, request.Shards); err != nil {
			return err
		}
	}
	var response *pb.EndTransactionResponse
	err = wire.Reporting(func() error { return call.Send(new(pb.EndTransactionResponse)) }, func() error {
		return s.hold(ctx, leader, t.Owner, func(n *name) (err error) {
			response, err = n.end(ctx, t, request)
			return err
		})
	})
	if err != nil {
		return err
	}
	return call.Send(response)
}

func transactorTxn(sent *pb.Transaction) (batch.Txn, error) {
	t, err := sent.Txn()
	if _, job := t.Job(); err == nil && (job || t.Number == 0) {
		err = pb.Refuse(pb.Code_CODE_INVALID, "the transaction is not one of a transactor")
	}
	return t, err
}

func errTooManyShards() error {
	return pb.Refuse(pb.Code_CODE_TOO_LARGE, "a transaction writes to at most %d partitions and buckets", shardsMax)
}

// checkShards keeps out a decision that could never be carried out.
func (s *Settler) checkShards(ctx context.Context, shards []uint64) (err error) {
	if len(shards) > shardsMax {
		return errTooManyShards()
	}
	state := s.Cluster.Catalog()
	strange := func(id uint64) bool {
		shard := state.Shards[raft.ShardID(id)]
		return raft.ShardID(id) <= catalog.GroupShard || !state.ShardDropped(raft.ShardID(id)) && (shard == nil || shard.Dataset == 0)
	}
	if !slices.ContainsFunc(shards, strange) {
		return nil
	} else if state, err = s.Cluster.Sync(ctx); err != nil {
		return pb.Refuse(pb.Code_CODE_UNAVAILABLE, "this node does not know the transaction's shards yet")
	} else if i := slices.IndexFunc(shards, strange); i >= 0 {
		return pb.Refuse(pb.Code_CODE_INVALID, "shard %d is not a stream's or table's", shards[i])
	}
	return nil
}

func (n *name) end(ctx context.Context, t batch.Txn, request *pb.EndTransactionRequest) (_ *pb.EndTransactionResponse, err error) {
	if err := n.finish(ctx); err != nil {
		return nil, err
	}
	var leaseLost bool
	if n.undecided(t) {
		if n.ended = t; request.Commit {
			decided := *n
			decided.committed, decided.rejected, decided.unfinished = t, 0, request.Shards
			if leaseLost, err = n.settler.Groups.Advance(ctx, n.leader, request.Positions, decided.put()); err != nil {
				return nil, err
			} else if !leaseLost {
				err := decided.finish(ctx)
				return decided.outcome(t), err
			}
		}
		if err := n.save(ctx); err != nil {
			return nil, err
		}
	}
	response := n.outcome(t)
	if response.Outcome == pb.Outcome_OUTCOME_ABORTED && t.Compare(n.ended) <= 0 {
		n.settler.drop(ctx, request.Shards[:min(len(request.Shards), shardsMax)], t)
	}
	if leaseLost {
		response.Outcome = pb.Outcome_OUTCOME_LEASE_LOST
	}
	return response, nil
}

// drop tells shards of an abort. Those that it misses sweep by themselves.
func (s *Settler) drop(ctx context.Context, shards []uint64, t batch.Txn) {
	ctx, cancel := context.WithTimeout(ctx, dropPatience)
	defer cancel()
	_, _ = s.settleAll(ctx, shards, t, false)
}

// finish releases the decided transaction, if there is one.
func (n *name) finish(ctx context.Context) (err error) {
	if len(n.unfinished) == 0 {
		return nil
	}
	s := n.settler
	if n.rejected, err = s.settleAll(ctx, n.unfinished, n.committed, true); err == nil {
		n.unfinished = nil
		return n.save(ctx)
	}
	s.unfinished.Store(true)
	if current, _ := s.Cluster.Host.Leader(catalog.GroupShard); current != n.leader || ctx.Err() != nil {
		e := s.Cluster.Redirect(catalog.GroupShard)
		e.NoEffect = false
		return e
	}
	// The node's client has tried for its whole timeout, so whether to try again is up to the caller's.
	return pb.Errorf(pb.Code_CODE_ABORTED, "a commit is decided, but some of its rows are not visible yet: %v", err)
}

// settleAll lets no shard's failure hold up the others.
func (s *Settler) settleAll(ctx context.Context, ids []uint64, t batch.Txn, commit bool) (int64, error) {
	shards, err := s.shards(ctx)
	if err != nil {
		return 0, err
	}
	var rejected atomic.Int64
	var calls errgroup.Group
	calls.SetLimit(callsMax)
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		calls.Go(func() error {
			rows, err := shards.Settle(ctx, id, t, commit)
			rejected.Add(rows)
			return err
		})
	}
	err = calls.Wait()
	return rejected.Load(), err
}
