package bucket

import (
	"bytes"
	"context"
	"errors"

	"github.com/tarnstore/tarn/bucket/merge"
	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/log/row"
)

// ErrOvertaken means that another attempt of the same edit is running. Trying again is safe.
var ErrOvertaken = errors.New("another attempt of this statement is running")

// ErrSchemaChanged ends an attempt of an edit. Another, for the new schema, resumes it.
var ErrSchemaChanged = errors.New("the table's schema has changed")

// EditKind is what an edit does to the rows that it matches.
type EditKind uint8

// The kinds. Purge also removes what the engine remembers of keys without a row.
const (
	Update EditKind = iota
	Delete
	Purge
)

// Edit changes rows as they are stored, bypassing the merge engine.
type Edit struct {
	Kind EditKind
	// ID and Started are the same in every attempt.
	ID      []byte
	Started log.Micros
	// Schema is the one that Filter and Match are for. With any other, an edit ends in ErrSchemaChanged.
	Schema uint32
	// Filter must be stable for an Update.
	Filter *Filter
	// Match says whether a row is meant, and for an Update appends the new one.
	Match func(dst, encoded []byte) (_ []byte, matched bool, err error)
}

// candidate is a key whose row matched when an edit began.
type candidate struct{ position, id []byte }

// progress is how far an edit has got.
type progress struct {
	rows     int64
	position []byte
}

func decodeProgress(data []byte) progress {
	f := disk.ReadFields(data)
	return progress{int64(f.Uint()), f.Rest()}
}

// Rehearse fails as Edit would for the rows as they are now, and changes nothing.
func (l *Leader) Rehearse(ctx context.Context, e *Edit) (err error) {
	if e.Kind == Purge {
		return nil // comparing a partition cannot fail
	}
	v, err := l.View(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, v.Close()) }()
	for after, done := []byte(nil), false; !done && err == nil; {
		_, after, done, err = e.candidates(ctx, v, after)
	}
	return err
}

// Edit changes each matching row once, however often it is tried, and returns how many that were.
// It judges a row again at the moment that it changes it, so no concurrent write is lost. It works
// in steps, and those before an error stand. An error of Match comes as a RowError.
func (l *Leader) Edit(ctx context.Context, e *Edit) (rows int64, err error) {
	if err := l.lock(ctx); err != nil {
		return 0, err
	}
	last := l.last
	l.unlock()
	if _, err := last.Wait(ctx); err != nil {
		return 0, err
	}
	v, err := l.View(ctx)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, v.Close()) }()
	stored, err := v.get(timedKey(editKey, e.Started, e.ID))
	p := decodeProgress(stored)
	for after, done := p.position, false; !done && err == nil; {
		var candidates []candidate
		candidates, after, done, err = e.candidates(ctx, v, after)
		for len(candidates) > 0 && err == nil {
			p, candidates, err = l.editStep(ctx, e, p, candidates)
		}
	}
	return p.rows, err
}

func (e *Edit) concerns(r *record) bool {
	return r.status == merge.Live || e.Kind == Purge && r.status != merge.Absent
}

// candidates walks on from a position for a step's worth of keys, and returns where it stopped.
func (e *Edit) candidates(ctx context.Context, v *View, after []byte) (found []candidate, last []byte, done bool, err error) {
	if v.table.SchemaID != e.Schema {
		return nil, nil, false, ErrSchemaChanged
	}
	var values [][]byte
	var scratch []byte
	walked, size, layout := 0, 0, v.table.Layout
	done, err = v.walk(e.Filter, after, func(position []byte, r *record) (_ bool, err error) {
		var matched bool
		if e.concerns(r) {
			scratch, matched, err = e.Match(scratch[:0], r.row)
		}
		if matched || err != nil {
			values, _ = cell.Split(values[:0], layout.Fields, r.row)
			if err != nil {
				return false, &RowError{Key: layout.Describe(values), Err: err}
			}
			found, size = append(found, candidate{bytes.Clone(position), layout.AppendID(nil, values)}), size+len(position)
		}
		last, walked = append(last[:0], position...), walked+1
		return len(found) < stepKeys && size < stepBytes && walked < 16*stepKeys, nil
	})
	return found, last, done, errors.Join(err, ctx.Err())
}

// editStep commits some candidates together with the edit's progress, and returns the others.
func (l *Leader) editStep(ctx context.Context, e *Edit, p progress, candidates []candidate) (progress, []candidate, error) {
	err := l.commitChange(ctx, func(d *draft) error {
		key := timedKey(editKey, e.Started, e.ID)
		if stored, err := d.get(key); err != nil {
			return err
		} else if d.table.SchemaID != e.Schema {
			return ErrSchemaChanged
		} else if !bytes.Equal(decodeProgress(stored).position, p.position) {
			return ErrOvertaken
		}
		for ; len(candidates) > 0 && d.size < stepBytes; candidates = candidates[1:] {
			changed, err := d.edit(e, candidates[0].id)
			if err != nil {
				return err
			}
			p.position = candidates[0].position
			if changed {
				p.rows++
			}
		}
		d.put(key, append(disk.AppendUints(nil, uint64(p.rows)), p.position...))
		return nil
	})
	return p, candidates, err
}

func (d *draft) edit(e *Edit, id []byte) (changed bool, err error) {
	f, err := d.find(id)
	if err != nil || !e.concerns(&f.record) {
		return false, d.leader.bucket.fail(err)
	}
	updated, matched, err := e.Match(nil, f.row)
	if err != nil {
		return false, d.refuse(0, f.row, err)
	} else if !matched {
		return false, nil
	}
	var state merge.State
	if e.Kind != Purge {
		if err := d.folder.Load(f.state()); err != nil {
			return false, d.leader.bucket.fail(err)
		} else if e.Kind == Update {
			d.folder.Replace(d.split(updated))
		} else {
			d.folder.Remove()
		}
		if state, err = d.folder.State(); err != nil {
			return false, d.refuse(0, f.row, err)
		}
	}
	after := record{status: state.Status, memory: state.Memory, row: f.row}
	if state.Status == merge.Live {
		after.row, after.updated = state.Row, true
	}
	d.logEdit(f.visible(), after.visible())
	return f.visible() != nil, d.store(&f, after)
}

// logEdit is for the producers that log what was written. It gives what a writer would have sent.
func (d *draft) logEdit(before, after []byte) {
	producer := d.table.Producer
	switch {
	case before == nil || producer != spec.None && producer != spec.Input:
	case after == nil || d.moved(before, after):
		d.logDifference(before, after)
	case producer == spec.Input:
		d.log(row.UpdateBefore, before)
		fallthrough
	default:
		d.log(row.UpdateAfter, after)
	}
}
