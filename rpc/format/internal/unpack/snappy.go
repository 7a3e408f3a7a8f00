package unpack

import (
	"bufio"
	"encoding/binary"

	"github.com/klauspost/compress/snappy"
)

// Snappy is the codec of raw Snappy blocks.
func Snappy(_ *State, dst, src []byte) (int, error) {
	size, err := snappy.DecodedLen(src)
	if err == nil && size > len(dst) {
		return 0, ErrFull
	} else if err == nil {
		_, err = snappy.Decode(dst, src)
	}
	return size, err
}

// SnappyFlow is the Flow of Snappy. The library decodes only a whole block at once.
func SnappyFlow(_ *State, dst *Output, src *bufio.Reader) error {
	size, err := binary.ReadUvarint(src)
	if err == nil && size > uint64(dst.size) {
		return ErrFull
	}
	for err == nil && uint64(dst.length()) < size {
		err = snappyElement(dst, src)
	}
	if err == nil && (uint64(dst.length()) > size || !ended(src)) {
		return snappy.ErrCorrupt
	}
	return err
}

// The low two bits of an element's first byte say whether it is a literal, or else how many bytes
// hold the distance of a copy.
func snappyElement(dst *Output, src *bufio.Reader) error {
	tag, err := src.ReadByte()
	if err != nil {
		return err
	}
	kind, n := tag&3, int64(tag>>2)
	if kind == 0 {
		const longLiteral = 60 // and above: the length follows
		if n >= longLiteral {
			if n, err = littleEndian(src, int(n)-longLiteral+1); err != nil {
				return err
			}
		}
		return dst.literal(src, n+1)
	}
	distance, err := littleEndian(src, 1<<(kind-1))
	if err != nil {
		return err
	} else if kind == 1 {
		return dst.repeat(n>>3<<8|distance, 4+n&7)
	}
	return dst.repeat(distance, n+1)
}

func ended(src *bufio.Reader) bool {
	next, _ := src.Peek(1) // after a failed read the output is short, or else complete
	return len(next) == 0
}
