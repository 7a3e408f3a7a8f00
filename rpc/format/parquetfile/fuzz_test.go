package parquetfile

import (
	"reflect"
	"testing"

	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnstore/tarn/rpc/format/internal/fittest"
)

func FuzzFile(f *testing.F) {
	for i, s := range samples() {
		d, _ := s.draft(5, format.Uncompressed, 10, 10)
		f.Add(d.bytes(), false)
		d, _ = s.draft(1, format.Uncompressed, 150)
		f.Add(d.bytes(), i%2 == 0)
	}
	for codec := range packers {
		d, _ := samples()[len(samples())-1].draft(5, codec, 10, 10)
		f.Add(d.bytes(), true)
	}
	for _, c := range typeCases {
		f.Add(annotatedFile(c.physical, c.annotation, c.value).bytes(), false)
	}
	for _, c := range nestedCases {
		f.Add(c.file.bytes(), false)
	}
	f.Add(exportedFile(fittest.RandomTable(1, 3)), false)
	f.Fuzz(func(t *testing.T, file []byte, onDisk bool) {
		const rows = 200
		want := readWithin(t, file, usualLimits, rows)
		if !onDisk {
			return
		}
		// A Flow and its Codec may differ in which damage they notice.
		if got := readWithin(t, file, diskLimits, rows); got.Err == nil && want.Err == nil && !reflect.DeepEqual(got, want) {
			t.Fatalf("on disk the rows are %v, and in memory %v", got.Rows, want.Rows)
		}
	})
}
