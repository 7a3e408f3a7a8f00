package parquetfile

import (
	"bytes"
	"encoding/binary"
	"math"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnstore/tarn/rpc/format/internal/fittest"
)

// diskLimits send all but the smallest pages to the temporary file, in a flow.
var diskLimits = limits{disk: usualLimits.disk}

func readWithin(t testing.TB, file []byte, within limits, rows int) fittest.Result {
	t.Helper()
	r, err := open(bytes.NewReader(file), int64(len(file)), within)
	if err != nil {
		return fittest.Result{Err: err}
	}
	return fittest.Read(t, r, rows)
}

// read fails the test if the place where pages are held changes the result.
func read(t testing.TB, file []byte) fittest.Result {
	t.Helper()
	want := readWithin(t, file, usualLimits, math.MaxInt)
	for _, within := range []limits{diskLimits, {whole: usualLimits.whole, disk: usualLimits.disk}, {pages: 1 << 30, dictionaries: 1 << 30}} {
		got := readWithin(t, file, within, math.MaxInt)
		if !reflect.DeepEqual(got.Rows, want.Rows) || (got.Err == nil) != (want.Err == nil) {
			t.Fatalf("within %+v, got %d rows and %v, and else %d rows and %v", within, len(got.Rows), got.Err, len(want.Rows), want.Err)
		}
	}
	return want
}

var (
	repetitions = map[string]format.FieldRepetitionType{"required": format.Required, "optional": format.Optional, "repeated": format.Repeated}
	physicals   = map[string]format.Type{
		"boolean": format.Boolean, "int32": format.Int32, "int64": format.Int64, "int96": format.Int96,
		"float": format.Float, "double": format.Double, "binary": format.ByteArray, "fixed": format.FixedLenByteArray,
	}
	groupTypes = map[string]deprecated.ConvertedType{"LIST": deprecated.List, "MAP": deprecated.Map, "MAP_KEY_VALUE": deprecated.MapKeyValue}
)

// schema parses fields like "optional LIST a { repeated int32 array } required fixed/16 b".
func schema(text string) []format.SchemaElement {
	elements, open := []format.SchemaElement{{Name: "root", NumChildren: thrift.New[int32](0)}}, []int{0}
	for words := strings.Fields(text); len(words) > 0; {
		switch words[0] {
		case "{":
			open, words = append(open, len(elements)-1), words[1:]
		case "}":
			open, words = open[:len(open)-1], words[1:]
		default:
			count := &elements[open[len(open)-1]].NumChildren
			count.Set(count.V + 1)
			elements, words = append(elements, parseElement(words[0], words[1], words[2])), words[3:]
		}
	}
	return elements
}

func parseElement(repetition, kind, name string) format.SchemaElement {
	e := format.SchemaElement{Name: name, RepetitionType: thrift.New(repetitions[repetition])}
	kind, width, fixed := strings.Cut(kind, "/")
	if fixed {
		e.TypeLength.Set(int32(fittest.Must(strconv.Atoi(width))))
	}
	if physical, ok := physicals[kind]; ok {
		e.Type.Set(physical)
	} else if converted, ok := groupTypes[kind]; ok {
		e.ConvertedType.Set(converted)
	}
	return e
}

// draft is a file of one row group, whose metadata parquet-go encodes.
type draft struct {
	schema []format.SchemaElement
	rows   int
	codec  format.CompressionCodec
	leaves [][]draftPage
	edit   func(*format.FileMetaData)
}

type draftPage struct {
	header format.PageHeader
	packed []byte
}

// simple has a page for each leaf.
func simple(fields string, rows int, pages ...draftPage) draft {
	d := draft{schema: schema(fields), rows: rows}
	for _, p := range pages {
		d.leaves = append(d.leaves, []draftPage{p})
	}
	return d
}

func marshal(v any) []byte { return fittest.Must(thrift.Marshal(new(thrift.CompactProtocol), v)) }

func (d draft) bytes() []byte {
	file, group := []byte(magic), format.RowGroup{NumRows: int64(d.rows)}
	for _, e := range d.schema {
		if !e.Type.Valid || len(group.Columns) == len(d.leaves) {
			continue
		}
		chunk := format.ColumnMetaData{Type: e.Type.V, Codec: d.codec, DataPageOffset: int64(len(file))}
		for _, p := range d.leaves[len(group.Columns)] {
			file = append(append(file, marshal(&p.header)...), p.packed...)
			chunk.NumValues += int64(p.header.DataPageHeader.V.NumValues + p.header.DataPageHeaderV2.V.NumValues)
			if p.header.Type == format.DictionaryPage {
				chunk.DictionaryPageOffset, chunk.DataPageOffset = chunk.DataPageOffset, int64(len(file))
			}
		}
		group.Columns = append(group.Columns, format.ColumnChunk{MetaData: chunk})
	}
	metadata := format.FileMetaData{Version: 1, Schema: d.schema, NumRows: group.NumRows, RowGroups: []format.RowGroup{group}}
	if d.edit != nil {
		d.edit(&metadata)
	}
	return sealed(file, marshal(&metadata))
}

func sealed(pages, footer []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(append(pages, footer...), uint32(len(footer))), magic...)
}

func dataPage(entries int, encoding format.Encoding, parts ...[]byte) draftPage {
	data := bytes.Join(parts, nil)
	return draftPage{packed: data, header: format.PageHeader{
		UncompressedPageSize: int32(len(data)), CompressedPageSize: int32(len(data)),
		DataPageHeader: thrift.New(format.DataPageHeader{
			NumValues: int32(entries), Encoding: encoding, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
		}),
	}}
}

func dictionaryPage(count int, data []byte) draftPage {
	return draftPage{packed: data, header: format.PageHeader{
		Type: format.DictionaryPage, UncompressedPageSize: int32(len(data)), CompressedPageSize: int32(len(data)),
		DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: int32(count)}),
	}}
}

// entries is a PLAIN page with a digit for each level. A kind of level that it lacks is "".
func entries(repetitions, definitions string, values ...any) draftPage {
	return dataPage(max(len(definitions), len(values)), format.Plain, runs(repetitions), runs(definitions), encode(values...))
}

func runs(digits string) (data []byte) {
	for _, digit := range []byte(digits) {
		data = append(data, 1<<1, digit-'0')
	}
	if data == nil {
		return nil
	}
	return encode(string(data))
}

func run(count int, number byte) []byte {
	return append(binary.AppendUvarint(nil, uint64(count)<<1), number)
}

// encode lays out an int as an INT32, a string after its length, and all else as it is.
func encode(values ...any) (data []byte) {
	for _, v := range values {
		switch v := v.(type) {
		case int:
			data = binary.LittleEndian.AppendUint32(data, uint32(v))
		case string:
			data = append(binary.LittleEndian.AppendUint32(data, uint32(len(v))), v...)
		default:
			data = fittest.Must(binary.Append(data, binary.LittleEndian, v))
		}
	}
	return data
}
