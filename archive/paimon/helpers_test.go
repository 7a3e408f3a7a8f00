package paimon

import (
	"flag"
	"fmt"
	"math"
	"math/big"
	"os"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// TestMain fixes the seed of the property tests; -rapid.seed overrides it.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var (
	tInt     = row.Type{Kind: row.KindInt}
	tDouble  = row.Type{Kind: row.KindDouble}
	tString  = row.Type{Kind: row.KindString}
	tBinary  = row.Type{Kind: row.KindBinary}
	tWide    = row.Type{Kind: row.KindDecimal, Precision: 38, Scale: 2}
	tMicros  = row.Type{Kind: row.KindTimestamp, Precision: 6}
	tArray   = row.Type{Kind: row.KindArray, Elem: &tInt}
	tScalars = []row.Type{
		{Kind: row.KindBoolean}, {Kind: row.KindTinyInt}, {Kind: row.KindSmallInt}, tInt, {Kind: row.KindBigInt},
		{Kind: row.KindFloat}, tDouble, {Kind: row.KindDecimal, Precision: 18, Scale: 18}, tWide, tString, tBinary,
		{Kind: row.KindDate}, {Kind: row.KindTimestampLTZ, Precision: 3}, tMicros,
	}
)

// columns are named a, b and so on.
func columns(types ...row.Type) []row.Field {
	fields := make([]row.Field, len(types))
	for i, t := range types {
		fields[i] = row.Field{Name: string(rune('a'+i%26)) + strings.Repeat("x", i/26), Type: t}
	}
	return fields
}

func encode(fields []row.Field, values ...any) [][]byte {
	encoded, _ := cell.Split(nil, fields, must(must(row.NewSchema(fields)).Append(nil, values)))
	return encoded
}

func drawColumns(t *rapid.T, most int) []row.Field {
	return columns(rapid.SliceOfN(rapid.SampledFrom(tScalars), 1, most).Draw(t, "types")...)
}

func drawRow(t *rapid.T, fields []row.Field) [][]byte {
	values := make([]any, len(fields))
	for i, f := range fields {
		if rapid.IntRange(0, 4).Draw(t, "null") < 4 {
			values[i] = drawValue(t, f.Type)
		}
	}
	return encode(fields, values...)
}

func drawValue(t *rapid.T, typ row.Type) any {
	switch typ.Kind {
	case row.KindBoolean:
		return rapid.Bool().Draw(t, "value")
	case row.KindTinyInt:
		return rapid.Int8().Draw(t, "value")
	case row.KindSmallInt:
		return rapid.Int16().Draw(t, "value")
	case row.KindInt:
		return rapid.Int32().Draw(t, "value")
	case row.KindBigInt:
		return rapid.Int64().Draw(t, "value")
	case row.KindFloat:
		return rapid.Float32().Draw(t, "value")
	case row.KindDouble:
		return rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{math.Copysign(0, -1), math.Inf(1), math.Inf(-1)})).Draw(t, "value")
	case row.KindDecimal:
		unscaled := big.NewInt(rapid.Int64Range(-1e18+1, 1e18-1).Draw(t, "value"))
		if typ.Precision > 18 {
			unscaled.Lsh(unscaled, rapid.UintRange(0, 66).Draw(t, "shift"))
		}
		return row.Text(fmt.Sprintf("%ve-%d", unscaled, typ.Scale))
	case row.KindString, row.KindBinary:
		runes := rapid.SampledFrom([]rune{0, 'a', 0x7f, 'b', '/', ' ', '.', 0x7ff, 0xd7ff, 0xffff, 0x10ffff})
		text := strings.Repeat(string(runes.Draw(t, "rune")), rapid.SampledFrom([]int{0, 1, 15, 20, 62, 300}).Draw(t, "repeats"))
		if text += rapid.StringOfN(runes, 0, 9, -1).Draw(t, "tail"); typ.Kind == row.KindBinary {
			return []byte(text)[:rapid.IntRange(max(0, len(text)-2), len(text)).Draw(t, "length")]
		}
		return text
	}
	return time.UnixMicro(rapid.Int64Range(-62135596800e6, 253402300800e6-1).Draw(t, "value")).UTC()
}
