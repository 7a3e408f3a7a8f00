package local

import (
	"context"
	"errors"

	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/bucket/merge"
	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/node/sql/query"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/node/stream"
	"github.com/tarnstore/tarn/rpc/pb"
	"github.com/tarnstore/tarn/rpc/wire"
)

const editIDBytes = 16

// EditKind refuses a statement that the table cannot carry out.
func EditKind(statement syntax.Statement, t *spec.Table) (kind bucket.EditKind, err error) {
	switch statement.(type) {
	case *syntax.Update:
		kind = bucket.Update
	case *syntax.Delete:
		kind = bucket.Delete
	case *syntax.DropPartition:
		return bucket.Purge, nil
	default:
		return 0, errors.New("an edit is an UPDATE, a DELETE or a DROP PARTITION")
	}
	if t.Engine.Kind() == merge.FirstRow {
		err = errors.New("a first-row table keeps each key's first row for good, so it takes no UPDATE or DELETE")
	}
	return kind, err
}

// Edit implements the Tarn service.
func (r *Runner) Edit(request *pb.EditRequest, call pb.Tarn_EditServer) error {
	ctx := call.Context()
	b, served, err := r.Shards.Bucket(ctx, request.Shard)
	if err != nil {
		return err
	} else if len(request.Id) != editIDBytes {
		return pb.Refuse(pb.Code_CODE_INVALID, "an edit's ID has %d bytes, not %d", editIDBytes, len(request.Id))
	} else if err := r.Shards.Admit(ctx, served.Shard, 0); err != nil {
		return err
	}
	statement, plan, err := r.prepareEdit(ctx, request.Statement, served)
	if err != nil {
		return err
	}
	kind, err := EditKind(statement, served.Bucket.Table)
	if err != nil {
		return mistake(err)
	}
	rows := plan.NewLocal()
	edit := &bucket.Edit{
		Kind: kind, ID: request.Id, Started: log.Micros(request.Statement.TimeMicros), Schema: served.SchemaID, Match: rows.Edit,
		Filter: &bucket.Filter{Selection: served.Bucket.Layout.Select(plan.Ranges, kind == bucket.Update), Partition: rows.MayMatchPartition},
	}
	var changed int64
	err = wire.WithProgress(call, func() (err error) {
		if request.Rehearse {
			return b.Rehearse(ctx, edit)
		}
		changed, err = b.Edit(ctx, edit)
		return err
	})
	if _, refused := errors.AsType[*bucket.RowError](err); refused {
		return mistake(err)
	} else if err != nil {
		return r.Shards.Refusal(ctx, served, err)
	}
	return call.Send(&pb.Progress{Rows: changed})
}

func (r *Runner) prepareEdit(ctx context.Context, s *pb.Statement, served *stream.Served) (syntax.Statement, *query.Plan, error) {
	if s.GetSchemaId() == served.SchemaID {
		return prepare(s, served, served.Schema, served.Bucket.Layout)
	}
	past, err := served.Lineage.At(s.GetSchemaId())
	if err != nil {
		return nil, nil, r.Shards.Refusal(ctx, served, err)
	}
	schema, err := namedAs(served, past)
	if err != nil {
		return nil, nil, overtaken(served, err)
	}
	statement, plan, err := prepare(s, served, schema, served.Bucket.Layout)
	if err != nil {
		return nil, nil, overtaken(served, err)
	}
	return statement, plan, nil
}
