package row

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"slices"
	"strings"
	"testing"
)

func varints(values ...int64) (data []byte) {
	for _, v := range values {
		data = binary.AppendVarint(data, v)
	}
	return data
}

func TestCheckRefuses(t *testing.T) {
	list := notNull(tArray(notNull(tInt)))
	for _, c := range []struct {
		typ  Type
		data []byte
		want string
	}{
		{tInt, nil, `row 1 of 1: column "x": nothing is not a valid INT: the data ends`},
		{tInt, []byte{4, 0}, "union index"},
		{tInt, []byte{0x82, 0, 0}, "union index"},
		{tInt, []byte{0, 0}, "1 bytes are left over"},
		{tInt, []byte{2, 0x80, 0}, "longer than it needs"},
		{tBigInt, []byte("\x02\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02"), "varint"},
		{tBoolean, []byte{2, 2}, "0 or 1"},
		{tTinyInt, varints(1, 128), "from -128 to 127"},
		{tInt, varints(1, math.MaxInt32+1), "must be from"},
		{tDouble, []byte{2, 0, 0, 0, 0}, "ends too soon"},
		{tString, []byte{2, 2, 0xff}, "UTF-8"},
		{tString, varints(1, -1), "length is -1"},
		{tBinary, varints(1, math.MaxInt64), "0 bytes left"},
		{tDecimal(2, 1), []byte{2, 2, 100}, `"10.0" is not a valid DECIMAL(2, 1)`},
		{tDecimal(2, 1), []byte{2, 0}, "from 1 to 16 bytes"},
		{tDecimal(38, 0), append([]byte{2, 32, 0x80}, make([]byte, 15)...), "too many digits"},
		{tDate, varints(1, 2932897), "from 1 to 9999"},
		{tTimestamp(3), varints(1, microsMin/1000-1), "from 1 to 9999"},
		{tTimestamp(4), varints(1, 150), `"1970-01-01T00:00:00.00015" is not a valid TIMESTAMP(4)`},
		{list, varints(math.MaxInt64, 0), "block"},
		{list, varints(math.MinInt64, 0, 0), "block"},
		{list, varints(-1, -1, 0, 0), "block"},
		{list, varints(-1, 2, 0, 0), "a block of 1 bytes claims to have 2"},
		{list, varints(1, 0, 1, 1<<40, 0), `column "x[1]"`},
		{notNull(tMap(tString, tInt)), []byte{2, 2, 0xff, 0, 0}, "UTF-8"},
		{notNull(tBinary), append(varints(SizeMax), make([]byte, SizeMax)...), "limit of 8 MiB"},
	} {
		wantError(t, schemaOf("x", c.typ).Check(c.data, 1), c.want)
	}
}

func TestCheckCountsRows(t *testing.T) {
	s, data := schemaOf("x", notNull(tInt)), varints(1, 2, 3)
	if err := s.Check(data, 3); err != nil {
		t.Error(err)
	}
	wantError(t, s.Check(data, 2), "left over")
	wantError(t, s.Check(data, math.MaxInt), "row 4 of")
	wantError(t, s.Check(nil, -1), "negative")
}

func TestTheLargestRowFits(t *testing.T) {
	s := schemaOf("x", notNull(tBinary))
	if r := rowOf(s, []any{make([]byte, SizeMax-4)}); len(r.Bytes()) != SizeMax {
		t.Errorf("got %d bytes", len(r.Bytes()))
	}
	_, err := s.Append(nil, []any{make([]byte, SizeMax-3)})
	wantError(t, err, "limit of 8 MiB")
}

// A change to any of these would move stored keys to other partitions.
func TestKeyBytesNeverChange(t *testing.T) {
	for _, c := range []struct {
		typ   Type
		value any
		want  string
	}{
		{tString, "ab", "6162"},
		{notNull(tBinary), []byte{}, ""},
		{tString, nil, "00"},
		{tBoolean, true, "01 01"},
		{tTinyInt, -2, "01 fffffffffffffffe"},
		{tFloat, 1.5, "01 3ff8000000000000"},
		{tDouble, math.Copysign(0, -1), "01 0000000000000000"},
		{tDouble, math.NaN(), "01 7ff8000000000000"},
		{tDecimal(5, 2), "-0.01", "01 ffffffffffffffffffffffffffffffff"},
		{tDate, "1970-01-02", "01 000000141dd76000"},
		{tTimestamp(3), "1970-01-01 00:00:00.001", "01 00000000000003e8"},
		{tArray(tString), []any{"a", nil}, "01 01 00000001 61 00 02"},
		{tStruct("a", tBoolean, "b", tInt), []any{false, nil}, "01 01 00 00"},
		{tMap(tBoolean, tInt), []MapEntry{{true, nil}}, "01 d0a6fd18672a1435"},
	} {
		s := schemaOf("skipped", tArray(tString), "x", c.typ)
		got := s.AppendKey(nil, rowOf(s, []any{[]string{"z"}, c.value}), []int{1})
		if hex.EncodeToString(got) != strings.ReplaceAll(c.want, " ", "") {
			t.Errorf("%v as %s: got %x, want %s", c.value, c.typ, got, c.want)
		}
	}
}

func TestKeyKeepsColumnsApart(t *testing.T) {
	s := schemaOf("a", tString, "b", tString)
	key := func(a, b any) []byte { return s.AppendKey(nil, rowOf(s, []any{a, b}), []int{1, 0}) }
	if slices.Equal(key("x", "yz"), key("zx", "y")) || slices.Equal(key(nil, ""), key("", nil)) {
		t.Error("different values share a key")
	}
}
