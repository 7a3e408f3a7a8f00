package key

import (
	"bytes"
	"encoding/binary"
	"math"
	"unicode/utf8"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

const (
	slotBytes, decimalBytes = 8, 16
	// Paimon keeps values up to these in their slot.
	inlineBytesMax, inlineDigitsMax, inlineFractionMax = 7, 18, 3
)

// AppendBinaryRow lays out values as Paimon's BinaryRow: a byte for the row's kind and a null
// bit for each column, a little-endian slot for each, then the values that are too long for one.
// An ARRAY, MAP or STRUCT must be null.
func AppendBinaryRow(dst []byte, fields []row.Field, values [][]byte) []byte {
	start := len(dst)
	dst, slots := startBinaryRow(dst, len(fields))
	for i := range fields {
		var slot uint64
		if t := &fields[i].Type; values[i] == nil {
			dst[start+1+i/8] |= 1 << (i % 8)
			dst, slot = appendNullSlot(dst, start, t)
		} else {
			dst, slot = appendSlot(dst, start, t, values[i])
		}
		binary.LittleEndian.PutUint64(dst[slots+i*slotBytes:], slot)
	}
	return dst
}

func headerBytes(columns int) int { return (columns + 71) / 64 * slotBytes }

func startBinaryRow(dst []byte, columns int) (_ []byte, slots int) {
	return append(dst, make([]byte, headerBytes(columns)+columns*slotBytes)...), len(dst) + headerBytes(columns)
}

// appendNullSlot reserves room for a long value of fixed size even when it is null, as Java does.
func appendNullSlot(dst []byte, start int, t *row.Type) (_ []byte, slot uint64) {
	beyond := uint64(len(dst)-start) << 32
	switch {
	case t.Kind == row.KindDecimal && t.Precision > inlineDigitsMax:
		return append(dst, make([]byte, decimalBytes)...), beyond
	case (t.Kind == row.KindTimestamp || t.Kind == row.KindTimestampLTZ) && t.Precision > inlineFractionMax:
		return append(dst, make([]byte, slotBytes)...), beyond
	}
	return dst, 0
}

// appendSlot returns a value's slot, and adds what does not fit there to the row at dst[start:].
func appendSlot(dst []byte, start int, t *row.Type, value []byte) (_ []byte, slot uint64) {
	beyond := uint64(len(dst)-start) << 32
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

// SplitBinaryRow reverses AppendBinaryRow. It reports false for any bytes which that would
// not have written. The values share no memory with data.
func SplitBinaryRow(fields []row.Field, data []byte) (values [][]byte, ok bool) {
	slots := headerBytes(len(fields))
	if len(data) < slots+len(fields)*slotBytes {
		return nil, false
	}
	values = make([][]byte, len(fields))
	all := make([]byte, 0, len(data))
	for i := range fields {
		if data[1+i/8]>>(i%8)&1 == 1 {
			continue
		}
		start := len(all)
		all, ok = appendSlotValue(all, &fields[i].Type, data[slots+i*slotBytes:][:slotBytes], data)
		if !ok || len(all) > 2*len(data) { // only slots that overlap can add up to so much
			return nil, false
		}
		values[i] = all[start:len(all):len(all)]
	}
	var room [256]byte
	return values, bytes.Equal(AppendBinaryRow(room[:0], fields, values), data)
}

func appendSlotValue(dst []byte, t *row.Type, slot, data []byte) (_ []byte, ok bool) {
	number := int64(binary.LittleEndian.Uint64(slot))
	switch t.Kind {
	case row.KindBoolean:
		return append(dst, slot[0]), slot[0] <= 1
	case row.KindTinyInt:
		number = int64(int8(number))
	case row.KindSmallInt:
		number = int64(int16(number))
	case row.KindInt, row.KindDate:
		number = int64(int32(number))
	case row.KindFloat:
		return append(dst, slot[:4]...), true
	case row.KindDouble:
		return append(dst, slot...), true
	case row.KindString, row.KindBinary:
		content, ok := pointedAt(slot, data, uint32(number))
		if slot[7]&0x80 != 0 {
			content, ok = slot[:slot[7]&inlineBytesMax], true
		}
		return cell.AppendBytes(dst, content), ok && (t.Kind == row.KindBinary || utf8.Valid(content))
	case row.KindDecimal:
		if t.Precision <= inlineDigitsMax {
			var wide [slotBytes]byte
			binary.BigEndian.PutUint64(wide[:], uint64(number))
			return cell.AppendBytes(dst, cell.Shortest(wide[:])), true
		}
		short, _ := pointedAt(slot, data, uint32(number))
		return cell.AppendBytes(dst, short), len(short) > 0 && len(short) <= decimalBytes
	case row.KindTimestamp, row.KindTimestampLTZ:
		if t.Precision > inlineFractionMax {
			millis, ok := pointedAt(slot, data, slotBytes)
			if !ok {
				return dst, false
			}
			number = int64(binary.LittleEndian.Uint64(millis))*1000 + int64(uint32(number)/1000)
		}
	case row.KindArray, row.KindMap, row.KindStruct:
		return dst, false
	}
	return binary.AppendVarint(dst, number), true
}

// pointedAt returns the bytes of a row that start at the offset in a slot's upper half.
func pointedAt(slot, data []byte, size uint32) (_ []byte, ok bool) {
	offset := uint64(binary.LittleEndian.Uint32(slot[4:]))
	if offset+uint64(size) > uint64(len(data)) {
		return nil, false
	}
	return data[offset:][:size], true
}
