package log

import (
	"fmt"
	"math"
	"path/filepath"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// repeater appends one payload again and again.
func repeater(t testing.TB, l *Log, size int) func() {
	entries := []Entry{NewEntry(Header{Kind: KindRows}, make([]byte, size))}
	return func() {
		if entries[0].Index++; l.Append(entries) != nil {
			t.Error("an append failed")
		}
	}
}

func realJournal(t testing.TB) *Journal {
	j := newJournal(vfs.Default, 0)
	j.Dir = t.TempDir()
	t.Cleanup(func() { check(t, j.Close()) })
	return j
}

func realLog(t testing.TB, j *Journal, number int) *Log {
	l := openIn(t, j, filepath.Join(j.Dir, fmt.Sprint(number)))
	t.Cleanup(func() { check(t, l.Close()) })
	return l
}

func BenchmarkSmallAppends(b *testing.B) {
	for _, logs := range []int{1, 48} {
		for _, shared := range []bool{true, false} {
			b.Run(fmt.Sprintf("logs=%d/journal=%v", logs, shared), func(b *testing.B) {
				j, appends := realJournal(b), make([]func(), logs)
				for i := range appends {
					l := realLog(b, j, i)
					if appends[i] = repeater(b, l, 200); !shared {
						l.Journal = nil
					}
				}
				b.ResetTimer()
				var writers sync.WaitGroup
				for i, add := range appends {
					writers.Go(func() {
						for n := i; n < b.N; n += logs {
							add()
						}
					})
				}
				writers.Wait()
			})
		}
	}
}

func reader(t testing.TB, size int) func() {
	l := realLog(t, realJournal(t), 0)
	repeater(t, l, size)()
	return func() {
		run, err := l.Read(1, 1, size)
		check(t, err)
		run.Release()
	}
}

func BenchmarkRead(b *testing.B) {
	b.SetBytes(512 << 10)
	for read := reader(b, 512<<10); b.Loop(); {
		read()
	}
}

func TestAppendsAndReadsAllocateLittle(t *testing.T) {
	// The limits leave room for the race detector, under which pools drop things.
	for name, c := range map[string]struct {
		do   func()
		most float64
	}{
		"a small append": {repeater(t, realLog(t, realJournal(t), 0), 200), 6},
		"a large append": {repeater(t, realLog(t, realJournal(t), 0), 128<<10), 3},
		"a large read":   {reader(t, 512<<10), 1},
	} {
		got := math.Inf(1)
		for range 8 { // the least, since they drop at random, and the journal's own goroutine counts too
			got = min(got, testing.AllocsPerRun(25, c.do))
		}
		if got > c.most {
			t.Errorf("%s allocates %v times, not %v", name, got, c.most)
		}
	}
}
