package archiver

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc"

	"github.com/tarnstore/tarn/archive"
	"github.com/tarnstore/tarn/node/catalog"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

const (
	// damageMax files of a dataset are tracked. The others are met again once those are mended.
	damageMax = 1024
	// A check reads each damaged file, in case somebody has put it back.
	checkRetryMax = 10 * time.Minute
)

type (
	suspectKey catalog.DatasetID
	checkKey   catalog.DatasetID
)

// passOnSuspects tells a dataset's coordinator what this node's readers have found. If that fails,
// the next reader finds it again.
func (a *Archiver) passOnSuspects(ctx context.Context, dataset *catalog.Dataset, spawn spawner) {
	if !a.Library.HasSuspects(dataset.ID) {
		return
	}
	spawn(suspectKey(dataset.ID), func() {
		request := &peerpb.SuspectRequest{Dataset: uint64(dataset.ID), Files: a.Library.TakeSuspects(dataset.ID)}
		_ = a.callLeader(ctx, dataset.Shards[0], leaderPatience, func(ctx context.Context, coordinator *grpc.ClientConn, to *peerpb.Addressee) error {
			request.Addressee = to
			_, err := peerpb.NewArchiverClient(coordinator).Suspect(ctx, request)
			return err
		})
		sleep(ctx, retryFirst)
	})
}

// Suspect implements the Archiver service.
func (a *Archiver) Suspect(_ context.Context, request *peerpb.SuspectRequest) (*peerpb.SuspectResponse, error) {
	if err := a.Cluster.Network.Admit(request.Addressee); err != nil {
		return nil, err
	}
	dataset := a.Cluster.Catalog().Datasets[catalog.DatasetID(request.Dataset)]
	if dataset == nil {
		return nil, errDropped
	} else if !a.coordinates(dataset) {
		return nil, a.Cluster.Redirect(dataset.Shards[0])
	}
	j := a.job(dataset.ID)
	a.noting(func() {
		for _, name := range request.Files {
			if _, known := j.damage[name]; !known && len(j.damage) < damageMax {
				j.damage[name], j.checks.retryAt = nil, time.Time{}
			}
		}
	})
	return new(peerpb.SuspectResponse), nil
}

// noteDamage has the files that some errors name replaced at once, while the shards still can.
func (a *Archiver) noteDamage(j *job, errs ...error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, err := range errs {
		if damage, ok := errors.AsType[*archive.DamageError](err); ok {
			if before, known := j.damage[damage.Name()]; before == nil && (known || len(j.damage) < damageMax) {
				j.damage[damage.Name()], j.rounds.started = damage, time.Time{}
			} else if known {
				j.damage[damage.Name()] = damage // the archive may have moved
			}
		}
	}
}

// damagedLocked leaves out the files that are only suspected.
func (j *job) damagedLocked() (names []string) {
	for name, err := range j.damage {
		if err != nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (j *job) firstDamageLocked() error {
	if names := j.damagedLocked(); len(names) > 0 {
		return j.damage[names[0]]
	}
	return nil
}

// forgetRemoved follows a commit.
func (a *Archiver) forgetRemoved(j *job, parts []*archive.Part) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, part := range parts {
		for i := range part.Files {
			delete(j.damage, part.Files[i].File.Name)
		}
	}
}

// check keeps, of the files that are suspected or known to be damaged, those that the latest
// version has and that cannot be read now.
func (a *Archiver) check(ctx context.Context, j *job) {
	var names []string
	a.noting(func() { names, j.checks.retryAt = slices.Collect(maps.Keys(j.damage)), time.Now() })
	at, err := a.begin(ctx, j.id)
	var latest *archive.Contents
	if err == nil {
		defer a.Library.Pin(at.dataset.Main(), at.latest)()
		at.files.Cache = archive.NewCache(at.files.Cache.Files) // the node's would hide a damaged manifest
		latest, err = at.files.Open(ctx, at.latest)
	}
	for i := 0; i < len(names) && err == nil; i++ {
		if err = latest.Check(ctx, names[i]); err == nil {
			a.noting(func() { delete(j.damage, names[i]) })
		} else if archive.IsDamage(err) {
			a.noteDamage(j, err)
			err = nil
		}
	}
	a.noting(func() {
		j.checks.failure = err
		if archive.IsDamage(err) {
			j.rounds.started = time.Time{}
		}
		j.checks.retry = min(max(2*j.checks.retry, retryFirst), checkRetryMax)
		if len(j.damage) == 0 {
			j.checks.retry = 0
		}
		// Unless a new suspect came meanwhile.
		if !j.checks.retryAt.IsZero() {
			j.checks.retryAt = time.Now().Add(j.checks.retry)
		}
	})
}
