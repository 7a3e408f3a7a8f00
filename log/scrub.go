package log

import (
	"fmt"
	"slices"

	"github.com/tarnstore/tarn/log/disk"
)

// CheckFiles reads what otherwise only Open does: the watermark, and each segment's header.
func (l *Log) CheckFiles() error {
	l.writeMu.Lock()
	_, err := watermarkFormat.Load(l.FS, l.watermarkPath())
	segments := l.segments
	l.writeMu.Unlock()
	if err != nil {
		return disk.MissingIsCorrupt(err)
	}
	for _, s := range segments {
		if _, err := l.readHeader(s.number); err != nil && l.holds(s.number) {
			return fmt.Errorf("%s: %w", l.path(s.number, segmentSuffix), err)
		}
	}
	return nil
}

func (l *Log) holds(number uint64) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return slices.ContainsFunc(l.segments, func(s *segment) bool { return s.number == number })
}
