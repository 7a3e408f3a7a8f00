package bucket

import (
	"bytes"

	"github.com/tarnstore/tarn/bucket/merge"
)

// found is a key as a draft finds it.
type found struct {
	record
	id      []byte
	key     []byte // of the record, if there is one or the place cannot change
	level   int
	located bool // it has a locator
}

func (f *found) assigned() bool { return f.located || f.status != merge.Absent }

// find looks a key up as the draft sees it, and lets the draft log its row, whatever its size.
func (d *draft) find(id []byte) (found, error) {
	f, err := find(d.table, id, d.get)
	d.noteOutgrown(&f.record)
	return f, err
}

// find looks up a key's record, through its locator where it has one. get reads one stored key.
func find(t *Table, id []byte, get func([]byte) ([]byte, error)) (f found, err error) {
	f.id = id
	locate := func() error {
		data, err := get(keyOf(locatorKey, id))
		at := decodeLocator(data)
		if f.located, f.level = len(data) > 0, at.level; len(at.place) > 0 {
			f.key = keyOf(recordKey, at.place)
		}
		return err
	}
	if !t.Layout.Cross() {
		f.key = keyOf(recordKey, id)
	} else if err := locate(); err != nil || f.key == nil {
		return f, err
	}
	data, err := get(f.key)
	if err != nil {
		return f, err
	} else if len(data) == 0 && t.home() {
		return f, locate()
	}
	f.record, err = t.load(data)
	return f, err
}

// get reads a key as it will be once all that is proposed is applied.
func (d *draft) get(key []byte) (_ []byte, err error) {
	l, b := d.leader, d.leader.bucket
	if m := l.overlay[string(key)]; m != nil {
		return m.value, nil
	} else if value, known := l.cache.get(l.epoch, key); known {
		return value, nil
	}
	if d.stored == nil {
		// Keys come in order, so one iterator saves most of each search. New keys are common,
		// so the last level's filters pay too.
		options := b.space.within()
		options.UseL6Filters = true
		if d.stored, err = b.store.db.NewIter(options); err != nil {
			return nil, b.fail(err)
		}
	}
	if d.key = b.space.appendKey(d.key[:0], key); !d.stored.SeekPrefixGE(d.key) {
		return nil, b.fail(d.stored.Error())
	}
	value, err := d.stored.ValueAndErr()
	if err == nil && key[0] == locatorKey {
		l.cache.put(l.epoch, mutation{key, value}) // other values get there by being written
	}
	return bytes.Clone(value), b.fail(err)
}

// noteOutgrown notes a row that has outgrown the limit, since no batch could hold it as it is now.
func (d *draft) noteOutgrown(r *record) {
	if v := r.storable(); v.schema != r.schema {
		if d.outgrown == nil {
			d.outgrown = map[*byte]versioned{}
		}
		d.outgrown[&r.row[0]] = v
	}
}
