package batch

import (
	"fmt"
	"runtime"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// Codec is how a batch's rows are compressed.
type Codec uint8

// The codecs, as stored.
const (
	None Codec = 0
	Zstd Codec = 1
)

// Both are safe for concurrent use, and run at most one call for each core.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		return must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest),
			zstd.WithEncoderConcurrency(cores()), zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<20)))
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		return must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(cores()),
			zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(SizeMax)))
	})
)

// cores heeds a container's limit, and not the spare threads of a node.
func cores() int { return min(runtime.GOMAXPROCS(0), runtime.NumCPU()) }

// must is for constructors whose only errors are bad constant options.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Compress takes an unstamped batch of plain rows and returns one with the rows
// compressed, or the same one if that would not be smaller.
func Compress(plain []byte) ([]byte, Codec) {
	packed := encoder().EncodeAll(plain[HeaderSize:], make([]byte, HeaderSize, HeaderSize+len(plain)/2))
	if len(packed) >= len(plain) {
		return plain, None
	}
	return packed, Zstd
}

// CompressedSize is what rows would take under Zstd.
func CompressedSize(rows []byte) int {
	return min(len(rows), len(encoder().EncodeAll(rows, nil)))
}

// decompress never produces more than size bytes, whatever the frame claims.
func decompress(packed []byte, size int, scratch *[]byte) ([]byte, error) {
	if cap(*scratch) < size {
		*scratch = make([]byte, size)
	}
	rows, err := decoder().DecodeAll(packed, (*scratch)[:0:size])
	if err != nil {
		return nil, fmt.Errorf("batch does not decompress to its declared %d bytes: %w", size, err)
	}
	if len(rows) != size {
		return nil, fmt.Errorf("batch declares %d bytes of rows and decompresses to %d", size, len(rows))
	}
	return rows, nil
}
