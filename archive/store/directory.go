package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tarnstore/tarn/log/disk"
)

// directory is a Store on a file system, which other processes and machines may share.
type directory struct {
	root      string
	lastSweep atomic.Int64 // of stagingDir, in Unix seconds
}

// Make creates a directory store's root. It leaves other stores alone: a bucket has to exist.
func Make(s Store) error {
	root := s.URL("")
	if !filepath.IsAbs(root) {
		return nil
	}
	return describe("create", root, disk.MakeDir(vfs.Default, root))
}

func (d *directory) URL(name string) string { return filepath.Join(d.root, filepath.FromSlash(name)) }

func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// checkRoot's error is never one that callers could take for a missing object.
func (d *directory) checkRoot() error {
	info, err := os.Stat(d.root)
	switch {
	case absent(err):
		return fmt.Errorf("the archive's directory %s is missing; is that the right --archive, and is its file system mounted?", d.root)
	case err == nil && !info.IsDir():
		return fmt.Errorf("the archive's location %s is not a directory", d.root)
	}
	return err
}

// explain tells a missing object from a missing root.
func (d *directory) explain(err error) error {
	if !absent(err) {
		return err
	}
	if err := d.checkRoot(); err != nil {
		return err
	}
	return ErrNotFound
}

func (d *directory) open(ctx context.Context, name string) (*os.File, fs.FileInfo, error) {
	if err := errors.Join(ctx.Err(), checkName(name)); err != nil {
		return nil, nil, err
	}
	file, err := os.Open(d.URL(name))
	if err != nil {
		return nil, nil, d.explain(err)
	}
	info, err := file.Stat()
	if err == nil && info.IsDir() {
		err = ErrNotFound
	}
	if err != nil {
		_ = file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

func (d *directory) Get(ctx context.Context, name string) ([]byte, error) {
	file, info, err := d.open(ctx, name)
	if err != nil {
		return nil, describe("read", d.URL(name), err)
	}
	return readAll(&section{ctx: ctx, file: file, end: info.Size()}, info.Size())
}

func readAll(r io.ReadCloser, size int64) ([]byte, error) {
	defer func() { _ = r.Close() }()
	data := make([]byte, size)
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, err
	}
	return data, nil
}

func (d *directory) Read(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	if err := checkRange(offset, length); err != nil {
		return nil, describe("read", d.URL(name), err)
	}
	file, info, err := d.open(ctx, name)
	if err != nil {
		return nil, describe("read", d.URL(name), err)
	}
	if info.Size() < offset+length {
		_ = file.Close()
		return nil, describe("read", d.URL(name), &ShortError{Size: info.Size(), Wanted: offset + length})
	}
	return &section{ctx: ctx, file: file, next: offset, end: offset + length}, nil
}

// section reads part of a file, and fails if the file shrinks meanwhile.
type section struct {
	ctx       context.Context
	file      *os.File
	next, end int64
}

func (s *section) Read(p []byte) (int, error) {
	if s.next == s.end {
		return 0, io.EOF
	}
	if err := s.ctx.Err(); err != nil {
		return 0, describe("read", s.file.Name(), err)
	}
	n, err := s.file.ReadAt(p[:min(int64(len(p)), s.end-s.next)], s.next)
	s.next += int64(n)
	if err == io.EOF {
		err = &ShortError{Size: s.next, Wanted: s.end}
	}
	return n, describe("read", s.file.Name(), err)
}

func (s *section) Close() error { return s.file.Close() }

// Stat opens the file, because NFS answers a plain stat from its cache.
func (d *directory) Stat(ctx context.Context, name string) (Object, error) {
	file, info, err := d.open(ctx, name)
	if err != nil {
		return Object{}, describe("look up", d.URL(name), err)
	}
	_ = file.Close()
	return Object{Name: name, Size: info.Size(), Modified: info.ModTime()}, nil
}

func (d *directory) List(ctx context.Context, dir string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		dir, err := checkDir(dir)
		if err == nil {
			err = d.walk(ctx, dir, yield)
		}
		if err == nil {
			err = d.checkRoot() // last, so that losing it midway does not pass for a short list
		}
		if err != nil && err != fs.SkipAll {
			yield(Object{}, describe("list", d.URL(dir), err))
		}
	}
}

// walk passes over what vanishes under it. It returns fs.SkipAll once yield has had enough.
func (d *directory) walk(ctx context.Context, dir string, yield func(Object, error) bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	entries, err := os.ReadDir(d.URL(dir))
	if err != nil && !absent(err) {
		return err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if name == stagingDir || name == "lost+found" {
			continue
		}
		info, err := os.Stat(d.URL(name))
		switch {
		case absent(err):
		case err != nil:
			return err
		case info.IsDir():
			if err := d.walk(ctx, name, yield); err != nil {
				return err
			}
		case !yield(Object{Name: name, Size: info.Size(), Modified: info.ModTime()}, nil):
			return fs.SkipAll
		}
	}
	return nil
}

func (d *directory) Delete(ctx context.Context, names ...string) error {
	changed := map[string]bool{}
	for _, name := range names {
		if err := errors.Join(ctx.Err(), checkName(name)); err != nil {
			return describe("delete", d.URL(name), err)
		}
		err := d.explain(os.Remove(d.URL(name)))
		if err != nil && err != ErrNotFound && !errors.Is(err, syscall.ENOTEMPTY) {
			return describe("delete", d.URL(name), err)
		}
		dir := path.Dir(name)
		for ; dir != "."; dir = path.Dir(dir) {
			if err := syscall.Rmdir(d.URL(dir)); err != nil && !absent(err) {
				break
			}
		}
		changed[dir] = true
	}
	for dir := range changed {
		if err := d.syncDir(dir); err != nil {
			return describe("delete from", d.URL(dir), err)
		}
	}
	return nil
}

// syncDir does not mind that a directory was pruned, since its files were deleted first.
func (d *directory) syncDir(dir string) error {
	err := disk.SyncDir(vfs.Default, d.URL(dir))
	if absent(err) {
		return d.checkRoot()
	}
	return err
}
