package parquet

import (
	"bytes"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

func drawSizes(t *rapid.T) func(*Writer) {
	return sizes(rapid.SampledFrom([]int{1, 40, pageBytesMost}).Draw(t, "page"), rapid.SampledFrom([]int{1, 500, groupBytes}).Draw(t, "group"))
}

func TestAnyColumnsReadBackAsWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fields := drawFields(t, 3)
		rows := drawRows(t, fields)
		file := write(fields, rows, drawSizes(t))
		for _, chosen := range [][]int{{0, 1, 2, 3, 4}, rapid.SliceOfN(rapid.IntRange(0, 4), 0, 3).Draw(t, "subset")} {
			var subset []row.Field
			for _, i := range chosen {
				subset = append(subset, fields[i%len(fields)])
			}
			got, err := read(file, subset)
			if err != nil || len(got) != len(rows) {
				t.Fatalf("read %d of %d rows: %v", len(got), len(rows), err)
			}
			for r := range rows {
				for j, i := range chosen {
					if want := rows[r][i%len(fields)]; !reflect.DeepEqual(got[r][j], want) {
						t.Fatalf("row %d, %v: got %x, want %x", r, subset[j].Type, got[r][j], want)
					}
				}
			}
		}
	})
}

func TestBoundsHoldEveryValueOfTheirGroup(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fields := drawFields(t, 0)
		r := must(open(write(fields, drawRows(t, fields), drawSizes(t)), fields))
		lows, highs := make([][]byte, len(fields)), make([][]byte, len(fields))
		r.Keep(func(bounds func(int) (low, high []byte)) bool {
			for i := range fields {
				lows[i], highs[i] = bounds(i)
			}
			return true
		})
		for values, err := r.Next(); err == nil; values, err = r.Next() {
			for i, v := range values {
				typ, low, high := &fields[i].Type, lows[i], highs[i]
				mayLack := typ.Kind == row.KindFloat || typ.Kind == row.KindDouble || typ.Kind == row.KindString || typ.Kind == row.KindBinary
				if v == nil || low == nil && high == nil && mayLack {
					continue
				}
				if low == nil || cell.Compare(typ, low, v) > 0 || cell.Compare(typ, v, high) > 0 {
					t.Fatalf("%v: %x is outside %x to %x", typ, v, low, high)
				}
				one := columns(notNull(*typ))
				if err := must(row.NewSchema(one)).Check(bytes.Join([][]byte{low, high}, nil), 2); err != nil {
					t.Fatalf("a bound is no value: %v", err)
				}
			}
		}
	})
}
