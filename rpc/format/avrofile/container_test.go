package avrofile

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/hamba/avro/v2/ocf"
	"github.com/ulikunitz/xz"

	"github.com/tarnstore/tarn/rpc/format/internal/fittest"
)

var oracleCodecs = []ocf.CodecName{ocf.Null, ocf.Deflate, ocf.Snappy, ocf.ZStandard}

func words(count int) (values, rows []string) {
	for i := range count {
		values = append(values, fmt.Sprint("word ", i*i))
		rows = append(rows, fmt.Sprintf(`{"value":%q}`, values[i]))
	}
	return values, rows
}

func xzFile(data []byte, rows int, check byte) []byte {
	var packed bytes.Buffer
	w := fittest.Must(xz.WriterConfig{CheckSum: check, DictCap: 1 << 16}.NewWriter(&packed))
	fittest.Must(w.Write(data))
	fittest.Check(w.Close())
	return append(header(`"string"`, "xz"), block(rows, packed.Bytes())...)
}

// Go has no bzip2 writer. The block holds the strings "a" and "b".
func bzip2File() []byte {
	return append(header(`"string"`, "bzip2"), block(2, fittest.Must(hex.DecodeString("425a6839314159265359cdd2740c000000410010003000200030cc0c7a827177245385090cdd2740c0")))...)
}

func TestCodecs(t *testing.T) {
	values, rows := words(30_000) // more than the first buffer holds
	for _, codec := range oracleCodecs {
		for _, perBlock := range []int{7000, len(values)} {
			read(t, oracleFile(`"string"`, values, ocf.WithCodec(codec), ocf.WithBlockLength(perBlock))).Want(t, "value STRING", rows...)
		}
	}
	for _, check := range []byte{xz.CRC32, xz.CRC64, xz.SHA256} {
		read(t, xzFile(encode("a", "b"), 2, check)).Want(t, "value STRING", `{"value":"a"}`, `{"value":"b"}`)
	}
	read(t, bzip2File()).Want(t, "value STRING", `{"value":"a"}`, `{"value":"b"}`)
}

func TestACutFileFailsUnlessItEndsWithABlock(t *testing.T) {
	values, rows := words(9)
	for _, codec := range oracleCodecs {
		file := oracleFile(`"string"`, values, ocf.WithCodec(codec), ocf.WithBlockLength(3))
		for size := range len(file) {
			got, whole := read(t, file[:size]), bytes.HasSuffix(file[:size], file[len(file)-syncBytes:])
			if whole != (got.Err == nil) || len(got.Rows)%3 != 0 || !slices.Equal(got.Rows, rows[:len(got.Rows)]) {
				t.Fatalf("%s cut to %d bytes gives %v and %v", codec, size, got.Rows, got.Err)
			}
		}
	}
}

func TestAChecksumCatchesEveryDamagedBit(t *testing.T) {
	values, _ := words(9)
	for _, file := range [][]byte{oracleFile(`"string"`, values, ocf.WithCodec(ocf.Snappy)), xzFile(encode("a", "b"), 2, xz.CRC64)} {
		want := read(t, file).Rows
		for bit := 8 * bytes.Index(file, file[len(file)-syncBytes:]); bit < 8*len(file); bit++ {
			damaged := bytes.Clone(file)
			damaged[bit/8] ^= 1 << (bit % 8)
			if got := read(t, damaged); got.Err == nil && len(got.Rows) != len(want) || !slices.Equal(got.Rows, want[:len(got.Rows)]) {
				t.Fatalf("with bit %d flipped, the file gives %v and %v", bit, got.Rows, got.Err)
			}
		}
	}
}

func TestAFailedReadIsNotTheEnd(t *testing.T) {
	broken := errors.New("broken pipe")
	in := io.MultiReader(iotest.OneByteReader(bytes.NewReader(plainFile(`"int"`, encode(1)))), iotest.ErrReader(broken))
	if got := fittest.Read(t, fittest.Must(Open(in)), 5); len(got.Rows) != 1 || !errors.Is(got.Err, broken) {
		t.Errorf("got %v and %v", got.Rows, got.Err)
	}
}

func nestedArrays(depth int) string {
	return column(strings.Repeat(`{"type":"array","items":`, depth) + `"int"` + strings.Repeat("}", depth))
}

func manyColumns(count int) string {
	fields := make([]string, count)
	for i := range fields {
		fields[i] = fmt.Sprintf(`{"name":"c%d","type":"int"}`, i)
	}
	return `{"type":"record","name":"r","fields":[` + strings.Join(fields, ",") + `]}`
}

// doubling is a short schema of 2^depth types.
func doubling(depth int) string {
	schema := `{"type":"fixed","name":"t0","size":0}`
	for i := range depth {
		schema = fmt.Sprintf(`{"type":"record","name":"t%d","fields":[{"name":"a","type":%s},{"name":"b","type":"t%d"}]}`, i+1, schema, i)
	}
	return schema
}

func TestBadFilesAreRefusedInLittleMemory(t *testing.T) {
	ints := slices.Clip(header(`"int"`, "null"))
	for want, file := range map[string][]byte{
		`does not start with "Obj"`:           []byte("id,name\n"),
		`the codec "lzo"`:                     header(`"int"`, "lzo"),
		"not JSON":                            header(`{`, "null"),
		`"nowhere" is not defined`:            header(column(`"nowhere"`), "null"),
		`"r" is recursive`:                    header(column(`["null","r"]`), "null"),
		"deeper than the limit of 32":         header(nestedArrays(33), "null"),
		"nested deeper":                       header(nestedArrays(20_000), "null"),
		"2001 columns":                        header(manyColumns(2001), "null"),
		"limit of 20000 types":                header(doubling(30), "null"),
		"over the limit of 4 MiB":             encode([]byte(magic), 1, "k", 1<<40),
		"over the limit of 64 MiB":            append(ints, encode(1, 1<<40)...),
		"ends too soon":                       append(ints, encode(1, 60<<20, 0)...),
		"sync marker":                         append(ints, encode(1, "\x00", make([]byte, syncBytes))...),
		"claims 5 rows in 1 bytes":            append(ints, block(5, encode(1))...),
		"1 bytes are left over":               append(ints, block(1, encode(1, 2))...),
		"rows of no bytes":                    append(header(`"null"`, "null"), block(1<<50, nil)...),
		"claims 1099511627776 items":          plainFile(`{"type":"array","items":"int"}`, encode(1<<40, 0)),
		"the size that it claims":             plainFile(`{"type":"array","items":"int"}`, encode(-1, 2, 1, 0)),
		"a boolean is the byte 2":             plainFile(`"boolean"`, []byte{2}),
		"a value claims -1 bytes":             plainFile(`"string"`, encode(-1)),
		`row 2, column "value": a union of 2`: plainFile(`["null","int"]`, encode(0), encode(2)),
	} {
		if used := fittest.AllocatedMiB(func() { read(t, file).WantError(t, want) }); used > 16 {
			t.Errorf("%s: allocated %d MiB", want, used)
		}
	}
}

func TestSchemasAtTheLimitsAreRead(t *testing.T) {
	for _, file := range [][]byte{plainFile(nestedArrays(32), encode(0)), plainFile(manyColumns(2000), make([]byte, 2000))} {
		if got := read(t, file); got.Err != nil || len(got.Rows) != 1 {
			t.Errorf("got %d rows and %v", len(got.Rows), got.Err)
		}
	}
}

func TestABombIsRefused(t *testing.T) {
	rows := slices.Repeat([][]byte{make([]byte, 1<<20)}, 65)
	for _, codec := range oracleCodecs[1:] {
		file := oracleFile(`"bytes"`, rows, ocf.WithCodec(codec))
		if used := fittest.AllocatedMiB(func() { read(t, file).WantError(t, "64 MiB once decompressed") }); used > 128 {
			t.Errorf("%s: allocated %d MiB", codec, used)
		}
	}
}

func TestRowsAreReadWithoutAllocating(t *testing.T) {
	schema := fmt.Sprintf(`{"type":"record","name":"r","fields":[{"name":"a","type":["null","string"]},{"name":"b","type":%s},
		{"name":"c","type":%s},{"name":"d","type":{"type":"map","values":"int"}},
		{"name":"e","type":{"type":"fixed","name":"f","size":16,"logicalType":"uuid"}}]}`, money, logical("long", "time-micros"))
	file := plainFile(schema, slices.Repeat([][]byte{encode(1, "text", "\x01", 1_000_001, 2, "k", 1, "j", 2, 0, []byte(marker))}, 1100)...)
	if n := fittest.AllocationsPerRow(t, fittest.Must(Open(bytes.NewReader(file)))); n > 0 {
		t.Errorf("%v allocations a row", n)
	}
}
