package client_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tarnstore/tarn/node/tarntest"
	"github.com/tarnstore/tarn/rpc/client"
)

func (f fixture) expectText(got any, want string) {
	f.Helper()
	if fmt.Sprint(got) != want {
		f.Fatalf("got  %v\nwant %s", got, want)
	}
}

// lines reads some records, and prints them only afterwards, as they must stay valid.
func (f fixture) lines(sub *client.Subscription, count int) string {
	f.Helper()
	var records []client.Record
	for range count {
		record, err := sub.Next(f.Context())
		f.check(err)
		records = append(records, record)
	}
	var lines []string
	for _, r := range records {
		lines = append(lines, r.String())
	}
	return strings.Join(lines, " ")
}

func TestProducersAndSubscriptionsKeepTheirSchema(t *testing.T) {
	f := start(t, "'compression' = 'zstd'")
	old, kept, following := f.producer(), f.subscribe(client.InGroup("g")), f.subscribe(client.WithNewSchemas())
	write := func(n int) {
		_, err := old.WriteSync(f.Context(), item{"old", n})
		f.check(err)
	}
	write(1)
	f.exec("ALTER STREAM s RENAME n TO count, ALTER count TYPE DECIMAL(20, 1), ADD extra INT FIRST; INSERT INTO s VALUES (7, 'new', 2)")
	write(3)
	f.exec("ALTER STREAM s DROP key, ADD key INT; INSERT INTO s VALUES (7, 4, 9), (7, 4.5, 9)")
	write(6)
	f.check(old.Close(f.Context()))

	f.expectText(f.lines(kept, 4), `{"key":"old","n":1} {"key":"new","n":2} {"key":"old","n":3} {"key":null,"n":4}`)
	_, err := kept.Next(f.Context())
	f.expect(err, client.ErrSchemaChanged)
	f.check(kept.Close(f.Context()))
	resumed := f.subscribe(client.FromPosition(kept.Position()))
	const last = `{"extra":7,"count":"4.5","key":9} {"extra":null,"count":"6.0","key":null}`
	f.expectText(f.lines(resumed, 2), last)

	f.expectText(f.lines(following, 6), `{"key":"old","n":1} {"extra":7,"key":"new","count":"2.0"} {"extra":null,"key":"old","count":"3.0"} `+
		`{"extra":7,"count":"4.0","key":9} `+last)
	rejoined := f.subscribe(client.InGroup("g"))
	f.expectText(f.lines(rejoined, 2), last)
	for _, sub := range []*client.Subscription{resumed, following, rejoined} {
		f.check(sub.Close(f.Context()))
	}
}

func TestARetryAcrossAChangeOfSchemaIsStoredOnce(t *testing.T) {
	f, proxy := startBehindProxy(t)
	direct, p := fixture{t, proxy.bypass(f)}, f.producer()
	count := func() string { return direct.exec("SHOW PARTITIONS s")[0].Rows[0].String() }
	_, err := p.WriteSync(f.Context(), item{N: 0})
	f.check(err)
	proxy.deaf.Store(true)
	f.check(p.Write(f.Context(), item{N: 1}, nil))
	f.until("the row is stored", func() bool { return strings.Contains(count(), `"end_offset":2`) })
	direct.exec("ALTER STREAM s ADD extra INT FIRST")
	proxy.cut()
	proxy.deaf.Store(false)
	f.check(p.Write(f.Context(), item{N: 2}, nil))
	f.check(p.Close(f.Context()))
	sub := f.subscribe(client.UntilEnd())
	f.expectRange(f.take(sub, -1), 0, 3)
	f.check(sub.Close(f.Context()))
}

func TestATableAndItsWriterKeepTheirSchemaWhileBucketsOpen(t *testing.T) {
	t.Parallel()
	f := fixture{t, tarntest.Start(t, "CREATE TABLE s (key STRING PRIMARY KEY, n INT) WITH ('dynamic-bucket.target-row-num' = '2', 'changelog-producer' = 'lookup')").Client}
	table, err := f.Table(f.Context(), "s")
	f.check(err)
	p := f.producer()
	f.exec("ALTER TABLE s ADD extra STRING FIRST, RENAME key TO id, ALTER n TYPE BIGINT")
	for n := range 6 {
		_, err := p.WriteSync(f.Context(), item{fmt.Sprint("k", n), n})
		f.check(err)
	}
	f.check(p.Close(f.Context()))
	f.exec("INSERT INTO s VALUES ('x', 'k5', 50), ('x', 'wide', 5000000000)")

	r, _, err := table.Get(f.Context(), "k5")
	f.check(err)
	f.expectText(r, `{"key":"k5","n":50}`)
	var rows []string
	for r, err := range table.Scan(f.Context(), client.Range{From: "k3", To: "l"}) {
		f.check(err)
		rows = append(rows, r.String())
	}
	f.expectText(rows, `[{"key":"k3","n":3} {"key":"k4","n":4} {"key":"k5","n":50}]`)
	_, _, err = table.Get(f.Context(), "wide")
	f.expect(err, client.ErrSchemaChanged)
	_, err = table.GetMany(f.Context(), []any{"k1"}, []any{"wide"})
	f.expect(err, client.ErrSchemaChanged)
	for _, err = range table.Scan(f.Context(), client.Range{}) {
	}
	f.expect(err, client.ErrSchemaChanged)

	sub := f.subscribe(client.FromCurrentRows())
	f.lines(sub, 7)
	f.exec("ALTER TABLE s DROP extra; UPDATE s SET n = 9 WHERE id = 'k0'")
	f.expectText(f.lines(sub, 2), `{"extra":null,"id":"k0","n":0} {"extra":null,"id":"k0","n":9}`)
	f.check(sub.Close(f.Context()))
}

func TestAStoredRowThatOutgrowsTheLimitIsStillRead(t *testing.T) {
	t.Parallel()
	f := fixture{t, tarntest.Start(t, "CREATE STREAM s (items ARRAY<TINYINT>, n INT)").Client}
	p := f.producer()
	_, err := p.WriteSync(f.Context(), []any{make([]int8, 1<<20), 0}, []any{nil, 1})
	f.check(err)
	f.check(p.Close(f.Context()))
	f.expectText(f.exec("ALTER STREAM s ALTER items.element TYPE DOUBLE; SELECT sum(size(items)) AS items FROM s WHERE n = 0")[1].Rows, `[{"items":1048576}]`)
	if _, err := f.Exec(f.Context(), "SELECT * FROM s"); err == nil || !strings.Contains(err.Error(), "limit of 8 MiB") {
		t.Fatalf("a result past the limit gave %v", err)
	}
	sub := f.subscribe(client.UntilEnd())
	f.expectRange(f.take(sub, -1), 0, 2)
	f.check(sub.Close(f.Context()))
}

func TestARerunUnderAnIdempotencyKeyHasTheSchemaOfTheFirst(t *testing.T) {
	f := start(t, "'partitions' = '3'")
	run := func(count int) {
		p := f.producer(client.WithIdempotencyKey("job"))
		for n := range count {
			f.check(p.Write(f.Context(), item{strings.Repeat("k", 200), n}, nil))
		}
		f.check(p.Close(f.Context()))
	}
	run(500)
	f.exec("ALTER STREAM s RENAME key TO id, ADD extra INT FIRST")
	run(900)
	f.exec("ALTER STREAM s DROP id")
	run(900)
	sub := f.subscribe(client.UntilEnd())
	f.expectRange(f.take(sub, -1), 0, 900)
	f.check(sub.Close(f.Context()))
}
