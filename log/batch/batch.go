// Package batch is the unit of work of the log: Avro rows under a small header.
// A client builds it, the leader checks it once, and the same bytes then go to
// disk, to followers and to readers. It is not public API.
//
// The format, which has version 1, is public, since gRPC clients send it.
// Integers are little-endian, and crc is CRC-32C of everything after it:
//
//	| crc u32 | version u8 | codec u8 | spread u16 | schema u32 | count u32 |
//	| raw size u32 | digest u32 | sequence u64 | producer 16 bytes | rows |
//
// The rows are Avro records, back to back, and as a whole compressed by codec. In a batch
// for a table, or from its changelog, each row follows its op, as an Avro enum of +I, -U, +U, -D.
//
// A client may also send a fifth op: a +U that leaves some columns as they are stored. Their
// positions follow its row, rising, each as an Avro long of the position plus one, and then a zero.
package batch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

const (
	// HeaderSize is the number of bytes before the rows.
	HeaderSize = 48
	// SizeMax bounds a batch's rows, both as sent and once decompressed.
	SizeMax = 16 << 20

	version = 1
)

// ErrTooLarge marks a batch past SizeMax.
var ErrTooLarge = errors.New("the limit for a batch is 16 MiB, also once decompressed")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ProducerID names one writer. The zero ID opts out of deduplication.
type ProducerID [16]byte

// Header describes the rows of a batch.
type Header struct {
	Checksum uint32 // set by Stamp; tells a retry from other rows under the same sequence
	Codec    Codec
	// Spread is nonzero for a producer that a later process may resume. It is
	// the number of shards that the producer deals its rows over.
	Spread  uint16
	Schema  uint32
	Count   uint32
	RawSize uint32 // of the rows before compression
	// Digest is ExtendDigest over all rows that a resumable producer has sent
	// to this shard, these included.
	Digest uint32
	// Sequence is the number of rows that the producer sent to this shard before.
	Sequence uint64
	Producer ProducerID
}

// ExtendDigest folds uncompressed rows into a producer's running digest.
func ExtendDigest(digest uint32, rows []byte) uint32 {
	return crc32.Update(digest, castagnoli, rows)
}

// Stamp writes h into the first HeaderSize bytes of data, and checksums the whole.
func Stamp(data []byte, h Header) {
	le := binary.LittleEndian
	data[4], data[5] = version, byte(h.Codec)
	le.PutUint16(data[6:], h.Spread)
	le.PutUint32(data[8:], h.Schema)
	le.PutUint32(data[12:], h.Count)
	le.PutUint32(data[16:], h.RawSize)
	le.PutUint32(data[20:], h.Digest)
	le.PutUint64(data[24:], h.Sequence)
	copy(data[32:HeaderSize], h.Producer[:])
	le.PutUint32(data, crc32.Checksum(data[4:], castagnoli))
}

// ParseHeader decodes and checks the header alone. It is for bytes that some
// other checksum covers; all others go through Open.
func ParseHeader(data []byte) (Header, error) {
	if len(data) < HeaderSize {
		return Header{}, fmt.Errorf("a batch of %d bytes is shorter than its %d-byte header", len(data), HeaderSize)
	}
	if data[4] != version {
		return Header{}, fmt.Errorf("batch format version %d is unknown; this version of Tarn reads %d", data[4], version)
	}
	h := DecodeHeader(data)
	return h, h.check(len(data) - HeaderSize)
}

// DecodeHeader reads HeaderSize bytes that were checked before, and may now stand alone.
func DecodeHeader(data []byte) Header {
	le := binary.LittleEndian
	return Header{
		Checksum: le.Uint32(data),
		Codec:    Codec(data[5]),
		Spread:   le.Uint16(data[6:]),
		Schema:   le.Uint32(data[8:]),
		Count:    le.Uint32(data[12:]),
		RawSize:  le.Uint32(data[16:]),
		Digest:   le.Uint32(data[20:]),
		Sequence: le.Uint64(data[24:]),
		Producer: ProducerID(data[32:HeaderSize]),
	}
}

func (h Header) check(storedSize int) error {
	switch {
	case storedSize > SizeMax || h.RawSize > SizeMax:
		return fmt.Errorf("batch of %d bytes: %w", max(storedSize, int(h.RawSize)), ErrTooLarge)
	case h.Codec > Zstd:
		return fmt.Errorf("batch codec %d is unknown", h.Codec)
	case h.Count == 0 || h.Count > h.RawSize:
		return fmt.Errorf("a batch of %d bytes cannot hold %d rows", h.RawSize, h.Count)
	case h.Codec == None && int(h.RawSize) != storedSize:
		return fmt.Errorf("batch declares %d bytes of rows and has %d", h.RawSize, storedSize)
	case h.Sequence >= 1<<63:
		return fmt.Errorf("batch sequence %d is out of range", h.Sequence)
	}
	return nil
}

// Open verifies a batch and returns its uncompressed rows. They alias data, or,
// for a compressed batch, *scratch, which is grown as needed.
func Open(data []byte, scratch *[]byte) (Header, []byte, error) {
	h, err := ParseHeader(data)
	if err != nil {
		return Header{}, nil, err
	}
	if crc32.Checksum(data[4:], castagnoli) != h.Checksum {
		return Header{}, nil, errors.New("batch does not match its checksum")
	}
	if h.Codec == None {
		return h, data[HeaderSize:], nil
	}
	rows, err := decompress(data[HeaderSize:], int(h.RawSize), scratch)
	return h, rows, err
}
