package node_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/tarnstore/tarn/node/tarntest"
	"github.com/tarnstore/tarn/rpc/client"
)

// Each file in testdata is a story told to one node, with the commands sql and read.
func TestSQL(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		n := tarntest.Start(t)
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			var out strings.Builder
			var err error
			if d.Cmd == "read" {
				err = printStream(t, &out, n.Client, d.Input)
			} else {
				err = printResults(t, &out, n.Client, d.Input)
			}
			if failure, ok := err.(*client.Error); ok {
				fmt.Fprintf(&out, "%s: %v\n", failure.Code, err)
			} else if err != nil {
				t.Fatal(err)
			}
			return strings.ReplaceAll(out.String(), n.Address, "NODE")
		})
	})
}

func printResults(t *testing.T, out *strings.Builder, c *client.Client, sql string) error {
	results, err := c.Exec(t.Context(), sql)
	for _, result := range results {
		for _, r := range result.Rows {
			fmt.Fprintln(out, r)
		}
	}
	return err
}

func printStream(t *testing.T, out *strings.Builder, c *client.Client, name string) error {
	sub, err := c.Subscribe(t.Context(), name, client.UntilEnd(), client.InGroup("reader"))
	if err != nil {
		return err
	}
	for record, err := range sub.All(t.Context()) {
		if err != nil {
			return err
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
	if err := errors.Join(err, printStream(t, &out, c, "s")); err != nil || !errors.Is(bad, client.ErrInvalid) {
		t.Fatal(err, bad)
	}
	if out.String() != strings.Repeat("{\"n\":1}\n", 150000)+"{\"n\":2}\n" {
		t.Fatalf("%d rows", strings.Count(out.String(), "\n"))
	}
}
