package query

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/eval"
)

// describedBytesMax is as much as a table keeps of a rejected row.
const describedBytesMax = 8 << 20

// DescribeRow gives a row's JSON for a message or a reject list, cut off after 8 MiB.
func DescribeRow(r row.Row) string {
	return strings.ToValidUTF8(string(cell.AppendJSON(nil, r, describedBytesMax)), "")
}

// Describe gives a row that comes from the grouping, or just its keys, for a message.
func (g *Grouping) Describe(encoded []byte) string {
	var fields []row.Field
	for rest, all := encoded, slices.Concat(g.Keys, g.Results); len(rest) > 0; {
		i := len(fields)
		name := fmt.Sprint("key", i+1)
		if i >= len(g.Keys) {
			name = fmt.Sprint("aggregate", i+1-len(g.Keys))
		}
		_, rest = cell.Cut(&all[i].Type, rest)
		fields = append(fields, row.Field{Name: name, Type: eval.Storable(all[i].Type)})
	}
	if schema, err := row.NewResultSchema(fields); err == nil {
		if r, _, err := schema.Next(encoded); err == nil {
			return DescribeRow(r)
		}
	}
	return "{}"
}
