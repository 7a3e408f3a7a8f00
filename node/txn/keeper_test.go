package txn_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tarnstore/tarn/node"
	"github.com/tarnstore/tarn/node/tarntest"
	"github.com/tarnstore/tarn/node/txn"
	"github.com/tarnstore/tarn/rpc/client"
)

const idle = 3 * time.Second

func TestMain(m *testing.M) {
	txn.ForgetAfter(idle)
	goleak.VerifyTestMain(m)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func count(t *testing.T, c *client.Client) int64 {
	return must(c.Exec(t.Context(), "SELECT count(*) FROM s"))[0].Rows[0].Values()[0].(int64)
}

func TestANewLeaderFinishesACommitWhoseCallerHasGone(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), t.TempDir()
	start := func() (*client.Client, func()) {
		server := must(node.Start(ctx, node.Config{Dir: dir, Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)}))
		c := must(client.Connect(ctx, server.Address()))
		return c, func() { c.Close(); must(0, server.Close()) }
	}
	c, stop := start()
	must(c.Exec(ctx, "CREATE TABLE s (n INT PRIMARY KEY, text STRING) WITH ('bucket' = '1')"))
	sub := must(c.Subscribe(ctx, "s"))
	tx := must(must(c.NewTransactor(ctx, "a")).Begin())
	const rows = 60_000
	for n := range rows {
		must(0, tx.Write(ctx, "s", []any{n, strings.Repeat("x", 200)}))
	}
	// Its first row shows that it is decided.
	decided, cancel := context.WithCancel(ctx)
	go func() { _, _ = sub.Next(ctx); cancel() }()
	if _, err := tx.Commit(decided); err != nil && !errors.Is(err, client.ErrOutcomeUnknown) {
		t.Fatal(err)
	}
	stop()
	c, stop = start()
	defer stop()
	t.Logf("%d of %d rows were released before the restart", count(t, c), rows)
	until(t, "all rows are visible", func() bool { return count(t, c) == rows })
}

func TestAnIdleNameIsForgottenAndItsEpochNeverReturns(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), tarntest.Start(t, "CREATE STREAM s (n INT)").Client
	commit := func(worker *client.Transactor) error {
		tx := must(worker.Begin())
		must(0, tx.Write(ctx, "s", []any{1}))
		_, err := tx.Commit(ctx)
		return err
	}
	// Each try is a use, and so waits longer than the last.
	former, commits := must(c.NewTransactor(ctx, "a")), int64(0)
	for wait := idle + 1500*time.Millisecond; ; wait *= 2 {
		must(0, commit(former))
		commits++
		time.Sleep(wait)
		if err := commit(former); errors.Is(err, client.ErrFenced) {
			break
		} else if commits++; err != nil || wait > time.Minute {
			t.Fatalf("it was not forgotten: %v", err)
		}
	}
	must(0, commit(must(c.NewTransactor(ctx, "a"))))
	if got := count(t, c); got != commits+1 {
		t.Fatalf("%d rows after %d commits", got, commits+1)
	}
}
