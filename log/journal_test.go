package log

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/tarnstore/tarn/log/disk"
)

func newJournal(fs vfs.FS, fileBytes int64) *Journal {
	return &Journal{FS: fs, Dir: "/", FileBytes: fileBytes, Logger: slog.New(slog.DiscardHandler)}
}

// journaled is what a new process would open a log with.
func journaled(fs vfs.FS, dir string) Options {
	return Options{FS: fs, Dir: dir, SegmentBytes: 16 << 10, Journal: newJournal(fs, 20<<10)}
}

func openIn(t testing.TB, j *Journal, dir string) *Log {
	t.Helper()
	opts := Options{FS: j.FS, Dir: dir, Journal: j}
	check(t, Create(opts, Tip{}))
	l, err := Open(opts)
	check(t, err)
	return l
}

func appendSome(t testing.TB, l *Log, seed uint64, n int) (entries []Entry) {
	t.Helper()
	for r := rand.New(rand.NewPCG(seed, 0)); len(entries) < n; {
		_, tip := l.Bounds()
		entries = append(entries, randomEntries(r, tip, 1, 200)...)
		check(t, l.Append(entries[len(entries)-1:]))
	}
	return entries
}

func powerCut(mem *vfs.MemFS) vfs.FS { return mem.CrashClone(vfs.CrashCloneCfg{}) }

func onSync(fs vfs.FS, do func(path string) error) vfs.FS {
	return errorfs.Wrap(fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSyncData {
			return do(op.Path)
		}
		return nil
	}))
}

func TestEveryCallFailsInTurnUnderAJournalAndThenPowerFails(t *testing.T) {
	for call, fired := 0, true; fired; call++ {
		mem := vfs.NewCrashableMem()
		check(t, Create(journaled(mem, "/log"), Tip{}))
		fired = false
		opts := journaled(failCall(mem, call, &fired), "/log")
		surely, maybe := workload(opts)
		opts.Journal.drainers.Wait()
		for _, percent := range []int{0, 50, 100} {
			crashed := mem.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: percent, RNG: rand.New(rand.NewPCG(uint64(call), 0))})
			expectRecovered(t, journaled(crashed, "/log"), surely, maybe)
		}
		accepted := expectRecovered(t, journaled(mem, "/log"), surely, maybe)
		expectRecovered(t, journaled(powerCut(mem), "/log"), accepted, accepted)
	}
}

func TestAReplayCanFailAtAnyCall(t *testing.T) {
	mem := vfs.NewCrashableMem()
	entries := appendSome(t, openIn(t, newJournal(mem, 0), "/log"), 1, 20)
	for call, fired := 0, true; fired; call++ {
		fired = false
		crashed := mem.CrashClone(vfs.CrashCloneCfg{})
		opts := journaled(failCall(crashed, call, &fired), "/log")
		if _, err := Open(opts); errors.Is(err, disk.ErrCorrupt) {
			t.Fatalf("call %d: an I/O error passed for damage: %v", call, err)
		}
		expectRecovered(t, journaled(powerCut(crashed), "/log"), entries, entries)
		if fired {
			expectRecovered(t, opts, entries, entries)
		}
	}
}

func TestLogsShareSyncsAndKeepEverything(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const logs = 48
		mem, gate := vfs.NewCrashableMem(), make(chan struct{})
		var syncs atomic.Int32
		j := newJournal(onSync(mem, func(string) error { syncs.Add(1); <-gate; return nil }), 0)
		written := make([][]Entry, logs)
		var writers sync.WaitGroup
		for i := range logs {
			l := openIn(t, j, fmt.Sprint("/", i))
			writers.Go(func() { written[i] = appendSome(t, l, uint64(i), 1) })
			if i == 0 {
				synctest.Wait() // until its sync has begun
			}
		}
		for gathered := 0; gathered < logs-1; {
			if j.mu.Lock(); j.gathering != nil {
				gathered = len(j.gathering.logs)
			}
			j.mu.Unlock()
		}
		close(gate)
		if writers.Wait(); syncs.Load() != 2 {
			t.Errorf("%d appends took %d syncs", logs, syncs.Load())
		}
		after := newJournal(powerCut(mem), 0)
		for i, entries := range written {
			expectRecovered(t, Options{FS: after.FS, Dir: fmt.Sprint("/", i), Journal: after}, entries, entries)
		}
	})
}

func TestPowerFailsWhileManyLogsGoRoundTheJournal(t *testing.T) {
	const logs, appends = 6, 150
	mem := vfs.NewCrashableMem()
	j := newJournal(mem, 4<<10)
	planned, acknowledged := make([][]Entry, logs), make([]atomic.Int32, logs)
	var writers sync.WaitGroup
	var opened []*Log
	for i := range logs {
		opened = append(opened, openIn(t, j, fmt.Sprint("/", i)))
		planned[i] = randomEntries(rand.New(rand.NewPCG(uint64(i), 0)), Tip{}, appends, 300)
	}
	for i, l := range opened {
		writers.Go(func() {
			for n := range appends {
				if err := l.Append(planned[i][n : n+1]); err != nil {
					t.Error(err)
				}
				acknowledged[i].Add(1)
			}
		})
	}
	for seed := uint64(0); acknowledged[0].Load() < appends || seed == 0; seed++ {
		var surely [logs]int32
		for i := range logs {
			surely[i] = acknowledged[i].Load()
		}
		after := newJournal(mem.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: int(seed % 2 * 50), RNG: rand.New(rand.NewPCG(seed, 0))}), 0)
		for i := range logs {
			expectRecovered(t, Options{FS: after.FS, Dir: fmt.Sprint("/", i), Journal: after}, planned[i][:surely[i]], planned[i])
		}
	}
	writers.Wait()
	for _, l := range opened {
		check(t, l.Close())
	}
	check(t, j.Close())
	names, err := mem.List("/")
	if check(t, err); len(names) != logs {
		t.Errorf("a clean stop left %v", names)
	}
	for i, entries := range planned {
		expectRecovered(t, Options{FS: powerCut(mem), Dir: fmt.Sprint("/", i)}, entries, entries)
	}
}

func TestAJournalThatCannotSyncCostsNoAppendAndRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mem := vfs.NewCrashableMem()
		var failing atomic.Bool
		l := openIn(t, newJournal(onSync(mem, func(path string) error {
			if failing.Load() && strings.Contains(path, "journal") {
				return errorfs.ErrInjected
			}
			return nil
		}), 0), "/log")
		var entries []Entry
		for _, fail := range []bool{false, true, true, true, false} {
			failing.Store(fail)
			entries = append(entries, appendSome(t, l, 1, 3)...)
			time.Sleep(journalRetry)
			if synctest.Wait(); !fail && !l.journaled {
				t.Fatal("the journal is not used")
			}
			expectRecovered(t, journaled(powerCut(mem), "/log"), entries, entries)
		}
	})
}

// Linux marks pages clean when their sync fails, and can then drop them.
func TestWhatAFailedSyncOfASegmentLostComesBackFromTheJournal(t *testing.T) {
	for _, reopenFirst := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			mem := vfs.NewCrashableMem()
			var failing atomic.Bool
			j := newJournal(onSync(mem, func(path string) error {
				if strings.HasPrefix(path, "/sick") && failing.Swap(false) {
					return errorfs.ErrInjected
				}
				return nil
			}), 4<<10)
			sick, other := openIn(t, j, "/sick"), openIn(t, j, "/other")
			entries := appendSome(t, sick, 1, 3)
			failing.Store(true)
			others := appendSome(t, other, 2, 100)
			synctest.Wait()
			if err := sick.SyncWatermark(); !errors.Is(err, errorfs.ErrInjected) {
				t.Fatalf("the log says %v", err)
			}
			check(t, sick.Close())
			rewrite(t, Options{FS: mem}, sick.path(1, segmentSuffix), func(data []byte) []byte { return data[:segmentHeaderSize] })
			expectRecovered(t, journaled(powerCut(mem), "/sick"), entries, entries)
			if reopenFirst {
				entries = expectRecovered(t, sick.Options, entries, entries)
			}
			for range 3 {
				time.Sleep(journalRetry)
				others = append(others, appendSome(t, other, 3, 30)...)
				synctest.Wait()
			}
			if j.files[0].full || j.files[1].full {
				t.Error("the journal is stuck")
			}
			expectRecovered(t, journaled(powerCut(mem), "/sick"), entries, entries)
			expectRecovered(t, journaled(powerCut(mem), "/other"), others, others)
		})
	}
}

func TestDamageToTheJournalNeverPassesForATornTail(t *testing.T) {
	mem := vfs.NewCrashableMem()
	j := newJournal(mem, 1<<10)
	l := openIn(t, j, "/log")
	appendSome(t, l, 1, 3)
	check(t, l.SyncWatermark())
	for at := range j.current.end {
		opts := journaled(powerCut(mem), "/log")
		rewrite(t, opts, j.path(0), func(data []byte) []byte { data[at] ^= 4; return data })
		expectDamage(t, opts, "flip", at)
	}
	opts := journaled(powerCut(mem), "/log")
	check(t, opts.FS.Remove(j.path(0)))
	expectDamage(t, opts, "remove")
}

// twoLogs has lost its power before any watermark was synced.
func twoLogs(t *testing.T) (fs vfs.FS, firstGroupBytes int64, a, b []Entry) {
	mem := vfs.NewCrashableMem()
	j := newJournal(mem, 1<<20)
	la, lb := openIn(t, j, "/a"), openIn(t, j, "/b")
	a, firstGroupBytes = appendSome(t, la, 1, 1), j.current.end
	b = appendSome(t, lb, 2, 20)
	a = append(a, appendSome(t, la, 3, 20)...)
	return powerCut(mem), firstGroupBytes, a, b
}

func TestADamagedGroupCostsOnlyItsOwnLogsAndTheyKnowIt(t *testing.T) {
	_, firstGroupBytes, _, _ := twoLogs(t)
	for at := range min(firstGroupBytes, 2*groupHeaderSize) {
		fs, _, _, b := twoLogs(t)
		opts := journaled(fs, "/a")
		rewrite(t, opts, "/journal-0", func(data []byte) []byte { data[at] ^= 4; return data })
		expectDamage(t, opts, "flip", at)
		opts.Dir = "/b"
		expectRecovered(t, opts, b, b)
		expectDamage(t, journaled(fs, "/a"), "after a restart", at)
	}
}

func TestAReadErrorThatPassesCostsNothing(t *testing.T) {
	for _, path := range []string{"/journal-0", "/a/" + fileName(1, segmentSuffix)} {
		mem, _, a, _ := twoLogs(t)
		var failed atomic.Bool
		expectRecovered(t, journaled(errorfs.Wrap(mem, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Path == path && (op.Kind == errorfs.OpFileRead || op.Kind == errorfs.OpFileReadAt) && !failed.Swap(true) {
				return &os.PathError{Op: "read", Path: path, Err: syscall.EIO}
			}
			return nil
		})), "/a"), a, a)
		if !failed.Load() {
			t.Errorf("%s was not read", path)
		}
	}
}

func TestALogThatCannotBeReplayedHoldsUpNoOtherAndKeepsItsRecords(t *testing.T) {
	for _, abandon := range []bool{false, true} {
		mem, _, a, b := twoLogs(t)
		var mended atomic.Bool
		j := newJournal(onSync(mem, func(path string) error {
			if strings.HasPrefix(path, "/a/") && !mended.Load() {
				return errorfs.ErrInjected
			}
			return nil
		}), 1<<10)
		sick := Options{FS: j.FS, Dir: "/a", Journal: j}
		if _, err := Open(sick); !errors.Is(err, errorfs.ErrInjected) || !strings.Contains(err.Error(), "/a") {
			t.Fatal(err)
		}
		l, err := Open(Options{FS: j.FS, Dir: "/b", Journal: j})
		check(t, err)
		b = append(b, appendSome(t, l, 4, 30)...)
		if check(t, l.Close()); abandon {
			j.Abandon("/a")
			check(t, j.Close())
			continue
		}
		j.drainers.Wait()
		after := powerCut(mem.(*vfs.MemFS))
		expectRecovered(t, journaled(after, "/a"), a, a)
		expectRecovered(t, journaled(after, "/b"), b, b)
		mended.Store(true)
		expectRecovered(t, sick, a, a)
	}
}

func TestARecordThatFailedNeverReplacesALaterEntry(t *testing.T) {
	mem := vfs.NewMem()
	var failing atomic.Bool
	l := openIn(t, newJournal(onSync(mem, func(string) error {
		if failing.Load() {
			return errorfs.ErrInjected
		}
		return nil
	}), 0), "/log")
	failing.Store(true)
	failed := randomEntries(rand.New(rand.NewPCG(1, 1)), Tip{}, 1, 200)
	if l.Append(failed) == nil {
		t.Fatal("nothing was synced")
	}
	l.Journal.drainers.Wait()
	check(t, l.Close())
	rewrite(t, Options{FS: mem}, l.path(1, segmentSuffix), func(data []byte) []byte { return data[:segmentHeaderSize] })
	failing.Store(false)
	l, err := Open(l.Options)
	check(t, err)
	check(t, l.CutAfter(0))
	later := []Entry{NewEntry(Header{Kind: KindRows, Index: 1, Term: 2}, make([]byte, 2*journaledBytesMax))}
	check(t, l.Append(later))
	expectRecovered(t, journaled(mem, "/log"), later, later)
}

func TestALogGetsNothingOfAnEarlierOneInItsPlace(t *testing.T) {
	mem := vfs.NewCrashableMem()
	j := newJournal(mem, 0)
	old := openIn(t, j, "/log")
	appendSome(t, old, 1, 5)
	check(t, errors.Join(old.Close(), mem.RemoveAll("/log")))
	entries := appendSome(t, openIn(t, j, "/log"), 2, 2)
	expectRecovered(t, journaled(powerCut(mem), "/log"), entries, entries)
}

func TestAJournalFromALaterReleaseIsRefusedByName(t *testing.T) {
	mem := vfs.NewCrashableMem()
	j := newJournal(mem, 0)
	appendSome(t, openIn(t, j, "/log"), 1, 1)
	opts, newer := journaled(powerCut(mem), "/log"), groupFormat
	newer.Version++
	rewrite(t, opts, j.path(0), func(data []byte) []byte { newer.SealInPlace(data[4:j.current.end]); return data })
	if _, err := Open(opts); !errors.Is(err, disk.ErrNewer) || !strings.Contains(err.Error(), "the journal has format version 2") {
		t.Fatal(err)
	}
}

func sealed(generation uint64, records []byte) []byte {
	data := slices.Concat(make([]byte, groupHeaderSize), records)
	sealGroup(data, generation)
	return data
}

func TestAReplayStopsAtWhatAnEarlierUseLeft(t *testing.T) {
	s := newSegment(1, Tip{})
	got, damaged, err := parseJournal(slices.Concat(sealed(2, appendRecord(nil, "new", s, []byte{1})), sealed(1, appendRecord(nil, "old", s, []byte{1}))))
	if check(t, err); damaged || len(got) != 1 || got[target{"new", 1, s.nonce}] == nil {
		t.Fatal(got)
	}
}

func FuzzParseJournal(f *testing.F) {
	f.Add(appendRecord(nil, "1-1/log", newSegment(1, Tip{}), []byte("frames")))
	f.Add(appendRecord(nil, "../log", newSegment(1, Tip{}), []byte("frames")))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, file := range [][]byte{data, sealed(1, data)} {
			got, _, _ := parseJournal(file)
			for to, records := range got {
				if strings.HasPrefix(to.log, "../") || strings.HasPrefix(to.log, "/") || records[0].position < segmentHeaderSize {
					t.Fatalf("it would write to %+v at %d", to, records[0].position)
				}
			}
		}
	})
}
