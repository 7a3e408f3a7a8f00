//go:build faults

package integration

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tarnstore/tarn/rpc/client"
)

func withKind(name string) string { return map[string]string{"s": "STREAM s", "t": "TABLE t"}[name] }

func TestWritesThatLandAndReportFailure(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 1)
	a.createBoth(onRequest + ", " + forgetful)
	rows := 0
	for i, request := range []string{"/data-", "/changes-", `/manifest-\d`, "/manifest-list-", "/definition-", "/schema-", "/snapshot-", "/LATEST"} {
		for _, name := range []string{"t", "s"} {
			a.insert(name, rows, rows+10)
			if name == "s" && request == "/changes-" {
				continue
			}
			a.sql("ALTER %s ADD COLUMN c%d INT", withKind(name), i)
			sprung := a.s3.trap(func(_ string, perform func()) bool { perform(); return false }, "^PUT default.db/"+name+".*"+request)
			_, _ = a.try("ARCHIVE " + name) // it fails, unless a retry of the last failure meets the trap first
			a.await(request, sprung)
			a.expectRange(name+" VERSION AS OF "+a.tagged(name, fmt.Sprint("v", i)), 0, rows+10)
		}
		rows += 10
	}
	a.awaitCold("s")
	a.awaitNoGarbage()
	a = a.recovered()
	a.expectRange("s", 0, rows)
	a.expectRange("t", 0, rows)
}

// tagged tags all rows so far, and returns the tag as a literal.
func (a *archiving) tagged(name, tag string) string {
	a.Helper()
	a.sql("ALTER %s CREATE TAG %s", withKind(name), tag)
	return "'" + tag + "'"
}

func TestALeaderThatIsPausedInARoundAndResumed(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 3)
	a.createBoth(unaided + ", " + forgetful)
	a.WaitHealthy()
	rows := 0
	for _, step := range []struct{ name, request string }{{"s", "/data-"}, {"t", "/manifest-list-"}, {"s", "/snapshot-"}, {"t", "/LATEST"}} {
		a.sql("ARCHIVE s; ARCHIVE t")
		arrived, release := a.s3.hold("^PUT default.db/" + step.name + ".*" + step.request)
		a.insertBoth(rows, rows+10)
		a.await(step.request, arrived)
		leader := a.Leader("s", 0)
		if step.name == "t" {
			leader = a.BucketLeader("t", 0)
		}
		leader.Signal(syscall.SIGSTOP)
		others := a.without(leader)
		// The others make two versions, so that the one that the first was making has expired.
		for range 2 {
			rows += 10
			others.settled("ARCHIVE s; ARCHIVE t")
			others.insertBoth(rows, rows+10)
		}
		others.settled("ARCHIVE s; ARCHIVE t")
		rows += 10
		release()
		leader.Signal(syscall.SIGCONT)
		a.WaitHealthy()
	}
	a.insertBoth(rows, rows+10)
	a.awaitCold("s")
	for _, name := range []string{"s", "t"} {
		a.expectRange(name, 0, rows+10)
		a.sql("ARCHIVE %s", name)
		a.awaitOneVersion(name)
		a.Until("only the last snapshot is left", func() bool { return len(a.s3.files("/"+name+"/snapshot/snapshot-")) == 1 })
	}
	a.awaitNoGarbage()
	a = a.recovered()
	a.expectRange("s", 0, rows+10)
	a.expectRange("t", 0, rows+10)
}

func TestTheStartOutlastsTrimsRestartsAndElections(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 1)
	a.createBoth(unaided + ", " + forgetful)
	a.sql("ALTER STREAM s SET ('retention' = '1h')")
	a.insertBoth(0, 10)
	a.sql("TRUNCATE STREAM s")
	a.insertBoth(10, 20)
	expectAll := func(rows int) {
		t.Helper()
		a.expectRange("s", 10, rows)
		if s, changes := a.records("s"), a.records("t"); len(s) != rows-10 || s[0].Offset != 10 || len(changes) != rows || changes[0].Offset != 0 {
			t.Fatalf("the stream has %v, and the changelog %v", describeRecords(s), describeRecords(changes))
		}
	}
	a.awaitCold("s")
	a.Nodes[0].Kill()
	a.Nodes[0].Start()
	expectAll(20)

	a.AddNode()
	a.AddNode()
	a.WaitHealthy()
	// A new leader expires rows in its first round, while it still learns what is archived.
	for rows := 20; rows < 40; rows += 10 {
		a.insertBoth(rows, rows+10)
		leader := a.Leader("s", 0)
		leader.Kill()
		a.settled("ARCHIVE s; ARCHIVE t")
		expectAll(rows + 10)
		leader.Start()
		a.WaitHealthy()
	}
	a.sql("ALTER STREAM s SET ('retention' = '1s')")
	a.Leader("s", 0).Kill()
	a.Until("the rows have expired", func() bool { return len(a.s3.files("/s/.*/data-")) == 0 })
	a.sql("ALTER STREAM s SET ('retention' = '1h')")
	a.insert("s", 40, 50)
	if s := a.records("s"); len(s) != 10 || s[0].Offset != 40 {
		t.Errorf("after the expiry come %v", describeRecords(s))
	}
}

func TestAFailedUploadKeepsTheFinishedOnes(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 1)
	a.sql("CREATE STREAM s (k INT, n INT) WITH ('partitions' = '10', 'key' = 'k', %s)", onRequest)
	a.insert("s", 0, 300)
	a.s3.refuse("^PUT .*/_partition=5/")
	if _, err := a.try("ARCHIVE s"); err == nil || !strings.Contains(err.Error(), "_partition=5") {
		t.Fatalf("ARCHIVE gave %v", err)
	}
	for partition, e := range a.extents("s") {
		if partition == 5 && (e.Archived != 0 || e.Hot != 0) || partition != 5 && e.Archived != e.End {
			t.Errorf("partition %d has %+v", partition, e)
		}
	}
	a.s3.restore()
	a.awaitCold("s")
	a.expectRange("s", 0, 300)
	if files := a.s3.files("/data-"); len(files) != 10 {
		t.Errorf("some rows were uploaded twice: %v", files)
	}
}

func TestWhileTheStoreIsAway(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 3)
	a.createBoth(unaided + ", " + forgetful)
	a.insertBoth(0, 10)
	a.sql("ARCHIVE t")
	a.awaitCold("s")
	a.WaitHealthy()
	a.s3.refuse("")
	a.insertBoth(10, 20)
	a.awaitProblem("s lags by")
	a.Until("the metrics show it", func() bool {
		return a.metric("tarn_archive_lag_seconds") > 0 && a.metric("tarn_archive_lag_bytes") > 0 && a.metric("tarn_archive_failing") >= 2
	})
	leader := a.Leader("s", 0)
	leader.Kill()
	leader.Start()
	a.settled("SELECT * FROM t; SELECT * FROM s WHERE _offset >= 10")
	a.Until("the new leader has trimmed what is archived, and no more", func() bool { return a.extents("s")[0] == extent{10, 10, 20} })
	a.expectRange("t", 0, 20)
	a.expectRange("s WHERE _offset >= 10", 10, 20)
	// A time after the archive's last row needs no archive.
	since := a.records("s", client.FromPosition(a.position("s", 10)))[0].Time
	if records := a.records("s", client.FromTime(since)); len(records) != 10 {
		t.Errorf("from the time of the first hot row come %v", describeRecords(records))
	}
	cold := a.Run("", "read", "s", "--timeout", "2s")
	a.expect(cold, 1)
	shown := a.Run("", "sql", "SHOW NODES; SHOW STREAMS; SHOW CREATE STREAM s; ARCHIVE s")
	a.expect(shown, 1, "AccessDenied")
	_, metrics := leader.Get("/metrics")
	a.expectNoCredentials(cold.Err + shown.Out + shown.Err + a.Must("status") + metrics)

	sub, err := a.sdk.Subscribe(t.Context(), "s")
	a.Check(err)
	a.s3.restore()
	for offset := range int64(20) {
		if r, err := sub.Next(t.Context()); err != nil || r.Offset != offset {
			t.Fatalf("a reader that waited got offset %d for %d: %v", r.Offset, offset, err)
		}
	}
	a.awaitCold("s")
	a.WaitHealthy()
	a.Until("the metrics are back", func() bool { return a.metric("tarn_archive_lag_")+a.metric("tarn_archive_failing") == 0 })
	a.expectNoCredentials(strings.Join(a.sql("SHOW VERSIONS FROM t"), ""))
	a.expectRange("s", 0, 20)
}

func TestReadersCrossTheBoundaryWhileItMovesAndLeadersChange(t *testing.T) {
	t.Parallel()
	a := startArchiving(t, 3)
	a.sql("%s; ALTER STREAM events SET (%s, %s)", createEvents, unaided, forgetful)
	a.WaitHealthy()
	// This one falls behind into the archive, and the other keeps up and remembers when rows arrived.
	stalled, follower := a.subscribe(), a.subscribe()
	// Every scan reads all rows so far, so under the race detector a faster writer outruns the test.
	rest := time.Millisecond
	if testing.Short() {
		rest *= 10
	}
	l := startPacedLoad(a.Cluster, 1, rest)
	arrivals := make([][]time.Time, 4)
	random, archived := rand.New(rand.NewPCG(workloadSeed, 0)), int64(0)
	for round := range 6 {
		a.Until("the boundary moves", func() bool { return a.extents("events")[round%4].Hot > archived })
		archived = a.extents("events")[(round+1)%4].Hot
		var reading sync.WaitGroup
		reading.Go(func() { a.expectUnbrokenScan(l.acks.Load()) })
		if round%2 == 1 {
			leader := a.Leader("events", round/2)
			leader.Kill()
			leader.Start()
		}
		for behind := l.acks.Load(); int64(len(slices.Concat(arrivals...))) < behind; {
			records, err := follower.Poll(t.Context(), 0)
			a.Check(err)
			for _, r := range records {
				if arrivals[r.Partition] = append(arrivals[r.Partition], r.Time); r.Offset != int64(len(arrivals[r.Partition])-1) {
					t.Fatalf("the follower got offset %d after %d", r.Offset, len(arrivals[r.Partition])-2)
				}
			}
		}
		// Times anywhere, and around the first row that is still hot.
		for partition, e := range a.extents("events") {
			times := arrivals[partition]
			for _, offset := range []int64{random.Int64N(int64(len(times))), e.Hot - 1, e.Hot, int64(len(times))} {
				at := times[min(max(offset, 0), int64(len(times)-1))]
				want, _ := slices.BinarySearchFunc(times, at, time.Time.Compare)
				sub, err := a.sdk.Subscribe(t.Context(), "events", client.FromTime(at))
				a.Check(err)
				if got := sub.Position().Offsets[partition]; got != int64(want) {
					t.Errorf("partition %d, with %+v: a time led to offset %d, and not %d", partition, e, got, want)
				}
				a.Check(sub.Close(t.Context()))
			}
		}
		reading.Wait()
	}
	l.stop()
	l.verify(stalled)
	a.awaitCold("events")
	l.verify(a.subscribe())
}

// expectUnbrokenScan expects a query to see each partition's offsets once, from 0.
func (a *archiving) expectUnbrokenScan(rowsMin int64) {
	const scan = "SELECT count(*), max(_offset), sum(_offset) FROM events GROUP BY _partition"
	rows, err := a.try(scan)
	// The SDK repeats a statement only if its node lived to say that it is a query.
	if errors.Is(err, client.ErrOutcomeUnknown) {
		rows, err = a.try(scan)
	}
	if err != nil {
		a.Errorf("the scan failed: %v", err)
	}
	for _, r := range rows {
		var count, last, sum int64
		if _, err := fmt.Sscan(r, &count, &last, &sum); err != nil || last != count-1 || sum != count*last/2 {
			a.Errorf("a partition's count, last offset and sum of offsets are %s", r)
		}
		rowsMin -= count
	}
	if rowsMin > 0 {
		a.Errorf("the scan lacks %d rows that were acknowledged before it", rowsMin)
	}
}
