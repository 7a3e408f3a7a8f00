//go:build shared

package key

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tarnstore/tarn/log/row"
)

// vectorValue reads a type as Paimon spells it, and a value of it. Tarn has no TIME, which Paimon lays out as an INT.
func vectorValue(t *testing.T, spelling string, raw json.RawMessage) (typ row.Type, value any) {
	text := string(raw)
	_ = json.Unmarshal(raw, &text) // a number stays as it is
	name, parameters, _ := strings.Cut(spelling, "(")
	_, _ = fmt.Sscanf(parameters, "%d, %d", &typ.Precision, &typ.Scale) // either may be absent
	var err error
	switch value = row.Text(text); {
	case name == "BYTES":
		name = "BINARY"
		value, err = hex.DecodeString(text)
	case name == "TIME":
		var clock time.Time
		clock, err = time.Parse(time.DateTime, "1970-01-01 "+text)
		name, value = "INT", clock.UnixMilli()
	case strings.HasSuffix(spelling, "ZONE"):
		name = "TIMESTAMP_LTZ"
	}
	for typ.Kind = row.KindBoolean; typ.Kind.String() != name && typ.Kind <= row.KindStruct; {
		typ.Kind++
	}
	if err != nil {
		t.Fatal(err)
	}
	return typ, value
}

// The vectors were made by pypaimon.
func TestRealDataHashesAsInPaimon(t *testing.T) {
	data, err := os.ReadFile(filepath.Join(cmp.Or(os.Getenv("TARN_SHARED"), "../../../shared"), "cases", "bucket-hash.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	checked := 0
	for line := range strings.Lines(string(data)) {
		var v struct {
			Types  []string
			Values []json.RawMessage
			Hex    string `json:"binary_row_hex"`
			Hash   int32
			Of7    int `json:"bucket_of_7"`
		}
		if err := json.Unmarshal([]byte(line), &v); err != nil {
			t.Fatal(err)
		}
		types, values, possible := make([]row.Type, len(v.Types)), make([]any, len(v.Types)), true
		for i := range types {
			possible = possible && string(v.Values[i]) != "null" && !strings.HasPrefix(v.Types[i], "TIMESTAMP(9")
			if possible {
				types[i], values[i] = vectorValue(t, v.Types[i], v.Values[i])
			}
		}
		if !possible {
			t.Logf("no key can be %s %s", v.Types, v.Values)
			continue
		}
		l, encode := layoutOf(t, Layout{Homes: 7}, types...)
		cells := encode(values...)
		if laid := l.binaryRow(nil, cells); hex.EncodeToString(laid) != v.Hex || murmur3(laid) != v.Hash || l.Home(cells) != v.Of7 {
			t.Errorf("%s %s: row %x, hash %d, bucket %d", v.Types, v.Values, laid, murmur3(laid), l.Home(cells))
		}
		checked++
	}
	if checked < 40 {
		t.Fatalf("only %d vectors were checked", checked)
	}
}
