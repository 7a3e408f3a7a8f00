package store

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"
	"time"
)

const (
	// stagingDir, in the root, holds files until they are whole. Paimon never looks there.
	stagingDir = ".staging"
	// dirtyBytesMax bounds what one file has waiting for the disk, which the logs may share.
	dirtyBytesMax = 4 << 20
	// placeAttemptsMax bounds how often a file loses its directory to another's Delete.
	placeAttemptsMax = 1000
)

// pacedFile syncs as it goes, so that no other sync waits behind a whole file.
type pacedFile struct {
	file  *os.File
	dirty int
}

func (f *pacedFile) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		var n int
		n, err = f.file.Write(p[written:min(len(p), written+dirtyBytesMax-f.dirty)])
		written, f.dirty = written+n, f.dirty+n
		if err == nil && f.dirty == dirtyBytesMax {
			f.dirty, err = 0, f.file.Sync()
		}
	}
	return written, err
}

// staged is a directory's Writer.
type staged struct {
	ctx    context.Context
	store  *directory
	name   string
	file   *os.File // nil once finished
	buffer *bufio.Writer
}

func (d *directory) Create(ctx context.Context, name string) (Writer, error) {
	w, err := d.stage(ctx, name)
	if err != nil {
		return nil, err
	}
	return w, nil
}

func (d *directory) Put(ctx context.Context, name string, data []byte) error {
	return d.put(ctx, name, data, os.Rename)
}

func (d *directory) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	return d.put(ctx, name, data, link)
}

func (d *directory) put(ctx context.Context, name string, data []byte, move func(from, to string) error) error {
	w, err := d.stage(ctx, name)
	if err != nil {
		return err
	}
	defer w.Abort()
	if _, err := w.Write(data); err != nil {
		return err
	}
	return w.finish(move)
}

// link gives a file a second name, unless that is taken.
func link(from, to string) error {
	err := os.Link(from, to)
	switch {
	case errors.Is(err, syscall.EPERM), errors.Is(err, errors.ErrUnsupported):
		return fmt.Errorf("%w; an archive's file system has to support hard links", err)
	case !errors.Is(err, fs.ErrExist):
		return err
	}
	// NFS repeats a request whose answer was lost, and then finds its own work.
	ours, errOurs := os.Stat(from)
	found, errFound := os.Stat(to)
	if errOurs == nil && errFound == nil && os.SameFile(ours, found) {
		return nil
	}
	return ErrExists
}

func (d *directory) stage(ctx context.Context, name string) (*staged, error) {
	if err := errors.Join(ctx.Err(), checkName(name)); err != nil {
		return nil, describe("write", d.URL(name), err)
	}
	d.sweep()
	var file *os.File
	err := d.within(stagingDir, func() (err error) {
		file, err = os.OpenFile(filepath.Join(d.root, stagingDir, rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		return err
	})
	if err != nil {
		return nil, describe("write", d.URL(name), err)
	}
	return &staged{ctx: ctx, store: d, name: name, file: file, buffer: bufio.NewWriterSize(&pacedFile{file: file}, 64<<10)}, nil
}

// sweep clears what dead writers left. Whatever it misses waits for the next time.
func (d *directory) sweep() {
	if !sweepIsDue(&d.lastSweep) {
		return
	}
	entries, _ := os.ReadDir(d.URL(stagingDir))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.Remove(filepath.Join(d.root, stagingDir, entry.Name()))
		}
	}
}

// within runs an operation that needs a directory, making it as often as it is found missing.
func (d *directory) within(dir string, operation func() error) error {
	err := operation()
	for attempt := 0; errors.Is(err, fs.ErrNotExist) && attempt < placeAttemptsMax; attempt++ {
		if err := d.checkRoot(); err != nil {
			return err
		}
		if err = d.makeDirs(dir); err == nil {
			err = operation()
		}
	}
	if absent(err) {
		return cmp.Or(d.checkRoot(), err)
	}
	return err
}

// makeDirs never makes the root.
func (d *directory) makeDirs(dir string) error {
	if dir == "." {
		return nil
	}
	if err := d.makeDirs(path.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(d.URL(dir), 0o777); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func (w *staged) check() error {
	if w.file == nil {
		return errFinished
	}
	return w.ctx.Err()
}

func (w *staged) Write(p []byte) (n int, err error) {
	if err = w.check(); err == nil {
		n, err = w.buffer.Write(p)
	}
	if err != nil {
		return n, describe("write", w.store.URL(w.name), err)
	}
	return n, nil
}

func (w *staged) Commit() error { return w.finish(os.Rename) }

func (w *staged) finish(move func(from, to string) error) error {
	defer w.Abort()
	return describe("write", w.store.URL(w.name), w.place(move))
}

func (w *staged) place(move func(from, to string) error) error {
	if err := w.check(); err != nil {
		return err
	}
	if err := w.buffer.Flush(); err != nil {
		return err
	}
	if err := errors.Join(w.file.Sync(), w.file.Close()); err != nil {
		return err
	}
	dir := path.Dir(w.name)
	moved := w.store.within(dir, func() error { return move(w.file.Name(), w.store.URL(w.name)) })
	if moved != nil && moved != ErrExists {
		return moved
	}
	// Whoever made these directories, or won the name, may have died before syncing them.
	for ; ; dir = path.Dir(dir) {
		if err := w.store.syncDir(dir); err != nil || dir == "." {
			return cmp.Or(err, moved)
		}
	}
}

func (w *staged) Abort() {
	if w.file != nil {
		_ = w.file.Close()
		_ = os.Remove(w.file.Name())
		w.file = nil
	}
}
