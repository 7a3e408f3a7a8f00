package avro

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"slices"

	"github.com/tarnstore/tarn/log/disk"
)

// Position is the start of a block, or the end of the file. The zero Position is the first block.
type Position struct {
	offset int64
	sync   marker
}

// Reader reads one file's blocks in order.
type Reader struct {
	at     Position
	stream stream
	in     *bufio.Reader // nil unless a ranged read is open

	packed, rows []byte
}

// NewReader reads a file of the given size from a position in it. It makes one ranged read,
// when first asked for a block.
func NewReader(src Source, size int64, at Position) *Reader {
	return &Reader{at: at, stream: stream{src: src, size: size}}
}

// Next returns a block's verified rows, which are valid until the next call, or io.EOF at the
// end of the file. After a failure, or Close, it makes a new ranged read from Position.
func (r *Reader) Next() (rows []byte, count int, err error) {
	if rows, count, err = r.next(); err != nil {
		_ = r.Close() // the first error says more
	}
	return rows, count, err
}

// Position is that of the block which Next would return.
func (r *Reader) Position() Position { return r.at }

// Close ends the ranged read, if one is open.
func (r *Reader) Close() error {
	r.in = nil
	return r.stream.Close()
}

func (r *Reader) next() (rows []byte, count int, err error) {
	if r.in == nil {
		r.open(r.at.offset)
	}
	if r.at.offset == 0 {
		if err := r.readHeader(); err != nil {
			return nil, 0, err
		}
	}
	if r.at.offset == r.stream.size {
		return nil, 0, io.EOF
	}
	return r.readBlock()
}

func (r *Reader) open(offset int64) {
	r.stream.offset = offset
	r.in = bufio.NewReader(&r.stream)
}

// offset is that of the next byte to be read.
func (r *Reader) offset() int64 { return r.stream.offset - int64(r.in.Buffered()) }

// readHeader finds the parts of a header that vary, and checks all of it against what they imply.
func (r *Reader) readHeader() (err error) {
	r.packed = r.packed[:0]
	if start, err := r.read(len(magic) + 1); err != nil {
		return err
	} else if !bytes.HasPrefix(start, []byte(magic)) {
		return disk.Corruptf("the file is not an Avro container")
	}
	var metadata [8][]byte // keys and values
	for i := range metadata {
		size, err := r.readCount(blockBytesMax)
		if err != nil {
			return err
		}
		if metadata[i], err = r.read(size); err != nil {
			return err
		}
		if i == 1 && (string(metadata[0]) != versionKey || string(metadata[1]) != version) {
			return disk.Corruptf("the Avro header lacks %s %s, so another program or a newer Tarn wrote the file", versionKey, version)
		}
	}
	end, err := r.read(1 + len(marker{}))
	if err != nil {
		return err
	}
	first := Position{offset: r.offset(), sync: marker(end[1:])}
	if !bytes.Equal(r.packed, encodeHeader(metadata[5], first.sync, first.offset == r.stream.size)) {
		return disk.Corruptf("the Avro header does not match its checksum, or all blocks after it are missing")
	}
	r.at = first
	return nil
}

func (r *Reader) readBlock() (rows []byte, count int, err error) {
	r.packed = r.packed[:0]
	if count, err = r.readCount(blockBytesMax); err != nil {
		return nil, 0, err
	}
	size, err := r.readCount(packedBytesMax)
	if err != nil {
		return nil, 0, err
	}
	data, err := r.read(size + len(marker{}))
	if err != nil {
		return nil, 0, err
	}
	if size < sealBytes || marker(data[size:]) != r.at.sync {
		return nil, 0, r.damaged("does not end in the sync marker")
	}
	covered := len(r.packed) - len(marker{}) - 4
	if blockCRC(r.at.offset, r.packed[:covered]) != binary.LittleEndian.Uint32(r.packed[covered:]) {
		return nil, 0, r.damaged("does not match its checksum")
	}
	switch last, ends := r.packed[covered-1] == 1, r.offset() == r.stream.size; {
	case ends && !last:
		return nil, 0, r.damaged("is not the last, but nothing follows it")
	case last && !ends:
		return nil, 0, r.damaged("is the last, but more follows it")
	}
	zstd, err := decoder()
	if err != nil {
		return nil, 0, err
	}
	if r.rows, err = zstd.DecodeAll(data[:size-sealBytes], r.rows[:0]); err != nil {
		return nil, 0, r.damaged("does not decompress: " + err.Error())
	}
	if count == 0 || count > len(r.rows) {
		return nil, 0, r.damaged("has an impossible number of rows")
	}
	r.at.offset = r.offset()
	return r.rows, count, nil
}

// read adds the file's next bytes to r.packed, and returns them.
func (r *Reader) read(size int) ([]byte, error) {
	if int64(size) > r.stream.size-r.offset() {
		return nil, r.damaged("runs past the end of the file")
	}
	start := len(r.packed)
	r.packed = slices.Grow(r.packed, size)[:start+size]
	_, err := io.ReadFull(r.in, r.packed[start:])
	return r.packed[start:], err
}

// readCount reads a varint that must be from 0 to limit.
func (r *Reader) readCount(limit int64) (int, error) {
	for start := len(r.packed); ; {
		if _, err := r.read(1); err != nil {
			return 0, err
		}
		if count, n := binary.Varint(r.packed[start:]); n < 0 || count < 0 || count > limit {
			return 0, r.damaged("has an impossible length")
		} else if n > 0 {
			return int(count), nil
		}
	}
}

func (r *Reader) damaged(how string) error {
	if r.at.offset == 0 {
		return disk.Corruptf("the Avro header %s", how)
	}
	return disk.Corruptf("the Avro block at byte %d %s", r.at.offset, how)
}
