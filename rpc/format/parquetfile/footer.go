package parquetfile

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnstore/tarn/rpc/format/internal/fit"
)

// A file is the magic, the pages, the footer, the footer's length and the magic again.
// The numbers of fields, here and elsewhere, are those of parquet.thrift.
const (
	magic, encryptedMagic = "PAR1", "PARE"
	lengthBytes           = 4
	keyBytesMax           = 64
)

var errEncrypted = errors.New("it is encrypted, which is not supported")

// footer is a file's metadata. Row groups are read one at a time, since they may take gigabytes.
type footer struct {
	pages    region // the file up to the footer
	elements []element
	julian   bool // Spark wrote it in its legacy calendar

	groups     *compact
	groupsLeft int64
}

func findFooter(file region) (pages, metadata region, err error) {
	var head [len(magic)]byte
	var tail [lengthBytes + len(magic)]byte
	end := file.size - int64(len(tail))
	if end < int64(len(head)) {
		return pages, metadata, fmt.Errorf("%d bytes are too few for a Parquet file", file.size)
	} else if _, err := file.ReadAt(head[:], 0); err != nil {
		return pages, metadata, err
	} else if _, err := file.ReadAt(tail[:], end); err != nil {
		return pages, metadata, err
	}
	start := end - int64(binary.LittleEndian.Uint32(tail[:]))
	switch {
	case string(head[:]) == encryptedMagic:
		return pages, metadata, errEncrypted
	case string(head[:]) != magic:
		return pages, metadata, fmt.Errorf("the file does not start with %q, as a Parquet file does", magic)
	case string(tail[lengthBytes:]) != magic:
		return pages, metadata, fmt.Errorf("the file does not end with %q, so it may be cut short", magic)
	case start < int64(len(head)):
		return pages, metadata, fmt.Errorf("it claims %d bytes, and the file has %d", end-start, file.size)
	}
	return file.slice(0, start), file.slice(start, end), nil
}

func readFooter(file region) (*footer, error) {
	pages, metadata, err := findFooter(file)
	if err != nil {
		return nil, err
	}
	f, w := &footer{pages: pages}, &windows{size: windowBytesMost}
	var rows, groupRows int64
	t := readThrift(w.open(metadata))
	for id := range t.fields() {
		switch id {
		case 2:
			f.elements = readElements(t)
		case 3:
			rows = t.long()
		case 4:
			f.groups = &compact{in: w.open(t.in.remainder()), next: t.next}
			groupRows = countRows(t)
		case 5:
			f.julian = namesLegacyCalendar(t)
		}
	}
	switch {
	case t.err != nil:
		return nil, t.err
	case len(f.elements) == 0 || f.groups == nil:
		return nil, errors.New("it lacks a schema or a list of row groups")
	case rows != groupRows && rows != 0: // early versions of parquet-rs left it 0
		return nil, fmt.Errorf("it claims %d rows, and its row groups %d", rows, groupRows)
	}
	f.groupsLeft, _ = f.groups.list()
	return f, f.groups.err
}

func countRows(t *compact) (total int64) {
	for i := range t.items() {
		rows := int64(-1)
		for id := range t.fields() {
			if id == 3 {
				rows = t.long()
			}
		}
		if total += rows; rows < 0 || total < 0 {
			t.fail(fmt.Errorf("row group %d claims %d rows", i+1, rows))
		}
	}
	return total
}

func namesLegacyCalendar(t *compact) (legacy bool) {
	for range t.items() {
		var key, value string
		for id := range t.fields() {
			switch id {
			case 1:
				key = t.text(keyBytesMax)
			case 2:
				value = t.text(keyBytesMax)
			}
		}
		legacy = legacy || fit.NamesLegacyCalendar(key, value)
	}
	return legacy
}

// chunk describes the pages of one leaf in one row group.
type chunk struct {
	physical format.Type
	codec    format.CompressionCodec
	entries  int64 // values and nulls
	start    int64
	refusal  error
}

// nextGroup fills chunks, which has an item for each leaf.
func (f *footer) nextGroup(chunks []chunk) (rows int64, err error) {
	t, found := f.groups, int64(0)
	f.groupsLeft--
	t.beginItem(wireStruct)
	for id := range t.fields() {
		switch id {
		case 1:
			for i := range t.items() {
				if found = i + 1; found <= int64(len(chunks)) {
					chunks[i] = readChunk(t)
				}
			}
		case 3:
			rows = t.long()
		}
	}
	if rows != 0 && found != int64(len(chunks)) {
		t.fail(fmt.Errorf("it has %d columns, and the schema %d", found, len(chunks)))
	}
	return rows, t.err
}

func readChunk(t *compact) chunk {
	c := chunk{physical: absent, codec: absent}
	for id := range t.fields() {
		switch id {
		case 1:
			if path := t.text(keyBytesMax); path != "" {
				c.refusal = fmt.Errorf("its values are in another file, %q; load that one", path)
			}
		case 3:
			c.readMetadata(t)
		case 8, 9:
			c.refusal = errEncrypted
		}
	}
	return c
}

func (c *chunk) readMetadata(t *compact) {
	var dictionary int64
	for id := range t.fields() {
		switch id {
		case 1:
			c.physical = format.Type(t.int())
		case 4:
			c.codec = format.CompressionCodec(t.int())
		case 5:
			c.entries = t.long()
		case 9:
			c.start = t.long()
		case 11:
			dictionary = t.long()
		}
	}
	if dictionary > 0 && dictionary < c.start { // some write 0 for none
		c.start = dictionary
	}
}
