package parquetfile

import (
	"bytes"
	"errors"
	"io"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnstore/tarn/rpc/format/internal/fittest"
)

func withPage(edit func(*format.PageHeader)) []byte {
	p := entries("", "", 1)
	edit(&p.header)
	return simple("required int32 v", 1, p).bytes()
}

func withFooter(edit func(*format.FileMetaData, *format.ColumnChunk)) []byte {
	d := simple("required int32 v", 1, entries("", "", 1))
	d.edit = func(m *format.FileMetaData) { edit(m, &m.RowGroups[0].Columns[0]) }
	return d.bytes()
}

func withPages(physical string, pages ...draftPage) []byte {
	return draft{schema: schema("required " + physical + " v"), rows: 1, leaves: [][]draftPage{pages}}.bytes()
}

func badFiles() map[string][]byte {
	type (
		header = *format.PageHeader
		meta   = *format.FileMetaData
		chunk  = *format.ColumnChunk
	)
	footer := func(data ...byte) []byte { return sealed([]byte(magic), data) }
	huge, index := []byte{0xff, 0xff, 0xff, 0xff, 0x07}, dataPage(1, format.RLEDictionary, []byte{1}, run(1, 1))
	overlapping := simple("required int64 v required int64 w", 1, entries("", "", int64(1)))
	overlapping.edit = func(m meta) { m.RowGroups[0].Columns = slices.Repeat(m.RowGroups[0].Columns, 2) }
	return map[string][]byte{
		"too few for a Parquet file":        nil,
		`does not start with "PAR1"`:        []byte("id,name\n1,someone\n"),
		"may be cut short":                  []byte("PAR1 and then some"),
		"footer: it is encrypted":           []byte("PARE\x00\x00\x00\x00PARE"),
		"claims 4294967295 bytes":           []byte("PAR1\xff\xff\xff\xffPAR1"),
		"lacks a schema":                    footer(0),
		"claims 2147483647 items":           footer(append([]byte{0x29, 0xfc}, huge...)...),
		"metadata is malformed":             footer(bytes.Repeat([]byte{0xac}, 100_000)...),
		"lacks some of its":                 withFooter(func(m meta, _ chunk) { m.Schema[0].NumChildren.V = math.MaxInt32 }),
		"belong to no group":                withFooter(func(m meta, _ chunk) { m.Schema[0].NumChildren.V = 0 }),
		"claims 2 rows, and its row groups": withFooter(func(m meta, _ chunk) { m.NumRows = 2 }),
		"row group 1 claims -1 rows":        withFooter(func(m meta, _ chunk) { m.RowGroups[0].NumRows = -1 }),
		"has 0 columns, and the schema 1":   withFooter(func(m meta, _ chunk) { m.RowGroups[0].Columns = nil }),
		"1 values for 1099511627776 rows":   withFooter(func(m meta, _ chunk) { m.NumRows, m.RowGroups[0].NumRows = 1<<40, 1<<40 }),
		`column "v": the codec LZO`:         withFooter(func(_ meta, c chunk) { c.MetaData.Codec = format.LZO }),
		`column "v": it is encrypted`:       withFooter(func(_ meta, c chunk) { c.EncryptedColumnMetadata = []byte{1} }),
		"in another file":                   withFooter(func(_ meta, c chunk) { c.FilePath = "part-0.parquet" }),
		"another type than the schema":      withFooter(func(_ meta, c chunk) { c.MetaData.Type = format.Float }),
		"outside the file's pages":          withFooter(func(_ meta, c chunk) { c.MetaData.DataPageOffset = 1 << 40 }),
		"over the limit of 256 MiB":         withPage(func(h header) { h.UncompressedPageSize = math.MaxInt32 }),
		"impossible sizes":                  withPage(func(h header) { h.CompressedPageSize = -1 }),
		"once decompressed, and has 4":      withPage(func(h header) { h.UncompressedPageSize = 200 << 20 }),
		"the page type 9":                   withPage(func(h header) { h.Type = 9 }),
		"RLE is not supported for INT32":    withPage(func(h header) { h.DataPageHeader.V.Encoding = format.RLE }),
		"pages overlap":                     overlapping.bytes(),
		"its column has none":               withPages("int32", index),
		"index 1 for a dictionary of 1":     withPages("int32", dictionaryPage(1, encode(1)), index),
		"1073741824 values in 4 bytes":      withPages("binary", dictionaryPage(1<<30, encode("")), index),
		"claim 33 bits":                     withPages("int32", dictionaryPage(1, encode(1)), dataPage(1, format.RLEDictionary, []byte{33})),
		"ends before all that it claims":    withPages("binary", entries("", "", math.MaxInt32)),
		"DELTA encoding is malformed":       withPages("int32", dataPage(1, format.DeltaBinaryPacked, huge, huge, huge)),
		"a value claims -1 bytes":           withPages("binary", dataPage(1, format.DeltaLengthByteArray, []byte{8, 1, 1, 1})),
		"not values of 4 each":              withPages("float", dataPage(1, format.ByteStreamSplit, make([]byte, 5))),
		"not laid out as a LIST":            simple("optional LIST v { required int32 x }", 0).bytes(),
		"neither fields nor a type":         simple("optional group v", 0).bytes(),
		"duplicate name":                    simple("optional int32 v optional int32 V", 0).bytes(),

		`row group 1 of the Parquet file: row 1, column "v", page 1: its checksum`: withPage(func(h header) { h.CRC = 1 }),
	}
}

func TestBadFilesAreRefusedInLittleMemory(t *testing.T) {
	for want, file := range badFiles() {
		if used := fittest.AllocatedMiB(func() { readWithin(t, file, usualLimits, math.MaxInt).WantError(t, want) }); used > 8 {
			t.Errorf("%s: allocated %d MiB", want, used)
		}
	}
}

func TestAChecksumCatchesEveryDamagedBit(t *testing.T) {
	p := entries("", "", 1, 2).withCRC()
	file := simple("required int32 v", 2, p).bytes()
	start := bytes.Index(file, p.packed)
	for bit := range 8 * len(p.packed) {
		damaged := slices.Clone(file)
		damaged[start+bit/8] ^= 1 << (bit % 8)
		read(t, damaged).WantError(t, "checksum")
	}
}

func TestNoDamagedByteBreaksAPromise(t *testing.T) {
	for _, s := range samples() {
		d, _ := s.draft(3, format.Uncompressed, 12, 12)
		file := d.bytes()
		for i := range file {
			for _, mask := range []byte{0x01, 0xff} {
				file[i] ^= mask
				readWithin(t, file, usualLimits, 100)
				file[i] ^= mask
			}
		}
	}
}

// failing fails one read.
type failing struct {
	io.ReaderAt
	before int
	err    error
}

func (f *failing) ReadAt(p []byte, at int64) (int, error) {
	if f.before--; f.before == -1 {
		return 0, f.err
	}
	return f.ReaderAt.ReadAt(p, at)
}

func TestAFailedReadIsNotTheEnd(t *testing.T) {
	for codec := range packers {
		d, want := samples()[len(samples())-1].draft(1, codec, 100, 100)
		file := d.bytes()
		for _, within := range []limits{usualLimits, diskLimits} {
			for _, err := range []error{io.EOF, errors.New("the disk failed")} {
				for before, failed := 0, true; failed; before++ {
					source, got := &failing{bytes.NewReader(file), before, err}, fittest.Result{}
					if r, err := open(source, int64(len(file)), within); err != nil {
						got.Err = err
					} else {
						got = fittest.Read(t, r, math.MaxInt)
					}
					if failed = source.before < 0; errors.Is(got.Err, io.EOF) || got.Err == nil && !reflect.DeepEqual(got.Rows, want) {
						t.Errorf("%v, read %d: got %d rows and %v", codec, before, len(got.Rows), got.Err)
					}
				}
			}
		}
	}
}
