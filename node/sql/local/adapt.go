package local

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tarnstore/tarn/bucket/key"
	"github.com/tarnstore/tarn/log/evolve"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/stream"
	"github.com/tarnstore/tarn/rpc/pb"
)

// overtaken ends a statement that cannot go on under a new schema.
func overtaken(served *stream.Served, cause error) *pb.Error {
	return pb.Refuse(pb.Code_CODE_ABORTED, "the columns of %s %s changed while the statement ran (%v); run it again", served.Kind(), served.FullName(), cause)
}

// layoutIn returns a table's layout with the positions of a past schema, or nil for a stream.
func layoutIn(served *stream.Served, fields []row.Field) (*key.Layout, error) {
	if served.Bucket == nil {
		return nil, nil
	}
	l := served.Bucket.Layout
	return key.NewLayout(key.Layout{
		Fields: fields, Primary: evolve.Positions(l.Fields, fields, l.Primary), Partition: evolve.Positions(l.Fields, fields, l.Partition),
		Hashed: evolve.Positions(l.Fields, fields, l.Hashed), Homes: l.Homes, Dynamic: l.Dynamic,
	})
}

// adapter brings rows of any schema to the one that a query was planned for. Every shard, and
// every attempt, then ships the same columns.
type adapter struct {
	target   uint32
	adapters map[uint32]*evolve.Adapter
	buffer   []byte
}

// adaptersMax bounds what one scan keeps ready.
const adaptersMax = 64

// adapt converts a checked row. The result is valid until the next call.
func (a *adapter) adapt(served *stream.Served, schema uint32, encoded []byte) (_ []byte, err error) {
	if schema == a.target || encoded == nil {
		return encoded, nil
	}
	found := a.adapters[schema]
	if found == nil {
		if found, err = served.Lineage.Between(schema, a.target); err != nil {
			return nil, err
		} else if name := found.Dropped(); name != "" { // nulls in its place would give a wrong result
			return nil, overtaken(served, fmt.Errorf("column %q was dropped", name))
		} else if a.adapters == nil || len(a.adapters) == adaptersMax {
			a.adapters = map[uint32]*evolve.Adapter{}
		}
		a.adapters[schema] = found
	}
	if found.Identity() {
		return encoded, nil
	} else if a.buffer, _, err = found.Append(a.buffer[:0], encoded); err != nil {
		return nil, overtaken(served, err)
	}
	return a.buffer, nil
}

// namedAs returns a shard's current schema under the names of a past one. An edit that is
// planned against it means the columns that its author did, and keeps those added since.
func namedAs(served *stream.Served, past *evolve.Past) (*row.Schema, error) {
	fields := served.Schema.Fields()
	restoreNames(fields, past.Fields)
	return row.NewSchemaWithIDs(fields, served.Schema.HighestID())
}

func restoreNames(fields, past []row.Field) {
	names := map[string]bool{}
	for _, f := range past {
		names[strings.ToLower(f.Name)] = true
	}
	for i := range fields {
		f := &fields[i]
		if at := evolve.Position(past, f.ID); at >= 0 {
			f.Name = past[at].Name
			restoreNames(evolve.Inner(&f.Type).Fields, evolve.Inner(&past[at].Type).Fields)
		} else if names[strings.ToLower(f.Name)] {
			f.Name = fmt.Sprintf("added field %d", f.ID)
		}
	}
}

// carryRanges restates a scan's ranges in the current schema.
func carryRanges(ranges []*pb.ColumnRange, past, fields []row.Field) ([]*pb.ColumnRange, error) {
	if len(ranges) > len(past) {
		return nil, errors.New("a scan has at most one range for each column")
	}
	carried := make([]*pb.ColumnRange, len(ranges))
	for i, r := range ranges {
		if err := checkRange(r, past); err != nil {
			return nil, fmt.Errorf("the range of column %d: %w", r.GetColumn(), err)
		}
		f := &past[r.Column]
		at := evolve.Position(fields, f.ID)
		if at < 0 {
			return nil, fmt.Errorf("the range of column %d: the column was dropped", r.Column)
		}
		widen := func(end []byte) []byte {
			if len(end) == 0 {
				return nil
			}
			return evolve.Value(nil, &f.Type, &fields[at].Type, end)
		}
		carried[i] = &pb.ColumnRange{Column: uint32(at), From: widen(r.From), To: widen(r.To), ToIncluded: r.ToIncluded, Null: r.Null}
	}
	return carried, nil
}
