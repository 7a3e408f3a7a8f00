package bucket

import (
	"errors"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tarnstore/tarn/log/disk"
)

// orderedMarkers syncs Pebble's directory around the creation of a marker file. Pebble creates a
// manifest, creates the marker that names it and removes the old marker, all under one sync. A
// power cut could keep any part of that, and leave a store that passes for damaged or for new.
type orderedMarkers struct{ vfs.FS }

func (fs orderedMarkers) Unwrap() vfs.FS { return fs.FS }

func (fs orderedMarkers) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if !strings.HasPrefix(fs.PathBase(name), "marker.") {
		return fs.FS.Create(name, category)
	}
	if err := disk.SyncDir(fs.FS, fs.PathDir(name)); err != nil {
		return nil, err
	}
	file, err := fs.FS.Create(name, category)
	if err != nil {
		return nil, err
	}
	if err := disk.SyncDir(fs.FS, fs.PathDir(name)); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
