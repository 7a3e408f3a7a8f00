package query_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tarnstore/tarn/node/sql/eval"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// check runs sql, which must give rows that fit their schema, or an error with a place.
func (w world) check(t *testing.T, sql string) {
	defer func() {
		if caught := recover(); caught != nil {
			t.Errorf("%s panics", sql)
			panic(caught)
		}
	}()
	if plan, _, from, err := w.plan(sql); err == nil && from.Schema != nil {
		for column := range from.Schema.Fields() {
			plan.Ranges(column)
		}
	}
	_, err := w.run(sql, plenty)
	if mistake, placed := errors.AsType[*syntax.Error](err); err != nil && (!placed || int(mistake.Pos) > len(sql)) {
		t.Errorf("%s: %v", sql, err)
	}
}

func FuzzRun(f *testing.F) {
	paths, _ := filepath.Glob("testdata/scripts/*")
	for _, path := range paths {
		script, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		for block := range strings.SplitSeq(string(script), "\n\n") {
			input, _, _ := strings.Cut(block, "\n----")
			lines := strings.Split(input, "\n")
			for _, line := range lines[1:] {
				f.Add(prefixes[lines[0]] + line)
			}
		}
	}
	f.Fuzz(fixture(f).check)
}

// TestRandomExpressions reaches the combinations of functions and types that a fuzzer of
// bytes seldom spells.
func TestRandomExpressions(t *testing.T) {
	w, random, functions := fixture(t), rand.New(rand.NewPCG(5, 6)), eval.Functions()
	constants := strings.Split(`NULL;0;1;-1;2;40;-9223372036854775808;9223372036854775807;1.5;-0.0;1e308;0.5F;127Y;true;'';'a';'1';'day';`+
		`0.00000000000000000000000000000000000001;99999999999999999999999999999999999999;'2026-01-01';'yyyy';X'ff';now();DATE '0001-01-01';`+
		`DATE '9999-12-31';INTERVAL 1 DAY;INTERVAL -1 MONTH;array();map();array(1, NULL);map(1, 'a');struct(NULL);CAST('NaN' AS DOUBLE)`, ";")
	columns := map[string][]string{"t": strings.Fields("id city price x date ts"), "s": strings.Fields("n tags m who who.at")}
	types := strings.Split("INT;STRING NOT NULL;DECIMAL(38, 37);FLOAT;DATE;TIMESTAMP(1);BINARY;BOOLEAN;ARRAY<INT NOT NULL>;MAP<INT, DATE>;ROW<a INT>", ";")
	var expr func(table string, depth int) string
	expr = func(table string, depth int) string {
		operand := func() string { return expr(table, random.IntN(depth)) }
		switch kind := random.IntN(10); {
		case depth == 0 && kind < 4:
			return pick(random, columns[table])
		case depth == 0:
			return pick(random, constants)
		case kind < 3:
			return "(" + operand() + " " + pick(random, strings.Fields("+ - * / % DIV || = < <=> AND LIKE & << >>>")) + " " + operand() + ")"
		case kind == 3:
			return fmt.Sprintf("%s(%s AS %s)", pick(random, []string{"CAST", "TRY_CAST"}), operand(), pick(random, types))
		case kind == 4:
			return fmt.Sprintf(pick(random, []string{"(%s)[%s]", "(%s IN (%s, NULL))", "coalesce(%s, %s)", "if(x > 0, %s, %s)"}), operand(), operand())
		}
		args := []string{operand(), operand(), operand()}
		return pick(random, functions) + "(" + strings.Join(args[:pick(random, []int{1, 1, 2, 2, 3})], ", ") + ")"
	}
	for range 15_000 {
		table := pick(random, []string{"s", "t"})
		statement := pick(random, []string{
			"SELECT %[1]s FROM %[2]s", "SELECT DISTINCT %[1]s FROM %[2]s ORDER BY 1", "SELECT 1 FROM %[2]s WHERE %[1]s",
			"SELECT %[1]s, count(*) FROM %[2]s GROUP BY ALL", "INSERT INTO s (%[3]s) SELECT %[1]s FROM %[2]s", "UPDATE t SET %[4]s = %[1]s",
		})
		w.check(t, fmt.Sprintf(statement, expr(table, 1+random.IntN(2)), table, pick(random, columns["s"]), pick(random, columns["t"])))
	}
}
