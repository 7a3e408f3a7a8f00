package parquetfile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/format"
)

const (
	plainDictionary = format.PlainDictionary //nolint:staticcheck // deprecated, but still written
	aheadBytes      = 1 << 10
)

// dictionary is the values that the pages of a chunk refer to by index.
type dictionary struct {
	loaded bool
	count  int64
	width  int64 // of a value in bytes; 0 for BOOLEAN and BYTE_ARRAY
	bits   bool  // BOOLEAN
	data   shelf
	starts shelf // of each BYTE_ARRAY in data, and then the end of the last

	dataSlot, startsSlot slot
}

// shelf is a region that is read in any order. On disk it reads a little ahead: writers number values
// as they first meet them, so a large dictionary is mostly read from front to back.
type shelf struct {
	region
	ahead   []byte
	aheadAt int64
}

func (s *shelf) get(buffer *[]byte, at, n int64) (_ []byte, err error) {
	if s.file == nil || n > aheadBytes {
		return s.value(buffer, at, n)
	}
	if at < s.aheadAt || at+n > s.aheadAt+int64(len(s.ahead)) {
		s.aheadAt = at
		_, err = s.value(&s.ahead, at, min(aheadBytes, s.size-at))
	}
	return s.ahead[at-s.aheadAt:][:n], err
}

func (d *dictionary) clear() {
	*d = dictionary{dataSlot: d.dataSlot, startsSlot: d.startsSlot}
	d.dataSlot.leaveDisk()
	d.startsSlot.leaveDisk()
}

func (d *dictionary) load(l *leaf, h *page) (err error) {
	bitsLeast := 8 * l.valueBytes()
	switch l.physical {
	case format.Boolean:
		bitsLeast = 1
	case format.ByteArray:
		bitsLeast = 8 * lengthBytes
	}
	switch {
	case d.loaded:
		return errors.New("it is a second dictionary")
	case h.encoding != format.Plain && h.encoding != plainDictionary:
		return fmt.Errorf("a dictionary in the encoding %v is not supported", h.encoding)
	case h.entries < 0 || h.entries > 8*h.size/bitsLeast:
		return fmt.Errorf("it claims %d values in %d bytes", h.entries, h.size)
	}
	d.loaded, d.count, d.width, d.bits = true, h.entries, l.valueBytes(), l.physical == format.Boolean
	if d.data.region, err = l.pager.load(h, l.codec, &d.dataSlot, &l.pager.dictionaries); err != nil || l.physical != format.ByteArray {
		return err
	}
	return d.findStarts(&l.pager.store)
}

func (d *dictionary) findStarts(s *store) error {
	starts, err := s.reserve(&d.startsSlot, lengthBytes*(d.count+1), &s.dictionaries)
	if err != nil {
		return err
	}
	d.starts.region = starts.region
	in, out := s.windows.open(d.data.region), bufio.NewWriter(io.NewOffsetWriter(&starts, 0))
	for i := int64(0); ; i++ {
		if _, err := out.Write(binary.LittleEndian.AppendUint32(out.AvailableBuffer(), uint32(in.position()))); err != nil {
			return err
		} else if i == d.count {
			return out.Flush()
		} else if _, err := in.cutSized(); err != nil {
			return err
		}
	}
}

// indexed reads a page of indexes, which starts with their width in bits.
type indexed struct {
	*dictionary
	indexes hybrid
}

func (d *dictionary) open(in cursor) (values, error) {
	width, err := in.take(1)
	switch {
	case !d.loaded:
		return nil, errors.New("it needs a dictionary, and its column has none")
	case err != nil:
		return nil, err
	case width[0] > 32:
		return nil, fmt.Errorf("its indexes claim %d bits each", width[0])
	}
	return &indexed{d, hybrid{in: in, width: int(width[0])}}, nil
}

func (d *indexed) next() ([]byte, error) {
	index, err := d.indexes.next()
	i, buffer := int64(index), &d.indexes.in.windows.large
	switch {
	case err != nil:
		return nil, err
	case i >= d.count:
		return nil, fmt.Errorf("it has the index %d for a dictionary of %d values", i, d.count)
	case d.width > 0:
		return d.data.get(buffer, i*d.width, d.width)
	case d.bits:
		v, err := d.data.get(buffer, i/8, 1)
		if err != nil {
			return nil, err
		}
		return truths[v[0]>>(i%8)&1], nil
	}
	bounds, err := d.starts.get(buffer, i*lengthBytes, 2*lengthBytes)
	if err != nil {
		return nil, err
	}
	start, end := int64(binary.LittleEndian.Uint32(bounds))+lengthBytes, int64(binary.LittleEndian.Uint32(bounds[lengthBytes:]))
	return d.data.get(buffer, start, end-start)
}
