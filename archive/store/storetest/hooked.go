// Package storetest makes stores that fail on cue, and S3 servers on loopback, for tests.
// It is not public API.
package storetest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"sync/atomic"
	"testing"

	"github.com/tarnstore/tarn/archive/store"
)

// ErrInjected is the failure that FailNth gives.
var ErrInjected = errors.New("injected failure")

// Hook sees an operation, may block, and fails it by returning an error. op is the name of a
// method of store.Store, or "Commit". Delete is one operation for each name.
type Hook func(op, name string) error

// FailNth fails the n-th operation that it sees, counting from 1.
func FailNth(n int) Hook {
	var seen atomic.Int64
	return func(string, string) error {
		if seen.Add(1) == int64(n) {
			return ErrInjected
		}
		return nil
	}
}

// Dir returns a store in a new temporary directory.
func Dir(t testing.TB) store.Store {
	t.Helper()
	s, err := store.Open(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// Hooked is a store with hooks, which may be changed while it is in use. A store.Cache takes
// it for a remote store.
type Hooked struct {
	inner         store.Store
	before, after atomic.Pointer[Hook]
}

// Wrap starts without hooks.
func Wrap(s store.Store) *Hooked { return &Hooked{inner: s} }

// Before sets the hook whose error prevents an operation. nil removes it.
func (h *Hooked) Before(hook Hook) { h.before.Store(&hook) }

// After sets the hook whose error is reported for an operation that has succeeded.
func (h *Hooked) After(hook Hook) { h.after.Store(&hook) }

func (h *Hooked) call(hook *atomic.Pointer[Hook], op, name string) error {
	if f := hook.Load(); f != nil && *f != nil {
		if err := (*f)(op, name); err != nil {
			return fmt.Errorf("%s %s: %w", op, h.URL(name), err)
		}
	}
	return nil
}

func (h *Hooked) run(op, name string, operation func() error) error {
	if err := h.call(&h.before, op, name); err != nil {
		return err
	}
	if err := operation(); err != nil {
		return err
	}
	return h.call(&h.after, op, name)
}

// get runs an operation with a result, which it hands to discard if the operation is to fail.
func get[T any](h *Hooked, op, name string, operation func() (T, error), discard func(T)) (T, error) {
	var result, none T
	made := false
	err := h.run(op, name, func() (err error) {
		result, err = operation()
		made = err == nil
		return err
	})
	if err == nil {
		return result, nil
	}
	if made && discard != nil {
		discard(result)
	}
	return none, err
}

type hookedWriter struct {
	store.Writer
	hooks *Hooked
	name  string
}

func (w hookedWriter) Commit() error {
	defer w.Abort()
	return w.hooks.run("Commit", w.name, w.Writer.Commit)
}

func (h *Hooked) Create(ctx context.Context, name string) (store.Writer, error) {
	return get(h, "Create", name, func() (store.Writer, error) {
		w, err := h.inner.Create(ctx, name)
		return hookedWriter{w, h, name}, err
	}, store.Writer.Abort)
}

func (h *Hooked) Put(ctx context.Context, name string, data []byte) error {
	return h.run("Put", name, func() error { return h.inner.Put(ctx, name, data) })
}

func (h *Hooked) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	return h.run("PutIfAbsent", name, func() error { return h.inner.PutIfAbsent(ctx, name, data) })
}

func (h *Hooked) Get(ctx context.Context, name string) ([]byte, error) {
	return get(h, "Get", name, func() ([]byte, error) { return h.inner.Get(ctx, name) }, nil)
}

func (h *Hooked) Read(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	return get(h, "Read", name, func() (io.ReadCloser, error) { return h.inner.Read(ctx, name, offset, length) },
		func(r io.ReadCloser) { _ = r.Close() })
}

func (h *Hooked) Stat(ctx context.Context, name string) (store.Object, error) {
	return get(h, "Stat", name, func() (store.Object, error) { return h.inner.Stat(ctx, name) }, nil)
}

func (h *Hooked) List(ctx context.Context, dir string) iter.Seq2[store.Object, error] {
	return func(yield func(store.Object, error) bool) {
		if err := h.call(&h.before, "List", dir); err != nil {
			yield(store.Object{}, err)
			return
		}
		for object, err := range h.inner.List(ctx, dir) {
			if !yield(object, err) || err != nil {
				return
			}
		}
		if err := h.call(&h.after, "List", dir); err != nil {
			yield(store.Object{}, err)
		}
	}
}

func (h *Hooked) Delete(ctx context.Context, names ...string) error {
	for _, name := range names {
		if err := h.run("Delete", name, func() error { return h.inner.Delete(ctx, name) }); err != nil {
			return err
		}
	}
	return nil
}

func (h *Hooked) URL(name string) string { return h.inner.URL(name) }
