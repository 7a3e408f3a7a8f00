package node_test

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/tarnstore/tarn/node/tarntest"
	"github.com/tarnstore/tarn/rpc/client"
)

// varying is what "sql masked" leaves out: times, and where the archive is.
var varying = regexp.MustCompile(`("time":"|"location":")[^"]*(?:Z|/archive)`)

// Each file in testdata is a story told to one node, with the commands sql, read and changes.
func TestSQL(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		n := tarntest.Start(t)
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			var out strings.Builder
			var err error
			if d.Cmd != "sql" {
				err = printStream(t, &out, n.Client, d.Input, d.Cmd == "changes")
			} else {
				err = printResults(t, &out, n.Client, d.Input)
			}
			if failure, ok := err.(*client.Error); ok {
				fmt.Fprintf(&out, "%s: %v\n", failure.Code, err)
			} else if err != nil {
				t.Fatal(err)
			}
			text := strings.ReplaceAll(out.String(), n.Address, "NODE")
			if d.HasArg("masked") {
				return varying.ReplaceAllString(text, "$1…")
			}
			return text
		})
	})
}

func printResults(t *testing.T, out *strings.Builder, c *client.Client, sql string) error {
	results, err := c.Exec(t.Context(), sql)
	for _, result := range results {
		for _, r := range result.Rows {
			fmt.Fprintln(out, r)
		}
		for _, notice := range result.Notices {
			fmt.Fprintln(out, "notice:", notice)
		}
	}
	return err
}

func printStream(t *testing.T, out *strings.Builder, c *client.Client, name string, ops bool) error {
	sub, err := c.Subscribe(t.Context(), name, client.UntilEnd(), client.InGroup("reader"))
	if err != nil {
		return err
	}
	for record, err := range sub.All(t.Context()) {
		if err != nil {
			return err
		} else if ops {
			fmt.Fprint(out, record.Op, " ")
		}
		fmt.Fprintln(out, record.Row)
	}
	return sub.Close(t.Context())
}

func TestShowCreateMakesTheSameStreamAgain(t *testing.T) {
	t.Parallel()
	c := tarntest.Start(t, "CREATE DATABASE `my-db`; CREATE STREAM `my-db`.`1st` (`a``b c` STRUCT<`x y`: MAP<INT, DECIMAL(5, 2)> NOT NULL> "+
		`COMMENT 'it''s \\ \n', key STRING, ts TIMESTAMP_LTZ(3), WATERMARK FOR ts AS ts - INTERVAL '90.25' SECOND)
		WITH ('throughput' = '6 MB/s', 'key' = 'KEY, ts', 'replicas' = '5')`).Client
	show := func(before string) string {
		results, err := c.Exec(t.Context(), before+"; SHOW CREATE STREAM `my-db`.`1st`")
		if err != nil {
			t.Fatal(err)
		}
		return results[len(results)-1].Rows[0].Values()[0].(string)
	}
	if first := show(""); show("DROP STREAM `my-db`.`1st`; "+first) != first || !strings.Contains(first, "90.25") {
		t.Fatal(first)
	}
}

func TestOfConcurrentCreatesExactlyOneWins(t *testing.T) {
	t.Parallel()
	c := tarntest.Start(t).Client
	errs := make([]error, 8)
	var creates sync.WaitGroup
	for i := range errs {
		creates.Go(func() { _, errs[i] = c.Exec(t.Context(), "CREATE STREAM s (n INT)") })
	}
	creates.Wait()
	if lost := strings.Count(fmt.Sprint(errs), "already exists"); lost != len(errs)-1 {
		t.Fatal(errs)
	}
}

func TestAnInsertOfManyRowsIsCheckedFirstAndStoredInOrder(t *testing.T) {
	t.Parallel()
	c := tarntest.Start(t, "CREATE STREAM s (n TINYINT)").Client
	insert := "INSERT INTO s VALUES " + strings.Repeat("(1),", 150000)
	_, bad := c.Exec(t.Context(), insert+"(999)")
	_, err := c.Exec(t.Context(), insert+"(2)")
	var out strings.Builder
	if err := errors.Join(err, printStream(t, &out, c, "s", false)); err != nil || !errors.Is(bad, client.ErrInvalid) {
		t.Fatal(err, bad)
	}
	if out.String() != strings.Repeat("{\"n\":1}\n", 150000)+"{\"n\":2}\n" {
		t.Fatalf("%d rows", strings.Count(out.String(), "\n"))
	}
}

func TestShowCreateMakesTheSameTableAgain(t *testing.T) {
	t.Parallel()
	c := tarntest.Start(t, "CREATE TABLE t (`select` INT, `a, b` STRING, `p.q` DATE, n INT, PRIMARY KEY (`select`, `a, b`)) COMMENT 'it''s' PARTITIONED BY (`p.q`) "+
		"WITH ('merge-engine' = 'aggregation', 'fields.N.aggregate-function' = 'sum', 'replicas' = '1'); INSERT INTO t VALUES (1, 'a', NULL, 1); SHOW PARTITIONS FROM t").Client
	show := func(before string) string {
		results, err := c.Exec(t.Context(), before+"; SHOW CREATE TABLE t")
		if err != nil {
			t.Fatal(err)
		}
		return results[len(results)-1].Rows[0].Values()[0].(string)
	}
	if first := show(""); show("DROP TABLE t; "+first) != first || !strings.Contains(first, "'sum'") {
		t.Fatal(first)
	}
}

func TestALargeQueryStreamsButALargeSortEndsAtItsBudget(t *testing.T) {
	t.Parallel()
	c := tarntest.Start(t, "CREATE TABLE t (k INT PRIMARY KEY, v STRING); INSERT INTO t VALUES (0, repeat('x', 50000))").Client
	for bit := range 9 {
		if _, err := c.Exec(t.Context(), fmt.Sprintf("INSERT INTO t SELECT k + %d, v FROM t", 1<<bit)); err != nil {
			t.Fatal(err)
		}
	}
	const wide = "SELECT k, repeat(v, 12) AS v FROM t"
	rows := 0
	for part, err := range c.Query(t.Context(), wide) {
		if rows += len(part.Rows); err != nil || len(part.Rows) > 10 {
			t.Fatal(len(part.Rows), err)
		}
	}
	_, err := c.Exec(t.Context(), wide+" ORDER BY k DESC")
	if rows != 512 || !errors.Is(err, client.ErrTooLarge) || !strings.Contains(err.Error(), "256 MiB") || !strings.Contains(err.Error(), "LIMIT") {
		t.Fatal(rows, err)
	}
}

func TestConcurrentUpdatesLoseNoWrite(t *testing.T) {
	t.Parallel()
	c := tarntest.Start(t, `CREATE TABLE t (k INT PRIMARY KEY, n INT) WITH ('bucket' = '2', 'merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum');
		INSERT INTO t VALUES (1, 0), (2, 0), (3, 0)`).Client
	var writers sync.WaitGroup
	for _, sql := range []string{"UPDATE t SET n = n + 1", "UPDATE t SET n = n + 1", "INSERT INTO t VALUES (1, 1), (2, 1), (3, 1)"} {
		writers.Go(func() {
			if _, err := c.Exec(t.Context(), strings.Repeat(sql+";", 50)); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	var out strings.Builder
	if err := printResults(t, &out, c, "SELECT DISTINCT n FROM t"); err != nil || out.String() != "{\"n\":150}\n" {
		t.Fatal(out.String(), err)
	}
}
