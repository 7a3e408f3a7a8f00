package bucket

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/raft"
)

const chunkBytes = 1 << 20

// A chunk is a count, and that many keys and values. One with none ends an export.
var chunkFormat = disk.Format{Name: "a chunk of a bucket's rows", Magic: "TROW", Version: 1}

// export holds a snapshot, and an iterator only while it fills a chunk, so that a slow
// receiver pins no memtable.
type export struct {
	*pebble.Snapshot
	bucket *Bucket
	space  space
}

// Export implements raft.Keyed.
func (b *Bucket) Export() (raft.Export, error) {
	if err := b.open(); err != nil {
		return nil, err
	}
	b.mu.RLock()
	defer b.mu.RUnlock()
	if b.closed {
		return nil, raft.ErrNotLeader
	}
	return export{b.store.db.NewSnapshot(), b, b.space}, nil
}

func (e export) Chunks(emit func([]byte) error) error {
	var pairs []byte
	for from := e.space.key(nil); ; {
		it, err := e.NewIter(e.space.within())
		if err != nil {
			return e.bucket.fail(err)
		}
		count := uint64(0)
		pairs = pairs[:0]
		for it.SeekGE(from); it.Valid() && len(pairs) < chunkBytes; it.Next() {
			pairs = disk.AppendBytes(disk.AppendBytes(pairs, it.Key()[spaceBytes:]), it.Value())
			from, count = append(append(from[:0], it.Key()...), 0), count+1
		}
		if err := it.Close(); err != nil {
			return e.bucket.fail(err)
		}
		if err := emit(chunkFormat.Seal(append(disk.AppendUints(nil, count), pairs...))); err != nil || count == 0 {
			return err
		}
	}
}

type received struct {
	store     *Store
	replica   raft.ReplicaID
	space     space
	installed bool
}

// Receive implements raft.KeyedStore.
func (s *Store) Receive(replica raft.ReplicaID, next func() ([]byte, error)) (raft.Received, error) {
	r := &received{store: s, replica: replica, space: s.newSpace()}
	for more := true; more; {
		chunk, err := next()
		if err == nil {
			more, err = r.add(chunk)
		}
		if err != nil {
			return nil, errors.Join(err, r.Close())
		}
	}
	return r, nil
}

func (r *received) add(chunk []byte) (more bool, err error) {
	body, err := chunkFormat.Unseal(chunk)
	if err != nil {
		return false, err
	}
	b, f := r.store.db.NewBatch(), disk.ReadFields(body)
	defer func() { err = errors.Join(err, b.Close()) }()
	var key []byte
	for range f.Count() {
		key = r.space.appendKey(key[:0], f.Bytes())
		if err := b.Set(key, f.Bytes(), nil); err != nil {
			return false, err
		}
	}
	if err := f.Finish(chunkFormat.Name); err != nil {
		return false, err
	}
	return !b.Empty(), b.Commit(pebble.NoSync)
}

func (r *received) ID() uint64 { return uint64(r.space) }

// Installed implements raft.KeyedStore. It flushes, since an Install may have failed at that.
func (s *Store) Installed(replica raft.ReplicaID, id uint64) (bool, error) {
	s.mu.Lock()
	installed := s.spaces[replica] == space(id)
	s.mu.Unlock()
	if !installed {
		return false, nil
	}
	return true, s.flush()
}

// Install needs only one flush: Pebble keeps what it has not flushed in order, so the
// directory never outruns the rows.
func (r *received) Install() error {
	r.installed = true
	if err := r.store.move(r.replica, r.space); err != nil {
		return err
	}
	return r.store.flush()
}

func (r *received) Close() error {
	if r.installed {
		return nil
	}
	return r.space.clear(r.store.db)
}
