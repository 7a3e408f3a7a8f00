package local

import (
	"github.com/tarnstore/tarn/archive"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/query"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
)

const (
	readBytes = 1 << 20
	// farthest is past any offset or time, and can still be added to.
	farthest = 1 << 62
)

// The columns that a stream has after its own, in the planner's order.
const (
	PartitionColumn = iota
	OffsetColumn
	TimestampColumn
)

// Bounds returns the numbers, from one up to and without another, that a plan leaves for one
// of those columns.
func Bounds(plan *query.Plan, schema *row.Schema, column int) (from, to int64, limited bool) {
	ranges, limited := plan.Ranges(len(schema.Fields()) + column)
	if from, to = -farthest, farthest; !limited {
		return from, to, false
	} else if len(ranges) == 0 {
		return 0, 0, true
	}
	if low := ranges[0]; low.Low != nil {
		if from = min(cell.Long(low.Low), farthest); low.LowOpen {
			from++
		}
	}
	if high := ranges[len(ranges)-1]; high.High != nil {
		if to = min(cell.Long(high.High), farthest); !high.HighOpen {
			to++
		}
	}
	return from, to, true
}

// span returns the offsets that are left to read. A position holds both, so a resumed scan
// ends where the first attempt would have.
func (s *scan) span(leader *raft.Leader) (next, end log.Offset, err error) {
	ctx, shard := s.call.Context(), leader.Shard()
	tip, err := leader.Confirm(ctx)
	if f := disk.ReadFields(s.request.Position); f.More() {
		return log.Offset(min(f.Uint(), farthest)), min(log.Offset(min(f.Uint(), farthest)), tip.End), err
	}
	if err == nil {
		next, end, err = narrow(s.plan, s.schema, func(t log.Micros) (log.Offset, error) { return s.Shards.SeekTime(ctx, shard, s.served, t, tip) })
	}
	return max(next, s.Shards.Start(s.served)), min(end, tip.End), err
}

// narrow returns the offsets that a plan's limits on _offset and _timestamp leave.
func narrow(plan *query.Plan, schema *row.Schema, seek func(log.Micros) (log.Offset, error)) (next, end log.Offset, err error) {
	from, to, _ := Bounds(plan, schema, OffsetColumn)
	next, end = log.Offset(from), log.Offset(max(to, 0))
	if from, to, limited := Bounds(plan, schema, TimestampColumn); limited {
		var first, last log.Offset
		if first, err = seek(log.Micros(from)); err == nil {
			last, err = seek(log.Micros(to))
		}
		next, end = max(next, first), min(end, last)
	}
	return next, end, err
}

// partition runs a query over a stream's rows.
func (s *scan) partition(leader *raft.Leader) error {
	next, end, err := s.span(leader)
	send := func() error {
		return s.send(&pb.ScanResponse{Position: disk.AppendUints(nil, uint64(next), uint64(end)), End: int64(end), Revision: s.served.Revision})
	}
	cursor := s.Shards.NewCursor(s.call.Context(), leader.Shard(), s.served, next)
	defer cursor.Close()
	cursor.Filter = archive.NewFilter(s.adapter.target, s.schema, s.plan.Ranges)
	var scratch []byte
	for err == nil && next < end && s.left != 0 {
		var run log.Run
		var after log.Offset
		if run, after, err = cursor.Read(next, readBytes); err == nil && len(run.Entries) == 0 {
			next = min(after, end)
		}
		for i := 0; err == nil && i < len(run.Entries); i++ {
			e := &run.Entries[i]
			var h batch.Header
			var rows []byte
			var schema *row.Schema
			if h, rows, err = batch.Open(e.Payload, &scratch); err == nil {
				schema, err = s.schemaAt(h.Schema)
			}
			for offset := e.Offset; err == nil && len(rows) > 0 && offset < end && s.left != 0; offset++ {
				var r row.Row
				if r, rows, err = schema.Next(rows); err != nil || offset < next {
					continue
				}
				var more bool
				more, err = s.take(h.Schema, r.Bytes(), query.Place{Partition: s.served.Position, Offset: int64(offset), Micros: int64(e.Time)})
				if next = offset + 1; err == nil && !more {
					err = send()
				}
			}
		}
	}
	if err != nil {
		return s.Shards.ReadRefusal(leader, s.served, err)
	}
	return send()
}
