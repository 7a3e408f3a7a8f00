package transfer

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tarnstore/tarn/log/evolve"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/direct"
	"github.com/tarnstore/tarn/rpc/format"
)

// A side step writes what depends on the table's rows. It has a producer of its own, since under an
// idempotency key the upload's must be given the same rows in every run. It is safe to repeat until
// a later row is stored, and is left out if an earlier run has stored one.
func (u *Upload) sideStep(s *step) error {
	if direct.Replaying(u.producer) {
		return nil
	} else if err := u.producer.Flush(u.reading); err != nil {
		return err
	}
	ctx := u.reading
	table, err := u.client.Table(ctx, u.plan.Dataset)
	if err != nil {
		return err
	}
	side, err := u.client.NewProducer(ctx, u.plan.Dataset, append([]client.ProducerOption{client.WithStopOnFailure()}, u.plan.Options...)...)
	if err != nil {
		return err
	}
	if s.Action == format.Carry {
		err = u.carry(ctx, s, table, side)
	} else {
		err = u.truncate(ctx, s, table, side)
	}
	if err = cmp.Or(err, side.Close(ctx)); err != nil {
		return u.inInput(fmt.Errorf("%v: %w", s.at, err))
	}
	return nil
}

func (u *Upload) carry(ctx context.Context, s *step, table *client.Table, side *client.Producer) error {
	keyOf := func(r row.Row) (key []any) {
		values := r.Values()
		for _, i := range u.target.Key {
			key = append(key, values[i])
		}
		return key
	}
	old, found, err := table.Get(ctx, keyOf(s.From)...)
	if err != nil || !found {
		return err
	} else if _, found, err = table.Get(ctx, keyOf(s.Row)...); err != nil || found {
		return err
	}
	return side.Write(ctx, u.overlay(s, table.Schema, row.Insert)(old), nil)
}

// truncate gives each delete the event's place in the sequence, so that a replay spares later rows.
func (u *Upload) truncate(ctx context.Context, s *step, table *client.Table, side *client.Producer) error {
	deletion := u.overlay(s, table.Schema, row.Delete)
	for stored, err := range table.Scan(ctx, client.Range{}) {
		if err == nil {
			err = side.Write(ctx, deletion(stored), nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// overlay returns a function that gives a stored row the columns that a step does not keep.
func (u *Upload) overlay(s *step, schema *row.Schema, op row.Op) func(row.Row) client.Change {
	given, fields, own := map[int]any{}, schema.Fields(), s.Row.Values()
	for i, f := range u.target.Schema.Fields() {
		if at := evolve.Position(fields, f.ID); at >= 0 && f.Name == u.target.OpColumn {
			given[at] = op.String()
		} else if at >= 0 && !slices.Contains(s.Kept, i) {
			given[at] = own[i]
		}
	}
	return func(stored row.Row) client.Change {
		values := stored.Values()
		for at, value := range given {
			values[at] = value
		}
		return client.Change{Op: op, Row: values}
	}
}

// becomeMarker turns a truncation that ends an input into the delete of a key of zeros, which the
// table then lacks anyway. That tells a later run with the same key not to truncate what has come since.
func (u *Upload) becomeMarker(s *step) bool {
	takesPlainDeletes := u.target.Engine != "aggregation" && u.target.OpColumn == ""
	s.marker = s.Action == format.Truncate && u.plan.IdempotencyKey != "" && takesPlainDeletes
	if s.marker {
		s.Action, s.Kept = format.Store, nil
	}
	return s.marker
}
