package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

const (
	magic          = "PAR1"
	checksumKey    = "tarn.v1.crc32c"
	checksumDigits = 8
	// checksumLead is what comes before the digits: the key, and the value's tag and length.
	checksumLead = checksumKey + "\x18\x08"

	// Three bytes for each leaf follow the checksum, so it is sought ever further from the end.
	tailBytesLeast = 4 << 10
	tailBytesMost  = 16 << 20

	transferBytes = 256 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func digits(sum uint32) string { return fmt.Sprintf("%08x", sum) }

// output counts, sums and gathers what a Writer writes. It stops at the first error.
type output struct {
	to      io.Writer
	size    int64
	sum     uint32
	waiting []byte
	err     error
}

func (o *output) write(p []byte) {
	o.size += int64(len(p))
	o.sum = crc32.Update(o.sum, castagnoli, p)
	if len(o.waiting)+len(p) > transferBytes {
		o.flush()
	}
	if len(p) > transferBytes {
		o.send(p)
	} else {
		o.waiting = append(o.waiting, p...)
	}
}

func (o *output) flush() {
	o.send(o.waiting)
	o.waiting = o.waiting[:0]
}

func (o *output) send(p []byte) {
	if o.err == nil && len(p) > 0 {
		_, o.err = o.to.Write(p)
	}
}

// seal writes the end of the file, once it has filled in the checksum there.
func (o *output) seal(tail []byte) {
	at := bytes.LastIndex(tail, []byte(checksumLead)) + len(checksumLead)
	sum := crc32.Update(o.sum, castagnoli, tail[:at])
	copy(tail[at:], digits(crc32.Update(sum, castagnoli, tail[at+checksumDigits:])))
	o.write(tail)
}

// verify checks every byte of a file, and returns the last eight.
func verify(file io.ReaderAt, size int64) (end [8]byte, err error) {
	tail, at, err := findChecksum(file, size)
	if err != nil {
		return end, err
	}
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	var sum uint32
	for offset, body := int64(0), size-int64(len(tail)); offset < body; offset += transferBytes {
		s.packed = sized(s.packed, int(min(transferBytes, body-offset)))
		if err := readAt(file, s.packed, offset); err != nil {
			return end, err
		}
		sum = crc32.Update(sum, castagnoli, s.packed)
	}
	sum = crc32.Update(crc32.Update(sum, castagnoli, tail[:at]), castagnoli, tail[at+checksumDigits:])
	if stored := tail[at : at+checksumDigits]; string(stored) != digits(sum) {
		return end, damaged("its bytes have the checksum %q, not %q", digits(sum), stored)
	}
	return [8]byte(tail[len(tail)-len(end):]), nil
}

// findChecksum returns the end of the file, and where in that the digits are.
func findChecksum(file io.ReaderAt, size int64) (tail []byte, at int, err error) {
	for length := int64(tailBytesLeast); ; length *= 8 {
		tail = make([]byte, max(0, min(length, size)))
		if err := readAt(file, tail, size-int64(len(tail))); err != nil {
			return nil, 0, err
		}
		if !bytes.HasSuffix(tail, []byte(magic)) {
			return nil, 0, damaged("it does not end as one, so it may be cut short")
		}
		at = bytes.LastIndex(tail, []byte(checksumLead))
		if at >= 0 && at+len(checksumLead)+checksumDigits <= len(tail) {
			return tail, at + len(checksumLead), nil
		}
		if length >= min(size, tailBytesMost) {
			return nil, 0, damaged("it has no %s, unless another program or a newer Tarn wrote it", checksumKey)
		}
	}
}

func readAt(file io.ReaderAt, p []byte, offset int64) error {
	n, err := file.ReadAt(p, offset)
	switch {
	case n == len(p):
		return nil
	case err == nil || errors.Is(err, io.EOF):
		return damaged("it ends before byte %d", offset+int64(len(p)))
	}
	return fmt.Errorf("reading the Parquet file at byte %d: %w", offset, err)
}

// errDamaged marks an error in a file's bytes, as opposed to one in fetching them.
var errDamaged = errors.New("the Parquet file is damaged")

// damaged wraps no other error, since a caller would take an io.EOF for the end of the rows.
func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errDamaged, fmt.Sprintf(format, args...))
}
