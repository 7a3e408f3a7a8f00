package fault

import (
	"fmt"
	"maps"
	"time"

	"github.com/tarnstore/tarn/rpc/client"
)

const jobSinks = `
	CREATE STREAM copies (writer BIGINT, n BIGINT, key BIGINT) WITH ('partitions' = '2', %[1]s);
	CREATE TABLE sums (key BIGINT PRIMARY KEY, value BIGINT)
		WITH ('merge-engine' = 'aggregation', 'fields.value.aggregate-function' = 'sum',
			'dynamic-bucket.initial-buckets' = '1', 'dynamic-bucket.target-row-num' = '16', %[1]s);
	CREATE TABLE tallies (key BIGINT PRIMARY KEY, value BIGINT) WITH ('bucket' = '1', 'changelog-producer' = 'lookup', %[1]s);
	CREATE STREAM windows (key BIGINT, value BIGINT);
	CREATE TABLE grand (key BIGINT PRIMARY KEY, value BIGINT) WITH ('bucket' = '1');
	CREATE STREAM echoes (writer BIGINT, n BIGINT, key BIGINT);
	CREATE TABLE eager (key BIGINT PRIMARY KEY, value BIGINT) WITH ('bucket' = '1')`

// jobs come in the order in which they feed each other.
var jobs = []struct{ name, guarantee, inserts string }{
	{"first", "exactly-once", `
		INSERT INTO copies SELECT writer, n, key FROM events;
		INSERT INTO sums SELECT key, n FROM events;
		INSERT INTO tallies SELECT key, count(*) FROM events GROUP BY key`},
	{"chained", "exactly-once", `
		INSERT INTO windows SELECT unix_millis(window_end), count(*) FROM TUMBLE(copies, _timestamp, INTERVAL '1' SECOND) GROUP BY window_end;
		INSERT INTO grand SELECT 0, sum(value) FROM tallies`},
	{"eager", "at-least-once", `
		INSERT INTO echoes SELECT writer, n, key FROM events;
		INSERT INTO eager SELECT key, count(*) FROM events GROUP BY key`},
}

// jobHistory is read once the jobs have finished.
type jobHistory struct {
	Copied                         relayHistory
	Echoes                         []relayedRow
	Tallies, Windows, Grand, Eager map[int64]int64
	Late                           int64 // a skewed clock makes rows late
	JobFailure                     string
}

func createJob(i int, options string) string {
	return fmt.Sprintf("CREATE OR REPLACE JOB %s WITH ('guarantee' = '%s', %s) AS BEGIN %s END", jobs[i].name, jobs[i].guarantee, options, jobs[i].inserts)
}

func (l *load) startJobs(archiving string) {
	sql := fmt.Sprintf(jobSinks, archiving)
	for i := range jobs {
		sql += ";" + createJob(i, "'checkpoint.interval' = '300ms'")
	}
	l.rig.Must("sql", sql)
}

// readJobs needs the writers to have ended. A job that does not finish is the checker's to report.
func (l *load) readJobs(c *client.Client) {
	h := &l.jobHistory
	for i := 0; i < len(jobs) && h.JobFailure == ""; i++ {
		l.query(c, createJob(i, "'until' = 'now'"))
		for deadline := time.Now().Add(time.Minute); h.JobFailure == ""; time.Sleep(20 * time.Millisecond) {
			const state, late = 1, 5
			shown := l.query(c, "SHOW JOBS")[i]
			if shown[state] == "finished" {
				h.Late += shown[late].(int64)
				break
			} else if shown[state] == "failed" || time.Now().After(deadline) {
				h.JobFailure = fmt.Sprint(shown)
			}
		}
	}
	events := func(stream string) (rows []relayedRow) {
		for _, v := range l.query(c, "SELECT writer, n, key FROM "+stream) {
			rows = append(rows, relayedRow{event: event{v[0].(int64), v[1].(int64), v[2].(int64)}})
		}
		return rows
	}
	h.Copied, h.Echoes = relayHistory{events("copies"), l.readTable(c, "sums")}, events("echoes")
	h.Tallies, h.Windows, h.Grand, h.Eager = l.readTable(c, "tallies"), l.readTable(c, "windows"), l.readTable(c, "grand"), l.readTable(c, "eager")
}

func checkJobs(h *history) error {
	if h.JobFailure != "" {
		return fmt.Errorf("a job did not finish: %s", h.JobFailure)
	} else if err := h.Copied.checkRelay(h.Log); err != nil {
		return err
	}
	counts, echoed, windowed := map[int64]int64{}, map[event]bool{}, h.Late
	for _, row := range h.Echoes {
		echoed[row.event] = true
	}
	for _, row := range h.Log {
		if counts[row.Key]++; !echoed[row.event] {
			return fmt.Errorf("at least once has lost %+v", row)
		}
	}
	for _, count := range h.Windows {
		windowed += count
	}
	switch rows := int64(len(h.Log)); {
	case !maps.Equal(h.Tallies, counts) || !maps.Equal(h.Eager, counts):
		return fmt.Errorf("the counts are %v, and at least once %v, and the log gives %v", h.Tallies, h.Eager, counts)
	case windowed != rows:
		return fmt.Errorf("the windows and the %d late rows come to %d of %d", h.Late, windowed, rows)
	case h.Grand[0] != rows:
		return fmt.Errorf("the chained sum is %d of %d", h.Grand[0], rows)
	}
	return nil
}
