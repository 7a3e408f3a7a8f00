package log

import (
	"context"
	"sort"
)

const (
	// carryBytesMax bounds what Split copies while appends wait.
	carryBytesMax = 2 << 20
	// rolledMax keeps small segments from piling up while nothing can be trimmed.
	rolledMax = 32
)

// TrimThrough durably drops the finished segments that hold nothing after index.
// Their files stay until Sweep.
func (l *Log) TrimThrough(index Index) error {
	return l.change(func() error {
		n := l.segmentsThrough(index)
		if n == 0 {
			return nil
		}
		if err := l.watermark.moveBase(l.segments[n].base.Index); err != nil {
			return err
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.obsolete, l.segments = append(l.obsolete, l.segments[:n]...), l.segments[n:]
		return nil
	})
}

// segmentsThrough counts the finished segments that hold nothing after index. It needs either lock.
func (l *Log) segmentsThrough(index Index) int {
	return sort.Search(len(l.segments)-1, func(i int) bool { return l.segments[i].tip.Index > index })
}

// Boundary is the base that TrimThrough(index) would leave.
func (l *Log) Boundary(index Index) Index {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.segments[l.segmentsThrough(index)].base.Index
}

// Sweep deletes the files of trimmed and superseded segments, until ctx ends. It holds up no
// other call, and syncs nothing: Open knows any file that is left for what it is.
func (l *Log) Sweep(ctx context.Context) error {
	for ctx.Err() == nil {
		l.mu.Lock()
		if len(l.obsolete) == 0 || l.closed {
			l.mu.Unlock()
			break
		}
		s := l.obsolete[0]
		l.obsolete[0], l.obsolete = nil, l.obsolete[1:]
		l.mu.Unlock()
		for _, suffix := range []string{indexSuffix, segmentSuffix} {
			if err := l.FS.RemoveAll(l.path(s.number, suffix)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Split makes a segment end with the entry at index, by carrying all later entries into a new
// one. If they are too many, it only sees to it that the entry's segment grows no more.
func (l *Log) Split(index Index) error {
	return l.change(func() error {
		_, tip := l.Bounds()
		switch {
		case index > tip.Index || l.Boundary(index) >= index:
			return nil
		case index == tip.Index:
			return l.startSegment(tip, 0, nil)
		case l.Size(index, tip.Index) <= carryBytesMax:
			return l.restartAfter(index, tip.Index)
		case index > l.last().base.Index:
			return l.startSegment(tip, 0, nil)
		}
		return nil
	})
}

// Roll finishes the last segment if it has rows, and its first entry arrived by t, unless many
// segments already hold entries after the last that could be trimmed.
func (l *Log) Roll(t Micros, trimmable Index) error {
	return l.change(func() error {
		s := l.last()
		if s.tip.End > s.base.End && s.marks[0].time <= t && len(l.segments)-l.segmentsThrough(trimmable) < rolledMax {
			return l.startSegment(s.tip, 0, nil)
		}
		return nil
	})
}

// ArrivedBy returns an index through which every entry arrived by t. It reads no disk, and so
// may fall short within a segment, though never of a segment's end.
func (l *Log) ArrivedBy(t Micros) Index {
	l.mu.RLock()
	defer l.mu.RUnlock()
	n := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].tip.Time > t })
	if n == len(l.segments) {
		return l.last().tip.Index
	}
	s := l.segments[n]
	if i := s.firstMark(func(m mark) bool { return m.time > t }); i > 0 {
		return s.marks[i-1].index
	}
	return s.base.Index
}

// Size is about how many bytes the log holds after one entry and through another. It reads no
// disk, and may be off by markGapBytes.
func (l *Log) Size(after, through Index) (size int64) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for _, s := range l.segments[l.segmentsThrough(after):] {
		size += s.positionAfter(through) - s.positionAfter(after)
	}
	return size
}

// positionAfter is where an entry ends, or the nearest known place before that.
func (s *segment) positionAfter(index Index) int64 {
	switch {
	case index >= s.tip.Index:
		return s.size
	case index <= s.base.Index:
		return segmentHeaderSize
	}
	return s.marks[s.firstMark(func(m mark) bool { return m.index > index+1 })-1].position
}
