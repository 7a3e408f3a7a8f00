package log

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tarnstore/tarn/log/disk"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newLog(t testing.TB, fs vfs.FS, segmentBytes int64) *Log {
	t.Helper()
	opts := Options{FS: fs, Dir: "/log", SegmentBytes: segmentBytes}
	check(t, Create(opts, Tip{}))
	l, err := Open(opts)
	check(t, err)
	return l
}

func tipOf(entries []Entry) Tip {
	if len(entries) == 0 {
		return Tip{}
	}
	return entries[len(entries)-1].Tip()
}

// randomEntries makes n entries that follow tip, some of them without rows.
func randomEntries(r *rand.Rand, tip Tip, n, sizeMax int) []Entry {
	var entries []Entry
	for range n {
		payload := bytes.Repeat([]byte{byte(r.Int())}, r.IntN(sizeMax))
		e := NewEntry(Header{
			Kind: KindRows, Index: tip.Index + 1, Term: tip.Term + Term(r.IntN(50)/49),
			Offset: tip.End, Count: r.Uint32N(4), Time: tip.Time + Micros(r.IntN(3)),
		}, payload)
		entries, tip = append(entries, e), e.Tip()
	}
	return entries
}

func readAll(l *Log) ([]Entry, error) {
	base, tip := l.Bounds()
	var entries []Entry
	for next := base.Index + 1; next <= tip.Index; next = tipOf(entries).Index + 1 {
		run, err := l.Read(next, tip.Index, 100<<10)
		if err != nil {
			return nil, err
		}
		entries = append(entries, run.Entries...)
	}
	return entries, nil
}

func sameEntry(a, b Entry) bool { return a.Header == b.Header && bytes.Equal(a.Payload, b.Payload) }

// The same operations give the same answers whatever the sizes, and across restarts.
func TestLogMatchesAModel(t *testing.T) {
	for seed := range uint64(12) {
		r := rand.New(rand.NewPCG(seed, 1))
		l := newLog(t, vfs.NewMem(), []int64{1, 50 << 10, 0}[seed%3])
		var model []Entry
		for range 60 {
			base, _ := l.Bounds()
			kept := int(base.Index) + r.IntN(len(model)-int(base.Index)+1)
			switch r.IntN(12) {
			case 0:
				check(t, l.CutAfter(Index(kept)))
				model = model[:kept]
			case 1:
				check(t, l.TrimThrough(Index(kept)))
			case 3:
				check(t, errors.Join(trimExactly(l, Index(kept)), l.Sweep(t.Context())))
			case 2:
				check(t, l.Close())
				var err error
				l, err = Open(l.Options)
				check(t, err)
			default:
				entries := randomEntries(r, tipOf(model), 1+r.IntN(150), []int{40, 2000}[seed%2])
				check(t, l.Append(entries))
				model = append(model, entries...)
			}
			compareLookups(t, r, l, model)
		}
		check(t, l.Close())
	}
}

func compareLookups(t *testing.T, r *rand.Rand, l *Log, model []Entry) {
	t.Helper()
	base, tip := l.Bounds()
	if tip != tipOf(model) || base != tipOf(model[:base.Index]) {
		t.Fatalf("bounds %+v, %+v; the model ends at %+v", base, tip, tipOf(model))
	}
	for _, outside := range []Index{base.Index, tip.Index + 1} {
		if _, err := l.Read(outside, outside, 1); !errors.Is(err, ErrAbsent) {
			t.Fatalf("read of %d: %v", outside, err)
		}
	}
	held := model[base.Index:]
	for range min(len(held), 10) {
		want := held[r.IntN(len(held))]
		run, err := l.Read(want.Index, want.Index+2, r.IntN(4000))
		check(t, err)
		parsed, err := ParseRun(run.Frames)
		check(t, err)
		if len(run.Entries) > 3 || len(parsed.Entries) != len(run.Entries) || !sameEntry(run.Entries[0], want) {
			t.Fatalf("read of %d gave %d entries from %+v", want.Index, len(run.Entries), run.Entries[0].Header)
		}
		if term, ok := l.Term(want.Index); !ok || term != want.Term {
			t.Fatalf("term of %d is %d, want %d", want.Index, term, want.Term)
		}
		if near := l.SeekOffset(want.Offset); want.Count > 0 && (near > want.Index || near <= base.Index) {
			t.Fatalf("offset %d is in entry %d, and seek gave %d", want.Offset, want.Index, near)
		}
		first := 0
		for held[first].Time < want.Time {
			first++
		}
		offset, err := l.SeekTime(want.Time, tip)
		if base.End > 0 && want.Time <= base.Time {
			if !errors.Is(err, ErrAbsent) {
				t.Fatalf("time %d may be before %+v, and gave %d, %v", want.Time, base, offset, err)
			}
		} else if err != nil || offset != held[first].Offset {
			t.Fatalf("time %d is at offset %d, got %d, %v", want.Time, held[first].Offset, offset, err)
		}
	}
	if offset, err := l.SeekTime(tip.Time+1, tip); err != nil || offset != tip.End {
		t.Fatalf("a future time gave offset %d, %v", offset, err)
	}
}

func TestAppendRefusesAGap(t *testing.T) {
	for name, h := range map[string]Header{"index": {Index: 2}, "offset": {Index: 1, Offset: 1}} {
		l := newLog(t, vfs.NewMem(), 0)
		if err := l.Append([]Entry{NewEntry(h, nil)}); !errors.Is(err, disk.ErrCorrupt) {
			t.Errorf("gap in %s: %v", name, err)
		}
		check(t, l.Close())
	}
}

func TestMarksStaySparse(t *testing.T) {
	l := newLog(t, vfs.NewMem(), 0)
	for i := range Index(50) {
		entries := make([]Entry, 1000)
		for j := range entries {
			entries[j] = NewEntry(Header{Kind: KindEmpty, Index: i*1000 + Index(j) + 1}, nil)
		}
		check(t, l.Append(entries))
	}
	if n := len(l.last().marks); n > 2*recentMarks+20 {
		t.Fatalf("%d marks for 50,000 entries", n)
	}
}

func FuzzParseRun(f *testing.F) {
	entries := randomEntries(rand.New(rand.NewPCG(1, 1)), Tip{}, 2, 20)
	f.Add(entries[1].AppendFrame(entries[0].AppendFrame(nil)))
	f.Fuzz(func(t *testing.T, frames []byte) {
		run, err := ParseRun(frames)
		size := 0
		for i := range run.Entries {
			size += run.Entries[i].Size()
		}
		if err == nil && size != len(frames) {
			t.Fatalf("accepted %d of %d bytes", size, len(frames))
		}
	})
}
