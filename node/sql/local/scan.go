package local

import (
	"bytes"
	"errors"
	"sync"
	"time"

	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/bucket/key"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/query"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/node/stream"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
)

const (
	responseBytes = 512 << 10
	// A response also ends after this long, so that a selective filter shows progress.
	responseTime   = 250 * time.Millisecond
	clockEveryRows = 256
	// A view keeps old versions of all tables' rows on disk, so a reader that stalls must resume instead.
	stalledViewMax = 5 * time.Minute
)

// scan is one Scan call.
type scan struct {
	*Runner
	call    pb.Tarn_ScanServer
	request *pb.ScanRequest
	served  *stream.Served
	plan    *query.Plan // nil unless it is a query
	schema  *row.Schema // that the plan is for
	layout  *key.Layout // of a table, in that schema
	adapter adapter
	ship    func(dst, encoded []byte, at query.Place) (_ []byte, kept bool, err error)
	left    int64 // rows that are still wanted; negative for all

	rows          []byte // of the next response
	kept, visited int
	since         time.Time
}

// Scan implements the Tarn service.
func (r *Runner) Scan(request *pb.ScanRequest, call pb.Tarn_ScanServer) error {
	leader, served, err := r.Shards.Open(request.Shard)
	if err != nil {
		return err
	}
	s := &scan{Runner: r, call: call, request: request, served: served, left: -1, since: time.Now()}
	if request.GetQuery() != nil {
		if err := s.prepare(request.GetQuery()); err != nil {
			return err
		}
	}
	if served.Bucket == nil && s.plan != nil {
		return s.partition(leader)
	}
	return s.bucket()
}

func (s *scan) prepare(statement *pb.Statement) error {
	past, err := s.served.Lineage.At(statement.SchemaId)
	if err == nil {
		s.layout, err = layoutIn(s.served, past.Fields)
	}
	if err != nil {
		return s.Shards.Refusal(s.call.Context(), s.served, err)
	}
	parsed, plan, err := prepare(statement, s.served, past.Schema, s.layout)
	if err != nil {
		return err
	} else if _, ok := parsed.(*syntax.Select); !ok {
		return pb.Refuse(pb.Code_CODE_INVALID, "Scan takes only a SELECT")
	}
	s.plan, s.schema, s.adapter.target = plan, past.Schema, statement.SchemaId
	s.ship, s.left = plan.NewLocal().Ship, plan.ShardLimit
	return nil
}

// schemaAt returns the schema of a stream's batch, which may be later than the scan's start.
func (s *scan) schemaAt(id uint32) (*row.Schema, error) {
	if id > s.served.SchemaID {
		_, served, err := s.Shards.Open(s.request.Shard)
		if err != nil {
			return nil, err
		}
		s.served = served
	}
	past, err := s.served.Lineage.At(id)
	if err != nil {
		return nil, err
	}
	return past.Schema, nil
}

// take reports whether the response has room for more. A nil row only takes time.
func (s *scan) take(schema uint32, encoded []byte, at query.Place) (more bool, err error) {
	if s.plan != nil {
		if encoded, err = s.adapter.adapt(s.served, schema, encoded); err != nil {
			return false, err
		}
	}
	if encoded != nil {
		if rows, kept, err := s.ship(s.rows, encoded, at); err != nil {
			return false, mistake(err)
		} else if kept {
			s.rows, s.kept, s.left = rows, s.kept+1, s.left-1
		}
	}
	s.visited++
	late := s.visited%clockEveryRows == 0 && time.Since(s.since) > responseTime
	return s.left != 0 && len(s.rows) < responseBytes && !late, nil
}

func (s *scan) send(response *pb.ScanResponse) error {
	s.served.NoteRead(s.kept, len(s.rows))
	response.Rows, s.rows, s.kept = s.rows, nil, 0
	err := s.call.Send(response)
	s.since = time.Now()
	return err
}

func (s *scan) bucket() (err error) {
	ctx := s.call.Context()
	b, served, err := s.Shards.Bucket(ctx, s.request.Shard)
	if err != nil {
		return err
	}
	v, err := b.View(ctx)
	if err != nil {
		return s.Shards.Refusal(ctx, served, err)
	}
	closeView := sync.OnceValue(v.Close)
	defer func() { err = errors.Join(err, closeView()) }()
	// The buckets that are opened later have only rows that this instant does not account for.
	if _, served, err = s.Shards.Open(s.request.Shard); err != nil {
		return err
	}
	s.served = served
	table := v.Table()
	filter, err := s.filter(table)
	if err != nil {
		return err
	}
	position, logged := s.request.Position, s.request.GetLogged()
	if len(position) > 0 && s.request.Instant != uint64(v.Index) && served.Bucket.Layout.Cross() && !filter.ByID && !logged {
		return pb.Refuse(pb.Code_CODE_ABORTED, "a bucket of table %s changed its leader during the scan, or waited minutes for the reader, and rows may have moved between partitions; run it again", served.FullName())
	}
	visit := func(at, encoded []byte) (bool, error) {
		position = append(position[:0], at...)
		return s.take(table.SchemaID, encoded, query.Place{})
	}
	for done := s.left == 0; !done && err == nil; done = done || s.left == 0 {
		if after := bytes.Clone(position); logged {
			done, err = v.WalkLogged(after, visit)
		} else {
			done, err = v.Walk(filter, after, visit)
		}
		if err == nil {
			stalled := time.AfterFunc(stalledViewMax, func() { _ = closeView() }) // the deferred call has its error
			err = s.send(&pb.ScanResponse{Position: position, Instant: uint64(v.Index), End: int64(v.End), Revision: served.Revision, SchemaId: table.SchemaID})
			if !stalled.Stop() && err == nil && !done {
				err = s.Shards.Refusal(ctx, served, raft.ErrNotLeader)
			}
		} else if pb.ErrorOf(err) == nil {
			err = s.Shards.Refusal(ctx, served, err)
		}
	}
	return err
}

// filter also sets ship, unless a query has.
func (s *scan) filter(table *bucket.Table) (*bucket.Filter, error) {
	if s.plan != nil {
		partitions := s.plan.NewLocal()
		return &bucket.Filter{Selection: s.layout.Select(s.plan.Ranges, false), Partition: func(sample []byte) bool {
			sample, err := s.adapter.adapt(s.served, table.SchemaID, sample)
			return err != nil || partitions.MayMatchPartition(sample)
		}}, nil
	}
	layout, within := table.Layout, s.request.GetWithin()
	var ranges []*pb.ColumnRange
	if len(within.GetRanges()) > 0 {
		past, err := table.Lineage.At(within.SchemaId)
		if err != nil {
			return nil, s.Shards.Refusal(s.call.Context(), s.served, err)
		} else if ranges, err = carryRanges(within.Ranges, past.Fields, layout.Fields); err != nil {
			return nil, pb.Refuse(pb.Code_CODE_INVALID, "%v", err)
		}
	}
	var values [][]byte
	s.ship = func(dst, encoded []byte, _ query.Place) ([]byte, bool, error) {
		if len(ranges) > 0 {
			values, _ = cell.Split(values[:0], layout.Fields, encoded)
		}
		for _, r := range ranges {
			if !holds(r, &layout.Fields[r.Column].Type, values[r.Column]) {
				return dst, false, nil
			}
		}
		return append(dst, encoded...), true, nil
	}
	return &bucket.Filter{Selection: layout.Select(key.LimitsOf(ranges), false)}, nil
}

func checkRange(r *pb.ColumnRange, fields []row.Field) error {
	if r == nil || int(r.Column) >= len(fields) {
		return errors.New("there is no such column")
	}
	f := fields[r.Column]
	f.Type.NotNull = true
	schema, err := row.NewSchema([]row.Field{f})
	for _, end := range [][]byte{r.From, r.To} {
		if err == nil && len(end) > 0 {
			err = schema.Check(end, 1)
		}
	}
	return err
}

func holds(r *pb.ColumnRange, t *row.Type, value []byte) bool {
	switch {
	case value == nil || r.Null:
		return value == nil && r.Null
	case len(r.From) > 0 && cell.Compare(t, value, r.From) < 0:
		return false
	case len(r.To) == 0:
		return true
	}
	order := cell.Compare(t, value, r.To)
	return order < 0 || order == 0 && r.ToIncluded
}
