package integration

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tarnstore/tarn/rpc/client"
)

type total struct {
	Op string `json:"_op"`
	K  int
	N  int64
}

// expectTotals reads the table t.
func (c *Cluster) expectTotals(want map[int]int64) {
	c.Helper()
	rows, seen := Decode[total](c, c.Must("read", "t")), map[int]bool{}
	for _, r := range rows {
		if seen[r.K] || r.N != want[r.K] {
			c.Fatalf("key %d has %d, want %d; seen before: %v", r.K, r.N, want[r.K], seen[r.K])
		}
		seen[r.K] = true
	}
	if len(rows) != len(want) {
		c.Fatalf("%d keys, want %d", len(rows), len(want))
	}
}

func TestTwoWritersSumIntoAGrowingTableWhileLeadersDie(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 3)
	c.Must("sql", `CREATE TABLE t (k INT PRIMARY KEY, n BIGINT) TBLPROPERTIES ('merge-engine' = 'aggregation',
		'fields.n.aggregate-function' = 'sum', 'changelog-producer' = 'lookup', 'dynamic-bucket.target-row-num' = '200')`)
	var keys, written atomic.Int64
	var done atomic.Bool
	var writers errgroup.Group
	added := []map[int]int64{{}, {}}
	keys.Store(300)
	for i, sums := range added {
		producer, err := c.Connect().NewProducer(t.Context(), "t", client.WithBufferBytes(8<<10))
		c.Check(err)
		writers.Go(func() (err error) {
			for r := rand.New(rand.NewPCG(uint64(i), 0)); err == nil && !done.Load(); written.Add(1) {
				k, n := int(r.Int64N(keys.Load())), 1+r.Int64N(9)
				sums[k], err = sums[k]+n, producer.Write(t.Context(), []any{k, n}, nil)
			}
			if err = errors.Join(err, producer.Close(t.Context())); err != nil {
				t.Error(err)
			}
			return err
		})
	}
	progress := func() {
		from := written.Load()
		c.Until("the writers have gone on", func() bool { return written.Load() > from+10_000 || t.Failed() })
	}
	for round := range 4 {
		progress()
		leader := c.BucketLeader("t", round%3)
		keys.Add(600)
		leader.Kill()
		progress()
		leader.Start()
		c.WaitHealthy()
		keys.Add(100)
	}
	done.Store(true)
	c.Check(writers.Wait())
	for k, n := range added[1] {
		added[0][k] += n
	}
	c.expectTotals(added[0])

	replayed := map[int]int64{}
	for _, change := range Decode[total](c, c.Must("changes", "t")) {
		if n, present := replayed[change.K]; present != (change.Op == "-U") || present && n != change.N {
			t.Fatalf("%+v does not fit %d", change, n)
		} else if replayed[change.K] = change.N; present {
			delete(replayed, change.K)
		}
	}
	if c.expectTotals(replayed); len(c.Buckets("t")) < 12 {
		t.Fatalf("only %d buckets", len(c.Buckets("t")))
	}
}

func totalsAsCSV(from, to int) (text string, want map[int]int64) {
	lines, want := []string{"k,n"}, map[int]int64{}
	for k := from; k < to; k++ {
		lines, want[k] = append(lines, fmt.Sprint(k, ",", k)), int64(k)
	}
	return strings.Join(lines, "\n"), want
}

func TestNewNodesTakeOverATable(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	input, want := totalsAsCSV(0, 20_000)
	c.Must("sql", "CREATE TABLE t (k INT PRIMARY KEY, n BIGINT) WITH ('bucket' = '2')")
	c.Must("write", "t", c.File("totals.csv", input))
	c.Nodes[0].Stop()
	c.Nodes[0].Start()
	c.AddNode()
	c.AddNode()
	c.Until("the new nodes vote", func() bool { return c.Status().Survives == 1 })
	c.Nodes[0].Kill()
	c.expectTotals(want)

	// The rows are only ever a function of the logs.
	for _, n := range c.Nodes {
		n.Kill()
		c.Check(os.RemoveAll(filepath.Join(n.Dir, "tables")))
	}
	c.Nodes[1].Start()
	c.Nodes[2].Start()
	c.expectTotals(want)
}

func TestATableThroughTheCommand(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	c.Must("sql", `CREATE TABLE t (day DATE, k INT, n TINYINT, PRIMARY KEY (k, day)) PARTITIONED BY (day) WITH ('bucket' = '1',
		'merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum', 'changelog-producer' = 'lookup'); CREATE STREAM s (n INT)`)
	c.expect(c.Run("_OP,k,day,n\n,-1,2026-02-28,100\n+u,2,2026-02-28,5\n-U,2,2026-02-28,1\n", "write", "t"), 0, "stored 3 rows")
	c.expect(c.Run("", "write", "t", c.File("late.jsonl", `{"k":3,"day":"2026-02-28"}`+"\n\n"+`{"k":-1,"day":"2026-02-28","n":28}`)), 1,
		`late.jsonl: line 3: table t refuses key {"k":-1,"day":"2026-02-28"}: column "n"`, "nothing was stored")
	c.expect(c.Run(`{"k":-1,"day":"2026-02-28","n":28}`, "write", "t"), 1, "line 1", `column "n"`)
	c.expect(c.Run(`{"k":null,"day":"2026-02-28"}`, "write", "t"), 1, "line 1", `column "k"`)
	c.expect(c.Run(`{"_op":"D","k":1,"day":"2026-02-28"}`, "write", "t"), 1, "line 1", `column "_op"`)
	c.expect(c.Run(`{"_op":"+I","n":1}`, "write", "s"), 1, `unknown column "_op"`)

	for want, args := range map[string][]string{
		"day,k,n\n2026-02-28,-1,100\n2026-02-28,2,4\n":                          {"read", "t"},
		"day,k,n\n2026-02-28,-1,100\n":                                          {"get", "t", "--", "-1", "2026-02-28"},
		"_op,day,k,n\n+I,2026-02-28,-1,100\n":                                   {"changes", "t", "--from", "current", "--limit", "1"},
		"_op,day,k,n,_partition,_offset,_timestamp\n":                           {"changes", "t", "--from", "latest", "--meta"},
		"_op,day,k,n,_partition,_offset,_timestamp\n+I,2026-02-28,-1,100,0,,\n": {"changes", "t", "--from", "current", "--limit", "1", "--meta"},
	} {
		if got := c.Must(slices.Insert(args, 1, "--format", "csv")...); got != want {
			t.Errorf("%v gives %q, want %q", args, got, want)
		}
	}
	c.expect(c.Run("", "get", "t", "9", "2026-02-28"), 1, "no row")
	c.expect(c.Run("", "get", "t", "9"), 2, "(k, day)")
	c.expect(c.Run("", "get", "t", "9", "Friday"), 1, `column "day"`)
	c.expect(c.Run("", "get", "t", "-1", "2026-02-28"), 2, "put -- before")
	c.expect(c.Run("", "get", "s", "9"), 1, "is a stream")
	c.expect(c.Run("", "changes", "s"), 1, "tarn read")
	c.expect(c.Run("", "read", "t", "--follow"), 2, "tarn changes")

	if _, metrics := c.Nodes[0].Get("/metrics"); !regexp.MustCompile(`tarn_table_cache_bytes{database="default",table="t"} [1-9]`).MatchString(metrics) {
		t.Error(metrics)
	}

	c.Must("changes", "t", "--group", "g")
	follower := c.Begin("changes", "t", "--group", "g", "--follow", "--limit", "2")
	c.Must("sql", "INSERT INTO t VALUES ('2026-02-28', 2, 10)")
	if got := Decode[total](c, follower.End().Out); !slices.Equal(got, []total{{"-U", 2, 4}, {"+U", 2, 14}}) || c.Must("changes", "t", "--group", "g") != "" {
		t.Fatal(got)
	}
	for _, workload := range []string{"upsert", "get"} {
		if f := Decode[benchFigures](c, c.Must("bench", workload, "--for", "100ms", "--keys", "500", "--keep", workload))[0]; f.Rows == 0 || f.P99 == 0 {
			t.Errorf("%s: %+v", workload, f)
		} else if rows := strings.Count(c.Must("read", workload), "\n"); rows != 500 {
			t.Errorf("%s left %d rows", workload, rows)
		}
	}
}

func TestASmallWriteWithALargeResultIsReplicated(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 3)
	input, want := totalsAsCSV(0, 16)
	c.Must("sql", "CREATE TABLE t (k INT PRIMARY KEY, n BIGINT, wide STRING) WITH ('bucket' = '1', 'merge-engine' = 'partial-update', 'changelog-producer' = 'lookup')")
	for k := range want {
		c.Must("sql", fmt.Sprintf("INSERT INTO t (k, wide) VALUES (%d, repeat('x', 1000000))", k))
	}
	// Its rows before and after make one entry of 32 MB.
	c.Must("write", "t", c.File("totals.csv", input))
	c.BucketLeader("t", 0).Kill()
	c.expectTotals(want)
}

// A frozen leader wakes up with its cache full, and still believes that it leads.
func TestADeposedLeaderGivesNoStaleRow(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 3)
	c.Must("sql", "CREATE TABLE t (k INT PRIMARY KEY, n BIGINT) WITH ('bucket' = '1'); INSERT INTO t VALUES (1, 1)")
	old := c.BucketLeader("t", 0)
	// It is idle meanwhile, so it keeps to the old leader.
	table, err := c.Connect().Table(t.Context(), "t")
	c.Check(err)
	_, _, err = table.Get(t.Context(), 1)
	c.Check(err)
	old.Signal(syscall.SIGSTOP)
	other := c.Nodes[(slices.Index(c.Nodes, old)+1)%3]
	c.expect(c.Run(`{"k":1,"n":2}`, "write", "t", "--server", other.Address), 0, "stored 1 row")
	old.Signal(syscall.SIGCONT)
	if r, _, err := table.Get(t.Context(), 1); err != nil || r.String() != `{"k":1,"n":2}` {
		t.Fatal(r, err)
	}
}

func TestAWriteStopsAtARefusedBatchAndLeavesNoGap(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	c.Must("sql", "CREATE TABLE t (k INT PRIMARY KEY, n BIGINT) WITH ('merge-engine' = 'first-row', 'dynamic-bucket.target-row-num' = '100000')")
	var input strings.Builder
	for k := range 90_000 {
		fmt.Fprintf(&input, `{"_op":%q,"k":%d,"n":%[2]d}`+"\n", map[bool]string{false: "+I", true: "-D"}[k == 40_000], k)
	}
	failed := c.Run("", "write", "t", c.File("rows.jsonl", input.String()))
	stored := strings.Count(c.Must("read", "t"), "\n")
	c.expect(failed, 1, "line 40001: ", fmt.Sprintf("stored %d rows: all before line %d,", stored, stored+1))
	_, want := totalsAsCSV(0, stored)
	c.expectTotals(want)
}

func TestABadOpInARowKindFieldIsABadRow(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	c.Must("sql", "CREATE TABLE t (k INT PRIMARY KEY, n BIGINT, op STRING) WITH ('rowkind.field' = 'OP', 'bucket' = '4')")
	path := c.File("rows.csv", "k,n,op\n1,1,+I\n2,2,zz\n3,3,\n4,4,+u\n5,5,+I\n")
	c.expect(c.Run("", "write", "t", path), 1, `line 3: column "op"`, "nothing was stored")
	c.expect(c.Run("", "write", "t", path, "--on-error", "skip"), 0, "skipped 2 bad rows")
	c.expectTotals(map[int]int64{1: 1, 4: 4, 5: 5})
}
