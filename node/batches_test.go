package node_test

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/node/tarntest"
	"github.com/tarnstore/tarn/rpc/pb"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// plainClient is gRPC as any language has it, without the SDK or its codec.
type plainClient struct {
	*testing.T
	pb.TarnClient
	node   *tarntest.Node
	stream *pb.Dataset
	shard  *pb.ShardRef
}

func startPlain(t *testing.T) plainClient {
	t.Parallel()
	// A plain client does not wait out elections, so the SDK first reaches the leaders of both shards.
	n := tarntest.Start(t, "CREATE STREAM s (text STRING NOT NULL); SELECT * FROM s; SHOW GROUPS")
	channel, err := grpc.NewClient(n.Address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = channel.Close() })
	c := plainClient{T: t, node: n, TarnClient: pb.NewTarnClient(channel)}
	if c.stream, err = c.LookupDataset(t.Context(), &pb.LookupDatasetRequest{Name: "s"}); err != nil {
		t.Fatal(err)
	}
	c.shard = &pb.ShardRef{Cluster: c.stream.Cluster, Shard: c.stream.Partitions[0].Shard}
	return c
}

func (c plainClient) produce(shard *pb.ShardRef, data []byte) (*pb.ProduceResponse, error) {
	ctx, cancel := context.WithCancel(c.Context())
	defer cancel()
	call, err := c.Produce(ctx)
	if err != nil {
		return nil, err
	}
	_ = call.Send(&pb.ProduceRequest{Shard: shard, Batch: data}) // Recv gives the reason
	return call.Recv()
}

func makeBatch(rows []byte, compress bool, edit func(*batch.Header)) []byte {
	data, h := append(make([]byte, batch.HeaderSize), rows...), batch.Header{Count: 1, RawSize: uint32(len(rows))}
	if compress {
		data, h.Codec = batch.Compress(data)
	}
	if edit != nil {
		edit(&h)
	}
	batch.Stamp(data, h)
	return data
}

var goodRow = []byte("\x04hi")

func TestBadBatchesAreRefusedAndNeverEnterTheLog(t *testing.T) {
	c := startPlain(t)
	flipped := makeBatch(goodRow, false, nil)
	flipped[len(flipped)-1] ^= 1
	for want, data := range map[string][]byte{
		"shorter than":        nil,
		"checksum":            flipped,
		"format version 255":  bytes.Repeat([]byte{255}, 100),
		"has schema 7":        makeBatch(goodRow, false, func(h *batch.Header) { h.Schema = 7 }),
		"row 2":               makeBatch(goodRow, false, func(h *batch.Header) { h.Count = 2 }),
		"UTF-8":               makeBatch([]byte("\x02\xff"), false, nil),
		`"text"`:              makeBatch([]byte("\xfe\xff\xff\xff\xff\xff\xff\xff\x7f"), false, nil),
		"16 MiB":              makeBatch(make([]byte, batch.SizeMax+1), false, nil),
		"also once decomp":    makeBatch(make([]byte, 4*batch.SizeMax), true, nil),
		"does not decompress": makeBatch(make([]byte, 4*batch.SizeMax), true, func(h *batch.Header) { h.RawSize = 9 }),
		"does not remember":   makeBatch(goodRow, false, func(h *batch.Header) { h.Producer[0], h.Sequence = 1, 5 }),
	} {
		if _, err := c.produce(c.shard, data); !pb.ErrorOf(err).GetNoEffect() || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	if _, err := c.produce(c.shard, make([]byte, 2*batch.SizeMax)); status.Code(err) != codes.ResourceExhausted {
		t.Errorf("an oversized message: %v", err)
	}
	for _, shard := range []*pb.ShardRef{nil, {Cluster: c.shard.Cluster, Shard: 1}, {Cluster: c.shard.Cluster, Shard: 2}, {Cluster: 2, Shard: c.shard.Shard}} {
		if _, err := c.produce(shard, makeBatch(goodRow, false, nil)); !pb.ErrorOf(err).GetNoEffect() {
			t.Errorf("shard %v: %v", shard, err)
		}
	}
	// Without a producer's ID nothing is deduplicated.
	for want := range int64(2) {
		if ack, err := c.produce(c.shard, makeBatch(goodRow, false, nil)); err != nil || ack.Offset != want {
			t.Fatalf("a good batch: %v, %v", ack, err)
		}
	}
}

func TestEmptyAndOddRequestsAreRefused(t *testing.T) {
	c, ctx := startPlain(t), t.Context()
	groups := &pb.ShardRef{Cluster: c.stream.Cluster, Shard: c.stream.GroupShard}
	refused := func(_ any, err error) {
		t.Helper()
		if !pb.ErrorOf(err).GetNoEffect() {
			t.Errorf("got %v", err)
		}
	}
	refused(c.LookupDataset(ctx, &pb.LookupDatasetRequest{}))
	refused(c.LookupOffsets(ctx, &pb.LookupOffsetsRequest{}))
	refused(c.LookupProducer(ctx, &pb.LookupProducerRequest{Shard: c.shard}))
	refused(c.SyncGroup(ctx, &pb.SyncGroupRequest{Group: "g", Member: 1}))
	refused(c.SyncGroup(ctx, &pb.SyncGroupRequest{Shard: c.shard, Stream: c.stream.Id, Group: "g", Member: 1}))
	refused(c.SyncGroup(ctx, &pb.SyncGroupRequest{Shard: groups, Stream: c.stream.Id, Group: "g", Member: 1, Leases: []*pb.Lease{{Partition: 9}}}))

	call, err := c.Subscribe(ctx)
	if err == nil {
		err = call.Send(&pb.SubscribeRequest{Open: []*pb.Cursor{{}, {Shard: c.shard, Offset: -1}, {Shard: c.shard, Offset: 1}}})
	}
	for _, want := range []pb.Code{pb.Code_CODE_INVALID, pb.Code_CODE_OUT_OF_RANGE, pb.Code_CODE_OUT_OF_RANGE} {
		if response, recvErr := call.Recv(); err != nil || response.GetError().GetCode() != want {
			t.Fatalf("want %v, got %v, %v, %v", want, response, err, recvErr)
		}
	}
}

func TestAnIdleProducerThatWasForgottenCarriesOn(t *testing.T) {
	c, ctx := startPlain(t), t.Context()
	producer, err := c.node.Client.NewProducer(ctx, "s")
	if err == nil {
		_, err = producer.WriteSync(ctx, []any{"before"})
	}
	call, callErr := c.Produce(ctx)
	if err := errors.Join(err, callErr); err != nil {
		t.Fatal(err)
	}
	const crowd = 8200
	go func() {
		for n := range crowd {
			data := makeBatch(goodRow, false, func(h *batch.Header) { h.Producer = batch.ProducerID{1, byte(n), byte(n >> 8)} })
			_ = call.Send(&pb.ProduceRequest{Shard: c.shard, Batch: data}) // Recv gives the reason
		}
	}()
	for range crowd {
		if _, err := call.Recv(); err != nil {
			t.Fatal(err)
		}
	}
	if results, err := producer.WriteSync(ctx, []any{"after"}); err != nil || results[0].Offset != crowd+1 {
		t.Fatalf("%+v, %v", results, err)
	}
}

func TestRoomForLargeBatchesIsGrantedInTurn(t *testing.T) {
	c := startPlain(t)
	var calls []pb.Tarn_ProduceClient
	granted := make(chan int, 3)
	for i := range 3 {
		call, err := c.Produce(t.Context())
		if err == nil {
			err = call.Send(&pb.ProduceRequest{ReserveBytes: batch.SizeMax})
		}
		if calls = append(calls, call); err != nil {
			t.Fatal(err)
		}
		go func() {
			if response, _ := call.Recv(); response.GetGranted() {
				granted <- i
			}
		}()
	}
	first, _ := <-granted, <-granted
	if _, err := c.produce(c.shard, makeBatch(goodRow, false, nil)); err != nil || len(granted) > 0 {
		t.Fatalf("a small batch gave %v, with %d grants too many", err, len(granted))
	}
	if err := calls[first].Send(&pb.ProduceRequest{Shard: c.shard, Batch: makeBatch(goodRow, false, nil)}); err != nil {
		t.Fatal(err)
	}
	<-granted
}
