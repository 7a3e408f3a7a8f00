package archive

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tarnstore/tarn/archive/paimon"
	"github.com/tarnstore/tarn/log/disk"
)

const (
	// callsMax bounds the small requests that one task has with the store at once.
	callsMax = 8
	// entryBytes is about what a decoded entry takes, less its statistics.
	entryBytes = 512
)

// Contents is a version with its files. It never changes.
type Contents struct {
	*Dataset
	*Version
	*listing
}

type listing struct {
	data, side []*manifest // oldest first
	// shards has the live files of each shard: those of a log by offset, and others as they were added.
	shards map[int][]*paimon.Entry
}

type manifest struct {
	paimon.Manifest
	entries  []paimon.Entry
	checksum uint32 // of its file
}

// Open reads the manifests of one of the dataset's versions, or of those it was forked from.
func (d *Dataset) Open(ctx context.Context, v *Version) (*Contents, error) {
	c := &Contents{Dataset: d, Version: v, listing: new(listing)}
	if v.snapshot.BaseManifestList == "" {
		return c, nil
	}
	var err error
	c.listing, err = remember(d.Cache, v.snapshot.BaseManifestList, func() (*listing, int, error) { return d.list(ctx, v) })
	return c, err
}

func (d *Dataset) list(ctx context.Context, v *Version) (l *listing, bytes int, err error) {
	l = &listing{shards: map[int][]*paimon.Entry{}}
	if l.data, err = d.manifests(ctx, manifestDir, v.snapshot.BaseManifestList, v.snapshot.DeltaManifestList); err != nil {
		return nil, 0, err
	}
	if l.side, err = d.manifests(ctx, sideDir, v.ledger.SideList); err != nil {
		return nil, 0, err
	}
	all := slices.Concat(l.data, l.side)
	for _, m := range all {
		bytes += m.bytes() // they last as long as the listing does
	}
	for _, e := range net(all) {
		position, err := d.shardOf(e)
		if err == nil && e.Removed {
			err = fmt.Errorf("it removes %s, which it never had", e.File.Name)
		}
		if err != nil {
			return nil, 0, d.damaged(d.snapshotPath(v.Number()), err)
		}
		l.shards[position] = append(l.shards[position], e)
	}
	for _, files := range l.shards {
		slices.SortStableFunc(files, func(a, b *paimon.Entry) int { return cmp.Compare(a.File.MinSequence, b.File.MinSequence) })
	}
	return l, bytes + entryBytes, nil
}

func (m *manifest) bytes() (bytes int) {
	for i := range m.entries {
		stats := &m.entries[i].File.ValueStats
		bytes += entryBytes + len(stats.Min) + len(stats.Max) + 16*len(stats.NullCounts)
	}
	return bytes
}

// manifests reads all that some lists name. An empty name is no list.
func (d *Dataset) manifests(ctx context.Context, dir string, lists ...string) ([]*manifest, error) {
	var listed []paimon.Manifest
	for _, name := range lists {
		if name == "" {
			continue
		}
		some, err := load(ctx, d.Place, d.root()+dir+name, paimon.DecodeManifestList)
		if err != nil {
			return nil, err
		}
		listed = append(listed, some...)
	}
	manifests := make([]*manifest, len(listed))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(callsMax)
	for i, m := range listed {
		reads.Go(func() (err error) {
			manifests[i], err = d.manifest(ctx, dir, m)
			return err
		})
	}
	return manifests, reads.Wait()
}

func (d *Dataset) manifest(ctx context.Context, dir string, listed paimon.Manifest) (*manifest, error) {
	return remember(d.Cache, listed.Name, func() (*manifest, int, error) {
		m, err := load(ctx, d.Place, d.root()+dir+listed.Name, func(data []byte) (*manifest, error) {
			entries, err := paimon.DecodeManifest(data)
			if want := listed.Added + listed.Removed; err == nil && int64(len(entries)) != want {
				err = fmt.Errorf("it lists %d files, and not %d", len(entries), want)
			}
			return &manifest{listed, entries, disk.Checksum(data)}, err
		})
		if err != nil {
			return nil, 0, err
		}
		return m, m.bytes(), nil
	})
}

// net returns, in order, the entries of consecutive manifests less those that cancel out.
func net(manifests []*manifest) []*paimon.Entry {
	var entries []*paimon.Entry
	added := map[string]int{}
	for _, m := range manifests {
		for i := range m.entries {
			e := &m.entries[i]
			if at, known := added[e.File.Name]; known && e.Removed {
				entries[at] = nil
			} else {
				added[e.File.Name], entries = len(entries), append(entries, e)
			}
		}
	}
	return slices.DeleteFunc(entries, func(e *paimon.Entry) bool { return e == nil })
}

// filesOf returns a shard's files of one kind, by sequence number.
func (c *Contents) filesOf(position int, kind string) (files []*paimon.Entry) {
	for _, e := range c.shards[position] {
		if kindOf(e.File.Name) == kind {
			files = append(files, e)
		}
	}
	return files
}

// Verify asks the store whether the version's files are there in full. It passes over those of
// producers, which hold no rows, and which the next round writes again.
func (c *Contents) Verify(ctx context.Context) error {
	return c.verify(ctx, slices.DeleteFunc(c.files(), func(e *paimon.Entry) bool { return kindOf(e.File.Name) == producersFile }))
}

func (c *Contents) files() (files []*paimon.Entry) {
	for _, some := range c.shards {
		files = append(files, some...)
	}
	return files
}

// verifySeeds is Verify for only the files that the shards must load before they can serve.
func (c *Contents) verifySeeds(ctx context.Context) error {
	return c.verify(ctx, slices.DeleteFunc(c.files(), func(e *paimon.Entry) bool { return kindOf(e.File.Name) == c.logKind() }))
}

func (d *Dataset) verify(ctx context.Context, files []*paimon.Entry) error {
	checks, ctx := errgroup.WithContext(ctx)
	checks.SetLimit(callsMax)
	for _, e := range files {
		checks.Go(func() error {
			path, err := d.path(e)
			if err != nil || e.Removed {
				return err
			}
			return d.checkSize(ctx, path, e.File.Size)
		})
	}
	return checks.Wait()
}
