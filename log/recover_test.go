package log

import (
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/tarnstore/tarn/log/disk"
)

// failCall fails the nth file operation, and lets all others through.
func failCall(fs vfs.FS, n int, fired *bool) vfs.FS {
	var mu sync.Mutex
	return errorfs.Wrap(fs, errorfs.InjectorFunc(func(errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if n--; n == -1 {
			*fired = true
			return errorfs.ErrInjected
		}
		return nil
	}))
}

// trimmedMax is how far workload trims.
const trimmedMax = 25

// workload changes a log until a call fails. The log must then hold all of
// surely, and nothing but a prefix of maybe.
func workload(opts Options) (surely, maybe []Entry) {
	r := rand.New(rand.NewPCG(7, 7))
	l, err := Open(opts)
	for step := 0; err == nil && step < 24; step++ {
		switch step {
		case 5, 11:
			surely = surely[:len(surely)-4]
			if err = l.CutAfter(Index(len(surely))); err == nil {
				maybe = surely
			}
		case 8:
			err = l.TrimThrough(5)
		case 9:
			err = l.SyncWatermark()
		case 10, 20:
			err = l.Sweep(context.Background())
		case 16, 19: // with a tail to carry, and with none
			through := Index(len(surely) - (19-step)/2)
			if err = l.Split(through); err == nil {
				err = l.TrimThrough(through)
			}
		case 22:
			err = l.Roll(tipOf(surely).Time, 0)
		case 13, 17:
			if err = l.Close(); err == nil {
				l, err = Open(opts)
			}
		default:
			entries := randomEntries(r, tipOf(surely), 3, 6000)
			maybe = slices.Concat(surely, entries)
			if err = l.Append(entries); err == nil {
				surely = maybe
			}
		}
	}
	return surely, maybe
}

func expectRecovered(t *testing.T, opts Options, surely, maybe []Entry) []Entry {
	t.Helper()
	l, err := Open(opts)
	check(t, err)
	got, err := readAll(l)
	check(t, err)
	base, tip := l.Bounds()
	if base.Index > trimmedMax || int(tip.Index) < len(surely) || int(tip.Index) > len(maybe) ||
		!slices.EqualFunc(got, maybe[base.Index:tip.Index], sameEntry) {
		t.Fatalf("recovered entries %d to %d; want between %d and %d", base.Index+1, tip.Index, len(surely), len(maybe))
	}
	check(t, l.Sweep(t.Context()))
	more := randomEntries(rand.New(rand.NewPCG(1, 2)), tip, 1, 10)
	check(t, l.Append(more))
	return slices.Concat(maybe[:tip.Index], more)
}

func TestEveryCallFailsInTurnAndThenPowerFails(t *testing.T) {
	for call, fired := 0, true; fired; call++ {
		fired = false
		mem := vfs.NewCrashableMem()
		opts := Options{FS: mem, Dir: "/log", SegmentBytes: 16 << 10}
		check(t, Create(opts, Tip{}))
		opts.FS = failCall(mem, call, &fired)
		surely, maybe := workload(opts)
		for _, percent := range []int{0, 50, 100} {
			crashed := mem.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: percent, RNG: rand.New(rand.NewPCG(uint64(call), 0))})
			opts.FS = crashed
			expectRecovered(t, opts, surely, maybe)
		}
		// A restart without a power failure sees unsynced bytes. What it accepts must then last.
		opts.FS = mem
		accepted := expectRecovered(t, opts, surely, maybe)
		opts.FS = mem.CrashClone(vfs.CrashCloneCfg{})
		expectRecovered(t, opts, accepted, accepted)
	}
}

func TestRecoveryItselfCanFailAtAnyCall(t *testing.T) {
	mem := vfs.NewCrashableMem()
	opts := Options{FS: mem, Dir: "/log", SegmentBytes: 16 << 10}
	check(t, Create(opts, Tip{}))
	surely, _ := workload(opts)
	for call, fired := 0, true; fired; call++ {
		fired = false
		crashed := mem.CrashClone(vfs.CrashCloneCfg{})
		opts.FS = failCall(crashed, call, &fired)
		if _, err := Open(opts); errors.Is(err, disk.ErrCorrupt) {
			t.Fatalf("call %d: an I/O error passed for damage: %v", call, err)
		}
		opts.FS = crashed.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50, RNG: rand.New(rand.NewPCG(uint64(call), 0))})
		expectRecovered(t, opts, surely, surely)
	}
}

func TestAFailedSyncIsNeverRetried(t *testing.T) {
	failing := false
	l := newLog(t, errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if failing && op.Kind == errorfs.OpFileSyncData {
			return errorfs.ErrInjected
		}
		return nil
	})), 0)
	entries := randomEntries(rand.New(rand.NewPCG(1, 1)), Tip{}, 1, 10)
	for _, failing = range []bool{true, false} {
		if err := l.Append(entries); !errors.Is(err, errorfs.ErrInjected) {
			t.Fatalf("failing=%v: %v", failing, err)
		}
	}
}

// storedLog has three segments of two entries each, and its process was killed.
func storedLog(t *testing.T) (Options, []Entry) {
	l := newLog(t, vfs.NewMem(), 1)
	entries := randomEntries(rand.New(rand.NewPCG(3, 3)), Tip{}, 6, 30)
	for pair := range slices.Chunk(entries, 2) {
		check(t, l.Append(pair))
	}
	return l.Options, entries
}

func rewrite(t *testing.T, opts Options, path string, edit func([]byte) []byte) {
	data, err := disk.ReadFile(opts.FS, path)
	check(t, err)
	check(t, disk.Replace(opts.FS, path, edit(data)))
}

func expectDamage(t *testing.T, opts Options, what ...any) {
	t.Helper()
	l, err := Open(opts)
	if err == nil {
		_, err = readAll(l)
	}
	if !errors.Is(err, disk.ErrCorrupt) {
		t.Fatalf("%v: want damage, got %v", what, err)
	}
}

func TestDamageToSyncedBytesNeverPassesForATornTail(t *testing.T) {
	for number := uint64(1); number <= 3; number++ {
		opts, _ := storedLog(t)
		path := opts.path(number, segmentSuffix)
		info, err := opts.FS.Stat(path)
		check(t, err)
		for at := range info.Size() {
			opts, _ = storedLog(t)
			rewrite(t, opts, path, func(data []byte) []byte { data[at] ^= 4; return data })
			expectDamage(t, opts, "flip", number, at)
			rewrite(t, opts, path, func(data []byte) []byte { return data[:at] })
			expectDamage(t, opts, "cut", number, at)
		}
	}
	for _, name := range []string{fileName(1, segmentSuffix), fileName(2, segmentSuffix), fileName(3, segmentSuffix), "watermark"} {
		opts, _ := storedLog(t)
		check(t, opts.FS.Remove("/log/"+name))
		expectDamage(t, opts, "remove", name)
	}
}

func TestATornTailIsCutAtEveryLength(t *testing.T) {
	_, entries := storedLog(t)
	torn := randomEntries(rand.New(rand.NewPCG(4, 4)), tipOf(entries), 1, 30)[0].AppendFrame(nil)
	for length := range len(torn) {
		opts, _ := storedLog(t)
		rewrite(t, opts, opts.path(3, segmentSuffix), func(data []byte) []byte { return append(data, torn[:length]...) })
		expectRecovered(t, opts, entries, entries)
	}
}

func TestADamagedIndexIsRebuilt(t *testing.T) {
	opts, entries := storedLog(t)
	rewrite(t, opts, opts.path(1, indexSuffix), func(data []byte) []byte { data[20]++; return data })
	check(t, opts.FS.Remove(opts.path(2, indexSuffix)))
	expectRecovered(t, opts, entries, entries)
}

func TestNewerFormatsAreRefusedByName(t *testing.T) {
	for want, edit := range map[string]func([]byte) []byte{
		"the segment header has format version 2": func(data []byte) []byte {
			newer := segmentFormat
			newer.Version++
			copy(data, newer.Seal(data[disk.EnvelopeSize:segmentHeaderSize]))
			return data
		},
		"a log entry has format version 2": func(data []byte) []byte {
			frame := (&Entry{}).AppendFrame(nil)
			frame[4]++
			binary.LittleEndian.PutUint32(frame, disk.Checksum(frame[4:]))
			return append(data, frame...)
		},
	} {
		opts, _ := storedLog(t)
		rewrite(t, opts, opts.path(3, segmentSuffix), edit)
		if _, err := Open(opts); !errors.Is(err, disk.ErrNewer) || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
