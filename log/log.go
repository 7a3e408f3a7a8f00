package log

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tarnstore/tarn/log/disk"
)

const (
	segmentBytesDefault = 64 << 20
	// Smaller payloads are gathered into one write; larger ones are not worth copying.
	gatherBytesMax = journaledBytesMax
)

var (
	// ErrClosed is returned once Close has begun.
	ErrClosed = errors.New("the log is closed")
	// ErrAbsent means that an entry was trimmed, cut off, or not written yet.
	ErrAbsent = errors.New("the log does not hold that entry")
)

// Options says where and how a log is stored.
type Options struct {
	FS           vfs.FS
	Dir          string
	SegmentBytes int64    // a segment is finished once it is this long; 0 means 64 MiB
	Journal      *Journal // if nil, every append syncs its segment
}

// Log is one shard's entries. All methods are safe for concurrent use, and reads
// never wait for a sync.
type Log struct {
	Options
	name string // in the journal

	// writeMu serialises changes, and guards the fields up to mu.
	writeMu   sync.Mutex
	watermark *watermark
	journaled bool  // the journal may have bytes of the active segment that are not synced there
	failure   error // the first failed change

	// activeMu lets reads share the file that is appended to. Changing these takes writeMu too.
	activeMu     sync.RWMutex
	active       vfs.File
	activeNumber uint64

	// mu guards the rest. Changing segments or closed takes both locks.
	mu       sync.RWMutex
	segments []*segment // never empty; only the last may be empty itself
	obsolete []*segment // trimmed or superseded, whose files Sweep has yet to delete
	closed   bool
}

// Create makes an empty log whose first entry will follow base. The directory
// must not hold a log already.
func Create(opts Options, base Tip) error {
	if err := disk.MakeDir(opts.FS, opts.Dir); err != nil {
		return err
	}
	first := newSegment(1, base)
	if err := disk.Replace(opts.FS, opts.path(first.number, segmentSuffix), first.header()); err != nil {
		return err
	}
	w := watermark{base: base.Index, segment: first.number, size: first.size}
	return disk.Replace(opts.FS, opts.watermarkPath(), w.encode())
}

func (o Options) path(number uint64, suffix string) string {
	return o.FS.PathJoin(o.Dir, fileName(number, suffix))
}

func (l *Log) last() *segment { return l.segments[len(l.segments)-1] }

// Bounds returns the state before the first entry and after the last.
func (l *Log) Bounds() (base, tip Tip) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.segments[0].base, l.last().tip
}

// change runs one change at a time, and none after a failure.
func (l *Log) change(do func() error) error {
	l.writeMu.Lock()
	defer l.writeMu.Unlock()
	if l.failure != nil {
		return l.failure
	}
	if err := do(); err != nil {
		l.failure = fmt.Errorf("log %s: %w", l.Dir, err)
	}
	return l.failure
}

// Append stores entries under one sync.
func (l *Log) Append(entries []Entry) error {
	return l.change(func() error {
		tip := l.last().tip
		for i := range entries {
			if err := tip.Admit(entries[i].Header); err != nil {
				return err
			}
			if size := len(entries[i].Payload); size > PayloadBytesMax {
				return fmt.Errorf("an entry of %d bytes is past the limit of %d", size, PayloadBytesMax)
			}
			tip = entries[i].Tip()
		}
		if s := l.last(); s.size >= l.SegmentBytes && len(s.marks) > 0 {
			if err := l.startSegment(s.tip, 0, nil); err != nil {
				return err
			}
		}
		if err := l.makeDurable(entries); err != nil {
			return err
		}
		l.mu.Lock()
		for i := range entries {
			l.last().add(&entries[i])
		}
		l.mu.Unlock()
		return l.watermark.raise(l.last())
	})
}

var gatherBuffers = sync.Pool{New: func() any { return new([]byte) }}

// makeDurable is the one place where appended entries become safe from a crash.
func (l *Log) makeDurable(entries []Entry) error {
	lent := gatherBuffers.Get().(*[]byte)
	defer gatherBuffers.Put(lent)
	position, gathered := l.last().size, (*lent)[:0]
	var err error
	write := func(data []byte) {
		if err == nil && len(data) > 0 {
			_, err = l.active.WriteAt(data, position)
			position += int64(len(data))
		}
	}
	for i := range entries {
		e := &entries[i]
		gathered = e.appendFrameHeader(gathered)
		if len(e.Payload) <= gatherBytesMax && len(gathered) <= 4*gatherBytesMax {
			gathered = append(gathered, e.Payload...)
			continue
		}
		write(gathered)
		write(e.Payload)
		gathered = gathered[:0]
	}
	whole := position == l.last().size
	write(gathered)
	*lent = gathered
	if err != nil {
		return err
	}
	if whole && len(gathered) <= journaledBytesMax && l.Journal != nil {
		l.journaled = true // even a record that fails to be stored may be there
		if l.Journal.store(l, gathered) {
			return nil
		}
	}
	return l.syncActive()
}

func (l *Log) syncActive() error {
	err := l.active.SyncData()
	l.journaled = l.journaled && err != nil
	return err
}

// leaveJournal syncs the active segment, if the journal may hold the only durable copy of part of it. It needs writeMu.
func (l *Log) leaveJournal() error {
	if !l.journaled {
		return nil
	}
	return l.syncActive()
}

// flush succeeds if the log needs nothing that is in the journal now.
func (l *Log) flush() (closed bool, err error) {
	err = l.change(l.leaveJournal)
	l.writeMu.Lock()
	defer l.writeMu.Unlock()
	if !l.journaled {
		err = nil
	}
	return l.closed, err
}

// startSegment begins a segment after tip, holding the carried entries. If tip's
// entry is not the last of its segment, end is where it ends. The new file's
// rename is the commit point: from then on it supersedes whatever followed tip.
func (l *Log) startSegment(tip Tip, end int64, carried []Entry) error {
	if err := l.leaveJournal(); err != nil {
		return err
	}
	next := newSegment(l.last().number+1, tip)
	content := next.header()
	for i := range carried {
		content = carried[i].AppendFrame(content)
		next.add(&carried[i])
	}
	if err := disk.Replace(l.FS, l.path(next.number, segmentSuffix), content); err != nil {
		return err
	}
	if err := l.activate(next); err != nil {
		return err
	}
	keep := len(l.segments)
	for keep > 0 && l.segments[keep-1].base.Index >= tip.Index {
		keep--
	}
	kept, superseded := slices.Clone(l.segments[:keep]), l.segments[keep:]
	if keep > 0 {
		if kept[keep-1].tip == tip {
			end = kept[keep-1].size
		}
		kept[keep-1] = kept[keep-1].finish(tip, end)
		if err := l.writeIndex(kept[keep-1], next); err != nil {
			return err
		}
	}
	kept = append(kept, next)
	l.mu.Lock()
	l.segments, l.obsolete = kept, append(l.obsolete, superseded...)
	l.mu.Unlock()
	return nil
}

// activate directs appends to s, whose present content must be durable.
func (l *Log) activate(s *segment) error {
	file, err := l.FS.OpenReadWrite(l.path(s.number, segmentSuffix), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	if err := l.replaceActive(file, s.number); err != nil {
		return err
	}
	return l.watermark.raise(s)
}

func (l *Log) replaceActive(file vfs.File, number uint64) error {
	l.activeMu.Lock()
	previous := l.active
	l.active, l.activeNumber = file, number
	l.activeMu.Unlock()
	if previous == nil {
		return nil
	}
	return previous.Close()
}

// writeIndex needs no sync, since a lost index is rebuilt.
func (l *Log) writeIndex(s, next *segment) error {
	file, err := l.FS.Create(l.path(s.number, indexSuffix), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(s.encodeIndex(next.number), 0)
	return errors.Join(err, file.Close())
}

// CutAfter durably removes every entry after index.
func (l *Log) CutAfter(index Index) error {
	return l.change(func() error {
		base, tip := l.Bounds()
		switch {
		case index >= tip.Index:
			return nil
		case index == base.Index:
			return l.startSegment(base, 0, nil)
		}
		return l.restartAfter(index, index)
	})
}

// restartAfter begins a segment after the entry at index, and carries those through last into it.
func (l *Log) restartAfter(index, last Index) error {
	run, position, err := l.read(index, index, 0)
	if err != nil {
		return err
	}
	var carried []Entry
	for next := index + 1; next <= last; next = index + 1 + Index(len(carried)) {
		more, err := l.Read(next, last, carryBytesMax)
		if err != nil {
			return err
		}
		carried = append(carried, more.Entries...)
	}
	return l.startSegment(run.Entries[0].Tip(), position+int64(len(run.Frames)), carried)
}

// SyncWatermark syncs the watermark, if it has moved. Calling it every few seconds
// bounds the stretch in which damage after a power failure passes for a torn tail.
func (l *Log) SyncWatermark() error { return l.change(l.watermark.sync) }

// Close releases the log's files.
func (l *Log) Close() error {
	l.writeMu.Lock()
	defer l.writeMu.Unlock()
	if l.closed {
		return nil
	}
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	var err error
	if l.failure == nil {
		err = errors.Join(l.leaveJournal(), l.watermark.sync())
	}
	l.failure = ErrClosed
	return errors.Join(err, l.replaceActive(nil, 0), l.watermark.file.Close())
}
