package unpack

import (
	"bufio"
	"encoding/binary"
	"io"
	"math"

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

// LZ4Flow is the Flow of LZ4. The library decodes only a whole block at once.
func LZ4Flow(_ *State, dst *Output, src *bufio.Reader) error {
	return (&lz4Block{src, math.MaxInt64}).decode(dst)
}

// HadoopLZ4Flow is the Flow of HadoopLZ4, for less than 256 MiB.
func HadoopLZ4Flow(s *State, dst *Output, src *bufio.Reader) error {
	// A raw block starts with a count of literals in its top four bits, where such a size has none.
	if first, _ := src.Peek(1); len(first) == 0 || first[0]>>4 != 0 {
		return LZ4Flow(s, dst, src)
	}
	for !ended(src) {
		var whole, packed uint32
		if err := binary.Read(src, binary.BigEndian, &whole); err != nil {
			return err
		}
		for end := dst.length() + int64(whole); dst.length() < end; {
			if err := binary.Read(src, binary.BigEndian, &packed); err != nil {
				return err
			} else if err := (&lz4Block{src, int64(packed)}).decode(dst); err != nil {
				return err
			}
		}
	}
	return nil
}

// lz4Block ends with its source, or after left bytes.
type lz4Block struct {
	src  *bufio.Reader
	left int64
}

func (b *lz4Block) ReadByte() (byte, error) {
	if b.left--; b.left < 0 {
		return 0, io.EOF
	}
	return b.src.ReadByte()
}

// A block is sequences of literals and a copy, and the last has no copy.
func (b *lz4Block) decode(dst *Output) error {
	const copyLeast = 4
	for {
		token, err := b.ReadByte()
		if err != nil {
			return err
		}
		n, err := b.length(token >> 4)
		if err == nil {
			err = dst.literal(b.src, n)
		}
		if b.left -= n; err != nil || b.left == 0 || ended(b.src) {
			return err
		}
		distance, err := littleEndian(b, 2)
		if err != nil {
			return err
		} else if n, err = b.length(token & 15); err != nil {
			return err
		} else if err := dst.repeat(distance, n+copyLeast); err != nil {
			return err
		}
	}
}

func (b *lz4Block) length(start byte) (int64, error) {
	n := int64(start)
	for more := start == 15; more; {
		next, err := b.ReadByte()
		if err != nil {
			return 0, err
		}
		n, more = n+int64(next), next == 255
	}
	return n, nil
}
