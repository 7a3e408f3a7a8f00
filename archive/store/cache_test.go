package store_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/tarnstore/tarn/archive/store"
	"github.com/tarnstore/tarn/archive/store/storetest"
)

var unlimited = store.Policy{Owner: 1, BytesMax: math.MaxInt64, Retention: math.MaxInt64}

// cached has the objects a, b and c, of 100 bytes each.
type cached struct {
	*store.Cache
	t      *testing.T
	dir    string
	remote *storetest.Hooked
	reads  atomic.Int32
}

func newCached(t *testing.T) *cached {
	c := &cached{t: t, dir: filepath.Join(t.TempDir(), "cache"), remote: storetest.Wrap(storetest.Dir(t))}
	var err error
	c.Cache, err = store.NewCache(c.dir)
	check(t, err)
	c.SetSpare(func() int64 { return 1 << 40 })
	for _, name := range []string{"a", "b", "c"} {
		check(t, c.remote.Put(t.Context(), name, bytes.Repeat([]byte(name), 100)))
	}
	c.remote.After(func(op, _ string) error {
		if op == "Read" {
			c.reads.Add(1)
		}
		return nil
	})
	return c
}

func (c *cached) open(name string, p store.Policy) store.File {
	c.t.Helper()
	file, err := c.Open(c.t.Context(), c.remote, name, 100, p)
	check(c.t, err)
	c.verify(file, name)
	return file
}

func (c *cached) verify(file store.File, name string) {
	c.t.Helper()
	got, err := io.ReadAll(io.NewSectionReader(file, 0, 1000))
	if err != nil || !bytes.Equal(got, bytes.Repeat([]byte(name), 100)) {
		c.t.Errorf("%s reads as %q, %v", name, got, err)
	}
}

func (c *cached) use(p store.Policy, names ...string) {
	c.t.Helper()
	for _, name := range names {
		check(c.t, c.open(name, p).Close())
	}
}

func (c *cached) want(reads int32, files int) {
	c.t.Helper()
	onDisk, _ := os.ReadDir(c.dir)
	if counted := c.Bytes(1) + c.Bytes(2); c.reads.Load() != reads || len(onDisk) != files || counted != int64(100*files) {
		c.t.Fatalf("%d reads, and %d files counted as %d bytes; want %d reads and %d files", c.reads.Load(), len(onDisk), counted, reads, files)
	}
}

func TestCacheEvictsTheOwnersLeastRecentlyUsed(t *testing.T) {
	c := newCached(t)
	two := store.Policy{Owner: 1, BytesMax: 250}
	c.use(two, "a", "b", "a", "c", "a", "c")
	c.want(3, 2)
	c.use(store.Policy{Owner: 2, BytesMax: 100}, "b", "b")
	c.want(4, 3)
	_, err := store.NewCache(c.dir)
	check(t, err)
	if left, _ := os.ReadDir(c.dir); len(left) > 0 {
		t.Fatalf("a new cache has %v", left)
	}
}

func TestCacheKeepsOpenFilesAndItsLimit(t *testing.T) {
	c := newCached(t)
	one := store.Policy{Owner: 1, BytesMax: 100}
	a := c.open("a", one)
	c.use(one, "b", "b")
	c.want(3, 1)
	c.Forget(c.remote, "a")
	c.verify(a, "a")
	c.want(3, 1)
	check(t, a.Close())
	c.want(3, 0)
	c.use(one, "a", "a")
	c.want(4, 1)
}

func TestTrim(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCached(t)
		trim := func(p store.Policy, ok bool) { c.Trim(func(uint64) (store.Policy, bool) { return p, ok }) }
		for _, name := range []string{"a", "b", "c"} {
			c.use(unlimited, name)
			time.Sleep(time.Minute)
		}
		trim(unlimited, true)
		c.want(3, 3)
		trim(store.Policy{BytesMax: 300, Retention: 150 * time.Second}, true)
		c.want(3, 2)
		trim(store.Policy{BytesMax: 100, Retention: time.Hour}, true)
		open := c.open("c", unlimited)
		trim(store.Policy{}, true)
		c.want(3, 1)
		trim(unlimited, false)
		check(t, open.Close())
		c.want(3, 0)
	})
}

func TestCacheOnAFullOrBrokenDisk(t *testing.T) {
	c := newCached(t)
	c.use(unlimited, "a", "b")
	c.SetSpare(func() int64 { return -150 })
	c.use(unlimited, "c")
	c.want(3, 2)
	c.Trim(func(uint64) (store.Policy, bool) { return unlimited, true })
	c.want(3, 0)

	c.SetSpare(func() int64 { return 1000 })
	c.use(unlimited, "a")
	check(t, os.RemoveAll(c.dir))
	c.use(unlimited, "a", "b")
	c.want(6, 0)
}

func TestOneDownloadServesAllWhoWait(t *testing.T) {
	for _, firstLeaves := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			c, gate := newCached(t), make(chan struct{})
			c.remote.Before(func(string, string) error { <-gate; return nil })
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var users sync.WaitGroup
			users.Go(func() {
				file, err := c.Open(ctx, c.remote, "a", 100, unlimited)
				if err == nil {
					err = file.Close()
				}
				if errors.Is(err, context.Canceled) != firstLeaves {
					t.Errorf("the first got %v", err)
				}
			})
			synctest.Wait()
			for range 5 {
				users.Go(func() { c.use(unlimited, "a") })
			}
			synctest.Wait()
			if firstLeaves {
				cancel()
			}
			close(gate)
			users.Wait()
			c.want(1, 1)
		})
	}
}

func TestCacheNamesAMissingFileOrAWrongSize(t *testing.T) {
	c := newCached(t)
	inPlace, err := store.Open(c.remote.URL(""), "")
	check(t, err)
	c.use(unlimited, "b")
	for _, s := range []store.Store{c.remote, inPlace} {
		for _, p := range []store.Policy{unlimited, {}} {
			for _, name := range []string{"a", "b"} {
				for _, size := range []int64{99, 101} {
					_, err := c.Open(t.Context(), s, name, size, p)
					wantError(t, err, s.URL(name), "has 100 bytes")
				}
			}
			_, err := c.Open(t.Context(), s, "none", 1, p)
			wantError(t, err, s.URL("none"), store.ErrNotFound.Error())
		}
	}
	file, err := c.Open(t.Context(), inPlace, "a", 100, unlimited)
	check(t, err)
	c.verify(file, "a")
	c.want(1, 1)
	check(t, os.Truncate(inPlace.URL("a"), 10))
	_, err = file.ReadAt(make([]byte, 50), 0)
	wantError(t, err, inPlace.URL("a"), "cut short")
	check(t, file.Close())
}

func TestRangedReadsMatchTheBytes(t *testing.T) {
	c, data := newCached(t), noise(5<<20+17)
	check(t, c.remote.Put(t.Context(), "large", data))
	file, err := c.Open(t.Context(), c.remote, "large", int64(len(data)), store.Policy{})
	check(t, err)
	for offset := int64(0); offset < 1<<20; offset += 4096 {
		_, err := file.ReadAt(make([]byte, 4096), offset)
		check(t, err)
	}
	c.want(4, 0)
	rapid.Check(t, func(t *rapid.T) {
		offset := rapid.Int64Range(0, 21).Draw(t, "block")<<18 + rapid.Int64Range(0, 1<<18).Draw(t, "within")
		length := rapid.IntRange(1, 300_000).Draw(t, "length")
		got, want := make([]byte, length), make([]byte, length)
		n, err := file.ReadAt(got, offset)
		if wantN, wantErr := bytes.NewReader(data).ReadAt(want, offset); n != wantN || err != wantErr || !bytes.Equal(got, want) {
			t.Fatalf("got %d, %v; want %d, %v", n, err, wantN, wantErr)
		}
	})
	check(t, file.Close())
}
