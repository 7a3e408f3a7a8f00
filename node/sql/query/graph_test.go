package query_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/tarnstore/tarn/bucket/key"
	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/query"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// jobWorld has datasets of one schema and one row, so that any of them can feed any other.
type jobWorld struct {
	datasets map[string]*query.Dataset
	sample   []byte
}

func newJobWorld(t testing.TB) *jobWorld {
	w := &jobWorld{datasets: map[string]*query.Dataset{}}
	for name, options := range map[string][]spec.Option{
		"s": nil, "out": nil, "plain": {},
		"logged": {{Name: "changelog-producer", Value: "lookup"}},
		"firsts": {{Name: "merge-engine", Value: "first-row"}, {Name: "changelog-producer", Value: "lookup"}},
		"wide":   {{Name: "merge-engine", Value: "partial-update"}},
		"sums":   {{Name: "merge-engine", Value: "aggregation"}, {Name: "fields.n.aggregate-function", Value: "sum"}},
	} {
		plain := world{}.define(t, "CREATE STREAM s (k BIGINT NOT NULL, n BIGINT, ts TIMESTAMP)", `{"k": 1, "n": 0, "ts": "2026-01-01 00:00:01"}`)
		d := &query.Dataset{Source: plain.Source, ID: uint64(len(w.datasets) + 1), FullName: name, EventTime: 2}
		if d.Name, w.datasets[name], w.sample = name, d, plain.rows[0]; options == nil {
			continue
		}
		schema, definition, _, err := spec.Define(d.Schema.Fields(), []string{"k"}, nil, options, 1)
		if err != nil {
			t.Fatal(err)
		}
		table, err := spec.Compile(schema, definition)
		if err != nil {
			t.Fatal(err)
		}
		d.Stream, d.Schema, d.EventTime, d.PrimaryKey, d.Engine, d.Producer = false, schema, -1, table.PrimaryKey, table.Engine, table.Producer
		if d.Layout, err = key.NewLayout(key.Layout{Fields: table.Fields, Primary: d.PrimaryKey, Hashed: d.PrimaryKey, Homes: 1}); err != nil {
			t.Fatal(err)
		}
	}
	return w
}

func (w *jobWorld) find(name syntax.Name) (*query.Dataset, error) {
	if d := w.datasets[name.Name]; d != nil {
		return d, nil
	}
	return nil, syntax.Errorf(name.Pos, "no such dataset")
}

// checker is an outlet that takes only rows which fit their sink.
type checker struct {
	sample []byte
	sink   *query.Dataset
}

func (c checker) Reject(query.Change, error) error { return nil }

func (c checker) Emit(changes []query.Change) (err error) {
	for _, change := range changes {
		if c.sink != nil {
			err = errors.Join(err, c.sink.Schema.Check(change.Row, 1))
		}
	}
	return err
}

func (checker) Now() time.Time { return time.Now() }

func (c checker) Lookup(_ *query.Dataset, keys [][]byte) ([][]byte, error) {
	rows := make([][]byte, len(keys))
	for i := 0; i < len(rows); i += 2 {
		rows[i] = c.sample
	}
	return rows, nil
}

// check plans a job, which must give an error with a place or flows that run. It reports which.
func (w *jobWorld) check(t *testing.T, inserts string) (planned bool) {
	defer func() {
		if caught := recover(); caught != nil {
			t.Errorf("%s panics", inserts)
			panic(caught)
		}
	}()
	sql := "CREATE JOB j AS " + inserts
	statements, err := syntax.Parse(sql)
	var graph *query.Graph
	if err == nil {
		graph, err = query.NewGraph(statements[0].(*syntax.CreateJob).Inserts, query.JobSettings{Find: w.find, Whole: true})
	}
	if err != nil {
		if mistake, placed := errors.AsType[*syntax.Error](err); !placed || int(mistake.Pos) > len(sql) {
			t.Errorf("%s: %v", inserts, err)
		}
		return false
	}
	for _, flow := range graph.Flows {
		if flow.From.Role != query.Reads {
			continue
		}
		outlet, source := checker{sample: w.sample}, graph.Sources[flow.From.Index]
		if flow.To.Role == query.Writes {
			outlet.sink = graph.Sinks[flow.To.Index]
		}
		var changes []query.Change
		for _, op := range []row.Op{row.Insert, row.UpdateBefore, row.UpdateAfter, row.Delete} {
			if op == row.Insert || !source.Stream && source.Name != "firsts" {
				changes = append(changes, query.Change{Op: op, Row: w.sample, Origin: &query.Origin{Source: source, Watermarks: make([]int64, len(graph.Flows))}})
			}
		}
		if err := flow.NewRunner(outlet).Push(changes); err != nil {
			t.Errorf("%s: %v", inserts, err)
		}
	}
	return true
}

func randomSelect(random *rand.Rand, depth int) string {
	one := func(choices string) string { return pick(random, strings.Split(choices, ";")) }
	from := one("s;s;plain;logged;logged;firsts")
	keys, times := "x.k;x.k;x.k + 1;x.n;7;x.k % 2", "x.ts;NULL"
	switch kind := random.IntN(6); {
	case kind == 0:
		from = fmt.Sprintf(one("TUMBLE(%s, ts, INTERVAL 1 DAY);HOP(%s, ts, INTERVAL 1 HOUR, INTERVAL 3 HOUR);TUMBLE(%s, _timestamp, INTERVAL 1 HOUR)"), from)
		times = "window_start;window_end;x.ts"
	case kind == 1 && depth > 0:
		from = "(" + randomSelect(random, depth-1) + ")"
	case kind == 2 && depth > 0:
		from = "(" + randomSelect(random, depth-1) + " UNION ALL " + randomSelect(random, depth-1) + ")"
	}
	from += " x"
	values := "x.n;x.k DIV x.n;NULL;unix_timestamp(now())"
	if random.IntN(4) == 0 {
		from += one(" JOIN; LEFT JOIN") + " plain FOR SYSTEM_TIME AS OF PROCTIME() y ON y.k = " + one("x.n;x.k AND y.n > x.n;NULL;x.k / 2")
		values += ";y.n"
	}
	from += one(";; WHERE x.n >= 0; WHERE false")
	if random.IntN(2) == 0 {
		return fmt.Sprintf("SELECT %s%s AS k, %s AS n, %s AS ts FROM %s", one(";;;DISTINCT "), one(keys), one(values), one(times), from)
	}
	return fmt.Sprintf("SELECT %s AS k, %s(%s) AS n, %s AS ts FROM %s GROUP BY ALL%s",
		one(keys), one("sum;count;max;any_value"), one(values), one(times), from, one(";; HAVING count(DISTINCT x.k) > 1"))
}

func randomJob(random *rand.Rand) string {
	insert := func() string {
		return "INSERT INTO " + pick(random, strings.Fields("out plain wide sums firsts")) + " " + randomSelect(random, 2)
	}
	if random.IntN(4) == 0 {
		return "BEGIN " + insert() + "; " + insert() + "; END"
	}
	return insert()
}

func TestRandomJobsAreRefusedOrRun(t *testing.T) {
	w, random, planned := newJobWorld(t), rand.New(rand.NewPCG(7, 8)), 0
	const jobs = 5000
	for range jobs {
		if w.check(t, randomJob(random)) {
			planned++
		}
	}
	if planned < jobs/10 {
		t.Errorf("only %d of %d jobs have a plan", planned, jobs)
	}
}

func FuzzJob(f *testing.F) {
	w, random := newJobWorld(f), rand.New(rand.NewPCG(1, 2))
	for range 50 {
		f.Add(randomJob(random))
	}
	f.Fuzz(func(t *testing.T, inserts string) { w.check(t, inserts) })
}
