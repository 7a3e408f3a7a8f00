package job_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

const sources = `
	CREATE STREAM s (ts TIMESTAMP(3), k INT, g STRING, n BIGINT, d DECIMAL(6, 2), f DOUBLE, WATERMARK FOR ts AS ts - INTERVAL '30' SECOND)
		WITH ('partitions' = '3', 'key' = 'k', 'compression' = 'zstd');
	CREATE TABLE t (k INT PRIMARY KEY, g STRING, n BIGINT, d DECIMAL(6, 2), f DOUBLE)
		WITH ('changelog-producer' = 'lookup', 'dynamic-bucket.target-row-num' = '15');
	CREATE TABLE moving (k INT PRIMARY KEY, g STRING, n BIGINT, d DECIMAL(6, 2), f DOUBLE) PARTITIONED BY (g)
		WITH ('changelog-producer' = 'full-compaction', 'full-compaction.delta-commits' = '2');
	CREATE TABLE plain (k INT PRIMARY KEY, g STRING, n BIGINT, d DECIMAL(6, 2), f DOUBLE) WITH ('bucket' = '2');
	CREATE TABLE dim (k BIGINT PRIMARY KEY, name STRING NOT NULL);
	INSERT INTO dim VALUES (0, 'zero'), (1, 'one'), (2, 'two'), (3, 'three')`

const (
	nameOfK = "CASE k % 6 WHEN 0 THEN 'zero' WHEN 1 THEN 'one' WHEN 2 THEN 'two' WHEN 3 THEN 'three' END"
	asOfNow = "FOR SYSTEM_TIME AS OF PROCTIME()"
	summed  = "WITH ('merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum')"
)

// A sample is a job's query and its sink. once is how to run it once, if not as it is: statements, with
// a scratch stream of an INT and a BIGINT, of which the last gives the rows.
type sample struct{ sink, query, once string }

var samples = []sample{
	{sink: "STREAM (k INT, g STRING, n BIGINT)", query: "SELECT k, upper(g), n * 2 FROM s WHERE n > -20"},
	{sink: "STREAM (g STRING, k INT)", query: "SELECT DISTINCT g, k % 3 FROM s"},
	{sink: "TABLE (one INT PRIMARY KEY, c BIGINT, u BIGINT, m DOUBLE)", query: "SELECT 1, count(*), count(DISTINCT k), median(n) FROM s"},
	{
		sink:  "TABLE (k INT PRIMARY KEY, c BIGINT, n BIGINT, d DECIMAL(16, 2), f DOUBLE, lo STRING, hi BIGINT, u BIGINT, a DECIMAL(10, 6))",
		query: "SELECT k, count(n), sum(n), sum(d), sum(f), min(g), max(n) FILTER (WHERE d > 0), sum(DISTINCT n), avg(d) FROM s GROUP BY k",
	},
	{sink: "TABLE (k INT PRIMARY KEY, n BIGINT)", query: "SELECT k, sum(n) FROM s GROUP BY 1 HAVING sum(n) > 0"},
	{sink: "TABLE (k INT, c BIGINT, PRIMARY KEY (c, k))", query: "SELECT k, count(*) FROM s GROUP BY k"},
	{
		sink:  "STREAM (a TIMESTAMP, b TIMESTAMP, g STRING, c BIGINT, u BIGINT)",
		query: "SELECT window_start, window_end, g, count(*), count(DISTINCT k) FROM TUMBLE(s, ts, INTERVAL '7' SECOND) GROUP BY window_start, window_end, g",
	},
	{
		sink:  "STREAM (b TIMESTAMP, k INT, n BIGINT)",
		query: "SELECT window_end, k, sum(n) FROM TABLE(HOP(TABLE s, DESCRIPTOR(ts), INTERVAL '4' SECONDS, INTERVAL '10' SECONDS)) WHERE k < 20 GROUP BY 1, 2 HAVING count(*) > 1",
	},
	{
		sink:  "TABLE (a TIMESTAMP, k INT, n BIGINT, PRIMARY KEY (a, k))",
		query: "SELECT window_start, k % 5, max(n) FROM HOP(s, ts, INTERVAL '5' SECOND, INTERVAL '15' SECOND, INTERVAL '1' SECOND) GROUP BY window_start, window_end, k % 5",
	},
	{sink: "STREAM (k INT, name STRING)", query: "SELECT s.k, name FROM s LEFT JOIN dim " + asOfNow + " ON dim.k = s.k % 6", once: "SELECT k, " + nameOfK + " FROM s"},
	{
		sink: "TABLE (name STRING PRIMARY KEY, c BIGINT)", query: "SELECT x.name, count(*) FROM s JOIN dim " + asOfNow + " x ON s.k % 6 = x.k AND x.name <> 'two' GROUP BY 1",
		once: "SELECT " + nameOfK + ", count(*) FROM s WHERE k % 6 IN (0, 1, 3) GROUP BY 1",
	},
	{
		sink: "STREAM (k INT, n BIGINT)", query: "SELECT k, n FROM s WHERE k < 9 UNION ALL SELECT -k, k FROM s",
		once: "INSERT INTO scratch SELECT k, n FROM s WHERE k < 9; INSERT INTO scratch SELECT -k, k FROM s; SELECT * FROM scratch",
	},
	{
		sink: "TABLE (k INT PRIMARY KEY, n BIGINT, lo BIGINT)", query: "SELECT k, sum(n), min(n) FROM (SELECT k, n FROM s UNION ALL SELECT k, -k FROM t) GROUP BY k",
		once: "INSERT INTO scratch SELECT k, n FROM s; INSERT INTO scratch SELECT k, -k FROM t; SELECT k, sum(n), min(n) FROM scratch GROUP BY k",
	},
	{
		sink: "TABLE (c BIGINT PRIMARY KEY, keys BIGINT, top INT)", query: "SELECT c, count(*), max(k) FROM (SELECT k, count(*) AS c FROM s GROUP BY k) GROUP BY c",
		once: "INSERT INTO scratch SELECT k, count(*) FROM s GROUP BY k; SELECT n, count(*), max(k) FROM scratch GROUP BY n",
	},
	{
		sink:  "TABLE (g STRING PRIMARY KEY, c BIGINT, n BIGINT, d DECIMAL(16, 2), f DOUBLE, lo BIGINT, hi DECIMAL(6, 2), u BIGINT, b BOOLEAN)",
		query: "SELECT coalesce(g, '-'), count(*), sum(n), sum(d), avg(f), min(n), max(d), count(DISTINCT n % 4), bool_or(n > 40) FROM t GROUP BY 1",
	},
	{sink: "TABLE (one INT PRIMARY KEY, c BIGINT, hi STRING)", query: "SELECT 1, count(*), max(g) FROM t WHERE n > 45"},
	{sink: "TABLE (n BIGINT PRIMARY KEY, c BIGINT, lo INT)", query: "SELECT n % 7, count(*), min(k) FROM moving WHERE n IS NOT NULL GROUP BY 1"},
	{sink: "TABLE (k INT PRIMARY KEY, g STRING, n BIGINT, d DECIMAL(6, 2), f DOUBLE)", query: "SELECT * FROM moving"},
	{sink: "TABLE (k INT PRIMARY KEY, n BIGINT NOT NULL)", query: "SELECT k, n FROM t WHERE n > 0"},
	{sink: "TABLE (k INT PRIMARY KEY, n BIGINT NOT NULL)", query: "SELECT k, n FROM plain WHERE n > 0"},
	{sink: "TABLE (n BIGINT, k INT, PRIMARY KEY (n, k))", query: "SELECT n, k FROM t WHERE n IS NOT NULL"},
	{
		sink: "TABLE (k INT PRIMARY KEY, name STRING)", query: "SELECT t.k, name FROM t JOIN dim " + asOfNow + " ON dim.k = abs(t.n) % 6",
		once: "SELECT k, " + strings.Replace(nameOfK, "k % 6", "abs(n) % 6", 1) + " FROM t WHERE abs(n) % 6 < 4",
	},
	{sink: "TABLE (k INT PRIMARY KEY, n BIGINT) " + summed, query: "SELECT k % 4, n FROM s", once: "SELECT k % 4, sum(n) FROM s GROUP BY 1"},
	{sink: "TABLE (k INT PRIMARY KEY, n BIGINT) " + summed, query: "SELECT 1, k FROM t", once: "SELECT 1, sum(k) FROM t"},
	{sink: "TABLE (k INT PRIMARY KEY, n BIGINT) " + summed, query: "SELECT k % 4, count(*) FROM s GROUP BY k", once: "SELECT k % 4, count(*) FROM s GROUP BY 1"},
}

// churn writes rows whose times are out of order by less than the watermark's delay.
func churn(s *site, random *rand.Rand, round int) {
	values := func() string {
		some := func(format string, v any) string {
			if random.IntN(10) == 0 {
				return "NULL"
			}
			return fmt.Sprintf(format, v)
		}
		return fmt.Sprintf("%d, %s, %s, %s, %s", random.IntN(40), some("'%c'", 'a'+random.IntN(5)), some("%d", random.IntN(100)-50),
			some("%.2f", float64(random.IntN(2000)-1000)/100), some("%.2f", float64(random.IntN(64))/4))
	}
	var events, rows []string
	for range 1 + random.IntN(60) {
		events = append(events, fmt.Sprintf("(TIMESTAMP '1969-12-31 23:59:00' + %d * INTERVAL '1' MILLISECOND, %s)", round*10_000+random.IntN(20_000), values()))
	}
	for range 1 + random.IntN(20) {
		rows = append(rows, "("+values()+")")
	}
	sql := "INSERT INTO s VALUES " + strings.Join(events, ", ")
	for _, table := range []string{"t", "moving", "plain"} {
		sql += fmt.Sprintf("; DELETE FROM %s WHERE k %% 5 = %d; INSERT INTO %[1]s VALUES %[3]s", table, random.IntN(8), strings.Join(rows, ", "))
	}
	s.exec(sql)
}

// Each job is stopped and restarted at random while its rows arrive. One more runs only afterwards, as a backfill.
func TestAFinishedJobEqualsItsQueryRunOnce(t *testing.T) {
	t.Parallel()
	seeds := uint64(3)
	if testing.Short() {
		seeds = 1
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			s, random := start(t, sources), rand.New(rand.NewPCG(seed, 7))
			create := func(name, options string, first, step int) {
				var inserts []string
				for i := first; i < len(samples); i += step {
					kind, definition, _ := strings.Cut(samples[i].sink, " ")
					s.exec(fmt.Sprintf("CREATE %s IF NOT EXISTS %s%d %s", kind, name, i, definition))
					inserts = append(inserts, fmt.Sprintf("INSERT INTO %s%d %s;", name, i, samples[i].query))
				}
				s.exec(fmt.Sprintf("CREATE OR REPLACE JOB %s%d WITH (%s) AS BEGIN %s END", name, first, options, strings.Join(inserts, "\n")))
			}
			const jobs = 3
			churn(s, random, 0)
			for j := range jobs {
				create("live", "'checkpoint.interval' = '30ms', 'watermark.idle-timeout' = '20ms'", j, jobs)
			}
			for round := 1; round < 14; round++ {
				churn(s, random, round)
				switch name := fmt.Sprint("live", random.IntN(jobs)); random.IntN(6) {
				case 0:
					s.restart()
				case 1:
					s.exec("PAUSE JOB " + name + "; RESUME JOB " + name)
				case 2, 3:
					s.settle(name)
				}
			}
			create("backfill", "'until' = 'now', 'checkpoint.interval' = '10ms'", 0, 1)
			for j := range jobs {
				create("live", "'until' = 'now'", j, jobs)
			}
			for _, name := range []string{"live0", "live1", "live2", "backfill0"} {
				if j := s.reach(name, "finished"); j.Late+j.Rejected > 0 {
					t.Fatalf("%+v: %s", j, s.exec("SHOW REJECTS FROM JOB "+name))
				}
			}
			for i, sample := range samples {
				if sample.once == "" {
					sample.once = sample.query
				} else if strings.Contains(sample.once, "scratch") {
					s.exec("DROP STREAM IF EXISTS scratch; CREATE STREAM scratch (k INT, n BIGINT)")
				}
				want := s.values(sample.once)
				for _, name := range []string{"live", "backfill"} {
					if got := s.values(fmt.Sprint("SELECT * FROM ", name, i)); !slices.Equal(got, want) || len(want) == 0 {
						t.Errorf("%s: %s\n got %q\nwant %q", name, sample.query, got, want)
					}
				}
			}
		})
	}
}
