package integration

import (
	"fmt"
	"strings"
	"testing"
)

func TestWritersAndFollowersOutlastChangesOfSchemaAndARestart(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 3)
	c.Must("sql", `CREATE STREAM s (k INT, n INT, note STRING);
		CREATE TABLE t (k INT PRIMARY KEY, n INT, note STRING) WITH ('bucket' = '2', 'merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum', 'changelog-producer' = 'lookup')`)
	toStream, toTable := c.Begin("write", "s", "--format", "jsonl"), c.Begin("write", "t", "--format", "jsonl")
	lines, csv, changes := c.Begin("read", "s", "--follow"), c.Begin("read", "s", "--follow", "--format", "csv"), c.Begin("changes", "t", "--follow")
	write := func(n int) {
		for _, writer := range []*Background{toStream, toTable} {
			_, err := fmt.Fprintf(writer.In, "{\"k\": 1, \"n\": %d, \"note\": \"old\"}\n", n)
			c.Check(err)
		}
	}
	expect := func(follower *Background, want ...string) {
		t.Helper()
		for _, line := range want {
			if !follower.Lines.Scan() || follower.Lines.Text() != line {
				t.Fatalf("%v printed %q, want %q", follower.Args[1:], follower.Lines.Text(), line)
			}
		}
	}
	alter := func(changes string) { c.Must("sql", "ALTER STREAM s "+changes+"; ALTER TABLE t "+changes) }

	write(2000000000)
	expect(lines, `{"k":1,"n":2000000000,"note":"old"}`)
	expect(csv, "k,n,note", "1,2000000000,old")
	expect(changes, `{"_op":"+I","k":1,"n":2000000000,"note":"old"}`)

	alter("RENAME n TO total, ALTER total TYPE BIGINT, ADD city STRING FIRST")
	c.Must("sql", "INSERT INTO s VALUES ('Oslo', 2, 5, 'new')")
	write(1000000000)
	expect(lines, `{"city":"Oslo","k":2,"total":5,"note":"new"}`, `{"city":null,"k":1,"total":1000000000,"note":"old"}`)
	expect(csv, "2,5,new", "1,1000000000,old")
	expect(changes, `{"_op":"-U","city":null,"k":1,"total":2000000000,"note":"old"}`, `{"_op":"+U","city":null,"k":1,"total":3000000000,"note":"old"}`)

	alter("DROP note")
	for _, n := range c.Nodes {
		n.Kill()
	}
	write(1)
	for _, n := range c.Nodes {
		n.Start()
	}
	expect(lines, `{"city":null,"k":1,"total":1,"note":"old"}`)
	expect(changes, `{"_op":"-U","city":null,"k":1,"total":3000000000}`, `{"_op":"+U","city":null,"k":1,"total":3000000001}`)
	c.Must("sql", "INSERT INTO s VALUES ('Rome', 3, 5000000000)")
	expect(lines, `{"city":"Rome","k":3,"total":5000000000}`)
	if o := csv.End(); o.Code != 1 || o.Out != "1,1,old\n" || !strings.Contains(o.Err, "the columns of s have changed") {
		t.Errorf("the CSV follower ended with %+v", o)
	}

	for _, writer := range []*Background{toStream, toTable} {
		c.Check(writer.In.Close())
		if o := writer.End(); o.Code != 0 || !strings.Contains(o.Err, "stored 3 rows") {
			t.Errorf("a writer ended with %+v", o)
		}
	}
	if got, want := c.Must("read", "s", "--format", "csv"), "city,k,total\n,1,2000000000\nOslo,2,5\n,1,1000000000\n,1,1\nRome,3,5000000000\n"; got != want {
		t.Errorf("the stream has\n%swant\n%s", got, want)
	}
}
