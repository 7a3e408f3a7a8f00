package query_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tarnstore/tarn/node/sql/query"
)

// numbered returns a table t in which id counts from 0, and n is id in a shuffled order.
func numbered(t testing.TB, count int) world {
	w := world{}
	d := w.define(t, "CREATE TABLE t (id BIGINT NOT NULL, name STRING, n INT, x DOUBLE)")
	for id, n := range rand.New(rand.NewPCG(3, 4)).Perm(count) {
		encoded, err := d.Schema.Append(nil, []any{id, fmt.Sprint("name ", n%100), n, 0.1})
		if err != nil {
			t.Fatal(err)
		}
		d.rows = append(d.rows, encoded)
	}
	return w
}

func TestBudget(t *testing.T) {
	w := numbered(t, 10_000)
	for sql, want := range map[string]string{
		"SELECT * FROM t": "",
		"SELECT * FROM t ORDER BY id DESC LIMIT 10":                   "",
		"SELECT name, max(name) FROM t GROUP BY 1":                    "",
		"SELECT * FROM t ORDER BY n":                                  "ORDER BY ran out of memory; add a LIMIT",
		"SELECT collect_list(repeat(name, 9)) FROM t":                 "GROUP BY ran out of memory",
		"SELECT median(n), median(id) FROM t":                         "GROUP BY ran out of memory",
		"SELECT DISTINCT n FROM t":                                    "DISTINCT ran out of memory",
		"SELECT n FROM t GROUP BY n":                                  "GROUP BY ran out of memory",
		"SELECT count(DISTINCT n) FROM t":                             "an aggregate function with DISTINCT ran out of memory",
		"SELECT max(repeat('a', id * 20)) FROM t WHERE id % 1000 = 0": "GROUP BY ran out of memory",
	} {
		_, err := w.run(sql, 128<<10)
		if want == "" && err != nil || want != "" && (!errors.Is(err, errBudget) || !strings.HasPrefix(err.Error(), want)) {
			t.Errorf("%s: got %v, want %q", sql, err, want)
		}
	}
}

func TestLimitedSortAgreesWithFullSort(t *testing.T) {
	w := numbered(t, 500)
	const sql = "SELECT id FROM t ORDER BY name DESC, n % 2"
	all, err := w.results(sql)
	if err != nil {
		t.Fatal(err)
	}
	for _, limit := range []int{1, 2, 7, 100, 497, 1000} {
		got, err := w.results(fmt.Sprint(sql, " LIMIT ", limit, " OFFSET 3"))
		if want := strings.Split(all, "\n")[3:min(3+limit, 500)]; err != nil || !slices.Equal(strings.Split(got, "\n"), want) {
			t.Errorf("LIMIT %d: got %.100s, %v", limit, got, err)
		}
	}
}

func TestSumOfDoublesIsCompensated(t *testing.T) {
	if got, err := numbered(t, 10_000).results("SELECT sum(x) s, avg(x) a FROM t"); got != `{"s":1000,"a":0.1}` {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestLongConditions(t *testing.T) {
	w, evens := numbered(t, 20), make([]string, 100_000)
	for i := range evens {
		evens[i] = fmt.Sprint(2 * i)
	}
	for name, where := range map[string]string{
		"IN":  "id IN (" + strings.Join(evens, ", ") + ")",
		"OR":  "id = " + strings.Join(evens[:20_000], " OR id = "),
		"AND": "id % 2 = 0 AND id >= -" + strings.Join(evens[:20_000], " AND id >= -"),
	} {
		sql := "SELECT count(*) n FROM t WHERE " + where
		if got, err := w.results(sql); got != `{"n":10}` {
			t.Fatalf("%s: got %s, %v", name, got, err)
		}
		plan, _, _, _ := w.plan(sql)
		if ranges, _ := plan.Ranges(0); len(ranges) != map[string]int{"IN": 100_000, "OR": 20_000, "AND": 1}[name] {
			t.Errorf("%s: got %d ranges", name, len(ranges))
		}
	}
}

func TestOutsizedQueriesAreRefused(t *testing.T) {
	w := numbered(t, 1)
	for _, sql := range []string{
		"SELECT " + strings.Repeat("nullif(", 100) + "n" + strings.Repeat(", 1)", 100) + " FROM t",
		"SELECT " + strings.Repeat("repeat('a', 8000000), ", 20) + "1",
		"SELECT greatest(" + strings.Repeat("repeat(name, 1000000), ", 20) + "'') FROM t",
		"SELECT repeat(name, 1000000), repeat(name, 1000001) FROM t",
		"SELECT " + strings.Repeat("*, ", 1000) + "1 FROM t",
		"SELECT " + strings.Repeat("array(", 40) + "1" + strings.Repeat(")", 40),
	} {
		if _, err := w.run(sql, plenty); err == nil || !strings.Contains(err.Error(), "limit of") {
			t.Errorf("%.60s: got %v", sql, err)
		}
	}
}

func TestFinalRefusesDamagedRows(t *testing.T) {
	plan, _, _, _ := numbered(t, 0).plan("SELECT name FROM t")
	if _, err := plan.NewFinal(new(budget), nil).Add([]byte{2, 100, 'a'}); err == nil {
		t.Error("a string that is cut off was taken")
	}
}

// BenchmarkQuery takes one row an operation through both parts of a plan.
func BenchmarkQuery(b *testing.B) {
	w := numbered(b, 1<<16)
	for name, sql := range map[string]string{
		"filter": "SELECT id, name FROM t WHERE n < 600",
		"group":  "SELECT name, count(*), sum(n * 2), avg(x) FROM t GROUP BY name",
		"top":    "SELECT * FROM t ORDER BY n DESC LIMIT 10",
	} {
		b.Run(name, func(b *testing.B) {
			plan, _, from, err := w.plan(sql)
			if err != nil {
				b.Fatal(err)
			}
			local, final := plan.NewLocal(), plan.NewFinal(new(budget(plenty)), func([]byte) error { return nil })
			var shipped []byte
			for i := 0; b.Loop(); i++ {
				if shipped, _, err = local.Ship(shipped[:0], from.rows[i%len(from.rows)], query.Place{}); err == nil {
					_, err = final.Add(shipped)
				}
				if err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
