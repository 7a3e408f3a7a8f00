package parquetfile

import (
	"bytes"
	"fmt"
	"math"
	"testing"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnstore/tarn/archive/parquet"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format/internal/fittest"
)

var (
	millis, micros = format.TimeUnit{Value: &format.MilliSeconds{}}, format.TimeUnit{Value: &format.MicroSeconds{}}
	nanos          = format.TimeUnit{Value: &format.NanoSeconds{}}
)

// annotatedFile has one value, with a logical or converted type. A converted DECIMAL is (4, 2).
func annotatedFile(physical string, annotation, value any) draft {
	d := simple("required "+physical+" v", 1, entries("", "", value))
	switch a := annotation.(type) {
	case deprecated.ConvertedType:
		d.schema[1].ConvertedType.Set(a)
		d.schema[1].Precision.Set(4)
		d.schema[1].Scale.Set(2)
	case format.LogicalTypeValue:
		d.schema[1].LogicalType.Value = a
	}
	return d
}

var typeCases = []struct {
	physical          string
	annotation, value any
	typ, want, unfit  string
}{
	{"float", nil, float32(1.5), "FLOAT", `1.5`, ""},
	{"double", nil, math.Inf(-1), "DOUBLE", `"-Infinity"`, ""},
	{"binary", nil, "\xff", "BINARY", `"/w=="`, ""},
	{"binary", deprecated.UTF8, "", "STRING", `""`, ""},
	{"binary", deprecated.Enum, "A", "STRING", `"A"`, ""},
	{"binary", &format.EnumType{}, "A", "STRING", `"A"`, ""},
	{"binary", &format.JsonType{}, "[1]", "STRING", `"[1]"`, ""},
	{"binary", &format.BsonType{}, "\xff", "BINARY", `"/w=="`, ""},
	{"binary", &format.GeometryType{CRS: "x"}, "\xff", "BINARY", `"/w=="`, ""},
	{"binary", &format.StringType{}, "\xff", "STRING", `null`, "UTF-8"},
	{"fixed/16", &format.UUIDType{}, []byte("0123456789abcdef"), "STRING", `"30313233-3435-3637-3839-616263646566"`, ""},
	{"fixed/2", &format.Float16Type{}, uint16(0xc100), "FLOAT", `-2.5`, ""},
	{"fixed/12", deprecated.Interval, []uint32{14, 2, 3500}, "STRING", `"P14M2DT3.5S"`, ""},
	{"int32", deprecated.Int8, -128, "TINYINT", `-128`, ""},
	{"int32", deprecated.Int8, 128, "TINYINT", `null`, "-128 to 127"},
	{"int32", &format.IntType{BitWidth: 16, IsSigned: true}, -5, "SMALLINT", `-5`, ""},
	{"int32", deprecated.Uint8, 255, "SMALLINT", `255`, ""},
	{"int32", deprecated.Uint16, -1, "INT", `null`, "0 to 65535"},
	{"int32", &format.IntType{BitWidth: 32}, -1, "BIGINT", `4294967295`, ""},
	{"int64", deprecated.Uint64, int64(-1), "DECIMAL(20, 0)", `"18446744073709551615"`, ""},
	{"int32", deprecated.Decimal, -9999, "DECIMAL(4, 2)", `"-99.99"`, ""},
	{"int32", deprecated.Decimal, 10000, "DECIMAL(4, 2)", `null`, "more than 4 digits"},
	{"int64", &format.DecimalType{Precision: 18, Scale: 18}, int64(1), "DECIMAL(18, 18)", `"0.000000000000000001"`, ""},
	{"fixed/3", deprecated.Decimal, []byte{255, 255, 255}, "DECIMAL(4, 2)", `"-0.01"`, ""},
	{"binary", &format.DecimalType{Precision: 50, Scale: 1}, "\x01\x00", "STRING", `"25.6"`, ""},
	{"int32", &format.DateType{}, -1, "DATE", `"1969-12-31"`, ""},
	{"int32", deprecated.Date, math.MaxInt32, "DATE", `null`, "year"},
	{"int32", deprecated.TimeMillis, 1500, "STRING", `"00:00:01.5"`, ""},
	{"int64", &format.TimeType{Unit: nanos}, int64(1), "STRING", `"00:00:00.000000001"`, ""},
	{"int64", deprecated.TimestampMillis, int64(1), "TIMESTAMP_LTZ(3)", `"1970-01-01T00:00:00.001Z"`, ""},
	{"int64", &format.TimestampType{Unit: millis}, int64(-1), "TIMESTAMP(3)", `"1969-12-31T23:59:59.999"`, ""},
	{"int64", &format.TimestampType{Unit: micros, IsAdjustedToUTC: true}, int64(1), "TIMESTAMP_LTZ(6)", `"1970-01-01T00:00:00.000001Z"`, ""},
	{"int64", &format.TimestampType{Unit: nanos}, int64(-1000), "TIMESTAMP(6)", `"1969-12-31T23:59:59.999999"`, ""},
	{"int64", &format.TimestampType{Unit: nanos}, int64(1), "TIMESTAMP(6)", `null`, "below the microsecond"},
	{"int96", nil, []uint32{1000, 0, 2440589}, "TIMESTAMP(6)", `"1970-01-02T00:00:00.000001"`, ""},
	{"int96", nil, []uint32{1, 0, 2440589}, "TIMESTAMP(6)", `null`, "below the microsecond"},
}

func TestTypes(t *testing.T) {
	for i, c := range typeCases {
		t.Run(fmt.Sprint(i, " ", c.typ), func(t *testing.T) {
			want := `{"v":` + c.want + `}`
			if c.unfit != "" {
				want += " ! " + c.unfit
			}
			read(t, annotatedFile(c.physical, c.annotation, c.value).bytes()).Want(t, "v "+c.typ, want)
		})
	}
}

func TestATypeThatDoesNotSuitItsValuesIsRefused(t *testing.T) {
	for _, d := range []draft{
		annotatedFile("int64", deprecated.Date, int64(1)),
		annotatedFile("int32", deprecated.Int64, 1),
		annotatedFile("int32", deprecated.UTF8, 1),
		annotatedFile("int32", deprecated.List, 1),
		annotatedFile("float", deprecated.Decimal, 1),
		annotatedFile("fixed/4", &format.UUIDType{}, 1),
		annotatedFile("fixed/0", nil, 1),
		annotatedFile("int32", &format.IntType{BitWidth: 7}, 1),
		annotatedFile("int32", &format.DecimalType{Precision: 2, Scale: 3}, 1),
		annotatedFile("int32", &format.NullType{}, 1),
	} {
		read(t, d.bytes()).WantError(t, `column "v"`)
	}
}

func TestDaysInSparksLegacyCalendarAreUnfit(t *testing.T) {
	for _, c := range []struct{ key, value, want string }{
		{"org.apache.spark.version", "3.5.1", `{"v":"1582-10-14"}`},
		{"org.apache.spark.version", "2.4.8", `{"v":null} ! legacy calendar`},
		{"org.apache.spark.legacyDateTime", "", `{"v":null} ! legacy calendar`},
	} {
		d := simple("required int32 v", 2, entries("", "", -141428, -141427))
		d.schema[1].ConvertedType.Set(deprecated.Date)
		d.edit = func(m *format.FileMetaData) { m.KeyValueMetadata = []format.KeyValue{{Key: c.key, Value: c.value}} }
		read(t, d.bytes()).Want(t, "v DATE", c.want, `{"v":"1582-10-15"}`)
	}
}

func exportedFile(table fittest.Table) []byte {
	var file bytes.Buffer
	w := fittest.Must(parquet.NewWriter(&file, table.Fields, parquet.Options{}))
	for _, r := range table.Rows {
		values, _ := cell.Split(nil, table.Fields, r)
		fittest.Check(w.Write(values))
	}
	fittest.Check(w.Close())
	return file.Bytes()
}

func TestWhatTarnWritesReadsBack(t *testing.T) {
	for seed := range uint64(300) {
		rows := int(seed % 20)
		if seed%100 == 99 {
			rows = 5000
		}
		table := fittest.RandomTable(seed, rows)
		t.Run(fmt.Sprint(seed), func(t *testing.T) { read(t, exportedFile(table)).Want(t, table.Types(row.KindTinyInt), table.JSON...) })
	}
}
