package integration

import (
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tarnstore/tarn/archive/parquet"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

func exportedColumn(name string, kind row.Kind, notNull bool) row.Field {
	return row.Field{Name: name, Type: row.Type{Kind: kind, NotNull: notNull}}
}

// exported returns some columns of a Parquet file as JSON lines.
func (c *Cluster) exported(file string, fields ...row.Field) string {
	c.Helper()
	schema, err := row.NewResultSchema(fields)
	c.Check(err)
	reader, err := parquet.Open(strings.NewReader(file), int64(len(file)), fields)
	c.Check(err)
	var lines []byte
	for {
		values, err := reader.Next()
		if err == io.EOF {
			return string(lines)
		}
		c.Check(err)
		r, _, err := schema.Next(cell.Join(nil, fields, values))
		c.Check(err)
		lines = append(r.AppendJSON(lines), '\n')
	}
}

func TestParquetHoldsTheRowsThatJSONShows(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	c.Must("sql", `CREATE STREAM empty (name STRING); CREATE STREAM s (name STRING); INSERT INTO s VALUES ('a'), (NULL), ('');
		CREATE TABLE t (id INT PRIMARY KEY, name STRING) WITH ('bucket' = '1', 'changelog-producer' = 'lookup');
		INSERT INTO t VALUES (1, 'old'), (2, 'gone'), (3, NULL); INSERT INTO t VALUES (1, 'new'); DELETE FROM t WHERE id = 2`)
	id, name := exportedColumn("id", row.KindInt, true), exportedColumn("name", row.KindString, false)
	arrival := row.Field{Name: "_timestamp", Type: row.Type{Kind: row.KindTimestampLTZ, Precision: 6}}
	for command, fields := range map[string][]row.Field{
		"read empty":                {name},
		"read s --meta":             {name, exportedColumn("_partition", row.KindInt, true), exportedColumn("_offset", row.KindBigInt, false), arrival},
		"read s --follow --limit 2": {name},
		"read t":                    {id, name},
		"get t 1":                   {id, name},
		"changes t":                 {exportedColumn("_op", row.KindString, false), id, name},
	} {
		args := strings.Fields(command)
		if got, want := c.exported(c.Must(append(args, "--format", "parquet")...), fields...), c.Must(args...); got != want {
			t.Errorf("%s: got\n%swant\n%s", command, got, want)
		}
	}
}

func TestParquetIsRefusedWhereItWouldLoseRows(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	c.Must("sql", "CREATE STREAM s (n INT)")
	c.expect(c.Run("", "read", "s", "--group", "g", "--format", "parquet"), 2, "group", "finished")
	c.expect(c.Run("", "sql", "SELECT * FROM s", "--format", "parquet"), 2, "only read, changes and get")

	used, err := os.OpenFile(c.File("used.parquet", "PAR1"), os.O_WRONLY|os.O_APPEND, 0)
	c.Check(err)
	c.expect(c.runInto(used, "read", "s", "--format", "parquet"), 2, "not empty")
}

// runInto runs tarn with standard output on out, which it closes.
func (c *Cluster) runInto(out *os.File, args ...string) Outcome {
	c.Helper()
	var errs strings.Builder
	cmd := c.Command(args...)
	cmd.Stdout, cmd.Stderr = out, &errs
	c.Check(cmd.Start())
	_ = cmd.Wait() // the status is in the outcome
	c.Check(out.Close())
	return Outcome{Err: errs.String(), Code: cmd.ProcessState.ExitCode()}
}

func TestOnlyAnExportThatEndsAsAskedIsAFile(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	c.Must("sql", "CREATE STREAM s (text STRING)")
	// Four row groups, each far more than a pipe holds. The export waits in the first.
	noise, random := make([]byte, 1<<20), rand.New(rand.NewPCG(1, 1))
	for i := range noise {
		noise[i] = 'a' + byte(random.IntN(26))
	}
	rows := strings.Repeat(`{"text":"`+string(noise)+"\"}\n", 64)
	c.expect(c.Run(rows, "write", "s"), 0)
	disturbed := func(disturb func(*Background), flags ...string) (string, Outcome) {
		b := c.Begin(slices.Concat([]string{"read", "s", "--format", "parquet"}, flags)...)
		start := make([]byte, 4)
		_, err := io.ReadFull(b.Out, start)
		c.Check(err)
		disturb(b)
		rest, err := io.ReadAll(b.Out)
		c.Check(err)
		return string(start) + string(rest), b.End()
	}
	interrupt := func(b *Background) { c.Check(b.Process.Signal(syscall.SIGINT)) }

	file, o := disturbed(interrupt, "--follow")
	c.expect(o, 0)
	if got := c.exported(file, exportedColumn("text", row.KindString, false)); got == "" || !strings.HasPrefix(rows, got) {
		t.Errorf("the %d bytes of rows after --follow are not the first", len(got))
	}
	for i, disturb := range []func(*Background){interrupt, func(*Background) { c.Nodes[0].Kill() }} {
		file, o := disturbed(disturb, "--timeout", "2s")
		if c.expect(o, 1); strings.HasSuffix(file, "PAR1") {
			t.Errorf("export %d has a footer", i)
		}
	}
}
