package query

import (
	"strings"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// describedBytesMax is as much as a table keeps of a rejected row.
const describedBytesMax = 8 << 20

// DescribeRow gives a row's JSON for a message or a reject list, cut off after 8 MiB.
func DescribeRow(r row.Row) string {
	return strings.ToValidUTF8(string(cell.AppendJSON(nil, r, describedBytesMax)), "")
}
