package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"

	"github.com/tarnstore/tarn/archive/store"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/node/catalog"
)

// idGap is past the IDs that a lost cluster gave out after it last saved its catalog.
const idGap = 1 << 20

// Found implements cluster.Archive.
func (k *Keeper) Found(ctx context.Context, cluster uint64, draft *catalog.State) error {
	f, err := k.open(cmp.Or(k.config.Location, filepath.Join(k.dataDir, defaultDir)), k.config.Endpoint)
	if err != nil {
		return err
	}
	if err := k.checkApart(f.place); err != nil {
		return err
	}
	if k.config.Recovering {
		if err = k.recoverFrom(ctx, f, cluster, draft); err != nil {
			return fmt.Errorf("cannot recover: %w", err)
		}
	} else if err = f.foundIn(ctx, cluster, draft); err != nil {
		return fmt.Errorf("cannot start a new cluster: %w", err)
	}
	if k.inDataDir(f.place) {
		draft.Site.Inside = catalog.FirstNode
	}
	return nil
}

func (f *found) foundIn(ctx context.Context, cluster uint64, draft *catalog.State) error {
	if err := store.Make(f.store); err != nil {
		return err
	}
	v, owner, err := surveyOwner(ctx, f.store)
	switch {
	case err != nil:
		return err
	case owner.MovedTo != "":
		return fmt.Errorf("%s holds an archive that was moved to %s; add --recover and give that location to rebuild its cluster, or give an empty --archive", f.place.Location, owner.MovedTo)
	case owner.Cluster == cluster && owner.Recovery:
		return fmt.Errorf("a recovery from %s was interrupted; add --recover to finish it", f.place.Location)
	case v.epoch > 0 && owner.Cluster != cluster, v.epoch == 0 && len(v.catalogs) > 0:
		return fmt.Errorf("%s is the archive of another cluster; add --join to become one of its nodes, add --recover to rebuild it if it is lost, or give an empty --archive", f.place.Location)
	}
	if err := checkNoDatabases(ctx, f.store); err != nil {
		return err
	}
	if draft.Site, err = f.claimNext(ctx, v, owner, claim{Cluster: cluster}); err != nil {
		return err
	}
	return save(ctx, f.store, draft.Site.Epoch, draft)
}

// claimNext reuses the claim of a start that was interrupted.
func (f *found) claimNext(ctx context.Context, v survey, owner, wanted claim) (*catalog.Site, error) {
	if owner.Cluster == wanted.Cluster {
		return &catalog.Site{Epoch: v.epoch, Claim: owner.ID, Place: f.place}, nil
	}
	if err := f.checkConditionalWrites(ctx); err != nil {
		return nil, err
	}
	epoch := v.epoch
	for _, id := range v.catalogs {
		epoch = max(epoch, id.epoch) // in case its claim has been lost
	}
	return f.stake(ctx, epoch+1, wanted)
}

func (k *Keeper) recoverFrom(ctx context.Context, f *found, cluster uint64, draft *catalog.State) error {
	v, owner, err := surveyOwner(ctx, f.store)
	switch {
	case err != nil:
		return err
	case owner.MovedTo != "":
		return fmt.Errorf("the archive at %s was moved to %s; recover from there, or if that is lost too, delete %s to recover the older data here",
			f.place.Location, owner.MovedTo, f.store.URL(claimName(v.epoch)))
	case len(v.catalogs) == 0 && owner.CopyOf != "":
		return fmt.Errorf("%s is the target of a move that did not finish; recover from %s", f.place.Location, owner.CopyOf)
	case len(v.catalogs) == 0:
		return fmt.Errorf("%s holds no Tarn archive; check --archive", f.place.Location)
	}
	// The trial run finds an archive that cannot be read before the old cluster is fenced for it.
	trial, err := k.plan(ctx, readOnly{f.store})
	if err == nil {
		err = trial.checkSize(draft)
	}
	if err != nil && !errors.Is(err, errReadOnly) {
		return err
	}
	if draft.Site, err = f.claimNext(ctx, v, owner, claim{Cluster: cluster, Recovery: true}); err != nil {
		return err
	}
	// From here on, whatever the old cluster goes on to trim is in what is read.
	plan, err := k.plan(ctx, f.store)
	if err == nil {
		err = save(ctx, f.store, draft.Site.Epoch, plan.saved)
	}
	if err != nil {
		return fmt.Errorf("%w; the old cluster is fenced already, so run this command again once that is mended", err)
	}
	if plan.fill(draft); k.config.Report != nil {
		for _, line := range plan.report {
			k.config.Report(line)
		}
	}
	return nil
}

type recovery struct {
	saved  *catalog.State
	build  func(draft *catalog.State)
	report []string
}

func (r recovery) fill(draft *catalog.State) {
	draft.LastID, draft.Tuning = r.saved.LastID, r.saved.Tuning
	maps.Copy(draft.Databases, r.saved.Databases)
	maps.Copy(draft.Dropped, r.saved.Dropped)
	maps.Copy(draft.Users, r.saved.Users)
	maps.Copy(draft.Grants, r.saved.Grants)
	r.build(draft)
}

// checkSize refuses a first catalog that would not fit the one entry that founds a cluster.
func (r recovery) checkSize(draft *catalog.State) error {
	draft = draft.Draft()
	r.fill(draft)
	if size := len(catalog.EncodeChange(0, new(catalog.State), draft)); size > log.PayloadBytesMax*15/16 {
		return fmt.Errorf("the catalog takes %d MiB, which is more than a cluster can be founded with", size>>20)
	}
	return nil
}

func (k *Keeper) plan(ctx context.Context, s store.Store) (r recovery, err error) {
	if k.config.Recover == nil {
		return r, errors.New("this node was built without recovery")
	}
	if r.saved, err = loadNewest(ctx, s); err != nil {
		return r, err
	}
	r.saved.Version, r.saved.LastID = 0, r.saved.LastID+idGap
	r.build, r.report, err = k.config.Recover(ctx, s, r.saved.Draft())
	return r, err
}

var errReadOnly = errors.New("the archive is still the old cluster's")

type readOnly struct{ store.Store }

func (readOnly) Create(context.Context, string) (store.Writer, error) { return nil, errReadOnly }
func (readOnly) Put(context.Context, string, []byte) error            { return errReadOnly }
func (readOnly) PutIfAbsent(context.Context, string, []byte) error    { return errReadOnly }
func (readOnly) Delete(context.Context, ...string) error              { return errReadOnly }
