package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	"github.com/tarnstore/tarn/archive/paimon"
	"github.com/tarnstore/tarn/archive/store"
	"github.com/tarnstore/tarn/log"
)

// DamageError is a file that is missing, or is not as it was written. Any other error of a read
// may pass.
type DamageError struct {
	URL string
	Err error
}

func (e *DamageError) Error() string {
	if errors.Is(e.Err, store.ErrNotFound) {
		return fmt.Sprintf("the archive's file %s is missing", e.URL)
	}
	return fmt.Sprintf("the archive's file %s is damaged: %v", e.URL, e.Err)
}

func (e *DamageError) Unwrap() error { return e.Err }

// Name is the file's, without its directory.
func (e *DamageError) Name() string { return path.Base(e.URL) }

// IsDamage reports whether err holds a DamageError.
func IsDamage(err error) bool {
	_, is := errors.AsType[*DamageError](err)
	return is
}

func (p Place) damaged(path string, err error) error {
	if err == nil {
		return nil
	}
	damage := &DamageError{p.Store.URL(path), err}
	if p.OnDamage != nil {
		p.OnDamage(damage.Name())
	}
	return damage
}

// Check reads all of a file from the store, if the version lists one of that name.
func (c *Contents) Check(ctx context.Context, name string) error {
	for position, files := range c.shards {
		if i := slices.IndexFunc(files, func(e *paimon.Entry) bool { return e.File.Name == name }); i >= 0 {
			return c.checkFile(ctx, position, files[i])
		}
	}
	return nil
}

func (c *Contents) checkFile(ctx context.Context, position int, e *paimon.Entry) error {
	path, err := c.path(e)
	if err == nil {
		err = c.checkSize(ctx, path, e.File.Size)
	}
	switch kind := kindOf(e.File.Name); {
	case err != nil:
	case kind == producersFile:
		_, err = c.Producers(ctx, position)
	case kind == c.logKind():
		reader := c.Log(ctx, position)
		defer reader.Close()
		for next := log.Offset(e.File.MinSequence); int64(next) <= e.File.MaxSequence && err == nil; {
			_, next, err = reader.Read(next, readBytes)
		}
	default:
		s := stateShape
		if kind == dataFile {
			s = c.rowsShape()
		}
		c.Cache.Files.Forget(c.Store, path)
		for _, err = range c.merged(ctx, s, []run{{e}}, new(Filter)) {
			if err != nil {
				break
			}
		}
	}
	return err
}

// load reads and decodes a small file that has to exist.
func load[T any](ctx context.Context, p Place, path string, decode func([]byte) (T, error)) (decoded T, err error) {
	data, err := p.Store.Get(ctx, path)
	if err == nil {
		decoded, err = decode(data)
	} else if !errors.Is(err, store.ErrNotFound) {
		return decoded, err
	}
	return decoded, p.damaged(path, err)
}

// checkSize asks the store whether a file is there in full.
func (p Place) checkSize(ctx context.Context, path string, size int64) error {
	object, err := p.Store.Stat(ctx, path)
	if errors.Is(err, store.ErrNotFound) {
		return p.damaged(path, err)
	} else if err == nil && object.Size != size {
		return p.damaged(path, fmt.Errorf("it has %d bytes, and had %d", object.Size, size))
	}
	return err
}

// access is the reading of one file. It notes the store's own errors, so that they can be told
// from those of a decoder, whatever that makes of them.
type access struct {
	Place
	path   string
	size   int64
	failed error
}

func (a *access) note(err error) error {
	if err != nil && err != io.EOF {
		a.failed = err
	}
	return err
}

// blame says what an error of reading the file means.
func (a *access) blame(ctx context.Context, err error) error {
	if a.failed == nil {
		return a.damaged(a.path, err)
	} else if err := a.checkSize(ctx, a.path, a.size); IsDamage(err) {
		return err
	}
	return a.failed
}

// ranges implements avro.Source.
func (a *access) ranges(ctx context.Context) func(offset, length int64) (io.ReadCloser, error) {
	return func(offset, length int64) (io.ReadCloser, error) {
		body, err := a.Store.Read(ctx, a.path, offset, length)
		if err != nil {
			return nil, a.note(err)
		}
		return notedStream{body, a}, nil
	}
}

type notedStream struct {
	io.ReadCloser
	access *access
}

func (s notedStream) Read(p []byte) (int, error) {
	n, err := s.ReadCloser.Read(p)
	return n, s.access.note(err)
}

type notedFile struct {
	store.File
	access *access
}

func (f notedFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	return n, f.access.note(err)
}
