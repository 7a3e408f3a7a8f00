package log

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// Calls to the disk stand for time, which a shared machine cannot measure.
func TestATrimmedBurstLeavesNoSpaceTakenAndNoAppendDearer(t *testing.T) {
	var calls []errorfs.OpKind
	mem, r := vfs.NewMem(), rand.New(rand.NewPCG(8, 8))
	l := newLog(t, errorfs.Wrap(mem, errorfs.InjectorFunc(func(op errorfs.Op) error {
		calls = append(calls, op.Kind)
		return nil
	})), 64<<10)
	stored := func() (files int, bytes int64) {
		names, err := mem.List(l.Dir)
		check(t, err)
		for _, name := range names {
			info, err := mem.Stat(mem.PathJoin(l.Dir, name))
			check(t, err)
			bytes += info.Size()
		}
		return len(names), bytes
	}
	add := func(appends, sizeMax int) []errorfs.OpKind {
		calls = nil
		for range appends {
			_, tip := l.Bounds()
			check(t, l.Append(randomEntries(r, tip, 1, sizeMax)))
		}
		return calls
	}
	files, bytes := stored()
	before := add(20, 10)

	add(1000, 16<<10)
	if n, size := stored(); n < 100 || size < 4<<20 {
		t.Fatalf("the burst took only %d bytes in %d files", size, n)
	}
	_, tip := l.Bounds()
	check(t, l.Split(tip.Index))
	check(t, l.TrimThrough(tip.Index))
	check(t, l.Sweep(t.Context()))

	if n, size := stored(); n != files || size != bytes || len(l.segments)+len(l.obsolete) != 1 {
		t.Errorf("%d bytes in %d files are left, and %d in %d were there at first", size, n, bytes, files)
	}
	if after := add(20, 10); !slices.Equal(after, before) {
		t.Errorf("small appends make the calls %v, and made %v", after, before)
	}
}
