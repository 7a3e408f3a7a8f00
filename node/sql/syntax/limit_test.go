package syntax_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

func insertOf(value string) string { return "INSERT INTO s VALUES (" + value + ")" }

func nest(opening, inner, closing string, n int) string {
	return strings.Repeat(opening, n) + inner + strings.Repeat(closing, n)
}

func TestLimits(t *testing.T) {
	nested := func(opening, closing string) func(int) string {
		return func(n int) string { return insertOf(nest(opening, "a", closing, n)) }
	}
	for name, c := range map[string]struct {
		limit int
		sql   func(n int) string
	}{
		"parentheses": {syntax.ExprDepthMax, nested("(", ")")},
		"signs":       {syntax.ExprDepthMax, nested("- ", "")},
		"calls":       {syntax.ExprDepthMax, nested("f(1, ", ", 1)")},
		"casts":       {syntax.ExprDepthMax, nested("CAST(", " AS INT)")},
		"a chain":     {syntax.ExprDepthMax, nested("1+", "")},
		"NOT":         {syntax.ExprDepthMax, nested("NOT ", "")},
		"CASE":        {syntax.ExprDepthMax, nested("CASE WHEN a THEN ", " END")},
		"fields":      {syntax.ExprDepthMax, nested("", ".b")},
		"tests":       {syntax.ExprDepthMax, nested("", " IS NULL")},
		"a chain above a chain": {syntax.ExprDepthMax, func(n int) string {
			return insertOf("f(1" + strings.Repeat("*1", 99) + ", 1)" + strings.Repeat("+1", n-100))
		}},
		"types":   {row.DepthMax, func(n int) string { return "CREATE STREAM s (a " + nest("ARRAY<", "INT", ">", n) + ")" }},
		"a path":  {row.DepthMax, func(n int) string { return "ALTER TABLE t DROP COLUMN a" + strings.Repeat(".b", n) }},
		"changes": {row.ColumnsMax, func(n int) string { return "ALTER TABLE t ADD a INT" + strings.Repeat(", a INT", n-1) }},
		"columns": {row.ColumnsMax, func(n int) string {
			columns := make([]string, n)
			for i := range columns {
				columns[i] = fmt.Sprintf("c%d ARRAY<INT>", i)
			}
			return "CREATE STREAM s (" + strings.Join(columns, ",") + ")"
		}},
	} {
		if _, err := syntax.Parse(c.sql(c.limit)); err != nil {
			t.Errorf("%s at the limit: %v", name, err)
		}
		for _, n := range []int{c.limit + 1, 200_000} {
			_, err := syntax.Parse(c.sql(n))
			if want := fmt.Sprintf("limit of %d", c.limit); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s, %d of them: got %v, want the %s", name, n, err, want)
			}
		}
	}
}

func TestOperandLimitIsForEachExpression(t *testing.T) {
	elements := strings.Repeat("1,", syntax.ExprOperandsMax-1) + "1"
	if _, err := syntax.Parse(insertOf("ARRAY(1), ARRAY(" + elements + ")")); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	_, err := syntax.Parse(insertOf("ARRAY(1," + elements + ")"))
	if err == nil || !strings.Contains(err.Error(), "limit of 1000000") {
		t.Errorf("past the limit: %v", err)
	}
}

func TestSizeLimitIsForEachStatement(t *testing.T) {
	largest := insertOf("'" + strings.Repeat(";", syntax.StatementBytesMax-len(insertOf("''"))) + "'")
	if statements, err := syntax.Parse(largest + ";" + largest); len(statements) != 2 {
		t.Errorf("two statements at the limit: %v", err)
	}
	for _, sql := range []string{largest + " ", "SHOW NODES; " + largest + ";"} {
		if _, err := syntax.Parse(sql); err == nil || !strings.Contains(err.Error(), "limit of 16 MiB") {
			t.Errorf("one byte past the limit: %v", err)
		}
	}
}

func largestInsert() string {
	const tuple = ", (123456, 'a page name', -20.25, TIMESTAMP '2026-02-28 08:00:00', NULL)"
	return insertOf("1") + strings.Repeat(tuple, syntax.StatementBytesMax/len(tuple)-1)
}

func TestLargestInsertTakesModestMemory(t *testing.T) {
	sql := largestInsert()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	if _, err := syntax.Parse(sql); err != nil {
		t.Fatal(err)
	}
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 8*uint64(len(sql)) {
		t.Errorf("allocated %d MiB", allocated>>20)
	}
}

func BenchmarkLargestInsert(b *testing.B) {
	sql := largestInsert()
	b.SetBytes(int64(len(sql)))
	for b.Loop() {
		if _, err := syntax.Parse(sql); err != nil {
			b.Fatal(err)
		}
	}
}
