package bucket

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tarnstore/tarn/bucket/merge"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/disk"
)

// Stored is one of a bucket's keys as an archive keeps it: the row that readers see apart from
// the rest, and without what Seed can work out again. With neither Row nor State the key is absent.
type Stored struct {
	Key     []byte
	Row     []byte
	Updated bool // the row's last add was +U
	State   []byte
}

// RowKey is the key of the row at a place, which is given in two parts.
func RowKey(partition, rest []byte) []byte { return slices.Concat([]byte{recordKey}, partition, rest) }

// IsRow reports whether the key is one that can have a row.
func (s Stored) IsRow() bool { return s.Key[0] == recordKey }

// Place is that of a key that IsRow.
func (s Stored) Place() []byte { return s.Key[1:] }

// archived reports whether a key's value can be more than Seed works out, or than a retry needs.
func archived(key []byte) bool {
	return key[0] == recordKey || key[0] == locatorKey || key[0] == slotsKey || key[0] == beforeKey
}

// Touched visits the keys that an entry of changes puts or deletes, if an archive keeps them.
func Touched(e *log.Entry, visit func(key []byte)) error {
	_, f, err := readEntry(e.Payload)
	if err != nil {
		return err
	}
	for f.More() {
		key, _ := f.Bytes(), f.Bytes()
		if f.Uint() > 0 {
			_, _ = f.Uint(), f.Uint()
		}
		if len(key) > 0 && archived(key) {
			visit(key)
		}
	}
	return f.Finish("an entry of changes")
}

// Cut is all that a bucket stores as of one entry.
type Cut struct {
	*View
	Tip       log.Tip
	Producers []byte // as raft.Shard.Cut gives them
	Rows      int64
}

// Cut reflects every write acknowledged before the call. Writers wait for about one commit.
func (l *Leader) Cut(ctx context.Context) (*Cut, error) {
	if err := l.lock(ctx); err != nil {
		return nil, err
	}
	defer l.unlock()
	if _, err := l.last.Wait(ctx); err != nil {
		return nil, err
	}
	c := &Cut{Rows: l.summary.Load().rows}
	c.Tip, c.Producers = l.raft.Shard().Cut()
	// This confirms the leadership, and so that no later leader's entry is in the tip.
	var err error
	if c.View, err = l.View(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

// ReadAs has the rows given in the schema of a definition that is no older than the bucket's.
func (c *Cut) ReadAs(t *Table) { c.table = t }

func (c *Cut) stored(key []byte, it *pebble.Iterator) (s Stored, err error) {
	s.Key = key
	if s.State, err = it.ValueAndErr(); err != nil {
		return s, err
	} else if key[0] == locatorKey && len(decodeLocator(s.State).place) > 0 {
		s.State = nil
	}
	if !s.IsRow() {
		return s, nil
	}
	r, err := c.table.load(s.State)
	if s.State = nil; r.status == merge.Live {
		s.Row, s.Updated, r.row, r.updated = r.row, r.updated, nil, false
	}
	if r.status != merge.Live || len(r.memory) > 0 {
		s.State = r.encode()
	}
	return s, err
}

// Each visits some keys, which must be in order. An item is valid only for the call.
func (c *Cut) Each(keys []string, visit func(Stored) error) error {
	var key []byte
	// An iterator pins memtables, so none lasts long.
	for some := range slices.Chunk(keys, stepKeys) {
		it, err := c.snapshot.NewIter(c.bucket.space.within())
		if err != nil {
			return c.bucket.fail(err)
		}
		for i := 0; i < len(some) && err == nil; i++ {
			key = append(c.bucket.space.appendKey(key[:0], nil), some[i]...)
			s := Stored{Key: key[spaceBytes:]}
			if it.SeekGE(key) && bytes.Equal(it.Key(), key) {
				s, err = c.stored(s.Key, it)
			}
			if err = c.bucket.fail(errors.Join(err, it.Error())); err == nil {
				err = visit(s)
			}
		}
		if err := errors.Join(err, c.bucket.fail(it.Close())); err != nil {
			return err
		}
	}
	return nil
}

// All visits every key in order, and perhaps absent ones. An item is valid only for the call.
func (c *Cut) All(visit func(Stored) error) error {
	for from, more := []byte{0}, true; more; {
		it, err := c.iterate(from, []byte{0xff})
		if err != nil {
			return err
		}
		for n := 0; err == nil && it.Valid() && n < stepKeys; n++ {
			if key := it.Key()[spaceBytes:]; archived(key) {
				var s Stored
				if s, err = c.stored(key, it); c.bucket.fail(err) == nil {
					err = visit(s)
				}
			}
			it.Next()
		}
		if more = it.Valid(); more {
			from = bytes.Clone(it.Key()[spaceBytes:])
		}
		if err := errors.Join(err, c.bucket.fail(it.Close())); err != nil {
			return err
		}
	}
	return nil
}

// AppendStandIn appends a row that has the partition and primary key of a row's key, and nulls
// or zeros for the rest.
func (t *Table) AppendStandIn(dst, key []byte) ([]byte, error) {
	values, place := make([][]byte, len(t.Fields)), key[1:]
	known := slices.Clone(t.Partition)
	for _, i := range t.PrimaryKey {
		if !slices.Contains(known, i) {
			known = append(known, i)
		}
	}
	for _, i := range known {
		var ok bool
		if values[i], place, ok = cell.CutOrdered(nil, &t.Fields[i].Type, place); !ok {
			return dst, disk.Corruptf("a stored key is malformed")
		}
	}
	for i := range values {
		if typ := &t.Fields[i].Type; values[i] == nil && typ.NotNull {
			values[i] = cell.Zero(nil, typ)
		}
	}
	return cell.Join(dst, t.Fields, values), nil
}

// recordOf puts together again a key that IsRow, of which the row is in the table's schema.
func (t *Table) recordOf(s Stored) (record, error) {
	r, err := t.load(s.State)
	if r.schema = t.SchemaID; s.Row != nil {
		r.status, r.row, r.updated = merge.Live, s.Row, s.Updated
	} else if err == nil && r.status == merge.Live {
		err = errors.New("the archive has a key's state, and not its row")
	}
	return r, err
}
