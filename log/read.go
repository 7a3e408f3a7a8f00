package log

import (
	"errors"
	"fmt"
	"io"
	"sort"

	"github.com/tarnstore/tarn/log/buffer"
	"github.com/tarnstore/tarn/log/disk"
)

// Term returns an entry's term without reading the disk. It also answers for the
// entry just before the first.
func (l *Log) Term(index Index) (Term, bool) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if base := l.segments[0].base; index == base.Index {
		return base.Term, true
	}
	s, i := l.findLocked(index)
	if s == nil {
		return 0, false
	}
	return s.marks[i].term, true
}

// findLocked returns the segment that holds an entry, or nil, and the last mark
// at or before the entry.
func (l *Log) findLocked(index Index) (*segment, int) {
	n := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].tip.Index >= index })
	if n == len(l.segments) || index <= l.segments[n].base.Index {
		return nil, 0
	}
	s := l.segments[n]
	return s, s.firstMark(func(m mark) bool { return m.index > index }) - 1
}

// Read returns entries from first on: at least one, none past last, and about
// bytesMax bytes at most. The caller owns the result.
func (l *Log) Read(first, last Index, bytesMax int) (Run, error) {
	run, _, err := l.read(first, last, bytesMax)
	return run, err
}

// ReadSize is how many bytes Read would take now, or 0 if it would fail.
func (l *Log) ReadSize(first, last Index, bytesMax int) int {
	if last < first {
		return 0
	}
	sp, _ := l.span(first, last, bytesMax)
	return int(sp.end - sp.start)
}

// span is a stretch of a segment that starts and ends at marks.
type span struct {
	segment    uint64
	first      Index
	start, end int64
}

func (l *Log) span(first, last Index, bytesMax int) (span, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if l.closed {
		return span{}, ErrClosed
	}
	s, i := l.findLocked(first)
	if s == nil || last < first {
		return span{}, fmt.Errorf("entry %d: %w", first, ErrAbsent)
	}
	from := s.marks[i]
	j := s.firstMark(func(m mark) bool {
		return m.index > first && (m.index > last || m.position-from.position >= int64(bytesMax))
	})
	end := s.size
	if j < len(s.marks) {
		end = s.marks[j].position
	}
	return span{s.number, from.index, from.position, end}, nil
}

// read also returns where the run starts in its segment.
func (l *Log) read(first, last Index, bytesMax int) (Run, int64, error) {
	sp, err := l.span(first, last, bytesMax)
	if err != nil {
		return Run{}, 0, err
	}
	lent := buffer.Get(int(sp.end - sp.start))
	data := *lent
	err = l.readSegment(sp.segment, data, sp.start)
	// No lock was held, so the file may have been removed or replaced meanwhile.
	if now, gone := l.span(first, first, 0); gone != nil {
		return Run{}, 0, gone
	} else if now.segment != sp.segment {
		return l.read(first, last, bytesMax)
	}
	var run Run
	var skipped int
	if err == nil {
		run, skipped, err = pickRun(data, sp.first, first, last)
	}
	if err != nil {
		return Run{}, 0, fmt.Errorf("%s: %w", l.path(sp.segment, segmentSuffix), err)
	}
	run.lent = lent
	return run, sp.start + int64(skipped), nil
}

// pickRun verifies the wanted entries among frames that begin with entry index.
func pickRun(data []byte, index, first, last Index) (run Run, skipped int, err error) {
	for ; index < first; index++ {
		_, size, err := parseFrameHeader(data[skipped:])
		if err != nil {
			return Run{}, 0, err
		}
		skipped = min(skipped+size, len(data))
	}
	end := skipped
	for ; index == first || index <= last && end < len(data); index++ {
		e, err := ParseFrame(data[end:])
		if err != nil {
			return Run{}, 0, err
		}
		if e.Index != index {
			return Run{}, 0, disk.Corruptf("found entry %d in the place of %d", e.Index, index)
		}
		run.Entries = append(run.Entries, e)
		end += e.Size()
	}
	run.Frames = data[skipped:end]
	return run, skipped, nil
}

func (l *Log) readSegment(number uint64, data []byte, position int64) error {
	l.activeMu.RLock()
	if number != l.activeNumber {
		l.activeMu.RUnlock()
		return l.readAt(number, data, position)
	}
	defer l.activeMu.RUnlock()
	return readFull(l.active, data, position)
}

// readAt opens the file each time, so a log holds two descriptors however long it is.
func (o Options) readAt(number uint64, data []byte, position int64) error {
	file, err := o.FS.Open(o.path(number, segmentSuffix))
	if err != nil {
		return disk.MissingIsCorrupt(err)
	}
	return errors.Join(readFull(file, data, position), file.Close())
}

func readFull(file io.ReaderAt, data []byte, position int64) error {
	if n, err := file.ReadAt(data, position); n < len(data) {
		return shortIsCorrupt(err)
	}
	return nil
}

// SeekOffset returns the entry that holds a row, or a nearby one before it.
func (l *Log) SeekOffset(offset Offset) Index {
	return l.seek(func(t Tip) bool { return t.End > offset }, func(m mark) bool { return m.offset > offset })
}

// SeekTime returns the offset of the first row that arrived at or after t, or, if
// there is none, the end. It looks no further than through. If a row before the
// log's start could be the answer, it gives ErrAbsent.
func (l *Log) SeekTime(t Micros, through Tip) (Offset, error) {
	next := l.seek(func(tip Tip) bool { return tip.Time >= t }, func(m mark) bool { return m.time >= t })
	// The base only rises, so it is checked after the seek.
	if base, _ := l.Bounds(); base.End > 0 && t <= base.Time {
		return 0, fmt.Errorf("time %d: %w", t, ErrAbsent)
	}
	for next <= through.Index {
		run, err := l.Read(next, through.Index, markGapBytes)
		if base, _ := l.Bounds(); errors.Is(err, ErrAbsent) && next <= base.Index {
			return l.SeekTime(t, through)
		}
		if err != nil {
			return 0, err
		}
		for i := range run.Entries {
			if e := &run.Entries[i]; e.Time >= t {
				return e.Offset, nil
			}
		}
		next += Index(len(run.Entries))
	}
	return through.End, nil
}

// seek returns the last marked entry that is not past the target, in the first
// segment that reaches it.
func (l *Log) seek(reaches func(Tip) bool, past func(mark) bool) Index {
	l.mu.RLock()
	defer l.mu.RUnlock()
	n := sort.Search(len(l.segments), func(i int) bool { return reaches(l.segments[i].tip) })
	if n == len(l.segments) {
		return l.last().tip.Index + 1
	}
	s := l.segments[n]
	if i := s.firstMark(past); i > 0 {
		return s.marks[i-1].index
	}
	return s.base.Index + 1
}
