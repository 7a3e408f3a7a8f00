package archive

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// EachRow visits a bucket's rows by partition and key: all that the filter leaves, and perhaps
// others. A row is valid only for the call.
func (c *Contents) EachRow(ctx context.Context, position int, filter *Filter, visit func(encoded []byte) error) error {
	var encoded []byte
	return c.eachLive(ctx, []int{position}, filter, func(_ *group, r *runReader) error {
		encoded = cell.Join(encoded[:0], c.Table.Fields, r.values)
		return visit(encoded)
	})
}

// EachRecord is EachRow for a stream's partition, between two offsets.
func (c *Contents) EachRecord(ctx context.Context, position int, from, to log.Offset, filter *Filter, visit func(offset log.Offset, at log.Micros, encoded []byte) error) error {
	reader, rows := c.Log(ctx, position), c.newOpener()
	defer reader.Close()
	reader.Filter = filter
	within := func(r *logRow) error {
		if r.offset < from || r.offset >= to {
			return nil
		}
		return visit(r.offset, r.at, r.encoded)
	}
	for from, to = max(from, reader.reach.Start), min(to, reader.reach.End); from < to; {
		run, next, err := reader.Read(from, readBytes)
		for i := 0; i < len(run.Entries) && err == nil; i++ {
			err = rows.each(&run.Entries[i], within)
		}
		if from = next; err != nil {
			return err
		}
	}
	return nil
}

func (c *Contents) eachLive(ctx context.Context, buckets []int, filter *Filter, visit func(*group, *runReader) error) error {
	groups, err := c.groups(dataFile, buckets...)
	if err != nil {
		return err
	}
	// To pass over a newer row for any other column would bring back an older one.
	byKey := filter.only(pick(nil, c.Table.Fields, slices.Concat(c.Table.PrimaryKey, c.Table.Partition)))
	shape := c.rowsShape()
	for _, g := range groups {
		sound := byKey
		if len(g.runs) == 1 {
			sound = filter
		}
		for r, err := range c.merged(ctx, shape, g.runs, sound) {
			if err == nil && !r.op.Retracts() {
				err = visit(g, r)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Stored yields all that some buckets of a table stored, in order of key. The items are the caller's.
func (c *Contents) Stored(ctx context.Context, buckets ...int) iter.Seq2[bucket.Stored, error] {
	return func(yield func(bucket.Stored, error) bool) {
		nextState, stop := iter.Pull2(c.state(ctx, buckets))
		defer stop()
		state, stateErr, more := nextState()
		// catchUp yields the state before a key, or all for nil, and returns that of the key itself.
		catchUp := func(key []byte) (own []byte, err error) {
			for ; more && stateErr == nil && (key == nil || bytes.Compare(state.Key, key) <= 0); state, stateErr, more = nextState() {
				if bytes.Equal(state.Key, key) {
					own = state.State
				} else if !yield(state, nil) {
					return nil, errStopped
				}
			}
			return own, stateErr
		}
		err := c.eachLive(ctx, buckets, new(Filter), func(g *group, r *runReader) (err error) {
			s := bucket.Stored{Key: bucket.RowKey(g.prefix, r.order), Row: cell.Join(nil, c.Table.Fields, r.values), Updated: r.op == row.UpdateAfter}
			if s.State, err = catchUp(s.Key); err == nil && !yield(s, nil) {
				return errStopped
			}
			return err
		})
		if err == nil {
			_, err = catchUp(nil)
		}
		if err != nil && err != errStopped {
			yield(bucket.Stored{}, err)
		}
	}
}

func (c *Contents) state(ctx context.Context, buckets []int) iter.Seq2[bucket.Stored, error] {
	return func(yield func(bucket.Stored, error) bool) {
		groups, err := c.groups(stateFile, buckets...)
		if err != nil {
			yield(bucket.Stored{}, err)
		}
		for _, g := range groups {
			for r, err := range c.merged(ctx, stateShape, g.runs, new(Filter)) {
				var s bucket.Stored
				if err == nil && r.op.Retracts() {
					continue
				} else if err == nil {
					s.Key, s.State = bytes.Clone(cell.Bytes(r.values[0])), bytes.Clone(cell.Bytes(r.values[1]))
				}
				if !yield(s, err) {
					return
				}
			}
		}
	}
}

var errStopped = errors.New("the reader wants no more")
