package txn

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
)

const (
	// sweepAfter spares the coordinator any question about most transactions.
	sweepAfter = 2 * time.Second
	// sweepPatience keeps an owner whose decisions are out of reach from holding up the next round.
	sweepPatience = 5 * time.Second
)

// sweeper drops the batches that no Settle will come for, from the shards that this node leads.
type sweeper struct {
	*Settler
	// seen is when each was first found open. Its entries' times would be of another node's clock.
	seen map[batch.Txn]time.Time
}

// held is a transaction that is its owner's oldest in a shard.
type held struct {
	txn   batch.Txn
	shard raft.ShardID
	age   time.Duration
}

// sweep asks about each owner once. Whatever fails is tried in the next round.
func (s *sweeper) sweep(ctx context.Context) {
	owners, seen, now := map[[16]byte][]held{}, map[batch.Txn]time.Time{}, time.Now()
	for _, shard := range s.Cluster.Host.Shards() {
		if _, err := shard.Leader(); err != nil {
			continue
		}
		for _, staged := range shard.OldestStaged() {
			t := staged.Txn
			if seen[t] = cmp.Or(s.seen[t], now); now.Sub(seen[t]) >= sweepAfter {
				owners[t.Owner] = append(owners[t.Owner], held{t, shard.ID(), now.Sub(seen[t])})
			}
		}
	}
	s.seen = seen
	var calls errgroup.Group
	calls.SetLimit(callsMax)
	for _, all := range owners {
		calls.Go(func() error { return s.sweepOwner(ctx, all) })
	}
	_ = calls.Wait()
}

func (s *Settler) sweepOwner(ctx context.Context, all []held) error {
	ctx, cancel := context.WithTimeout(ctx, sweepPatience)
	defer cancel()
	first := slices.MinFunc(all, func(a, b held) int { return a.txn.Compare(b.txn) })
	floor, err := s.askFloor(ctx, first.txn, first.age)
	if err != nil {
		return err
	}
	floor.Owner = first.txn.Owner
	for _, h := range all {
		if h.txn.Compare(floor) <= 0 {
			_, failed := s.Streams.SettleShard(ctx, &pb.ShardRef{Cluster: s.Cluster.Network.Cluster, Shard: uint64(h.shard)}, floor, false)
			err = cmp.Or(err, failed)
		}
	}
	return err
}

func (s *Settler) askFloor(ctx context.Context, open batch.Txn, age time.Duration) (batch.Txn, error) {
	if job, ok := open.Job(); ok && s.JobFloor == nil {
		return batch.Txn{}, nil
	} else if ok {
		return s.JobFloor(ctx, job)
	}
	shards, err := s.shards(ctx)
	if err != nil {
		return batch.Txn{}, err
	}
	return shards.Floor(ctx, open, age)
}

// LookupFloor implements the Tarn service. It is also what expires a transaction, so one that has
// staged nothing costs nothing.
func (s *Settler) LookupFloor(ctx context.Context, request *pb.LookupFloorRequest) (*pb.Transaction, error) {
	t, err := transactorTxn(request.Transaction)
	if err != nil {
		return nil, err
	}
	leader, err := s.coordinator(request.Shard)
	if err != nil {
		return nil, err
	}
	floor := t // for an unknown name, whose every epoch is over
	err = s.hold(ctx, leader, t.Owner, func(n *name) (err error) {
		switch {
		case !n.known():
			return nil
		case len(n.unfinished) > 0:
		case t.Epoch > n.ended.Epoch: // this shard has lost the record of that epoch, so none of it may commit
			n.ended.Epoch, n.ended.Number, n.nonce = t.Epoch+1, 0, 0
			n.committed, n.rejected = n.ended, 0 // and what it did commit is unknown
			err = n.save(ctx)
		case n.undecided(t) && request.AgeMicros > n.timeout.Microseconds():
			n.ended = t
			err = n.save(ctx)
		}
		floor = n.floor()
		return err
	})
	return pb.TransactionOf(floor), err
}
