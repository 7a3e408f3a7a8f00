package stream

import (
	"cmp"
	"context"
	"errors"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/evolve"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/auth"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/cluster"
	"github.com/tarnstore/tarn/rpc/pb"
)

// LookupDataset implements the Tarn service. While the catalog has no leader it answers
// from this node's copy, so that shards with a quorum stay usable.
func (s *Service) LookupDataset(ctx context.Context, request *pb.LookupDatasetRequest) (*pb.Dataset, error) {
	if request.Cluster != 0 {
		if err := s.cluster.CheckID(request.Cluster); err != nil {
			return nil, err
		}
	}
	state, syncErr := s.cluster.Sync(ctx)
	if errors.Is(syncErr, cluster.ErrCopyStopped) {
		return nil, syncErr
	} else if syncErr != nil {
		state = s.cluster.Latest(ctx)
	}
	rights, err := auth.RightsIn(ctx, state)
	if err != nil {
		return nil, cmp.Or(syncErr, err)
	}
	dataset, err := find(rights, state, request)
	if err != nil {
		return nil, cmp.Or(syncErr, err)
	}
	id := dataset.SchemaID
	if request.SchemaId != nil {
		id = *request.SchemaId
	}
	schema, err := dataset.SchemaAt(id)
	if err != nil {
		return nil, cmp.Or[error](syncErr, pb.Refuse(pb.Code_CODE_INVALID, "%v", err))
	}
	reply, err := s.describe(dataset, id, schema)
	if readOnly := rights.NeedOn(catalog.Editor, dataset); err == nil && readOnly != nil {
		reply.ReadOnly = pb.ErrorOf(readOnly)
	}
	return reply, err
}

func find(rights auth.Rights, state *catalog.State, request *pb.LookupDatasetRequest) (*catalog.Dataset, error) {
	switch dataset := state.Datasets[catalog.DatasetID(request.Id)]; {
	case request.Id == 0:
		return rights.View().Dataset(catalog.ParseName(request.Name))
	case rights.User != nil && rights.NeedOn(catalog.Viewer, dataset) != nil:
		return nil, rights.NeedOn(catalog.Viewer, dataset)
	case dataset == nil:
		return nil, pb.Refuse(pb.Code_CODE_NOT_FOUND, "the stream or table was dropped")
	case dataset.Revision < request.Revision:
		return nil, pb.Refuse(pb.Code_CODE_UNAVAILABLE, "this node does not know revision %d of the dataset", request.Revision)
	default:
		return dataset, nil
	}
}

func (s *Service) describe(dataset *catalog.Dataset, schemaID uint32, columns *row.Schema) (*pb.Dataset, error) {
	current, fields := dataset.Schema.Fields(), columns.Fields()
	positions := func(among ...int) (list []uint32) {
		for _, column := range evolve.Positions(current, fields, among) {
			if column >= 0 {
				list = append(list, uint32(column))
			}
		}
		return list
	}
	schema, err := columns.MarshalJSON()
	if err != nil {
		return nil, pb.Refuse(pb.Code_CODE_INTERNAL, "%v", err)
	}
	linger, batchBytes := dataset.Options.Batching()
	reply := &pb.Dataset{
		Cluster: s.cluster.Network.Cluster, Id: uint64(dataset.ID), Name: dataset.FullName(), Revision: dataset.Revision,
		SchemaId: schemaID, Schema: string(schema), AvroSchema: columns.Avro(), GroupShard: uint64(catalog.GroupShard),
		LingerMicros: linger.Microseconds(), BatchBytes: uint32(batchBytes), Compress: dataset.Options.Compression == catalog.Zstd,
		MetadataFrom: map[uint32]string{}, AddColumns: dataset.Options.AddColumns, KafkaFormat: dataset.Options.RecordFormat(),
	}
	for id, path := range dataset.Metadata {
		reply.MetadataFrom[uint32(id)] = path
	}
	for _, name := range dataset.Options.Key {
		column, _ := dataset.Schema.Index(name)
		reply.Key = append(reply.Key, positions(column)...)
	}
	if dataset.Table != nil {
		t, layout, err := dataset.Compile()
		if err != nil {
			return nil, pb.Refuse(pb.Code_CODE_INTERNAL, "%v", err)
		}
		reply.Key = positions(layout.Primary...)
		reply.Table = &pb.Table{Partition: positions(layout.Partition...), BucketKey: positions(layout.Hashed...), Homes: uint32(layout.Homes), Dynamic: layout.Dynamic}
		reply.Table.MergeEngine, reply.Table.Sequence = t.Engine.Kind().String(), positions(t.Engine.Sequence()...)
		if reply.Table.ChangelogProducer = t.Producer.String(); t.Engine.OpColumn() >= 0 {
			if at := positions(t.Engine.OpColumn()); len(at) > 0 {
				reply.Table.OpColumn = &at[0]
			}
		}
	}
	for _, shard := range dataset.Shards {
		leader := s.cluster.Network.Book.Lookup(s.cluster.Host.LeaderOf(shard))
		reply.Partitions = append(reply.Partitions, &pb.Partition{Shard: uint64(shard), Leader: leader})
	}
	return reply, nil
}

// LookupProducer implements the Tarn service.
func (s *Service) LookupProducer(ctx context.Context, request *pb.LookupProducerRequest) (*pb.LookupProducerResponse, error) {
	p, err := s.Producer(ctx, request)
	if err != nil {
		return nil, err
	}
	return &pb.LookupProducerResponse{NextSequence: p.Next(), Digest: p.Digest(), Spread: uint32(p.Spread), SchemaId: p.Schema}, nil
}

// Producer returns what a shard remembers of a writer. Its error is for the client.
func (s *Service) Producer(ctx context.Context, request *pb.LookupProducerRequest) (p log.Producer, _ error) {
	if len(request.Producer) != len(batch.ProducerID{}) {
		return p, pb.Refuse(pb.Code_CODE_INVALID, "a producer's ID has 16 bytes, not %d", len(request.Producer))
	}
	leader, _, err := s.Open(request.Shard)
	if err != nil {
		return p, err
	}
	if p, err = leader.Producer(ctx, batch.ProducerID(request.Producer)); err != nil {
		return p, s.cluster.Redirect(leader.Shard().ID())
	}
	return p, nil
}
