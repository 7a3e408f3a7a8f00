package query_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/query"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

const plenty = 1 << 30

// TestGolden runs the scripts in testdata, each of which starts with the datasets of fixture.
// Every line of input is a case of its own.
//
//	values   an expression: its value and type
//	run      a statement: its results, or the rows that it writes or deletes
//	explain  a statement: its steps
//	ranges   a condition on table t: the ranges of each column, and the rows whose partition may match
func TestGolden(t *testing.T) {
	w := fixture(t)
	commands := map[string]func(string) (string, error){"values": w.value, "run": w.results, "explain": w.explain, "ranges": w.ranges}
	datadriven.Walk(t, "testdata/scripts", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(_ *testing.T, d *datadriven.TestData) string {
			var out strings.Builder
			for line := range strings.SplitSeq(d.Input, "\n") {
				sql := prefixes[d.Cmd] + line
				got, err := commands[d.Cmd](sql)
				if mistake, ok := errors.AsType[*syntax.Error](err); ok {
					got = fmt.Sprintf("error at %q: %s", sql[mistake.Pos:min(int(mistake.Pos)+8, len(sql))], mistake.Message)
				} else if err != nil {
					got = "unplaced error: " + err.Error()
				}
				fmt.Fprintf(&out, "%s\n  %s\n", line, strings.ReplaceAll(got, "\n", "\n  "))
			}
			return out.String()
		})
	})
}

var prefixes = map[string]string{"values": "SELECT ", "ranges": "SELECT 1 FROM t WHERE "}

func fixture(t testing.TB) world {
	w := world{}
	w.define(t, `CREATE TABLE t (id INT NOT NULL, City STRING, price DECIMAL(6, 2), x DOUBLE, date DATE, ts TIMESTAMP(3),
		PRIMARY KEY (id)) PARTITIONED BY (city, date)`,
		`{"id":1,"city":"Oslo","price":"1.50","x":0,"date":"2026-01-31","ts":"2026-01-31T10:00:00.5"}`,
		`{"id":2,"city":"Rome","price":"20.00","x":-0,"date":"2026-02-01","ts":"2026-02-01T00:00:00"}`,
		`{"id":3,"city":"Oslo","price":"1.50","x":"NaN","date":"2026-02-01"}`,
		`{"id":4,"x":2.5}`,
		`{"id":2147483647,"city":"Évora","price":"-3.25","date":"1969-12-31"}`)
	w.define(t, "CREATE STREAM s (n BIGINT, tags ARRAY<STRING>, m MAP<STRING, INT>, who STRUCT<name: STRING, at: ARRAY<FLOAT>>)",
		`{"n":9223372036854775807,"tags":["a","b"],"m":{"k":1,"l":2},"who":{"name":"Ann","at":[0]}}`,
		`{"n":1,"tags":[],"m":{"l":2,"k":1},"who":{"name":"Ann","at":[-0]}}`,
		`{"n":-2,"tags":["a",null]}`)
	return w
}

func (w world) value(sql string) (string, error) {
	rows, err := w.run(sql, plenty)
	if err != nil {
		return "", err
	}
	var values []string
	fields := rows[0].Schema().Fields()
	for i, text := range rows[0].Texts() {
		if text == nil {
			text = []byte("NULL")
		}
		values = append(values, fmt.Sprintf("%s: %s", text, fields[i].Type))
	}
	return strings.Join(values, " | "), nil
}

func (w world) results(sql string) (string, error) {
	rows, err := w.run(sql, plenty)
	if len(rows) == 0 {
		return "no rows", err
	}
	var lines []string
	for _, r := range rows {
		lines = append(lines, r.String())
	}
	return strings.Join(lines, "\n"), err
}

func (w world) explain(sql string) (string, error) {
	plan, _, _, err := w.plan(sql)
	if err != nil {
		return "", err
	}
	var lines []string
	for _, step := range plan.Steps() {
		lines = append(lines, fmt.Sprintf("%s%s: %s", map[bool]string{true: "(shards) "}[step.AtShards], step.Name, step.Detail))
	}
	return strings.Join(lines, "\n"), nil
}

func (w world) ranges(sql string) (string, error) {
	plan, _, from, err := w.plan(sql)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	for i, field := range from.Schema.Fields() {
		if ranges, constrained := plan.Ranges(i); constrained {
			out.WriteString(field.Name + ":")
			for _, r := range ranges {
				out.WriteString(" " + showRange(field, r))
			}
			out.WriteString("; ")
		}
	}
	out.WriteString("partitions ")
	for _, r := range from.rows {
		out.WriteString(map[bool]string{true: "+", false: "-"}[plan.NewLocal().MayMatchPartition(r)])
	}
	return out.String(), nil
}

func showRange(field row.Field, r query.Range) string {
	field.Type.NotNull = true
	schema, _ := row.NewSchema([]row.Field{field})
	show := func(value []byte) string {
		r, _, _ := schema.Next(value)
		for _, text := range r.Texts() {
			return string(text)
		}
		return ""
	}
	if r.Point() {
		return show(r.Low)
	}
	return map[bool]string{true: "(", false: "["}[r.LowOpen] + show(r.Low) + ".." + show(r.High) + map[bool]string{true: ")", false: "]"}[r.HighOpen]
}
