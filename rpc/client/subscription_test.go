package client_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarnstore/tarn/rpc/client"
)

func TestSubscriptionsStartWhereTheyAreTold(t *testing.T) {
	f := start(t, "'partitions' = '3'")
	f.write(0, 500)
	fromEnd, bounded := f.subscribe(client.FromEnd()), f.subscribe(client.UntilEnd())
	results, err := f.producer().WriteSync(t.Context(), item{N: 500})
	f.check(err)
	f.write(501, 900)
	f.expectRange(f.take(fromEnd, 400), 500, 900)
	f.expectRange(f.take(f.subscribe(client.FromTime(results[0].Time), client.UntilEnd()), -1), 500, 900)

	head := f.take(bounded, 77)
	saved := bounded.Position()
	f.expectRange(slices.Concat(head, f.take(bounded, -1)), 0, 500)
	f.expectRange(slices.Concat(head, f.take(f.subscribe(client.FromPosition(saved), client.UntilEnd()), -1)), 0, 900)

	saved.Offsets[0] = 9999
	_, err = f.Subscribe(t.Context(), "s", client.FromPosition(saved))
	f.expect(err, client.ErrOutOfRange)
}

func TestAStalledReaderIsSentOnlyItsCreditEvenAcrossReconnects(t *testing.T) {
	f, proxy := startBehindProxy(t)
	p := f.producer()
	for n := range 400 {
		f.check(p.Write(t.Context(), item{strings.Repeat("x", 100<<10), n}, nil))
	}
	f.check(p.Flush(t.Context()))
	sub := f.subscribe()
	f.until("the credit is used", func() bool { return proxy.received.Load() >= 4<<20 })
	for n := 400; n < 410; n++ {
		proxy.cut()
		f.write(n, n+1)
	}
	if got := proxy.received.Load(); got > 16<<20 {
		t.Fatalf("the node sent %d of 40 MB to a reader that took nothing", got)
	}
	f.expectRange(f.take(sub, 410), 0, 410)
}

func TestAGroupResumesAfterWhatWasHandled(t *testing.T) {
	f := start(t, "'partitions' = '1'")
	f.write(0, 10)
	for _, step := range []struct {
		from, to int
		commit   bool
	}{{0, 3, false}, {2, 6, true}, {6, 10, true}} {
		sub := f.subscribe(client.InGroup("g"))
		f.expectRange(f.take(sub, step.to-step.from), step.from, step.to)
		if step.commit {
			f.check(sub.Commit(t.Context()))
		}
		f.check(sub.Close(t.Context()))
	}
	// A group that starts at the end has a position before it has read a row.
	f.check(f.subscribe(client.InGroup("late"), client.FromEnd()).Close(t.Context()))
	f.write(10, 12)
	f.expectRange(f.take(f.subscribe(client.InGroup("late"), client.FromEnd(), client.UntilEnd()), -1), 10, 12)
}

func TestMembersSharePartitionsWithoutRepeats(t *testing.T) {
	f := start(t, "'partitions' = '4'")
	f.write(0, 2000)
	first := f.subscribe(client.InGroup("g"))
	numbers := f.take(first, 10)
	second := f.subscribe(client.InGroup("g"))
	drain := func(subs ...*client.Subscription) {
		for _, sub := range subs {
			brief, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
			records, err := sub.Poll(brief, 20)
			if cancel(); !errors.Is(err, context.DeadlineExceeded) {
				f.check(err)
			}
			for _, record := range records {
				n, _ := record.Get("n")
				numbers = append(numbers, int(n.(int32)))
			}
		}
	}
	held := func(sub *client.Subscription) int {
		return len(slices.DeleteFunc(sub.Position().Offsets, func(offset int64) bool { return offset < 0 }))
	}
	f.until("each has two partitions", func() bool { drain(first, second); return held(first) == 2 && held(second) == 2 })
	f.write(2000, 3000)
	drain(first, second)
	if _, err := f.Exec(t.Context(), "DROP GROUP g ON s"); !errors.Is(err, client.ErrInvalid) {
		t.Fatalf("dropping a live group: %v", err)
	}
	f.check(errors.Join(first.Commit(t.Context()), first.Close(t.Context())))
	f.until("all is read", func() bool { drain(second); return len(numbers) >= 3000 })
	f.expectRange(numbers, 0, 3000)
}

func TestAMemberThatWasAwayIsToldItWasFenced(t *testing.T) {
	f, proxy := startBehindProxy(t)
	f.write(0, 10)
	away := f.subscribe(client.InGroup("g"))
	f.take(away, 1)
	proxy.deaf.Store(true)
	direct := fixture{T: t, Client: proxy.bypass(f)}
	direct.until("the session has lapsed", func() bool {
		members, _ := direct.exec("SHOW GROUPS")[0].Rows[0].Get("members")
		return members == int64(0)
	})
	direct.exec("DROP GROUP g ON s")
	proxy.cut()
	proxy.deaf.Store(false)
	f.expect(away.Commit(t.Context()), client.ErrFenced)
	f.expectRange(f.take(away, 10), 0, 10)
}

func TestAPollOfCompressedRowsStaysSmall(t *testing.T) {
	f := start(t, "'compression' = 'zstd'")
	p := f.producer()
	for n := range 60 {
		f.check(p.Write(t.Context(), item{strings.Repeat("x", 1<<20), n}, nil))
	}
	f.check(p.Flush(t.Context()))
	if records, err := f.subscribe().Poll(t.Context(), 0); err != nil || len(records) > 5 {
		t.Fatalf("%d rows of a MiB each, %v", len(records), err)
	}
}

func TestCloseLeavesTheGroupEvenAfterItsContextEnded(t *testing.T) {
	f := start(t, "'partitions' = '1'")
	f.write(0, 10)
	sub := f.subscribe(client.InGroup("g"))
	f.take(sub, 5)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	f.check(sub.Close(ended))
	if got := f.exec("SHOW GROUPS")[0].Rows[0].String(); !strings.Contains(got, `"lag":6,"members":0`) {
		t.Fatal(got)
	}
}

func TestAMemberThatStopsReadingLosesItsPartitionsUntilItReadsAgain(t *testing.T) {
	f := start(t, "'partitions' = '2'")
	f.write(0, 300)
	stalled := f.subscribe(client.InGroup("g"), client.WithStallTimeout(time.Millisecond))
	f.take(stalled, 1)
	other := f.subscribe(client.InGroup("g"))
	f.expectRange(f.take(other, 300), 0, 300)
	f.check(errors.Join(other.Commit(t.Context()), other.Close(t.Context())))
	f.write(300, 301)
	f.expectRange(f.take(stalled, 1), 300, 301)
}
