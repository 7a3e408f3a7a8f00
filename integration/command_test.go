package integration

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func (c *Cluster) expect(o Outcome, code int, inErr ...string) {
	c.Helper()
	if o.Code != code || slices.ContainsFunc(inErr, func(text string) bool { return !strings.Contains(o.Err, text) }) {
		c.Fatalf("want exit %d and %q, got %+v", code, inErr, o)
	}
}

func (c *Cluster) send(to *Background, text string) {
	c.Helper()
	_, err := io.WriteString(to.In, text)
	c.Check(err)
}

func (c *Cluster) receive(from *Background, lines int) (text string) {
	c.Helper()
	for range lines {
		if !from.Lines.Scan() {
			c.Fatalf("the command ended early: %+v", from.End())
		}
		text += from.Lines.Text() + "\n"
	}
	return text
}

func TestEveryTypeSurvivesEachFormat(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	const columns = `(a BOOLEAN, b TINYINT, c SMALLINT, d INT, e BIGINT, f FLOAT, g DOUBLE, h DECIMAL(38, 4), i STRING, j BINARY,
		date DATE, l TIMESTAMP, m TIMESTAMP_LTZ(3), n ARRAY<INT>, o MAP<INT, STRING>, p STRUCT<x: ARRAY<DOUBLE>, y: STRING>)`
	const rows = `{"a":true,"b":-128,"c":32767,"d":0,"e":-9223372036854775808,"f":0.1,"g":-0,"h":"4.5000","i":"a,\"b\"\n","j":"AP8=",` +
		`"date":"0001-01-01","l":"2026-02-28T08:00:00.25","m":"9999-12-31T23:59:59.999Z","n":[1,null],"o":{"7":""},"p":{"x":["NaN"],"y":null}}
{"a":null,"b":null,"c":null,"d":null,"e":null,"f":null,"g":null,"h":null,"i":"","j":null,"date":null,"l":null,"m":null,"n":null,"o":null,"p":null}
`
	c.Must("sql", "CREATE STREAM one "+columns+"; CREATE STREAM two "+columns+" WITH ('compression' = 'zstd')")
	c.expect(c.Run(rows, "write", "one"), 0, "2 rows")
	c.expect(c.Run(c.Must("read", "ONE", "--format", "csv"), "write", "default.two@main", "-"), 0)
	c.expect(c.Run(c.Must("read", "one", "--format", "parquet", "--meta"), "write", "two"), 0, `"_offset" is left out`)
	c.Must("write", "three", "--create", c.File("one", c.Must("read", "one", "--format", "parquet")))
	if got := c.Must("read", "two") + c.Must("read", "three"); got != rows+rows+rows {
		t.Fatalf("got\n%swant\n%s", got, rows)
	}
}

func TestABadRowStoresNothingOfAFileAndThePrefixOfAPipe(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	c.Must("sql", "CREATE STREAM s (n INT)")
	for _, good := range []int{3, 150000} {
		file := c.File("rows.jsonl", numbers(0, good)+`{"n":"many"}`)
		c.expect(c.Run("", "write", "s", file), 1, fmt.Sprint("line ", good+1), `"n"`, "many", "INT", "nothing was stored")
	}
	c.expect(c.Run("m\n1\n", "write", "s"), 1, `"m"`)
	c.expectNumbers(0)
	c.expect(c.Run("n\n0\n1\nx\n9\n", "write", "s"), 1, "line 4", "stored 2 rows")
	rejects := filepath.Join(t.TempDir(), "rejects")
	c.expect(c.Run("", "write", "s", c.File("a.csv", "n\n2\nx\n3\n"), "--on-error", "skip", "--rejects", rejects), 0, "skipped 1 bad row")
	c.expectNumbers(4)
	c.expect(c.Run("", "write", "typo", "--on-error", "skip", "--rejects", rejects), 1, "typo")
	listed, err := os.ReadFile(rejects)
	if err != nil || !strings.Contains(string(listed), `line 3: column`) {
		t.Fatalf("the rejects: %s, %v", listed, err)
	}
	c.Must("write", "s", c.File("mended", strings.ReplaceAll(string(listed), "x", "4")))
	c.expectNumbers(5)
}

func TestAnIdempotencyKeyResumesAKilledWrite(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	c.Must("sql", "CREATE STREAM s (n INT) WITH ('partitions' = '3')")
	writer := c.Begin("write", "s", "--idempotency-key", "k")
	c.send(writer, numbers(0, 700))
	c.Until("some rows are stored", func() bool { return c.Partitions("s")[1].End > 0 })
	c.Check(writer.Process.Kill())
	writer.End()
	c.Must("sql", "ALTER STREAM s SET ('partitions' = '5')")
	for range 2 {
		c.Must("write", "s", c.File("rows.jsonl", numbers(0, 2000)), "--idempotency-key", "k")
	}
	for _, other := range []string{numbers(1, 2001), numbers(5, 9), numbers(1, 150000)} {
		c.expect(c.Run("", "write", "s", c.File("rows.jsonl", other), "--idempotency-key", "k"), 1, "already used", "nothing was stored")
	}
	c.expectNumbers(2000)
}

func TestPipedRowsReachAFollowerOneByOne(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 3)
	c.Must("sql", "CREATE STREAM s (n INT) WITH ('partitions' = '2')")
	reader, writer := c.Begin("read", "s", "--follow", "--group", "g"), c.Begin("write", "s")
	for n := range 20 {
		c.send(writer, numbers(n, n+1))
		if got := c.receive(reader, 1); got != numbers(n, n+1) {
			t.Fatalf("row %d came as %q", n, got)
		}
	}
	c.Check(reader.Process.Signal(syscall.SIGINT))
	c.expect(reader.End(), 0)
	c.send(writer, numbers(20, 25))
	c.Check(writer.In.Close())
	c.expect(writer.End(), 0, "25 rows")
	if got := c.Must("sql", "SHOW GROUPS"); !strings.Contains(got, `"name":"g","dataset":"s","lag":5`) {
		t.Fatalf("SHOW GROUPS: %s", got)
	}
	if got := c.Must("read", "s", "--group", "g", "--limit", "2") + c.Must("read", "s", "--group", "g"); got != numbers(20, 25) {
		t.Fatalf("the group resumed with %q", got)
	}
}

func TestAFrozenGroupMemberIsReplacedAndFenced(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	c.fill("'partitions' = '2'", 300)
	frozen := c.Begin("read", "s", "--follow", "--group", "g")
	c.receive(frozen, 300)
	c.Until("the rows are committed", func() bool { return strings.Contains(c.Must("sql", "SHOW GROUPS"), `"lag":0`) })
	c.Check(frozen.Process.Signal(syscall.SIGSTOP))
	c.expect(c.Run(numbers(300, 600), "write", "s"), 0)
	if got := c.Must("read", "s", "--group", "g"); !slices.Equal(sorted(got), sorted(numbers(300, 600))) {
		t.Fatalf("the successor read %d rows", len(sorted(got)))
	}
	c.Check(frozen.Process.Signal(syscall.SIGCONT))
	c.expect(c.Run(numbers(600, 601), "write", "s"), 0)
	if got := c.receive(frozen, 1); got != numbers(600, 601) {
		t.Fatalf("the woken member went on with %q", got)
	}
}

func TestWhatAKilledGroupMemberHadNotPrintedGoesToItsSuccessor(t *testing.T) {
	t.Parallel()
	const rows = 100_000 // far more than a pipe holds
	c := StartCluster(t, 1)
	c.fill("'partitions' = '2'", rows)
	killed := c.Begin("read", "s", "--follow", "--group", "g")
	printed := c.receive(killed, rows/4)
	c.Until("some rows are committed", func() bool {
		return slices.ContainsFunc(Decode[struct{ Lag int }](c, c.Must("sql", "SHOW GROUPS")), func(g struct{ Lag int }) bool { return g.Lag < rows })
	})
	c.Check(killed.Process.Kill())
	rest := killed.End().Out
	if printed += rest; !strings.HasSuffix(printed, "}\n") { // the kill has cut a line
		printed = printed[:strings.LastIndex(printed, "}\n")+2]
	}
	got := slices.Compact(sorted(printed + c.Must("read", "s", "--group", "g")))
	if !slices.Equal(got, sorted(numbers(0, rows))) {
		t.Fatalf("the two have printed %d different rows", len(got))
	}
}

func TestReadFlags(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	c.fill("'partitions' = '1'", 3)
	c.Must("sql", "INSERT INTO s VALUES (3), (4)")
	type meta struct {
		Offset int    `json:"_offset"`
		Time   string `json:"_timestamp"`
	}
	rows := Decode[meta](c, c.Must("read", "s", "--meta"))
	for want, flags := range map[string][]string{
		numbers(3, 5): {"--from", rows[3].Time},
		numbers(0, 2): {"--from", "2000-01-01", "--limit", "2"},
		"":            {"--from", "latest"},
		"n\n":         {"--limit", "0", "--format", "csv"},
	} {
		if got := c.Must(append([]string{"read", "s"}, flags...)...); got != want || rows[4].Offset != 4 {
			t.Errorf("%v: got %q, want %q", flags, got, want)
		}
	}
}

func TestAClosedPipeIsNoErrorAndAStalledOneCanBeInterrupted(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	c.fill("'partitions' = '1'", 50000)
	closed, stalled := c.Begin("read", "s"), c.Begin("read", "s", "--follow")
	c.receive(closed, 1)
	c.Check(closed.Out.Close())
	idle := c.Begin("read", "s", "--follow", "--from", "latest")
	c.Check(idle.Out.Close())
	for _, o := range []Outcome{closed.End(), idle.End()} {
		if o.Code != 0 || o.Err != "" {
			t.Fatalf("exit %d: %s", o.Code, o.Err)
		}
	}
	// A write that could not finish is no success, whichever pipe closed.
	rejects := c.Begin("write", "s", "--on-error", "skip", "--rejects", "/dev/stdout", c.File("bad.csv", "n\n"+strings.Repeat("x\n", 9999)))
	c.receive(rejects, 1)
	c.Check(rejects.Out.Close())
	c.expect(rejects.End(), 1, "broken pipe")
	c.receive(stalled, 1)
	c.Check(stalled.Process.Signal(syscall.SIGTERM))
	if _ = stalled.Wait(); !stalled.ProcessState.Exited() {
		t.Fatalf("the stalled reader: %v", stalled.ProcessState)
	}
}

func TestMistakesGetTheirExitStatusAndTheNearestName(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	c.Must("sql", "CREATE STREAM clicks (n INT)")
	c.expect(c.Run("", "raed"), 2, `"read"`)
	c.expect(c.Run("", "read"), 2, "NAME")
	c.expect(c.Run("", "read", "clicks", "--folow"), 2, `"--follow"`)
	c.expect(c.Run("", "read", "clicks", "--format", "json"), 2, `"jsonl"`)
	c.expect(c.Run("", "read", "clicks", "--from", "yesterday"), 2, "--from")
	c.expect(c.Run("", "serve", "--timeout", "1s"), 2, "only client commands")
	c.expect(c.Run("", "read", "clciks"), 1, `"clicks"`)
	c.expect(c.Run("", "write", "clicks", "absent.csv"), 1, "absent.csv")
	c.expect(c.Run("", "status", "--server", FreeAddress(t), "--timeout", "200ms"), 1, "refused")
	c.expect(c.Run("", "sql", "-- a comment, not a flag\nSHOW STREAMS"), 0)
	o := c.Run("SHOW STREAMS;\nDESCRIBE nothing;", "sql")
	if c.expect(o, 1, "line 2, column 10"); !strings.Contains(o.Out, `"name":"clicks"`) {
		t.Fatalf("the first statement gave %q", o.Out)
	}
}

func TestAScriptLongerThanAStatementMayBeRunsInParts(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	c.Must("sql", "CREATE STREAM s (n INT)")
	var script strings.Builder
	for n := range 20 {
		fmt.Fprintf(&script, "INSERT INTO s /* %s */ VALUES (%d);\n", strings.Repeat("; ", 1<<19), n)
	}
	c.Must("sql", "-f", c.File("long.sql", script.String()))
	c.expectNumbers(20)
	c.expect(c.Run("SHOW "+strings.Repeat(" ", 16<<20)+"STREAMS", "sql"), 1, "16 MiB")
}

func TestBenchCountsWhatItStoredAndCleansUp(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	type figures struct {
		Rows int
		Rate float64 `json:"rows_per_s"`
		P50  float64 `json:"p50_ms"`
		P99  float64 `json:"p99_ms"`
	}
	for _, workload := range []string{"write", "latency"} {
		f := Decode[figures](c, c.Must("bench", workload, "--for", "100ms", "--size", "10", "--keep", workload))[0]
		if stored := c.Partitions(workload)[0].End; f.Rows != stored || f.Rate <= 0 || f.P50 <= 0 || f.P99 < f.P50 {
			t.Errorf("%s: %+v, with %d rows stored", workload, f, stored)
		}
	}
	if f := Decode[figures](c, c.Must("bench", "read", "--for", "100ms"))[0]; f.Rows == 0 || strings.Count(c.Must("sql", "SHOW STREAMS"), "\n") != 2 {
		t.Errorf("read: %+v", f)
	}
}

func TestDemoRunsAndLeavesNothing(t *testing.T) {
	t.Parallel()
	c, dir := &Cluster{TB: t}, t.TempDir()
	demo := c.Command("demo", "--for", "1s")
	demo.Env = append(demo.Env, "TMPDIR="+dir)
	out, err := demo.Output()
	left, _ := os.ReadDir(dir)
	if err != nil || !strings.Contains(string(out), "TARN_SERVER=127.0.0.1:") || len(left) > 0 {
		t.Fatalf("%v, with %v left, after:\n%s", err, left, out)
	}
}

func TestMetricsDescribeEachStream(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	c.fill("'partitions' = '2'", 300)
	_, metrics := c.Nodes[0].Get("/metrics")
	for _, want := range []string{"written_rows_total%s 300", "batches_total%s 2", "expired_batches_total%s 0", "compression_ratio%s 1",
		"written_bytes_total%s ", "batch_size_average_bytes%s ", "batch_size_max_bytes%s ", "write_latency_seconds_count%s 2"} {
		if want = "tarn_stream_" + fmt.Sprintf(want, `{database="default",stream="s"}`); !strings.Contains(metrics, want) {
			t.Errorf("no %s", want)
		}
	}
	for line := range strings.Lines(metrics) {
		if !strings.HasPrefix(line, "tarn_") && !strings.HasPrefix(line, "#") {
			t.Errorf("foreign metric %s", line)
		}
	}
}
