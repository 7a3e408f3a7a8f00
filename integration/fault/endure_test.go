//go:build faults

package fault

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarnstore/tarn/integration"
	"github.com/tarnstore/tarn/rpc/client"
)

var endure = flag.Duration("endure", 0, "keep one cluster under every load, and faults, for this long")

// The checkers need all of their datasets' history, so these are the ones that expire.
const passing = `CREATE DATABASE passing;
	CREATE STREAM passing.s (k INT, padding STRING) WITH ('partitions' = '2', 'retention' = '1m', 'version.retention' = '30s', ` + turnCold + `);
	CREATE TABLE passing.t (k INT PRIMARY KEY, padding STRING) WITH ('bucket' = '2', 'changelog.retention' = '1m', 'version.retention' = '30s', ` + turnCold + `)`

// lethal faults end a process, or may. One node is spared them, so that what it leaks adds up.
var lethal = []string{"kill", "restart", "power-loss", "bit-flip", "truncation", "failed-sync", "full-disk"}

func (l *load) writePassing(name string) script {
	return func(c *client.Client, random *rand.Rand) error {
		producer, err := c.NewProducer(l.rig.Context(), name)
		for ; err == nil && l.writing.Err() == nil; pace(random, 100) {
			var rows []any
			for range 20 {
				rows = append(rows, []any{random.IntN(2000), fmt.Sprintf("%x", random.Perm(200))})
			}
			_, err = producer.WriteSync(l.rig.Context(), rows...)
		}
		return err
	}
}

// churn makes and drops all that can be. A fault may cut any statement off, so each can be repeated.
func (l *load) churn(c *client.Client, random *rand.Rand) error {
	for ; l.writing.Err() == nil; pace(random, 5000) {
		_, _ = c.Exec(l.writing, `ALTER TABLE passing.t DROP BRANCH IF EXISTS b; ALTER STREAM passing.s DROP TAG IF EXISTS g; DROP STREAM IF EXISTS passing.brief;
			CREATE STREAM passing.brief (k INT); INSERT INTO passing.brief VALUES (1); ARCHIVE passing.brief;
			ALTER TABLE passing.t CREATE BRANCH b; ALTER STREAM passing.s CREATE TAG g; SELECT count(*) FROM passing.s; SELECT count(*) FROM passing.t@b`)
	}
	return nil
}

// gauges each come with how far they may rise and still be level, beside a quarter.
var gauges = map[string]struct {
	read  func(*member) float64
	slack float64
}{
	"resident MiB": {func(m *member) float64 { return m.metric("tarn_process_resident_memory_bytes") / (1 << 20) }, 30},
	"goroutines":   {func(m *member) float64 { return m.metric("tarn_go_goroutines") }, 50},
	"open files":   {func(m *member) float64 { return m.metric("tarn_process_open_fds") }, 30},
	"disk MiB":     {func(m *member) float64 { return integration.BytesUnder(m.Dir) / (1 << 20) }, 30},
	"archive MiB": {func(m *member) float64 {
		return integration.BytesUnder(filepath.Join(m.rig.Archive, "passing.db")) / (1 << 20)
	}, 30},
}

func TestOneClusterEnduresEverything(t *testing.T) {
	if *endure == 0 {
		t.Skip("it needs -endure")
	}
	r := startRig(t, "")
	r.Must("sql", passing)
	l := startLoad(r, *firstSeed, turnCold)
	l.startKafka(turnCold)
	r.Must("sql", fmt.Sprintf("ALTER STREAM windows SET (%[1]s); ALTER TABLE grand SET (%[1]s); ALTER STREAM echoes SET (%[1]s); ALTER TABLE eager SET (%[1]s)", turnCold))
	l.write(patient, l.writePassing("passing.s"))
	l.write(patient, l.writePassing("passing.t"))
	l.write(patient, l.churn)

	// A log's time never goes back, so a clock that is an hour ahead would hold off expiry for the whole soak.
	witness, n, samples := r.members[0], &nemesis{rig: r, load: l, skewMax: time.Minute}, map[string][]float64{}
	n.choose = func(fault string) *member {
		if slices.Contains(lethal, fault) {
			return pick(n.random, n.others(witness))
		}
		return pick(n.random, n.members)
	}
	for seed := *firstSeed << 32; l.now() < *endure && !t.Failed(); seed++ {
		s := schedule(seed, 1)[0]
		s.faults = slices.DeleteFunc(s.faults, func(name string) bool { return name == joinOrLeave || name == "power-loss-all" })
		n.run([]step{s})
		time.Sleep(5 * time.Second) // part of the schedule: a spell without faults
		for name, gauge := range gauges {
			samples[name] = append(samples[name], gauge.read(witness))
		}
	}
	t.Logf("%d operations were checked, under %d faults", l.pass().operations(), len(l.Faults))
	for _, name := range slices.Sorted(maps.Keys(gauges)) {
		all, sixths := samples[name], []string{}
		for part := range slices.Chunk(all, cmp.Or((len(all)+5)/6, 1)) {
			sixths = append(sixths, fmt.Sprintf("%.0f", integration.Median(part)))
		}
		t.Logf("%s, by sixths of the run: %s", name, strings.Join(sixths, " "))
		if middle, last := integration.Median(all[len(all)/3:2*len(all)/3+1]), integration.Median(all[2*len(all)/3:]); last > 1.25*middle+gauges[name].slack || last == 0 {
			t.Errorf("%s rose from %.0f to %.0f", name, middle, last)
		}
	}
}
