package merge_test

import (
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tarnstore/tarn/bucket/merge"
	"github.com/tarnstore/tarn/log/cell"
)

// sample is a column and the few values that it is given, so that they often collide.
type sample struct {
	typ, options string
	values       []string
}

const nested = "ARRAY<STRUCT<id INT, s INT>>"

var (
	ints   = []string{"null", "-1", "0", "1", "2", "3"}
	texts  = []string{"null", `"a"`, `"b,a"`, `" "`, `"c,,c"`, `"a|"`, `"|b||a"`}
	arrays = []string{"null", "[]", "[1]", "[2,1,2]", "[null,3]"}
	rows   = []string{"null", "[null]", `[{"id":1,"s":1}]`, `[{"id":2},{"id":1,"s":2},{"id":2}]`, `[{"s":0},{"id":3}]`}

	orderFree = []sample{
		{"INT", "aggregate-function=first_value", ints},
		{"INT", "aggregate-function=first_non_null_value", ints},
		{"INT", "aggregate-function=last_value", ints},
		{"INT", "aggregate-function=last_non_null_value", ints},
		{"INT", "", ints},
		{"INT", "aggregate-function=sum", ints},
		{"DECIMAL(5, 1)", "aggregate-function=sum", ints},
		{"INT", "aggregate-function=count", ints},
		{"STRING", "aggregate-function=max", texts},
	}
	samples = append([]sample{
		{"DOUBLE", "aggregate-function=product", []string{"null", "2", "0.5"}},
		{"DECIMAL(38, 2)", "aggregate-function=product", []string{"null", "2", "-0.5"}},
		{"STRING", "aggregate-function=listagg", texts},
		{"STRING", "aggregate-function=listagg distinct=true", texts},
		{"STRING", "aggregate-function=listagg distinct=true list-agg-delimiter=||", texts},
		{"ARRAY<INT>", "aggregate-function=collect", arrays},
		{"ARRAY<INT>", "aggregate-function=collect distinct=true", arrays},
		{"MAP<INT, INT NOT NULL>", "aggregate-function=merge_map", []string{"null", "{}", `{"1":1}`, `{"2":2,"1":2}`}},
		{nested, "aggregate-function=nested_update count-limit=3", rows},
		{nested, "aggregate-function=nested_update nested-key=id nested-sequence-field=s count-limit=2", rows},
	}, orderFree...)
)

// world is a random table with the columns s, g, h and free, and then c0, c1 and so on.
type world struct {
	table
	samples []sample
}

func drawWorld(t *rapid.T, from []sample, sequenced bool) world {
	w := world{samples: rapid.SliceOfN(rapid.SampledFrom(from), 2, 4).Draw(t, "columns")}
	options := rapid.SampledFrom([]string{
		"merge-engine=deduplicate",
		"merge-engine=aggregation",
		"merge-engine=aggregation aggregation.remove-record-on-delete=true",
		"merge-engine=partial-update partial-update.remove-record-on-delete=true",
		"merge-engine=partial-update .g.sequence-group=c0 .h,free.sequence-group=REST",
		"merge-engine=partial-update .g.sequence-group=c0 .h.sequence-group=REST partial-update.remove-record-on-sequence-group=g",
	}).Draw(t, "engine")
	plain, removes := strings.Contains(options, "partial-update.remove-record-on-delete"), strings.Contains(options, "on-delete")
	columns, names := "s INT, g INT, h INT, free INT", []string{}
	for i, s := range w.samples {
		name := fmt.Sprint("c", i)
		columns, names = columns+", "+name+" "+s.typ, append(names, name)
		if plain {
			continue
		}
		for _, option := range strings.Fields(s.options) {
			options += " ." + name + "." + option
		}
		if !removes && rapid.Bool().Draw(t, "ignore-retract") {
			options += " ." + name + ".ignore-retract=true"
		}
	}
	if sequenced {
		options += " sequence.field=s sequence.field.sort-order=" + rapid.SampledFrom([]string{"ascending", "descending"}).Draw(t, "order")
	}
	w.table = newTable(columns, strings.Replace(options, "REST", strings.Join(names[1:], ","), 1))
	return w
}

func (w world) drawRow(t *rapid.T, sequence string) string {
	values := []string{sequence}
	for range 3 {
		values = append(values, rapid.SampledFrom(ints).Draw(t, "value"))
	}
	for _, s := range w.samples {
		values = append(values, rapid.SampledFrom(s.values).Draw(t, "value"))
	}
	return strings.Join(values, ", ")
}

func TestStoringBetweenRecordsChangesNothing(t *testing.T) {
	verbs := rapid.SampledFrom([]string{"+I", "+I", "+I", "+U", "+U", "-U", "-U", "-D", "UPDATE", "DELETE"})
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t, samples, rapid.Bool().Draw(t, "sequenced"))
		reloaded, running := w.Engine.NewFolder(), w.Engine.NewFolder()
		var state merge.State
		var steps []string
		for range 30 {
			step := verbs.Draw(t, "verb") + " " + w.drawRow(t, rapid.SampledFrom(ints).Draw(t, "sequence"))
			next, err := w.fold(reloaded, state, step)
			if err != nil {
				if !strings.Contains(err.Error(), "cannot retract") {
					t.Fatal(err)
				}
				continue
			}
			state, steps = next, append(steps, step)
			must(0, w.apply(running, step))
			if got := must(running.State()); describe(got) != describe(state) {
				t.Fatalf("after %q: %s, but reloaded %s", steps, w.show(got), w.show(state))
			}
			w.show(state) // checks the row
		}
		if got := must(w.fold(running, merge.State{}, steps...)); describe(got) != describe(state) {
			t.Fatalf("as one batch %q gives %s, not %s", steps, w.show(got), w.show(state))
		}
	})
}

func TestArrivalOrderOfAddsDoesNotMatter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t, orderFree, true)
		steps := []string{"+I " + w.drawRow(t, "null")}
		for s := range rapid.IntRange(1, 6).Draw(t, "records") {
			steps = append(steps, "+I "+w.drawRow(t, strconv.Itoa(s)))
		}
		folder := w.Engine.NewFolder()
		want := must(w.fold(folder, merge.State{}, steps...))
		var state merge.State
		for _, step := range rapid.Permutation(steps).Draw(t, "arrival") {
			state = must(w.fold(folder, state, step))
		}
		if describe(state) != describe(want) {
			t.Fatalf("got %s, want %s", w.show(state), w.show(want))
		}
	})
}

// A late add gives what adding the stored value to it would.
func TestLateAddGoesBeforeTheStoredValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.SampledFrom(samples[:len(samples)-len(orderFree)]).Draw(t, "column")
		table := newTable("s INT, v "+s.typ, "merge-engine=aggregation sequence.field=s .v."+strings.ReplaceAll(s.options, " ", " .v."))
		folder := table.Engine.NewFolder()
		state := must(table.fold(folder, merge.State{}, "+I 9, null"))
		for _, value := range rapid.SliceOfN(rapid.SampledFrom(s.values), 1, 6).Draw(t, "values") {
			want := must(table.fold(folder, merge.State{}, "+I 1, "+value, "+I "+table.show(state)))
			if state = must(table.fold(folder, state, "+I 1, "+value)); table.show(state) != table.show(want) {
				t.Fatalf("got %s, want %s", table.show(state), table.show(want))
			}
		}
	})
}

func TestCompareAgreesWithTheFold(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		order := rapid.SampledFrom([]string{"ascending", "descending"}).Draw(t, "order")
		table := newTable("s STRING, u INT, v INT", "sequence.field=s,u sequence.field.sort-order="+order)
		var records, steps []string
		for v := range 5 {
			record := fmt.Sprintf("%s, %s, %d", rapid.SampledFrom(texts).Draw(t, "s"), rapid.SampledFrom(ints).Draw(t, "u"), v)
			records, steps = append(records, record), append(steps, "+I "+record)
		}
		slices.SortStableFunc(records, func(a, b string) int { return table.Engine.Compare(table.values(a), table.values(b)) })
		if got := table.show(must(table.fold(table.Engine.NewFolder(), merge.State{}, steps...))); got != records[4] {
			t.Fatalf("the fold kept %s, but the order is %q", got, records)
		}
	})
}

func TestIntegersAreExactOrRefused(t *testing.T) {
	type operation struct {
		function, op string
		exact        func(z, x, y *big.Int) *big.Int
	}
	operations := []operation{
		{"sum", "+I", (*big.Int).Add}, {"sum", "-U", (*big.Int).Sub}, {"product", "+I", (*big.Int).Mul}, {"product", "-U", (*big.Int).Quo},
	}
	rapid.Check(t, func(t *rapid.T) {
		width := rapid.IntRange(0, 3).Draw(t, "width")
		most := int64(uint64(1)<<(8<<width-1) - 1)
		x, y := rapid.Int64Range(-most-1, most).Draw(t, "x"), rapid.Int64Range(-most-1, most).Filter(func(y int64) bool { return y != 0 }).Draw(t, "y")
		for _, o := range operations {
			table := newTable("v "+[]string{"TINYINT", "SMALLINT", "INT", "BIGINT"}[width], "merge-engine=aggregation .v.aggregate-function="+o.function)
			state, err := table.fold(table.Engine.NewFolder(), merge.State{}, fmt.Sprint("+I ", x), fmt.Sprint(o.op, " ", y))
			want := o.exact(new(big.Int), big.NewInt(x), big.NewInt(y))
			if fits := want.IsInt64() && want.Int64() <= most && want.Int64() >= -most-1; fits != (err == nil) {
				t.Fatalf("%s %s should give %s, and the error is %v", o.function, o.op, want, err)
			} else if !fits {
				continue
			}
			if values, _ := cell.Split(nil, table.Fields, state.Row); cell.Long(values[1]) != want.Int64() {
				t.Fatalf("%s %s gives %s, want %s", o.function, o.op, table.show(state), want)
			}
		}
	})
}
