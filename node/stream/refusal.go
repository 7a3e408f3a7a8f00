package stream

import (
	"context"
	"errors"

	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/evolve"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/placement"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
)

// Refusal turns an error of a shard that changed nothing into one for the client.
func (s *Service) Refusal(ctx context.Context, served *Served, err error) error {
	refused, isRefused := errors.AsType[*bucket.RowError](err)
	grow, isGrow := errors.AsType[*bucket.GrowError](err)
	future, isFuture := errors.AsType[*evolve.FutureError](err)
	switch {
	case err == nil:
		return nil
	case isRefused:
		e := pb.Refuse(pb.Code_CODE_ROW_REFUSED, "table %s refuses %v", served.FullName(), err)
		e.Row = uint32(refused.Row)
		return e
	case isGrow:
		return s.grow(ctx, served, grow.Buckets)
	case isFuture:
		return s.ahead(ctx, served, future.ID)
	case errors.Is(err, bucket.ErrElsewhere):
		return pb.Refuse(pb.Code_CODE_KEYS_ELSEWHERE, "%v", err)
	case errors.Is(err, bucket.ErrResultTooLarge):
		return pb.Refuse(pb.Code_CODE_RESULT_TOO_LARGE, "%v", err)
	case errors.Is(err, raft.ErrFenced):
		return pb.Refuse(pb.Code_CODE_FENCED, "%v", err)
	case errors.Is(err, batch.ErrTooLarge), errors.Is(err, raft.ErrStagedFull):
		return pb.Refuse(pb.Code_CODE_TOO_LARGE, "%v", err)
	case errors.Is(err, bucket.ErrMalformed):
		return pb.Refuse(pb.Code_CODE_INVALID, "table %s refuses a %v", served.FullName(), err)
	case errors.Is(err, log.ErrUnknownProducer):
		return pb.Refuse(pb.Code_CODE_PRODUCER_EXPIRED, "%v", err)
	case errors.Is(err, log.ErrSequence):
		return pb.Refuse(pb.Code_CODE_OUT_OF_SEQUENCE, "%v", err)
	}
	return s.cluster.Redirect(served.Shard)
}

// ahead answers a request in a schema that the shard has not logged. Unless a current catalog
// lacks it too, the shard soon will have.
func (s *Service) ahead(ctx context.Context, served *Served, schema uint32) error {
	if state, err := s.cluster.Sync(ctx); err == nil {
		if d := state.Datasets[served.ID]; d != nil && d.SchemaID < schema {
			return pb.Refuse(pb.Code_CODE_INVALID, "the request has schema %d, and the latest of %s %s is %d", schema, d.Kind(), d.FullName(), d.SchemaID)
		}
	}
	e := pb.Refuse(pb.Code_CODE_UNAVAILABLE, "a %s of %s has yet to take up schema %d", served.ShardKind(), served.FullName(), schema)
	e.Leader = s.cluster.Address
	return e
}

// grow adds buckets to a dynamic table. It has the client come back, since the home may use
// them only once its own log says that they exist.
func (s *Service) grow(ctx context.Context, served *Served, buckets int) error {
	if buckets > catalog.PartitionsMax {
		return pb.Refuse(pb.Code_CODE_TOO_LARGE, "table %s needs more buckets than the limit of %d; raise 'dynamic-bucket.target-row-num', or set 'dynamic-bucket.max-buckets'",
			served.FullName(), catalog.PartitionsMax)
	}
	_, err := s.cluster.Update(ctx, func(draft *catalog.State) error {
		if old := draft.Datasets[served.ID]; old != nil && old.Options.Partitions < buckets {
			table := *old
			table.Options.Partitions, table.Revision = buckets, old.Revision+1
			placement.New(draft, s.cluster).PutDataset(table)
		}
		return nil
	})
	e := pb.Refuse(pb.Code_CODE_UNAVAILABLE, "table %s is opening a bucket", served.FullName())
	if e.Leader = s.cluster.Address; err != nil {
		e.Message += ", but " + err.Error()
	}
	return e
}
