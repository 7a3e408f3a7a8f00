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
		var statement syntax.Statement
		if statement, s.plan, err = prepare(request.GetQuery(), served); err != nil {
			return err
		} else if _, ok := statement.(*syntax.Select); !ok {
			return pb.Refuse(pb.Code_CODE_INVALID, "Scan takes only a SELECT")
		}
		s.ship, s.left = s.plan.NewLocal().Ship, s.plan.ShardLimit
	}
	if served.Bucket == nil && s.plan != nil {
		return s.partition(leader)
	}
	return s.bucket()
}

// take reports whether the response has room for more. A nil row only takes time.
func (s *scan) take(encoded []byte, at query.Place) (more bool, err error) {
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
	filter, err := s.filter(served.Bucket.Layout)
	if err != nil {
		return err
	}
	v, err := b.View(ctx)
	if err != nil {
		return s.Shards.Refusal(ctx, served, err)
	}
	closeView := sync.OnceValue(v.Close)
	defer func() { err = errors.Join(err, closeView()) }()
	position, logged := s.request.Position, s.request.GetLogged()
	if len(position) > 0 && s.request.Instant != uint64(v.Index) && served.Bucket.Layout.Cross() && !filter.ByID && !logged {
		return pb.Refuse(pb.Code_CODE_ABORTED, "a bucket of table %s changed its leader during the scan, or waited minutes for the reader, and rows may have moved between partitions; run it again", served.FullName())
	}
	visit := func(at, encoded []byte) (bool, error) {
		position = append(position[:0], at...)
		return s.take(encoded, query.Place{})
	}
	// The buckets that are opened later have only rows that this instant does not account for.
	_, served, err = s.Shards.Open(s.request.Shard)
	for done := s.left == 0; !done && err == nil; done = done || s.left == 0 {
		if after := bytes.Clone(position); logged {
			done, err = v.WalkLogged(after, visit)
		} else {
			done, err = v.Walk(filter, after, visit)
		}
		if err == nil {
			stalled := time.AfterFunc(stalledViewMax, func() { _ = closeView() }) // the deferred call has its error
			err = s.send(&pb.ScanResponse{Position: position, Instant: uint64(v.Index), End: int64(v.End), Revision: served.Revision})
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
func (s *scan) filter(layout *key.Layout) (*bucket.Filter, error) {
	if s.plan != nil {
		return &bucket.Filter{Selection: layout.Select(s.plan.Ranges, false), Partition: s.plan.NewLocal().MayMatchPartition}, nil
	}
	ranges := s.request.GetWithin().GetRanges()
	if len(ranges) > len(layout.Fields) {
		return nil, pb.Refuse(pb.Code_CODE_INVALID, "a scan has at most one range for each column")
	}
	for _, r := range ranges {
		if err := checkRange(r, layout.Fields); err != nil {
			return nil, pb.Refuse(pb.Code_CODE_INVALID, "the range of column %d: %v", r.GetColumn(), err)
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
