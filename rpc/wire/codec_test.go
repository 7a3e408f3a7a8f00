package wire

import (
	"testing"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/tarnstore/tarn/rpc/pb"
)

// Whatever the bytes, the codec and the protobuf library agree, in both directions.
func FuzzCodec(f *testing.F) {
	seed, _ := proto.Marshal(&pb.ProduceRequest{Shard: &pb.ShardRef{Shard: 3}, Expired: true, Batch: []byte("rows")})
	f.Add(seed)
	f.Add(append(seed, seed...))
	f.Add(append(seed, 15<<3|2, 0))
	f.Add(append(seed, 3<<3, 0))
	f.Add(seed[:len(seed)-1])
	f.Fuzz(func(t *testing.T, encoded []byte) {
		var ours, theirs, again pb.ProduceRequest
		ourErr := codec{}.Unmarshal(mem.BufferSlice{mem.SliceBuffer(encoded)}, &ours)
		if theirErr := proto.Unmarshal(encoded, &theirs); (ourErr == nil) != (theirErr == nil) {
			t.Fatalf("ours: %v; theirs: %v", ourErr, theirErr)
		} else if ourErr != nil {
			return
		}
		data, err := codec{}.Marshal(&ours)
		if err != nil || proto.Unmarshal(data.Materialize(), &again) != nil || !proto.Equal(&ours, &theirs) || !proto.Equal(&again, &theirs) {
			t.Fatalf("%v, %v and %v differ (%v)", &ours, &theirs, &again, err)
		}
	})
}

func TestALentFieldIsReturnedOnceAndOnlyWhenGRPCIsDoneWithIt(t *testing.T) {
	returned, sent := 0, &pb.SubscribeResponse{Cursor: 1, Batches: make([]byte, 1<<20)}
	data, err := codec{}.Marshal(Lent{sent, func() { returned++ }})
	var got pb.SubscribeResponse
	if err != nil || (codec{}).Unmarshal(data, &got) != nil || !proto.Equal(&got, sent) || returned != 0 {
		t.Fatalf("%v; returned %d times", err, returned)
	}
	if data.Free(); returned != 1 {
		t.Fatalf("returned %d times", returned)
	}
}
