package http

import (
	"strings"

	"github.com/tarnstore/tarn/rpc/format"
)

// StatementBytesMax is the limit of SQL in one request.
const StatementBytesMax = 16 << 20

func (a *api) sql(x *Exchange) error {
	values, err := x.Parameters("format")
	if err != nil {
		return err
	}
	resultFormat, err := choose(values, "format", "jsonl", "csv", "table")
	if err != nil {
		return err
	}
	sql, release, err := x.Text(StatementBytesMax)
	defer release()
	if err != nil {
		return err
	} else if strings.TrimSpace(sql) == "" {
		return Invalid("the body is empty, and should be the SQL")
	}
	c, err := a.client(x.Request.Context())
	if err != nil {
		return err
	}
	out, done, doneBytes := x.newStream(resultFormat), 0, 0
	var w format.Writer
	for part, err := range c.Query(x.Request.Context(), sql) {
		for _, notice := range part.Notices {
			out.notice(notice)
		}
		if err == nil && w == nil && part.Schema != nil {
			w, err = format.NewWriter(out, resultFormat, part.Schema)
		}
		for i := 0; err == nil && i < len(part.Rows); i++ {
			err = w.Write(part.Rows[i])
		}
		if err == nil && part.Done && w != nil {
			w, err = nil, w.Close()
		}
		if err != nil {
			if w != nil {
				_ = w.Flush() // so that the error follows a whole row
			}
			e := ErrorOf(err)
			if e.Statements = done; !x.begun { // a token is given only once
				e.Results = string(out.held[:doneBytes])
				out.tell("")
			}
			return e
		} else if part.Done {
			done, doneBytes = done+1, len(out.held)
		}
	}
	return nil
}
