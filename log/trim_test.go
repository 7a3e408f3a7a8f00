package log

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// evenEntries have one row and 100 bytes each, and arrive at ten times their index.
func evenEntries(after Index, n int) (entries []Entry) {
	for i := after + 1; i <= after+Index(n); i++ {
		h := Header{Kind: KindRows, Index: i, Term: 1, Offset: Offset(i - 1), Count: 1, Time: Micros(10 * i)}
		entries = append(entries, NewEntry(h, make([]byte, 100-frameHeaderSize)))
	}
	return entries
}

func trimExactly(l *Log, index Index) error {
	return errors.Join(l.Split(index), l.TrimThrough(index))
}

func storedBytes(t *testing.T, l *Log) (size int64) {
	names, err := l.FS.List(l.Dir)
	check(t, err)
	for _, name := range names {
		if info, err := l.FS.Stat(l.FS.PathJoin(l.Dir, name)); strings.HasSuffix(name, segmentSuffix) {
			check(t, err)
			size += info.Size() - segmentHeaderSize
		}
	}
	return size
}

func TestASplitCarriesASmallTailAndRollsPastALargeOne(t *testing.T) {
	l := newLog(t, vfs.NewMem(), 0)
	const last = 2 * carryBytesMax / 100
	check(t, l.Append(evenEntries(0, last)))
	for _, step := range []struct {
		through, base Index
		segments      int
	}{{5, 0, 2}, {5, 0, 2}, {last - 5, last - 5, 1}, {last - 2, last - 2, 1}, {last - 3, last - 2, 1}, {last, last, 1}} {
		check(t, errors.Join(trimExactly(l, step.through), l.Sweep(t.Context())))
		base, tip := l.Bounds()
		if size := storedBytes(t, l); base.Index != step.base || tip.Index != last || len(l.segments) != step.segments || size != 100*int64(last-base.Index) {
			t.Fatalf("%+v: entries %d to %d in %d segments of %d bytes", step, base.Index+1, tip.Index, len(l.segments), size)
		}
	}
}

func TestTimesAndSizesAreKnownWithoutTheDisk(t *testing.T) {
	l := newLog(t, vfs.NewMem(), 0)
	check(t, errors.Join(l.Roll(1000, 0), l.Append(evenEntries(0, 10)), l.Roll(9, 0)))
	if len(l.segments) != 1 || l.ArrivedBy(9) != 0 || l.ArrivedBy(45) != 4 || l.Size(3, 7) != 400 {
		t.Fatalf("%d segments, %d by 45, %d bytes", len(l.segments), l.ArrivedBy(45), l.Size(3, 7))
	}
	check(t, errors.Join(l.Roll(10, 0), l.Roll(1000, 0), l.Append(evenEntries(10, 10))))
	if len(l.segments) != 2 || l.ArrivedBy(45) > 4 || l.ArrivedBy(105) != 10 || l.ArrivedBy(999) != 20 || l.Size(0, 15) != 1500 || l.Boundary(15) != 10 {
		t.Fatalf("%d segments, %d by 105, %d bytes", len(l.segments), l.ArrivedBy(105), l.Size(0, 15))
	}
}

func TestRollingPausesWhileNothingCanBeTrimmed(t *testing.T) {
	l := newLog(t, vfs.NewMem(), 0)
	for i := range Index(2 * rolledMax) {
		check(t, errors.Join(l.Append(evenEntries(i, 1)), l.Roll(1e6, 0)))
	}
	paused := len(l.segments)
	if check(t, l.Roll(1e6, 5)); paused != rolledMax || len(l.segments) != rolledMax+1 {
		t.Fatalf("%d segments, and then %d", paused, len(l.segments))
	}
}

func TestReadersNeverNoticeASplit(t *testing.T) {
	l := newLog(t, vfs.NewMem(), 0)
	check(t, l.Append(evenEntries(0, 8)))
	var readers sync.WaitGroup
	var done atomic.Bool
	for range 3 {
		readers.Go(func() {
			for !done.Load() {
				_, tip := l.Bounds()
				run, readErr := l.Read(tip.Index, tip.Index, 0)
				offset, seekErr := l.SeekTime(tip.Time, tip)
				err := errors.Join(readErr, seekErr)
				if base, _ := l.Bounds(); base.Index >= tip.Index && errors.Is(err, ErrAbsent) && !isDamage(err) {
					continue
				}
				if err != nil || run.Entries[0].Tip() != tip || offset != tip.End-1 {
					t.Errorf("entry %d: %v; at its time: %d, %v", tip.Index, readErr, offset, seekErr)
					return
				}
			}
		})
	}
	defer readers.Wait()
	defer done.Store(true)
	for i := range Index(300) {
		check(t, errors.Join(l.Append(evenEntries(8+i, 1)), trimExactly(l, i+1), l.Sweep(t.Context())))
	}
}

func TestAReadFollowsItsEntryIntoANewSegment(t *testing.T) {
	var l *Log
	var armed atomic.Bool
	l = newLog(t, errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpOpen && armed.CompareAndSwap(true, false) {
			check(t, errors.Join(trimExactly(l, 5), l.Sweep(t.Context())))
		}
		return nil
	})), 0)
	entries := evenEntries(0, 8)
	check(t, errors.Join(l.Append(entries), l.Roll(tipOf(entries).Time, 0))) // only a finished segment is opened for a read
	armed.Store(true)
	if run, err := l.Read(6, 8, 1000); err != nil || !slices.EqualFunc(run.Entries, entries[5:], sameEntry) || armed.Load() {
		t.Fatalf("%d entries, %v", len(run.Entries), err)
	}
}

func TestAppendsGoOnWhileFilesAreDeleted(t *testing.T) {
	deleting, release := make(chan struct{}, 100), make(chan struct{})
	l := newLog(t, errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpRemoveAll {
			deleting <- struct{}{}
			<-release
		}
		return nil
	})), 1)
	for i := range Index(5) {
		check(t, l.Append(evenEntries(i, 1)))
	}
	check(t, errors.Join(l.Append(evenEntries(5, 2)), trimExactly(l, 6)))
	swept := make(chan error)
	go func() { swept <- l.Sweep(t.Context()) }()
	<-deleting
	check(t, errors.Join(l.Append(evenEntries(7, 1)), l.CutAfter(6), l.Append(evenEntries(6, 2)), l.SyncWatermark()))
	close(release)
	if check(t, <-swept); storedBytes(t, l) != 200 {
		t.Fatalf("%d bytes are left", storedBytes(t, l))
	}
}

func TestWhatACrashLeavesOfTrimmedSegmentsIsSweptLater(t *testing.T) {
	for seed := range uint64(20) {
		mem := vfs.NewCrashableMem()
		l := newLog(t, mem, 1)
		for i := range Index(8) {
			check(t, l.Append(evenEntries(i, 1)))
		}
		check(t, l.TrimThrough(6))
		// Deletions are not synced, and so any of them may have reached the disk.
		for r, number := rand.New(rand.NewPCG(seed, 0)), uint64(1); number <= 6; number++ {
			if r.IntN(2) == 0 {
				check(t, mem.Remove(l.path(number, segmentSuffix)))
			}
		}
		l, err := Open(l.Options)
		check(t, err)
		check(t, l.Sweep(t.Context()))
		if got, err := readAll(l); err != nil || !slices.EqualFunc(got, evenEntries(6, 2), sameEntry) || storedBytes(t, l) != 200 {
			t.Fatalf("seed %d: %d entries in %d bytes, %v", seed, len(got), storedBytes(t, l), err)
		}
	}
}
