package row

import (
	"bytes"
	"encoding/json"
	"math/big"
	"strings"
	"testing"
)

// FuzzCheck holds the walker to its promise: what it accepts can be used.
func FuzzCheck(f *testing.F) {
	f.Add(rowOfJSON(everyKind, everyKindJSON).Bytes())
	f.Add(rowOfJSON(everyKind, `{"d":1}`).Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		if everyKind.Check(data, 1) != nil {
			return
		}
		r := only(everyKind, data)
		if !json.Valid(r.AppendJSON(nil)) {
			t.Fatalf("not JSON: %s", r)
		}
		if err := r.Scan(new(map[string]any)); err != nil {
			t.Fatal(err)
		}
		again, err := everyKind.Append(nil, r.Values())
		if err != nil {
			wantError(t, err, "duplicate key") // the one fault that Check cannot see
			return
		}
		columns := []int{16, 15, 14, 13, 7, 6, 5}
		if !bytes.Equal(everyKind.AppendKey(nil, r, columns), everyKind.AppendKey(nil, only(everyKind, again), columns)) {
			t.Fatalf("the key of %s depends on its encoding", r)
		}
	})
}

func FuzzJSON(f *testing.F) {
	f.Add(everyKindJSON)
	f.Add(`{"Q":{"y":["\ud83d\ude00"]}, "d":1e2, "g":NaN}`)
	f.Fuzz(func(t *testing.T, text string) {
		data, err := everyKind.AppendJSON(nil, []byte(text))
		if err != nil {
			return
		}
		if !json.Valid([]byte(strings.NewReplacer("NaN", "0", "Infinity", "0").Replace(text))) {
			t.Fatalf("accepted %q, which is not JSON", text)
		}
		if r := only(everyKind, data); !bytes.Equal(rowOfJSON(everyKind, r.String()).Bytes(), data) {
			t.Fatalf("%s does not read back", r)
		}
	})
}

func FuzzText(f *testing.F) {
	for _, text := range rowOfJSON(everyKind, everyKindJSON).Texts() {
		f.Add(string(text))
	}
	f.Add("2026-02-28 08:00 +05:30")
	f.Add("-00120.50e-1")
	var schemas []*Schema
	for _, field := range everyKind.Fields() {
		schemas = append(schemas, schemaOf("x", field.Type))
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, s := range schemas {
			data, err := s.Append(nil, []any{Text(text)})
			if err != nil {
				continue
			}
			printed := s.root.fields[0].text(only(s, data).Bytes())
			if !bytes.Equal(rowOf(s, []any{Text(printed)}).Bytes(), data) {
				t.Fatalf("%q does not read back as %s", printed, s.layout)
			}
			if kind := s.root.fields[0].kind; kind.numeric() && !kind.float() && !sameNumber(text, printed) {
				t.Fatalf("%q became %s", text, printed)
			}
		}
	})
}

func sameNumber(written, printed string) bool {
	y, _ := new(big.Rat).SetString(printed)
	if y.Sign() == 0 { // math/big refuses 0e999999999
		digits, _, _ := strings.Cut(strings.ToLower(written), "e")
		return strings.Trim(digits, "+-0.") == ""
	}
	x, ok := new(big.Rat).SetString(written)
	return ok && x.Cmp(y) == 0
}
