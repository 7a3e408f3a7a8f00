package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/pb"
)

// keysBytesMax is about how many keys go into one call.
const keysBytesMax = 1 << 20

// Change is a row for a table, with what it does to its key. A [Producer] takes one in place
// of a row; a plain row is a row.Insert, which also updates.
type Change struct {
	Op  row.Op
	Row any
}

// Table reads the current rows of a table. Each read reflects every write that was
// acknowledged before it began, and sees each bucket at one instant. Write with a [Producer],
// and follow the changes with a [Subscription]. It is safe for concurrent use, and needs no closing.
//
// It keeps the schema that it was looked up with, as a Subscription does.
type Table struct {
	Name   string
	Schema *row.Schema
	// Key is the primary key's columns, in its order.
	Key *row.Schema

	client *Client
	reader *reader
	latest atomic.Pointer[Dataset]
	homes  []sharer
}

// Table looks up a table by its name, [database.]name.
func (c *Client) Table(ctx context.Context, name string) (*Table, error) {
	s, err := c.Dataset(ctx, name)
	if err != nil {
		return nil, err
	} else if s.layout == nil {
		return nil, errorf(ErrInvalid, "%s is a stream, not a table", s.Name)
	}
	return c.tableOf(s), nil
}

func (c *Client) tableOf(s *Dataset) *Table {
	t := &Table{Name: s.Name, Schema: s.Schema, Key: s.layout.Key.Schema, client: c, reader: c.newReader(s, false)}
	t.latest.Store(s)
	t.homes = make([]sharer, s.layout.Homes)
	for home := range t.homes {
		t.homes[home].ask = func(ctx context.Context, wanted []*lookup) error { return t.askBucket(ctx, s, home, wanted) }
	}
	return t
}

// atLeast returns the table as of a revision, or later.
func (t *Table) atLeast(ctx context.Context, revision uint64) (*Dataset, error) {
	known := t.latest.Load()
	if known.revision >= revision {
		return known, nil
	}
	s, err := t.client.lookupAgain(ctx, known, revision)
	if err == nil {
		t.latest.CompareAndSwap(known, s)
	}
	return s, err
}

// Get returns the row with a key, whose values are given in the primary key's order.
// Concurrent Gets of one Table share calls.
func (t *Table) Get(ctx context.Context, key ...any) (_ row.Row, found bool, err error) {
	encoded, err := t.Key.Append(nil, key)
	if err != nil {
		return row.Row{}, false, err
	}
	layout := t.latest.Load().layout
	values := make([][]byte, len(layout.Fields))
	layout.Key.Spread(values, encoded)
	home, wanted := layout.Home(values), &lookup{key: encoded}
	if err = t.homes[home].find(ctx, wanted); err == nil {
		err = t.followUp(ctx, home, []*lookup{wanted})
	}
	if err = cmp.Or(err, wanted.misfit); err != nil {
		return row.Row{}, false, err
	}
	return wanted.row, wanted.row.Schema() != nil, nil
}

// GetMany is Get for many keys, with about one call for each bucket. It returns a row for each
// key, in order: the zero Row, whose Schema is nil, for a key that has none.
func (t *Table) GetMany(ctx context.Context, keys ...[]any) ([]row.Row, error) {
	wanted := make([]lookup, len(keys))
	for i, key := range keys {
		var err error
		if wanted[i].key, err = t.Key.Append(nil, key); err != nil {
			return nil, fmt.Errorf("key %d: %w", i+1, err)
		}
	}
	if err := t.find(ctx, wanted); err != nil {
		return nil, err
	}
	rows := make([]row.Row, len(keys))
	for i := range wanted {
		if rows[i] = wanted[i].row; wanted[i].misfit != nil {
			return nil, fmt.Errorf("key %d: %w", i+1, wanted[i].misfit)
		}
	}
	return rows, nil
}

// lookup is one key, and what became known of it.
type lookup struct {
	key      []byte
	bucket   int    // -1 if the key is not assigned to any
	revision uint64 // of the table, in which that bucket exists
	row      row.Row
	misfit   error // in place of the row
}

func (t *Table) find(ctx context.Context, wanted []lookup) error {
	s := t.latest.Load()
	values, all := make([][]byte, len(s.layout.Fields)), make([]*lookup, len(wanted))
	for i := range wanted {
		s.layout.Key.Spread(values, wanted[i].key)
		wanted[i].bucket, all[i] = s.layout.Home(values), &wanted[i]
	}
	return t.ask(ctx, s, all)
}

// ask has each key's bucket answer for it.
func (t *Table) ask(ctx context.Context, s *Dataset, wanted []*lookup) error {
	askAndFollow := func(ctx context.Context, bucket int, some []*lookup) error {
		if err := t.askBucket(ctx, s, bucket, some); err != nil {
			return err
		}
		return t.followUp(ctx, bucket, some)
	}
	if len(wanted) == 1 {
		return askAndFollow(ctx, wanted[0].bucket, wanted)
	}
	byBucket := map[int][]*lookup{}
	for _, l := range wanted {
		byBucket[l.bucket] = append(byBucket[l.bucket], l)
	}
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(callsMax)
	for bucket, some := range byBucket {
		calls.Go(func() error { return askAndFollow(ctx, bucket, some) })
	}
	return calls.Wait()
}

func (t *Table) askBucket(ctx context.Context, s *Dataset, bucket int, wanted []*lookup) error {
	if bucket >= len(s.shards) {
		return s.errNoBucket(bucket)
	}
	var response *pb.GetResponse
	for len(wanted) > 0 {
		request, asked := &pb.GetRequest{Shard: t.client.ref(s.shards[bucket])}, 0
		for ; asked < len(wanted) && len(request.Keys) < keysBytesMax; asked++ {
			request.Keys = append(request.Keys, wanted[asked].key...)
		}
		err := t.client.call(ctx, s.shards[bucket], func(a *attempt) (err error) {
			response, err = a.conn.get(a.ctx, request)
			return err
		})
		if err != nil {
			return err
		} else if n := len(response.Sizes); n == 0 || n > asked || n != len(response.Buckets) {
			return errorf(ErrInternal, "a node answered %d keys of %d", n, asked)
		}
		rows := response.Rows
		conversion, err := t.reader.fromID(ctx, response.SchemaId)
		if err != nil {
			return err
		}
		for i, size := range response.Sizes {
			l := wanted[i]
			if l.bucket, l.revision = int(response.Buckets[i]), response.Revision; l.bucket <= bucket && size > 0 {
				// A row that does not fit must not fail the other callers whose keys share this call.
				if l.row, rows, l.misfit = conversion.next(rows); l.misfit != nil && !errors.Is(l.misfit, ErrSchemaChanged) {
					return l.misfit
				}
			}
		}
		wanted = wanted[len(response.Sizes):]
	}
	return nil
}

// followUp asks for the keys that a bucket has said are in later ones.
func (t *Table) followUp(ctx context.Context, asked int, answered []*lookup) error {
	var elsewhere []*lookup
	var revision uint64
	for _, l := range answered {
		if l.bucket > asked {
			elsewhere, revision = append(elsewhere, l), max(revision, l.revision)
		}
	}
	if len(elsewhere) == 0 {
		return nil
	}
	s, err := t.atLeast(ctx, revision)
	if err != nil {
		return err
	}
	return t.ask(ctx, s, elsewhere)
}
