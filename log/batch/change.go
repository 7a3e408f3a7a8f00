package batch

import (
	"encoding/binary"
	"errors"

	"github.com/tarnstore/tarn/log/row"
)

// keeping is the op of an UpdateAfter that leaves some columns as they are stored.
const keeping = row.Delete + 1

// AppendOp starts a row of a table's batch.
func AppendOp(dst []byte, op row.Op) []byte { return append(dst, byte(op)<<1) }

// AppendKeeping appends an update that leaves some columns, by rising position, as they are stored.
func AppendKeeping(dst []byte, schema *row.Schema, r any, kept []int) ([]byte, error) {
	dst, err := schema.Append(AppendOp(dst, keeping), r)
	for _, position := range kept {
		dst = binary.AppendVarint(dst, int64(position)+1)
	}
	return append(dst, 0), err
}

// NextChange splits the first row off the rows of a table's batch, and checks it.
func NextChange(schema *row.Schema, data []byte) (op row.Op, r row.Row, rest []byte, err error) {
	op, r, _, rest, err = NextWritten(schema, data)
	return op, r, rest, err
}

// NextWritten is NextChange, and also returns the columns that the row keeps. Some may be past the schema's.
func NextWritten(schema *row.Schema, data []byte) (op row.Op, r row.Row, kept []int, rest []byte, err error) {
	if len(data) == 0 || data[0]&1 != 0 || row.Op(data[0]>>1) > keeping {
		return 0, row.Row{}, nil, data, errors.New("a table's row must start with its op: the byte 0, 2, 4, 6 or 8")
	}
	op = row.Op(data[0] >> 1)
	if r, rest, err = schema.Next(data[1:]); err != nil || op != keeping {
		return op, r, nil, rest, err
	}
	for last := int64(0); ; {
		next, n := binary.Varint(rest)
		if n > 0 && next == 0 {
			return row.UpdateAfter, r, kept, rest[n:], nil
		} else if n <= 0 || next <= last || next > row.ColumnsMax {
			return 0, row.Row{}, nil, data, errors.New("the columns that a row keeps must rise, and end with a zero")
		}
		kept, last, rest = append(kept, int(next-1)), next, rest[n:]
	}
}
