package key

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

const (
	slotBytes = 8
	// Paimon keeps values up to these in their slot.
	inlineBytesMax, inlineDigitsMax, inlineFractionMax = 7, 18, 3
)

// Home returns a row's fixed bucket, or the bucket that assigns its key in a dynamic table.
// It is Paimon's choice, or Paimon's readers would prune the wrong files.
func (l *Layout) Home(values [][]byte) int {
	if l.Homes == 1 {
		return 0
	}
	var room [128]byte
	remainder := int(murmur3(l.binaryRow(room[:0], values))) % l.Homes
	return max(remainder, -remainder)
}

// binaryRow lays out the hashed columns as Paimon's BinaryRow: a header of null bits, a
// little-endian slot for each column, then the values that are too long for one. Keys are never null.
func (l *Layout) binaryRow(dst []byte, values [][]byte) []byte {
	header := (len(l.Hashed) + 71) / 64 * slotBytes
	dst = append(dst, make([]byte, header+len(l.Hashed)*slotBytes)...)
	for i, column := range l.Hashed {
		var slot uint64
		dst, slot = appendSlot(dst, &l.Fields[column].Type, values[column])
		binary.LittleEndian.PutUint64(dst[header+i*slotBytes:], slot)
	}
	return dst
}

func appendSlot(dst []byte, t *row.Type, value []byte) (_ []byte, slot uint64) {
	beyond := uint64(len(dst)) << 32
	switch t.Kind {
	case row.KindBoolean:
		return dst, uint64(value[0])
	case row.KindTinyInt:
		return dst, uint64(uint8(cell.Long(value)))
	case row.KindSmallInt:
		return dst, uint64(uint16(cell.Long(value)))
	case row.KindInt, row.KindDate:
		return dst, uint64(uint32(cell.Long(value)))
	case row.KindFloat, row.KindDouble:
		return dst, floatSlot(value)
	case row.KindString, row.KindBinary:
		data := cell.Bytes(value)
		if len(data) > inlineBytesMax {
			return append(append(dst, data...), make([]byte, -len(data)&7)...), beyond | uint64(len(data))
		}
		inline := [slotBytes]byte{7: 0x80 | byte(len(data))}
		copy(inline[:], data)
		return dst, binary.LittleEndian.Uint64(inline[:])
	case row.KindDecimal:
		wide := cell.Unscaled(value)
		if t.Precision <= inlineDigitsMax {
			return dst, binary.BigEndian.Uint64(wide[8:])
		}
		short := cell.Shortest(wide[:])
		return append(append(dst, short...), make([]byte, len(wide)-len(short))...), beyond | uint64(len(short))
	case row.KindTimestamp, row.KindTimestampLTZ:
		if micros := cell.Long(value); t.Precision > inlineFractionMax {
			within := (micros%1000 + 1000) % 1000
			return binary.LittleEndian.AppendUint64(dst, uint64((micros-within)/1000)), beyond | uint64(within*1000)
		}
	}
	return dst, uint64(cell.Long(value))
}

// floatSlot gives every NaN the bits of Java's, since they are all one key.
func floatSlot(value []byte) uint64 {
	switch nan := math.IsNaN(cell.Float(value)); {
	case len(value) == 4 && nan:
		return 0x7fc00000
	case len(value) == 4:
		return uint64(binary.LittleEndian.Uint32(value))
	case nan:
		return 0x7ff8000000000000
	}
	return binary.LittleEndian.Uint64(value)
}

// murmur3 is the 32-bit MurmurHash3 with Paimon's seed, for whole words.
func murmur3(data []byte) int32 {
	h := uint32(42)
	for words := data; len(words) > 0; words = words[4:] {
		k := bits.RotateLeft32(binary.LittleEndian.Uint32(words)*0xcc9e2d51, 15) * 0x1b873593
		h = bits.RotateLeft32(h^k, 13)*5 + 0xe6546b64
	}
	h ^= uint32(len(data))
	h = (h ^ h>>16) * 0x85ebca6b
	h = (h ^ h>>13) * 0xc2b2ae35
	return int32(h ^ h>>16)
}
