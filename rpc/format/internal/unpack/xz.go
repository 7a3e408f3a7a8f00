package unpack

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"hash/crc64"

	"github.com/ulikunitz/xz/lzma"
)

const (
	xzMagic, xzEnd = "\xfd7zXZ\x00\x00", "YZ"
	xzHeaderBytes  = 12
	xzFilterLZMA2  = 0x21
)

var errXZ = errors.New("it is not an xz stream of one block of LZMA2 with a matching checksum")

// XZ is the codec of xz streams of at most one block, which is what Avro's writers make. It reads
// the framing itself, because package xz allocates for every block the window that the block claims.
func XZ(s *State, dst, src []byte) (int, error) {
	if len(src) < 2*xzHeaderBytes || !bytes.HasPrefix(src, []byte(xzMagic)) || !bytes.HasSuffix(src, []byte(xzEnd)) {
		return 0, errXZ
	}
	check, block := src[len(xzMagic)], src[xzHeaderBytes:]
	if block[0] == 0 && block[1] == 0 { // an index of no blocks
		return 0, nil
	}
	headerBytes := 4 * (int(block[0]) + 1)
	if headerBytes > len(block) || !onlyLZMA2(block[:headerBytes]) {
		return 0, errXZ
	}
	config := lzma.Reader2Config{DictCap: min(max(len(dst), lzma.MinDictCap), windowBytesMax)}
	stream, err := config.NewReader2(s.reading(block[headerBytes:]))
	if err != nil {
		return 0, notEOF(err)
	}
	n, err := fill(dst, stream)
	if err != nil {
		return 0, err
	}
	used := len(block) - s.source.Len()
	sum, known := xzChecksum(check, dst[:n])
	padding, indexOfOne := make([]byte, -used&3), []byte{0, 1}
	if !known || !bytes.HasPrefix(block[used:], bytes.Join([][]byte{padding, sum, indexOfOne}, nil)) {
		return 0, errXZ
	}
	return n, nil
}

// A block's header is its size, flags, up to two sizes that the flags announce, and the filters.
func onlyLZMA2(header []byte) bool {
	flags, rest := header[1], header[2:]
	for sizes := flags >> 6; sizes != 0; sizes &= sizes - 1 {
		_, n := binary.Uvarint(rest)
		rest = rest[max(n, 0):]
	}
	return flags&0x3f == 0 && len(rest) > 0 && rest[0] == xzFilterLZMA2
}

func xzChecksum(kind byte, data []byte) (sum []byte, known bool) {
	switch kind {
	case 1:
		return binary.LittleEndian.AppendUint32(nil, crc32.ChecksumIEEE(data)), true
	case 4:
		return binary.LittleEndian.AppendUint64(nil, crc64.Checksum(data, crc64.MakeTable(crc64.ECMA))), true
	case 10:
		return new(sha256.Sum256(data))[:], true
	}
	return nil, kind == 0
}
