package key

import (
	"encoding/binary"
	"math/bits"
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

func (l *Layout) binaryRow(dst []byte, values [][]byte) []byte {
	start := len(dst)
	dst, slots := startBinaryRow(dst, len(l.Hashed))
	for i, column := range l.Hashed {
		var slot uint64
		dst, slot = appendSlot(dst, start, &l.Fields[column].Type, values[column]) // keys are never null
		binary.LittleEndian.PutUint64(dst[slots+i*slotBytes:], slot)
	}
	return dst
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
