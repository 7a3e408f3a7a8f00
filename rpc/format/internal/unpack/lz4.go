package unpack

import (
	"encoding/binary"

	"github.com/pierrec/lz4/v4"
)

// LZ4 is the codec of raw LZ4 blocks. It cannot tell a full buffer from damage.
func LZ4(_ *State, dst, src []byte) (int, error) { return lz4.UncompressBlock(src, dst) }

// HadoopLZ4 is the codec of LZ4 in Hadoop's framing, or in none: writers have used one name for both.
func HadoopLZ4(s *State, dst, src []byte) (int, error) {
	if n, ok := hadoopBlocks(dst, src); ok {
		return n, nil
	}
	return LZ4(s, dst, src)
}

// A block is its whole size and then pieces, each after its compressed size.
func hadoopBlocks(dst, src []byte) (n int, ok bool) {
	size := func(most int) (int, bool) {
		if len(src) < 4 || int64(binary.BigEndian.Uint32(src)) > int64(most) {
			return 0, false
		}
		v := int(binary.BigEndian.Uint32(src))
		src = src[4:]
		return v, true
	}
	for len(src) > 0 {
		whole, ok := size(len(dst) - n)
		if !ok {
			return 0, false
		}
		for end := n + whole; n < end; {
			packed, ok := size(len(src) - 4)
			if !ok {
				return 0, false
			}
			more, err := lz4.UncompressBlock(src[:packed], dst[n:end:end])
			if err != nil {
				return 0, false
			}
			n, src = n+more, src[packed:]
		}
	}
	return n, true
}
