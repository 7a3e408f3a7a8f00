package syntax_test

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/tarnstore/tarn/node/sql/syntax"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the expected results in testdata")

// A goldenCase is SQL, a line of "----", and its tree or error. Blank lines
// separate the cases of a file.
type goldenCase struct{ sql, want string }

func readGolden(t testing.TB) map[string][]goldenCase {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no golden files: %v", err)
	}
	files := map[string][]goldenCase{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for block := range strings.SplitSeq(strings.TrimSpace(string(content)), "\n\n") {
			sql, want, _ := strings.Cut(block, "\n----\n")
			files[path] = append(files[path], goldenCase{sql, want})
		}
	}
	return files
}

// outcome returns the trees of sql, one to a line, or its described error.
func outcome(sql string) string {
	statements, err := syntax.Parse(sql)
	if mistake, ok := errors.AsType[*syntax.Error](err); ok {
		return mistake.Describe(sql)
	}
	var lines []string
	for _, statement := range reflect.ValueOf(statements).Seq2() {
		lines = append(lines, dump(statement))
	}
	return strings.Join(lines, "\n")
}

func TestGolden(t *testing.T) {
	for path, cases := range readGolden(t) {
		var blocks []string
		for _, c := range cases {
			got := outcome(c.sql)
			blocks = append(blocks, c.sql+"\n----\n"+got+"\n")
			if got != c.want && !*rewrite {
				t.Errorf("%s: %s\ngot:\n%s\nwant:\n%s", path, c.sql, got, c.want)
			}
		}
		if *rewrite {
			if err := os.WriteFile(path, []byte(strings.Join(blocks, "\n")), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
}
