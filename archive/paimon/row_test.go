package paimon

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/log/row"
)

func TestRowsAreLaidOutAsInJava(t *testing.T) {
	fields := columns(tInt, tWide, tMicros, tString, tString, tMicros)
	want := strings.Join([]string{
		"00000006", "0006000000000000",
		"feffffff00000000",                     // no sign extension
		"0000000038000000", "0000000048000000", // nulls that still reserve room
		"6162000000000082", "0800000050000000", "583e0f0058000000",
		"00000000000000000000000000000000", "0000000000000000", "3132333435363738", "ffffffffffffffff",
	}, "")
	values := encode(fields, -2, nil, nil, "ab", "12345678", row.Text("1969-12-31T23:59:59.999999"))
	if got := hex.EncodeToString(AppendRow([]byte("before"), fields, values)[len("before"):]); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if !bytes.Equal(emptyRow, make([]byte, 12)) {
		t.Errorf("the empty row is %x", emptyRow)
	}
}

func TestRowsComeBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fields := drawColumns(t, 70)
		values := drawRow(t, fields)
		stored := AppendRow(nil, fields, values)
		if got, err := DecodeRow(fields, stored); err != nil || !reflect.DeepEqual(got, values) {
			t.Fatalf("got %x, want %x: %v", got, values, err)
		}
		cut := rapid.IntRange(0, len(stored)-1).Draw(t, "cut")
		if _, err := DecodeRow(fields, stored[:cut]); !errors.Is(err, disk.ErrCorrupt) {
			t.Fatalf("cut at %d: %v", cut, err)
		}
	})
}

func FuzzDecodeRow(f *testing.F) {
	fields := columns(tScalars[0], tInt, tDouble, tWide, tString, tBinary, tMicros, tArray)
	f.Add(AppendRow(nil, fields, encode(fields, true, 1, 1.5, row.Text("-1.28"), "longer than a slot", []byte{1}, row.Text("2026-01-01"), nil)))
	f.Add(AppendRow(nil, fields, make([][]byte, len(fields))))
	f.Fuzz(func(t *testing.T, stored []byte) {
		if values, err := DecodeRow(fields, stored); err == nil {
			checkPath(t, PartitionPath(fields, values))
			NewStatsBuilder(fields).Add(values)
		}
	})
}

func TestPartitionPaths(t *testing.T) {
	for _, c := range []struct {
		typ   row.Type
		value any
		want  string
	}{
		{tInt, nil, "a=__DEFAULT_PARTITION__/"},
		{tInt, -7, "a=-7/"},
		{tScalars[0], true, "a=true/"},
		{tString, " \t\u3000", "a=__DEFAULT_PARTITION__/"},
		{tString, "\u00a0", "a=\u00a0/"},
		{tString, "../é 5%\x00\x7f", "a=..%2Fé 5%25%00%7F/"},
		{tString, strings.Repeat("x", 252), "a=" + strings.Repeat("x", 252) + "/"},
		{tString, strings.Repeat("x", 253), "hashed=a_" + strings.Repeat("x", 46) + "-40768562eedd8bdab25f8bbbb0d1ca64/"},
		{tBinary, []byte("abc"), "a=abc/"},
		{tBinary, []byte{'k', 0xff}, "hashed=a_k_-f1583577e6aa33deb3022765c84bae83/"},
		{tDouble, 100.0, "a=100.0/"},
		{tDouble, math.Copysign(0, -1), "a=-0.0/"},
		{tDouble, 1e7, "a=1.0E7/"},
		{tDouble, 0.00012, "a=1.2E-4/"},
		{tDouble, 5e-324, "a=4.9E-324/"},
		{tDouble, math.NaN(), "a=NaN/"},
		{tWide, row.Text("-0.5"), "a=-0.50/"},
		{row.Type{Kind: row.KindDate}, row.Text("0001-01-01"), "a=0001-01-01/"},
		{row.Type{Kind: row.KindTimestampLTZ}, row.Text("2026-02-28T08:00:00+01:00"), "a=2026-02-28 07%3A00%3A00/"},
		{tMicros, row.Text("1969-12-31T23:59:59.5"), "a=1969-12-31 23%3A59%3A59.500000/"},
	} {
		if fields := columns(c.typ); PartitionPath(fields, encode(fields, c.value)) != c.want {
			t.Errorf("%v: got %q, want %q", c.value, PartitionPath(fields, encode(fields, c.value)), c.want)
		}
	}
	two := []row.Field{{Name: "x/y", Type: tInt}, {Name: "..", Type: tString}}
	if got := PartitionPath(two, encode(two, 1, "z")) + PartitionPath(nil, nil); got != "x%2Fy=1/..=z/" {
		t.Error(got)
	}
}

func checkPath(t interface{ Fatalf(string, ...any) }, path string) {
	if len(path) > pathBytesMax || !utf8.ValidString(path) || !strings.HasSuffix(path, "/") {
		t.Fatalf("%q is not a safe path", path)
	}
	for name := range strings.SplitSeq(strings.TrimSuffix(path, "/"), "/") {
		control := strings.ContainsFunc(name, func(r rune) bool { return r < utf8.RuneSelf && unicode.IsControl(r) })
		if len(name) >= 255 || strings.Count(name, "=") != 1 || control || strings.Contains(name, `\`) {
			t.Fatalf("%q is not a safe name", name)
		}
	}
}

func TestEveryPartitionHasASafePath(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fields := drawColumns(t, 30)
		values := drawRow(t, fields)
		fields[0].Name = rapid.StringN(1, 200, -1).Draw(t, "name")
		checkPath(t, PartitionPath(fields, values))
	})
}
