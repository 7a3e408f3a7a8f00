package cell_test

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

func rowOf(t *testing.T, fields []row.Field, values ...any) row.Row {
	t.Helper()
	schema, err := row.NewSchema(fields)
	if err != nil {
		t.Fatal(err)
	}
	data, err := schema.Append(nil, values)
	if err != nil {
		t.Fatal(err)
	}
	r, _, err := schema.Next(data)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

var (
	textType   = row.Type{Kind: row.KindString}
	binaryType = row.Type{Kind: row.KindBinary}
	listType   = row.Type{Kind: row.KindArray, Elem: &row.Type{
		Kind: row.KindStruct, Fields: []row.Field{{Name: strings.Repeat("f", 250), Type: row.Type{Kind: row.KindInt}}},
	}}
)

func TestJSONWithALimitIsTheStartOfTheWhole(t *testing.T) {
	mapType := row.Type{Kind: row.KindMap, Key: &row.Type{Kind: row.KindString, NotNull: true}, Elem: &textType}
	fields := []row.Field{{Name: "s", Type: textType}, {Name: "b", Type: binaryType}, {Name: "m", Type: mapType}, {Name: "l", Type: listType}}
	r := rowOf(t, fields, "plain\u0080é\u00a0\n😀\u009f and more", []byte("some bytes to encode"),
		map[string]any{"a rather long key": "v", "k": nil}, []any{[]any{1}, nil, []any{2}})
	whole := r.String()
	for limit := range len(whole) + 2 {
		if got, want := string(cell.AppendJSON([]byte("before"), r, limit)), "before"+whole[:min(limit, len(whole))]; got != want {
			t.Fatalf("%d bytes are %q, want %q", limit, got, want)
		}
	}
}

func TestJSONPastTheLimitIsNeverMade(t *testing.T) {
	for _, r := range []row.Row{
		rowOf(t, []row.Field{{Name: "l", Type: listType}}, slices.Repeat([]any{[]any{0}}, 1<<14)),
		rowOf(t, []row.Field{{Name: "s", Type: textType}}, strings.Repeat("\x01", 2<<20)),
		rowOf(t, []row.Field{{Name: "b", Type: binaryType}}, make([]byte, 2<<20)),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		text := cell.AppendJSON(nil, r, 1000)
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 1<<20 {
			t.Errorf("%.20s… took %d bytes", text, after.TotalAlloc-before.TotalAlloc)
		}
	}
}
