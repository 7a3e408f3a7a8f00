// Package records reads and writes Kafka's record batches, and maps records to the rows of a raw
// stream. It is not public API.
//
// A batch is big-endian, and crc is CRC-32C of everything after it:
//
//	| first offset i64 | length i32 | leader epoch i32 | magic 2 | crc u32 | attributes i16 |
//	| last offset delta i32 | first time i64 | greatest time i64 | producer i64 | epoch i16 |
//	| first sequence i32 | count i32 | records, compressed as a whole |
//
// A record is zigzag varints, and bytes after their length, which is -1 for null:
//
//	| length | attributes i8 | time delta | offset delta | key | value | count | headers' keys and values |
package records

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

const (
	headerSize = 61
	magic      = 2

	// Of the attributes.
	codecMask     = 0x07
	appendTime    = 0x08
	transactional = 0x10
	control       = 0x20

	// NoTime is the time of a record that has none.
	NoTime = -1
)

var (
	// ErrCorrupt marks a batch that was damaged on its way, so that sending it again may help.
	ErrCorrupt = errors.New("the batch does not match its length or checksum")
	// ErrOldFormat marks the message sets of Kafka before 0.11.
	ErrOldFormat = errors.New("only record batches of Kafka 0.11 and later are taken")

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	be         = binary.BigEndian
)

// Batch is one that a producer sent.
type Batch struct {
	Producer      int64 // negative without idempotence
	Epoch         int16
	Sequence      uint32
	Count         int
	Checksum      uint32
	Transactional bool

	codec     int
	firstTime int64
	records   []byte
}

// Record aliases its batch. A nil key or value is null.
type Record struct {
	Key, Value  []byte
	Time        int64 // in Unix milliseconds
	HeaderCount int
	Headers     []byte // their keys and values, as in a batch
}

// Parse checks all but the records.
func Parse(data []byte) (b Batch, _ error) {
	switch {
	case len(data) > 16 && data[16] < magic:
		return b, ErrOldFormat
	case len(data) < headerSize || data[16] != magic || int64(be.Uint32(data[8:])) > int64(len(data)-12):
		return b, ErrCorrupt
	case int(be.Uint32(data[8:])) < len(data)-12:
		return b, errors.New("a request has one batch for each partition")
	}
	attributes, count := be.Uint16(data[21:]), int32(be.Uint32(data[57:]))
	b = Batch{
		Checksum: be.Uint32(data[17:]), firstTime: int64(be.Uint64(data[27:])), Producer: int64(be.Uint64(data[43:])), Epoch: int16(be.Uint16(data[51:])),
		Sequence: be.Uint32(data[53:]), Count: int(count), Transactional: attributes&transactional != 0, codec: int(attributes & codecMask), records: data[headerSize:],
	}
	switch {
	case crc32.Checksum(data[21:], castagnoli) != b.Checksum:
		return b, ErrCorrupt
	case attributes&control != 0:
		return b, errors.New("a producer cannot send control records")
	case count < 1 || int32(be.Uint32(data[23:])) != count-1:
		return b, fmt.Errorf("the batch has %d records, and other offsets for them", count)
	case b.Producer >= 0 && (int32(b.Sequence) < 0 || b.Epoch < 0), b.Producer < 0 && b.Transactional:
		return b, errors.New("the batch lacks its producer, epoch or sequence")
	}
	return b, nil
}

// Compressed reports whether the batch needs Unpack.
func (b *Batch) Compressed() bool { return b.codec != 0 }

// Size is that of the records, as they are now.
func (b *Batch) Size() int { return len(b.records) }

// Error is the fault of one record.
type Error struct {
	Record int // from 0
	Err    error
}

func (e *Error) Error() string { return fmt.Sprintf("record %d of the batch: %v", e.Record, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

// Each visits the records of a batch that is not compressed. A record is valid only for the call.
func (b *Batch) Each(visit func(*Record) error) error {
	var r Record
	all := fields{rest: b.records}
	for i := range b.Count {
		f := fields{rest: all.bytes()}
		if len(f.rest) == 0 {
			return &Error{i, errMalformed}
		}
		f.rest = f.rest[1:]
		r.Time = b.firstTime + f.varint()
		delta := f.varint()
		r.Key, r.Value = f.bytes(), f.bytes()
		count := f.varint()
		r.HeaderCount, r.Headers = int(count), f.rest
		for n := count; n > 0 && !f.failed; n-- {
			key, _ := f.bytes(), f.bytes()
			f.failed = f.failed || key == nil
		}
		if f.failed || len(f.rest) > 0 || count < 0 || delta != int64(i) {
			return &Error{i, errMalformed}
		} else if err := visit(&r); err != nil {
			return &Error{i, err}
		}
	}
	if len(all.rest) > 0 {
		return fmt.Errorf("the batch has more than its %d records", b.Count)
	}
	return nil
}

var errMalformed = errors.New("it is malformed")

// fields yields zeros after a failure.
type fields struct {
	rest   []byte
	failed bool
}

func (f *fields) varint() int64 {
	v, n := binary.Varint(f.rest)
	if n <= 0 {
		f.rest, f.failed = nil, true
		return 0
	}
	f.rest = f.rest[n:]
	return v
}

func (f *fields) bytes() (data []byte) {
	if n := f.varint(); n < -1 || n > int64(len(f.rest)) {
		f.rest, f.failed = nil, true
	} else if n >= 0 {
		data, f.rest = f.rest[:n:n], f.rest[n:]
	}
	return data
}
