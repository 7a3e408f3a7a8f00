package client_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/client"
)

const trimmedAtOnce = "'archive.interval' = '1h', 'hot.retention' = '0s'"

// expire has retention remove all rows so far.
func (f fixture) expire() {
	f.Helper()
	f.exec("ALTER STREAM s SET ('retention' = '1s')")
	f.until("the rows have expired", func() bool {
		return fmt.Sprint(f.exec("ARCHIVE s; SELECT count(*) FROM s")[1].Rows[0].Values()) == "[0]"
	})
	f.exec("ALTER STREAM s SET ('retention' = 'forever')")
}

// resumers have each read 3 rows.
func (f fixture) resumers(group string) []client.SubscribeOption {
	f.Helper()
	sub := f.subscribe(client.InGroup(group))
	f.expectRange(f.take(sub, 3), 0, 3)
	f.check(sub.Commit(f.Context()))
	position := sub.Position()
	f.check(sub.Close(f.Context()))
	return []client.SubscribeOption{client.InGroup(group), client.FromPosition(position)}
}

func (f fixture) expectLag(want int) {
	f.Helper()
	groups := f.exec("SHOW GROUPS")[0]
	lag := slices.IndexFunc(groups.Schema.Fields(), func(field row.Field) bool { return field.Name == "lag" })
	if got := groups.Rows[0].Values()[lag]; got != int64(want) {
		f.Errorf("the group lags by %v, want %d", got, want)
	}
}

func TestReadersPassOverTruncatedRows(t *testing.T) {
	f := start(t, trimmedAtOnce)
	f.write(0, 10)
	follower, resumers := f.subscribe(), f.resumers("g")
	f.expectRange(f.take(follower, 10), 0, 10)
	f.exec("TRUNCATE STREAM s")
	f.expectLag(0)
	f.write(10, 15)
	f.expectLag(5)
	f.expectRange(f.take(follower, 5), 10, 15)
	for _, from := range resumers {
		sub := f.subscribe(from, client.UntilEnd())
		f.expectRange(f.take(sub, -1), 10, 15)
		f.check(sub.Close(t.Context()))
	}
	f.expectLag(0)
}

func TestReadersPassOverExpiredRowsOnlyIfTheyAskTo(t *testing.T) {
	f := start(t, trimmedAtOnce)
	f.write(0, 10)
	resumers := f.resumers("g")
	f.expire()
	f.write(10, 15)
	f.expectRange(f.take(f.subscribe(client.UntilEnd()), -1), 10, 15)
	f.expectRange(f.take(f.subscribe(resumers[1], client.UntilEnd(), client.WithSkipExpired(nil)), -1), 10, 15)
	for _, from := range resumers {
		sub := f.subscribe(from, client.UntilEnd())
		_, err := sub.Next(t.Context())
		f.expect(err, client.ErrOutOfRange)
		f.check(sub.Close(t.Context()))

		var skipped []int64
		sub = f.subscribe(from, client.UntilEnd(), client.WithSkipExpired(func(_ int, from, to int64) { skipped = append(skipped, from, to) }))
		if f.expectRange(f.take(sub, -1), 10, 15); !slices.Equal(skipped, []int64{3, 10}) {
			t.Errorf("skipped %v", skipped)
		}
		f.check(sub.Close(t.Context()))
	}
	f.expectLag(0)
}

func TestAFollowerThatWasCutOffIsToldOfExpiredRows(t *testing.T) {
	f, p := startBehindProxy(t)
	followers := []*client.Subscription{f.subscribe(), f.subscribe(client.FromEnd())}
	p.deaf.Store(true)
	direct := fixture{t, p.bypass(f)}
	direct.exec("INSERT INTO s VALUES ('a', 0)")
	direct.expire()
	direct.exec("INSERT INTO s VALUES ('a', 1)")
	p.cut()
	p.deaf.Store(false)
	for _, sub := range followers {
		_, err := sub.Next(t.Context())
		f.expect(err, client.ErrOutOfRange)
	}
}
