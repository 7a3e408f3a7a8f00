package log

import (
	"encoding/binary"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tarnstore/tarn/log/disk"
)

var watermarkFormat = disk.Format{Name: "the log's watermark", Magic: "TWAT", Version: 1}

// watermark records where the log starts, and how much is known to be synced. It lives apart
// from the segment so that it outlasts damage to the tail, and so that a sync of
// the segment has no second page to write. It fits a sector, so it cannot tear.
type watermark struct {
	file    vfs.File
	base    Index // the log holds every entry after this
	segment uint64
	size    int64
	dirty   bool
}

func (o Options) watermarkPath() string { return o.FS.PathJoin(o.Dir, "watermark") }

func (w *watermark) encode() []byte {
	var body [24]byte
	binary.LittleEndian.PutUint64(body[:], w.segment)
	binary.LittleEndian.PutUint64(body[8:], uint64(w.size))
	binary.LittleEndian.PutUint64(body[16:], uint64(w.base))
	return watermarkFormat.Seal(body[:])
}

func openWatermark(opts Options) (*watermark, error) {
	body, err := watermarkFormat.Load(opts.FS, opts.watermarkPath())
	if err != nil {
		return nil, disk.MissingIsCorrupt(err)
	}
	if len(body) != 24 {
		return nil, disk.Corruptf("%s is malformed", opts.watermarkPath())
	}
	file, err := opts.FS.OpenReadWrite(opts.watermarkPath(), vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	le := binary.LittleEndian
	return &watermark{file: file, segment: le.Uint64(body), size: int64(le.Uint64(body[8:])), base: Index(le.Uint64(body[16:]))}, nil
}

// raise records that all of s is synced.
func (w *watermark) raise(s *segment) error {
	if w.segment == s.number && w.size == s.size {
		return nil
	}
	w.segment, w.size = s.number, s.size
	return w.write()
}

// moveBase durably allows the entries up to base to be gone.
func (w *watermark) moveBase(base Index) error {
	w.base = base
	if err := w.write(); err != nil {
		return err
	}
	return w.sync()
}

func (w *watermark) write() error {
	w.dirty = true
	_, err := w.file.WriteAt(w.encode(), 0)
	return err
}

func (w *watermark) sync() error {
	if !w.dirty {
		return nil
	}
	w.dirty = false
	return w.file.SyncData()
}
