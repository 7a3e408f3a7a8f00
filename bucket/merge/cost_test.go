package merge_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tarnstore/tarn/bucket/merge"
	"github.com/tarnstore/tarn/log/row"
)

const scalarColumns = "s BIGINT, a STRING, b BIGINT, c DOUBLE, d DECIMAL(20, 2)"

var scalarTables = []struct{ name, options string }{
	{"deduplicate", ""},
	{"sequenced", "sequence.field=s rowkind.field=a"},
	{"groups", "merge-engine=partial-update .s.sequence-group=a,b .b.aggregate-function=sum"},
	{"sums", "merge-engine=aggregation sequence.field=s fields.default-aggregate-function=sum .a.aggregate-function=max"},
}

// upsert returns a function that does all that a bucket asks for one record of a stored key.
func upsert(options string) func() {
	table := newTable(scalarColumns, options)
	folder, values := table.Engine.NewFolder(), table.values(`2, "+U", 3, 4.5, 6.75`)
	stored := must(table.fold(folder, merge.State{}, `+I 1, "+I", 3, 4.5, 6.75`))
	return func() {
		op, _, err := table.Engine.Resolve(row.Insert, values)
		must(0, err)
		must(0, folder.Load(stored))
		must(0, folder.Add(op, values))
		must(folder.State())
	}
}

func TestScalarMergesDoNotAllocate(t *testing.T) {
	for _, c := range scalarTables {
		if allocations := testing.AllocsPerRun(20, upsert(c.options)); allocations > 0 {
			t.Errorf("%s: %v allocations for a record", c.name, allocations)
		}
	}
}

func BenchmarkUpsert(b *testing.B) {
	for _, c := range scalarTables {
		b.Run(c.name, func(b *testing.B) {
			for run := upsert(c.options); b.Loop(); {
				run()
			}
		})
	}
}

// The time for a record should be about the same for both sizes of batch.
func BenchmarkOneKey(b *testing.B) {
	for _, c := range []struct{ typ, options, value string }{
		{"STRING", "listagg", `"%d"`},
		{"STRING", "listagg .v.distinct=true", `"%d"`},
		{"ARRAY<INT>", "collect .v.distinct=true", "[%d]"},
		{"MAP<INT, INT>", "merge_map", `{"%d":1}`},
		{nested, "nested_update .v.nested-key=id", `[{"id":%d}]`},
	} {
		table := newTable("s INT, v "+c.typ, "merge-engine=aggregation sequence.field=s .v.aggregate-function="+c.options)
		for _, size := range []int{1000, 30000} {
			b.Run(fmt.Sprint(c.options, "/", size), func(b *testing.B) {
				var records [][][]byte
				for i := range size { // every other one is late
					records = append(records, table.values(fmt.Sprintf("%d, "+c.value, i%2, i)))
				}
				for folder := table.Engine.NewFolder(); b.Loop(); {
					must(0, folder.Load(merge.State{}))
					for _, values := range records {
						must(0, folder.Add(row.Insert, values))
					}
					must(folder.State())
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*size), "ns/record")
			})
		}
	}
}

func TestOversizedResultsAreRefused(t *testing.T) {
	half := `"` + strings.Repeat("x", row.SizeMax/2) + `"`
	for _, c := range []struct {
		options string
		steps   []string
		want    string
	}{
		{"merge-engine=aggregation .v.aggregate-function=listagg", []string{"+I " + half, "+I " + half}, `column "v": the merged row would be over the limit of 8 MiB`},
		{"merge-engine=partial-update sequence.field=v", []string{"+I " + half + ", 1, 1", `+I "y"`}, "kept for the key would be over the limit"},
		{"merge-engine=partial-update sequence.field=v .a.sequence-group=c .b.sequence-group=d", []string{"+I " + half}, "kept for the key would be over the limit"},
	} {
		table := newTable("v STRING, a INT, b INT, c INT, d INT", c.options)
		if _, err := table.fold(table.Engine.NewFolder(), merge.State{}, c.steps...); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v", c.options, err)
		}
	}
}
