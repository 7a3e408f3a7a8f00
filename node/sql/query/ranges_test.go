package query_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/query"
)

// The edges of each family of types. A column holds those that fit it, and is compared with all.
var (
	numbers = strings.Fields(`0 -0 0.0 1 -1 2 1.5 -1.5 1.505 0.1 1e-1 0.004 1e-50 -1e-50 127 128 -128 -129 99.99 99.995 9999e-2
		16777216 16777217 9007199254740992 9007199254740993 9007199254740992e0 9223372036854775807 9223372036854775807e0
		-9223372036854775808 9223372036854775808 0.10000000000000000001 1e30 -1e30 1e300 NaN Infinity -Infinity`)
	texts   = []string{"", "a", "a%", "a_", "ab", "b", "a\U0010FFFF", "a\U0010FFFFb", "\U0010FFFF", "\uD7FF", "\uD7FFa", "\uE000", "é", "a\x7f", "a\u0080"}
	moments = []string{"0001-01-01", "1969-12-31", "1969-12-31 23:59:59.9995", "1970-01-01", "1970-01-01 00:00:00.001",
		"1970-01-01 00:00:00.0015", "1970-01-01 00:00:01", "1970-01-02", "9999-12-31", "9999-12-31 23:59:59.999999"}
)

type family struct {
	types, values []string
	spellings     []string // of a value as a constant
}

var families = []family{
	{[]string{"TINYINT", "BIGINT NOT NULL", "FLOAT", "DOUBLE", "DECIMAL(4, 2)", "DECIMAL(38, 20)"}, numbers,
		[]string{"%s", "%s", "'%s'", "CAST('%s' AS DOUBLE)", "CAST('%s' AS FLOAT)"}},
	{[]string{"STRING"}, texts, []string{"'%s'"}},
	{[]string{"DATE", "TIMESTAMP(0)", "TIMESTAMP(3)", "TIMESTAMP_LTZ"}, moments, []string{"'%s'", "TIMESTAMP '%s'", "to_date('%s')"}},
	{[]string{"BOOLEAN"}, []string{"true", "false"}, []string{"%s", "'%s'"}},
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

func (f family) condition(random *rand.Rand, depth int) string {
	value := func() string {
		if random.IntN(20) == 0 {
			return "NULL"
		}
		return fmt.Sprintf(pick(random, f.spellings), pick(random, f.values))
	}
	operator := pick(random, strings.Fields("= = < <= > >= <> <=>"))
	switch kind := random.IntN(7 + 3*depth); {
	case kind == 0:
		return fmt.Sprintf("k IN (%s, %s, %s)", value(), value(), value())
	case kind == 1:
		return fmt.Sprintf("k BETWEEN %s AND %s", value(), value())
	case kind == 2:
		return fmt.Sprintf(pick(random, []string{"k LIKE %s", "k LIKE %s || '%%'", "startswith(k, %s)", "NOT k = %s"}), value())
	case kind < 5:
		return "k " + operator + " " + value()
	case kind < 7:
		return value() + " " + operator + " k"
	}
	return "(" + f.condition(random, depth-1) + pick(random, []string{" AND ", " OR "}) + f.condition(random, depth-1) + ")"
}

func TestPruningKeepsEveryRowThatMatches(t *testing.T) {
	random, pruned := rand.New(rand.NewPCG(1, 2)), 0
	for _, f := range families {
		for _, columnType := range f.types {
			w := world{}
			d := w.define(t, "CREATE TABLE t (k "+columnType+") PARTITIONED BY (k)")
			for _, value := range append(f.values, "null") {
				var given any = row.Text(value)
				if value == "null" {
					given = nil
				}
				if encoded, err := d.Schema.Append(nil, []any{given}); err == nil {
					d.rows = append(d.rows, encoded)
				}
			}
			for range 1500 {
				sql := "SELECT * FROM t WHERE " + f.condition(random, random.IntN(3))
				if plan, _, _, err := w.plan(sql); err == nil {
					pruned += checkPruning(t, columnType+": "+sql, plan, d)
				}
			}
		}
	}
	if pruned < 50_000 {
		t.Errorf("only %d rows were outside their ranges, which proves little", pruned)
	}
}

func checkPruning(t *testing.T, name string, plan *query.Plan, d *dataset) (pruned int) {
	columnType, local := &d.Schema.Fields()[0].Type, plan.NewLocal()
	below := func(a, b []byte, strictly bool) bool {
		c := cell.Compare(columnType, a, b)
		return a == nil || b == nil || c < 0 || c == 0 && !strictly
	}
	ranges, constrained := plan.Ranges(0)
	for i, r := range ranges {
		if i > 0 && (r.Low == nil || ranges[i-1].High == nil || !below(ranges[i-1].High, r.Low, !ranges[i-1].HighOpen && !r.LowOpen)) {
			t.Fatalf("%s: the ranges overlap or are out of order", name)
		}
		for _, end := range [][]byte{r.Low, r.High} {
			if err := d.Schema.Check(cell.Append(nil, columnType, end), 1); end != nil && err != nil {
				t.Fatalf("%s: an end is no value of the column: %v", name, err)
			}
		}
	}
	for _, encoded := range d.rows {
		value, _ := cell.Cut(columnType, encoded)
		inside := !constrained || value != nil && slices.ContainsFunc(ranges, func(r query.Range) bool {
			return below(r.Low, value, r.LowOpen) && below(value, r.High, r.HighOpen)
		})
		if _, kept, _ := local.Ship(nil, encoded, query.Place{}); kept && (!inside || !local.MayMatchPartition(encoded)) {
			r, _, _ := d.Schema.Next(encoded)
			t.Fatalf("%s: %s matches, but was pruned", name, r)
		}
		if !inside {
			pruned++
		}
	}
	return pruned
}
