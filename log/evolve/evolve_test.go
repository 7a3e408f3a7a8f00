package evolve

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "1000")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func convert(from, to *row.Schema, data []byte) []byte {
	out, _ := must(New(from.Fields(), to.Fields())).Append(nil, data)
	return out
}

func TestARowKeepsItsMeaningInOneStepOrMany(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := &author{T: t}
		first := a.first()
		data := a.row(first)
		last, stepwise := first, data
		for range a.between(1, 3) {
			next := a.next(last)
			last, stepwise = next, convert(last, next, stepwise)
		}
		c := must(New(first.Fields(), last.Fields()))
		out, rest := c.Append([]byte("head"), append(slices.Clone(data), "tail"...))
		if !bytes.Equal(out, append([]byte("head"), stepwise...)) || string(rest) != "tail" {
			t.Fatalf("in one step it is %x with %q left, and in several %x", out, rest, stepwise)
		}
		if got, want := meaningOf(last, stepwise, idsOf(last)), meaningOf(first, data, idsOf(last)); got != want {
			t.Fatalf("the row became %s, want %s", got, want)
		}
		if c.Identity() && !bytes.Equal(stepwise, data) {
			t.Fatalf("an identity made %x of %x", stepwise, data)
		}
	})
}

func TestAValueConvertsAsItsRowDoesAndKeepsTheFormsItIsSaidTo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := &author{T: t}
		field := a.field(2)
		from := must(row.NewSchemaWithIDs([]row.Field{field}, a.highestID))
		widened := from.Fields()
		a.widen(&widened[0].Type)
		to, data := must(row.NewSchemaWithIDs(widened, a.highestID)), a.row(from)
		narrow, wide, converted := from.Fields()[0].Type, widened[0].Type, convert(from, to, data)
		key := func(s *row.Schema, data []byte) []byte {
			r, _, _ := s.Next(data)
			return s.AppendKey(nil, r, []int{0})
		}
		if SameKey(&narrow, &wide) && !bytes.Equal(key(from, data), key(to, converted)) {
			t.Fatalf("the key of a %s moved as a %s", narrow, wide)
		}
		before, _ := cell.Cut(&narrow, data)
		after, _ := cell.Cut(&wide, converted)
		if before != nil && !bytes.Equal(Value(nil, &narrow, &wide, before), after) {
			t.Fatalf("alone %x converts to other bytes than %x", before, after)
		}
		narrow.NotNull, wide.NotNull = true, true
		if SameOrder(narrow, wide) && !bytes.Equal(cell.AppendOrdered(nil, &narrow, before), cell.AppendOrdered(nil, &wide, after)) {
			t.Fatalf("the rank of a %s changed as a %s", narrow, wide)
		}
	})
}

func TestGoingBackIsExactOrRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := &author{T: t}
		earlier := a.first()
		later := a.next(a.next(earlier))
		back := must(NewAdapter(later, earlier, true))

		old := a.row(earlier)
		if got, _, err := back.Append(nil, convert(earlier, later, old)); back.Dropped() == "" && (err != nil || !bytes.Equal(got, old)) {
			t.Fatalf("%x came back as %x, %v", old, got, err)
		}
		data := a.row(later)
		out, rest, err := back.Append(nil, data)
		if len(rest) > 0 || err != nil && len(out) > 0 {
			t.Fatalf("%d bytes are left, and %d appended with the error %v", len(rest), len(out), err)
		}
		if got, want := meaningOf(earlier, out, idsOf(earlier)), meaningOf(later, data, idsOf(earlier)); err == nil && got != want {
			t.Fatalf("the row became %s, want %s", got, want)
		}
	})
}

func TestHistoryGivesBackEverySchema(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := &author{T: t}
		schemas, history := []*row.Schema{a.first()}, History{}
		for i := range a.between(0, 5) {
			schemas = append(schemas, a.next(schemas[i]))
			history = history.Extend(schemas[i], schemas[i+1])
		}
		var loaded History
		if err := json.Unmarshal(must(json.Marshal(history)), &loaded); err != nil {
			t.Fatal(err)
		}
		current := schemas[len(history)]
		lineage, used := NewLineage(current, loaded), loaded.Used(current)
		for id, want := range schemas {
			if got := must(lineage.At(uint32(id))).Schema; !bytes.Equal(must(got.MarshalJSON()), must(want.MarshalJSON())) {
				t.Fatalf("schema %d is %s, want %s", id, must(got.MarshalJSON()), must(want.MarshalJSON()))
			}
			for field := range idsOf(want) {
				if !used[field] {
					t.Fatalf("field %d of schema %d counts as never used", field, id)
				}
			}
		}
		if _, err := lineage.At(uint32(len(schemas))); !errors.As(err, new(*FutureError)) {
			t.Fatalf("the next schema gave %v", err)
		}
	})
}

func TestOnlyTheListedWideningsAreTaken(t *testing.T) {
	types := []row.Type{{Kind: row.KindDecimal, Precision: 10}, {Kind: row.KindDecimal, Precision: 20, Scale: 2}, {Kind: row.KindTimestamp, Precision: 6}}
	for kind := row.KindBoolean; kind <= row.KindTimestampLTZ; kind++ {
		if kind != row.KindDecimal {
			types = append(types, row.Type{Kind: kind})
		}
	}
	const decimals = "DECIMAL(10, 0) DECIMAL(20, 2) "
	want := map[string]string{
		"TINYINT": decimals + "SMALLINT INT BIGINT DOUBLE", "SMALLINT": decimals + "INT BIGINT DOUBLE", "INT": decimals + "BIGINT DOUBLE",
		"FLOAT": "DOUBLE", "DECIMAL(10, 0)": "DECIMAL(20, 2)", "TIMESTAMP(0)": "TIMESTAMP(6)",
	}
	for _, from := range types {
		var wider []string
		for _, to := range types {
			if _, err := New([]row.Field{{Type: from}}, []row.Field{{Type: to}}); err == nil && from.String() != to.String() {
				wider = append(wider, to.String())
			}
		}
		if got := strings.Join(wider, " "); got != want[from.String()] {
			t.Errorf("%s widens to %q, want %q", from, got, want[from.String()])
		}
	}
}

func TestBlocksWithSizesConvertWithoutAllocating(t *testing.T) {
	array := func(kind row.Kind) []row.Field {
		return []row.Field{{Name: "a", Type: row.Type{Kind: row.KindArray, NotNull: true, Elem: &row.Type{Kind: kind, NotNull: true, Precision: 9, Scale: 1}}}}
	}
	c, out := must(New(array(row.KindTinyInt), array(row.KindDecimal))), make([]byte, 0, 64)
	data := []byte{3, 4, 2, 4, 2, 6, 0} // a block of 1 and 2 with its size, then a block of 3
	allocations := testing.AllocsPerRun(10, func() { out, _ = c.Append(out[:0], data) })
	if want := []byte{4, 2, 10, 2, 20, 2, 2, 30, 0}; !bytes.Equal(out, want) || allocations > 0 {
		t.Fatalf("got %v in %v allocations, want %v", out, allocations, want)
	}
}
