package client

import (
	"context"
	"sync"

	"github.com/tarnstore/tarn/log/evolve"
	"github.com/tarnstore/tarn/log/row"
)

const (
	// schemasMax bounds the other schemas that a reader keeps ready.
	schemasMax = 64
	// arenaBytes is allocated at once for converted rows, which stay valid.
	arenaBytes = 64 << 10
)

// reader turns rows of any schema of a dataset into rows of its own. It is safe for concurrent use.
type reader struct {
	client  *Client
	first   *Dataset
	follows bool // it takes up each later schema that it meets

	mu       sync.Mutex
	own      *Dataset
	known    map[uint32]*Dataset
	adapters map[uint32]*evolve.Adapter // to own
}

func (c *Client) newReader(s *Dataset, follows bool) *reader {
	return &reader{client: c, first: s, follows: follows, own: s, known: map[uint32]*Dataset{}, adapters: map[uint32]*evolve.Adapter{}}
}

// describe returns the dataset as it is in one of its schemas.
func (r *reader) describe(ctx context.Context, schemaID uint32) (s *Dataset, err error) {
	if schemaID == r.first.schemaID {
		return r.first, nil
	}
	r.mu.Lock()
	s = r.known[schemaID]
	r.mu.Unlock()
	if s != nil {
		return s, nil
	} else if s, err = r.client.lookupIn(ctx, r.first.id, 0, schemaID); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	keepBounded(r.known, schemaID, s)
	return s, nil
}

func keepBounded[V any](m map[uint32]V, key uint32, value V) {
	for other := range m {
		if len(m) < schemasMax {
			break
		}
		delete(m, other)
	}
	m[key] = value
}

// conversion takes rows of one schema to a reader's. It is for one goroutine.
type conversion struct {
	from, to *Dataset
	adapter  *evolve.Adapter // nil if those are the same
	arena    []byte
}

func (r *reader) from(source *Dataset) (c conversion, err error) {
	if !r.follows && source == r.first {
		return conversion{from: source, to: source}, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.follows && source.schemaID > r.own.schemaID {
		r.own = source
		clear(r.adapters)
	}
	if source.schemaID == r.own.schemaID {
		return conversion{from: r.own, to: r.own}, nil
	}
	if c = (conversion{from: source, to: r.own, adapter: r.adapters[source.schemaID]}); c.adapter == nil {
		if c.adapter, err = evolve.NewAdapter(source.Schema, r.own.Schema, source.schemaID > r.own.schemaID); err != nil {
			return c, errorf(ErrInternal, "schemas %d and %d of %s: %v", source.schemaID, r.own.schemaID, source.Name, err)
		}
		keepBounded(r.adapters, source.schemaID, c.adapter)
	}
	return c, nil
}

// fromID may have to ask a node.
func (r *reader) fromID(ctx context.Context, schemaID uint32) (conversion, error) {
	source, err := r.describe(ctx, schemaID)
	if err != nil {
		return conversion{}, err
	}
	return r.from(source)
}

func (c *conversion) convert(r row.Row) (_ row.Row, err error) {
	if c.adapter == nil {
		return r, nil
	}
	data := r.Bytes()
	if !c.adapter.Identity() {
		if cap(c.arena) < 2*len(data) {
			c.arena = make([]byte, 0, max(2*len(data), min(arenaBytes, 64*len(data))))
		}
		if data, _, err = c.adapter.Append(c.arena, data); err != nil {
			return row.Row{}, errorf(ErrSchemaChanged, "the columns of %s have changed, so it must be opened again: %v", c.to.Name, err)
		}
		c.arena = data[len(data):]
	}
	r, _, err = c.to.Schema.Next(data)
	return r, err
}

// next splits the first of a table's rows off data.
func (c *conversion) next(data []byte) (r row.Row, rest []byte, err error) {
	if r, rest, err = c.from.Schema.Next(data); err != nil {
		return r, rest, errorf(ErrInternal, "a row of table %s: %v", c.from.Name, err)
	}
	r, err = c.convert(r)
	return r, rest, err
}
