package site

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tarnstore/tarn/archive/store"
	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/node/catalog"
)

const (
	ownDir        = "_tarn"
	claimPrefix   = ownDir + "/owner-"
	catalogPrefix = ownDir + "/catalog-"
	proofPrefix   = ownDir + "/proof-"
)

var claimFormat = disk.Format{Name: "a claim on the archive", Magic: "TOWN", Version: 1}

var (
	// ErrFenced says that the archive is another cluster's now.
	ErrFenced = errors.New("another cluster has recovered from this one's archive, and owns it now")
	// ErrMoved says that an epoch has ended in a move.
	ErrMoved = errors.New("the archive has moved")
)

type claim struct {
	ID      string    `json:"id"`
	Cluster uint64    `json:"cluster"`
	Time    time.Time `json:"time"`
	// Recovery and CopyOf say how the cluster came by the store, unless it was founded there.
	Recovery bool   `json:"recovery,omitempty"`
	CopyOf   string `json:"copy_of,omitempty"`
	// MovedTo makes this a mark, which gives the store to nobody.
	MovedTo string `json:"moved_to,omitempty"`
}

func claimName(epoch uint64) string { return claimPrefix + strconv.FormatUint(epoch, 10) }

func load(ctx context.Context, s store.Store, name string, format disk.Format, into any) error {
	data, err := s.Get(ctx, name)
	if err != nil {
		return err
	}
	if data, err = format.Unseal(data); err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.URL(name), err)
	}
	return nil
}

func putIfAbsent(ctx context.Context, s store.Store, name string, format disk.Format, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return s.PutIfAbsent(ctx, name, format.Seal(body))
}

func readClaim(ctx context.Context, s store.Store, epoch uint64) (c claim, err error) {
	err = load(ctx, s, claimName(epoch), claimFormat, &c)
	return c, err
}

// stake writes a claim, and returns the site that it makes.
func (f *found) stake(ctx context.Context, epoch uint64, c claim) (*catalog.Site, error) {
	c.ID, c.Time = rand.Text(), time.Now().UTC()
	err := putIfAbsent(ctx, f.store, claimName(epoch), claimFormat, c)
	if errors.Is(err, store.ErrExists) {
		return nil, fmt.Errorf("another cluster has just claimed %s: %w", f.place.Location, err)
	}
	return &catalog.Site{Epoch: epoch, Claim: c.ID, Place: f.place}, err
}

var errNotHeld = errors.New("does not hold this cluster's archive")

func notHeld(location string) error { return fmt.Errorf("%s %w", location, errNotHeld) }

// holds checks that a store has a site's claim, whatever came after it.
func holds(ctx context.Context, s store.Store, site *catalog.Site) error {
	c, err := readClaim(ctx, s, site.Epoch)
	if errors.Is(err, store.ErrNotFound) || err == nil && c.ID != site.Claim {
		return notHeld(s.URL(""))
	}
	return err
}

// CheckOwner asks the store whether the cluster owns it under an epoch. It records ErrFenced in the catalog.
func (k *Keeper) CheckOwner(ctx context.Context, epoch uint64) error {
	site, err := k.site(ctx)
	if err != nil {
		return err
	}
	if site.Epoch != epoch {
		return ErrMoved
	}
	_, err = k.owned(ctx, site)
	return err
}

func (k *Keeper) owned(ctx context.Context, site *catalog.Site) (*found, error) {
	if site.Outdated != "" {
		return nil, site.Refusal()
	} else if site.Fenced {
		return nil, ErrFenced
	}
	f, err := k.find(ctx, site)
	if err != nil {
		return nil, err
	}
	next, err := readClaim(ctx, f.store, site.Epoch+1)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	// Second, so that the next claim was missing from the right store.
	if err := holds(ctx, f.store, site); err != nil {
		return nil, err
	}
	switch {
	case err != nil:
		return f, k.checkCurrent(ctx, f.store, site)
	case next.Cluster == k.cluster.Network.Cluster:
		return nil, ErrMoved
	}
	k.cluster.Logger.Error("this cluster is fenced: another has recovered from its archive", "archive", f.place.Location, "since", next.Time)
	return nil, errors.Join(ErrFenced, k.editSite(ctx, site, func(s *catalog.Site) { s.Fenced = true }))
}

// survey is what a store has under ownDir.
type survey struct {
	epoch    uint64      // the highest that is claimed, or 0
	catalogs []catalogID // in any order
	proofs   []store.Object
}

func surveyOf(ctx context.Context, s store.Store) (found survey, _ error) {
	for object, err := range s.List(ctx, ownDir) {
		if err != nil {
			return survey{}, err
		}
		var id catalogID
		if _, err := fmt.Sscanf(object.Name, claimPrefix+"%d", &id.epoch); err == nil && object.Name == claimName(id.epoch) {
			found.epoch = max(found.epoch, id.epoch)
		} else if _, err := fmt.Sscanf(object.Name, catalogPrefix+"%d-%d", &id.epoch, &id.version); err == nil && object.Name == id.name() {
			found.catalogs = append(found.catalogs, id)
		} else if strings.HasPrefix(object.Name, proofPrefix) {
			found.proofs = append(found.proofs, object)
		}
	}
	return found, nil
}

// surveyOwner also reads the highest claim, which is zero for a store that has none.
func surveyOwner(ctx context.Context, s store.Store) (v survey, owner claim, err error) {
	if v, err = surveyOf(ctx, s); err == nil && v.epoch > 0 {
		owner, err = readClaim(ctx, s, v.epoch)
	}
	return v, owner, err
}

// checkNoDatabases refuses a warehouse, whose tables Tarn would overwrite and clean up.
func checkNoDatabases(ctx context.Context, s store.Store) error {
	for object, err := range s.List(ctx, "") {
		if err != nil {
			return err
		}
		if database, _, _ := strings.Cut(object.Name, "/"); store.InDatabase(object.Name) {
			return fmt.Errorf("%s already holds the database %s, which no Tarn cluster has claimed; give the archive an empty location", s.URL(""), database)
		}
	}
	return nil
}

// checkConditionalWrites refuses a server that ignores If-None-Match, as some older ones do.
func (f *found) checkConditionalWrites(ctx context.Context) error {
	if !OnS3(f.place.Location) {
		return nil
	}
	proof, err := writeProof(ctx, f.store)
	if err != nil {
		return err
	}
	defer withdrawProof(ctx, f.store, proof)
	switch err := f.store.PutIfAbsent(ctx, proofPrefix+proof, nil); {
	case err == nil:
		return fmt.Errorf("the server of %s overwrites a file despite If-None-Match, so two clusters could both own the archive; use one with conditional writes", f.place.Location)
	case !errors.Is(err, store.ErrExists):
		return err
	}
	return nil
}
