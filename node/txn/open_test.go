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
	defer conn.Close()
	api := pb.NewTarnClient(conn)
	cluster := must(api.Ping(ctx, new(pb.PingRequest)))
	responses := must(api.EndTransaction(ctx, &pb.EndTransactionRequest{
		Shard:       &pb.ShardRef{Cluster: cluster.Cluster, Shard: cluster.GroupShard},
		Transaction: pb.TransactionOf(batch.Txn{Owner: batch.NamedOwner("a"), Epoch: 1000, Number: 1}),
	}))
	var outcome pb.Outcome
	for outcome == pb.Outcome_OUTCOME_UNSPECIFIED {
		outcome = must(responses.Recv()).Outcome
	}
	if outcome != pb.Outcome_OUTCOME_FORGOTTEN {
		t.Fatal(outcome)
	}
}
