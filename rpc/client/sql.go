package client

import (
	"context"
	"iter"

	"github.com/tarnstore/tarn/log/row"
)

// ResultSet is what one statement gave.
type ResultSet struct {
	Schema  *row.Schema // nil for a statement without a result
	Rows    []row.Row
	Notices []string
}

// ResultPart is the next piece of what a statement gives. All the parts of a statement
// have the same Schema. Their rows stay valid for as long as they are kept.
type ResultPart struct {
	ResultSet
	Statement int  // counts from 0
	Done      bool // the statement has succeeded, and this is its last part
}

// Exec runs statements, separated by semicolons, and returns a result for each one
// that was done. None runs if any has a syntax error, and none after one that fails.
// The error matches ErrOutcomeUnknown if the failed statement, or a later one, may
// have taken effect.
//
// Exec holds all the rows in memory. For a large result, use [Client.Query].
func (c *Client) Exec(ctx context.Context, sql string) ([]ResultSet, error) {
	var results []ResultSet
	var partial ResultSet
	q := query{client: c, sql: sql}
	q.takeBack = func() { partial = ResultSet{} }
	q.deliver = func(part ResultPart) bool {
		partial = ResultSet{part.Schema, append(partial.Rows, part.Rows...), append(partial.Notices, part.Notices...)}
		if part.Done {
			results, partial = append(results, partial), ResultSet{}
		}
		return true
	}
	err := q.run(ctx)
	return results, err
}

// Query runs statements as [Client.Exec] does, each time it is ranged over, and yields
// their results in parts as they arrive. An error comes last, and may follow some of
// the failed statement's rows.
//
// Only a few parts are buffered: the server waits for the loop, and time spent in the
// loop does not count towards the client's timeout. No row comes twice, so a statement
// that is cut off after its first row fails with ErrUnavailable.
//
// Leaving the loop cancels the call. The server runs a little ahead of the loop, so
// statements that were not yet Done may or may not have taken effect.
func (c *Client) Query(ctx context.Context, sql string) iter.Seq2[ResultPart, error] {
	return func(yield func(ResultPart, error) bool) {
		q := query{client: c, sql: sql, deliver: func(part ResultPart) bool { return yield(part, nil) }}
		if err := q.run(ctx); err != nil {
			yield(ResultPart{Statement: q.next.Statement}, err)
		}
	}
}
