package parquet

import (
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"io"
	"math"
	"math/big"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// TestMain fixes the seed of the property tests; -rapid.seed overrides it.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.nofailfile": "true"} {
		check(flag.Set(name, value))
	}
	os.Exit(m.Run())
}

func of(kind row.Kind) row.Type { return row.Type{Kind: kind} }

func notNull(t row.Type) row.Type {
	t.NotNull = true
	return t
}

func arrayOf(elem row.Type) row.Type { return row.Type{Kind: row.KindArray, Elem: &elem} }

func mapOf(key, value row.Type) row.Type { return row.Type{Kind: row.KindMap, Key: &key, Elem: &value} }

func structOf(types ...row.Type) row.Type {
	t := of(row.KindStruct)
	for i, field := range types {
		t.Fields = append(t.Fields, row.Field{Name: fmt.Sprint("c", i), Type: field})
	}
	return t
}

// columns returns numbered fields named c0, c1 and so on.
func columns(types ...row.Type) []row.Field {
	return must(row.NewSchema(structOf(types...).Fields)).Fields()
}

// parse encodes rows given as JSON.
func parse(fields []row.Field, lines ...string) (rows [][][]byte) {
	schema := must(row.NewSchema(fields))
	for _, line := range lines {
		values, _ := cell.Split(nil, fields, must(schema.AppendJSON(nil, []byte(line))))
		rows = append(rows, values)
	}
	return rows
}

func long(v int64) []byte  { return binary.AppendVarint(nil, v) }
func text(s string) []byte { return appendSized(nil, []byte(s)) }

// sizes makes a Writer's pages and groups small.
func sizes(page, group int) func(*Writer) {
	return func(w *Writer) { w.tally.pageBytesLimit, w.groupBytesLimit = page, int64(group) }
}

func write(fields []row.Field, rows [][][]byte, tune ...func(*Writer)) []byte {
	var file bytes.Buffer
	w := must(NewWriter(&file, fields, Options{Paimon: true}))
	for _, f := range tune {
		f(w)
	}
	for _, values := range rows {
		check(w.Write(values))
	}
	check(w.Close())
	return file.Bytes()
}

func open(file []byte, fields []row.Field) (*Reader, error) {
	return Open(bytes.NewReader(file), int64(len(file)), fields)
}

func read(file []byte, fields []row.Field) ([][][]byte, error) {
	r, err := open(file, fields)
	if err != nil {
		return nil, err
	}
	return drain(r)
}

func drain(r *Reader) (rows [][][]byte, err error) {
	defer func() { check(r.Close()) }()
	for {
		values, err := r.Next()
		if err == io.EOF {
			return rows, nil
		} else if err != nil {
			return rows, err
		}
		copies := make([][]byte, len(values))
		for i, v := range values {
			copies[i] = bytes.Clone(v)
		}
		rows = append(rows, copies)
	}
}

func drawFields(t *rapid.T, depth int) (fields []row.Field) {
	names := rapid.SampledFrom([]string{"a", "Bb", "a.b", "my col", "größe", "`q\"", "key", "list", "element", checksumKey})
	for _, name := range rapid.SliceOfNDistinct(names, 1, 5, rapid.ID).Draw(t, "names") {
		fields = append(fields, row.Field{Name: name, Type: drawType(t, depth)})
	}
	return fields
}

func drawType(t *rapid.T, depth int) row.Type {
	least, most := row.KindBoolean, row.KindTimestampLTZ
	if depth > 0 && rapid.Bool().Draw(t, "nested") {
		least, most = row.KindArray, row.KindStruct
	}
	typ := of(row.Kind(rapid.Uint8Range(uint8(least), uint8(most)).Draw(t, "kind")))
	typ.NotNull = rapid.Bool().Draw(t, "not null")
	switch typ.Kind {
	case row.KindDecimal:
		typ.Precision = rapid.IntRange(1, 38).Draw(t, "precision")
		typ.Scale = rapid.IntRange(0, typ.Precision).Draw(t, "scale")
	case row.KindTimestamp, row.KindTimestampLTZ:
		typ.Precision = rapid.IntRange(0, 6).Draw(t, "precision")
	case row.KindArray:
		typ.Elem = new(drawType(t, depth-1))
	case row.KindMap:
		typ.Key, typ.Elem = new(notNull(drawType(t, 0))), new(drawType(t, depth-1))
	case row.KindStruct:
		typ.Fields = drawFields(t, depth-1)
	}
	return typ
}

func drawRows(t *rapid.T, fields []row.Field) [][][]byte {
	schema := must(row.NewSchema(fields))
	rows := make([][][]byte, rapid.IntRange(0, 40).Draw(t, "rows"))
	for i := range rows {
		for _, f := range fields {
			rows[i] = append(rows[i], drawValue(t, &f.Type))
		}
		check(schema.Check(cell.Join(nil, fields, rows[i]), 1))
	}
	return rows
}

func drawValue(t *rapid.T, typ *row.Type) (value []byte) {
	if !typ.NotNull && rapid.IntRange(0, 3).Draw(t, "null") == 3 {
		return nil
	}
	switch typ.Kind {
	case row.KindArray, row.KindMap:
		count := rapid.Int64Range(0, 3).Draw(t, "items")
		if count > 0 {
			value = long(count)
		}
		for range count {
			if typ.Key != nil {
				value = append(value, drawValue(t, typ.Key)...)
			}
			value = cell.Append(value, typ.Elem, drawValue(t, typ.Elem))
		}
		return append(value, 0)
	case row.KindStruct:
		for _, f := range typ.Fields {
			value = cell.Append(value, &f.Type, drawValue(t, &f.Type))
		}
		return value
	}
	return drawScalar(t, typ)
}

func drawScalar(t *rapid.T, typ *row.Type) []byte {
	const firstDay, lastDay = -719162, 2932896
	between := func(least, most int64) int64 { return rapid.Int64Range(least, most).Draw(t, "number") }
	odd := rapid.SampledFrom([]float64{math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1), 0})
	switch typ.Kind {
	case row.KindBoolean:
		return []byte{byte(between(0, 1))}
	case row.KindFloat:
		return binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(rapid.OneOf(rapid.Float64(), odd).Draw(t, "float"))))
	case row.KindDouble:
		return binary.LittleEndian.AppendUint64(nil, math.Float64bits(rapid.OneOf(rapid.Float64(), odd).Draw(t, "float")))
	case row.KindDecimal:
		digits := rapid.StringMatching(fmt.Sprintf(`-?([0-9]{1,%d}|9{%[1]d})`, typ.Precision)).Draw(t, "digits")
		v, _ := new(big.Int).SetString(digits, 10)
		return appendSized(nil, cell.Shortest(v.Mod(v, new(big.Int).Lsh(big.NewInt(1), 128)).FillBytes(make([]byte, 16))))
	case row.KindString:
		return text(drawPrefix(t, "a", "é", "\x7f", "\ud7ff", "\U0010ffff") + rapid.String().Draw(t, "text"))
	case row.KindBinary:
		return text(drawPrefix(t, "\x00", "\xfe", "\xff") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")))
	case row.KindDate:
		return long(between(firstDay, lastDay))
	case row.KindTimestamp, row.KindTimestampLTZ:
		perDay, stored := 86400*int64(math.Pow10(typ.Precision)), 3
		if typ.Precision > 3 {
			stored = 6
		}
		return long(between(firstDay*perDay, (lastDay+1)*perDay-1) * int64(math.Pow10(stored-typ.Precision)))
	}
	most := int64(math.MaxInt64) >> (64 - 8<<(typ.Kind-row.KindTinyInt))
	return long(between(-most-1, most))
}

// drawPrefix makes values whose bounds are cut at awkward places.
func drawPrefix(t *rapid.T, units ...string) string {
	return strings.Repeat(rapid.SampledFrom(units).Draw(t, "unit"), rapid.SampledFrom([]int{0, 0, 15, 21, 31, 63, 70}).Draw(t, "repeats"))
}
