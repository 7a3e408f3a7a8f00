package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// reserveBytesMax, or a fifth of a smaller disk, is left free for the logs whatever the policies.
const reserveBytesMax = 4 << 30

// Policy bounds the local copies of one table's files. math.MaxInt64 is no limit.
type Policy struct {
	Owner     uint64
	BytesMax  int64
	Retention time.Duration // since the last use
}

// Cache keeps local copies of immutable objects. A copy that several owners use counts
// against the one that asked first. One that is open is never evicted.
type Cache struct {
	dir   string
	spare func() int64 // bytes of disk that copies may still take; negative if they should give some back

	mu       sync.Mutex
	copies   map[string]*localCopy // by URL
	bytes    map[uint64]int64      // by owner, with downloads and with dropped copies that are still open
	arriving int64                 // the size of the downloads under way
}

type localCopy struct {
	url, path string
	owner     uint64
	size      int64
	ready     chan struct{} // closed when the download has ended
	err       error         // of the download; read only after ready

	// Guarded by Cache.mu.
	users    int
	lastUsed time.Time
}

// A download's failures that are not the object's.
var (
	errNoCopy = errors.New("the local disk cannot keep a copy")
	errLeft   = errors.New("the caller that was downloading has left")
)

// NewCache empties dir, and makes it if need be.
func NewCache(dir string) (*Cache, error) {
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o750)); err != nil {
		return nil, fmt.Errorf("empty the cache of archived files: %w", err)
	}
	spare := func() int64 {
		usage, err := vfs.Default.GetDiskUsage(dir)
		if err != nil {
			return 0
		}
		return int64(usage.AvailBytes) - int64(min(usage.TotalBytes/5, reserveBytesMax))
	}
	return &Cache{dir: dir, spare: spare, copies: map[string]*localCopy{}, bytes: map[uint64]int64{}}, nil
}

// Open gives random access to an object of a known size. It reads a directory store in place,
// and an object that does not fit in ranges, for which ctx has to outlive the File.
func (c *Cache) Open(ctx context.Context, s Store, name string, size int64, p Policy) (File, error) {
	if d, ok := s.(*directory); ok {
		return d.openInPlace(ctx, name, size)
	}
	for {
		local, isNew := c.acquire(s.URL(name), size, p)
		if local == nil {
			return openRanged(ctx, s, name, size)
		}
		if isNew {
			c.finishDownload(ctx, local, download(ctx, s, name, local))
		}
		file, err := c.openCopy(ctx, local)
		if err == nil {
			return file, nil
		}
		c.release(local)
		switch {
		case ctx.Err() != nil:
			return nil, describe("read", local.url, ctx.Err())
		case errors.Is(err, errNoCopy):
			return openRanged(ctx, s, name, size)
		case !errors.Is(err, errLeft):
			return nil, err
		}
	}
}

// acquire returns nil if the object is not to be copied. The caller downloads a new copy.
func (c *Cache) acquire(url string, size int64, p Policy) (local *localCopy, isNew bool) {
	spare := c.spare()
	c.mu.Lock()
	defer c.mu.Unlock()
	if local = c.copies[url]; local != nil {
		if local.size != size {
			return nil, false
		}
		local.users++
		return local, false
	}
	if size < 0 || !c.makeRoomLocked(p.Owner, size-min(p.BytesMax-c.bytes[p.Owner], spare-c.arriving)) {
		return nil, false
	}
	local = &localCopy{url: url, path: filepath.Join(c.dir, rand.Text()), owner: p.Owner, size: size, ready: make(chan struct{}), users: 1}
	c.copies[url] = local
	c.bytes[p.Owner] += size
	c.arriving += size
	return local, true
}

// makeRoomLocked evicts nothing unless it can free enough.
func (c *Cache) makeRoomLocked(owner uint64, needed int64) bool {
	if needed <= 0 {
		return true
	}
	idle := slices.DeleteFunc(c.idleLocked(), func(l *localCopy) bool { return l.owner != owner })
	for i, local := range idle {
		if needed -= local.size; needed <= 0 {
			for _, evicted := range idle[:i+1] {
				c.dropLocked(evicted)
			}
			return true
		}
	}
	return false
}

// idleLocked returns the copies that nobody has open, least recently used first.
func (c *Cache) idleLocked() (idle []*localCopy) {
	for _, local := range c.copies {
		if local.users == 0 {
			idle = append(idle, local)
		}
	}
	slices.SortFunc(idle, func(a, b *localCopy) int { return a.lastUsed.Compare(b.lastUsed) })
	return idle
}

// localWriter marks its failures as the disk's.
type localWriter struct{ io.Writer }

func (w localWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	if err != nil {
		return n, errNoCopy
	}
	return n, nil
}

func download(ctx context.Context, s Store, name string, to *localCopy) error {
	file, err := os.Create(to.path)
	if err != nil {
		return errNoCopy
	}
	defer func() { _ = file.Close() }()
	if err := checkStoredSize(ctx, s, name, to.size); err != nil {
		return err
	}
	r, err := s.Read(ctx, name, 0, to.size)
	if err != nil {
		return err
	}
	defer func() { _ = r.Close() }()
	_, err = io.Copy(localWriter{&pacedFile{file: file}}, r)
	return err
}

func (c *Cache) finishDownload(ctx context.Context, local *localCopy, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.arriving -= local.size
	if local.err = err; err != nil {
		c.dropLocked(local)
		if ctx.Err() != nil {
			local.err = errLeft
		}
	}
	close(local.ready)
}

func (c *Cache) openCopy(ctx context.Context, local *localCopy) (File, error) {
	select {
	case <-ctx.Done():
		return nil, describe("read", local.url, ctx.Err())
	case <-local.ready:
	}
	if local.err != nil {
		return nil, local.err
	}
	file, err := os.Open(local.path)
	if err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.dropLocked(local)
		return nil, errNoCopy
	}
	return &localFile{file: file, url: local.url, size: local.size, release: sync.OnceFunc(func() { c.release(local) })}, nil
}

func (c *Cache) release(local *localCopy) {
	c.mu.Lock()
	defer c.mu.Unlock()
	local.users--
	local.lastUsed = time.Now()
	if c.copies[local.url] != local {
		c.removeIfIdleLocked(local)
	}
}

// dropLocked hides a copy from new users. The last of its present ones removes it.
func (c *Cache) dropLocked(local *localCopy) {
	if c.copies[local.url] == local {
		delete(c.copies, local.url)
		c.removeIfIdleLocked(local)
	}
}

func (c *Cache) removeIfIdleLocked(local *localCopy) {
	if local.users > 0 {
		return
	}
	_ = os.Remove(local.path) // one that stays goes at the next start
	if c.bytes[local.owner] -= local.size; c.bytes[local.owner] == 0 {
		delete(c.bytes, local.owner)
	}
}

// Forget drops the copy of an object, which the next Open downloads again.
func (c *Cache) Forget(s Store, name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if local := c.copies[s.URL(name)]; local != nil {
		c.dropLocked(local)
	}
}

// Trim applies each owner's present policy, and drops the copies of an owner that has none.
// It also gives space back to a disk that is short. policy must not call the Cache.
func (c *Cache) Trim(policy func(owner uint64) (Policy, bool)) {
	spare := c.spare()
	c.mu.Lock()
	defer c.mu.Unlock()
	policies := map[uint64]Policy{}
	for owner := range c.bytes {
		if p, ok := policy(owner); ok {
			policies[owner] = p
		}
	}
	for _, local := range c.copies {
		if _, ok := policies[local.owner]; !ok {
			c.dropLocked(local)
		}
	}
	for _, local := range c.idleLocked() {
		p := policies[local.owner]
		if spare < 0 || c.bytes[local.owner] > p.BytesMax || time.Since(local.lastUsed) >= p.Retention {
			c.dropLocked(local)
			spare += local.size
		}
	}
}

// Bytes is the disk space that an owner's copies take.
func (c *Cache) Bytes(owner uint64) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bytes[owner]
}
