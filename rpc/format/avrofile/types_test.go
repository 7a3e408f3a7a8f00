package avrofile

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"testing"
	"time"

	hamba "github.com/hamba/avro/v2"

	"github.com/tarnstore/tarn/archive/avro"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format/internal/fittest"
)

func logical(base, name string) string {
	return fmt.Sprintf(`{"type":%q,"logicalType":%q}`, base, name)
}

func column(schema string) string {
	return `{"type":"record","name":"r","fields":[{"name":"v","type":` + schema + `}]}`
}

const (
	money = `{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}`
	point = `{"type":"record","name":"p","namespace":"geo","fields":[{"name":"x","type":"int"}]}`
)

func TestTypesAsTheOracleWritesThem(t *testing.T) {
	type object = map[string]any
	moment := time.Date(1969, 12, 31, 23, 59, 58, 123456000, time.UTC)
	for _, c := range []struct {
		schema    string
		value     any
		typ, want string
	}{
		{`"null"`, nil, "STRING", `null`},
		{`"boolean"`, true, "BOOLEAN", `true`},
		{`"int"`, math.MinInt32, "INT", `-2147483648`},
		{`"long"`, int64(math.MaxInt64), "BIGINT", `9223372036854775807`},
		{`"float"`, float32(0.1), "FLOAT", `0.1`},
		{`"double"`, math.Inf(-1), "DOUBLE", `"-Infinity"`},
		{`"string"`, "", "STRING", `""`},
		{`"bytes"`, []byte{0xff}, "BINARY", `"/w=="`},
		{`{"type":"fixed","name":"f","size":2}`, [2]byte{1, 2}, "BINARY", `"AQI="`},
		{`{"type":"enum","name":"e","symbols":["A","B"]}`, "B", "STRING", `"B"`},
		{money, big.NewRat(-9999, 100), "DECIMAL(4, 2)", `"-99.99"`},
		{`{"type":"fixed","name":"f","size":16,"logicalType":"decimal","precision":38}`, big.NewRat(-1, 1), "DECIMAL(38, 0)", `"-1"`},
		{`{"type":"bytes","logicalType":"decimal","precision":50,"scale":3}`, big.NewRat(-1, 100), "STRING", `"-0.010"`},
		{logical("int", "date"), moment.Truncate(24 * time.Hour), "DATE", `"1969-12-31"`},
		{logical("int", "time-millis"), 8*time.Hour + 250*time.Millisecond, "STRING", `"08:00:00.25"`},
		{logical("long", "time-micros"), 24*time.Hour - time.Microsecond, "STRING", `"23:59:59.999999"`},
		{logical("long", "timestamp-millis"), moment.Truncate(time.Millisecond), "TIMESTAMP_LTZ(3)", `"1969-12-31T23:59:58.123Z"`},
		{logical("long", "timestamp-micros"), moment, "TIMESTAMP_LTZ(6)", `"1969-12-31T23:59:58.123456Z"`},
		{`{"type":"fixed","name":"f","size":12,"logicalType":"duration"}`, hamba.LogicalDuration{Months: 14, Days: 2, Milliseconds: 3050}, "STRING", `"P14M2DT3.05S"`},
		{`{"type":"array","items":"int"}`, make([]int, 2), "ARRAY<INT>", `[0,0]`},
		{`{"type":"map","values":{"type":"array","items":"int"}}`, map[string][]int{"k": {}}, "MAP<STRING, ARRAY<INT>>", `{"k":[]}`},
		{`["string","null"]`, nil, "STRING", `null`},
		{`["null",` + point + `]`, object{"geo.p": object{"x": 1}}, "STRUCT<x: INT>", `{"x":1}`},
		{`["int","long"]`, object{"int": 7}, "BIGINT", `7`},
		{`["null","float","double"]`, object{"float": float32(0.5)}, "DOUBLE", `0.5`},
		{`["long","double"]`, object{"long": int64(1<<53 + 1)}, "STRING", `"9007199254740993"`},
		{`["string",` + point + `]`, object{"geo.p": object{"x": 1}}, "STRING", `"{\"x\":1}"`},
	} {
		t.Run(c.schema, func(t *testing.T) {
			read(t, oracleFile(column(c.schema), []object{{"v": c.value}})).Want(t, "v "+c.typ, `{"v":`+c.want+`}`)
		})
	}
}

func TestTypesByTheSpecification(t *testing.T) {
	const ints = `{"type":"array","items":"int"}`
	for _, c := range []struct {
		schema    string
		data      []byte
		typ, want string
	}{
		{logical("long", "local-timestamp-millis"), encode(-1), "TIMESTAMP(3)", `"1969-12-31T23:59:59.999"`},
		{logical("long", "local-timestamp-nanos"), encode(-1000), "TIMESTAMP(6)", `"1969-12-31T23:59:59.999999"`},
		{logical("long", "unheard-of"), encode(5), "BIGINT", `5`},
		{logical("string", "date"), encode("x"), "STRING", `"x"`},
		{`{"type":"bytes","logicalType":"decimal","precision":1,"scale":2}`, encode("\x01"), "BINARY", `"AQ=="`},
		{`{"type":"fixed","name":"f","size":16,"logicalType":"uuid"}`, []byte(marker), "STRING", `"30313233-3435-3637-3839-616263646566"`},
		{`{"type":"record","name":"none","fields":[]}`, nil, "STRING", `"{}"`},
		{ints, encode(-2, 2, 1, 2, 1, 3, 0), "ARRAY<INT>", `[1,2,3]`},
		{`["boolean",` + logical("int", "date") + `]`, encode(1, 1), "STRING", `"1970-01-02"`},
		{`{"type":"record","name":"geo.line","fields":[{"name":"a","type":` + point + `},{"name":"b","type":"p","default":NaN}]}`,
			encode(1, 2), "STRUCT<a: STRUCT<x: INT>, b: STRUCT<x: INT>>", `{"a":{"x":1},"b":{"x":2}}`},
	} {
		t.Run(c.schema, func(t *testing.T) {
			read(t, plainFile(column(c.schema), c.data)).Want(t, "v "+c.typ, `{"v":`+c.want+`}`)
		})
	}
	read(t, plainFile(ints, encode(1, 4, 0))).Want(t, "value ARRAY<INT>", `{"value":[4]}`)
}

func TestAnUnfitValueCostsOnlyItsColumn(t *testing.T) {
	for _, c := range []struct {
		schema      string
		data        []byte
		typ, reason string
	}{
		{`"int"`, encode(1 << 31), "INT", `column "v": "2147483648"`},
		{`"string"`, encode("a\xff"), "STRING", "UTF-8"},
		{money, encode("\x27\x10"), "DECIMAL(4, 2)", `"100.00"`},
		{money, encode("\xd8\xf0"), "DECIMAL(4, 2)", `"-100.00"`},
		{logical("int", "date"), encode(2932897), "DATE", "10000-01-01"},
		{logical("int", "time-millis"), encode(-1), "STRING", "no time of day"},
		{logical("long", "timestamp-millis"), encode(math.MaxInt64), "TIMESTAMP_LTZ(3)", "year"},
		{logical("long", "timestamp-nanos"), encode(1001), "TIMESTAMP_LTZ(6)", "00:00:00.000001001Z"},
		{`{"type":"array","items":"string"}`, encode(3, "a", "\xff", "c", 0), "ARRAY<STRING>", "UTF-8"},
		{`{"type":"map","values":"int"}`, encode(3, "k", 1, "j", 2, "k", 3, 0), "MAP<STRING, INT>", "duplicate key"},
		{`{"type":"array","items":"null"}`, encode(1<<60, 0), "ARRAY<STRING>", "8 MiB"},
		{`"bytes"`, encode(string(make([]byte, row.SizeMax))), "BINARY", "8 MiB"},
	} {
		t.Run(c.schema, func(t *testing.T) {
			schema := `{"type":"record","name":"r","fields":[{"name":"v","type":["null",` + c.schema + `]},{"name":"n","type":"int"}]}`
			read(t, plainFile(schema, encode(1, c.data, 1), encode(0, 2))).
				Want(t, "v "+c.typ+", n INT", `{"v":null,"n":1} ! `+c.reason, `{"v":null,"n":2}`)
		})
	}
}

func TestDaysInSparksLegacyCalendarAreUnfit(t *testing.T) {
	file := encode([]byte(magic), 2, "avro.schema", logical("int", "date"), "org.apache.spark.legacyDateTime", "", 0, []byte(marker))
	read(t, append(file, block(2, encode(-141428, -141427))...)).
		Want(t, "value DATE", `{"value":null} ! legacy calendar`, `{"value":"1582-10-15"}`)
}

func archiveFile(table fittest.Table) []byte {
	var file bytes.Buffer
	w := fittest.Must(avro.NewWriter(&file, table.Fields))
	for _, r := range table.Rows {
		fittest.Check(w.Append(r))
	}
	fittest.Check(w.Close())
	return file.Bytes()
}

func TestFilesOfTheArchiveReadBack(t *testing.T) {
	for seed := range uint64(300) {
		table := fittest.RandomTable(seed, int(seed%20))
		t.Run(fmt.Sprint(seed), func(t *testing.T) { read(t, archiveFile(table)).Want(t, table.Types(row.KindInt), table.JSON...) })
	}
}
