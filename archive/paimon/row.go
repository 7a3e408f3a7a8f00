package paimon

import (
	"encoding/binary"

	"github.com/tarnstore/tarn/bucket/key"
	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/log/row"
)

// emptyRow is the stored row of no columns.
var emptyRow = AppendRow(nil, nil, nil)

// AppendRow appends values as a stored row. An ARRAY, MAP or STRUCT must be null.
func AppendRow(dst []byte, fields []row.Field, values [][]byte) []byte {
	return key.AppendBinaryRow(binary.BigEndian.AppendUint32(dst, uint32(len(fields))), fields, values)
}

// DecodeRow reverses AppendRow; nil stands for the empty row. The values share no memory with it.
func DecodeRow(fields []row.Field, stored []byte) ([][]byte, error) {
	stored = orEmptyRow(stored)
	if len(stored) >= 4 && binary.BigEndian.Uint32(stored) == uint32(len(fields)) {
		if values, ok := key.SplitBinaryRow(fields, stored[4:]); ok {
			return values, nil
		}
	}
	return nil, disk.Corruptf("a row of %d bytes in a manifest does not hold the %d columns of its schema", len(stored), len(fields))
}

func orEmptyRow(stored []byte) []byte {
	if len(stored) == 0 {
		return emptyRow
	}
	return stored
}
