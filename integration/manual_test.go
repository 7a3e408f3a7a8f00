package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// blocks returns a page's examples in one language.
func blocks(t *testing.T, page, language string) (all []string) {
	t.Helper()
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(readPage(t, page), -1) {
		all = append(all, match[1])
	}
	if len(all) == 0 {
		t.Fatalf("%s has no example in %s", page, language)
	}
	return all
}

// script runs shell commands in an empty directory, with the cluster in place of the node that they start.
func (c *Cluster) script(commands string) (output string, _ error) {
	commands = regexp.MustCompile(`(?m)^(go |tarn serve|tarn demo).*`).ReplaceAllString(commands, "")
	commands = regexp.MustCompile(`(?m)^sleep \d+; ([^#\n]*).*`).ReplaceAllString(commands, "until $1; do [ $$SECONDS -lt 60 ]; sleep 0.1; done")
	cmd := c.Command()
	cmd.Path, cmd.Args, cmd.Dir = "/usr/bin/env", []string{"env", "bash", "-eo", "pipefail", "-c", commands}, c.TempDir()
	cmd.Env = append(cmd.Env, "PATH="+filepath.Dir(quickBinary)+string(os.PathListSeparator)+os.Getenv("PATH"))
	said, err := cmd.CombinedOutput()
	return string(said), err
}

func TestTheFirstStepsWorkAsWritten(t *testing.T) {
	t.Parallel()
	for want, commands := range map[string][]string{
		`{"page":"/home","n":1}`:                      blocks(t, "../README.md", "sh"),
		`{"location":"Seattle","precipitation":10.9}`: blocks(t, "getting-started.md", "sh")[:3],
	} {
		if output, err := StartCluster(t, 1).script(strings.Join(commands, "")); err != nil || !strings.HasSuffix(output, want+"\n") {
			t.Errorf("%v, and the output should end in %s:\n%s", err, want, output)
		}
	}
}

func TestTheExamplesOfTheSQLReferenceRun(t *testing.T) {
	t.Parallel()
	for page, before := range map[string]string{
		"sql.md":    "",
		"tables.md": "",
		"queries.md": `CREATE STREAM weather (location STRING, date DATE, precipitation DOUBLE); CREATE STREAM clicks (ts TIMESTAMP, page STRING);
			CREATE TABLE monthly (location STRING, month TIMESTAMP, rain DOUBLE, PRIMARY KEY (location, month));
			INSERT INTO weather VALUES ('Seattle', '2015-12-08', 154.1); INSERT INTO clicks VALUES (now(), '/')`,
		"jobs.md": `CREATE TABLE users (id INT PRIMARY KEY, name STRING); CREATE STREAM orders (uid INT); ALTER STREAM orders CREATE BRANCH dev;
			CREATE STREAM enriched (ts TIMESTAMP, page STRING, uid INT, name STRING); CREATE STREAM busy_pages (until TIMESTAMP, page STRING, views BIGINT);
			CREATE TABLE activity (uid INT PRIMARY KEY, events BIGINT)`,
		"schema.md": `CREATE TABLE t (id INT PRIMARY KEY, name STRING, visits INT NOT NULL) WITH ('merge-engine' = 'aggregation');
			CREATE STREAM s (address STRUCT<city: STRING>, items ARRAY<STRUCT<id: INT>>, prices MAP<STRING, FLOAT>)`,
		"versions.md": `CREATE TABLE orders (id INT PRIMARY KEY); CREATE STREAM clicks (n INT);
			INSERT INTO orders VALUES (1); ARCHIVE orders; INSERT INTO orders VALUES (2); ARCHIVE orders; INSERT INTO orders VALUES (3)`,
		"debezium.md": "",
	} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			c := StartCluster(t, 1)
			if before != "" {
				c.Must("sql", before)
			}
			for _, example := range blocks(t, page, "sql") {
				c.Must("sql", example)
			}
		})
	}
}
