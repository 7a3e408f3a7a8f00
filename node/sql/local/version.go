package local

import (
	"context"
	"errors"

	"github.com/tarnstore/tarn/archive"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/node/history"
	"github.com/tarnstore/tarn/node/sql/query"
)

var errEnough = errors.New("the query wants no more rows")

// ScanVersion runs a query's first half over one shard of an archived version. send keeps what it is given.
func ScanVersion(ctx context.Context, c *archive.Contents, position int, plan *query.Plan, send func(rows []byte) error) error {
	filter, ship, left := archive.NewFilter(c.SchemaID, c.Schema, plan.Ranges), plan.NewLocal().Ship, plan.ShardLimit
	var rows []byte
	var visited int
	take := func(offset log.Offset, at log.Micros, encoded []byte) (err error) {
		var kept bool
		if rows, kept, err = ship(rows, encoded, query.Place{Partition: position, Offset: int64(offset), Micros: int64(at)}); err != nil {
			return mistake(err)
		} else if kept {
			left--
		}
		switch visited++; {
		case left == 0:
			return errEnough
		case len(rows) >= responseBytes:
			err, rows = send(rows), nil
		case visited%clockEveryRows == 0:
			err = ctx.Err()
		}
		return err
	}
	var err error
	switch {
	case left == 0:
	case c.Table != nil:
		err = c.EachRow(ctx, position, filter, func(encoded []byte) error { return take(0, 0, encoded) })
	default:
		var from, to log.Offset
		if from, to, err = narrow(plan, c.Schema, c.Log(ctx, position).SeekTime); err == nil {
			err = c.EachRecord(ctx, position, from, to, filter, take)
		}
	}
	if err != nil && err != errEnough {
		return history.Refusal(err)
	}
	return send(rows)
}
