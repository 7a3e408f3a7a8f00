package catalog

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/log/row"
)

func TestOnlyOneChangeAppliesToAVersion(t *testing.T) {
	m := NewMachine(func(*State) {})
	edit := func(id uint64, add, remove string) []byte {
		draft := m.state.Draft()
		draft.Databases[add] = &Database{Name: add}
		delete(draft.Databases, remove)
		return EncodeChange(id, m.state, draft)
	}
	first, rival := edit(1, "a", ""), edit(2, "b", "")
	err := errors.Join(m.Apply(first), m.Apply(rival), m.Apply(first))
	published := m.state
	if err = errors.Join(err, m.Apply(edit(3, "c", "a"))); err != nil {
		t.Fatal(err)
	}
	if s := m.state; s.Version != 2 || len(s.Databases) != 1 || s.Databases["c"] == nil || !slices.Equal(s.Recent, []uint64{1, 3}) || published.Databases["a"] == nil {
		t.Fatalf("%+v, after %+v", s, published)
	}
	restored := NewMachine(func(*State) {})
	if err := restored.Restore(m.Encode()); err != nil || !bytes.Equal(restored.Encode(), m.Encode()) {
		t.Fatalf("restored %+v, %v", restored.state, err)
	}
	newer := changeFormat
	newer.Version++
	if err := m.Apply(newer.Seal([]byte("{}"))); !errors.Is(err, disk.ErrNewer) {
		t.Fatalf("a change from a later release: %v", err)
	}
}

func FuzzOptions(f *testing.F) {
	schema, _ := row.NewSchema([]row.Field{{Name: "a", Type: row.Type{Kind: row.KindInt}}})
	f.Add("throughput", "1.5 GiB/s")
	f.Add("key", "`A`")
	f.Add("partitions", "+7")
	f.Fuzz(func(t *testing.T, name, value string) {
		o, again := DefaultOptions(), DefaultOptions()
		if o.Set(name, value, schema) != nil {
			return
		}
		for _, pair := range o.Pairs() {
			if err := again.Set(pair[0], pair[1], schema); err != nil {
				t.Fatal(err)
			}
		}
		if !slices.Equal(again.Pairs(), o.Pairs()) || again.Partitions != o.Partitions || o.Partitions < 1 || o.Partitions > PartitionsMax {
			t.Fatalf("%+v became %+v", o, again)
		}
	})
}

func FuzzGrantKey(f *testing.F) {
	f.Add("7/0/sales")
	f.Add("1/12/")
	f.Fuzz(func(t *testing.T, text string) {
		var read, again Grant
		if read.UnmarshalText([]byte(text)) != nil {
			return
		}
		if written, _ := read.MarshalText(); again.UnmarshalText(written) != nil || again != read {
			t.Errorf("%+v came back as %+v", read, again)
		}
	})
}
