package bucket

import (
	"errors"
	"iter"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/raft"
)

// Archived is what a bucket stored as of one entry of its log.
type Archived struct {
	Table *Table // in whose schema the rows are
	Tip   log.Tip
	Items iter.Seq2[Stored, error]
}

// reload is for rows that end before the log starts. If the shard has other voters the replica
// is given up, and copied from them: what comes out of the archive means the same, but is not the
// same bytes as theirs.
func (b *Bucket) reload() error {
	lost := disk.Corruptf("the bucket's rows end at entry %d, before its log starts", b.applied.index)
	otherVoter := func(m raft.Member) bool { return m.Voter && m.Replica != b.shard.Replica() }
	if b.store.Reload == nil || slices.ContainsFunc(b.shard.Members(), otherVoter) {
		return lost
	}
	b.store.Logger.Warn("loading a bucket's rows from the archive", "shard", b.shard.ID())
	err := b.store.Reload(b.ctx, b.shard, func(a *Archived) error {
		if a.Tip.Index < b.shard.HotStart().Index {
			return lost
		}
		return b.fill(a)
	})
	if b.ctx.Err() != nil {
		return nil // it starts again when the replica is next opened
	}
	return err
}

// fill stores the applied index last, so a crash leaves the rows as lost as they were.
func (b *Bucket) fill(a *Archived) error {
	write := b.store.db.NewBatch()
	defer write.Close() //nolint:errcheck // all that matters was committed
	if err := b.space.clear(write); err != nil {
		return err
	}
	total, err := a.Table.unpack(a.Items, b.now(), func(key, value []byte) error {
		if err := write.Set(b.space.key(key), value, nil); err != nil || write.Len() < applyBytes {
			return err
		}
		defer write.Reset()
		return errors.Join(write.Commit(pebble.NoSync), b.ctx.Err())
	})
	if err == nil {
		err = write.Commit(pebble.NoSync)
	}
	if err != nil {
		return err
	}
	return b.apply([]mutation{{[]byte{summaryKey}, total.encode()}}, a.Tip)
}
