package parquetfile

import (
	"errors"
	"fmt"
	"math/bits"

	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnstore/tarn/rpc/format/internal/fit"
)

var errLevel = errors.New("a level is higher than the schema allows")

// leaf reads the entries of one stored column. An entry is two levels, and a value if the
// definition level is the highest.
type leaf struct {
	next           levels // of the entry that is due, if peeked
	peeked         bool
	most           levels
	inPage, inRest int64 // entries not yet peeked at: in this page, and in the chunk's later ones
	rows           int64 // begun in this row group
	values         values
	scalar         *fit.Scalar
	*element

	repetitions, definitions hybrid

	pager      *pager
	codec      codec
	at         int64 // where the next page starts in the file
	page       int   // from 1
	slot       slot
	encoding   format.Encoding
	encoded    region // what values reads
	dictionary dictionary
	previous   prefix
}

// begin starts a row group.
func (l *leaf) begin(c chunk, rows int64) error {
	l.page, l.rows, l.at, l.inRest = 0, 0, c.start, c.entries
	l.slot.leaveDisk()
	l.dictionary.clear()
	var known bool
	switch l.codec, known = codecs[c.codec]; {
	case c.refusal != nil:
		return c.refusal
	case c.physical != l.physical:
		return errors.New("its metadata is missing, or has another type than the schema")
	case !known:
		return fmt.Errorf("the codec %v is not supported; use snappy, zstd, gzip, lz4, brotli or none", c.codec)
	case c.start < int64(len(magic)) || c.start > l.pager.file.size:
		return fmt.Errorf("it claims to start at byte %d, outside the file's pages", c.start)
	case c.entries < rows || c.entries > rows && l.most.repeated == 0:
		return fmt.Errorf("it claims %d values for %d rows", c.entries, rows)
	}
	return nil
}

func (l *leaf) ended() bool { return !l.peeked && l.inPage == 0 && l.inRest == 0 }

// peek reads the levels of the entry that is due.
func (l *leaf) peek() (err error) {
	if l.peeked {
		return nil
	}
	for l.inPage == 0 {
		if err := l.nextPage(); err != nil {
			return err
		}
	}
	var repeated, defined uint64
	if l.most.repeated > 0 {
		repeated, err = l.repetitions.next()
	}
	if l.most.defined > 0 && err == nil {
		defined, err = l.definitions.next()
	}
	if repeated > uint64(l.most.repeated) || defined > uint64(l.most.defined) {
		return errLevel
	}
	l.next, l.peeked, l.inPage = levels{byte(defined), byte(repeated)}, true, l.inPage-1
	return err
}

// take passes the entry that was peeked at, and returns its value, if any, as PLAIN stores it.
func (l *leaf) take() (v []byte, err error) {
	if l.peeked = false; l.next.repeated == 0 {
		l.rows++
	}
	if l.next.defined < l.most.defined {
		return nil, nil
	} else if l.values == nil { // not sooner: a page of nulls may lack even its encoding's header
		if l.values, err = l.openValues(); err != nil {
			return nil, err
		}
	}
	return l.values.next()
}

func (l *leaf) nextPage() error {
	if l.inRest == 0 {
		return errors.New("its values end before the rows do")
	}
	l.page++
	h, err := l.pager.readHeader(l.at)
	if err != nil {
		return err
	}
	l.at = h.packed.at + h.packed.size
	switch h.kind {
	case format.DataPage, format.DataPageV2:
		return l.openPage(&h)
	case format.DictionaryPage:
		return l.dictionary.load(l, &h)
	case format.IndexPage:
		return nil
	}
	return fmt.Errorf("the page type %d is not supported", h.kind)
}

func (l *leaf) openPage(h *page) error {
	if h.entries < 0 || h.entries > l.inRest {
		return fmt.Errorf("it claims %d values, and its column has %d left", h.entries, l.inRest)
	} else if h.entries == 0 {
		return nil
	}
	l.values, l.encoded, l.repetitions, l.definitions = nil, region{}, hybrid{}, hybrid{} // these hold the old page
	data, err := l.pager.load(h, l.codec, &l.slot, &l.pager.pages)
	if err != nil {
		return err
	}
	in := l.pager.windows.open(data)
	if l.repetitions, err = cutLevels(&in, h.kind, l.most.repeated, h.repetitionEncoding, h.repetitionBytes); err != nil {
		return err
	} else if l.definitions, err = cutLevels(&in, h.kind, l.most.defined, h.definitionEncoding, h.definitionBytes); err != nil {
		return err
	}
	l.encoding, l.encoded = h.encoding, in.remainder()
	l.inPage, l.inRest = h.entries, l.inRest-h.entries
	return nil
}

func cutLevels(in *cursor, kind format.PageType, most byte, encoding format.Encoding, size int64) (_ hybrid, err error) {
	var runs region
	switch {
	case kind == format.DataPageV2:
		runs, err = in.cut(size)
	case most == 0:
	case encoding == format.RLE:
		runs, err = in.cutSized()
	default:
		err = fmt.Errorf("levels in the encoding %v are not supported", encoding)
	}
	return hybrid{in: in.windows.open(runs), width: bits.Len8(most)}, err
}

// place adds where the leaf stands to a final error.
func (l *leaf) place(err error) error {
	if err == nil || fit.Unfit(err) {
		return err
	} else if l.page == 0 {
		return fmt.Errorf("column %.200q: %w", l.path(), err)
	}
	return fmt.Errorf("column %.200q, page %d: %w", l.path(), l.page, err)
}
