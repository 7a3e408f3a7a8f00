package parquetfile

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format/internal/fittest"
)

func columns(count int, physical string, rows int, pages ...draftPage) draft {
	var fields strings.Builder
	for i := range count {
		fmt.Fprintf(&fields, "required %s c%d ", physical, i)
	}
	return draft{schema: schema(fields.String()), rows: rows, leaves: slices.Repeat([][]draftPage{pages}, count)}
}

func nestedLists(depth int) []byte {
	fields := strings.Repeat("optional LIST v { repeated group list { ", depth) + "optional int32 v" + strings.Repeat(" } }", depth)
	return simple(fields, 1, entries("0", "0")).bytes()
}

func TestSchemasAreReadUpToTheLimits(t *testing.T) {
	for _, file := range [][]byte{nestedLists(row.DepthMax), columns(row.ColumnsMax, "int32", 1, entries("", "", 1)).bytes()} {
		if got := read(t, file); got.Err != nil || len(got.Rows) != 1 {
			t.Errorf("got %d rows and %v", len(got.Rows), got.Err)
		}
	}
	read(t, nestedLists(row.DepthMax+1)).WantError(t, "deeper than the limit of 32")
	read(t, nestedLists(5000)).WantError(t, "deeper than the limit of 32")
	read(t, columns(row.ColumnsMax+1, "int32", 0).bytes()).WantError(t, "2001 columns")
	read(t, columns(20_001, "int32", 0).bytes()).WantError(t, "limit of 20000 types")
}

func TestLargePagesAreReadInLittleMemory(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	page := func(mebibytes int, codec format.CompressionCodec) draftPage {
		return dataPage(mebibytes<<17, format.Plain, make([]byte, mebibytes<<20)).compressed(codec)
	}
	wide, tall := columns(100, "int64", 1<<17, page(1, format.Zstd)), columns(2, "int64", 40<<17, page(40, format.Snappy))
	wide.codec, tall.codec = format.Zstd, format.Snappy
	for _, file := range [][]byte{wide.bytes(), tall.bytes()} {
		var got fittest.Result
		if used := fittest.AllocatedMiB(func() { got = readWithin(t, file, usualLimits, 100) }); used > 24 || got.Err != nil {
			t.Errorf("allocated %d MiB, and got %v", used, got.Err)
		}
		readWithin(t, file, limits{disk: 8 << 20}, 1).WantError(t, "over the limit of 8 MiB in all")
	}
	if left := fittest.Must(os.ReadDir(os.TempDir())); len(left) > 0 {
		t.Errorf("%s was left behind", left[0].Name())
	}
}

func TestABombIsRefused(t *testing.T) {
	for codec := range packers {
		bomb := dataPage(1, format.Plain, make([]byte, 24<<20)).compressed(codec)
		bomb.header.UncompressedPageSize = 1000
		d := simple("required int32 v", 1, bomb)
		d.codec = codec
		file := d.bytes()
		if used := fittest.AllocatedMiB(func() { readWithin(t, file, usualLimits, 1).WantError(t, "cannot be decompressed") }); used > 16 {
			t.Errorf("%v: allocated %d MiB", codec, used)
		}
	}
}

func TestAValueOverTheRowLimitIsUnfit(t *testing.T) {
	large := strings.Repeat("a", row.SizeMax+100)
	data, ends := []byte(large+"aab"), []uint32{0, uint32(len(large)), uint32(len(large)) + 3}
	for _, pages := range [][]draftPage{
		{entries("", "", large, "aab")},
		{dictionaryPage(2, encode(large, "aab")), dataPage(2, format.RLEDictionary, []byte{1}, run(1, 0), run(1, 1))},
		{dataPage(2, format.DeltaLengthByteArray, fittest.Must(new(delta.LengthByteArrayEncoding).EncodeByteArray(nil, data, ends)))},
		{dataPage(2, format.DeltaByteArray, fittest.Must(new(delta.ByteArrayEncoding).EncodeByteArray(nil, data, ends)))},
	} {
		read(t, columns(1, "binary", 2, pages...).bytes()).Want(t, "c0 BINARY", `{"c0":null} ! 8 MiB`, `{"c0":"YWFi"}`)
	}
}

func TestAnEndlessListIsRefused(t *testing.T) {
	const items = math.MaxInt32
	d := simple("repeated binary v", 1, dictionaryPage(1, encode(strings.Repeat("a", 100))))
	d.leaves[0] = append(d.leaves[0],
		dataPage(items, format.RLEDictionary, encode(string(run(1, 0))+string(run(items, 1)), string(run(items, 1))), []byte{1}, run(items, 0)))
	readWithin(t, d.bytes(), usualLimits, 1).WantError(t, "many times over the limit of 8 MiB")
}

func TestRowsAreReadWithoutAllocating(t *testing.T) {
	for _, s := range samples() {
		d, _ := s.draft(1, format.Snappy, 2000)
		file := d.bytes()
		if n := fittest.AllocationsPerRow(t, fittest.Must(Open(bytes.NewReader(file), int64(len(file))))); n > 0 {
			t.Errorf("%v: %v allocations a row", s, n)
		}
	}
}

func BenchmarkNext(b *testing.B) {
	for _, s := range samples() {
		b.Run(s.String(), func(b *testing.B) {
			d, _ := s.draft(4, format.Snappy, 20_000, 20_000)
			file, r := d.bytes(), &Reader{err: io.EOF}
			var encoded []byte
			for b.Loop() {
				if r.err != nil {
					r = fittest.Must(Open(bytes.NewReader(file), int64(len(file))))
				}
				encoded, _, _ = r.Next(encoded[:0])
			}
		})
	}
}
