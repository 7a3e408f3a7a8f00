package evolve

import (
	"fmt"
	"sync"

	"github.com/tarnstore/tarn/log/row"
)

// cachedFieldsMax bounds a Lineage's memory, by the columns of the past schemas that it keeps ready.
const cachedFieldsMax = 1 << 15

// FutureError is for a schema that is not known here yet.
type FutureError struct{ ID, Latest uint32 }

func (e *FutureError) Error() string {
	return fmt.Sprintf("schema %d is newer than the latest that is known here, %d", e.ID, e.Latest)
}

// Past is a schema that a dataset has had, and the way from it to the current one.
type Past struct {
	*Converter
	Schema *row.Schema
	Fields []row.Field // shared; do not change them
}

// Lineage answers quickly for any schema of a dataset. It is safe for concurrent use.
type Lineage struct {
	history History
	current *Past

	mu     sync.RWMutex
	cached map[uint32]*Past
	fields int // of all in cached
}

// NewLineage takes the current schema and its history.
func NewLineage(current *row.Schema, history History) *Lineage {
	fields := current.Fields()
	root := rowType(fields)
	identity := &Converter{newBarePlan(root, root, "")}
	identity.root.same = true
	return &Lineage{history: history, current: &Past{identity, current, fields}, cached: map[uint32]*Past{}}
}

// At returns the schema with an ID, which may be the current one, or a *FutureError.
func (l *Lineage) At(id uint32) (*Past, error) {
	if int64(id) == int64(len(l.history)) {
		return l.current, nil
	}
	l.mu.RLock()
	p := l.cached[id]
	l.mu.RUnlock()
	if p != nil {
		return p, nil
	}
	schema, err := l.history.At(l.current.Schema, id)
	if err != nil {
		return nil, err
	}
	p = &Past{Schema: schema, Fields: schema.Fields()}
	if p.Converter, err = New(p.Fields, l.current.Fields); err != nil {
		return nil, fmt.Errorf("rows of schema %d do not fit schema %d: %w", id, len(l.history), err)
	}
	l.keep(id, p)
	return p, nil
}

// Between returns a new Adapter from one of the schemas to another.
func (l *Lineage) Between(from, to uint32) (*Adapter, error) {
	source, err := l.At(from)
	if err != nil {
		return nil, err
	}
	target, err := l.At(to)
	if err != nil {
		return nil, err
	}
	return NewAdapter(source.Schema, target.Schema, from > to)
}

// keep evicts at random, since a scan that cycles through too many schemas would defeat any order.
func (l *Lineage) keep(id uint32, p *Past) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cached[id] != nil {
		return
	}
	l.fields += len(p.Fields)
	for other, evicted := range l.cached {
		if l.fields <= cachedFieldsMax {
			break
		}
		l.fields -= len(evicted.Fields)
		delete(l.cached, other)
	}
	l.cached[id] = p
}
