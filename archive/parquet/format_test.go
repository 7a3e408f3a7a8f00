package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnstore/tarn/log/row"
)

// metadata decodes a footer whole, as other readers do.
func metadata(file []byte) *format.FileMetaData {
	end := len(file) - 8
	length := int(binary.LittleEndian.Uint32(file[end:]))
	decoded, n, err := new(format.FooterDecoder).Decode(file[end-length : end])
	if check(err); n != length {
		panic("the footer has trailing bytes")
	}
	return decoded
}

func decimal(precision int) row.Type {
	return row.Type{Kind: row.KindDecimal, Precision: precision, Scale: 2}
}

func TestScalarsMapAsInPaimon(t *testing.T) {
	for want, typ := range map[string]row.Type{
		"BOOLEAN 0":                             of(row.KindBoolean),
		"INT32 0 INT(8,true)":                   of(row.KindTinyInt),
		"INT32 0 INT(16,true)":                  of(row.KindSmallInt),
		"INT32 0":                               of(row.KindInt),
		"INT64 0":                               of(row.KindBigInt),
		"FLOAT 0":                               of(row.KindFloat),
		"DOUBLE 0":                              of(row.KindDouble),
		"INT32 0 DECIMAL(9,2)":                  decimal(9),
		"INT64 0 DECIMAL(10,2)":                 decimal(10),
		"INT64 0 DECIMAL(18,2)":                 decimal(18),
		"FIXED_LEN_BYTE_ARRAY 9 DECIMAL(19,2)":  decimal(19),
		"FIXED_LEN_BYTE_ARRAY 9 DECIMAL(21,2)":  decimal(21),
		"FIXED_LEN_BYTE_ARRAY 10 DECIMAL(22,2)": decimal(22),
		"FIXED_LEN_BYTE_ARRAY 13 DECIMAL(31,2)": decimal(31),
		"FIXED_LEN_BYTE_ARRAY 16 DECIMAL(38,2)": decimal(38),
		"BYTE_ARRAY 0 STRING":                   of(row.KindString),
		"BYTE_ARRAY 0":                          of(row.KindBinary),
		"INT32 0 DATE":                          of(row.KindDate),
		"INT64 0 TIMESTAMP(isAdjustedToUTC=false,unit=MILLIS)": {Kind: row.KindTimestamp, Precision: 3},
		"INT64 0 TIMESTAMP(isAdjustedToUTC=true,unit=MICROS)":  {Kind: row.KindTimestampLTZ, Precision: 4},
	} {
		e := metadata(write(columns(typ), nil)).Schema[1]
		if got := strings.TrimSpace(fmt.Sprint(e.Type.V, e.TypeLength.V, &e.LogicalType)); got != want {
			t.Errorf("%v is %s, want %s", typ, got, want)
		}
	}
}

func TestNestingAndFieldIDsFollowPaimon(t *testing.T) {
	fields := columns(notNull(of(row.KindInt)), arrayOf(mapOf(of(row.KindInt), notNull(structOf(arrayOf(of(row.KindInt)))))))
	fields[0].Name = "z" // not sorted
	describe := func(file []byte) (lines []string) {
		for _, e := range must(openFooter(bytes.NewReader(file), int64(len(file)))).schema {
			line := fmt.Sprint(e.Repetition.V, " ", e.Name, " ", &e.Logical)
			if e.ID.Valid {
				line += fmt.Sprint("=", e.ID.V)
			}
			lines = append(lines, strings.TrimSpace(line))
		}
		return lines
	}
	want := []string{
		"REQUIRED z =0",
		"OPTIONAL c1 LIST=1", "REPEATED list",
		"OPTIONAL element MAP=536871936", "REPEATED key_value",
		"REQUIRED key =536869885", "REQUIRED value =536871937",
		"OPTIONAL c0 LIST=2", "REPEATED list", "OPTIONAL element =536872960",
	}
	if got := describe(write(fields, nil)); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	var plain bytes.Buffer
	check(must(NewWriter(&plain, fields, Options{})).Close())
	if got := describe(plain.Bytes()); strings.Contains(strings.Join(got, ""), "=") {
		t.Errorf("a plain file has IDs: %q", got)
	}
}

func TestColumnsArePlainAndZstd(t *testing.T) {
	_, rows, file := sample()
	m := metadata(file)
	if m.NumRows != int64(len(rows)) || len(m.RowGroups) < 2 || len(m.ColumnOrders) != len(m.RowGroups[0].Columns) {
		t.Fatalf("%d rows in %d groups, with %d orders", m.NumRows, len(m.RowGroups), len(m.ColumnOrders))
	}
	for _, group := range m.RowGroups {
		for _, chunk := range group.Columns {
			if c := chunk.MetaData; c.Codec != format.Zstd || !slices.Equal(c.Encoding, []format.Encoding{format.Plain, format.RLE}) {
				t.Errorf("%v is %v in %v", c.PathInSchema, c.Encoding, c.Codec)
			}
		}
	}
}

func TestBoundsAtTheEdges(t *testing.T) {
	double := func(v float64) []byte { return binary.LittleEndian.AppendUint64(nil, math.Float64bits(v)) }
	many := func(unit string, count int, end string) []byte { return text(strings.Repeat(unit, count) + end) }
	for name, test := range map[string]struct {
		typ       row.Type
		values    [][]byte
		low, high []byte
	}{
		"integers":        {of(row.KindInt), [][]byte{long(5), nil, long(-7)}, long(-7), long(5)},
		"only null":       {of(row.KindInt), [][]byte{nil}, nil, nil},
		"nested":          {arrayOf(notNull(of(row.KindInt))), [][]byte{{2, 2, 0}}, nil, nil},
		"NaN":             {of(row.KindDouble), [][]byte{double(1), double(math.NaN()), double(math.Inf(-1)), double(math.Inf(1))}, nil, nil},
		"zero":            {of(row.KindDouble), [][]byte{double(0)}, double(math.Copysign(0, -1)), double(0)},
		"wide decimals":   {decimal(30), [][]byte{text("\x01"), text("\xff"), text("\x00\x80")}, text("\xff"), text("\x00\x80")},
		"empty text":      {of(row.KindString), [][]byte{text("")}, text(""), text("")},
		"text that fits":  {of(row.KindString), [][]byte{many("a", 64, "")}, many("a", 64, ""), many("a", 64, "")},
		"cut in a letter": {of(row.KindString), [][]byte{many("a", 63, "é")}, many("a", 63, ""), many("a", 62, "b")},
		"no upper bound":  {of(row.KindBinary), [][]byte{many("\xff", 65, "")}, nil, nil},
	} {
		fields := columns(test.typ)
		var rows [][][]byte
		for _, v := range test.values {
			rows = append(rows, [][]byte{v})
		}
		r := must(open(write(fields, rows), fields))
		var got [][]byte
		r.Keep(func(bounds func(int) (low, high []byte)) bool {
			low, high := bounds(0)
			got = append(got, low, high)
			return false
		})
		if left, err := drain(r); len(left) > 0 || err != nil || !reflect.DeepEqual(got, [][]byte{test.low, test.high}) {
			t.Errorf("%s: bounds %q, %d rows, %v", name, got, len(left), err)
		}
	}
}

func TestKeepSkipsOnlyTheGroupsItIsToldTo(t *testing.T) {
	fields := columns(of(row.KindString), notNull(of(row.KindBigInt)))
	var rows, want [][][]byte
	for i := range int64(100) {
		if rows = append(rows, [][]byte{nil, long(i)}); i/10 == 3 || i/10 == 7 {
			want = append(want, [][]byte{long(i)})
		}
	}
	r := must(open(write(fields, rows, sizes(32, 90)), fields[1:]))
	r.Keep(func(bounds func(int) (low, high []byte)) bool {
		low, high := bounds(0)
		return bytes.Equal(low, long(30)) || bytes.Equal(high, long(79))
	})
	if got, err := drain(r); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %x, %v", got, err)
	}
}
