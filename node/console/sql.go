package console

import (
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/rpc/client"
	web "github.com/tarnstore/tarn/rpc/http"
)

// A page gets this much of a script's results.
const (
	resultRowsMax  = 10_000
	resultBytesMax = 16 << 20
	cellBytesMin   = 64
)

type column struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	Numeric bool   `json:"numeric"`
}

// result has its cells as text, since JavaScript would round a large number.
type result struct {
	Columns   []column    `json:"columns"`
	Rows      [][]*string `json:"rows"`
	Notices   []string    `json:"notices"`
	Truncated bool        `json:"truncated"`
}

// addHeads returns about how many bytes it has added.
func (r *result) addHeads(part client.ResultPart) (bytes int) {
	if r.Notices = append(r.Notices, part.Notices...); part.Schema != nil && len(r.Columns) == 0 {
		r.Columns = columnsOf(part.Schema)
		for _, c := range r.Columns {
			bytes += len(c.Name) + len(c.Type) + cellBytesMin
		}
	}
	return bytes + len(strings.Join(part.Notices, ""))
}

func columnsOf(schema *row.Schema) []column {
	return list(schema.Fields(), func(f row.Field) column {
		c := column{Name: f.Name, Type: f.Type.String()}
		switch f.Type.Kind {
		case row.KindTinyInt, row.KindSmallInt, row.KindInt, row.KindBigInt, row.KindFloat, row.KindDouble, row.KindDecimal:
			c.Numeric = true
		default:
		}
		return c
	})
}

// cellsOf shortens those that would take a row far past a size.
func cellsOf(r row.Row, bytesMax int) (cells []*string, bytes int) {
	for _, text := range r.Texts() {
		var cell *string
		if room := max(bytesMax-bytes, cellBytesMin); len(text) > room {
			cell = new(strings.ToValidUTF8(string(text[:room]), "") + "…")
		} else if text != nil {
			cell = new(string(text))
		}
		cells, bytes = append(cells, cell), bytes+len(text)+len(`"",`)
	}
	return cells, bytes
}

// sql answers with the results so far, and the error, if a statement fails.
func (c *Console) sql(x *web.Exchange) error {
	ctx := x.Request.Context()
	sql, release, err := x.Text(web.StatementBytesMax)
	defer release()
	if err != nil {
		return err
	}
	connection, err := c.Client(ctx)
	if err != nil {
		return err
	}
	results, room := []result{}, resultBytesMax
	for part, err := range connection.Query(ctx, sql) {
		if err != nil {
			return x.JSON(object{"results": results, "error": web.ErrorOf(err)})
		} else if len(results) <= part.Statement {
			results = append(results, result{Columns: []column{}, Rows: [][]*string{}, Notices: []string{}})
		}
		last := &results[len(results)-1]
		wasTruncated := last.Truncated
		if room <= 0 {
			last.Truncated = true
		} else {
			room -= last.addHeads(part)
		}
		for i := 0; i < len(part.Rows) && !last.Truncated; i++ {
			cells, bytes := cellsOf(part.Rows[i], resultBytesMax)
			if last.Truncated = bytes > room || len(last.Rows) == resultRowsMax; !last.Truncated {
				last.Rows, room = append(last.Rows, cells), room-bytes
			}
		}
		// Leaving would keep any later statement from running.
		if last.Truncated && !wasTruncated {
			if statements, _ := syntax.Parse(sql); len(statements) == len(results) {
				break
			}
		}
	}
	return x.JSON(object{"results": results})
}
