package avro

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"sync"

	hamba "github.com/hamba/avro/v2"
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
	w := hamba.NewWriter(nil, len(schema)+128)
	entry := func(key string, value []byte) {
		w.WriteString(key)
		w.WriteBytes(value)
	}
	_, _ = w.Write([]byte(magic)) // it only appends
	w.WriteBlockHeader(entries, 0)
	entry(versionKey, []byte(version))
	entry("avro.codec", []byte("zstandard"))
	entry("avro.schema", schema)
	crc := crc32.Update(crc32.Checksum(w.Buffer(), castagnoli), castagnoli, appendFlag(sync[:], empty))
	entry("tarn.crc32c", fmt.Appendf(nil, "%08x", crc))
	w.WriteBlockHeader(0, 0)
	return append(w.Buffer(), sync[:]...)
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
