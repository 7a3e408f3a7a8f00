package node_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"testing"
	"time"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/direct"
	"github.com/tarnstore/tarn/rpc/pb"
)

func (c plainClient) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c plainClient) groupShard() *pb.ShardRef {
	return &pb.ShardRef{Cluster: c.stream.Cluster, Shard: c.stream.GroupShard}
}

func lastOf[T any](call interface{ Recv() (*T, error) }, err error) (last *T, _ error) {
	for err == nil {
		var response *T
		if response, err = call.Recv(); err == nil {
			last = response
		} else if err == io.EOF {
			return last, nil
		}
	}
	return nil, err
}

// openName returns the epoch's transactions, by number.
func (c plainClient) openName(timeout time.Duration) func(number uint64) batch.Txn {
	c.Helper()
	response, err := lastOf(c.OpenTransactor(c.Context(), &pb.OpenTransactorRequest{Shard: c.groupShard(), Name: "a", TimeoutMicros: timeout.Microseconds()}))
	c.must(err)
	first, err := response.First.Txn()
	c.must(err)
	return func(number uint64) batch.Txn {
		return batch.Txn{Owner: first.Owner, Epoch: first.Epoch, Number: number}
	}
}

func (c plainClient) send(request *pb.ProduceRequest) pb.Code {
	ctx, cancel := context.WithCancel(c.Context())
	defer cancel()
	call, err := c.Produce(ctx)
	c.must(err)
	request.Shard = c.shard
	_ = call.Send(request) // Recv gives the reason
	_, err = call.Recv()
	return pb.ErrorOf(err).GetCode()
}

func (c plainClient) stage(t batch.Txn, letter string, want pb.Code) {
	c.Helper()
	if got := c.send(&pb.ProduceRequest{Transaction: pb.TransactionOf(t), Batch: makeBatch([]byte("\x02"+letter), false, nil)}); got != want {
		c.Fatalf("staging %s gives %v, want %v", letter, got, want)
	}
}

func (c plainClient) end(t batch.Txn, commit bool, want pb.Outcome) {
	c.Helper()
	response, err := lastOf(c.EndTransaction(c.Context(), &pb.EndTransactionRequest{
		Shard: c.groupShard(), Transaction: pb.TransactionOf(t), Commit: commit, Shards: []uint64{c.shard.Shard},
	}))
	if err != nil || response.Outcome != want {
		c.Fatalf("ending transaction %d gives %v, %v; want %v", t.Number, response, err, want)
	}
}

func (c plainClient) expectRows(sql, want string) {
	c.Helper()
	results, err := c.node.Client.Exec(c.Context(), sql)
	c.must(err)
	got := ""
	for _, r := range results[len(results)-1].Rows {
		got += fmt.Sprint(r.Values())
	}
	if got != want {
		c.Fatalf("%s gives %s, want %s", sql, got, want)
	}
}

const taken = pb.Code_CODE_UNSPECIFIED

func TestAHeldBackWriteOrCommitNeverEndsUpInTheNextTransaction(t *testing.T) {
	c := startPlain(t)
	txn := c.openName(time.Minute)
	c.stage(txn(1), "a", taken)
	c.end(txn(1), false, pb.Outcome_OUTCOME_ABORTED)
	c.stage(txn(2), "b", taken)
	c.stage(txn(1), "c", pb.Code_CODE_FENCED)
	c.end(txn(1), true, pb.Outcome_OUTCOME_ABORTED)
	c.expectRows("SELECT text FROM s", "")
	c.end(txn(2), true, pb.Outcome_OUTCOME_COMMITTED)

	// The abort of this one never arrives, and its write comes after the next one's.
	c.stage(txn(4), "d", taken)
	c.stage(txn(3), "e", taken)
	c.end(txn(2), true, pb.Outcome_OUTCOME_COMMITTED)
	c.end(txn(2), false, pb.Outcome_OUTCOME_COMMITTED)
	c.expectRows("SELECT text FROM s", "[b]")
	c.end(txn(4), true, pb.Outcome_OUTCOME_COMMITTED)
	c.end(txn(3), true, pb.Outcome_OUTCOME_FORGOTTEN)

	c.stage(txn(5), "f", taken)
	next := c.openName(time.Minute)
	c.stage(next(5), "g", taken)
	c.end(txn(4), true, pb.Outcome_OUTCOME_COMMITTED)
	c.end(txn(5), true, pb.Outcome_OUTCOME_ABORTED)
	c.end(next(5), true, pb.Outcome_OUTCOME_COMMITTED)
	c.expectRows("SELECT text FROM s", "[b][d][g]")
}

func TestAnAbandonedTransactionExpiresAndIsSweptFromItsShards(t *testing.T) {
	c := startPlain(t)
	txn := c.openName(time.Millisecond)
	request := &pb.ProduceRequest{Transaction: pb.TransactionOf(txn(1)), Batch: makeBatch(goodRow, false, nil)}
	for deadline := time.Now().Add(time.Minute); c.send(request) != pb.Code_CODE_FENCED; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it was never swept")
		}
	}
	c.end(txn(1), true, pb.Outcome_OUTCOME_ABORTED)
	c.end(txn(2), true, pb.Outcome_OUTCOME_COMMITTED)
	c.expectRows("SELECT count(*) FROM s", "[0]")
}

func TestMalformedTransactionsAreRefused(t *testing.T) {
	c := startPlain(t)
	txn, good := c.openName(time.Minute), makeBatch(goodRow, false, nil)
	for name, request := range map[string]*pb.ProduceRequest{
		"the releaser's ID":   {Batch: makeBatch(goodRow, false, func(h *batch.Header) { h.Producer = batch.Releaser })},
		"a short owner":       {Batch: good, Transaction: &pb.Transaction{Owner: []byte("x"), Number: 1}},
		"the number 0":        {Batch: good, Transaction: pb.TransactionOf(txn(0))},
		"a huge number":       {Batch: good, Transaction: pb.TransactionOf(txn(math.MaxUint64))},
		"immediate, of none":  {Batch: good, Immediate: true},
		"a row that is wrong": {Batch: makeBatch([]byte("\x7fx"), false, nil), Transaction: pb.TransactionOf(txn(1))},
	} {
		if code := c.send(request); code != pb.Code_CODE_INVALID {
			t.Errorf("%s: %v", name, code)
		}
	}
	for name, request := range map[string]*pb.EndTransactionRequest{
		"a job's":         {Transaction: pb.TransactionOf(batch.Txn{Owner: batch.JobOwner(1), Number: 1})},
		"no such shard":   {Transaction: pb.TransactionOf(txn(1)), Shards: []uint64{1 << 40}},
		"a system shard":  {Transaction: pb.TransactionOf(txn(1)), Shards: []uint64{c.stream.GroupShard}},
		"an empty holder": {Transaction: pb.TransactionOf(txn(1)), Positions: []*pb.GroupPosition{{}}},
	} {
		request.Shard, request.Commit = c.groupShard(), true
		if _, err := lastOf(c.EndTransaction(t.Context(), request)); pb.ErrorOf(err).GetCode() != pb.Code_CODE_INVALID {
			t.Errorf("%s: %v", name, err)
		}
	}
	c.end(txn(1), true, pb.Outcome_OUTCOME_COMMITTED)
}

// sinkTo writes rows of (k INT, n INT) as a job does.
func (c plainClient) sinkTo(name string, first batch.Txn, immediate bool) (write func(k, n int) error, sink direct.Sink) {
	described, err := c.LookupDataset(c.Context(), &pb.LookupDatasetRequest{Name: name})
	c.must(err)
	s, err := c.node.Client.Dataset(c.Context(), name)
	c.must(err)
	sink, err = direct.Of(c.node.Client).NewSink(c.Context(), direct.Writing{Dataset: described.Id, Schema: described.SchemaId, First: first, Immediate: immediate})
	c.must(err)
	c.Cleanup(sink.Close)
	return func(k, n int) error {
		var encoded []byte
		if described.Table != nil {
			encoded = []byte{0}
		}
		encoded, err := s.Schema.Append(encoded, []any{k, n})
		c.must(err)
		return sink.Write(c.Context(), encoded, []int{len(encoded)})
	}, sink
}

func (c plainClient) settle(shards []uint64, t batch.Txn, commit bool) (rejected int64) {
	c.Helper()
	for _, shard := range shards {
		rows, err := direct.Of(c.node.Client).Settle(c.Context(), shard, t, commit)
		c.must(err)
		rejected += rows
	}
	return rejected
}

func jobTxn(epoch, number uint64) batch.Txn {
	return batch.Txn{Owner: batch.JobOwner(1 << 40), Epoch: epoch, Number: number}
}

const summed = "CREATE TABLE t (k INT PRIMARY KEY, n INT) WITH ('bucket' = '2', 'merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum')"

func TestStagedRowsOutlastAChangeOfSchemaAndGoWithADroppedDataset(t *testing.T) {
	c := startPlain(t)
	c.expectRows(summed+"; CREATE STREAM e (k INT, n INT) WITH ('partitions' = '1'); SELECT * FROM t", "")
	for name, kind := range map[string]string{"t": "TABLE", "e": "STREAM"} {
		write, sink := c.sinkTo(name, jobTxn(1, 1), false)
		var shards [2][]uint64
		for i := range shards {
			c.must(write(1, 10+i))
			var err error
			shards[i], err = sink.Cut()(t.Context())
			c.must(err)
		}
		c.expectRows(fmt.Sprintf("ALTER %s %s ADD COLUMN note STRING; ARCHIVE %[2]s; SELECT * FROM %[2]s", kind, name), "")
		c.settle(shards[0], jobTxn(1, 1), true)
		c.expectRows("SELECT * FROM "+name, "[1 10 <nil>]")
		c.expectRows(fmt.Sprintf("ARCHIVE %s; DROP %s %[1]s; SELECT 1", name, kind), "[1]")
		c.settle(shards[1], jobTxn(1, 2), true)
	}
}

func TestImmediateRowsShowAtOnceAndAreRejectedOrFencedOneByOne(t *testing.T) {
	c := startPlain(t)
	c.expectRows(summed+"; SELECT * FROM t", "")
	write, sink := c.sinkTo("t", jobTxn(1, 1), true)
	for _, n := range []int{math.MaxInt32, 1, -7} {
		c.must(write(1, n))
	}
	shards, err := sink.Cut()(t.Context())
	c.must(err)
	c.expectRows("SELECT n FROM t", "[2147483640]")
	var rows []string
	c.must(direct.Of(c.node.Client).Rejects(t.Context(), shards[0], nil, func(r *pb.Reject) error { rows = append(rows, r.Row); return nil }))
	if rejected := c.settle(shards, jobTxn(1, 1), true); rejected != 1 || fmt.Sprint(rows) != `[{"_op":"+I","k":1,"n":1}]` {
		t.Fatalf("%d rejects: %v", rejected, rows)
	}
	c.settle(shards, jobTxn(2, 0), false)
	c.must(write(1, 1))
	if _, err := sink.Cut()(t.Context()); !errors.Is(err, client.ErrFenced) || !errors.Is(write(1, 1), client.ErrFenced) {
		t.Fatal(err)
	}
}
