package log

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/disk"
)

// Open recovers the log in a directory. It reads the last segment in full, and
// of the others only their headers and indexes.
func Open(opts Options) (*Log, error) {
	if opts.SegmentBytes == 0 {
		opts.SegmentBytes = segmentBytesDefault
	}
	var name string
	if j := opts.Journal; j != nil {
		if err := j.Replay(opts.Dir); err != nil {
			return nil, err
		}
		name, _ = j.nameOf(opts.Dir) // Replay has had the same error
	}
	mark, err := openWatermark(opts)
	if err != nil {
		return nil, fmt.Errorf("log %s: %w", opts.Dir, err)
	}
	l := &Log{Options: opts, name: name, watermark: mark}
	if err := l.change(l.recover); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Log) recover() error {
	// A rename that the last process never synced must not be undone by a later crash.
	if err := disk.SyncDir(l.FS, l.Dir); err != nil {
		return err
	}
	if err := l.listSegments(); err != nil {
		return err
	}
	for len(l.segments) > 0 && l.segments[0].base.Index < l.watermark.base {
		l.obsolete, l.segments = append(l.obsolete, l.segments[0]), l.segments[1:]
	}
	if len(l.segments) == 0 || l.last().number < l.watermark.segment {
		return disk.Corruptf("segment %d is missing", l.watermark.segment)
	}
	if base := l.segments[0].base.Index; base > l.watermark.base {
		return disk.Corruptf("entries %d to %d are missing", l.watermark.base+1, base)
	}
	for i := range len(l.segments) - 1 {
		if err := l.loadFinished(i); err != nil {
			return fmt.Errorf("segment %d: %w", l.segments[i].number, err)
		}
	}
	if err := l.recoverTail(); err != nil {
		return fmt.Errorf("segment %d: %w", l.last().number, err)
	}
	if len(l.obsolete) == 0 {
		return nil
	}
	// The last process may have moved the base, and not synced that.
	return l.watermark.moveBase(l.watermark.base)
}

// listSegments reads every segment's header, and sets aside those that a later
// segment supersedes entirely.
func (l *Log) listSegments() error {
	names, err := l.FS.List(l.Dir)
	if err != nil {
		return err
	}
	slices.Sort(names)
	for _, name := range names {
		if strings.HasSuffix(name, disk.TempSuffix) {
			if err := l.FS.Remove(l.FS.PathJoin(l.Dir, name)); err != nil {
				return err
			}
		}
		number, ok := parseFileName(name, segmentSuffix)
		if !ok {
			continue
		}
		s, err := l.readHeader(number)
		if err != nil {
			return fmt.Errorf("segment %d: %w", number, err)
		}
		for len(l.segments) > 0 && l.last().base.Index >= s.base.Index {
			l.obsolete = append(l.obsolete, l.last())
			l.segments = l.segments[:len(l.segments)-1]
		}
		l.segments = append(l.segments, s)
	}
	return nil
}

func (o Options) readHeader(number uint64) (*segment, error) {
	var header [segmentHeaderSize]byte
	if err := o.readAt(number, header[:], 0); err != nil {
		return nil, err
	}
	s, err := parseSegmentHeader(&header)
	if err == nil && s.number != number {
		err = disk.Corruptf("the file holds segment %d", s.number)
	}
	return s, err
}

// loadFinished makes sure that a segment reaches its successor.
func (l *Log) loadFinished(i int) error {
	s, next := l.segments[i], l.segments[i+1]
	if body, err := indexFormat.Load(l.FS, l.path(s.number, indexSuffix)); err == nil && s.decodeIndex(body, next) {
		info, err := l.FS.Stat(l.path(s.number, segmentSuffix))
		if err == nil && info.Size() < s.size {
			err = disk.Corruptf("it has %d of its %d bytes", info.Size(), s.size)
		}
		return err
	}
	err := l.scan(s, func(e Entry) bool {
		s.add(&e)
		return e.Index < next.base.Index
	})
	if err != nil {
		return err
	}
	if s.tip != next.base {
		return disk.Corruptf("it ends at entry %d, and the next one starts after %d", s.tip.Index, next.base.Index)
	}
	l.segments[i] = s.finish(s.tip, s.size)
	return l.writeIndex(l.segments[i], next)
}

// recoverTail keeps what lies past the watermark as far as it is whole, since it
// may have been acknowledged. It copies that to a new segment: after a failed sync
// the page cache can show bytes that will never reach the disk.
func (l *Log) recoverTail() error {
	s, synced := l.last(), int64(segmentHeaderSize)
	if l.watermark.segment == s.number {
		synced = l.watermark.size
	}
	var carried []Entry
	err := l.scan(s, func(e Entry) bool {
		if s.size < synced {
			s.add(&e)
		} else {
			e.Payload = bytes.Clone(e.Payload)
			carried = append(carried, e)
		}
		return true
	})
	torn := isDamage(err) && s.size >= synced
	switch {
	case err != nil && !torn:
		return fmt.Errorf("byte %d: %w", s.size, err)
	case s.size < synced:
		return disk.Corruptf("it has %d of the %d bytes that were synced", s.size, synced)
	case torn || len(carried) > 0:
		return l.startSegment(s.tip, 0, carried)
	}
	return l.activate(s)
}

// scan visits a segment's entries until visit returns false or the file ends.
// A payload is valid only during the visit.
func (l *Log) scan(s *segment, visit func(Entry) bool) (err error) {
	file, err := l.FS.Open(l.path(s.number, segmentSuffix))
	if err != nil {
		return err
	}
	defer func() {
		if closeErr := file.Close(); closeErr != nil {
			err = closeErr
		}
	}()
	in := bufio.NewReaderSize(file, 64<<10)
	if _, err := in.Discard(segmentHeaderSize); err != nil {
		return err
	}
	var frame []byte
	for tip := s.base; ; {
		header, err := in.Peek(frameHeaderSize)
		if len(header) == 0 && err == io.EOF {
			return nil
		} else if err != nil {
			return shortIsCorrupt(err)
		}
		_, size, err := parseFrameHeader(header)
		if err != nil {
			return err
		}
		frame = slices.Grow(frame[:0], size)[:size]
		if _, err := io.ReadFull(in, frame); err != nil {
			return shortIsCorrupt(err)
		}
		e, err := ParseFrame(frame)
		if err == nil {
			err = tip.Admit(e.Header)
		}
		if err != nil || !visit(e) {
			return err
		}
		tip = e.Tip()
	}
}

func shortIsCorrupt(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errShortFrame
	}
	return err
}
