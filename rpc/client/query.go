package client

import (
	"context"
	"io"
	"time"
	"unicode/utf8"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/pb"
)

const sqlBytesMax = 16 << 20

// query is one run of some SQL, over as many Execute calls as it takes.
type query struct {
	client   *Client
	sql      string
	deliver  func(ResultPart) bool // false ends the query
	takeBack func()                // discards the parts of an unfinished statement; nil if that cannot be done

	// next is held back until it has rows or is done, so that until then a retry leaves no trace.
	next      ResultPart
	delivered bool      // some rows of the present statement
	firstCut  time.Time // of the present statement
	readOnly  bool
	inDoubt   bool
}

func (q *query) run(ctx context.Context) error {
	if len(q.sql) > sqlBytesMax {
		return errorf(ErrTooLarge, "the SQL has %d bytes, and the limit is 16 MiB", len(q.sql))
	}
	if !utf8.ValidString(q.sql) {
		return errorf(ErrInvalid, "the SQL is not valid UTF-8")
	}
	err := q.client.call(ctx, anyNode, q.try)
	if err != nil && len(q.next.Notices) > 0 && !q.deliver(q.next) {
		return nil
	}
	if err != nil && q.inDoubt {
		return outcomeUnknown(err)
	}
	return err
}

// try resumes at the first statement that is not done.
func (q *query) try(a *attempt) error {
	// A statement cannot be sent twice, so it is not risked on a node that is gone.
	if err := q.client.ping(a.ctx, a.conn); err != nil {
		return err
	}
	replies, err := a.conn.api.Execute(a.ctx, &pb.ExecuteRequest{Sql: q.sql, Skip: uint32(q.next.Statement)})
	if err != nil {
		return err
	}
	q.next = ResultPart{Statement: q.next.Statement}
	if err = q.receive(a, replies); err == nil {
		return nil
	}
	return q.judge(a, err)
}

func (q *query) receive(a *attempt, replies pb.Tarn_ExecuteClient) error {
	for {
		reply, err := replies.Recv()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		if reply.ReadOnly {
			q.readOnly = true
			continue
		}
		if err := q.next.add(reply); err != nil {
			return errorf(ErrInternal, "%s sent a result that cannot be read: %v", a.conn.address, err)
		}
		if len(q.next.Rows) > 0 || q.next.Done {
			if a.idle(); !q.deliver(q.take()) {
				return nil
			}
		}
		a.progress()
	}
}

func (p *ResultPart) add(reply *pb.ExecuteResponse) error {
	if reply.Schema != "" {
		p.Schema = new(row.Schema)
		if err := p.Schema.UnmarshalJSON([]byte(reply.Schema)); err != nil {
			return err
		}
	}
	for data := reply.Rows; len(data) > 0 && p.Schema != nil; {
		r, rest, err := p.Schema.Next(data)
		if err != nil {
			return err
		}
		p.Rows, data = append(p.Rows, r), rest
	}
	p.Notices, p.Done = append(p.Notices, reply.Notices...), reply.Done
	return nil
}

// take returns the part that is ready, and starts the one after it.
func (q *query) take() ResultPart {
	part := q.next
	if q.delivered = !part.Done; part.Done {
		q.next, q.firstCut = ResultPart{Statement: part.Statement + 1}, time.Time{}
	} else {
		q.next.Rows, q.next.Notices = nil, nil
	}
	return part
}

// judge turns the failure of a call into a final error, unless it is safe and of use to try again.
func (q *query) judge(a *attempt, err error) error {
	sent := pb.ErrorOf(err)
	q.inDoubt = !sent.GetNoEffect() && !q.readOnly
	switch {
	case finalError(err) != nil, a.ctx.Err() != nil && a.conn.life.Err() == nil:
		return err
	case q.inDoubt && sent != nil:
		return publicError(sent)
	case q.inDoubt:
		return errorf(ErrUnavailable, "the statement was cut off (%s)", a.conn.describe(err))
	case q.client.ctx.Err() != nil:
		return context.Cause(q.client.ctx)
	case q.delivered && q.takeBack == nil:
		return errorf(ErrUnavailable, "the result was cut off, so its rows are incomplete; run the statement again (%s)", a.conn.describe(err))
	case q.firstCut.IsZero():
		q.firstCut = time.Now()
	case time.Since(q.firstCut) > a.timeout:
		return errorf(ErrUnavailable, "no progress for %v (%s)", a.timeout, a.conn.describe(err))
	default:
		// Getting part of the way once more is no progress, so the retries slow down.
		a.progressed.Store(false)
	}
	if q.delivered {
		q.takeBack()
		q.delivered = false
	}
	return err
}
