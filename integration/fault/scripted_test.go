//go:build faults

package fault

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarnstore/tarn/log/outside"
	"github.com/tarnstore/tarn/rpc/client"
)

// stayHot leaves the nodes' logs as the only copies.
const stayHot = `'archive.interval' = '1h'`

func begin(t *testing.T) *nemesis {
	t.Helper()
	r := startRig(t, "")
	return &nemesis{rig: r, load: startLoad(r, 1, stayHot)}
}

// losePower strikes with writes on their way to every disk.
func (n *nemesis) losePower() {
	n.load.awaitProgress()
	for _, m := range n.members {
		m.order(func(o *outside.Orders) { o.StallSyncs = true })
	}
	for _, m := range n.members {
		m.awaitLog("fault: stalling a sync")
	}
	n.cutPower(uint64(n.load.now()), n.members...)
	n.mend()
}

func (m *member) awaitLog(text string) {
	m.rig.Helper()
	m.rig.Until("the log says "+text, func() bool { return strings.Contains(m.Log(), text) })
}

func (n *nemesis) awaitProblem(text string) {
	n.Helper()
	n.Until("the status says "+text, func() bool {
		status := n.Status()
		return slices.ContainsFunc(append(status.Problems, status.Warnings...), func(p string) bool { return strings.Contains(p, text) })
	})
}

func (n *nemesis) wantNoDamage() {
	n.Helper()
	for _, m := range n.members {
		if strings.Contains(m.Log(), "damaged") {
			n.Errorf("%s found damage", m.Address)
		}
	}
}

func TestPowerLossKeepsAcknowledgedWrites(t *testing.T) {
	t.Parallel()
	n := begin(t)
	n.losePower()
	n.heal()
	n.cutPower(1, n.members...)
	n.heal()
	n.load.pass()
	if n.wantNoDamage(); n.dropped() == 0 {
		t.Error("the power cuts dropped nothing")
	}
}

func TestFlippedBitIsNeverServed(t *testing.T) {
	t.Parallel()
	n := begin(t)
	victim, behind, ahead := n.members[0], n.members[1], n.members[2]
	// Only the victim can win the elections that follow.
	behind.kill()
	behind.leaves = true
	n.load.awaitProgress()
	n.load.awaitProgress()
	segments, err := filepath.Glob(filepath.Join(victim.Dir, "shards", "*", "log", "*.seg"))
	n.Check(err)
	flipped := map[string]bool{}
	for _, path := range segments {
		if data, _ := os.ReadFile(path); strings.Contains(string(data), "xxxxxxxx") && !flipped[filepath.Dir(path)] {
			_, err := harmFile(path, 0.7, flipBit)
			n.Check(err)
			flipped[filepath.Dir(path)] = true
		}
	}
	if len(flipped) != partitions {
		t.Fatalf("found %d partitions of the stream among %v", len(flipped), segments)
	}
	ahead.kill()
	behind.leaves = false
	behind.start()
	// A reader from the start has the victim read what was flipped.
	n.Begin("read", events)
	victim.awaitLog("damaged")
	n.heal()
	n.load.pass()
	if rebuilt := victim.metric("tarn_replicas_rebuilt_total"); rebuilt != partitions {
		t.Errorf("%v replicas were rebuilt", rebuilt)
	}
}

// What the failed sync covered reads back well until the power fails, so a node that trusted it
// would then have a hole.
func TestFailedSyncIsNeverTrusted(t *testing.T) {
	t.Parallel()
	n := begin(t)
	for i, m := range n.members[:3] {
		m.order(func(o *outside.Orders) { o.FailSyncs, o.FailSyncsLike = 1, []string{".seg", ".seg", "journal"}[i] })
		m.awaitLog("input/output error")
	}
	n.members[0].kill() // the other reopens its replica by itself
	n.heal()
	n.WaitHealthy()
	n.load.awaitProgress()
	n.cutPower(1, n.members...)
	n.heal()
	n.load.pass()
	n.wantNoDamage()
}

func TestFullDiskRefusesAndRecovers(t *testing.T) {
	t.Parallel()
	n := begin(t)
	full := n.memberOf(n.Leader(events, 0))
	full.order(func(o *outside.Orders) { o.Free = new(uint64(100 << 20)) })
	n.awaitProblem("disk")
	producer, err := n.Connect(client.WithTimeout(2*time.Second)).NewProducer(t.Context(), registers)
	n.Check(err)
	_, err = producer.WriteSync(t.Context(), []any{int64(0), int64(-1)})
	if !errors.Is(err, client.ErrUnavailable) || !strings.Contains(fmt.Sprint(err), "disk space") || outcomeOf(err) != refused {
		t.Errorf("a write got %v", err)
	}
	// The reserve is enough for a restart.
	full.stop()
	full.start()
	n.heal()

	// Another program takes the reserve too.
	full.mayExit = true
	full.order(func(o *outside.Orders) { o.Free = new(uint64(0)) })
	full.awaitLog("no space left on device")
	// Its copy of the catalog cannot follow, so it sends clients to the others.
	n.Must("sql", "--server", n.others(full)[0].Address, "CREATE STREAM later (n INT)")
	full.awaitLog(`msg="a replica stopped" shard=1 `)
	if out := n.Run("", "sql", "--server", full.Address, "--timeout", "2s", "SHOW STREAMS"); !strings.Contains(out.Out, "later") && !strings.Contains(out.Err, "no space left") {
		t.Errorf("a statement through the full node got %+v", out)
	}
	n.heal()
	n.load.pass()
	n.wantNoDamage()
}

func TestStalledDiskGivesUpLeadership(t *testing.T) {
	t.Parallel()
	n := begin(t)
	stalled := n.memberOf(n.Leader(events, 0))
	stalled.order(func(o *outside.Orders) { o.StallSyncs = true })
	stalled.awaitLog("fault: stalling a sync")
	n.load.awaitProgress()
	n.awaitProblem("disk")
	if leads, gauge := stalled.metric("tarn_replicas_leading"), stalled.metric("tarn_disk_stalled"); leads != 0 || gauge != 1 {
		t.Errorf("the stalled node leads %v shards, and its gauge is %v", leads, gauge)
	}
	n.heal()
	n.load.pass()
}

// One clock is past the week for which a producer is remembered, and one as far behind.
func TestSkewedClocksKeepReplicasEqual(t *testing.T) {
	t.Parallel()
	const skew = 7*24*time.Hour + time.Second
	n := begin(t)
	n.Must("sql", "CREATE TABLE idle (key BIGINT PRIMARY KEY, value BIGINT) WITH ('bucket' = '1', 'merge-engine' = 'aggregation', 'fields.value.aggregate-function' = 'sum')")
	c := n.Connect()
	idle, err := c.NewProducer(t.Context(), "idle")
	n.Check(err)
	add := func() {
		_, err := idle.WriteSync(t.Context(), []any{int64(0), int64(1)})
		n.Check(err)
	}
	add()
	ahead := n.memberOf(n.BucketLeader("idle", 0))
	behind := n.others(ahead)[0]
	ahead.order(func(o *outside.Orders) { o.Skew = skew })
	behind.order(func(o *outside.Orders) { o.Skew = -skew })
	n.awaitProblem("clock")
	n.Must("sql", "INSERT INTO idle VALUES (0, 1)")
	add()
	for _, m := range []*member{behind, ahead} {
		m.stop()
		add()
		m.start()
		n.load.awaitProgress()
	}
	n.heal()
	add()
	// With a node down the other two cannot outvote each other, so some rows may seem a week overdue until the next round.
	n.Must("sql", "ARCHIVE events; ARCHIVE registers; ARCHIVE counters; ARCHIVE idle")
	n.load.pass()
	if sum := n.load.readTable(c, "idle")[0]; sum != 6 {
		t.Errorf("six adds made %d", sum)
	}
}

func TestOneClockThatIsAheadExpiresNothing(t *testing.T) {
	t.Parallel()
	r := startRig(t, "")
	r.Must("sql", `CREATE STREAM s (n INT) WITH ('retention' = '1d', 'version.retention' = '1d');
		INSERT INTO s VALUES (1); ARCHIVE s; INSERT INTO s VALUES (2); ARCHIVE s`)
	goAhead := func(m *member) { m.order(func(o *outside.Orders) { o.Skew = 30 * 24 * time.Hour }) }
	goAhead(r.memberOf(r.Leader("s", 0)))
	r.Until("status warns of the clock", func() bool { return strings.Contains(r.Must("status"), "has a clock") })
	const sum = "SELECT sum(n) AS n FROM s"
	// Each round ends by expiring rows, and the next one waits for that.
	r.Must("sql", "INSERT INTO s VALUES (10); ARCHIVE s; INSERT INTO s VALUES (100); ARCHIVE s; INSERT INTO s VALUES (1000); ARCHIVE s")
	if got := r.Must("sql", sum+"; "+sum+" VERSION AS OF 1"); got != "{\"n\":1113}\n{\"n\":1}\n" {
		t.Fatal(got)
	}
	for _, m := range r.members {
		goAhead(m)
	}
	r.Until("the old rows and versions expire by the clocks of all", func() bool {
		r.Must("sql", "INSERT INTO s VALUES (0); ARCHIVE s")
		return r.Must("sql", "SELECT count(*) AS n FROM s WHERE n = 1") == "{\"n\":0}\n" && r.Run("", "sql", sum+" VERSION AS OF 1").Code != 0
	})
}

func TestAnOutvotedClockStampsNothing(t *testing.T) {
	t.Parallel()
	r := startRig(t, "")
	for i, skew := range []time.Duration{30 * 24 * time.Hour, -30 * 24 * time.Hour} {
		name := fmt.Sprint("s", i)
		r.Must("sql", "CREATE STREAM "+name+" (n INT) WITH ('retention' = '1d')")
		load := func() {
			if result := r.Run(`{"n": 1}`, "write", name, "--idempotency-key", "k"); result.Code != 0 {
				t.Fatal(result)
			}
		}
		if skew > 0 { // a log's time never goes back, so a slow clock shows only in one without rows
			load()
		}
		wrong := r.memberOf(r.Leader(name, 0))
		wrong.order(func(o *outside.Orders) { o.Skew = skew })
		r.Until("status warns of the clock", func() bool { return strings.Contains(r.Must("status"), "has a clock") })
		r.Must("sql", fmt.Sprintf("INSERT INTO %[1]s VALUES (10); ARCHIVE %[1]s", name))
		load()
		wrong.order(func(o *outside.Orders) { o.Skew = 0 })
		r.Until("the warning has gone", func() bool { return !strings.Contains(r.Must("status"), "has a clock") })
		r.Must("sql", fmt.Sprintf("INSERT INTO %[1]s VALUES (100); ARCHIVE %[1]s; INSERT INTO %[1]s VALUES (1000); ARCHIVE %[1]s", name))
		for _, asOf := range []string{"", "TIMESTAMP AS OF now() + INTERVAL '1' HOUR"} {
			query := fmt.Sprintf("SELECT sum(n) AS n FROM %s %s WHERE _timestamp BETWEEN now() - INTERVAL '1' HOUR AND now() + INTERVAL '1' HOUR", name, asOf)
			if got := r.Must("sql", query); got != "{\"n\":1111}\n" {
				t.Errorf("with a skew of %v, %s gave %s", skew, query, got)
			}
		}
	}
}
