package client_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnstore/tarn/rpc/client"
)

const sums = "CREATE TABLE sums (key STRING PRIMARY KEY, n INT NOT NULL) WITH ('merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum'"

func (f fixture) transactor(options ...client.TransactorOption) *client.Transactor {
	f.Helper()
	t, err := f.NewTransactor(f.Context(), "worker", options...)
	f.check(err)
	f.Cleanup(func() { _ = t.Close(f.Context()) })
	return t
}

// begin writes the numbers to each dataset, under five keys.
func (f fixture) begin(t *client.Transactor, from, to int, datasets ...string) *client.Tx {
	f.Helper()
	tx, err := t.Begin()
	f.check(err)
	for n := from; n < to; n++ {
		for _, dataset := range datasets {
			f.check(tx.Write(f.Context(), dataset, item{fmt.Sprint("k", n%5), n}))
		}
	}
	return tx
}

func (f fixture) commit(tx *client.Tx) {
	f.Helper()
	if rejected, err := tx.Commit(f.Context()); rejected != 0 || err != nil {
		f.Fatalf("%d rows were rejected: %v", rejected, err)
	}
}

func (f fixture) expectQuery(sql, want string) {
	f.Helper()
	var rows []string
	for _, r := range f.exec(sql)[0].Rows {
		rows = append(rows, fmt.Sprint(r.Values()))
	}
	if got := strings.Join(rows, ""); got != want {
		f.Fatalf("%s gives %s, want %s", sql, got, want)
	}
}

func TestATransactionShowsAllItsRowsOrNone(t *testing.T) {
	f := start(t, "'partitions' = '3'")
	f.exec(sums + ")")
	worker := f.transactor()
	tx := f.begin(worker, 0, 100, "s", "sums")
	f.expectQuery("SELECT count(*) FROM s", "[0]")
	f.commit(tx)
	f.check(tx.Abort(t.Context()))
	f.expect(tx.Write(t.Context(), "s", item{}), client.ErrClosed)

	f.check(f.begin(worker, 1000, 1100, "s", "sums").Abort(t.Context()))
	f.commit(f.begin(worker, 0, 0))
	f.commit(f.begin(worker, 100, 150, "s"))
	f.commit(f.begin(worker, 150, 200, "s", "sums"))
	f.expectRange(f.take(f.subscribe(client.UntilEnd()), -1), 0, 200)
	f.expectQuery("SELECT count(*), sum(n) FROM sums", "[5 13675]")
}

func (f fixture) expectCommitFails(tx *client.Tx, want error) {
	f.Helper()
	for range 2 {
		_, err := tx.Commit(f.Context())
		if f.expect(err, want); errors.Is(err, client.ErrOutcomeUnknown) {
			f.Fatal(err)
		}
	}
}

func TestARestartedTransactorFencesItsFormerSelf(t *testing.T) {
	f := start(t, "'partitions' = '2'")
	former := f.transactor()
	f.commit(f.begin(former, 0, 10, "s"))
	tx := f.begin(former, 100, 110, "s")
	later := f.transactor()
	f.expectCommitFails(tx, client.ErrFenced)
	_, err := former.Begin()
	f.expect(err, client.ErrFenced)
	f.commit(f.begin(later, 10, 20, "s"))
	f.expectRange(f.take(f.subscribe(client.UntilEnd()), -1), 0, 20)
}

func TestAFailedWriteOrATimeoutKeepsATransactionFromCommitting(t *testing.T) {
	f := start(t, "'partitions' = '2'")
	worker := f.transactor()
	tx := f.begin(worker, 100, 110, "s")
	_, err := worker.Begin()
	f.expect(err, client.ErrInvalid)
	f.expect(tx.Write(t.Context(), "nowhere", item{}), client.ErrNotFound)
	f.expectCommitFails(tx, client.ErrNotFound)
	f.commit(f.begin(worker, 0, 10, "s"))

	f.expectCommitFails(f.begin(f.transactor(client.WithTransactionTimeout(time.Microsecond)), 100, 110, "s"), client.ErrTransactionExpired)
	f.expectRange(f.take(f.subscribe(client.UntilEnd()), -1), 0, 10)
	_, err = f.NewTransactor(t.Context(), "worker", client.WithTransactionTimeout(2*time.Hour))
	f.expect(err, client.ErrInvalid)
}

func TestACommitCountsTheRowsThatATableRejects(t *testing.T) {
	f := start(t, "'partitions' = '1'")
	f.exec(sums + ", 'bucket' = '2'); INSERT INTO sums VALUES ('k1', 2147483647), ('k2', 2147483647)")
	tx := f.begin(f.transactor(), 0, 10, "sums")
	for range 2 {
		if rejected, err := tx.Commit(t.Context()); rejected != 4 || err != nil {
			t.Fatalf("%d, %v", rejected, err)
		}
	}
	f.expectQuery("SELECT n FROM sums ORDER BY key", "[5][2147483647][2147483647][11][13]")
}

func TestTransactionsFollowATableIntoNewBuckets(t *testing.T) {
	f := start(t, "'partitions' = '1'")
	f.exec(sums + ", 'dynamic-bucket.initial-buckets' = '1', 'dynamic-bucket.target-row-num' = '2')")
	worker := f.transactor()
	f.commit(f.begin(worker, 0, 2, "sums"))
	f.check(f.begin(worker, 100, 200, "sums").Abort(t.Context()))
	f.commit(f.begin(worker, 2, 50, "sums", "default.sums"))
	f.commit(f.begin(worker, 50, 100, "sums"))
	f.expectQuery("SELECT count(*), sum(n) FROM sums", "[5 6174]")
	if s, err := f.Dataset(t.Context(), "sums"); err != nil || s.Partitions != 3 {
		t.Fatalf("%+v, %v", s, err)
	}
}

func TestACommitWhoseAnswerWasLostIsInDoubtUntilItIsRepeated(t *testing.T) {
	f, proxy := startBehindProxy(t)
	f.write(0, 10)
	f.exec("CREATE STREAM out (key STRING, n INT NOT NULL)")
	worker := f.transactor()
	sub := f.subscribe(client.InGroup("g"), client.CommittedBy(worker))
	f.take(sub, 10)

	// The batch's answer is lost, and it is sent again.
	tx := f.begin(worker, 0, 10, "out")
	proxy.deaf.Store(true)
	go func(before int64) {
		f.until("the node answers", func() bool { return proxy.received.Load() > before })
		proxy.cut()
		proxy.deaf.Store(false)
	}(proxy.received.Load())
	f.commit(tx)
	f.expectQuery("SELECT count(*) FROM out", "[10]")

	// With no batch to wait for, it is the commit's.
	f.write(10, 20)
	f.take(sub, 10)
	tx, other := f.begin(worker, 0, 0), proxy.bypass(f)
	proxy.deaf.Store(true)
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	_, err := tx.Commit(ctx)
	f.expect(err, client.ErrOutcomeUnknown)
	_, err = worker.Begin()
	f.expect(err, client.ErrInvalid)
	f.until("the position is committed", func() bool {
		results, err := other.Exec(t.Context(), "SHOW GROUPS")
		f.check(err)
		lag, _ := results[0].Rows[0].Get("lag")
		return lag == int64(0)
	})
	proxy.cut()
	proxy.deaf.Store(false)
	f.expect(tx.Abort(t.Context()), client.ErrConflict)
	f.commit(tx)
	f.write(20, 30)
	f.expectRange(f.take(sub, 10), 20, 30)
}

func TestAGroupsPositionMovesOnlyWithACommit(t *testing.T) {
	f := start(t, "'partitions' = '1'")
	f.write(0, 30)
	former := f.transactor()
	sub := f.subscribe(client.InGroup("g"), client.CommittedBy(former))
	f.expect(sub.Commit(t.Context()), client.ErrInvalid)
	f.expectRange(f.take(sub, 10), 0, 10)
	f.check(f.begin(former, 0, 0).Abort(t.Context()))
	f.expectRange(f.take(sub, 10), 0, 10)
	f.commit(f.begin(former, 0, 0))
	f.expectRange(f.take(sub, 10), 10, 20)

	began, later := time.Now(), f.transactor()
	again := f.subscribe(client.InGroup("g"), client.CommittedBy(later))
	f.expectRange(f.take(again, 20), 10, 30)
	if time.Since(began) > 5*time.Second {
		t.Error("it waited for its former self's session to end")
	}
	f.expectCommitFails(f.begin(former, 0, 0), client.ErrFenced)
	_, err := sub.Poll(t.Context(), 0)
	f.expect(err, client.ErrFenced)
	f.check(sub.Close(t.Context()))
	f.commit(f.begin(later, 0, 0))
	if groups := f.exec("SHOW GROUPS")[0].Rows; len(groups) != 1 {
		t.Fatalf("the groups are %v", groups)
	}
	_, err = f.Subscribe(t.Context(), "s", client.CommittedBy(later))
	f.expect(err, client.ErrInvalid)
}

func TestRowsOfAPartitionThatHasMovedCannotCommit(t *testing.T) {
	f := start(t, "'partitions' = '1'")
	f.exec("CREATE STREAM out (key STRING, n INT NOT NULL)")
	f.write(0, 10)
	worker := f.transactor()
	sub := f.subscribe(client.InGroup("g"), client.CommittedBy(worker))
	f.take(sub, 10)
	tx := f.begin(worker, 100, 110, "out")
	// A second subscription of one name takes the first one's place at once.
	heir := f.subscribe(client.InGroup("g"), client.CommittedBy(worker))
	f.check(sub.Close(t.Context()))
	f.expectCommitFails(tx, client.ErrFenced)
	f.expectRange(f.take(heir, 10), 0, 10)
	f.commit(f.begin(worker, 0, 10, "out"))
	f.expectQuery("SELECT count(*), max(n) FROM out", "[10 9]")
}

func TestWorkersHandleEachRowOnceAcrossARebalance(t *testing.T) {
	f := start(t, "'partitions' = '4'")
	f.exec(sums + ")")
	const rows = 2000
	f.write(0, rows)
	var workers sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	defer workers.Wait()
	defer cancel()
	var handled atomic.Int64
	for i := range 3 {
		worker, err := f.NewTransactor(ctx, fmt.Sprint("worker-", i))
		f.check(err)
		sub := f.subscribe(client.InGroup("g"), client.CommittedBy(worker))
		workers.Go(func() {
			for round := 1; ; round++ {
				records, err := sub.Poll(ctx, 25)
				if err != nil {
					return
				}
				tx, _ := worker.Begin()
				for range records {
					_ = tx.Write(ctx, "sums", item{"rows", 1}) // Commit has the same error
				}
				if round%4 == 0 {
					_ = tx.Abort(ctx)
				} else if _, err := tx.Commit(ctx); err == nil {
					handled.Add(int64(len(records)))
				}
			}
		})
		f.until("it is under way", func() bool { return handled.Load() > int64(100*i) })
	}
	f.until("all rows are handled", func() bool { return handled.Load() >= rows })
	f.expectQuery("SELECT n FROM sums", fmt.Sprint([]int{rows}))
}

func TestAFencedRunCanNeitherStayInItsGroupNorJoinIt(t *testing.T) {
	f := start(t, "'partitions' = '2'")
	former := f.transactor()
	stale := f.subscribe(client.InGroup("g"), client.CommittedBy(former))
	later := f.transactor()
	sub := f.subscribe(client.InGroup("g"), client.CommittedBy(later))
	_, err := f.Subscribe(t.Context(), "s", client.InGroup("g"), client.CommittedBy(former))
	f.expect(err, client.ErrFenced)
	_, err = stale.Poll(t.Context(), 0)
	f.expect(err, client.ErrFenced)
	f.check(stale.Close(t.Context()))
	f.write(0, 10)
	f.expectRange(f.take(sub, 10), 0, 10)
	f.commit(f.begin(later, 0, 0))
}

func TestDatasetsThatWereMadeAgainFailOneTransactionAtMost(t *testing.T) {
	f := start(t, "'partitions' = '1'")
	const create = "CREATE STREAM a (key STRING, n INT NOT NULL); CREATE STREAM b (key STRING, n INT NOT NULL)"
	f.exec(create)
	worker := f.transactor()
	f.commit(f.begin(worker, 0, 1, "a", "b"))
	f.exec("DROP STREAM a; DROP STREAM b; " + create)
	f.commit(f.begin(worker, 0, 1, "default.a")) // a new spelling is looked up
	f.exec("DROP STREAM a; DROP STREAM b; " + create)
	f.expectCommitFails(f.begin(worker, 0, 1, "a"), client.ErrNotFound)
	f.commit(f.begin(worker, 0, 2, "default.a", "b"))
	f.expectQuery("SELECT count(*) FROM b", "[2]")
}

func TestACommitThatNeverLeftIsAbortedInTheCluster(t *testing.T) {
	f := start(t, "'partitions' = '1'")
	former := f.transactor()
	tx := f.begin(former, 0, 0)
	f.transactor()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := tx.Commit(ctx)
	f.expect(err, client.ErrFenced)
	_, err = former.Begin() // only the answer can have told it
	f.expect(err, client.ErrFenced)
}

func TestAnAbortReachesTheClusterThoughItsContextHasEnded(t *testing.T) {
	f := start(t, "'partitions' = '1'")
	former := f.transactor()
	tx := f.begin(former, 0, 0)
	f.transactor()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	f.check(tx.Abort(ctx))
	_, err := former.Begin() // only the answer can have told it
	f.expect(err, client.ErrFenced)
}
