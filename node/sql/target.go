package sql

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnstore/tarn/archive"
	"github.com/tarnstore/tarn/bucket/key"
	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/sql/local"
	"github.com/tarnstore/tarn/node/sql/query"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/direct"
	"github.com/tarnstore/tarn/rpc/pb"
	"github.com/tarnstore/tarn/rpc/wire"
)

const (
	// shardsAtOnce bounds what one statement has running, and what its scans have in flight.
	shardsAtOnce  = 8
	progressEvery = 250 * time.Millisecond
)

// target is a planned statement, and the dataset that it reads or edits.
type target struct {
	*catalog.Dataset // nil for a SELECT without FROM
	table            *spec.Table
	layout           *key.Layout      // nil, like table, for a stream
	version          *archive.Version // nil for the current rows
	plan             *query.Plan
	pos              syntax.Pos
	statement        *pb.Statement
}

// aim plans a statement with its text and position, over a dataset of some kind if name is not nil.
func (x *execution) aim(name *syntax.Name, asOf *syntax.AsOf, kind string, pos syntax.Pos, text string, plan func(query.Source) (*query.Plan, error)) (t *target, err error) {
	t = &target{pos: pos, statement: &pb.Statement{Sql: text, TimeMicros: x.now.UnixMicro()}}
	var source query.Source
	if name != nil {
		if t.Dataset, err = x.source(*name, kind); err == nil && asOf != nil {
			err = x.aimAtVersion(t, asOf)
		}
		if err == nil && t.Table != nil {
			t.table, t.layout, err = t.Compile()
		}
		if err != nil {
			return nil, err
		}
		source, t.statement.SchemaId = local.Source(&t.Definition, t.layout), t.SchemaID
	}
	t.plan, err = plan(source)
	return t, err
}

// aimAtVersion turns a target to a dataset as it was. Its shards are then only positions.
func (x *execution) aimAtVersion(t *target, asOf *syntax.AsOf) error {
	held, err := x.hold(t.Dataset, asOf)
	if err == nil {
		t.Dataset, t.version = &catalog.Dataset{Definition: *held.Definition, Shards: make([]raft.ShardID, held.Shards())}, held.Version
	}
	return err
}

// positions returns those of the shards that can hold a wanted row.
func (t *target) positions() (positions []int) {
	if t.Dataset == nil {
		return nil
	} else if t.layout != nil {
		return t.layout.Buckets(t.plan.Ranges, len(t.Shards))
	}
	from, to, _ := local.Bounds(t.plan, t.Schema, local.PartitionColumn)
	for partition := max(from, 0); partition < min(to, int64(len(t.Shards))); partition++ {
		positions = append(positions, int(partition))
	}
	return positions
}

func (t *target) shards() (shards []raft.ShardID) {
	for _, position := range t.positions() {
		shards = append(shards, t.Shards[position])
	}
	return shards
}

// placed moves an error that a shard found in the statement to its place in the whole text.
func (t *target) placed(err error) error {
	if sent := pb.ErrorOf(err); sent != nil && sent.Position != nil {
		return at(t.pos+syntax.Pos(*sent.Position), err)
	}
	return err
}

func (x *execution) leaders() (direct.Shards, error) {
	c, err := x.connect(x.ctx)
	if err != nil {
		return nil, fromClient(err, false)
	}
	return direct.Of(c), nil
}

// work is one shard's part of a statement.
type work struct {
	ctx   context.Context
	shard *pb.ShardRef
}

// onEach runs do for some shards, a few at a time, and meanwhile shows the client progress. The
// calls that do makes have their own timeout.
func (x *execution) onEach(shards []raft.ShardID, do func(direct.Shards, work) error) error {
	leaders, err := x.leaders()
	if err != nil {
		return err
	}
	calls, ctx := errgroup.WithContext(x.ctx)
	calls.SetLimit(shardsAtOnce)
	return wire.Reporting(x.flush, func() error {
		for _, shard := range shards {
			calls.Go(func() error { return do(leaders, work{ctx, &pb.ShardRef{Shard: uint64(shard)}}) })
		}
		return fromShard(calls.Wait())
	})
}
