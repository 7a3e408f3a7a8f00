package client_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/client"
)

func TestEveryFormOfRowIsStoredWhereItsResultSays(t *testing.T) {
	f := start(t, "'partitions' = '3', 'key' = 'key', 'compression' = 'zstd'")
	p := f.producer()
	builder := p.Schema().NewBuilder()
	f.check(builder.Set("N", 3))
	results, err := p.WriteSync(t.Context(), item{"a", 0}, map[string]any{"key": "b", "n": 1}, []any{"a", 2}, builder)
	f.check(err)
	if results[0].Partition != results[2].Partition || results[0].Offset >= results[2].Offset {
		t.Fatalf("equal keys went to %+v and %+v", results[0], results[2])
	}
	seen := 0
	for record, err := range f.subscribe(client.UntilEnd()).All(t.Context()) {
		f.check(err)
		n, _ := record.Get("n")
		if want := results[n.(int32)]; want != (client.Result{Partition: record.Partition, Offset: record.Offset, Time: record.Time}) {
			t.Fatalf("row %v is at %+v", n, want)
		}
		seen++
	}
	if seen != 4 {
		t.Fatalf("read %d rows", seen)
	}
}

func TestAMisfitStoresNothingOfItsCall(t *testing.T) {
	f := start(t, "'partitions' = '1'")
	var misfit *row.ValueError
	if _, err := f.producer().WriteSync(t.Context(), item{N: 1}, item{N: 1 << 40}); !errors.As(err, &misfit) || misfit.Column != "n" {
		t.Fatal(err)
	}
	if err := f.producer().Write(t.Context(), item{Key: strings.Repeat("x", row.SizeMax)}, nil); err == nil || !strings.Contains(err.Error(), "8 MiB") {
		t.Fatal(err)
	}
	f.expectRange(f.take(f.subscribe(client.UntilEnd()), -1), 0, 0)
}

func TestTheLargestRowsPassThroughASmallBuffer(t *testing.T) {
	f := start(t, "'partitions' = '1'")
	p, large := f.producer(client.WithBufferBytes(1)), strings.Repeat("x", row.SizeMax-16)
	f.check(p.Write(t.Context(), item{large, 0}, nil))
	_, err := p.WriteSync(t.Context(), item{large, 1}, item{large, 2}, item{large, 3})
	f.check(errors.Join(err, p.Close(t.Context())))
	f.expectRange(f.take(f.subscribe(client.UntilEnd()), -1), 0, 4)
	f.expect(p.Write(t.Context(), item{}, nil), client.ErrClosed)
}

func TestConcurrentWritersShareAProducer(t *testing.T) {
	f := start(t, "'partitions' = '2', 'type' = 'high-throughput'")
	p := f.producer()
	var writers sync.WaitGroup
	for w := range 8 {
		writers.Go(func() {
			for n := 100 * w; n < 100*w+100; n += 2 {
				_, err := p.WriteSync(t.Context(), item{N: n})
				if err = errors.Join(err, p.Write(t.Context(), item{N: n + 1}, nil)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	f.check(p.Flush(t.Context()))
	f.expectRange(f.take(f.subscribe(client.UntilEnd()), -1), 0, 800)
}

func TestBatchesWhoseAnswersWereLostAreStoredOnce(t *testing.T) {
	f, proxy := startBehindProxy(t)
	p := f.producer()
	_, err := p.WriteSync(t.Context(), item{N: 0})
	f.check(err)
	proxy.deaf.Store(true)
	before, offsets := proxy.received.Load(), []int64{0}
	for n := 1; n < 50; n++ {
		f.check(p.Write(t.Context(), item{strings.Repeat("x", 50<<10), n}, func(r client.Result) { offsets = append(offsets, r.Offset) }))
	}
	f.until("answers are lost", func() bool { return proxy.received.Load() > before+100 })
	proxy.cut()
	proxy.deaf.Store(false)
	f.check(p.Flush(t.Context()))
	for n, offset := range offsets {
		if offset != int64(n) || len(offsets) != 50 {
			t.Fatalf("the offsets were %v", offsets)
		}
	}
	f.expectRange(f.take(f.subscribe(client.UntilEnd()), -1), 0, 50)
}

func TestASilentNodeGivesAnUnknownOutcomeAndAFullBufferBlocks(t *testing.T) {
	f, proxy := startBehindProxy(t, client.WithTimeout(2*time.Second))
	p := f.producer(client.WithBufferBytes(1))
	_, err := p.WriteSync(t.Context(), item{N: 0})
	f.check(err)
	proxy.deaf.Store(true)
	f.check(p.Write(t.Context(), item{N: 1}, nil))
	impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if err := p.Write(impatient, item{N: -1}, nil); !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, client.ErrOutcomeUnknown) {
		t.Fatalf("a write that found no room: %v", err)
	}
	err = p.Flush(t.Context())
	f.expect(err, client.ErrUnavailable)
	f.expect(err, client.ErrOutcomeUnknown)

	// The row in doubt was in fact stored, so its sequence must not be used again.
	proxy.cut()
	proxy.deaf.Store(false)
	_, err = p.WriteSync(t.Context(), item{N: 2})
	f.check(errors.Join(err, p.Flush(t.Context())))
	f.expectRange(f.take(f.subscribe(client.UntilEnd()), -1), 0, 3)
}

func TestAlterReachesRunningProducersAndReaders(t *testing.T) {
	f := start(t, "'partitions' = '1'")
	p, plain, grouped := f.producer(), f.subscribe(), f.subscribe(client.InGroup("g"))
	f.exec("ALTER STREAM s SET ('partitions' = '2', 'type' = 'high-throughput')")
	n := 0
	f.until("a row goes to the new partition", func() bool {
		rows := make([]any, 100)
		for i := range rows {
			rows[i], n = item{N: n}, n+1
		}
		results, err := p.WriteSync(t.Context(), rows...)
		f.check(err)
		return results[99].Partition == 1
	})
	f.expectRange(f.take(plain, n), 0, n)
	f.expectRange(f.take(grouped, n), 0, n)
}

func TestHandlesOfADroppedStreamFailEvenIfItsNameReturns(t *testing.T) {
	f := start(t, "'partitions' = '1'")
	p, sub := f.producer(), f.subscribe()
	f.exec("DROP STREAM s; " + columns)
	_, err := p.WriteSync(t.Context(), item{})
	f.expect(err, client.ErrNotFound)
	_, err = sub.Next(t.Context())
	f.expect(err, client.ErrNotFound)
	_, err = f.Subscribe(t.Context(), "s", client.FromPosition(sub.Position()))
	f.expect(err, client.ErrOutOfRange)
}

func TestTwoWritersWithOneIdempotencyKeyConflict(t *testing.T) {
	f := start(t, "'partitions' = '1'")
	first, second := f.producer(client.WithIdempotencyKey("k")), f.producer(client.WithIdempotencyKey("k"))
	_, err := first.WriteSync(t.Context(), item{N: 0})
	f.check(err)
	_, err = second.WriteSync(t.Context(), item{N: 7})
	f.expect(err, client.ErrConflict)
	results, err := f.producer(client.WithIdempotencyKey("k")).WriteSync(t.Context(), item{N: 0}, item{N: 1})
	if got := fmt.Sprint(results[0].Offset, results[1].Offset, err); got != "-1 1 <nil>" {
		t.Fatal(got)
	}
}

func TestClosingTheClientEndsWhatIsOpen(t *testing.T) {
	f := start(t, "'partitions' = '1'")
	p, sub := f.producer(), f.subscribe(client.InGroup("g"))
	f.Close()
	f.expect(p.Write(t.Context(), item{}, nil), client.ErrClosed)
	_, err := sub.Next(t.Context())
	f.expect(err, client.ErrClosed)
	_, err = f.Exec(t.Context(), "SHOW STREAMS")
	f.expect(err, client.ErrClosed)
}

func TestAKeyReusedForOtherRowsStoresNoneOfThem(t *testing.T) {
	f := start(t, "'partitions' = '4', 'key' = 'key'")
	write := func(keys string) (skipped bool, err error) {
		p := f.producer(client.WithIdempotencyKey("k"))
		for n, key := range keys {
			err = errors.Join(err, p.Write(t.Context(), item{string(key), n}, func(r client.Result) { skipped = skipped || r.Skipped }))
		}
		return skipped, errors.Join(err, p.Close(t.Context()))
	}
	_, err := write("a")
	f.check(err)
	for _, other := range []string{"b", "bcdefgha"} {
		_, err = write(other)
		f.expect(err, client.ErrConflict)
	}
	f.expect(f.producer(client.WithIdempotencyKey("k")).CheckResume(t.Context(), slices.Values([]any{item{"b", 0}})), client.ErrConflict)
	ended, end := context.WithCancel(t.Context())
	end()
	f.expect(f.producer(client.WithIdempotencyKey("k")).CheckResume(ended, slices.Values([]any{item{"b", 0}})), client.ErrCanceled)
	if skipped, err := write("a"); !skipped || err != nil {
		t.Fatalf("the first input again: skipped=%v, %v", skipped, err)
	}
	f.expectRange(f.take(f.subscribe(client.UntilEnd()), -1), 0, 1)
}

func TestAnEndedContextWritesNothing(t *testing.T) {
	f := start(t, "'partitions' = '1'")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := f.producer().WriteSync(ended, item{}); !errors.Is(err, context.Canceled) || errors.Is(err, client.ErrOutcomeUnknown) {
		t.Fatal(err)
	}
}

func TestStatementsThatOnlyReadAreResumedAfterACut(t *testing.T) {
	f, proxy := startBehindProxy(t)
	before, done := proxy.received.Load(), make(chan struct{})
	go func() {
		defer close(done)
		f.until("results are coming", func() bool { return proxy.received.Load() > before+5000 })
		proxy.cut()
	}()
	if results := f.exec(strings.Repeat("SHOW DATABASES;", 20000)); len(results) != 20000 {
		t.Errorf("%d results", len(results))
	}
	<-done
}
