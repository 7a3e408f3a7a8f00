package avrofile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/tarnstore/tarn/rpc/format/internal/fit"
	"github.com/tarnstore/tarn/rpc/format/internal/unpack"
)

const (
	magic     = "Obj\x01"
	syncBytes = 16

	entryBytesMax   = 4 << 20  // of a key or value in the header
	headerBytesMax  = 16 << 20 // of all of them
	entriesMax      = 10_000
	packedBytesMax  = 32 << 20
	blockBytesMax   = 64 << 20
	blockBytesLeast = 256 << 10
)

var (
	errCut    = errors.New("the file ends too soon")
	errVarint = errors.New("a number is cut off or has more than 64 bits")

	codecs = map[string]unpack.Codec{
		"": nil, "null": nil,
		"deflate": unpack.Deflate, "snappy": checkedSnappy, "zstandard": unpack.Zstd, "bzip2": unpack.Bzip2, "xz": unpack.XZ,
	}
)

// writer is what the header tells of the program that wrote the file.
type writer struct {
	archive bool // package archive/avro
	julian  bool // Spark, in its legacy calendar
}

// container reads the header and the blocks, and knows nothing of rows.
type container struct {
	in          *bufio.Reader
	schema      []byte
	writer      writer
	codec       unpack.Codec
	sync        []byte
	headerBytes int

	state         unpack.State
	packed, block []byte
}

func (c *container) readHeader() error {
	start, err := c.bytes(nil, len(magic))
	if err != nil && err != errCut {
		return err
	} else if string(start) != magic {
		return errors.New(`the file does not start with "Obj", as an Avro container file does`)
	}
	for entries := 0; ; {
		count, err := c.long()
		if err == nil && count < 0 {
			_, err = c.long()
		}
		if err != nil {
			return err
		} else if count == 0 {
			c.sync, err = c.bytes(nil, syncBytes)
			return err
		}
		for range uint64(max(count, -count)) {
			if entries++; entries > entriesMax {
				return fmt.Errorf("it is over the limit of %d entries", entriesMax)
			} else if err := c.readEntry(); err != nil {
				return err
			}
		}
	}
}

func (c *container) readEntry() error {
	key, err := c.sized(nil, entryBytesMax, "a key")
	if err != nil {
		return err
	}
	value, err := c.sized(nil, entryBytesMax, fmt.Sprintf("the entry %.80q", key))
	if err != nil {
		return err
	}
	if c.headerBytes += len(key) + len(value); c.headerBytes > headerBytesMax {
		return fmt.Errorf("it is over the limit of %d MiB", headerBytesMax>>20)
	}
	c.writer.julian = c.writer.julian || fit.NamesLegacyCalendar(string(key), string(value))
	switch string(key) {
	case "avro.schema":
		c.schema = value
	case "tarn.format":
		c.writer.archive = true
	case "avro.codec":
		var known bool
		if c.codec, known = codecs[string(value)]; !known {
			return fmt.Errorf("the codec %.80q is not supported; use null, deflate, snappy, zstandard, bzip2 or xz", value)
		}
	}
	return nil
}

// readBlock returns the next block, which is valid until the next call, or io.EOF.
func (c *container) readBlock() (rows int64, data []byte, err error) {
	if _, err := c.in.Peek(1); err != nil {
		return 0, nil, err
	}
	if rows, err = c.long(); err != nil {
		return 0, nil, err
	}
	limit := packedBytesMax
	if c.codec == nil {
		limit = blockBytesMax
	}
	if c.packed, err = c.sized(c.packed, limit, "it"); err != nil {
		return 0, nil, err
	}
	if sync, err := c.bytes(make([]byte, 0, syncBytes), syncBytes); err != nil {
		return 0, nil, err
	} else if !bytes.Equal(sync, c.sync) {
		return 0, nil, errors.New("it does not end with the file's sync marker, so the file is damaged")
	}
	if c.codec == nil {
		return rows, c.packed, nil
	}
	data, err = c.unpack()
	return rows, data, err
}

// unpack tries ever larger buffers, since a block does not say how large it is.
func (c *container) unpack() ([]byte, error) {
	for size := max(len(c.block), blockBytesLeast); size <= blockBytesMax; size *= 4 {
		if len(c.block) < size {
			c.block = make([]byte, size)
		}
		if n, err := c.codec(&c.state, c.block, c.packed); err == nil {
			return c.block[:n], nil
		} else if err != unpack.ErrFull {
			return nil, fmt.Errorf("it cannot be decompressed: %w", err)
		}
	}
	return nil, fmt.Errorf("it is over the limit of %d MiB once decompressed", blockBytesMax>>20)
}

func checkedSnappy(s *unpack.State, dst, src []byte) (int, error) {
	end := max(0, len(src)-crc32.Size)
	n, err := unpack.Snappy(s, dst, src[:end])
	if err == nil && crc32.ChecksumIEEE(dst[:n]) != binary.BigEndian.Uint32(src[end:]) {
		return 0, errors.New("its checksum does not match")
	}
	return n, err
}

func (c *container) long() (int64, error) {
	var digits [binary.MaxVarintLen64]byte
	for i := range digits {
		var err error
		if digits[i], err = c.in.ReadByte(); err != nil {
			return 0, cut(err)
		} else if v, n := binary.Varint(digits[:i+1]); n > 0 {
			return v, nil
		}
	}
	return 0, errVarint
}

func (c *container) sized(buffer []byte, limit int, what string) ([]byte, error) {
	size, err := c.long()
	switch {
	case err != nil:
		return nil, err
	case size < 0:
		return nil, fmt.Errorf("%s claims %d bytes", what, size)
	case size > int64(limit):
		return nil, fmt.Errorf("%s claims %d bytes, over the limit of %d MiB", what, size, limit>>20)
	}
	return c.bytes(buffer, int(size))
}

// bytes reuses buffer, and grows it only as bytes arrive.
func (c *container) bytes(buffer []byte, size int) ([]byte, error) {
	for buffer = buffer[:0]; len(buffer) < size; {
		if len(buffer) == cap(buffer) {
			buffer = append(make([]byte, 0, min(size+size/8, max(4*len(buffer), blockBytesLeast))), buffer...)
		}
		n, err := c.in.Read(buffer[len(buffer):min(size, cap(buffer))])
		if buffer = buffer[:len(buffer)+n]; err != nil && (err != io.EOF || len(buffer) < size) {
			return nil, cut(err)
		}
	}
	return buffer, nil
}

func cut(err error) error {
	if err == io.EOF {
		return errCut
	}
	return err
}
