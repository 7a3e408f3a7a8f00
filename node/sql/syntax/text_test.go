package syntax_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tarnstore/tarn/node/sql/syntax"
)

func TestComplete(t *testing.T) {
	for text, want := range map[string]bool{
		"":                     false,
		"SHOW NODES":           false,
		"SHOW NODES;":          true,
		"SHOW NODES ; \r\n":    true,
		"SHOW NODES; -- it's":  true,
		"SHOW NODES; /* a */":  true,
		"SHOW NODES; /* a;":    false,
		"SHOW NODES -- ;":      false,
		"SHOW NODES; SHOW":     false,
		"VALUES (';":           false,
		`VALUES ('\';`:         false,
		`VALUES (r'\');`:       true,
		"VALUES ('a'';":        false,
		"DESC `a;":             false,
		"nonsense # \xff ? ;":  true,
		"/* a /* b */ ; */ ; ": true,
	} {
		if got := syntax.Complete(text); got != want {
			t.Errorf("Complete(%q) = %v", text, got)
		}
	}
}

func TestInvisibleText(t *testing.T) {
	long := strings.Repeat("é", 500)
	for _, c := range []struct{ name, sql, want string }{
		{"only blanks", " ;; -- a\n/* b */ ;", ""},
		{"a Windows file", "\uFEFFSHOW NODES; -- a\r\nSHOW\tNODES;\r\n", "ShowNodes{}\nShowNodes{}"},
		{"the mark is no column", "\uFEFFDESC ?\r\n", "line 1, column 6: expected a stream or table name, found \"?\"\nDESC ?\n     ^"},
		{"CRLF", "DESC\r\n\t?\r\n", "line 2, column 2: expected a stream or table name, found \"?\"\n ?\n ^"},
		{"an escape code", "DESC \x1b[2J", "line 1, column 6: expected a stream or table name, found \"\\x1b\"\nDESC \uFFFD[2J\n     ^"},
		{"wide letters", "DESC 天気.", "line 1, column 9: expected a stream or table name, found the end of the text\nDESC 天気.\n          ^"},
		{"Latin-1", "DESC `caf\xe9`", "line 1, column 10: byte 0xE9 is not UTF-8; " +
			"save the text as UTF-8, or write bytes as X'...'\nDESC `caf\uFFFD`\n         ^"},
		{"a long line", "DESC " + long + ".?" + long, "line 1, column 507: expected a stream or table name, found \"?\"\n" +
			"..." + long[:58] + ".?" + long[:58] + "...\n" + strings.Repeat(" ", 33) + "^"},
	} {
		if got := outcome(c.sql); got != c.want {
			t.Errorf("%s: got\n%s\nwant\n%s", c.name, got, c.want)
		}
	}
}

func TestPositions(t *testing.T) {
	const sql = "SHOW NODES; INSERT INTO db.s (a) VALUES (1), (-2 + f(3))"
	statements, err := syntax.Parse(sql)
	if err != nil {
		t.Fatal(err)
	}
	insert := statements[1].(*syntax.Insert)
	sum := slices.Collect(insert.Rows)[1].Values[0].(*syntax.Binary)
	for start, pos := range map[string]syntax.Pos{
		"INSERT": insert.Position(),
		"db.s":   insert.Name.Pos,
		"a)":     insert.Columns[0].Pos,
		"(-2":    slices.Collect(insert.Rows)[1].Pos,
		"-2":     sum.Left.Position(),
		"+":      sum.Position(),
		"f(3)":   sum.Right.Position(),
	} {
		if !strings.HasPrefix(sql[pos:], start) {
			t.Errorf("the position of %q is at %q", start, sql[pos:])
		}
	}
}

func TestPositionsInAlterAndAsOf(t *testing.T) {
	const sql = "SELECT * FROM t VERSION AS OF 3; ALTER TABLE t CREATE TAG 'v1' AS OF TIMESTAMP now(); ALTER STREAM s ADD a.b INT AFTER c"
	statements, err := syntax.Parse(sql)
	if err != nil {
		t.Fatal(err)
	}
	tag, columns := statements[1].(*syntax.CreateTag), statements[2].(*syntax.AlterColumns)
	for start, pos := range map[string]syntax.Pos{
		"3;":           statements[0].(*syntax.Select).AsOf.Pos,
		"ALTER TABLE":  tag.Position(),
		"'v1'":         tag.Tag.Pos,
		"now()":        tag.AsOf.Pos,
		"ALTER STREAM": columns.Position(),
		"a.b":          columns.Changes[0].Pos,
		"b INT":        columns.Changes[0].Path[1].Pos,
		"c":            columns.Changes[0].After.Pos,
	} {
		if !strings.HasPrefix(sql[pos:], start) {
			t.Errorf("the position of %q is at %q", start, sql[pos:])
		}
	}
}

func TestAJobsInsertsAreOneStatement(t *testing.T) {
	const open = "CREATE JOB j AS BEGIN INSERT INTO t SELECT CASE WHEN a THEN 1 END FROM s;"
	const withEnd = "CREATE JOB j AS BEGIN INSERT INTO t SELECT start, end FROM s;"
	for text, want := range map[string]string{
		open:                            "",
		"SHOW JOBS; " + open + " END":   "SHOW JOBS;",
		open + " END; SHOW":             open + " END;",
		withEnd:                         "",
		withEnd + " END;":               withEnd + " END;",
		"SELECT 1 AS begin; SELECT end": "SELECT 1 AS begin;",
	} {
		if got := syntax.Whole(text); got != want {
			t.Errorf("Whole(%q) = %q", text, got)
		}
	}
}
