package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// expectRows takes CSV without its header, in any order.
func (c *Cluster) expectRows(sql string, want ...string) {
	c.Helper()
	got := strings.Split(strings.TrimSuffix(c.Must("sql", sql, "--format", "csv"), "\n"), "\n")[1:]
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		c.Fatalf("%s gives %q, want %q", sql, got, want)
	}
}

func TestCreateMakesADatasetOnlyForAFileThatLoads(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	sheet := c.File("sheet.csv", "Orders\r\n\r\nOrder `No`;Zip;Day;Sum\r\n1;007;03/04/2026;1.234,5\r\n2;123;05/04/2026;7\r\n")
	create := []string{"write", "my-orders", sheet, "--create", "--key", "order `no`,zip"}
	c.expect(c.Run("", create...), 1, "03/04/2026", "--date-order", "nothing was created")
	c.expect(c.Run("", "write", "t", sheet, "--create", "--key", "zpi"), 1, `did you mean "Zip"`)
	c.expect(c.Run("", "write", "t", sheet, "--key", "zip"), 2, "--create")
	c.expect(c.Run("", "write", "t", sheet, "--date-order", "dym"), 2, "dmy")
	c.expectRows("SHOW TABLES")

	create = append(create, "--date-order", "dmy")
	c.expect(c.Run("", create...), 0, "CREATE TABLE `my-orders` (", "Zip STRING NOT NULL", "Sum DOUBLE", "stored 2 rows")
	c.expect(c.Run("", create...), 0, "exists already")
	c.expectRows("SELECT * FROM `my-orders`", "1,007,2026-04-03,1234.5", "2,123,2026-04-05,7")
	c.expect(c.Run("", "write", "my-orders", sheet, "--create", "--key", "day"), 1, "another primary key")

	c.expect(c.Run(`{"n":1,"at":{"x":[1.5]}}`, "write", "s", "--create"), 0, "CREATE STREAM s", "at STRUCT<x: ARRAY<DOUBLE>>", "stored 1 row")
}

func changeEvent(op string, lsn int, before, after string) string {
	return fmt.Sprintf(`{"op":%q,"before":%s,"after":%s,"source":{"lsn":%d}}`+"\n", op, before, after, lsn)
}

func TestAMirrorOutlastsEveryReplay(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	c.Must("sql", `CREATE TABLE t (id INT PRIMARY KEY, n INT, body STRING NOT NULL, lsn BIGINT METADATA FROM 'source.lsn')
		WITH ('sequence.field' = 'lsn', 'bucket' = '3', 'changelog-producer' = 'lookup')`)
	const unchanged = `"body":"__debezium_unavailable_value"`
	events := []string{
		changeEvent("r", 1, "null", `{"id":1,"n":1,"body":"gone"}`),
		changeEvent("t", 2, "null", "null"),
		changeEvent("c", 3, "null", `{"id":2,"n":1,"body":"long"}`),
		changeEvent("c", 4, "null", `{"id":3,"n":1,"body":"short"}`),
		changeEvent("u", 5, "null", `{"id":2,"n":2,`+unchanged+`}`),
		changeEvent("u", 6, `{"id":2}`, `{"id":4,"n":3,`+unchanged+`}`),
		changeEvent("c", 7, "null", `{"id":5,"n":1,"body":"brief"}`),
		changeEvent("u", 8, "null", `{"id":5,"n":2,`+unchanged+`}`),
		changeEvent("d", 9, `{"id":5,"n":null,"body":null}`, "null") + "null\n",
	}
	replay := func(part []string) {
		c.expect(c.Run(strings.Join(part, ""), "write", "t"), 0)
		c.expectRows("SELECT * FROM t", "3,1,short,4", "4,3,long,6")
	}
	replay(events)
	for i := range events {
		replay(events[i : i+1])
		replay(events[i:])
	}
	c.Must("write", "t", c.File("events", strings.Join(events, "")))
	c.expectRows("SELECT * FROM t", "3,1,short,4", "4,3,long,6")
	if changes := c.Must("changes", "t"); strings.Contains(changes, "unavailable") || !strings.Contains(changes, `"id":2,"n":2,"body":"long"`) {
		t.Errorf("the changes:\n%s", changes)
	}
	c.expect(c.Run(changeEvent("u", 10, "null", `{"id":9,`+unchanged+`}`), "write", "t"), 1, "line 1", "the key has no row")
	if shown := c.Must("sql", "SHOW CREATE TABLE t"); !strings.Contains(shown, "METADATA FROM 'source.lsn'") {
		t.Errorf("got %s", shown)
	}
}

func TestColumnsAreAddedAsTheyCome(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	c.Must("sql", "CREATE STREAM s (n INT, at STRUCT<x: INT>) WITH ('partitions' = '2')")
	c.expect(c.Run(`{"n":0,"a":1}`, "write", "s"), 1, `unknown column "a"`)
	c.Must("sql", "ALTER STREAM s SET ('schema.evolution' = 'add-columns')")
	c.expect(c.Run("", "write", "s", c.File("bad.csv", "n,never\n1,2\nx,3\n")), 1, "line 3", "nothing was stored")

	rows := []string{`{"n":1}`, `{"n":2,"a":"007"}`, `{"n":3,"at":{"x":1,"y":true}}`, `{"n":4}`}
	writer := c.Begin("write", "s", "--idempotency-key", "k")
	for i, row := range rows[:3] {
		c.send(writer, row+"\n")
		c.Until("the row is stored", func() bool { return strings.Count(c.Must("read", "s"), "\n") == i+1 })
	}
	c.Check(writer.In.Close())
	c.expect(writer.End(), 0, "ADD COLUMNS IF NOT EXISTS (a STRING)", "(at.y BOOLEAN)")
	c.expect(c.Run(strings.Join(rows, "\n"), "write", "s", "--idempotency-key", "k"), 0, "stored 1 row", "an earlier run had stored 3")
	c.expect(c.Run("", "write", "s", c.File("same.jsonl", strings.Join(rows, "\n")), "--idempotency-key", "k"), 1, "already used", "nothing was stored")
	c.expect(c.Run("", "write", "s", c.File("more.csv", "N,Born\n5,13/04/2026\n")), 0, "Born DATE")
	c.expectRows("SELECT * FROM s", "1,,,", "2,,007,", `3,"{""x"":1,""y"":true}",,`, "4,,,", "5,,,2026-04-13")
}
