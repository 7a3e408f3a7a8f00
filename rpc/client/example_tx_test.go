package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/tarnstore/tarn/rpc/client"
)

// This counts each click exactly once, however often the program is killed and started again: what
// it has read and what it has written commit together.
func ExampleTransactor() {
	ctx := context.Background()
	c, stop := connect(ctx)
	defer stop()
	must(c.Exec(ctx, `
		INSERT INTO clicks (page) VALUES ('/'), ('/docs'), ('/');
		CREATE TABLE views (page STRING PRIMARY KEY, n BIGINT)
			WITH ('merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum')`))

	worker := must(c.NewTransactor(ctx, "counter-1")) // fences any earlier run
	defer func() { check(worker.Close(ctx)) }()
	// Without UntilEnd it would follow the stream for ever.
	sub := must(c.Subscribe(ctx, "clicks", client.InGroup("counters"), client.CommittedBy(worker), client.UntilEnd()))
	defer func() { check(sub.Close(ctx)) }()
	for {
		records, err := sub.Poll(ctx, 0)
		if errors.Is(err, io.EOF) {
			break
		}
		check(err)
		tx := must(worker.Begin())
		for _, record := range records {
			if tx.Write(ctx, "views", []any{must(record.Get("page")), 1}) != nil {
				break // Commit aborts, and says why
			}
		}
		// After these two, Poll gives the rows again, or fails if another run has taken over.
		if _, err := tx.Commit(ctx); !errors.Is(err, client.ErrFenced) && !errors.Is(err, client.ErrTransactionExpired) {
			check(err)
		}
	}

	for _, r := range must(c.Exec(ctx, "SELECT * FROM views ORDER BY page"))[0].Rows {
		fmt.Println(r)
	}
	// Output:
	// {"page":"/","n":2}
	// {"page":"/docs","n":1}
}
