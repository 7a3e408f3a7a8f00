package txn

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/outside"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
)

const (
	// sweepAfter spares the coordinator any question about most transactions.
	sweepAfter = 2 * time.Second
	// sweepPatience keeps an owner whose decisions are out of reach from holding up the next round.
	sweepPatience = 5 * time.Second
)

// sweepShards drops the batches that no Settle will come for, from the shards that this node leads.
// It asks about each owner once. Whatever fails is tried in the next round.
func (s *Settler) sweepShards(ctx context.Context) {
	type held struct {
		log.Staged
		shard raft.ShardID
	}
	owners, now := map[[16]byte][]held{}, outside.Now()
	age := func(h held) time.Duration { return now.Sub(time.UnixMicro(int64(h.Time))) }
	for _, shard := range s.Cluster.Host.Shards() {
		if _, err := shard.Leader(); err != nil {
			continue
		}
		for _, staged := range shard.OldestStaged() {
			if h := (held{staged, shard.ID()}); age(h) > sweepAfter {
				owners[h.Txn.Owner] = append(owners[h.Txn.Owner], h)
			}
		}
	}
	var calls errgroup.Group
	calls.SetLimit(callsMax)
	for owner, all := range owners {
		calls.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, sweepPatience)
			defer cancel()
			oldest := all[0]
			for _, h := range all {
				if h.Time < oldest.Time {
					oldest = h
				}
			}
			floor, err := s.askFloor(ctx, oldest.Txn, age(oldest))
			floor.Owner = owner
			for _, h := range all {
				if err == nil && h.Txn.Compare(floor) <= 0 {
					_, _ = s.Streams.SettleShard(ctx, &pb.ShardRef{Cluster: s.Cluster.Network.Cluster, Shard: uint64(h.shard)}, floor, false)
				}
			}
			return nil
		})
	}
	_ = calls.Wait() // none fails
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
