package txn_test

import (
	"testing"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/node/tarntest"
	"github.com/tarnstore/tarn/rpc/pb"
	"github.com/tarnstore/tarn/rpc/wire"
)

func TestWhatANameCommittedBeforeItsRecordWasLostIsNotCalledAborted(t *testing.T) {
	t.Parallel()
	ctx, n := t.Context(), tarntest.Start(t)
	must(n.Client.NewTransactor(ctx, "a"))
	conn := must(wire.Dial(n.Address, wire.DialTCP))
	defer func() { _ = conn.Close() }()
	api := pb.NewTarnClient(conn)
	cluster := must(api.Ping(ctx, new(pb.PingRequest)))
	shard := &pb.ShardRef{Cluster: cluster.Cluster, Shard: cluster.GroupShard}
	expectForgotten := func(lost *pb.Transaction) {
		t.Helper()
		responses := must(api.EndTransaction(ctx, &pb.EndTransactionRequest{Shard: shard, Transaction: lost}))
		var outcome pb.Outcome
		for outcome == pb.Outcome_OUTCOME_UNSPECIFIED {
			outcome = must(responses.Recv()).Outcome
		}
		if outcome != pb.Outcome_OUTCOME_FORGOTTEN {
			t.Errorf("epoch %d: %v", lost.Epoch, outcome)
		}
	}
	expectForgotten(pb.TransactionOf(batch.Txn{Owner: batch.NamedOwner("a"), Epoch: 1000, Number: 1}))

	// The lost epoch is the higher one if it came from a clock that was ahead.
	ahead := pb.TransactionOf(batch.Txn{Owner: batch.NamedOwner("a"), Epoch: 1 << 60, Number: 1})
	expectForgotten(ahead)
	must(api.LookupFloor(ctx, &pb.LookupFloorRequest{Shard: shard, Transaction: ahead}))
	expectForgotten(ahead)
}
