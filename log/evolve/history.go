package evolve

import (
	"cmp"
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/tarnstore/tarn/log/row"
)

// nobody is the parent of a column, and what the first of some fields comes after.
const nobody = -1

// History leads from a dataset's current schema back to each earlier one. Its length is the
// current schema's ID.
type History []step

// step turns a schema into the one before it.
type step struct {
	HighestID int     `json:"highest"`
	Remove    []int   `json:"remove,omitempty"`
	Put       []entry `json:"put,omitempty"`
}

// entry is a field at any depth, without the fields inside it. Since it names its neighbour
// and not its position, adding or dropping a field changes one other entry at most.
type entry struct {
	ID     int    `json:"id"`
	Parent int    `json:"in"`
	After  int    `json:"after"`
	Name   string `json:"name"`
	Type   *shape `json:"type"`
}

type shape struct {
	Kind      string `json:"kind"`
	NotNull   bool   `json:"notNull,omitempty"`
	Precision int    `json:"precision,omitempty"`
	Scale     int    `json:"scale,omitempty"`
	Key       *shape `json:"key,omitempty"`
	Elem      *shape `json:"elem,omitempty"`
}

// Extend returns the history of next, which follows current. It does not change h.
func (h History) Extend(current, next *row.Schema) History {
	before, after := flatten(current), flatten(next)
	s := step{HighestID: current.HighestID()}
	for _, id := range slices.Sorted(maps.Keys(before)) {
		if !reflect.DeepEqual(before[id], after[id]) {
			s.Put = append(s.Put, before[id])
		}
		delete(after, id)
	}
	s.Remove = slices.Sorted(maps.Keys(after))
	return append(slices.Clip(h), s)
}

// At rebuilds the schema with an ID, given the current one.
func (h History) At(current *row.Schema, id uint32) (*row.Schema, error) {
	if int64(id) > int64(len(h)) {
		return nil, &FutureError{ID: id, Latest: uint32(len(h))}
	} else if int(id) == len(h) {
		return current, nil
	}
	entries := flatten(current)
	for _, s := range slices.Backward(h[id:]) {
		for _, removed := range s.Remove {
			delete(entries, removed)
		}
		for _, e := range s.Put {
			entries[e.ID] = e
		}
	}
	places := make(map[place]entry, len(entries))
	for _, e := range entries {
		places[place{e.Parent, e.After}] = e
	}
	fields := takeFields(places, nobody)
	if len(places) > 0 {
		return nil, errors.New("the history of the schema is damaged")
	}
	return row.NewSchemaWithIDs(fields, h[id].HighestID)
}

// Used returns the IDs of the fields that the current schema or an earlier one has.
func (h History) Used(current *row.Schema) map[int]bool {
	used := map[int]bool{}
	for id := range flatten(current) {
		used[id] = true
	}
	for _, s := range h {
		for _, e := range s.Put {
			used[e.ID] = true
		}
	}
	return used
}

func flatten(s *row.Schema) map[int]entry {
	entries := map[int]entry{}
	var add func(parent int, fields []row.Field)
	add = func(parent int, fields []row.Field) {
		after := nobody
		for _, f := range fields {
			entries[f.ID], after = entry{f.ID, parent, after, f.Name, shapeOf(&f.Type)}, f.ID
			add(f.ID, Inner(&f.Type).Fields)
		}
	}
	add(nobody, s.Fields())
	return entries
}

type place struct{ parent, after int }

func takeFields(places map[place]entry, parent int) (fields []row.Field) {
	for at := (place{parent, nobody}); ; {
		e, ok := places[at]
		if !ok {
			return fields
		}
		delete(places, at)
		t := cmp.Or(e.Type.build(), new(row.Type))
		Inner(t).Fields = takeFields(places, e.ID)
		fields, at.after = append(fields, row.Field{ID: e.ID, Name: e.Name, Type: *t}), e.ID
	}
}

func shapeOf(t *row.Type) *shape {
	if t == nil {
		return nil
	}
	return &shape{t.Kind.String(), t.NotNull, t.Precision, t.Scale, shapeOf(t.Key), shapeOf(t.Elem)}
}

// build leaves an unknown kind as zero, which no schema accepts.
func (s *shape) build() *row.Type {
	if s == nil {
		return nil
	}
	t := &row.Type{NotNull: s.NotNull, Precision: s.Precision, Scale: s.Scale, Key: s.Key.build(), Elem: s.Elem.build()}
	for kind := row.KindBoolean; kind <= row.KindStruct; kind++ {
		if kind.String() == s.Kind {
			t.Kind = kind
		}
	}
	return t
}
