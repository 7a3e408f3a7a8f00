package paimon

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/log/row"
)

func statsOf(fields []row.Field, rows ...[][]byte) Stats {
	b := NewStatsBuilder(fields)
	for _, values := range rows {
		b.Add(values)
	}
	return b.Stats()
}

func TestBounds(t *testing.T) {
	const unknown = -1
	x, minusZero := func(n int) string { return strings.Repeat("x", n) }, math.Copysign(0, -1)
	for name, c := range map[string]struct {
		typ       row.Type
		values    []any
		low, high any
		nulls     int64
	}{
		"numbers":           {tInt, []any{3, nil, -200, 70}, -200, 70, 1},
		"only nulls":        {tInt, []any{nil, nil}, nil, nil, 2},
		"negative floats":   {tDouble, []any{-1.5, -3.0, -2.0}, -3.0, -1.5, 0},
		"zero":              {tDouble, []any{0.0}, minusZero, 0.0, 0},
		"minus zero":        {tDouble, []any{minusZero}, minusZero, 0.0, 0},
		"NaN":               {tDouble, []any{1.0, math.NaN(), 2.0}, nil, nil, unknown},
		"nested":            {tArray, []any{[]int{1}, nil}, nil, nil, unknown},
		"empty":             {tString, []any{"b", ""}, "", "b", 0},
		"just fits":         {tString, []any{x(64)}, x(64), x(64), 0},
		"too long":          {tString, []any{x(65)}, x(64), x(63) + "y", 0},
		"cut in a rune":     {tString, []any{x(63) + "é"}, x(63), x(62) + "y", 0},
		"before surrogates": {tString, []any{x(61) + "\ud7ffx"}, x(61) + "\ud7ff", x(61) + "\ue000", 0},
		"carry":             {tString, []any{x(60) + "\U0010ffffx"}, x(60) + "\U0010ffff", x(59) + "y", 0},
		"nothing above":     {tString, []any{strings.Repeat("\U0010ffff", 17)}, nil, nil, unknown},
		"bytes":             {tBinary, []any{[]byte(x(63) + "\x7f\x00")}, []byte(x(63) + "\x7f"), []byte(x(62) + "y"), 0},
		"bytes with a sign": {tBinary, []any{[]byte{1}, []byte{0x80}}, nil, nil, unknown},
	} {
		fields := columns(c.typ)
		var rows [][][]byte
		for _, value := range c.values {
			rows = append(rows, encode(fields, value))
		}
		s, nulls := statsOf(fields, rows...), int64(unknown)
		if s.NullCounts[0] != nil {
			nulls = *s.NullCounts[0]
		}
		low, high, err := s.Bounds(fields)
		if err != nil || nulls != c.nulls || !reflect.DeepEqual(low, encode(fields, c.low)) || !reflect.DeepEqual(high, encode(fields, c.high)) {
			t.Errorf("%s: from %q to %q with %d nulls: %v", name, low, high, nulls, err)
		}
	}
}

func TestBoundsHoldEveryValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fields := drawColumns(t, 4)
		b := NewStatsBuilder(fields)
		b.Add(drawRow(t, fields))
		b.Reset()
		var rows [][][]byte
		for range rapid.IntRange(0, 16).Draw(t, "rows") {
			values := drawRow(t, fields)
			rows = append(rows, must(DecodeRow(fields, AppendRow(nil, fields, values))))
			b.Add(values)
			for _, value := range values {
				clear(value) // the builder must have copied it
			}
		}
		s := b.Stats()
		low, high, err := s.Bounds(fields)
		if err != nil {
			t.Fatal(err)
		}
		for i := range fields {
			typ, nulls := &fields[i].Type, int64(0)
			if s.NullCounts[i] == nil && low[i] == nil && high[i] == nil && (typ.Kind == row.KindString || typ.Kind == row.KindBinary) {
				continue
			}
			for _, values := range rows {
				if values[i] == nil {
					nulls++
				} else if low[i] == nil || cell.Compare(typ, values[i], low[i]) < 0 || cell.Compare(typ, values[i], high[i]) > 0 {
					t.Fatalf("%x is not from %x to %x", values[i], low[i], high[i])
				}
			}
			if *s.NullCounts[i] != nulls || len(high[i]) > boundBytesMax+8 {
				t.Fatalf("%d nulls of %d, up to %x", *s.NullCounts[i], nulls, high[i])
			}
		}
	})
}

func TestStatsOfAnotherWidthAreCorrupt(t *testing.T) {
	fields := columns(tDouble)
	if _, _, err := statsOf(fields, encode(fields, 1.0)).Bounds(columns(tDouble, tInt)); !errors.Is(err, disk.ErrCorrupt) {
		t.Errorf("got %v", err)
	}
}

func TestAddDoesNotAllocate(t *testing.T) {
	fields := columns(tInt, tDouble, tString, tBinary, tWide, tArray)
	var rows [][][]byte
	for i := range 50 {
		rows = append(rows, encode(fields, i, -float64(i), fmt.Sprintf("%03d%100s", i, ""), []byte{byte(i)}, row.Text(fmt.Sprint(i)), []int{i}))
	}
	b := NewStatsBuilder(fields)
	if allocations := testing.AllocsPerRun(5, func() {
		b.Reset()
		for _, values := range rows {
			b.Add(values)
		}
	}); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
