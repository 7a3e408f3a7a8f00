package parquetfile

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/encoding/bytestreamsplit"
	"github.com/parquet-go/parquet-go/encoding/delta"
	plainencoding "github.com/parquet-go/parquet-go/encoding/plain"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnstore/tarn/rpc/format/internal/fittest"
)

var packers = map[format.CompressionCodec]func([]byte) []byte{
	format.Uncompressed: slices.Clone[[]byte], format.Snappy: fittest.Snappy, format.Gzip: fittest.Gzip, format.Brotli: fittest.Brotli,
	format.Lz4: fittest.HadoopLZ4, format.Zstd: fittest.Zstd, format.Lz4Raw: fittest.LZ4,
}

// compressed returns p with all but the levels of version 2 compressed.
func (p draftPage) compressed(codec format.CompressionCodec) draftPage {
	levels := p.header.DataPageHeaderV2.V.DefinitionLevelsByteLength
	p.packed = slices.Concat(p.packed[:levels], packers[codec](p.packed[levels:]))
	p.header.CompressedPageSize = int32(len(p.packed))
	return p
}

func (p draftPage) withCRC() draftPage {
	p.header.CRC = int32(crc32.ChecksumIEEE(p.packed))
	return p
}

// sample is a way to store one optional column, whose values parquet-go encodes.
type sample struct {
	physical, typ string
	encoding      encoding.Encoding
}

func samples() (all []sample) {
	add := func(physical, typ string, more ...encoding.Encoding) {
		for _, e := range append(more, new(plainencoding.Encoding), new(rle.DictionaryEncoding)) {
			all = append(all, sample{physical, typ, e})
		}
	}
	add("boolean", "BOOLEAN", &rle.Encoding{BitWidth: 1})
	add("int32", "INT", new(delta.BinaryPackedEncoding), new(bytestreamsplit.Encoding))
	add("int64", "BIGINT", new(delta.BinaryPackedEncoding), new(bytestreamsplit.Encoding))
	add("binary", "BINARY", new(delta.LengthByteArrayEncoding), new(delta.ByteArrayEncoding))
	add("fixed/5", "BINARY", new(delta.ByteArrayEncoding), new(bytestreamsplit.Encoding))
	return all
}

func (s sample) String() string { return s.physical + " " + s.encoding.String() }

// value returns a number's value in this column as JSON, and as bytes if it is those.
func (s sample) value(n int64) (text string, data []byte) {
	switch s.physical {
	case "boolean":
		return fmt.Sprint(n&1 == 1), nil
	case "int32":
		return fmt.Sprint(int32(n)), nil
	case "int64":
		return fmt.Sprint(n), nil
	case "binary":
		data = bytes.Repeat(fmt.Append(nil, n), int(n&3*(n&7)))
	default:
		data = binary.BigEndian.AppendUint64(nil, uint64(n))[3:]
	}
	return `"` + base64.StdEncoding.EncodeToString(data) + `"`, data
}

func (s sample) encode(e encoding.Encoding, numbers []int64) []byte {
	var narrow []int32
	data, ends, truths := []byte{}, []uint32{0}, make([]byte, (len(numbers)+7)/8)
	for i, n := range numbers {
		_, v := s.value(n)
		narrow, data = append(narrow, int32(n)), append(data, v...)
		ends = append(ends, uint32(len(data)))
		truths[i/8] |= byte(n&1) << (i % 8)
	}
	switch s.physical {
	case "boolean":
		return fittest.Must(e.EncodeBoolean(nil, truths))
	case "int32":
		return fittest.Must(e.EncodeInt32(nil, narrow))
	case "int64":
		return fittest.Must(e.EncodeInt64(nil, numbers))
	case "binary":
		return fittest.Must(e.EncodeByteArray(nil, data, ends))
	}
	return fittest.Must(e.EncodeFixedLenByteArray(nil, data, 5))
}

// draft has pages of these sizes, in versions 1 and 2 by turns.
func (s sample) draft(seed uint64, codec format.CompressionCodec, sizes ...int) (d draft, want []string) {
	random := rand.New(rand.NewPCG(seed, 0))
	pool := make([]int64, 1+random.IntN(slices.Max(sizes)))
	for i := range pool {
		pool[i] = int64(random.Uint64()) >> (seed * 9 % 64)
	}
	var pages []draftPage
	indexed := s.encoding.Encoding() == format.RLEDictionary
	if indexed {
		pages = append(pages, dictionaryPage(len(pool), s.encode(new(plainencoding.Encoding), pool)).compressed(codec))
	}
	for i, size := range sizes {
		var numbers []int64
		var indexes []int32
		levels, pick := make([]byte, size), 0
		for j := range levels {
			text := "null"
			if j/20%3 == 1 || random.IntN(4) > 0 {
				if j/30%3 != 1 { // else a run
					pick = random.IntN(len(pool))
				}
				levels[j], numbers, indexes = 1, append(numbers, pool[pick]), append(indexes, int32(pick))
				text, _ = s.value(pool[pick])
			}
			want = append(want, `{"v":`+text+`}`)
		}
		var values []byte
		if indexed {
			values = fittest.Must(s.encoding.EncodeInt32(nil, indexes))
		} else {
			values = s.encode(s.encoding, numbers)
		}
		pages = append(pages, levelledPage(i%2 == 1, s.encoding.Encoding(), levels, values).compressed(codec))
	}
	return draft{schema: schema("optional " + s.physical + " v"), rows: len(want), codec: codec, leaves: [][]draftPage{pages}}, want
}

func levelledPage(v2 bool, e format.Encoding, levels, values []byte) draftPage {
	runs := fittest.Must((&rle.Encoding{BitWidth: 1}).EncodeLevels(nil, levels))
	if !v2 {
		return dataPage(len(levels), e, encode(string(runs)), values)
	}
	p := dataPage(0, e, runs, values)
	p.header.Type, p.header.DataPageHeader = format.DataPageV2, thrift.Null[format.DataPageHeader]{}
	p.header.DataPageHeaderV2.Set(format.DataPageHeaderV2{NumValues: int32(len(levels)), Encoding: e, DefinitionLevelsByteLength: int32(len(runs))})
	return p
}

func TestEveryEncodingWithEveryCodec(t *testing.T) {
	for _, s := range samples() {
		for codec := range packers {
			t.Run(fmt.Sprint(s, " ", codec), func(t *testing.T) {
				d, want := s.draft(uint64(codec), codec, 700, 1, 0, 300, 9)
				read(t, d.bytes()).Want(t, "v "+s.typ, want...)
			})
		}
	}
}

func TestNumbersOfEveryWidthAreUnpacked(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for width := range 65 {
		var want [groupSize]uint64
		packed := make([]byte, width)
		for i := range want {
			want[i] = random.Uint64() >> (64 - width)
			for bit := range bits.Len64(want[i]) {
				packed[(i*width+bit)/8] |= byte(want[i]>>bit&1) << ((i*width + bit) % 8)
			}
		}
		var g group
		in := new(windows).open(region{data: packed, size: int64(width)})
		if err := g.unpack(&in, width); err != nil || g.numbers != want {
			t.Errorf("%d bits: got %v and %v, want %v", width, g.numbers, err, want)
		}
	}
}

func TestWhatSomeWritersLeaveOutIsNotMissed(t *testing.T) {
	nulls := levelledPage(true, format.RLEDictionary, []byte{0}, nil)
	unpacked := levelledPage(true, format.Plain, []byte{1}, encode(5))
	unpacked.header.DataPageHeaderV2.V.IsCompressed.Set(false)
	unpadded := levelledPage(false, format.RLEDictionary, []byte{1, 1}, []byte{4, 1<<1 | 1, 0x01}).compressed(format.Snappy)
	d := draft{schema: schema("optional int32 v"), rows: 4, codec: format.Snappy, leaves: [][]draftPage{
		{dictionaryPage(2, encode(6, 7)).compressed(format.Snappy), nulls, unpacked, {header: format.PageHeader{Type: format.IndexPage}}, unpadded},
	}}
	d.edit = func(m *format.FileMetaData) {
		chunk := &m.RowGroups[0].Columns[0].MetaData
		m.NumRows, chunk.DataPageOffset, chunk.DictionaryPageOffset = 0, chunk.DictionaryPageOffset, 0
		m.RowGroups = append(m.RowGroups, format.RowGroup{})
	}
	read(t, d.bytes()).Want(t, "v INT", `{"v":null}`, `{"v":5}`, `{"v":7}`, `{"v":6}`)
}
