package fault

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"time"

	"github.com/tarnstore/tarn/rpc/client"
)

// The relay copies each event to a stream, and adds it to a table, in transactions that also commit
// its group's position.
const (
	relayed, totals = "relayed", "totals"

	relayDefinition = `
		CREATE STREAM relayed (writer BIGINT, n BIGINT, key BIGINT, aborted BOOLEAN) WITH ('partitions' = '2', %[1]s);
		CREATE TABLE totals (key BIGINT PRIMARY KEY, value BIGINT)
			WITH ('merge-engine' = 'aggregation', 'fields.value.aggregate-function' = 'sum',
				'dynamic-bucket.initial-buckets' = '1', 'dynamic-bucket.target-row-num' = '16', %[1]s)`
)

// relayHistory is read once all has healed. A stream keeps every row that any reader has seen.
type relayHistory struct {
	Relayed []relayedRow
	Totals  map[int64]int64 // of N, by key
}

type relayedRow struct {
	event
	Aborted bool
}

func relayName(timeout time.Duration) string { return fmt.Sprint("relay-", timeout) }

func (l *load) startRelay(archiving string) {
	l.rig.Must("sql", fmt.Sprintf(relayDefinition, archiving))
	for _, timeout := range []time.Duration{patient, hasty} {
		l.spawn(l.reading, &l.readers, timeout, l.relay(relayName(timeout)))
	}
}

// relay ends now and then without a word, at any point of a transaction.
func (l *load) relay(name string) script {
	return func(c *client.Client, random *rand.Rand) error {
		worker, err := c.NewTransactor(l.reading, name, client.WithTransactionTimeout(5*time.Second))
		if err != nil {
			return err
		}
		sub, err := c.Subscribe(l.reading, events, client.InGroup("relay"), client.CommittedBy(worker))
		for ; err == nil && random.IntN(40) > 0; pace(random, 60) {
			var records []client.Record
			if records, err = sub.Poll(l.reading, 0); err == nil {
				err = l.relaySome(worker, records, random)
			}
		}
		if errors.Is(err, errDied) || errors.Is(err, client.ErrFenced) { // by a request of its former self that was held up
			return nil
		}
		return err
	}
}

var errDied = errors.New("the relay has died")

func (l *load) relaySome(worker *client.Transactor, records []client.Record, random *rand.Rand) error {
	ctx, fate := l.reading, random.IntN(30)
	tx, err := worker.Begin()
	if err != nil {
		return err
	}
	aborted := fate < 4
	for _, r := range records {
		e := placedOf(r).event
		if tx.Write(ctx, relayed, []any{e.Writer, e.N, e.Key, aborted}) != nil || tx.Write(ctx, totals, []any{e.Key, e.N}) != nil {
			break // Commit says why
		}
	}
	switch {
	case aborted:
		if fate < 2 {
			time.Sleep(200 * time.Millisecond) // a hasty client's batches are staged by then
		}
		if fate == 0 {
			return errDied
		}
		return tx.Abort(ctx)
	case fate < 6:
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(random.IntN(30_000))*time.Microsecond)
		defer cancel()
	}
	rejected, err := tx.Commit(ctx)
	switch {
	case rejected > 0:
		return fmt.Errorf("%d rows were rejected", rejected)
	case errors.Is(err, client.ErrFenced) || errors.Is(err, client.ErrTransactionExpired):
		return nil
	case errors.Is(err, client.ErrCanceled) && fate == 4:
		return errDied
	case errors.Is(err, client.ErrCanceled) && errors.Is(err, client.ErrOutcomeUnknown):
		if err = tx.Abort(l.reading); errors.Is(err, client.ErrConflict) {
			return nil
		}
	case errors.Is(err, client.ErrCanceled):
		return nil
	}
	return err
}

// awaitRelay needs the final log. A relay that stays behind is the checker's to report.
func (l *load) awaitRelay(c *client.Client) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		var failed bool
		if l.record(func() { failed = len(l.Surprises) > 0 }); failed || l.query(c, "SELECT count(*) FROM "+relayed)[0][0].(int64) >= int64(len(l.Log)) {
			break
		}
	}
}

func (l *load) readRelay(c *client.Client) {
	// This finishes what is decided, and nothing commits afterwards.
	for _, timeout := range []time.Duration{patient, hasty} {
		_, err := c.NewTransactor(l.rig.Context(), relayName(timeout))
		l.rig.Check(err)
	}
	for _, v := range l.query(c, "SELECT writer, n, key, aborted FROM "+relayed) {
		l.Relayed = append(l.Relayed, relayedRow{event{v[0].(int64), v[1].(int64), v[2].(int64)}, v[3].(bool)})
	}
	l.Totals = l.readTable(c, totals)
}

// check wants each event of the log exactly once, in the stream and in the totals.
func (h *relayHistory) checkRelay(log []placed) error {
	copies, want := map[event]int{}, map[int64]int64{}
	for _, row := range h.Relayed {
		if copies[row.event]++; row.Aborted {
			return fmt.Errorf("an aborted row is visible: %+v", row)
		}
	}
	for _, row := range log {
		if want[row.Key] += row.N; copies[row.event] != 1 {
			return fmt.Errorf("%+v was relayed %d times", row, copies[row.event])
		}
	}
	if len(h.Relayed) != len(log) {
		return fmt.Errorf("%d rows were relayed, and the log has %d", len(h.Relayed), len(log))
	} else if !maps.Equal(h.Totals, want) {
		return fmt.Errorf("the totals are %v, and the log gives %v", h.Totals, want)
	}
	return nil
}
