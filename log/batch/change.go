package batch

import (
	"errors"

	"github.com/tarnstore/tarn/log/row"
)

// AppendOp starts a row of a table's batch.
func AppendOp(dst []byte, op row.Op) []byte { return append(dst, byte(op)<<1) }

// NextChange splits the first row off the rows of a table's batch, and checks it.
func NextChange(schema *row.Schema, data []byte) (op row.Op, r row.Row, rest []byte, err error) {
	if len(data) == 0 || data[0]&1 != 0 || row.Op(data[0]>>1) > row.Delete {
		return 0, row.Row{}, data, errors.New("a table's row must start with its op: the byte 0, 2, 4 or 6")
	}
	r, rest, err = schema.Next(data[1:])
	return row.Op(data[0] >> 1), r, rest, err
}
