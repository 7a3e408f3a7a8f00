package archive

import (
	"context"
	"errors"
	"slices"

	"github.com/tarnstore/tarn/archive/paimon"
	"github.com/tarnstore/tarn/log"
)

func (s *Stretch) damaged(files ...*paimon.Entry) bool {
	return slices.ContainsFunc(files, func(e *paimon.Entry) bool { return slices.Contains(s.Damaged, e.File.Name) })
}

// mendLog writes the damaged files of a shard's log again, as far as that still has their rows.
func (r *Round) mendLog(ctx context.Context, s *Stretch, part *Part) error {
	read := func(from log.Offset, bytesMax int) (log.Run, log.Offset, error) {
		return readHot(s.Shard, from, bytesMax)
	}
	for _, e := range r.filesOf(s.Position, r.logKind()) {
		if !s.damaged(e) {
			continue
		}
		if _, err := r.replaceLog(ctx, part, []*paimon.Entry{e}, log.Offset(e.File.MinSequence), read); err != nil && !errors.Is(err, log.ErrAbsent) {
			return err
		}
	}
	return nil
}

// RevertedTo returns the base for a round that replaces a version whose manifests are lost. It
// has that one's number, and the files of an older one.
func (v *Version) RevertedTo(older *Version) *Version {
	reverted := *older
	reverted.snapshot.ID, reverted.snapshot.TimeMillis, reverted.snapshot.SchemaID = v.snapshot.ID, v.snapshot.TimeMillis, v.snapshot.SchemaID
	reverted.ledger.Revived = append(slices.Clip(v.ledger.Revived), v.Number()+1)
	return &reverted
}

// Abandon writes the version that follows one whose files are gone for good. It is empty, and
// each of its shards is Lost.
func (d *Dataset) Abandon(ctx context.Context, v *Version, shards int, definition []byte) (*Version, error) {
	base, err := d.Open(ctx, &Version{snapshot: paimon.Snapshot{ID: v.Number(), TimeMillis: v.snapshot.TimeMillis}})
	if err != nil {
		return nil, err
	}
	parts := make([]*Part, shards)
	for position := range parts {
		parts[position] = &Part{Position: position, Reach: Reach{Lost: true}}
	}
	return base.NewRound(NewRoundID()).Commit(ctx, paimon.Overwrite, shards, parts, definition)
}

// Relist has Commit write all of the version's metadata again that is not sound.
func (r *Round) Relist() { r.relist = true }
