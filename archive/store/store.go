// Package store keeps the archive's files in a directory or on S3, and local copies of them
// for random access. It is not public API.
//
// Invariants:
//  1. An object appears whole or not at all, and is durable once its write has returned.
//  2. ErrNotFound is about one object. A store that is away, or whose directory or bucket is
//     missing, gives another error, and only Make creates a directory.
//  3. A read gives all the bytes that were asked for, or an error.
//  4. Every error names the object's URL, and none holds a credential.
//
// A write that fails may have taken effect all the same. On S3, a request that was given up
// and repeated can also land late, after a later write or deletion of that name. A crash leaves
// at most a file under .staging in a directory, or an unfinished upload on S3, and later
// writers clear both.
package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

var (
	// ErrNotFound says that the store is there and the object is not.
	ErrNotFound = errors.New("no such file in the archive")
	// ErrExists says that another write took the name first.
	ErrExists = errors.New("the file is already in the archive")
)

// abandonedAfter is the age at which an unfinished write is taken for a dead writer's.
const abandonedAfter = 24 * time.Hour

// sweepIsDue is true for one caller an hour. last is in Unix seconds.
func sweepIsDue(last *atomic.Int64) bool {
	now, before := time.Now(), last.Load()
	return now.Sub(time.Unix(before, 0)) >= time.Hour && last.CompareAndSwap(before, now.Unix())
}

// Object describes one stored file.
type Object struct {
	Name     string
	Size     int64
	Modified time.Time
}

// Writer streams one object. Nothing is visible before Commit, and it is durable afterwards.
// Abort does nothing after Commit, so it can be deferred.
type Writer interface {
	io.Writer
	Commit() error
	Abort()
}

// Store is safe for concurrent use. Names are slash-separated, and relative to its root.
type Store interface {
	// Create starts an object that will replace any of that name. ctx governs the Writer too.
	Create(ctx context.Context, name string) (Writer, error)
	// Put replaces an object atomically.
	Put(ctx context.Context, name string, data []byte) error
	// PutIfAbsent succeeds for one caller, and gives the others ErrExists.
	PutIfAbsent(ctx context.Context, name string, data []byte) error
	// Get returns a whole object.
	Get(ctx context.Context, name string) ([]byte, error)
	// Read streams exactly length bytes from offset. A shorter object is an error.
	Read(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error)
	Stat(ctx context.Context, name string) (Object, error)
	// List yields everything under dir at any depth, in any order, and ends after an error.
	// The root is "". A missing dir is empty.
	List(ctx context.Context, dir string) iter.Seq2[Object, error]
	// Delete works in any order, and does not mind missing objects.
	Delete(ctx context.Context, names ...string) error
	// URL is an absolute path, or s3://bucket/prefix/name.
	URL(name string) string
}

// InDatabase reports whether a name is under a directory that Paimon takes for a database.
func InDatabase(name string) bool {
	top, _, nested := strings.Cut(name, "/")
	return nested && strings.HasSuffix(top, ".db")
}

// checkName keeps a name inside the root, and gives each object one spelling.
func checkName(name string) error {
	parts := strings.Split(name, "/")
	odd := func(part string) bool { return part == "" || part == "." || part == ".." }
	if slices.ContainsFunc(parts, odd) || parts[0] == stagingDir || strings.ContainsRune(name, 0) {
		return fmt.Errorf("%q is not a valid name for a file in the archive", name)
	}
	return nil
}

// checkDir returns a directory's name without its optional final slash.
func checkDir(dir string) (string, error) {
	if dir == "" {
		return "", nil
	}
	dir = strings.TrimSuffix(dir, "/")
	return dir, checkName(dir)
}

func checkRange(offset, length int64) error {
	if offset < 0 || length < 0 || offset+length < 0 {
		return fmt.Errorf("%d bytes at offset %d is not a valid range", length, offset)
	}
	return nil
}

// ShortError says that an object ends before the bytes that were asked for.
type ShortError struct{ Size, Wanted int64 }

func (e *ShortError) Error() string {
	return fmt.Sprintf("the file is cut short: it has %d bytes, and %d are needed", e.Size, e.Wanted)
}

var errFinished = errors.New("the write has already been committed or aborted")

// describe says which operation on which object failed. It passes nil through.
func describe(verb, url string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", verb, url, err)
}
