package client

import (
	"context"
	"io"
	"unicode/utf8"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/pb"
)

const sqlBytesMax = 16 << 20

// ResultSet is what one statement gave.
type ResultSet struct {
	Schema  *row.Schema // nil for a statement without a result
	Rows    []row.Row
	Notices []string
}

// Exec runs statements, separated by semicolons, and returns a result for each one
// that was done. None runs if any has a syntax error, and none after one that fails.
// The error matches ErrOutcomeUnknown if the failed statement, or a later one, may
// have taken effect.
func (c *Client) Exec(ctx context.Context, sql string) ([]ResultSet, error) {
	if len(sql) > sqlBytesMax {
		return nil, errorf(ErrTooLarge, "the SQL has %d bytes, and the limit is 16 MiB", len(sql))
	}
	if !utf8.ValidString(sql) {
		return nil, errorf(ErrInvalid, "the SQL is not valid UTF-8")
	}
	var results []ResultSet
	var inDoubt, readOnly bool
	err := c.call(ctx, anyNode, func(a *attempt) error {
		// A statement cannot be sent twice, so it is not risked on a node that is gone.
		if err := c.ping(a.ctx, a.conn); err != nil {
			return err
		}
		replies, err := a.conn.api.Execute(a.ctx, &pb.ExecuteRequest{Sql: sql, Skip: uint32(len(results))})
		if err != nil {
			return err
		}
		for err == nil {
			var result ResultSet
			if err = result.receive(a, replies, &readOnly); err == nil {
				results = append(results, result)
			}
		}
		if err == io.EOF {
			return nil
		}
		sent := pb.ErrorOf(err)
		switch inDoubt = !sent.GetNoEffect() && !readOnly; {
		case inDoubt && sent != nil:
			return publicError(sent)
		case inDoubt && (a.ctx.Err() == nil || a.conn.life.Err() != nil):
			return errorf(ErrUnavailable, "the statement was cut off (%s)", a.conn.describe(err))
		}
		return err
	})
	if err != nil && inDoubt {
		err = outcomeUnknown(err)
	}
	return results, err
}

func (r *ResultSet) receive(a *attempt, replies pb.Tarn_ExecuteClient, readOnly *bool) error {
	for {
		reply, err := replies.Recv()
		if err != nil {
			return err
		}
		if reply.ReadOnly {
			*readOnly = true
			continue
		}
		a.progress()
		if reply.Schema != "" {
			r.Schema = new(row.Schema)
			if err := r.Schema.UnmarshalJSON([]byte(reply.Schema)); err != nil {
				return err
			}
		}
		for rest := reply.Rows; len(rest) > 0 && r.Schema != nil; {
			var next row.Row
			if next, rest, err = r.Schema.Next(rest); err != nil {
				return err
			}
			r.Rows = append(r.Rows, next)
		}
		if r.Notices = append(r.Notices, reply.Notices...); reply.Done {
			return nil
		}
	}
}
