package job_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tarnstore/tarn/rpc/client"
)

const quick = "'checkpoint.interval' = '10ms'"

type checkpointRow struct {
	Checkpoint, Bytes int
	Status, Error     string
}

// double fills a stream of numbers from 0 up to a power of two.
func double(s *site, stream string, bits int) {
	s.exec("INSERT INTO " + stream + " VALUES (0)")
	for bit := range bits {
		s.exec(fmt.Sprintf("INSERT INTO %s SELECT n + %d FROM %[1]s", stream, 1<<bit))
	}
}

func TestExactlyOnceShowsRowsAtACheckpointAndAtLeastOnceBeforeIt(t *testing.T) {
	s := start(t, `CREATE STREAM s (n INT); CREATE STREAM exact (n INT); CREATE STREAM eager (n INT); CREATE TABLE total (k INT PRIMARY KEY, n BIGINT);
		CREATE JOB exact WITH ('checkpoint.interval' = '1h') AS INSERT INTO exact SELECT * FROM s;
		CREATE JOB eager WITH ('checkpoint.interval' = '1h', 'guarantee' = 'at-least-once') AS
			BEGIN INSERT INTO eager SELECT * FROM s; INSERT INTO total SELECT 0, sum(n) FROM s; END;
		INSERT INTO s VALUES (1), (2)`)
	s.await("SELECT * FROM eager", "1", "2")
	s.await("SELECT n FROM total", "3")
	s.until("the rows have reached the sink", func() bool { return decode[struct{ Rows int }](s, "EXPLAIN JOB exact")[0].Rows == 2 })
	s.expect("SELECT * FROM exact")

	s.restart()
	s.await("SELECT * FROM eager", "1", "1", "2", "2")
	s.until("the rows have reached the sink again", func() bool { return decode[struct{ Rows int }](s, "EXPLAIN JOB exact")[0].Rows == 2 })
	s.exec("PAUSE JOB exact")
	s.expect("SELECT * FROM exact", "1", "2")
	s.expect("SELECT n FROM total", "3")
	if got := decode[checkpointRow](s, "SHOW CHECKPOINTS FROM exact"); len(got) != 2 || got[0].Status != "failed" || got[1].Status != "completed" || got[1].Checkpoint != 2 {
		t.Errorf("%+v", got)
	}
}

const windowed = `CREATE STREAM s (ts TIMESTAMP, k STRING, WATERMARK FOR ts AS ts - INTERVAL '1' SECOND) WITH ('partitions' = '2', 'key' = 'k');
	CREATE STREAM closed (minute INT, n BIGINT);
	CREATE JOB j WITH (` + quick + `, 'watermark.idle-timeout' = '%s') AS
	INSERT INTO closed SELECT minute(window_start), count(*) FROM TUMBLE(s, ts, INTERVAL '1' MINUTE) GROUP BY window_start`

// at writes a row to one of the two partitions.
func (s *site) at(partition int, clock string) {
	s.Helper()
	key := []string{"a", "d"}[partition]
	s.expect(fmt.Sprintf("INSERT INTO s VALUES ('2026-01-01 00:%s', '%s'); SELECT DISTINCT _partition FROM s WHERE k = '%[2]s'", clock, key), fmt.Sprint(partition))
}

func TestAPartitionThatIsBehindMakesNoRowLate(t *testing.T) {
	s := start(t, fmt.Sprintf(windowed, "1h"))
	s.at(0, "00:10")
	s.at(0, "09:00")
	s.settle("j")
	s.restart()
	s.at(1, "00:20")
	s.at(1, "01:00.9")
	s.settle("j")
	s.expect("SELECT * FROM closed")
	s.at(1, "01:01")
	s.settle("j")
	s.expect("SELECT * FROM closed", "0 2")

	s.restart()
	s.at(0, "00:59")
	if j := s.settle("j"); j.Late != 1 || j.Rejected != 0 {
		t.Errorf("%+v", j)
	}
	if late := s.exec("SHOW REJECTS FROM j"); len(late) != 1 || !strings.Contains(late[0], "late: the window that ends at 2026-01-01T00:01:00Z") || !strings.Contains(late[0], "00:00:59") {
		t.Error(late)
	}
	s.expect("SELECT * FROM closed", "0 2")
}

func TestAnIdlePartitionStallsNothingAndIsHeededWhenItResumes(t *testing.T) {
	s := start(t, fmt.Sprintf(windowed, "20ms"))
	s.at(0, "00:10")
	s.at(0, "01:30")
	s.await("SELECT * FROM closed", "0 1")
	s.at(1, "01:40")
	s.at(1, "02:30")
	s.await("SELECT * FROM closed", "0 1", "1 2")
	if j := s.settle("j"); j.Late != 0 {
		t.Errorf("%+v", j)
	}
}

// The first partition's rows take far longer to get through than the idle timeout, and hold up their reader.
func TestAPartitionUnderBackpressureIsNotIdle(t *testing.T) {
	s := start(t, `CREATE STREAM numbers (n INT); CREATE STREAM s (ts TIMESTAMP, k STRING, WATERMARK FOR ts AS ts) WITH ('partitions' = '2', 'key' = 'k');
		CREATE STREAM closed (ts TIMESTAMP, n BIGINT)`)
	double(s, "numbers", 13)
	s.at(1, "59:00")
	for minute := range 8 {
		s.exec(fmt.Sprintf("INSERT INTO s SELECT TIMESTAMP '2026-01-01 00:0%d:00' + n * INTERVAL '1' MILLISECOND, 'a' FROM numbers", minute))
	}
	s.exec(`CREATE JOB j WITH (` + quick + `, 'watermark.idle-timeout' = '10ms') AS INSERT INTO closed
		SELECT window_end, count(*) FROM HOP(s, ts, INTERVAL '1' SECOND, INTERVAL '20' SECOND) GROUP BY window_end`)
	s.await("SELECT sum(n) FROM closed", fmt.Sprint(8*20<<13))
	if j := s.settle("j"); j.Late != 0 {
		t.Errorf("%+v", j)
	}
}

func TestCheckpointsHoldOnlyWhatChanged(t *testing.T) {
	s := start(t, "CREATE STREAM s (n INT); CREATE TABLE t (n INT PRIMARY KEY, c BIGINT)")
	double(s, "s", 14)
	step := func() int {
		s.until("all rows are read", func() bool { return *s.job("j").Lag == 0 || s.rowsRead("j") > 0 })
		s.exec("PAUSE JOB j")
		all := decode[checkpointRow](s, "SHOW CHECKPOINTS FROM j")
		return all[len(all)-1].Bytes
	}
	s.exec("CREATE JOB j WITH ('until' = 'now') AS INSERT INTO t SELECT n, count(*) FROM s GROUP BY n")
	s.reach("j", "finished")
	whole := decode[checkpointRow](s, "SHOW CHECKPOINTS FROM j")[0].Bytes
	s.exec("INSERT INTO s VALUES (7); CREATE OR REPLACE JOB j WITH ('checkpoint.interval' = '1h') AS INSERT INTO t SELECT n, count(*) FROM s GROUP BY n")
	if one := step(); one*100 > whole {
		t.Errorf("one changed group took %d bytes, and all of them %d", one, whole)
	}
	s.expect("SELECT * FROM t WHERE c > 1", "7 2")
}

func TestATableIsReadThroughRestartsWhileItChanges(t *testing.T) {
	s := start(t, `CREATE STREAM numbers (n INT); CREATE TABLE sums (g INT PRIMARY KEY, n BIGINT, c BIGINT);
		CREATE TABLE t (k INT PRIMARY KEY, n INT, pad STRING) WITH ('changelog-producer' = 'lookup', 'bucket' = '1')`)
	double(s, "numbers", 11)
	// Its rows fill many responses, and the filter makes them slow.
	const query = "SELECT k % 3, sum(n), count(*) FROM t WHERE md5(repeat(pad, 20)) <> '' GROUP BY 1"
	s.exec("INSERT INTO t SELECT n, 1, repeat('x', 4000) FROM numbers; CREATE JOB j WITH (" + quick + ") AS INSERT INTO sums " + query)
	partial := false
	for round := range 4 {
		s.until("it has read on", func() bool { return *s.job("j").Lag == 0 || s.rowsRead("j") > 0 })
		s.exec("PAUSE JOB j")
		partial = partial || slices.Equal(s.values("SELECT sum(c) < 1500 FROM sums"), []string{"true"})
		s.exec(fmt.Sprintf("UPDATE t SET n = n + 1 WHERE k %% 50 = 0; DELETE FROM t WHERE k %% 97 = %d; RESUME JOB j", round))
	}
	s.settle("j")
	s.expect("SELECT * FROM sums", s.values(query)...)
	t.Log("paused among the current rows:", partial)
}

func TestABadRowFailsTheJobOrIsSetAside(t *testing.T) {
	const body = ") AS INSERT INTO small SELECT 100 DIV n FROM s"
	s := start(t, "CREATE STREAM s (n INT); CREATE STREAM small (n TINYINT); INSERT INTO s VALUES (1), (0), (2); CREATE JOB j WITH ("+quick+body)
	if j := s.reach("j", "failed"); !strings.Contains(j.Error, `division by zero (at offset 1 of s, partition 0), for the row {"n":0}`) {
		t.Error(j.Error)
	}
	status, err := s.client.Status(t.Context())
	if s.check(err); !slices.Contains(status.Warnings, "job j has failed; SHOW JOBS says why") {
		t.Error(status.Warnings)
	}
	s.exec("PAUSE JOB j")
	s.restart()
	s.reach("j", "failed")
	s.exec("RESUME JOB j")
	s.reach("j", "failed")
	s.expect("SELECT * FROM small")

	s.exec("CREATE OR REPLACE JOB j WITH ('on-error' = 'skip', " + quick + body)
	if j := s.settle("j"); j.Rejected != 1 || j.Error != "" {
		t.Errorf("%+v", j)
	}
	s.expect("SELECT * FROM small", "100", "50")
	if got := decode[struct{ Reason, Row string }](s, "SHOW REJECTS FROM j"); len(got) != 1 || got[0].Row != `{"n":0}` {
		t.Error(got)
	}
}

func TestARowThatATableRefusesNeverVanishes(t *testing.T) {
	t.Parallel()
	for _, guarantee := range []string{"exactly-once", "at-least-once"} {
		t.Run(guarantee, func(t *testing.T) {
			create := "CREATE OR REPLACE JOB j WITH ('on-error' = '%s', 'guarantee' = '" + guarantee + "', " + quick + ") AS INSERT INTO t SELECT * FROM s;"
			s := start(t, `CREATE STREAM s (k INT, n TINYINT); INSERT INTO s VALUES (1, 100), (1, 99), (1, 1), (2, 5);
				CREATE TABLE t (k INT PRIMARY KEY, n TINYINT) WITH ('merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum');`+fmt.Sprintf(create, "fail"))
			if j := s.reach("j", "failed"); !strings.Contains(j.Error, "table t refuses") || !strings.Contains(j.Error, `"n":99`) {
				t.Error(j.Error)
			}
			s.exec(fmt.Sprintf(create, "skip") + "INSERT INTO s VALUES (2, 127), (2, 1)")
			if j := s.settle("j"); j.Rejected != 2 {
				t.Errorf("%+v", j)
			}
			s.expect("SELECT * FROM t", "1 101", "2 6")
			if ofJob, ofTable := s.exec("SHOW REJECTS FROM j"), s.exec("SHOW REJECTS FROM t"); len(ofJob) != 2 || len(ofTable) != 2 {
				t.Error(ofJob, ofTable)
			}
		})
	}
}

func TestFromAndUntilGoByArrival(t *testing.T) {
	s := start(t, "CREATE STREAM s (n INT); CREATE STREAM out (job STRING, n INT); INSERT INTO s VALUES (1); INSERT INTO s VALUES (2); INSERT INTO s VALUES (3)")
	times := s.values("SELECT CAST(_timestamp AS STRING) FROM s")
	create := func(name, options string) {
		s.exec(fmt.Sprintf("CREATE JOB %s WITH (%s, %s) AS INSERT INTO out SELECT '%[1]s', n FROM s", name, quick, options))
	}
	create("between", fmt.Sprintf("'from' = '%s', 'until' = '%s'", times[1], times[2]))
	create("latest", "'from' = 'latest'")
	create("now", "'until' = 'now'")
	create("soon", fmt.Sprintf("'from' = '%s', 'until' = '%s'", times[2], time.Now().Add(time.Second).UTC().Format("2006-01-02 15:04:05.000")))
	s.exec("INSERT INTO s VALUES (4)")
	for _, name := range []string{"between", "now", "soon"} {
		s.reach(name, "finished")
	}
	inTime := s.values("SELECT 'soon', n FROM s WHERE n >= 3 AND _timestamp < '" + strings.Split(s.values("SHOW CREATE JOB soon")[0], "'")[11] + "'")
	s.exec("INSERT INTO s VALUES (5)")
	s.settle("latest")
	s.expect("SELECT * FROM out", append([]string{"between 2", "latest 4", "latest 5", "now 1", "now 2", "now 3"}, inTime...)...)
}

func TestAJobFollowsNewPartitionsAndKeepsItsColumns(t *testing.T) {
	s := start(t, `CREATE STREAM s (n INT); CREATE TABLE t (k INT PRIMARY KEY, n BIGINT); ALTER STREAM s CREATE BRANCH dev; ALTER TABLE t CREATE BRANCH dev;
		CREATE JOB j WITH (`+quick+`) AS INSERT INTO t@dev SELECT 0, sum(n) FROM s@dev;
		ALTER STREAM s@dev SET ('partitions' = '5'); ALTER STREAM s@dev RENAME COLUMN n TO m; ALTER STREAM s@dev ADD COLUMN n STRING; ALTER TABLE t@dev ADD COLUMN x INT FIRST`)
	write := func() {
		p, err := s.client.NewProducer(t.Context(), "s@dev")
		s.check(err)
		for range 1000 {
			s.check(p.Write(t.Context(), []any{1, "x"}, nil))
		}
		s.check(p.Close(t.Context()))
	}
	write()
	s.settle("j")
	s.restart()
	write()
	s.exec("CREATE OR REPLACE JOB j WITH (" + quick + ") AS INSERT INTO t@dev SELECT 1, 0, sum(m) FROM s@dev")
	write()
	s.settle("j")
	s.expect("SELECT * FROM t@dev", "1 0 3000")
	s.expect("SELECT * FROM t")
}

func TestSeveralJobsWidenOneTable(t *testing.T) {
	s := start(t, `CREATE STREAM names (id INT, name STRING); CREATE STREAM orders (id INT, amount INT);
		CREATE TABLE wide (id INT PRIMARY KEY, name STRING, spent BIGINT, seen TIMESTAMP_LTZ(3)) WITH ('merge-engine' = 'partial-update');
		CREATE JOB a WITH (`+quick+`) AS INSERT INTO wide (id, name, seen) SELECT *, now() FROM names;
		CREATE JOB b WITH (`+quick+`) AS INSERT INTO wide (spent, id) SELECT sum(amount), id FROM orders GROUP BY id;
		INSERT INTO orders VALUES (1, 5), (2, 1); INSERT INTO names VALUES (1, 'ann'); INSERT INTO orders VALUES (1, 6)`)
	s.await("SELECT id, name, spent FROM wide", "1 ann 11", "2 <nil> 1")
	s.expect("SELECT seen + INTERVAL '1' MILLISECOND > '"+s.values("SELECT CAST(_timestamp AS STRING) FROM names")[0]+"' FROM wide WHERE id = 1", "true")
}

func TestAnUpdateReachesASinkWithoutADeleteInBetween(t *testing.T) {
	s := start(t, `CREATE TABLE t (k INT PRIMARY KEY, n INT) WITH ('changelog-producer' = 'lookup');
		CREATE TABLE copy (k INT PRIMARY KEY, n INT) WITH ('changelog-producer' = 'input'); INSERT INTO t VALUES (1, 1);
		CREATE JOB j WITH (`+quick+`) AS INSERT INTO copy SELECT * FROM t WHERE n > 0`)
	s.settle("j")
	s.exec("UPDATE t SET n = 2; UPDATE t SET n = 0; UPDATE t SET n = -1; UPDATE t SET n = 3")
	s.settle("j")
	sub, err := s.client.Subscribe(t.Context(), "copy", client.UntilEnd())
	s.check(err)
	var got []string
	for r, err := range sub.All(t.Context()) {
		s.check(err)
		got = append(got, fmt.Sprint(r.Op, r.Values()[1]))
	}
	if want := []string{"+I 1", "+U 2", "-D 0", "-D -1", "+U 3"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRowsThatExpiredUnreadFailTheJobOrAreNoted(t *testing.T) {
	const body = ") AS INSERT INTO out SELECT * FROM s"
	s := start(t, `CREATE STREAM s (n INT) WITH ('archive.interval' = '100ms', 'retention' = '1ms'); CREATE STREAM out (n INT); CREATE JOB j WITH (`+quick+body)
	s.exec("PAUSE JOB j; INSERT INTO s VALUES (1), (2)")
	s.await("ARCHIVE s; SELECT count(*) FROM s", "0")
	s.exec("RESUME JOB j")
	if j := s.reach("j", "failed"); !strings.Contains(j.Error, "'retention'") || !strings.Contains(j.Error, "'skip'") {
		t.Error(j.Error)
	}
	s.exec("CREATE OR REPLACE JOB j WITH ('on-error' = 'skip', " + quick + body)
	s.until("the loss is noted", func() bool { return strings.Contains(fmt.Sprint(s.exec("SHOW REJECTS FROM j")), "offsets 0 to 1 of s") })
}

// The stream's part of the checkpoint is released at once, and the table's takes a while.
func TestADecidedCheckpointIsFinishedExactlyOnceAfterACrash(t *testing.T) {
	s := start(t, `CREATE STREAM s (n INT); CREATE STREAM first (n INT);
		CREATE TABLE sums (k INT PRIMARY KEY, n BIGINT, pad STRING) WITH ('bucket' = '3', 'merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum')`)
	double(s, "s", 15)
	sub, err := s.client.Subscribe(t.Context(), "first")
	s.check(err)
	s.exec(`CREATE JOB j WITH ('until' = 'now') AS BEGIN
		INSERT INTO first SELECT n FROM s WHERE n = 0; INSERT INTO sums SELECT n % 2, 1, repeat('x', 500) FROM s; END`)
	_, err = sub.Next(t.Context())
	s.check(err)
	s.restart()
	s.restart()
	s.reach("j", "finished")
	s.expect("SELECT k, n FROM sums", "0 16384", "1 16384")
	s.expect("SELECT * FROM first", "0")
}

func TestTheRowsOfOneBatchNeverMakeEachOtherLate(t *testing.T) {
	s := start(t, `CREATE STREAM numbers (n INT); CREATE STREAM s (ts TIMESTAMP, WATERMARK FOR ts AS ts); CREATE STREAM closed (n BIGINT);
		CREATE JOB j WITH (`+quick+`) AS INSERT INTO closed SELECT count(*) FROM HOP(s, ts, INTERVAL '10' SECOND, INTERVAL '1' MINUTE) GROUP BY window_end`)
	double(s, "numbers", 14)
	s.exec("INSERT INTO s SELECT TIMESTAMP '2026-01-01' + n % 60 * INTERVAL '1' MINUTE FROM numbers; INSERT INTO s VALUES ('2026-01-02')")
	if j := s.settle("j"); j.Late != 0 {
		t.Errorf("%+v", j)
	}
	s.expect("SELECT sum(n) FROM closed", fmt.Sprint(6<<14))
}

func TestManyWindowsForEachRowBringCheckpointsForward(t *testing.T) {
	s := start(t, "CREATE STREAM s (n INT); CREATE STREAM out (n BIGINT)")
	double(s, "s", 8)
	s.exec(`CREATE JOB j WITH ('checkpoint.interval' = '1h') AS INSERT INTO out
		SELECT count(*) FROM HOP(s, _timestamp, INTERVAL '1' HOUR, INTERVAL '100' DAY) GROUP BY window_end, n`)
	s.until("a checkpoint has come", func() bool {
		return slices.ContainsFunc(decode[checkpointRow](s, "SHOW CHECKPOINTS FROM j"), func(c checkpointRow) bool { return c.Status == "completed" })
	})
	// All 256 rows come in one response.
	if first := decode[checkpointRow](s, "SHOW CHECKPOINTS FROM j")[0]; first.Bytes > 256*2400*20 {
		t.Errorf("the first checkpoint took %d bytes", first.Bytes)
	}
}

func TestAReplacementLeavesNoRowThatTheOldStatementWrote(t *testing.T) {
	create := "CREATE OR REPLACE JOB j WITH (" + quick + ") AS BEGIN INSERT INTO counts SELECT n, count(*) FROM s GROUP BY n HAVING count(*) > %d; %s END;"
	const copying = "INSERT INTO copied SELECT * FROM other"
	s := start(t, `CREATE STREAM s (n INT); CREATE STREAM other (n INT); CREATE STREAM copied (n INT); CREATE TABLE counts (n INT PRIMARY KEY, c BIGINT);
		INSERT INTO s VALUES (1), (1); INSERT INTO other VALUES (7);`+fmt.Sprintf(create, 1, copying))
	s.settle("j")
	s.expect("SELECT * FROM counts", "1 2")
	s.exec(fmt.Sprintf(create, 5, "") + "INSERT INTO s VALUES (1)")
	s.settle("j")
	s.expect("SELECT * FROM counts")
	s.exec(fmt.Sprintf(create, 5, copying) + "INSERT INTO other VALUES (8)")
	s.settle("j")
	s.expect("SELECT * FROM copied", "7", "8")
}

func TestAChangelogCanGainBeforeImagesUnderAJobThatLags(t *testing.T) {
	s := start(t, `CREATE TABLE t (k INT PRIMARY KEY, n INT); CREATE TABLE copy (k INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1), (2, 1);
		CREATE JOB j WITH (`+quick+`) AS INSERT INTO copy SELECT * FROM t WHERE n > 0`)
	s.settle("j")
	s.exec("PAUSE JOB j; INSERT INTO t VALUES (1, 0); ALTER TABLE t SET ('changelog-producer' = 'lookup'); INSERT INTO t VALUES (2, 2); RESUME JOB j")
	s.settle("j")
	s.expect("SELECT * FROM copy", "2 2")
}

func TestABackfillIntoATableCanGoOnInItsLastWindow(t *testing.T) {
	const create = `INSERT INTO s VALUES ('2026-01-01 08:30:00');
		CREATE OR REPLACE JOB j WITH ('until' = 'now') AS INSERT INTO t SELECT window_end, count(*) FROM TUMBLE(s, ts, INTERVAL '1' HOUR) GROUP BY 1`
	s := start(t, "CREATE STREAM s (ts TIMESTAMP); CREATE TABLE t (ts TIMESTAMP PRIMARY KEY, n BIGINT);"+create)
	s.reach("j", "finished")
	s.exec(create)
	s.reach("j", "finished")
	s.expect("SELECT n FROM t", "2")
}

func TestAFirstRowTableDeduplicatesIntoAStreamWithinOneJob(t *testing.T) {
	s := start(t, `CREATE STREAM s (n INT); CREATE STREAM once (n INT); CREATE TABLE seen (n INT PRIMARY KEY) WITH ('merge-engine' = 'first-row', 'changelog-producer' = 'lookup');
		CREATE JOB j WITH (`+quick+`) AS BEGIN INSERT INTO seen SELECT * FROM s; INSERT INTO once SELECT * FROM seen; END; INSERT INTO s VALUES (1), (1)`)
	s.await("SELECT * FROM once", "1")
	s.exec("INSERT INTO s VALUES (1), (2)")
	s.await("SELECT * FROM once", "1", "2")
}

func TestAWindowOverAUnionWaitsForEachStream(t *testing.T) {
	s := start(t, `CREATE STREAM a (ts TIMESTAMP, WATERMARK FOR ts AS ts); CREATE STREAM b (n INT, at TIMESTAMP(3), WATERMARK FOR at AS at); CREATE STREAM closed (n BIGINT);
		CREATE JOB j WITH (`+quick+`, 'watermark.idle-timeout' = '1h') AS INSERT INTO closed SELECT count(*) FROM (
			SELECT window_end FROM TUMBLE(a, ts, INTERVAL '1' DAY) UNION ALL
			SELECT window_end FROM TABLE(TUMBLE(DATA => TABLE b, TIMECOL => DESCRIPTOR(at), SIZE => INTERVAL '1' DAY))) GROUP BY window_end;
		INSERT INTO a VALUES ('2026-01-01'), ('2026-01-09')`)
	s.settle("j")
	s.restart()
	s.expect("INSERT INTO b VALUES (1, '2026-01-01 12:00:00'); SELECT * FROM closed")
	s.exec("INSERT INTO b VALUES (1, '2026-01-02')")
	s.settle("j")
	s.expect("SELECT * FROM closed", "2")
}

func TestASumOfDoublesRecoversOnceItsInfinitiesAreTakenBack(t *testing.T) {
	s := start(t, `CREATE TABLE t (k INT PRIMARY KEY, f DOUBLE) WITH ('changelog-producer' = 'lookup'); CREATE TABLE total (k INT PRIMARY KEY, f DOUBLE, hi DOUBLE);
		CREATE JOB j WITH (`+quick+`) AS INSERT INTO total SELECT 0, sum(f), max(f) FROM t;
		INSERT INTO t VALUES (1, 1.5), (2, 'Infinity'), (3, '-Infinity'), (4, 'NaN'), (5, 1e30)`)
	for k, want := range []string{"NaN NaN", "NaN NaN", "NaN NaN", "1e+30 1e+30", "1.5 1.5"} {
		s.exec(fmt.Sprint("DELETE FROM t WHERE k > 1 AND k = ", k+1))
		s.settle("j")
		s.restart()
		s.expect("SELECT f, hi FROM total", want)
	}
}

func TestJobsThatAreCreatedAtOnceMakeNoLoop(t *testing.T) {
	s := start(t, "CREATE STREAM a (n INT); CREATE STREAM b (n INT)")
	for range 3 {
		var creates sync.WaitGroup
		var errs [2]error
		for i, sql := range []string{"CREATE JOB forth AS INSERT INTO b SELECT n FROM a", "CREATE JOB back AS INSERT INTO a SELECT n FROM b"} {
			creates.Go(func() { _, errs[i] = s.client.Exec(t.Context(), sql) })
		}
		creates.Wait()
		if strings.Count(fmt.Sprint(errs), "without end") != 1 {
			t.Fatalf("want one of the two refused, got %v", errs)
		}
		s.exec("DROP JOB IF EXISTS forth; DROP JOB IF EXISTS back")
	}
}
