package cell_test

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

func checkFits(t *rapid.T, typ *row.Type, value []byte) {
	schema, err := row.NewSchema([]row.Field{{Name: "a", Type: *typ}})
	if err == nil {
		err = schema.Check(cell.Append(nil, typ, value), 1)
	}
	if err != nil {
		t.Fatalf("%s: %x: %v", typ, value, err)
	}
}

func TestCutOrderedReversesAppendOrdered(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			typ := drawType(t, 0)
			want := encode(t, typ, drawValue(t, typ))
			form := cell.AppendOrdered(nil, typ, want)
			dst := append(make([]byte, 0, 16), "kept"...)
			got, rest, ok := cell.CutOrdered(dst, typ, append(form, "next"...))
			if !ok || string(rest) != "next" || string(dst) != "kept" || cell.Compare(typ, got, want) != 0 {
				t.Fatalf("%s: %x gives %x, %q and %v, want %x", typ, form, got, rest, ok, want)
			}
			checkFits(t, typ, got)
			for n := range form {
				if _, _, ok := cell.CutOrdered(nil, typ, form[:n]); ok {
					t.Fatalf("%s: %d bytes of %x pass for a value", typ, n, form)
				}
			}
		}
	})
}

func TestCutOrderedDoesNotAllocate(t *testing.T) {
	dst := make([]byte, 0, 32)
	for kind := row.KindBoolean; kind <= row.KindTimestampLTZ; kind++ {
		typ := &row.Type{Kind: kind}
		form := cell.AppendOrdered(nil, typ, cell.Zero(nil, typ))
		if n := testing.AllocsPerRun(10, func() { cell.CutOrdered(dst, typ, form) }); n > 0 {
			t.Errorf("%s: %v allocations", kind, n)
		}
	}
}

func FuzzCutOrdered(f *testing.F) {
	for kind := row.KindBoolean; kind <= row.KindStruct; kind++ {
		for _, form := range []string{
			"", "\x00", "\x02", "\x7f", "\x81\x00", "\x7e\xff", "a\x00\xff\x00\x01", "\x00\x00\x01", "\x00\x02\x00\x01",
			"\x88\x80\x00\x00\x00\x00\x00\x00\x00", "\xff\xf8\x00\x00\x00\x00\x00\x00", "\xbf\xf0\x00\x00\x00\x00\x00\x01 and more",
		} {
			f.Add(uint8(kind), true, []byte(form))
			f.Add(uint8(kind), false, []byte("\x01"+form))
		}
	}
	f.Fuzz(func(t *testing.T, kind uint8, notNull bool, ordered []byte) {
		typ := &row.Type{Kind: row.Kind(kind), NotNull: notNull}
		value, rest, ok := cell.CutOrdered(nil, typ, ordered)
		if ok && !bytes.Equal(append(cell.AppendOrdered(nil, typ, value), rest...), ordered) {
			t.Errorf("%s: %x gives %x and %x, which has another form", typ.Kind, ordered, value, rest)
		}
	})
}

func TestZeroIsAValueOfItsType(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			typ := drawType(t, 3)
			value, kept := bytes.CutPrefix(cell.Zero([]byte("kept"), typ), []byte("kept"))
			if !kept || len(value) == 0 {
				t.Fatalf("%s: got %x", typ, value)
			}
			checkFits(t, typ, value)
		}
	})
}
