package client_test

import (
	"fmt"
	"strings"
	"testing"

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
