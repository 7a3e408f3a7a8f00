package avrofile

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"github.com/hamba/avro/v2/ocf"

	"github.com/tarnstore/tarn/rpc/format/internal/fittest"
)

const marker = "0123456789abcdef"

// encode lays out an int as a varint, a string after its length, and bytes as they are.
func encode(values ...any) (data []byte) {
	for _, v := range values {
		switch v := v.(type) {
		case int:
			data = binary.AppendVarint(data, int64(v))
		case string:
			data = append(binary.AppendVarint(data, int64(len(v))), v...)
		default:
			data = append(data, v.([]byte)...)
		}
	}
	return data
}

func header(schema, codec string) []byte {
	return encode([]byte(magic), 2, "avro.schema", schema, "avro.codec", codec, 0, []byte(marker))
}

func block(rows int, data []byte) []byte { return encode(rows, string(data), []byte(marker)) }

// plainFile has one block, without compression.
func plainFile(schema string, rows ...[]byte) []byte {
	return append(header(schema, "null"), block(len(rows), slices.Concat(rows...))...)
}

// oracleFile is written by hamba/avro.
func oracleFile[T any](schema string, rows []T, options ...ocf.EncoderFunc) []byte {
	var file bytes.Buffer
	w := fittest.Must(ocf.NewEncoder(schema, &file, options...))
	for _, r := range rows {
		fittest.Check(w.Encode(r))
	}
	fittest.Check(w.Close())
	return file.Bytes()
}

func read(t testing.TB, file []byte) fittest.Result { return readUpTo(t, file, math.MaxInt) }

func readUpTo(t testing.TB, file []byte, rows int) fittest.Result {
	t.Helper()
	r, err := Open(bytes.NewReader(file))
	if err != nil {
		return fittest.Result{Err: err}
	}
	return fittest.Read(t, r, rows)
}
