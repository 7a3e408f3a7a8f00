//go:build faults

package integration

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarnstore/tarn/rpc/client"
)

const workloadSeed = 20260228

var workloadNames = []string{"s", "latest", "sums"}

// workload is the same on every cluster, phase by phase.
type workload struct {
	*archiving
	random *rand.Rand
	starts []time.Time // of each phase
}

func startWorkload(t testing.TB, options string) *workload {
	w := &workload{archiving: startArchiving(t, 1), random: rand.New(rand.NewPCG(workloadSeed, 0))}
	w.sql(`CREATE STREAM s (k INT, n INT, note STRING) WITH ('partitions' = '2', 'key' = 'k', %s);
		CREATE TABLE latest (k INT, n INT, pt STRING, PRIMARY KEY (k, pt)) PARTITIONED BY (pt)
			WITH ('bucket' = '-1', 'dynamic-bucket.target-row-num' = '20', 'sequence.field' = 'n', 'changelog-producer' = 'lookup', %[1]s);
		CREATE TABLE sums (k INT, n BIGINT, PRIMARY KEY (k))
			WITH ('bucket' = '2', 'merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum', 'changelog-producer' = 'input', %[1]s)`, options)
	return w
}

func (w *workload) phase() {
	w.Helper()
	if w.starts = append(w.starts, time.Now()); len(w.starts)%3 == 0 {
		w.sql("ALTER STREAM s ADD COLUMN c%d INT", len(w.starts))
	} else if len(w.starts)%10 == 0 {
		w.sql("ALTER TABLE latest ADD COLUMN c%d INT", len(w.starts))
	}
	values := func(rows int, format string) string {
		var all []string
		for range rows {
			all = append(all, fmt.Sprintf(format, w.random.IntN(60), 100*len(w.starts)+w.random.IntN(300), w.random.IntN(2)))
		}
		return strings.Join(all, ", ")
	}
	w.sql("INSERT INTO s (k, n, note) VALUES %s; INSERT INTO sums VALUES %s", values(20, "(%d, %d, 'note %d')"), values(8, "(%d, %d + %d)"))
	// A row at a time, since a changelog's period is a batch.
	for range 3 {
		w.sql("INSERT INTO latest (k, n, pt) VALUES %s", values(1, "(%d, %d, 'p%d')"))
	}
	w.sql("DELETE FROM latest WHERE k = %d", w.random.IntN(60))
}

func (w *workload) answers() map[string][]string {
	w.Helper()
	answers := map[string][]string{}
	for _, name := range workloadNames {
		answers["read "+name] = sorted(w.Must("read", name))
		answers["log of "+name] = describeRecords(w.records(name))
		for phase := 0; phase < len(w.starts); phase += 4 {
			answers[fmt.Sprint(name, " from phase ", phase)] = describeRecords(w.records(name, client.FromTime(w.starts[phase])))
		}
		for _, query := range []string{"SELECT k, count(*), sum(n) FROM %s GROUP BY k ORDER BY k", "SELECT * FROM %s WHERE n BETWEEN 900 AND 2500 ORDER BY n, k"} {
			answers[fmt.Sprintf(query, name)] = w.sql(query, name)
		}
	}
	at := func(phase int) string { return w.starts[phase].UTC().Format("2006-01-02T15:04:05.000000Z") }
	answers["by offset"] = w.sql("SELECT _partition, _offset, n FROM s WHERE _offset BETWEEN 33 AND 77 ORDER BY _partition, _offset")
	answers["by time"] = w.sql("SELECT _partition, _offset FROM s WHERE _timestamp >= '%s' AND _timestamp < '%s' ORDER BY _partition, _offset", at(3), at(12))
	return answers
}

func (w *workload) expectAnswers(how string, want map[string][]string) {
	w.Helper()
	got := w.answers()
	for _, question := range slices.Sorted(maps.Keys(want)) {
		if w.expectSame(how+", "+question, got[question], want[question]); len(want[question]) == 0 {
			w.Errorf("%s has no rows, and so shows nothing", question)
		}
	}
}

const archiveWorkload = "ARCHIVE s; ARCHIVE latest; ARCHIVE sums"

// archiverSteps are recognised by their requests. Those that a statement does not wait for follow any new version.
var archiverSteps = []struct {
	name     string
	requests []string
	later    bool
}{
	{"a stream's upload", []string{`^PUT .*/s/.*/data-`}, false},
	{"a table's upload", []string{`^PUT .*/sums/.*/data-`}, false},
	{"a table's state", []string{`^PUT .*/state-`}, false},
	{"a manifest", []string{`^PUT .*/manifest/manifest-\d`}, false},
	{"the last list before the commit", []string{`^PUT .*/tarn/manifest-list-`}, false},
	{"the first request after the commit", []string{`^PUT .*/tarn/manifest-list-`, `^GET _tarn/owner-`}, false},
	{"a schema", []string{`^PUT .*/schema/schema-`}, false},
	{"a snapshot", []string{`^PUT .*/snapshot/snapshot-`}, false},
	{"a hint", []string{`^PUT .*/LATEST`}, false},
	{"a stream's merge", []string{`^GET .*/s/.*/data-`, `^PUT .*/s/.*/data-`}, false},
	{"a table's merge", []string{`^GET .*/sums/.*/data-`, `^PUT .*/sums/.*/data-`}, false},
	{"the start of expiry", []string{`^PUT .*/EARLIEST`}, true},
	{"expiry", []string{`^DELETE .*/snapshot-`}, true},
	{"a sweep", []string{`^DELETE .*/(manifest|data)-`}, true},
}

// killAt runs phases until the node has been killed at a step, and starts it again.
func (w *workload) killAt(name string, requests []string, later, landed bool) {
	w.Helper()
	for range 20 {
		w.phase()
		ctx, cancel := context.WithCancel(w.Context())
		sprung := w.s3.trap(func(_ string, perform func()) bool {
			if cancel(); landed {
				perform()
			}
			w.Nodes[0].Kill()
			return false
		}, requests...)
		_, err := w.sdk.Exec(ctx, archiveWorkload)
		// Expiry and sweeps make some of the same requests, so the trap can spring until it is taken away.
		if !later && w.s3.disarm() {
			cancel()
			w.Check(err)
			continue
		}
		w.await(name, sprung)
		w.Nodes[0].Start()
		w.sql("SHOW STREAMS")
		return
	}
	w.Fatalf("the archiver never came to %s", name)
}

func TestOneWorkloadGivesTheSameAnswersHotColdAndWithTheArchiverKilled(t *testing.T) {
	t.Parallel()
	killed := startWorkload(t, onRequest+", "+forgetful)
	for _, step := range archiverSteps {
		for _, landed := range []bool{false, true} {
			killed.killAt(step.name, step.requests, step.later, landed)
		}
	}
	hot, cold := startWorkload(t, "'archive.interval' = '1h'"), startWorkload(t, onRequest)
	for phase := range killed.starts {
		hot.phase()
		if cold.phase(); phase%7 == 0 {
			cold.sql(archiveWorkload)
		}
	}
	want := hot.answers()
	killed.expectAnswers("after the kills", want)
	for how, w := range map[string]*workload{"cold": cold, "cold after the kills": killed} {
		w.sql(archiveWorkload)
		w.awaitCold("s")
		w.expectAnswers(how, want)
		for _, name := range workloadNames {
			query := "SELECT * FROM %s %s ORDER BY n, k"
			w.expectSame(how+", the last version of "+name, w.sql(query, name, "VERSION AS OF "+w.sql("ARCHIVE %s", name)[0]), w.sql(query, name, ""))
		}
	}
	for _, name := range workloadNames {
		killed.awaitOneVersion(name)
	}
	killed.awaitNoGarbage()
	killed.archiving = killed.recovered()
	killed.expectAnswers("recovered", want)
}
