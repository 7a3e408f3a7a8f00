package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"
	"runtime"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"

	"github.com/tarnstore/tarn/log/row"
)

// Sizes before compression, with a byte for each level.
const (
	groupBytes     = 16 << 20
	pagesBytes     = 4 << 20 // one page of every column
	pageBytesLeast = 256
	pageBytesMost  = 128 << 10
	pageBytesMax   = row.SizeMax + 4*pageBytesMost // leaves room for what compression adds
)

const codersMax = 4

var (
	compact thrift.CompactProtocol

	compressor = sync.OnceValue(func() *zstd.Encoder {
		return must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
			zstd.WithWindowSize(1<<20), zstd.WithEncoderConcurrency(min(codersMax, runtime.NumCPU()))))
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		return must(zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(pageBytesMax)))
	})
)

// must is for errors that only a mistake in this package can cause.
func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// scratch is the memory needed only while a page is packed or unpacked, or a file is checked.
type scratch struct {
	levels, plain, packed []byte
	header                bytes.Buffer
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// sized returns size bytes of no particular content, in buffer if it is large enough.
func sized(buffer []byte, size int) []byte {
	if cap(buffer) < size {
		return make([]byte, size, size+size/8)
	}
	return buffer[:size]
}

// emptied returns buffer for reuse, unless a large value has left it far larger than size.
func emptied(buffer []byte, size int) []byte {
	if cap(buffer) > 2*size+pageBytesLeast {
		return nil
	}
	return buffer[:0]
}

// appendLevels appends levels of up to most. If that is 0, Parquet stores none.
func (s *scratch) appendLevels(dst, levels []byte, most byte) []byte {
	if most == 0 {
		return dst
	}
	codec := rle.Encoding{BitWidth: bits.Len8(most)}
	s.levels = must(codec.EncodeLevels(s.levels, levels))
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(s.levels))), s.levels...)
}

var errPage = errors.New("a page does not hold what its header says")

// cutLevels reverses appendLevels, reusing buffer.
func cutLevels(buffer, page []byte, most byte, count int) (levels, rest []byte, err error) {
	if most == 0 {
		return nil, page, nil
	}
	codec := rle.Encoding{BitWidth: bits.Len8(most)}
	runs, rest, ok := cutSized(page)
	if !ok || !runsHold(runs, codec.BitWidth, count) {
		return nil, nil, errPage
	}
	levels, err = codec.DecodeLevels(sized(emptied(buffer, count), count), runs)
	if err != nil || len(levels) != count {
		return nil, nil, errPage
	}
	return levels, rest, nil
}

// runsHold checks the count of levels, since the codec allocates whatever a run claims.
func runsHold(runs []byte, width, count int) bool {
	for len(runs) > 0 {
		header, n := binary.Uvarint(runs)
		if n <= 0 || header>>1 == 0 || header>>1 > uint64(count) {
			return false
		}
		levels, size := int(header>>1), 1
		if bitPacked := header&1 == 1; bitPacked {
			levels, size = 8*levels, width*levels
		}
		if levels > count || n+size > len(runs) {
			return false
		}
		runs, count = runs[n+size:], count-levels
	}
	return count == 0
}

func cutSized(data []byte) (content, rest []byte, ok bool) {
	if len(data) < lengthBytes {
		return nil, nil, false
	}
	size, data := binary.LittleEndian.Uint32(data), data[lengthBytes:]
	if uint64(size) > uint64(len(data)) {
		return nil, nil, false
	}
	return data[:size], data[size:], true
}
