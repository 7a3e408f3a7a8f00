package row

import (
	"encoding/binary"
	"fmt"
	"unicode/utf8"
)

const (
	markNull    = 0 // the two branches of the Avro union ["null", T]
	markPresent = 2

	reasonShort  = "the data ends too soon"
	reasonVarint = "its varint is cut off or longer than it needs to be"
	reasonUTF8   = "it is not well-formed UTF-8"
)

// Check verifies that data is exactly count rows, each within SizeMax, whose
// every value fits its column. The data may be hostile: Check takes linear
// time, and allocates only for an error, which names the row (from 1) and the
// column. The one thing it cannot see at that cost is a key repeated in a map.
func (s *Schema) Check(data []byte, count int) error {
	if count < 0 {
		return fmt.Errorf("the row count %d is negative", count)
	}
	for i := range count {
		size, err := s.root.checkFields(data, 0)
		if err == nil && size > SizeMax {
			err = errTooLarge
		}
		if err != nil {
			return fmt.Errorf("row %d of %d: %w", i+1, count, err)
		}
		data = data[size:]
	}
	if len(data) > 0 {
		return fmt.Errorf("%d bytes are left over after %d rows", len(data), count)
	}
	return nil
}

// Next splits the first row off data and checks it as Check does, but for its
// size: a change of schema can take a stored row past SizeMax. The Row
// shares data's memory, which must not change while the Row is in use.
func (s *Schema) Next(data []byte) (r Row, rest []byte, err error) {
	size, err := s.root.checkFields(data, 0)
	if err != nil {
		return Row{}, data, err
	}
	return Row{schema: s, data: data[:size:size]}, data[size:], nil
}

// check verifies the value that starts at data[at], and returns where it ends.
// So do the functions below, for one kind each.
func (n *node) check(data []byte, at int) (int, error) {
	if n.nullable {
		switch {
		case at < len(data) && data[at] == markPresent:
			at++
		case at < len(data) && data[at] == markNull:
			return at + 1, nil
		default:
			return n.malformed(data, at, "a nullable value must start with the union index 0 or 1")
		}
	}
	switch n.kind {
	case KindBoolean:
		if at >= len(data) || data[at] > 1 {
			return n.malformed(data, at, "it must be the byte 0 or 1")
		}
		return at + 1, nil
	case KindFloat, KindDouble:
		end := at + n.floatBits()/8
		if end > len(data) {
			return n.malformed(data, at, reasonShort)
		}
		return end, nil
	case KindDecimal, KindString, KindBinary:
		return n.checkBytes(data, at)
	case KindArray, KindMap:
		return n.checkBlocks(data, at)
	case KindStruct:
		return n.checkFields(data, at)
	}
	return n.checkLong(data, at)
}

func (n *node) checkFields(data []byte, at int) (_ int, err error) {
	for _, field := range n.fields {
		if at, err = field.check(data, at); err != nil {
			return 0, inField(err, field)
		}
	}
	return at, nil
}

func (n *node) checkLong(data []byte, at int) (int, error) {
	v, end := readVarint(data, at)
	switch {
	case end < 0:
		return n.malformed(data, at, reasonVarint)
	case v < n.least || v > n.most:
		return 0, n.refuse(fmt.Sprint(v), n.reasonRange())
	case n.step > 1 && v%n.step != 0:
		return 0, n.refuse(n.text(n.putLong(nil, v)), reasonFraction(n.typ.Precision))
	}
	return end, nil
}

func (n *node) checkBytes(data []byte, at int) (int, error) {
	size, start := readVarint(data, at)
	if start < 0 {
		return n.malformed(data, at, reasonVarint)
	}
	if size < 0 || size > int64(len(data)-start) {
		return n.malformed(data, at, fmt.Sprintf("its length is %d, with %d bytes left", size, len(data)-start))
	}
	value := data[start : start+int(size)]
	switch n.kind {
	case KindString:
		if !utf8.Valid(value) {
			return 0, n.refuse(string(value), reasonUTF8)
		}
	case KindDecimal:
		if size == 0 || size > decimalBytesMax {
			return n.malformed(data, at, fmt.Sprintf("it must take from 1 to %d bytes", decimalBytesMax))
		}
		if d := decodeDecimal(value, n.typ.Scale); !d.digits.less(powersOfTen[n.typ.Precision]) {
			return 0, n.refuse(d.String(), n.reasonRange())
		}
	}
	return start + len(value), nil
}

func (n *node) checkBlocks(data []byte, at int) (_ int, err error) {
	for index := 0; ; {
		count, size, start := readBlockHeader(data, at)
		if start < 0 {
			return n.malformed(data, at, "a block's count or size is malformed, or more than the data holds")
		}
		if count == 0 {
			return start, nil
		}
		end := start
		for range count {
			if end, err = n.checkItem(data, end, index); err != nil {
				return 0, err
			}
			index++
		}
		if size >= 0 && size != int64(end-start) {
			return n.malformed(data, at, fmt.Sprintf("a block of %d bytes claims to have %d", end-start, size))
		}
		at = end
	}
}

func (n *node) checkItem(data []byte, at, index int) (_ int, err error) {
	if n.key != nil {
		at, err = n.key.check(data, at)
	}
	if err == nil {
		at, err = n.elem.check(data, at)
	}
	if err != nil {
		return 0, inElement(err, index)
	}
	return at, nil
}

// readBlockHeader returns a block's item count, its size in bytes or -1 if it
// gives none, and where its items start, or -1 if the header is bad.
func readBlockHeader(data []byte, at int) (count, size int64, start int) {
	count, start = readVarint(data, at)
	size = -1
	if count < 0 {
		count = -count
		if size, start = readVarint(data, start); size < 0 {
			return 0, 0, -1
		}
	}
	if count < 0 || count > int64(len(data)-start) {
		return 0, 0, -1
	}
	return count, size, start
}

// readVarint returns the zigzag varint at data[at] and where it ends, or 0 and
// -1 if it is cut off, overflows or is padded with zeros.
func readVarint(data []byte, at int) (v int64, end int) {
	var bits uint64
	for i, b := range data[at:] {
		if i == binary.MaxVarintLen64-1 && b > 1 || i > 0 && b == 0 {
			break
		}
		bits |= uint64(b&0x7f) << (7 * uint(i) & 63)
		if b < 0x80 {
			return int64(bits>>1) ^ -int64(bits&1), at + i + 1
		}
	}
	return 0, -1
}

// malformed reports bytes that are no value at all, and shows the first few.
func (n *node) malformed(data []byte, at int, reason string) (int, error) {
	if at >= len(data) {
		return 0, n.refuseDescribed("nothing", reasonShort)
	}
	shown := data[at:min(len(data), at+binary.MaxVarintLen64)]
	return 0, n.refuseDescribed(fmt.Sprintf("the data at [% x]", shown), reason)
}
