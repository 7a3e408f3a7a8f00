//go:build shared

package interop

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format/avrofile"
	"github.com/tarnstore/tarn/rpc/format/parquetfile"
)

// foreign is a user's Avro or Parquet file, as Tarn reads it.
type foreign struct {
	*testing.T
	fields []row.Field
	rows   []string // as JSON
}

func (f foreign) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func readForeign(t *testing.T, path string) foreign {
	f := foreign{T: t}
	content, err := os.ReadFile(path)
	f.check(err)
	var r interface {
		Fields() []row.Field
		Next(dst []byte) (encoded []byte, unfit error, err error)
		Close()
	}
	if filepath.Ext(path) == ".avro" {
		r, err = avrofile.Open(bytes.NewReader(content))
	} else {
		r, err = parquetfile.Open(bytes.NewReader(content), int64(len(content)))
	}
	f.check(err)
	defer r.Close()
	f.fields = r.Fields()
	schema, err := row.NewResultSchema(f.fields)
	f.check(err)
	for {
		encoded, unfit, err := r.Next(nil)
		if err == io.EOF {
			return f
		}
		f.check(cmp.Or(err, unfit))
		next, _, err := schema.Next(encoded)
		f.check(err)
		f.rows = append(f.rows, next.String())
	}
}

// column returns a column's values as JSON, without quotes around them.
func (f foreign) column(name string) (values []string) {
	for _, text := range f.rows {
		var members map[string]json.RawMessage
		f.check(json.Unmarshal([]byte(text), &members))
		values = append(values, strings.Trim(string(members[name]), `"`))
	}
	return values
}

func (f foreign) sum(name string) string {
	total := new(big.Rat)
	for _, text := range f.column(name) {
		v, ok := new(big.Rat).SetString(text)
		if !ok {
			f.Fatalf("%s has the value %s", name, text)
		}
		total.Add(total, v)
	}
	return total.FloatString(2)
}

func (f foreign) typeOf(name string) row.Type {
	return f.fields[slices.IndexFunc(f.fields, func(field row.Field) bool { return field.Name == name })].Type
}

func (f foreign) want(want string, facts ...any) {
	f.Helper()
	if got := strings.TrimSpace(fmt.Sprintln(facts...)); got != want {
		f.Errorf("got %s, want %s", got, want)
	}
}

func (f foreign) wantRows(want []string) {
	f.Helper()
	if len(f.rows) != len(want) {
		f.Fatalf("got %d rows, want %d", len(f.rows), len(want))
	}
	for i := range want {
		if f.rows[i] != want[i] {
			f.Fatalf("row %d is\n%s, want\n%s", i+1, f.rows[i], want[i])
		}
	}
}

// The facts are those of SOURCES.md, beside the files.
func TestRealDataPublicAvroAndParquet(t *testing.T) {
	dir := filepath.Join(cmp.Or(os.Getenv("TARN_SHARED"), "../../../shared"), "data")
	weather := func(f foreign) {
		lines, err := os.ReadFile(filepath.Join(dir, "weather.json"))
		f.check(err)
		f.wantRows(strings.Fields(string(lines)))
		f.want("5 200.00 -3169555200000.00", len(f.rows), f.sum("temp"), f.sum("time"))
		f.want("STRING BIGINT INT", f.typeOf("station"), f.typeOf("time"), f.typeOf("temp"))
	}
	for name, check := range map[string]func(foreign){
		"weather.avro": weather, "weather-deflate.avro": weather, "weather-snappy.avro": weather, "weather-zstd.avro": weather,
		"alltypes_plain.parquet": func(f foreign) {
			f.want("8 11 28.00 40.00 40.40", len(f.rows), len(f.fields), f.sum("id"), f.sum("bigint_col"), f.sum("double_col"))
			f.want("2009-01-01T00:00:00 2009-04-01T00:01:00", slices.Min(f.column("timestamp_col")), slices.Max(f.column("timestamp_col")))
			f.want("BINARY BINARY", f.typeOf("string_col"), f.typeOf("date_string_col"))
		},
		"nested_lists.snappy.parquet": func(f foreign) {
			f.want(`3 3.00 ARRAY<ARRAY<ARRAY<STRING>>> [[["a","b"],["c"]],[null,["d"]]]`, len(f.rows), f.sum("b"), f.typeOf("a"), f.column("a")[0])
		},
		"int32_decimal.parquet": func(f foreign) {
			values := f.column("value")
			f.want("24 DECIMAL(4, 2) 1.00 24.00 300.00", len(values), f.typeOf("value"), values[0], values[len(values)-1], f.sum("value"))
		},
	} {
		t.Run(name, func(t *testing.T) { check(readForeign(t, filepath.Join(dir, name))) })
	}
}

func TestRealDataFilesOfOtherWriters(t *testing.T) {
	dir := t.TempDir()
	var files map[string][]json.RawMessage
	if err := json.Unmarshal(run(t, Tool(t, "venv/bin/python"), filepath.Join(unpack(t), "foreign.py"), dir), &files); err != nil || len(files) == 0 {
		t.Fatalf("%d files were written: %v", len(files), err)
	}
	for name, rows := range files {
		t.Run(name, func(t *testing.T) { readForeign(t, filepath.Join(dir, name)).wantRows(texts(rows)) })
	}
}
