package stream

import (
	"cmp"
	"context"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/rpc/pb"
)

// LookupStream implements the Tarn service. While the catalog has no leader it answers
// from this node's copy, so that shards with a quorum stay usable.
func (s *Service) LookupStream(ctx context.Context, request *pb.LookupStreamRequest) (*pb.Stream, error) {
	if request.Cluster != 0 {
		if err := s.cluster.CheckID(request.Cluster); err != nil {
			return nil, err
		}
	}
	state, syncErr := s.cluster.Sync(ctx)
	if syncErr != nil {
		state = s.cluster.Catalog()
	}
	stream, err := find(state, request)
	if err != nil {
		return nil, cmp.Or(syncErr, err)
	}
	return s.describe(stream)
}

func find(state *catalog.State, request *pb.LookupStreamRequest) (*catalog.Stream, error) {
	switch stream := state.Streams[catalog.StreamID(request.Id)]; {
	case request.Id == 0:
		return state.Stream(catalog.ParseName(request.Name))
	case stream == nil:
		return nil, pb.Refuse(pb.Code_CODE_NOT_FOUND, "the stream was dropped")
	case stream.Revision < request.Revision:
		return nil, pb.Refuse(pb.Code_CODE_UNAVAILABLE, "this node does not know revision %d of the stream", request.Revision)
	default:
		return stream, nil
	}
}

func (s *Service) describe(stream *catalog.Stream) (*pb.Stream, error) {
	schema, err := stream.Schema.MarshalJSON()
	if err != nil {
		return nil, pb.Refuse(pb.Code_CODE_INTERNAL, "%v", err)
	}
	linger, batchBytes := stream.Options.Batching()
	reply := &pb.Stream{
		Cluster: s.cluster.Network.Cluster, Id: uint64(stream.ID), Name: stream.FullName(), Revision: stream.Revision,
		SchemaId: stream.SchemaID, Schema: string(schema), AvroSchema: stream.Schema.Avro(), GroupShard: uint64(catalog.GroupShard),
		LingerMicros: linger.Microseconds(), BatchBytes: uint32(batchBytes), Compress: stream.Options.Compression == catalog.Zstd,
	}
	for _, name := range stream.Options.Key {
		column, _ := stream.Schema.Index(name)
		reply.Key = append(reply.Key, uint32(column))
	}
	for _, shard := range stream.Shards {
		leader := s.cluster.Network.Book.Lookup(s.cluster.Host.LeaderOf(shard))
		reply.Partitions = append(reply.Partitions, &pb.Partition{Shard: uint64(shard), Leader: leader})
	}
	return reply, nil
}
