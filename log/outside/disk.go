//go:build faults

package outside

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const diskBytes = 100 << 30

// faultyDisk is the real file system, standing for the page cache, over a platter.
type faultyDisk struct {
	vfs.FS
	platter     *platter
	orders      func() *Orders
	failedSyncs atomic.Int64
}

func (d *faultyDisk) Unwrap() vfs.FS { return d.FS }

func (d *faultyDisk) needSpace(op, path string) error {
	if free := d.orders().Free; free != nil && *free == 0 {
		return &os.PathError{Op: op, Path: path, Err: syscall.ENOSPC}
	}
	return nil
}

func (d *faultyDisk) GetDiskUsage(path string) (vfs.DiskUsage, error) {
	if free := d.orders().Free; free != nil {
		return vfs.DiskUsage{AvailBytes: *free, UsedBytes: diskBytes - *free, TotalBytes: diskBytes}, nil
	}
	return d.FS.GetDiskUsage(path)
}

// beginSync waits out a stall, and returns the failure that is ordered, if any.
func (d *faultyDisk) beginSync(path string) error {
	if d.orders().StallSyncs {
		fmt.Fprintln(os.Stderr, "fault: stalling a sync of", path)
	}
	for d.orders().StallSyncs {
		time.Sleep(ordersEvery)
	}
	o := d.orders()
	if n := d.failedSyncs.Load(); n < o.FailSyncs && strings.Contains(path, o.FailSyncsLike) && d.failedSyncs.CompareAndSwap(n, n+1) {
		fmt.Fprintln(os.Stderr, "fault: failing a sync of", path)
		return &os.PathError{Op: "sync", Path: path, Err: syscall.EIO}
	}
	return nil
}

func (d *faultyDisk) Create(path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if err := d.needSpace("create", path); err != nil {
		return nil, err
	}
	return d.open(path, func() (vfs.File, error) { return d.FS.Create(path, category) })
}

func (d *faultyDisk) OpenReadWrite(path string, category vfs.DiskWriteCategory, options ...vfs.OpenOption) (vfs.File, error) {
	return d.open(path, func() (vfs.File, error) { return d.FS.OpenReadWrite(path, category, options...) })
}

func (d *faultyDisk) ReuseForWrite(from, to string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return d.open(to, func() (vfs.File, error) { return d.FS.ReuseForWrite(from, to, category) })
}

func (d *faultyDisk) open(path string, open func() (vfs.File, error)) (vfs.File, error) {
	d.platter.names.Lock()
	defer d.platter.names.Unlock()
	file, err := open()
	if err != nil {
		return nil, err
	}
	return &faultyFile{File: file, disk: d, path: path, content: d.platter.track(path)}, nil
}

func (d *faultyDisk) OpenDir(path string) (vfs.File, error) {
	dir, err := d.FS.OpenDir(path)
	if err != nil {
		return nil, err
	}
	return &faultyDir{File: dir, disk: d, path: path}, nil
}

func (d *faultyDisk) rearrange(change func() error) error {
	d.platter.names.Lock()
	defer d.platter.names.Unlock()
	return change()
}

func (d *faultyDisk) MkdirAll(path string, mode os.FileMode) error {
	return d.rearrange(func() error { return d.FS.MkdirAll(path, mode) })
}

func (d *faultyDisk) Link(from, to string) error {
	return d.rearrange(func() error { return d.FS.Link(from, to) })
}

func (d *faultyDisk) Rename(from, to string) error {
	return d.rearrange(func() error { return d.FS.Rename(from, to) })
}

func (d *faultyDisk) Remove(path string) error {
	return d.rearrange(func() error {
		if names, err := d.List(path); err == nil && len(names) == 0 {
			return d.platter.bury(path)
		}
		return d.FS.Remove(path)
	})
}

func (d *faultyDisk) RemoveAll(path string) error {
	return d.rearrange(func() error {
		if err := d.platter.bury(path); !errors.Is(err, os.ErrNotExist) {
			return err
		}
		return nil
	})
}

type faultyFile struct {
	vfs.File
	disk    *faultyDisk
	path    string
	content *content

	mu       sync.Mutex
	position int64
}

func (f *faultyFile) Write(data []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n, err := f.WriteAt(data, f.position)
	f.position += int64(n)
	return n, err
}

// WriteAt stops half way on a full disk, unless it only overwrites.
func (f *faultyFile) WriteAt(data []byte, at int64) (int, error) {
	full := f.disk.needSpace("write", f.path)
	if full != nil {
		if info, err := f.Stat(); err == nil && at+int64(len(data)) <= info.Size() {
			full = nil
		} else {
			data = data[:len(data)/2]
		}
	}
	n, err := f.File.WriteAt(data, at)
	f.content.wrote(at, at+int64(n))
	return n, errors.Join(err, full)
}

func (f *faultyFile) Sync() error {
	failure := f.disk.beginSync(f.path)
	return errors.Join(failure, f.content.sync(f.File.SyncData, failure == nil))
}

func (f *faultyFile) SyncData() error { return f.Sync() }

// SyncTo promises nothing, and so does nothing.
func (f *faultyFile) SyncTo(int64) (fullSync bool, err error) { return false, nil }

type faultyDir struct {
	vfs.File
	disk *faultyDisk
	path string
}

func (d *faultyDir) Sync() error {
	if err := d.disk.beginSync(d.path); err != nil {
		return err
	}
	return d.disk.rearrange(func() error {
		defer d.disk.platter.forgetNowAndThen()
		return d.disk.platter.list(d.path)
	})
}
