package txn

import (
	"context"
	"time"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/node/auth"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
	"github.com/tarnstore/tarn/rpc/wire"
)

const (
	nameBytesMax = 255
	namesMax     = 100_000
	// An open transaction keeps its shards from trimming.
	timeoutMax = time.Hour
)

// OpenTransactor implements the Tarn service.
func (s *Settler) OpenTransactor(request *pb.OpenTransactorRequest, call pb.Tarn_OpenTransactorServer) error {
	if request.Name == "" || len(request.Name) > nameBytesMax {
		return pb.Refuse(pb.Code_CODE_INVALID, "a transactor's name has 1 to %d bytes", nameBytesMax)
	} else if request.TimeoutMicros <= 0 || request.TimeoutMicros > timeoutMax.Microseconds() {
		return pb.Refuse(pb.Code_CODE_INVALID, "a transaction's timeout must be positive, and at most an hour")
	}
	leader, err := s.coordinator(request.Shard)
	if err != nil {
		return err
	}
	ctx, first := call.Context(), batch.Txn{Owner: batch.NamedOwner(request.Name), Number: 1}
	err = wire.Reporting(func() error { return call.Send(new(pb.OpenTransactorResponse)) }, func() error {
		return s.hold(ctx, leader, auth.CallerOf(ctx).Own(first.Owner), func(n *name) error {
			err := n.open(ctx, request)
			first.Epoch = n.ended.Epoch
			return err
		})
	})
	if err != nil {
		return err
	}
	return call.Send(&pb.OpenTransactorResponse{First: pb.TransactionOf(first)})
}

func (n *name) open(ctx context.Context, request *pb.OpenTransactorRequest) (err error) {
	last := n.ended.Epoch
	switch {
	case !n.known():
		last, err = n.admit(ctx)
	case request.Nonce != 0 && request.Nonce == n.nonce:
		return nil
	default:
		err = n.finish(ctx)
	}
	if err != nil {
		return err
	}
	// With the time in it, an epoch passes the shards' floors even if this shard has lost its records.
	epoch := max(last+1, uint64(n.now().UnixMicro()))
	if !n.known() {
		n.committed.Epoch = epoch // of any earlier self it is unknown what it committed
	}
	n.ended.Epoch, n.ended.Number = epoch, 0
	n.nonce, n.timeout = request.Nonce, time.Duration(request.TimeoutMicros)*time.Microsecond
	return n.save(ctx)
}

// CheckEpoch refuses a transactor that has lost its name. It takes no name's lock, since a commit
// holds that while it waits for groups'.
func (s *Settler) CheckEpoch(ctx context.Context, leader *raft.Leader, transactor *pb.Transaction) error {
	t, err := transactor.Txn()
	if err != nil {
		return err
	}
	n, err := s.load(ctx, leader, t.Owner)
	if err == nil && (!n.known() || n.ended.Epoch != t.Epoch) {
		return pb.Refuse(pb.Code_CODE_FENCED, "a later transactor has taken the name of the subscription's, or that was idle for 7 days")
	}
	return err
}

// admit makes sure that there is room for a new name, and returns the highest epoch that it can have had.
func (n *name) admit(ctx context.Context) (uint64, error) {
	names, _, err := n.store.Size(ctx)
	if err == nil && names >= namesMax { // but that counts the groups too
		names = 0
		err = eachRecord(ctx, n.store, func(*record) { names++ })
	}
	if err != nil {
		return 0, n.settler.Cluster.Redirect(catalog.GroupShard)
	} else if names >= namesMax {
		return 0, pb.Refuse(pb.Code_CODE_TOO_LARGE, "a cluster has at most %d transactors' names, and forgets each after 7 idle days; give a restarted program its old name", namesMax)
	}
	return n.forgotten(ctx)
}

func (n *name) forgotten(ctx context.Context) (epoch uint64, err error) {
	_, stored, err := n.settler.Groups.Load(ctx, n.leader, forgottenKey)
	return disk.ReadFields(stored).Uint(), err
}
