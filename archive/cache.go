package archive

import (
	"container/list"
	"sync"

	"github.com/tarnstore/tarn/archive/store"
)

// cacheBytesMax is about how much decoded metadata a node keeps.
const cacheBytesMax = 48 << 20

// Cache is a node's memory of manifests, and its copies of files. They never change, and their
// names are unique, so it cannot be stale.
type Cache struct {
	Files *store.Cache

	mu     sync.Mutex
	byName map[string]*list.Element
	order  list.List // of *cached, the latest first
	bytes  int
}

type cached struct {
	name  string
	value any
	bytes int
}

// NewCache returns an empty one.
func NewCache(files *store.Cache) *Cache {
	return &Cache{Files: files, byName: map[string]*list.Element{}}
}

func remember[T any](c *Cache, name string, fetch func() (_ T, bytes int, _ error)) (T, error) {
	c.mu.Lock()
	element := c.byName[name]
	if element != nil {
		c.order.MoveToFront(element)
	}
	c.mu.Unlock()
	if element != nil {
		return element.Value.(*cached).value.(T), nil
	}
	value, bytes, err := fetch()
	if err == nil {
		c.add(&cached{name, value, bytes})
	}
	return value, err
}

func (c *Cache) add(item *cached) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byName[item.name] != nil {
		return
	}
	c.byName[item.name], c.bytes = c.order.PushFront(item), c.bytes+item.bytes
	for c.bytes > cacheBytesMax && c.order.Len() > 1 {
		oldest := c.order.Remove(c.order.Back()).(*cached)
		c.bytes -= oldest.bytes
		delete(c.byName, oldest.name)
	}
}
