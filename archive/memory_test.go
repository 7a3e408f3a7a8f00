package archive

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tarnstore/tarn/archive/store"
)

var errAway = errors.New("the store is away")

// memory is a store that notes its requests, and can fail one of them.
type memory struct {
	mu      sync.Mutex
	objects map[string]object
	asked   []string // the name in each request
	failAt  int      // a request, counted from 1
}

type object struct {
	data     []byte
	modified time.Time
}

func newMemory() *memory { return &memory{objects: map[string]object{}} }

// during returns the names, without directories, in the requests that do makes.
func (m *memory) during(do func()) []string {
	m.asked = nil
	do()
	return m.asked
}

func (m *memory) names() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Sorted(maps.Keys(m.objects))
}

func (m *memory) request(name string, do func(o object, found bool) error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.asked = append(m.asked, path.Base(name)); len(m.asked) == m.failAt {
		return errAway
	}
	o, found := m.objects[name]
	return do(o, found)
}

func (m *memory) put(name string, data []byte, replace bool) error {
	return m.request(name, func(_ object, found bool) error {
		if found && !replace {
			return store.ErrExists
		}
		m.objects[name] = object{bytes.Clone(data), time.Now()}
		return nil
	})
}

func (m *memory) Put(_ context.Context, name string, data []byte) error {
	return m.put(name, data, true)
}

func (m *memory) PutIfAbsent(_ context.Context, name string, data []byte) error {
	return m.put(name, data, false)
}

type memoryWriter struct {
	bytes.Buffer
	store *memory
	name  string
}

func (w *memoryWriter) Commit() error { return w.store.put(w.name, w.Bytes(), true) }
func (w *memoryWriter) Abort()        {}

func (m *memory) Create(_ context.Context, name string) (store.Writer, error) {
	return &memoryWriter{store: m, name: name}, nil
}

func (m *memory) get(name string) (got object, err error) {
	err = m.request(name, func(o object, found bool) error {
		if got = o; !found {
			return store.ErrNotFound
		}
		return nil
	})
	return got, err
}

func (m *memory) Get(_ context.Context, name string) ([]byte, error) {
	o, err := m.get(name)
	return bytes.Clone(o.data), err
}

func (m *memory) Read(_ context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	o, err := m.get(name)
	if err != nil {
		return nil, err
	} else if size := int64(len(o.data)); offset+length > size {
		return nil, &store.ShortError{Size: size, Wanted: offset + length}
	}
	return io.NopCloser(bytes.NewReader(o.data[offset : offset+length])), nil
}

func (m *memory) Stat(_ context.Context, name string) (store.Object, error) {
	o, err := m.get(name)
	return store.Object{Name: name, Size: int64(len(o.data)), Modified: o.modified}, err
}

// List makes a request for each page, so it can fail halfway.
func (m *memory) List(_ context.Context, dir string) iter.Seq2[store.Object, error] {
	return func(yield func(store.Object, error) bool) {
		names := slices.DeleteFunc(m.names(), func(name string) bool { return !strings.HasPrefix(name, dir+"/") })
		for some := range slices.Chunk(names, 50) {
			var page []store.Object
			err := m.request(dir, func(object, bool) error {
				for _, name := range some {
					page = append(page, store.Object{Name: name, Size: int64(len(m.objects[name].data)), Modified: m.objects[name].modified})
				}
				return nil
			})
			if err != nil {
				yield(store.Object{}, err)
				return
			}
			for _, o := range page {
				if !yield(o, nil) {
					return
				}
			}
		}
	}
}

func (m *memory) Delete(_ context.Context, names ...string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range names {
		delete(m.objects, name)
	}
	return nil
}

func (m *memory) URL(name string) string { return "memory://" + name }
