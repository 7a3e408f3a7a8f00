package avro

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	magic      = "Obj\x01"
	version    = "1"
	versionKey = "tarn.format"
	sealMagic  = "\x5a\x2a\x4d\x18\x05\x00\x00\x00"
	sealBytes  = len(sealMagic) + 1 + 4

	blockBytes = 256 << 10 // of rows, unless one alone is longer
	// blockBytesMax has room for a manifest entry, which holds several keys of a row's size.
	blockBytesMax  = 64 << 20
	packedBytesMax = blockBytesMax + blockBytesMax/128
)

type marker [16]byte

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Both run at most one call for each core, so their memory does not grow with the open files.
var (
	encoder = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(true),
			zstd.WithWindowSize(blockBytes), zstd.WithLowerEncoderMem(true))
	})
	decoder = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(blockBytesMax))
	})
)

func encodeHeader(schema []byte, sync marker, empty bool) []byte {
	const entries = 4
	header := binary.AppendVarint([]byte(magic), entries)
	header = appendEntry(header, versionKey, []byte(version))
	header = appendEntry(header, "avro.codec", []byte("zstandard"))
	header = appendEntry(header, "avro.schema", schema)
	crc := crc32.Update(crc32.Checksum(header, castagnoli), castagnoli, appendFlag(sync[:], empty))
	header = appendEntry(header, "tarn.crc32c", fmt.Appendf(nil, "%08x", crc))
	return append(append(header, 0), sync[:]...)
}

func appendEntry(dst []byte, key string, value []byte) []byte {
	dst = append(binary.AppendVarint(dst, int64(len(key))), key...)
	return append(binary.AppendVarint(dst, int64(len(value))), value...)
}

func appendFlag(dst []byte, flag bool) []byte {
	if flag {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// appendCounts starts a block whose frame and seal take size bytes.
func appendCounts(dst []byte, rows, size int) []byte {
	return binary.AppendVarint(binary.AppendVarint(dst, int64(rows)), int64(size))
}

// blockCRC takes a block from its start up to its checksum.
func blockCRC(offset int64, block []byte) uint32 {
	crc := crc32.Checksum(binary.LittleEndian.AppendUint64(nil, uint64(offset)), castagnoli)
	return crc32.Update(crc, castagnoli, block)
}
