package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"time"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node"
	"github.com/tarnstore/tarn/rpc/client"
)

type Click struct {
	Time time.Time `tarn:"ts"`
	Page string    `tarn:"page"`
	User *int64    `tarn:"user"` // a pointer can be null
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// connect stands in for client.Connect(ctx, "127.0.0.1:7400") to a node with a stream of clicks.
func connect(ctx context.Context) (*client.Client, func()) {
	dir := must(os.MkdirTemp("", "tarn-example-"))
	server := must(node.Start(ctx, node.Config{Dir: dir, Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)}))
	c := must(client.Connect(ctx, server.Address()))
	must(c.Exec(ctx, "CREATE STREAM clicks (ts TIMESTAMP_LTZ, page STRING NOT NULL, user BIGINT) WITH ('key' = 'page')"))
	return c, func() {
		c.Close()
		check(errors.Join(server.Close(), os.RemoveAll(dir)))
	}
}

func Example() {
	ctx := context.Background()
	c, stop := connect(ctx)
	defer stop()

	producer := must(c.NewProducer(ctx, "clicks"))
	for _, page := range []string{"/", "/docs"} {
		check(producer.Write(ctx, Click{Time: time.Now(), Page: page}, nil))
	}
	check(producer.Close(ctx)) // returns once the rows are stored

	sub := must(c.Subscribe(ctx, "clicks", client.UntilEnd()))
	for record, err := range sub.All(ctx) {
		check(err)
		var click Click
		check(record.Scan(&click))
		fmt.Println(record.Offset, click.Page)
	}
	check(sub.Close(ctx))
	// Output:
	// 0 /
	// 1 /docs
}

func ExampleProducer_WriteSync() {
	ctx := context.Background()
	c, stop := connect(ctx)
	defer stop()
	producer := must(c.NewProducer(ctx, "clicks"))

	// A builder suits a schema that is known only at run time.
	builder := producer.Schema().NewBuilder()
	check(builder.Set("page", "/pricing"))
	switch results, err := producer.WriteSync(ctx, builder); {
	case err == nil:
		fmt.Println("stored at offset", results[0].Offset)
	case errors.Is(err, client.ErrOutcomeUnknown):
		fmt.Println("perhaps stored:", err)
	default:
		fmt.Println("not stored:", err)
	}
	// Output: stored at offset 0
}

func ExampleInGroup() {
	ctx := context.Background()
	c, stop := connect(ctx)
	defer stop()
	must(c.Exec(ctx, "INSERT INTO clicks (page) VALUES ('/a'), ('/b')"))

	// Each run goes on where the one before committed.
	for range 2 {
		sub := must(c.Subscribe(ctx, "clicks", client.InGroup("mailer")))
		fmt.Println(must(must(sub.Next(ctx)).Get("page")))
		check(sub.Commit(ctx))
		check(sub.Close(ctx))
	}
	// Output:
	// /a
	// /b
}

func ExampleClient_Exec() {
	ctx := context.Background()
	c, stop := connect(ctx)
	defer stop()

	for _, r := range must(c.Exec(ctx, "SHOW DATABASES"))[0].Rows {
		fmt.Println(r)
	}
	_, err := c.Dataset(ctx, "clciks")
	fmt.Println(errors.Is(err, client.ErrNotFound), err)
	// Output:
	// {"name":"default"}
	// true stream or table "clciks" does not exist; did you mean "clicks"?
}

func ExampleTable() {
	ctx := context.Background()
	c, stop := connect(ctx)
	defer stop()
	must(c.Exec(ctx, `CREATE TABLE views (page STRING PRIMARY KEY, n BIGINT) WITH (
		'merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum', 'changelog-producer' = 'lookup')`))
	producer := must(c.NewProducer(ctx, "views"))
	must(producer.WriteSync(ctx, []any{"/docs", 2}, []any{"/docs", 3}))

	r, found, err := must(c.Table(ctx, "views")).Get(ctx, "/docs")
	fmt.Println(r, found, err)

	sub := must(c.Subscribe(ctx, "views", client.FromCurrentRows()))
	first := must(sub.Next(ctx))
	must(producer.WriteSync(ctx, client.Change{Op: row.UpdateBefore, Row: []any{"/docs", 1}}))
	for _, record := range []client.Record{first, must(sub.Next(ctx)), must(sub.Next(ctx))} {
		fmt.Println(record.Op, record.Row)
	}
	check(errors.Join(sub.Close(ctx), producer.Close(ctx)))
	// Output:
	// {"page":"/docs","n":5} true <nil>
	// +I {"page":"/docs","n":5}
	// -U {"page":"/docs","n":5}
	// +U {"page":"/docs","n":4}
}
