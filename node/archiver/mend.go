package archiver

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tarnstore/tarn/archive"
	"github.com/tarnstore/tarn/archive/paimon"
	"github.com/tarnstore/tarn/log"
)

// revertMax bounds the search for a version that is sound.
const revertMax = 64

func (a *Archiver) metDamage(j *job) (met bool) {
	a.noting(func() { met = archive.IsDamage(j.sweeps.failure) || archive.IsDamage(j.checks.failure) })
	return met
}

// mend follows a failure. If the latest version's manifests are to blame, it makes a new version
// and goes on with the round; otherwise it returns the failure.
func (a *Archiver) mend(ctx context.Context, w *work, failure error) error {
	at, err := a.begin(ctx, w.id)
	if err != nil || at.head.Pending != nil {
		return cmp.Or(failure, err)
	}
	uncached := *at.files
	uncached.Cache = archive.NewCache(nil)
	_, damage := uncached.Open(ctx, at.latest)
	if !archive.IsDamage(damage) {
		return failure
	}
	if base, forgotten := at.files.Open(ctx, at.latest); forgotten == nil {
		round := base.NewRound(archive.NewRoundID())
		round.Relist()
		err = at.commit(ctx, round, paimon.Compact, nil)
	} else {
		err = at.revert(ctx, w, &uncached)
	}
	if err != nil {
		return fmt.Errorf("%w, and cannot be made again: %w", damage, err)
	}
	a.Cluster.Logger.Warn("made a new version in place of a damaged one", "dataset", at.dataset.FullName(), "damage", damage)
	clear(w.owed)
	return a.addRows(ctx, w)
}

// revert makes a version from the newest that is sound, and the shards' logs after that one.
func (at *attempt) revert(ctx context.Context, w *work, files *archive.Dataset) error {
	older, err := at.soundVersion(ctx, files)
	if err != nil {
		return err
	}
	at.latest, at.reverted = at.latest.RevertedTo(older), true
	id := archive.NewRoundID()
	parts, err := at.gather(ctx, &work{job: w.job, why: asked, owed: map[int]log.Index{}}, id)
	if err == nil {
		at, err = at.refreshed(ctx)
	}
	if err != nil {
		return err
	}
	base, err := at.files.Open(ctx, at.latest)
	if err != nil {
		return err
	}
	round := base.NewRound(id)
	round.Relist()
	return at.commit(ctx, round, paimon.Append, parts)
}

// soundVersion gives the zero Version if there is none, which serves if the logs are whole.
func (at *attempt) soundVersion(ctx context.Context, files *archive.Dataset) (*archive.Version, error) {
	versions, err := at.Library.Versions(ctx, at.state, at.dataset)
	for number := at.latest.Number() - 1; err == nil && number >= max(versions.Earliest, at.latest.Number()-revertMax); number-- {
		var v *archive.Version
		if v, err = versions.Number(ctx, number); err == nil {
			_, err = files.Open(ctx, v)
		}
		if !archive.IsDamage(err) {
			return v, err
		}
		err = nil
	}
	return new(archive.Version), err
}
