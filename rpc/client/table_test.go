package client_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/tarntest"
	"github.com/tarnstore/tarn/rpc/client"
)

type counter struct {
	K    int
	N    int64
	Note string
}

const (
	counters = "CREATE TABLE s (k INT PRIMARY KEY, n BIGINT, note STRING) "
	summing  = "'merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum'"
	spilling = "'dynamic-bucket.initial-buckets' = '2', 'dynamic-bucket.target-row-num' = '100'"
)

func startTable(t *testing.T, options ...string) fixture {
	t.Parallel()
	return fixture{t, tarntest.Start(t, counters+"WITH ("+strings.Join(options, ", ")+")").Client}
}

func (f fixture) table() *client.Table {
	f.Helper()
	table, err := f.Table(f.Context(), "s")
	f.check(err)
	return table
}

// count writes n to each of some keys.
func (f fixture) count(p *client.Producer, from, to int, n int64, note string) {
	f.Helper()
	for k := from; k < to; k++ {
		f.check(p.Write(f.Context(), counter{k, n, note}, nil))
	}
}

func (f fixture) totals(table *client.Table) map[int]int64 {
	f.Helper()
	totals := map[int]int64{}
	for r, err := range table.Scan(f.Context(), client.Range{}) {
		var c counter
		f.check(errors.Join(err, r.Scan(&c)))
		if _, twice := totals[c.K]; twice {
			f.Fatalf("key %d has two rows", c.K)
		}
		totals[c.K] = c.N
	}
	return totals
}

func (f fixture) expectAll(totals map[int]int64, keys int, n int64) {
	f.Helper()
	for k := range keys {
		if totals[k] != n || len(totals) != keys {
			f.Fatalf("of %d keys, %d has %d; want %d keys with %d", len(totals), k, totals[k], keys, n)
		}
	}
}

func TestRowsKeepTheirOrderWhileBucketsOpen(t *testing.T) {
	f := startTable(t, spilling, "'changelog-producer' = 'input'")
	before, early, p, outcomes := f.table(), f.subscribe(), f.producer(), 0
	var mu sync.Mutex
	for n := range int64(5) {
		for k := range 700 {
			f.check(p.Write(f.Context(), counter{K: k, N: n}, func(r client.Result) {
				mu.Lock()
				defer mu.Unlock()
				if r.Err == nil && r.Offset == -1 {
					outcomes++
				}
			}))
		}
	}
	f.check(p.Flush(f.Context()))
	f.expectAll(f.totals(before), 700, 4)
	next, buckets := map[int]int64{}, map[int]bool{}
	for range 3500 {
		var c counter
		record, err := early.Next(f.Context())
		if f.check(errors.Join(err, record.Scan(&c))); c.N != next[c.K] {
			t.Fatalf("key %d has change %d in the place of %d", c.K, c.N, next[c.K])
		}
		next[c.K], buckets[record.Partition] = c.N+1, true
	}
	if outcomes != 3500 || len(buckets) != 8 {
		t.Fatalf("%d outcomes, and %d buckets", outcomes, len(buckets))
	}
}

func TestGetFindsKeysInBucketsThatOpenedSinceTheLookup(t *testing.T) {
	f := startTable(t, spilling)
	one, many, p := f.table(), f.table(), f.producer()
	f.count(p, 0, 600, 7, strings.Repeat("x", 40_000))
	f.check(errors.Join(p.Write(f.Context(), client.Change{Op: row.Delete, Row: counter{K: 598}}, nil), p.Close(f.Context())))
	var keys [][]any
	for k := range 700 {
		keys = append(keys, []any{k})
	}
	rows, err := many.GetMany(f.Context(), keys...)
	f.check(err)
	for k, r := range rows {
		if got, _ := r.Get("k"); (k < 600 && k != 598) != (got == int32(k)) {
			t.Fatalf("key %d gave the row of %v", k, got)
		}
	}
	if r, found, err := one.Get(f.Context(), 599); !found || r.Values()[1] != int64(7) {
		t.Fatal(err)
	}
	var callers sync.WaitGroup
	shared := f.table()
	for k := range 700 {
		callers.Go(func() {
			r, found, err := shared.Get(f.Context(), k)
			if got, _ := r.Get("k"); err != nil || found != (k < 600 && k != 598) || found != (got == int32(k)) {
				t.Errorf("key %d gave the row of %v: %v", k, got, err)
			}
		})
	}
	callers.Wait()
	if _, _, err := one.Get(f.Context(), "many"); !errors.As(err, new(*row.ValueError)) {
		t.Fatal(err)
	}
	f.exec("DROP TABLE s; " + counters)
	_, _, err = one.Get(f.Context(), 1)
	f.expect(err, client.ErrNotFound)
}

func TestScanTakesAPrefixARangeAndAPartition(t *testing.T) {
	t.Parallel()
	f := fixture{t, tarntest.Start(t, `CREATE TABLE s (a STRING, b INT, p INT, PRIMARY KEY (a, b, p)) PARTITIONED BY (p) WITH ('bucket' = '3', 'bucket-key' = 'a');
		INSERT INTO s VALUES ('x', -1, 1), ('x', 2, 1), ('x', 300, 1), ('x', 2, 2), ('xy', 2, 1), ('', 2, 2)`).Client}
	for want, within := range map[string]client.Range{
		"[x -1 1] [x 2 1] [x 2 2] [x 300 1]": {Prefix: []any{"x"}},
		"[x 2 1] [x 2 2]":                    {Prefix: []any{"x"}, From: 0, To: 300},
		"[x -1 1]":                           {Prefix: []any{"x"}, To: 2},
		"[x 2 2]":                            {Prefix: []any{"x", 2, 2}},
		"[ 2 2] [x 2 2]":                     {Partition: map[string]any{"P": 2}},
		"[xy 2 1]":                           {From: "xa"},
		"":                                   {From: "y", To: "x"},
		"invalid":                            {Partition: map[string]any{"b": 2}},
	} {
		var got []string
		for r, err := range f.table().Scan(f.Context(), within) {
			if got = append(got, fmt.Sprint(r.Values())); errors.Is(err, client.ErrInvalid) {
				got = []string{"invalid"}
			}
		}
		if slices.Sort(got); strings.Join(got, " ") != want {
			t.Errorf("%+v gives %v, want %s", within, got, want)
		}
	}
}

func TestScanTakesTheNullPartition(t *testing.T) {
	t.Parallel()
	f := fixture{t, tarntest.Start(t, counters+"PARTITIONED BY (note); INSERT INTO s VALUES (1, 1, NULL), (2, 2, '')").Client}
	var got []string
	for r, err := range f.table().Scan(f.Context(), client.Range{Partition: map[string]any{"note": nil}}) {
		f.check(err)
		got = append(got, fmt.Sprint(r.Values()))
	}
	if fmt.Sprint(got) != "[[1 1 <nil>]]" {
		t.Fatal(got)
	}
}

func TestOneCallersRefusedRowFailsNoOthers(t *testing.T) {
	f := startTable(t, summing, "'type' = 'high-throughput'")
	p := f.producer()
	_, err := p.WriteSync(f.Context(), counter{K: -1, N: math.MaxInt64})
	f.check(err)
	var callers sync.WaitGroup
	for k := range 16 {
		callers.Go(func() {
			for range 20 {
				results, refused := p.WriteSync(f.Context(), counter{K: k, N: 1000}, counter{K: -1, N: 1})
				_, err := p.WriteSync(f.Context(), counter{K: k, N: 1})
				if !errors.Is(refused, client.ErrRefused) || !strings.HasPrefix(refused.Error(), "row 2: ") || results[0].AtFault || !results[1].AtFault || err != nil {
					t.Error(refused, err)
				}
			}
		})
	}
	callers.Wait()
	totals := f.totals(f.table())
	delete(totals, -1)
	f.expectAll(totals, 16, 20)
}

func TestARefusalAfterALostConnectionFailsOnlyWhatIsInDoubt(t *testing.T) {
	f, proxy := startBehindProxy(t)
	f.exec("DROP STREAM s; " + counters + "WITH (" + summing + "); INSERT INTO s VALUES (0, 1, '')")
	p, outcome := f.producer(), make(chan error, 1)
	proxy.deaf.Store(true)
	heard := proxy.received.Load()
	f.check(p.Write(f.Context(), counter{K: 0, N: math.MaxInt64}, func(r client.Result) { outcome <- r.Err }))
	f.until("the node has answered", func() bool { return proxy.received.Load() > heard })
	// It is larger than a call's first window, so it waits for the other to be answered.
	f.count(p, 1, 2, 1, strings.Repeat("x", 1<<20))
	proxy.deaf.Store(false)
	proxy.cut()
	f.expect(<-outcome, client.ErrRefused)
	f.expect(p.Close(f.Context()), client.ErrRefused)
	f.expectAll(f.totals(f.table()), 2, 1)
}

func TestAGetGetsItsOwnRowAfterAnAbandonedOneAndALostConnection(t *testing.T) {
	f, proxy := startBehindProxy(t)
	f.exec("DROP STREAM s; " + counters + "WITH ('bucket' = '1'); INSERT INTO s VALUES (1, 10, ''), (2, 20, '')")
	table := f.table()
	expect := func(k int) {
		t.Helper()
		var c counter
		r, _, err := table.Get(f.Context(), k)
		if f.check(errors.Join(err, r.Scan(&c))); c.N != int64(10*k) {
			t.Fatalf("key %d gave %+v", k, c)
		}
	}
	for wait := time.Microsecond; wait < 10*time.Millisecond; wait += 1 + wait/8 {
		ctx, cancel := context.WithTimeout(f.Context(), wait)
		_, _, _ = table.Get(ctx, 1) // abandoned at any point, or not at all
		cancel()
		expect(2)
	}
	proxy.cut()
	expect(1)
}

func TestABatchThatMergesToTooMuchIsHalved(t *testing.T) {
	f := startTable(t, summing, "'changelog-producer' = 'lookup'")
	p := f.producer(client.WithIdempotencyKey("large"))
	f.count(p, 0, 24, 1, strings.Repeat("x", 1<<20))
	f.check(p.Flush(f.Context()))
	var rows []any
	for k := range 24 {
		rows = append(rows, []any{k, 1, nil})
	}
	_, err := p.WriteSync(f.Context(), rows...)
	f.check(err)
	f.expectAll(f.totals(f.table()), 24, 2)
	f.expectAll(f.replay(f.subscribe(client.UntilEnd()), map[int]int64{}), 24, 2)
}

func TestRowsThatGrowByTheirKeysPartitionCountAsResults(t *testing.T) {
	t.Parallel()
	f := fixture{t, tarntest.Start(t, counters+"PARTITIONED BY (note) WITH ("+summing+"); INSERT INTO s VALUES (0, 0, repeat('x', 1000000))").Client}
	_, err := f.producer().WriteSync(f.Context(), slices.Repeat([]any{counter{N: 1}}, 100)...)
	f.check(err)
	// Each half is a batch, and logs the key once.
	f.expectAll(f.totals(f.table()), 1, 100)
	if end, _ := f.exec("SHOW BUCKETS FROM s")[0].Rows[0].Get("end_offset"); end != int64(3) {
		t.Fatal("100 MB of rows were merged at once")
	}
}

func TestAnIdempotencyKeyResumesAcrossNewBuckets(t *testing.T) {
	f := startTable(t, summing, spilling)
	run := func(keys int, n int64) error {
		p := f.producer(client.WithIdempotencyKey("import"))
		var rows []any
		for k := range keys {
			rows = append(rows, counter{K: k, N: n})
		}
		checked := p.CheckResume(t.Context(), slices.Values(rows))
		for _, r := range rows {
			_ = p.Write(f.Context(), r, nil) // Close has the same error
		}
		if err := p.Close(f.Context()); (err == nil) != (checked == nil) {
			t.Fatalf("the check gave %v, and the write %v", checked, err)
		}
		return checked
	}
	for _, keys := range []int{150, 450, 450, 900} {
		f.check(run(keys, 1))
		f.expectAll(f.totals(f.table()), keys, 1)
	}
	f.expect(run(900, 2), client.ErrConflict)
	f.expect(run(800, 1), client.ErrConflict)
	f.expectAll(f.totals(f.table()), 900, 1)
}

// replay applies a subscription's changes strictly, to its end.
func (f fixture) replay(sub *client.Subscription, totals map[int]int64) map[int]int64 {
	f.Helper()
	for record, err := range sub.All(f.Context()) {
		var c counter
		f.check(errors.Join(err, record.Scan(&c)))
		if n, present := totals[c.K]; present != record.Op.Retracts() || present && n != c.N {
			f.Fatalf("%v of key %d with %d does not fit %d, %v", record.Op, c.K, c.N, n, present)
		} else if totals[c.K] = c.N; present {
			delete(totals, c.K)
		}
	}
	return totals
}

func TestCurrentRowsMeetTheirChangesAcrossABrokenConnection(t *testing.T) {
	f, proxy := startBehindProxy(t)
	f.exec("DROP STREAM s; " + counters + "WITH (" + summing + ", 'changelog-producer' = 'lookup')")
	p := f.producer()
	// More than the connection holds, so the scan is still going on when it is cut.
	f.count(p, 0, 3000, 1, strings.Repeat("x", 8000))
	f.check(p.Flush(f.Context()))
	sub := f.subscribe(client.FromCurrentRows(), client.UntilEnd())
	first, err := sub.Next(f.Context())
	if f.check(err); first.Offset != -1 || sub.Position().Offsets[0] != -1 {
		t.Fatal(first.Offset, sub.Position())
	}
	f.count(p, 0, 3000, 1, "")
	f.check(p.Flush(f.Context()))
	proxy.cut()
	if totals := f.replay(sub, map[int]int64{0: 1}); !maps.Equal(totals, f.totals(f.table())) || sub.Position().Offsets[0] != 9000 {
		t.Fatal("the rows and changes do not add up to the table", sub.Position())
	}
}

func TestWhatOnlyATableTakesIsRefusedForAStream(t *testing.T) {
	f := start(t, "'partitions' = '1'")
	_, err := f.Table(f.Context(), "s")
	f.expect(err, client.ErrInvalid)
	_, err = f.Subscribe(f.Context(), "s", client.FromCurrentRows())
	f.expect(err, client.ErrInvalid)
	f.expect(f.producer().Write(f.Context(), client.Change{Row: item{}}, nil), client.ErrInvalid)
}
