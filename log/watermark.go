package log

import (
	"encoding/binary"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tarnstore/tarn/log/disk"
)

var watermarkFormat = disk.Format{Name: "the log's watermark", Magic: "TWAT", Version: 1}

// watermark records how much of the log is known to be synced. It lives apart
// from the segment so that it outlasts damage to the tail, and so that a sync of
// the segment has no second page to write. It fits a sector, so it cannot tear.
type watermark struct {
	file    vfs.File
	segment uint64
	size    int64
	dirty   bool
}

func (o Options) watermarkPath() string { return o.FS.PathJoin(o.Dir, "watermark") }

func encodeWatermark(s *segment) []byte {
	var body [16]byte
	binary.LittleEndian.PutUint64(body[:], s.number)
	binary.LittleEndian.PutUint64(body[8:], uint64(s.size))
	return watermarkFormat.Seal(body[:])
}

func openWatermark(opts Options) (*watermark, error) {
	body, err := watermarkFormat.Load(opts.FS, opts.watermarkPath())
	if err != nil {
		return nil, disk.MissingIsCorrupt(err)
	}
	if len(body) != 16 {
		return nil, disk.Corruptf("%s is malformed", opts.watermarkPath())
	}
	file, err := opts.FS.OpenReadWrite(opts.watermarkPath(), vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	le := binary.LittleEndian
	return &watermark{file: file, segment: le.Uint64(body), size: int64(le.Uint64(body[8:]))}, nil
}

// raise records that all of s is synced.
func (w *watermark) raise(s *segment) error {
	if w.segment == s.number && w.size == s.size {
		return nil
	}
	w.segment, w.size, w.dirty = s.number, s.size, true
	_, err := w.file.WriteAt(encodeWatermark(s), 0)
	return err
}

func (w *watermark) sync() error {
	if !w.dirty {
		return nil
	}
	w.dirty = false
	return w.file.SyncData()
}
