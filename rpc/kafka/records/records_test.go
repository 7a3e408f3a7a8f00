package records

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"slices"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/row"
)

func sample() []byte {
	var b Builder
	b.Add(0, &Record{Key: []byte("k"), Value: []byte{}, Time: 70, HeaderCount: 2, Headers: []byte("\x02a\x02b\x00\x01")})
	b.Add(1, &Record{Time: NoTime})
	b.End()
	return b.Data[headerSize:]
}

// packings has each codec's number and output. The writers stream, so no frame says its size.
func packings(plain []byte) (numbers []int, packed [][]byte) {
	through := func(open func(io.Writer) io.WriteCloser) []byte {
		var out bytes.Buffer
		w := open(&out)
		if _, err := w.Write(plain); errors.Join(err, w.Close()) != nil {
			panic(err)
		}
		return out.Bytes()
	}
	return []int{1, 2, 2, 3, 4}, [][]byte{
		through(func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) }), snappy.Encode(nil, plain), xerial.Encode(nil, plain),
		through(func(w io.Writer) io.WriteCloser { return lz4.NewWriter(w) }),
		through(func(w io.Writer) io.WriteCloser { e, _ := zstd.NewWriter(w); return e }),
	}
}

func TestEveryCodecStopsAtTheLimit(t *testing.T) {
	for _, size := range []int{1, batch.SizeMax, batch.SizeMax + 1, 2 * batch.SizeMax} {
		plain := bytes.Repeat([]byte{7}, size)
		numbers, packed := packings(plain)
		for i := range numbers {
			b := Batch{codec: numbers[i], records: packed[i]}
			if _, err := b.Unpack(nil); size > batch.SizeMax != errors.Is(err, batch.ErrTooLarge) || size <= batch.SizeMax && !bytes.Equal(b.records, plain) {
				t.Errorf("codec %d, %d bytes: %v", numbers[i], size, err)
			}
		}
	}
}

func rawSchema(t testing.TB) (*row.Schema, *Raw) {
	binary := row.Type{Kind: row.KindBinary}
	header := row.Type{Kind: row.KindStruct, Fields: []row.Field{{Name: "key", Type: row.Type{Kind: row.KindString}}, {Name: "value", Type: binary}}}
	schema, err := row.NewSchema([]row.Field{
		{Name: "headers", Type: row.Type{Kind: row.KindArray, Elem: &header}}, {Name: "key", Type: binary},
		{Name: "time", Type: row.Type{Kind: row.KindTimestamp, Precision: 6}}, {Name: "value", Type: binary},
	})
	if err != nil {
		t.Fatal(err)
	}
	raw, err := NewRaw(schema)
	if err != nil {
		t.Fatal(err)
	}
	return schema, raw
}

// headersOf undoes any spelling of their lengths.
func headersOf(r *Record) (all [][]byte) {
	for f := (fields{rest: r.Headers}); len(f.rest) > 0; {
		all = append(all, f.bytes())
	}
	return all
}

// Whatever is taken makes a sound row, and comes back the same through a batch.
func FuzzRecords(f *testing.F) {
	f.Add(uint8(0), uint8(2), sample())
	numbers, packed := packings(sample())
	for i := range numbers {
		f.Add(uint8(numbers[i]), uint8(2), packed[i])
	}
	schema, raw := rawSchema(f)
	f.Fuzz(func(t *testing.T, codec, count uint8, data []byte) {
		_, _ = Parse(data)
		b := Batch{codec: int(codec & codecMask), Count: int(count), records: data}
		if b.Compressed() {
			if _, err := b.Unpack(nil); err != nil {
				return
			}
		}
		_ = b.Each(func(sent *Record) error {
			encoded, err := raw.AppendRow(nil, sent)
			if err != nil {
				return err
			} else if err := schema.Check(encoded, 1); err != nil {
				t.Fatal(err)
			}
			var out Builder
			stored := Record{Time: NoTime}
			raw.Cut(&stored, encoded)
			out.Add(5, &stored)
			out.End()
			back, err := Parse(out.Data)
			if err == nil {
				err = back.Each(func(got *Record) error {
					describe := func(r *Record) []any { return []any{r.Key, r.Value, r.Time, r.HeaderCount, slices.Clip(headersOf(r))} }
					if !reflect.DeepEqual(describe(got), describe(sent)) {
						t.Fatalf("%+v became %+v", sent, got)
					}
					return nil
				})
			}
			if err != nil {
				t.Fatal(err)
			}
			return nil
		})
	})
}
