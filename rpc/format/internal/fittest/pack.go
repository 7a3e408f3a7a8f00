package fittest

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"io"
	"slices"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

var zstdEncoder = sync.OnceValue(func() *zstd.Encoder { return Must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))) })

// Snappy compresses data as a raw block.
func Snappy(data []byte) []byte { return snappy.Encode(nil, data) }

// Zstd compresses data as one frame.
func Zstd(data []byte) []byte { return zstdEncoder().EncodeAll(data, nil) }

// Gzip compresses data.
func Gzip(data []byte) []byte {
	var packed bytes.Buffer
	writeAll(Must(gzip.NewWriterLevel(&packed, gzip.BestSpeed)), data)
	return packed.Bytes()
}

// Brotli compresses data.
func Brotli(data []byte) []byte {
	var packed bytes.Buffer
	writeAll(brotli.NewWriterLevel(&packed, 1), data)
	return packed.Bytes()
}

func writeAll(w io.WriteCloser, data []byte) {
	Must(w.Write(data))
	Check(w.Close())
}

// LZ4 compresses data as a raw block.
func LZ4(data []byte) []byte {
	packed := make([]byte, lz4.CompressBlockBound(len(data)))
	return packed[:Must(lz4.CompressBlock(data, packed, nil))]
}

// HadoopLZ4 compresses data as blocks of several pieces each.
func HadoopLZ4(data []byte) (packed []byte) {
	for block := range slices.Chunk(data, 3000) {
		packed = binary.BigEndian.AppendUint32(packed, uint32(len(block)))
		for piece := range slices.Chunk(block, 1000) {
			piece = LZ4(piece)
			packed = append(binary.BigEndian.AppendUint32(packed, uint32(len(piece))), piece...)
		}
	}
	return packed
}
