package parquet

import (
	"bytes"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"github.com/tarnstore/tarn/log/row"
)

func expectRoundTrip(t *testing.T, fields []row.Field, rows, want [][][]byte) {
	t.Helper()
	if got, err := read(write(fields, rows), fields); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%d rows of %d came back changed: %v", len(got), len(want), err)
	}
}

func TestTheDeepestType(t *testing.T) {
	typ, values := of(row.KindInt), [][]byte{long(7)}
	for range row.DepthMax {
		// Each level holds a null, and every value of the level below.
		full := append(long(int64(len(values)+1)), 0)
		for _, v := range values {
			full = append(append(full, 2), v...)
		}
		typ, values = arrayOf(typ), [][]byte{append(full, 0), {0}}
	}
	rows := [][][]byte{{values[0]}, {nil}, {values[1]}, {values[0]}}
	expectRoundTrip(t, columns(typ), rows, rows)
}

func TestTheLargestValues(t *testing.T) {
	const items = 1 << 20 // several pages, whose ends fall within the row
	fields := columns(of(row.KindBinary), arrayOf(notNull(of(row.KindBigInt))), structOf(of(row.KindBinary)))
	large := appendSized(nil, make([]byte, row.SizeMax-8))
	rows := [][][]byte{
		{text("a"), {2, 2, 0}, nil},
		{large, nil, nil},
		{nil, slices.Concat(long(items), bytes.Repeat([]byte{1, 2, 3, 4}, items/4), []byte{0}), nil},
		{nil, nil, append([]byte{2}, large...)},
		{text("z"), {0}, {0}},
	}
	expectRoundTrip(t, fields, rows, rows)
}

func TestValuesComeBackInTheirShortestEncoding(t *testing.T) {
	fields := columns(arrayOf(notNull(of(row.KindInt))), decimal(5), decimal(38))
	blocks := slices.Concat(long(-2), long(2), long(5), long(6), long(1), long(7), long(0))
	expectRoundTrip(t, fields,
		[][][]byte{{blocks, text("\x00\x00\x00\x00\x00\x01"), text("\xff\xff\x80")}},
		[][][]byte{{slices.Concat(long(3), long(5), long(6), long(7), long(0)), text("\x01"), text("\x80")}})
}

func liveBytes() int64 {
	runtime.GC()
	runtime.GC() // empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// Each column in turn has a large value, for which none may keep the room.
func TestAWideTableTakesLittleMemory(t *testing.T) {
	const rows, liveBytesMax = 600, 16 << 20
	fields := columns(slices.Repeat([]row.Type{of(row.KindString)}, row.ColumnsMax)...)
	small, large := text("some words"), text(string(make([]byte, 100<<10)))
	values := slices.Repeat([][]byte{small}, len(fields))
	expectRoundTrip(t, fields, [][][]byte{values}, [][][]byte{values}) // starts the shared codecs

	var file bytes.Buffer
	before := liveBytes()
	w := must(NewWriter(&file, fields, Options{}))
	for i := range rows {
		values[i] = large
		check(w.Write(values))
		values[i] = small
	}
	if held := liveBytes() - before - int64(file.Cap()); held > liveBytesMax {
		t.Errorf("the writer holds %d bytes", held)
	}
	check(w.Close())

	before = liveBytes()
	r := must(open(file.Bytes(), fields))
	for i := range rows {
		if got := must(r.Next()); !bytes.Equal(got[i], large) || !bytes.Equal(got[i+1], small) {
			t.Fatalf("row %d is wrong", i)
		}
	}
	if held := liveBytes() - before; held > liveBytesMax/2 {
		t.Errorf("the reader holds %d bytes", held)
	}
	check(r.Close())
}

// A null STRUCT takes one byte of its row, but levels in every column below it.
func TestARowThatFansOutTakesLittleMemory(t *testing.T) {
	const items = 12000
	fields := columns(arrayOf(structOf(slices.Repeat([]row.Type{of(row.KindInt)}, row.ColumnsMax)...)))
	values := [][]byte{append(long(items), make([]byte, items+1)...)}
	file := write(fields, [][][]byte{values})
	before := liveBytes()
	r := must(open(file, fields))
	if !reflect.DeepEqual(must(r.Next()), values) {
		t.Error("the row came back changed")
	}
	if held := liveBytes() - before; held > 4*pagesBytes {
		t.Errorf("the reader holds %d bytes", held)
	}
	check(r.Close())
}

// typical returns the columns of a small table's file, and a function that gives its ith row.
func typical() ([]row.Field, func(i int) [][]byte) {
	id := notNull(of(row.KindBigInt))
	fields := columns(id, id, notNull(of(row.KindTinyInt)), id, of(row.KindString), of(row.KindDouble), arrayOf(of(row.KindInt)))
	random := rand.New(rand.NewPCG(1, 1))
	values := [][]byte{nil, nil, {0}, nil, text("user-00000000"), nil, {4, 2, 2, 0, 0}}
	return fields, func(i int) [][]byte {
		values[0] = binary.AppendVarint(values[0][:0], int64(i))
		values[1] = binary.AppendVarint(values[1][:0], random.Int64N(1<<30))
		values[3], values[4][6+i%8] = values[0], '0'+byte(random.IntN(10))
		values[5] = binary.LittleEndian.AppendUint64(values[5][:0], random.Uint64()>>2)
		return values
	}
}

func TestRowsAllocateNothingAndSizeIsClose(t *testing.T) {
	const rows = 300_000
	fields, nth := typical()
	var file bytes.Buffer
	w, i := must(NewWriter(&file, fields, Options{})), 0
	if n := testing.AllocsPerRun(rows, func() { i++; check(w.Write(nth(i))) }); n > 0 {
		t.Errorf("%v allocations to write a row", n)
	}
	estimate := w.Size()
	check(w.Close())
	if size := int64(file.Len()); w.Size() != size || estimate < size*9/10 || estimate > size*11/10 {
		t.Errorf("Size said %d and then %d, of %d", estimate, w.Size(), size)
	}
	r := must(open(file.Bytes(), fields))
	if n := testing.AllocsPerRun(rows, func() { must(r.Next()) }); n > 0 {
		t.Errorf("%v allocations to read a row", n)
	}
}

func BenchmarkWriteRow(b *testing.B) {
	fields, nth := typical()
	w := must(NewWriter(io.Discard, fields, Options{}))
	for i := 0; b.Loop(); i++ {
		check(w.Write(nth(i)))
	}
}

func typicalFile(rows int) ([]row.Field, []byte) {
	fields, nth := typical()
	var file bytes.Buffer
	w := must(NewWriter(&file, fields, Options{}))
	for i := range rows {
		check(w.Write(nth(i)))
	}
	check(w.Close())
	return fields, file.Bytes()
}

func BenchmarkReadRow(b *testing.B) {
	fields, file := typicalFile(300_000)
	r := must(open(file, fields))
	for b.Loop() {
		if _, err := r.Next(); err == io.EOF {
			r = must(open(file, fields))
		}
	}
}

func BenchmarkWriteAndReadTinyFile(b *testing.B) {
	for b.Loop() {
		fields, file := typicalFile(3)
		must(read(file, fields))
	}
}
