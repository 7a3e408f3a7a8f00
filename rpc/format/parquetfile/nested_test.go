package parquetfile

import (
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
)

var nestedCases = []struct {
	file      draft
	typ, want string // the values of v, between spaces
}{
	{simple("optional LIST v { repeated group bag { optional int32 x } }", 3, entries("0100", "3210", 7)), "ARRAY<INT>", `[7,null] [] null`},
	{simple("optional LIST v { repeated int32 x }", 3, entries("0100", "2210", 7, 8)), "ARRAY<INT>", `[7,8] [] null`},
	{simple("repeated int32 v", 2, entries("010", "110", 7, 8)), "ARRAY<INT>", `[7,8] []`},
	{simple("repeated group v { optional int32 x }", 1, entries("01", "12", 7)), "ARRAY<STRUCT<x: INT>>", `[{"x":null},{"x":7}]`},
	{simple("required LIST v { repeated group array { required int32 x } }", 1, entries("0", "1", 7)), "ARRAY<STRUCT<x: INT>>", `[{"x":7}]`},
	{simple("required LIST v { repeated group v_tuple { required int32 x } }", 1, entries("0", "1", 7)), "ARRAY<STRUCT<x: INT>>", `[{"x":7}]`},
	{simple("required LIST v { repeated LIST array { repeated int32 array } }", 1, entries("021", "221", 7, 8)), "ARRAY<ARRAY<INT>>", `[[7,8],[]]`},
	{simple("required LIST v { repeated group list { repeated int32 x } }", 1, entries("0", "2", 7)), "ARRAY<STRUCT<x: ARRAY<INT>>>", `[{"x":[7]}]`},
	{
		simple("required LIST v { repeated group e { required int32 x required int32 y } }", 1, entries("0", "1", 7), entries("0", "1", 8)),
		"ARRAY<STRUCT<x: INT, y: INT>>", `[{"x":7,"y":8}]`,
	},
	{
		simple("optional MAP v { repeated MAP_KEY_VALUE map { required int32 k optional int32 x } }", 3, entries("0100", "2210", 1, 2), entries("0100", "3210", 7)),
		"MAP<INT, INT>", `{"1":7,"2":null} {} null`,
	},
	{
		simple("required MAP_KEY_VALUE v { repeated group map { optional int32 k required int32 x } }", 1, entries("0", "2", 1), entries("0", "1", 7)),
		"MAP<INT, INT>", `{"1":7}`,
	},
	{simple("required MAP v { repeated group map { required int32 k } }", 1, entries("01", "11", 1, 2)), "ARRAY<INT>", `[1,2]`},
	{
		simple("required MAP v { repeated group map { required group k { required int32 a } required int32 x } }", 1, entries("0", "1", 1), entries("0", "1", 7)),
		"ARRAY<STRUCT<k: STRUCT<a: INT>, x: INT>>", `[{"k":{"a":1},"x":7}]`,
	},
}

func TestListsAndMapsOldAndNew(t *testing.T) {
	for _, c := range nestedCases {
		t.Run(c.typ, func(t *testing.T) {
			var want []string
			for _, v := range strings.Fields(c.want) {
				want = append(want, `{"v":`+v+`}`)
			}
			read(t, c.file.bytes()).Want(t, "v "+c.typ, want...)
		})
	}
}

func TestARowMaySpanPages(t *testing.T) {
	d := simple("repeated int32 v", 2, entries("01", "11", 1, 2))
	d.leaves[0] = append(d.leaves[0], entries("1", "1", 3), entries("10", "11", 4, 5))
	read(t, d.bytes()).Want(t, "v ARRAY<INT>", `{"v":[1,2,3,4]}`, `{"v":[5]}`)
}

func TestAnUnfitValueCostsOnlyItsColumn(t *testing.T) {
	d := simple("required MAP v { repeated group map { optional int32 k required int32 x } } required int32 n", 5,
		entries("0110101010", "2222212222", 1, 2, 3, 4, 4, 5, 6, 7, 8),
		entries("0110101010", "1111111111", 0, 999, 0, 0, 0, 0, 0, 8, 9, 999),
		entries("", "", 1, 2, 3, 4, 5))
	d.schema[4].ConvertedType.Set(deprecated.Int8)
	read(t, d.bytes()).Want(t, "v MAP<INT, TINYINT>, n INT",
		`{"v":null,"n":1} ! -128 to 127`, `{"v":null,"n":2} ! duplicate key`, `{"v":null,"n":3} ! null cannot be the key`,
		`{"v":{"6":8,"7":9},"n":4}`, `{"v":null,"n":5} ! -128 to 127`)
}

func TestLeavesThatDisagreeGiveNoRow(t *testing.T) {
	const pair = "optional group v { repeated group e { required int32 x required int32 y } }"
	one, two := entries("0", "2", 1), entries("01", "22", 1, 2)
	for name, d := range map[string]draft{
		"longer":         simple(pair, 1, one, two),
		"shorter":        simple(pair, 1, two, one),
		"null and empty": simple(pair, 1, entries("0", "0"), entries("0", "1")),
		"empty and full": simple(pair, 1, entries("0", "1"), one),
		"full and empty": simple(pair, 1, one, entries("0", "1")),
		"more of none":   simple(pair, 1, entries("01", "12", 1), entries("01", "12", 1)),
		"no start":       simple(pair, 1, entries("1", "2", 1), entries("1", "2", 1)),
		"more rows":      simple(pair, 1, entries("00", "22", 1, 2), entries("00", "22", 1, 2)),
		"too high":       simple(pair, 1, one, entries("0", "3", 1)),
		"too few values": simple(pair, 1, one, dataPage(1, format.Plain, runs("0"), runs("2"))),
	} {
		if got := read(t, d.bytes()); len(got.Rows) > 0 || got.Err == nil || !strings.Contains(got.Err.Error(), `column "v.e.`) {
			t.Errorf("%s: got %v and %v", name, got.Rows, got.Err)
		}
	}
}
