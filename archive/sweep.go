package archive

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tarnstore/tarn/archive/paimon"
	"github.com/tarnstore/tarn/archive/store"
)

const (
	// strayAge is how old a file that Tarn did not name must be to count as an orphan.
	strayAge = 24 * time.Hour
	// deletesMax files go between two checks that deleting is still right.
	deletesMax = 1000
)

// Family is what must stay of the directory that a dataset's branches share, as of one catalog.
type Family struct {
	LastID uint64 // a dataset with a higher ID is newer than that catalog
	// Members are the branches that are not dropped, by ID.
	Members map[uint64]Member
	// Roots are the earliest and latest version of each, and all that are tagged or revived.
	Roots []*Version
	// Pinned have expired, and are still being read.
	Pinned []*Version
}

// Member is a branch and the published versions that it keeps.
type Member struct {
	Branch           string
	Earliest, Latest int64
}

// Swept is the outcome of a sweep.
type Swept struct {
	Deleted int
	// Damage names the files of the sweeping branch's latest version that are not there in full.
	Damage []error
}

// Sweep deletes the files that no version of a family can need. allowed is asked before each batch.
//
// A file that a branch wrote after its earliest version stays unless its round lost. Any other is
// needed only if a root has it, since a file never returns once it has left a branch. So the cost
// does not grow with the manifests of all the versions in between.
func Sweep(ctx context.Context, f *Family, latest *Contents, allowed func() error) (*Swept, error) {
	s := &sweep{Family: f, Contents: latest, needed: map[string]bool{}, unseen: map[string]*paimon.Entry{}, attempts: map[stamp]map[string][]string{}}
	for i, v := range slices.Concat(f.Roots, f.Pinned) {
		// A reader can pin a version too late, and then finds that out itself.
		if err := latest.names(ctx, v, s.needed); err != nil && (i < len(f.Roots) || !errors.Is(err, store.ErrNotFound)) {
			return nil, err
		}
	}
	for _, files := range latest.shards {
		for _, e := range files {
			s.unseen[e.File.Name] = e
		}
	}
	for object, err := range latest.Store.List(ctx, strings.TrimSuffix(latest.root(), "/")) {
		if err != nil {
			return nil, err
		}
		s.judge(object)
	}
	if err := s.findLosers(ctx); err != nil {
		return nil, err
	}
	swept := &Swept{Deleted: len(s.garbage)}
	for _, e := range s.unseen {
		if err := latest.verify(ctx, []*paimon.Entry{e}); IsDamage(err) {
			swept.Damage = append(swept.Damage, err)
		} else if err != nil {
			return nil, err
		}
	}
	return swept, latest.deleteAll(ctx, s.garbage, allowed)
}

type sweep struct {
	*Family
	*Contents
	needed   map[string]bool
	unseen   map[string]*paimon.Entry      // of the latest version
	attempts map[stamp]map[string][]string // paths by version, and then by round
	garbage  []string
}

func (s *sweep) judge(object store.Object) {
	name := path.Base(object.Name)
	if e := s.unseen[name]; e != nil && e.File.Size == object.Size {
		delete(s.unseen, name)
	}
	origin, stamped := parseStamp(name)
	switch m, live := s.Members[origin.dataset]; {
	case s.needed[name], path.Base(path.Dir(object.Name)) == "tag": // a tag's name can look like a stamp
	case !stamped:
		if holdsFiles(path.Dir(strings.TrimPrefix(object.Name, s.root()))) && time.Since(object.Modified) > strayAge {
			s.garbage = append(s.garbage, object.Name)
		}
	case origin.dataset > s.LastID || live && origin.version > m.Latest:
	case !live || origin.version <= m.Earliest:
		s.garbage = append(s.garbage, object.Name)
	default:
		version := stamp{dataset: origin.dataset, version: origin.version}
		if s.attempts[version] == nil {
			s.attempts[version] = map[string][]string{}
		}
		s.attempts[version][origin.round] = append(s.attempts[version][origin.round], object.Name)
	}
}

// findLosers reads only the versions that more than one round has tried to make.
func (s *sweep) findLosers(ctx context.Context) error {
	for version, rounds := range s.attempts {
		if len(rounds) == 1 {
			continue
		}
		place := s.Place
		place.Branch = s.Members[version.dataset].Branch
		v, err := place.ReadVersion(ctx, version.dataset, version.version)
		if err != nil {
			return err
		}
		for round, names := range rounds {
			if round != v.ledger.Round {
				s.garbage = append(s.garbage, names...)
			}
		}
	}
	return nil
}

// holdsFiles reports whether a directory, relative to a dataset's, is for data or manifests.
func holdsFiles(dir string) bool {
	return dir+"/" == manifestDir || strings.HasPrefix(path.Base(dir), "bucket-")
}

// names adds those of all the files that a version needs.
func (d *Dataset) names(ctx context.Context, v *Version, names map[string]bool) error {
	s := &v.snapshot
	names[v.ledger.Definition] = true
	for dir, lists := range map[string][]string{manifestDir: {s.BaseManifestList, s.DeltaManifestList, s.ChangelogManifestList}, sideDir: {v.ledger.SideList}} {
		manifests, err := d.manifests(ctx, dir, lists...)
		if err != nil {
			return err
		}
		for _, list := range lists {
			names[list] = true
		}
		for _, m := range manifests {
			names[m.Name] = true
		}
		for _, e := range net(manifests) {
			names[e.File.Name] = true
		}
	}
	return nil
}

func (p Place) deleteAll(ctx context.Context, names []string, allowed func() error) error {
	for some := range slices.Chunk(names, deletesMax) {
		if err := allowed(); err != nil {
			return err
		} else if err := p.Store.Delete(ctx, some...); err != nil {
			return err
		}
	}
	return nil
}

// Clear deletes all of a dropped branch's own directory, which for main is everything. What makes
// it a table to Paimon goes first.
func (p Place) Clear(ctx context.Context, allowed func() error) error {
	var metadata, files []string
	for object, err := range p.Store.List(ctx, strings.TrimSuffix(p.own(), "/")) {
		if err != nil {
			return err
		} else if _, stamped := parseStamp(path.Base(object.Name)); stamped {
			files = append(files, object.Name)
		} else {
			metadata = append(metadata, object.Name)
		}
	}
	if err := p.deleteAll(ctx, metadata, allowed); err != nil {
		return err
	}
	return p.deleteAll(ctx, files, allowed)
}
