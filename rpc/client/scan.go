package client

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/tarnstore/tarn/bucket/key"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/pb"
)

// Range is some of a table's rows. The zero Range is all of them. For any other condition, use SQL.
type Range struct {
	// Prefix gives the first columns of the primary key.
	Prefix []any
	// From and To bound the key's next column: From is included, and To is not. nil is no bound.
	From, To any
	// Partition gives partition columns, by name; nil is null.
	Partition map[string]any
}

// Scan yields the rows in a range, or an error, which comes last. It reads one bucket after
// another, each in the order of partition and key, and skips those that cannot have any. The
// rows stay valid, as a [Record] does.
//
// If a bucket's leader changes, its remaining keys are read as of a later instant. Where keys can
// move between partitions that could miss or repeat a row, so the scan fails with ErrUnavailable instead.
func (t *Table) Scan(ctx context.Context, within Range) iter.Seq2[row.Row, error] {
	return func(yield func(row.Row, error) bool) {
		ranges, err := t.ranges(within)
		if err == nil {
			request := &pb.ScanRequest{What: &pb.ScanRequest_Within{Within: &pb.ColumnRanges{Ranges: ranges, SchemaId: t.reader.first.schemaID}}}
			err = t.scan(ctx, request, func(_ int, _ *pb.ScanResponse, rows []row.Row) bool {
				return !slices.ContainsFunc(rows, func(r row.Row) bool { return !yield(r, nil) })
			})
		}
		if err != nil {
			yield(row.Row{}, err)
		}
	}
}

// scan also reads the buckets that were opened since the table was looked up.
func (t *Table) scan(ctx context.Context, request *pb.ScanRequest, visit func(bucket int, _ *pb.ScanResponse, _ []row.Row) bool) error {
	s, more := t.latest.Load(), true
	limits := key.LimitsOf(request.GetWithin().GetRanges())
	for next := 0; more && next < len(s.shards); {
		revision, count := s.revision, len(s.shards)
		for _, bucket := range s.layout.Buckets(limits, count) {
			if bucket < next || !more {
				continue
			}
			request.Shard = t.client.ref(s.shards[bucket])
			err := shards{t.client}.Scan(ctx, request, func(response *pb.ScanResponse) (bool, error) {
				rows, err := t.split(ctx, response)
				revision, more = max(revision, response.Revision), err == nil && visit(bucket, response, rows)
				return more, err
			})
			if err != nil {
				return err
			}
		}
		var err error
		if next = count; more {
			if s, err = t.atLeast(ctx, revision); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *Table) split(ctx context.Context, response *pb.ScanResponse) (rows []row.Row, err error) {
	conversion, err := t.reader.fromID(ctx, response.SchemaId)
	for data := response.Rows; err == nil && len(data) > 0; {
		var r row.Row
		r, data, err = conversion.next(data)
		rows = append(rows, r)
	}
	return rows, err
}

func (t *Table) ranges(within Range) (ranges []*pb.ColumnRange, err error) {
	layout := t.latest.Load().layout
	add := func(column int, from, to any, single bool) {
		r := &pb.ColumnRange{Column: uint32(column), ToIncluded: single}
		f := layout.Fields[column]
		r.Null = single && from == nil && !f.Type.NotNull
		if err == nil && slices.ContainsFunc(ranges, func(other *pb.ColumnRange) bool { return other.Column == r.Column }) {
			err = errorf(ErrInvalid, "the range gives column %q twice", f.Name)
		}
		if err == nil && (from != nil || single) && !r.Null {
			r.From, err = encodeValue(f, from)
		}
		if err == nil && to != nil {
			r.To, err = encodeValue(f, to)
		}
		ranges = append(ranges, r)
	}
	bounded := within.From != nil || within.To != nil
	if n := len(within.Prefix); n > len(layout.Primary) || n == len(layout.Primary) && bounded {
		return nil, errorf(ErrInvalid, "the range has more columns than the key of table %s, which has %d", t.Name, len(layout.Primary))
	}
	for i, value := range within.Prefix {
		add(layout.Primary[i], value, value, true)
	}
	if bounded {
		add(layout.Primary[len(within.Prefix)], within.From, within.To, false)
	}
	for _, name := range slices.Sorted(maps.Keys(within.Partition)) {
		column, known := t.Schema.Index(name)
		if !known || !slices.Contains(layout.Partition, column) {
			return nil, errorf(ErrInvalid, "table %s has no partition column %q", t.Name, name)
		}
		add(column, within.Partition[name], within.Partition[name], true)
	}
	return ranges, err
}

// encodeValue refuses null.
func encodeValue(f row.Field, value any) ([]byte, error) {
	f.Type.NotNull = true
	schema, err := row.NewSchema([]row.Field{f})
	if err != nil {
		return nil, err
	}
	return schema.Append(nil, []any{value})
}

// idOf appends what the positions of a scan of logged rows are compared with.
func idOf(dst []byte, layout *key.Layout, r row.Row) []byte {
	values, _ := cell.Split(nil, layout.Fields, r.Bytes())
	return layout.AppendID(dst, values)
}
