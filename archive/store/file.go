package store

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
)

// An object that is read in ranges keeps a few blocks, since its reader hops between columns.
const (
	blockBytes = 256 << 10
	blocksMax  = 16
)

// File is an object opened for random access. ReadAt is safe for concurrent use, and gives
// io.EOF only at the size that the file was opened with.
type File interface {
	io.ReaderAt
	io.Closer
}

func checkSize(url string, found, recorded int64) error {
	switch {
	case found < recorded:
		return describe("read", url, &ShortError{Size: found, Wanted: recorded})
	case found > recorded:
		return describe("read", url, fmt.Errorf("the file has %d bytes, but was written with %d", found, recorded))
	}
	return nil
}

func checkStoredSize(ctx context.Context, s Store, name string, size int64) error {
	object, err := s.Stat(ctx, name)
	if err != nil {
		return err
	}
	return checkSize(s.URL(name), object.Size, size)
}

// readWithin is ReadAt for a file of that size, given a function that fills its buffer or fails.
func readWithin(url string, size int64, p []byte, offset int64, fill func([]byte, int64) error) (int, error) {
	if err := checkRange(offset, int64(len(p))); err != nil {
		return 0, describe("read", url, err)
	}
	n := int(max(0, min(int64(len(p)), size-offset)))
	if err := fill(p[:n], offset); err != nil {
		return 0, err
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// localFile is an object in a directory store, or a copy of one.
type localFile struct {
	file    *os.File
	url     string
	size    int64
	release func()
}

func (d *directory) openInPlace(ctx context.Context, name string, size int64) (File, error) {
	file, info, err := d.open(ctx, name)
	if err != nil {
		return nil, describe("read", d.URL(name), err)
	}
	if err := checkSize(d.URL(name), info.Size(), size); err != nil {
		_ = file.Close()
		return nil, err
	}
	return &localFile{file: file, url: d.URL(name), size: size, release: func() {}}, nil
}

func (f *localFile) ReadAt(p []byte, offset int64) (int, error) {
	return readWithin(f.url, f.size, p, offset, f.fill)
}

func (f *localFile) fill(p []byte, offset int64) error {
	n, err := f.file.ReadAt(p, offset)
	if err == io.EOF {
		err = &ShortError{Size: offset + int64(n), Wanted: f.size}
	}
	return describe("read", f.url, err)
}

func (f *localFile) Close() error {
	defer f.release()
	return f.file.Close()
}

// rangedFile is an object without a local copy.
type rangedFile struct {
	ctx   context.Context
	store Store
	name  string
	url   string
	size  int64

	mu     sync.Mutex
	blocks []block // the most recently used last
}

type block struct {
	start int64
	data  []byte
}

func openRanged(ctx context.Context, s Store, name string, size int64) (File, error) {
	if err := checkStoredSize(ctx, s, name, size); err != nil {
		return nil, err
	}
	return &rangedFile{ctx: ctx, store: s, name: name, url: s.URL(name), size: size}, nil
}

func (f *rangedFile) ReadAt(p []byte, offset int64) (int, error) {
	return readWithin(f.url, f.size, p, offset, f.fill)
}

func (f *rangedFile) fill(p []byte, offset int64) error {
	if len(p) >= blockBytes {
		return f.fetch(p, offset)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for len(p) > 0 {
		b, err := f.blockLocked(offset - offset%blockBytes)
		if err != nil {
			return err
		}
		n := copy(p, b.data[offset-b.start:])
		p, offset = p[n:], offset+int64(n)
	}
	return nil
}

func (f *rangedFile) blockLocked(start int64) (b block, err error) {
	if i := slices.IndexFunc(f.blocks, func(b block) bool { return b.start == start }); i >= 0 {
		b = f.blocks[i]
		f.blocks = append(slices.Delete(f.blocks, i, i+1), b)
		return b, nil
	}
	if len(f.blocks) == blocksMax {
		b = f.blocks[0]
		f.blocks = slices.Delete(f.blocks, 0, 1)
	}
	length := int(min(blockBytes, f.size-start))
	b = block{start: start, data: slices.Grow(b.data[:0], length)[:length]}
	if err := f.fetch(b.data, start); err != nil {
		return block{}, err
	}
	f.blocks = append(f.blocks, b)
	return b, nil
}

func (f *rangedFile) fetch(p []byte, offset int64) error {
	r, err := f.store.Read(f.ctx, f.name, offset, int64(len(p)))
	if err != nil {
		return err
	}
	defer func() { _ = r.Close() }()
	_, err = io.ReadFull(r, p)
	return err
}

func (f *rangedFile) Close() error { return nil }
