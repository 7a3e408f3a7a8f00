package parquet

import (
	"encoding/binary"

	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// lengthBytes is the size of the length before a STRING, a BINARY or a page's levels.
const lengthBytes = 4

// long returns a value that is stored as INT32 or INT64.
func (l *leaf) long(value []byte) int64 {
	if l.typ.Kind == row.KindDecimal {
		wide := cell.Unscaled(value)
		return int64(binary.BigEndian.Uint64(wide[8:]))
	}
	return cell.Long(value)
}

func (l *leaf) appendLong(dst []byte, v int64) []byte {
	if l.width == 4 {
		return binary.LittleEndian.AppendUint32(dst, uint32(v))
	}
	return binary.LittleEndian.AppendUint64(dst, uint64(v))
}

// appendValue appends as a value of package cell what is stored as plain: l.width bytes,
// the content of a STRING or BINARY, or one byte for a BOOLEAN.
func (l *leaf) appendValue(dst, plain []byte) []byte {
	var v int64
	switch l.physical {
	case format.Int32:
		v = int64(int32(binary.LittleEndian.Uint32(plain)))
	case format.Int64:
		v = int64(binary.LittleEndian.Uint64(plain))
	case format.FixedLenByteArray:
		return appendSized(dst, cell.Shortest(plain))
	case format.ByteArray:
		return appendSized(dst, plain)
	default:
		return append(dst, plain...)
	}
	if l.typ.Kind == row.KindDecimal {
		var wide [8]byte
		binary.BigEndian.PutUint64(wide[:], uint64(v))
		return appendSized(dst, cell.Shortest(wide[:]))
	}
	return binary.AppendVarint(dst, v)
}

func appendSized(dst, content []byte) []byte {
	return append(binary.AppendVarint(dst, int64(len(content))), content...)
}
