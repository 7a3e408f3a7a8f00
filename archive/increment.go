package archive

import (
	"bytes"
	"context"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/tarnstore/tarn/archive/paimon"
	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// touchedBytesMax bounds the keys that are gathered for one run. Tests lower it.
var touchedBytesMax = 64 << 20

const (
	// touchedKeyBytes is what a key costs beyond its length.
	touchedKeyBytes = 56
	// runsPerVersion leaves room between the sequence numbers of versions.
	runsPerVersion = 1 << 20
)

// increment writes what some keys of a bucket hold at a cut.
type increment struct {
	*Round
	cut  *bucket.Cut
	part *Part

	whole        bool                // all keys are written, and not only those touched
	touched      map[string]struct{} // since the last run
	touchedBytes int

	sequence   int64
	partitions map[string]bool // those that have files, by prefix
	hadState   [][2][]byte     // the first and last key of each file of state

	rows, state *runWriter
	prefix      []byte // of the partition that rows is for
	values      [][]byte
	scratch     []byte
}

// UploadBucket writes a bucket's changes, and what the keys that they touched now hold. If one of
// its older files is damaged, it writes all keys in place of them.
func (r *Round) UploadBucket(ctx context.Context, s *Stretch, cut *bucket.Cut) (*Part, error) {
	part := r.newPart(s)
	part.Increments = r.Table.Producer == spec.None
	older := slices.Concat(r.filesOf(s.Position, dataFile), r.filesOf(s.Position, stateFile))
	in := &increment{
		Round: r, cut: cut, part: part, whole: s.Reverted || r.Reach(s.Position).Lost || s.damaged(older...),
		touched: map[string]struct{}{}, sequence: r.version * runsPerVersion, partitions: map[string]bool{},
	}
	defer in.abort()
	if in.whole {
		part.remove(older)
	} else if err := in.survey(); err != nil {
		return nil, err
	}
	if err := r.mendLog(ctx, s, part); err != nil {
		return nil, err
	}
	changes, rows, forPaimon := r.newLogWriter(ctx, s.Position), r.newOpener(), r.newChangelog(part)
	defer changes.abort()
	defer forPaimon.abort()
	err := s.each(ctx, part.Reach.End, func(e *log.Entry) error {
		if e.Kind != log.KindChanges {
			return nil
		}
		batches, err := bucket.Batches(*e)
		for i := 0; i < len(batches) && err == nil; i++ {
			err = rows.each(&batches[i], func(change *logRow) error {
				if err := changes.add(change); err != nil || r.Table.Producer == spec.None {
					return err
				}
				return forPaimon.add(ctx, change)
			})
		}
		if err == nil && changes.full() {
			err = changes.finish()
		}
		if err == nil {
			err = bucket.Touched(e, in.touch)
		}
		if err == nil && in.touchedBytes > touchedBytesMax {
			err = in.flush(ctx)
		}
		return err
	})
	if err == nil {
		err = changes.finish()
	}
	if err == nil {
		err = forPaimon.finish(ctx)
	}
	if err == nil {
		err = in.flush(ctx)
	}
	if err != nil {
		return nil, err
	}
	part.extend(changes, s.Through)
	part.Reach.Rows = cut.Rows
	if err := r.saveProducers(ctx, s, part); err != nil {
		return nil, err
	}
	return part, nil
}

func (in *increment) touch(key []byte) {
	if _, known := in.touched[string(key)]; !known && !in.whole {
		in.touched[string(key)] = struct{}{}
		in.touchedBytes += len(key) + touchedKeyBytes
	}
}

// flush writes a run of the keys that are due.
func (in *increment) flush(ctx context.Context) error {
	if in.whole {
		return in.writeRun(ctx, in.cut.All)
	}
	keys := slices.Sorted(maps.Keys(in.touched))
	in.touched, in.touchedBytes = map[string]struct{}{}, 0
	return in.writeRun(ctx, func(visit func(bucket.Stored) error) error { return in.cut.Each(keys, visit) })
}

// survey notes where a key that is now absent could have been, since elsewhere it needs no delete.
func (in *increment) survey() error {
	groups, err := in.groups(dataFile, in.part.Position)
	for _, g := range groups {
		in.partitions[string(g.prefix)] = true
	}
	for _, e := range in.filesOf(in.part.Position, stateFile) {
		var keys [2][]byte
		for i, stored := range [][]byte{e.File.MinKey, e.File.MaxKey} {
			values, err := paimon.DecodeRow(stateFields[:1], stored)
			if err != nil {
				return err
			}
			keys[i] = cell.Bytes(values[0])
		}
		in.hadState = append(in.hadState, keys)
	}
	return err
}

// writeRun takes the keys in order.
func (in *increment) writeRun(ctx context.Context, each func(visit func(bucket.Stored) error) error) error {
	in.sequence++
	in.state = in.newRunWriter(stateShape, stateFile, paimon.Entry{Bucket: in.part.Position})
	err := each(func(s bucket.Stored) error {
		if err := in.putState(ctx, s); err != nil || !s.IsRow() {
			return err
		}
		return in.putRow(ctx, s)
	})
	if err == nil {
		err = in.endPartition()
	}
	if err == nil {
		err = in.state.finishInto(in.part)
	}
	return err
}

func (in *increment) putState(ctx context.Context, s bucket.Stored) error {
	op := row.Insert
	if s.State == nil {
		within := func(keys [2][]byte) bool {
			return bytes.Compare(keys[0], s.Key) <= 0 && bytes.Compare(s.Key, keys[1]) <= 0
		}
		if op = row.Delete; !slices.ContainsFunc(in.hadState, within) {
			return nil
		}
	}
	in.scratch = append(binary.AppendVarint(in.scratch[:0], int64(len(s.Key))), s.Key...)
	keyEnd := len(in.scratch)
	in.scratch = append(binary.AppendVarint(in.scratch, int64(len(s.State))), s.State...)
	in.values = append(in.values[:0], in.scratch[:keyEnd], in.scratch[keyEnd:])
	return in.state.add(ctx, op, in.sequence, in.values)
}

func (in *increment) putRow(ctx context.Context, s bucket.Stored) (err error) {
	t, op, encoded := in.Table, row.Insert, s.Row
	if s.Updated {
		op = row.UpdateAfter
	}
	if encoded == nil {
		if in.scratch, err = t.AppendStandIn(in.scratch[:0], s.Key); err != nil {
			return err
		}
		op, encoded = row.Delete, in.scratch
	}
	in.values, _ = cell.Split(in.values[:0], t.Fields, encoded)
	if in.rows == nil || !bytes.HasPrefix(s.Place(), in.prefix) {
		if err := in.endPartition(); err != nil {
			return err
		}
		in.prefix = t.Layout.AppendPartition(nil, in.values)
		template := in.templateFor(in.part.Position, in.values)
		if !in.partitions[string(in.prefix)] {
			template.File.Level = topLevel
		}
		in.rows = in.newRunWriter(in.rowsShape(), dataFile, template)
	}
	if op == row.Delete && in.rows.template.File.Level == topLevel {
		return nil
	}
	return in.rows.add(ctx, op, in.sequence, in.values)
}

// templateFor starts the entry of a file in a row's partition.
func (d *Dataset) templateFor(position int, values [][]byte) paimon.Entry {
	return paimon.Entry{Bucket: position, Partition: paimon.AppendRow(nil, d.partitionFields(), pick(nil, values, d.Table.Partition))}
}

func (in *increment) endPartition() error {
	before := len(in.part.Files)
	err := in.rows.finishInto(in.part)
	if in.rows = nil; len(in.part.Files) > before {
		in.partitions[string(in.prefix)] = true
	}
	return err
}

func (in *increment) abort() {
	in.rows.abort()
	in.state.abort()
}
