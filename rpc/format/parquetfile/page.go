package parquetfile

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnstore/tarn/rpc/format/internal/unpack"
)

const (
	pageBytesMax      = 256 << 20
	headerWindowBytes = 512
)

var errChecksum = errors.New("its checksum does not match, so the file is damaged")

type codec struct {
	whole unpack.Codec
	flow  unpack.Flow
}

var codecs = map[format.CompressionCodec]codec{
	format.Uncompressed: {unpack.Copy, unpack.CopyFlow},
	format.Snappy:       {unpack.Snappy, unpack.SnappyFlow},
	format.Gzip:         {unpack.Gzip, unpack.GzipFlow},
	format.Brotli:       {unpack.Brotli, unpack.BrotliFlow},
	format.Lz4:          {unpack.HadoopLZ4, unpack.HadoopLZ4Flow},
	format.Zstd:         {unpack.Zstd, unpack.ZstdFlow},
	format.Lz4Raw:       {unpack.LZ4, unpack.LZ4Flow},
}

// page is a page's header, and its bytes as they are stored.
type page struct {
	kind     format.PageType
	size     int64 // decompressed
	packed   region
	crc      uint32
	hasCRC   bool
	entries  int64
	encoding format.Encoding

	repetitionEncoding, definitionEncoding format.Encoding // version 1
	repetitionBytes, definitionBytes       int64           // version 2, which never compresses them
	uncompressed                           bool
}

// pager reads and decompresses the pages of all leaves.
type pager struct {
	store
	file   region
	unread int64 // pages that overlapped could make a small file take any time

	headers       windows
	state         unpack.State
	packed, plain []byte
}

// readHeader returns the page that starts at a place in the file.
func (p *pager) readHeader(at int64) (page, error) {
	h, packedBytes := page{kind: absent, size: absent, entries: absent, encoding: absent}, int64(absent)
	t := readThrift(p.headers.open(p.file.slice(at, p.file.size)))
	for id := range t.fields() {
		switch id {
		case 1:
			h.kind = format.PageType(t.int())
		case 2:
			h.size = int64(t.int())
		case 3:
			packedBytes = int64(t.int())
		case 4:
			h.crc, h.hasCRC = uint32(t.long()), true
		case 5, 7:
			h.readDetails(t)
		case 8:
			h.readDetailsV2(t)
		}
	}
	switch {
	case t.err != nil:
		return h, t.err
	case max(h.size, packedBytes) >= pageBytesMax:
		return h, fmt.Errorf("it claims %d bytes, over the limit of %d MiB; write the file with smaller pages or row groups",
			max(h.size, packedBytes), pageBytesMax>>20)
	case min(h.repetitionBytes, h.definitionBytes) < 0 || h.levelBytes() > min(h.size, packedBytes):
		return h, errors.New("its header has impossible sizes")
	}
	var err error
	if h.packed, err = t.in.cut(packedBytes); err != nil {
		return h, err
	} else if p.unread -= t.in.position(); p.unread < 0 {
		return h, errors.New("the file's pages overlap")
	}
	return h, nil
}

// readDetails serves a dictionary too, whose first two fields are the same.
func (h *page) readDetails(t *compact) {
	for id := range t.fields() {
		switch {
		case id == 1:
			h.entries = int64(t.int())
		case id == 2:
			h.encoding = format.Encoding(t.int())
		case id == 3 && h.kind == format.DataPage:
			h.definitionEncoding = format.Encoding(t.int())
		case id == 4 && h.kind == format.DataPage:
			h.repetitionEncoding = format.Encoding(t.int())
		}
	}
}

func (h *page) readDetailsV2(t *compact) {
	for id := range t.fields() {
		switch id {
		case 1:
			h.entries = int64(t.int())
		case 4:
			h.encoding = format.Encoding(t.int())
		case 5:
			h.definitionBytes = int64(t.int())
		case 6:
			h.repetitionBytes = int64(t.int())
		case 7:
			h.uncompressed = !t.bool()
		}
	}
}

func (h *page) levelBytes() int64 { return h.repetitionBytes + h.definitionBytes }

// load checks a page and decompresses it into a slot.
func (p *pager) load(h *page, c codec, in *slot, budget *int64) (region, error) {
	to, err := p.reserve(in, h.size, budget)
	if err != nil {
		return region{}, err
	}
	if h.uncompressed || h.packed.size == h.levelBytes() { // no codec takes no bytes
		c = codecs[format.Uncompressed]
	}
	var size int64
	if max(h.size, h.packed.size) <= p.whole {
		size, err = p.loadWhole(h, c.whole, to)
	} else {
		size, err = p.loadFlowing(h, c.flow, to)
	}
	if err == nil && size != h.size {
		err = fmt.Errorf("it claims %d bytes once decompressed, and has %d", h.size, size)
	}
	return to.region, err
}

func (p *pager) loadWhole(h *page, decompress unpack.Codec, to room) (int64, error) {
	packed, err := h.packed.value(&p.packed, 0, h.packed.size)
	if err != nil {
		return 0, err
	} else if h.hasCRC && crc32.ChecksumIEEE(packed) != h.crc {
		return 0, errChecksum
	}
	plain := to.data
	if to.disk != nil {
		p.plain = sized(p.plain, h.size)
		plain = p.plain
	}
	levels := copy(plain, packed[:h.levelBytes()])
	n, err := decompress(&p.state, plain[levels:len(plain):len(plain)], packed[levels:])
	if err != nil {
		return 0, fmt.Errorf("it cannot be decompressed: %w", err)
	} else if to.disk != nil {
		_, err = to.WriteAt(plain, 0)
	}
	return int64(levels + n), err
}

func (p *pager) loadFlowing(h *page, decompress unpack.Flow, to room) (int64, error) {
	if h.hasCRC {
		sum := crc32.NewIEEE()
		if _, err := io.Copy(sum, h.packed.reader()); err != nil {
			return 0, err
		} else if sum.Sum32() != h.crc {
			return 0, errChecksum
		}
	}
	levels := h.levelBytes()
	if _, err := io.Copy(io.NewOffsetWriter(&to, 0), h.packed.slice(0, levels).reader()); err != nil {
		return 0, err
	}
	to.region = to.slice(levels, to.size)
	n, err := decompress.Run(&p.state, &to, to.size, h.packed.slice(levels, h.packed.size).reader())
	if err != nil {
		return 0, fmt.Errorf("it cannot be decompressed: %w", err)
	}
	return levels + n, nil
}
