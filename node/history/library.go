// Package history joins the catalog to the archive for a node's readers. It finds versions, and
// pins those that are being read, so that no sweep takes their files. It is not public API.
//
// A reader of an old version pins it first, and then checks in a current catalog that it is still
// kept. A sweep starts from a catalog, and asks for the pins after. So one of them sees the other.
// A reader of the latest rows asks the catalog nothing unless a file is missing.
package history

import (
	"context"
	"maps"
	"sync"

	"github.com/tarnstore/tarn/archive"
	"github.com/tarnstore/tarn/archive/store"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/cluster"
	"github.com/tarnstore/tarn/rpc/pb"
)

// Site is where the archive is now.
type Site interface {
	Store(context.Context) (_ store.Store, epoch uint64, _ error)
}

// Library is one node's access to the archive.
type Library struct {
	Cache   *archive.Cache
	cluster *cluster.Cluster
	site    Site

	mu       sync.Mutex
	pins     map[pin]int
	latest   map[catalog.DatasetID]parsed
	suspects map[catalog.DatasetID][]string
}

type pin struct {
	main    catalog.DatasetID
	version *archive.Version
}

type parsed struct {
	from *catalog.Version
	*archive.Version
}

// New takes the node's cache of files.
func New(c *cluster.Cluster, site Site, files *store.Cache) *Library {
	return &Library{
		Cache: archive.NewCache(files), cluster: c, site: site,
		pins: map[pin]int{}, latest: map[catalog.DatasetID]parsed{}, suspects: map[catalog.DatasetID][]string{},
	}
}

// placeOf says where a dataset lies in a store.
func placeOf(s store.Store, d *catalog.Definition) archive.Place {
	return archive.Place{Store: s, Database: d.Database, Name: d.Name, Branch: d.Branch}
}

// DatasetIn describes a dataset to package archive.
func DatasetIn(s store.Store, cache *archive.Cache, d *catalog.Definition) (_ *archive.Dataset, err error) {
	dataset := &archive.Dataset{
		Place: placeOf(s, d), Cache: cache, ID: uint64(d.ID), SchemaID: d.SchemaID, Schema: d.Schema, Lineage: d.Lineage(),
		Comment: d.Comment, Comments: d.Comments,
	}
	if d.Table != nil {
		dataset.Table, err = d.Bucket(0)
	}
	return dataset, err
}

// Dataset is DatasetIn the cluster's store, for a reader. The damage that it meets is noted.
func (l *Library) Dataset(ctx context.Context, d *catalog.Definition) (*archive.Dataset, error) {
	s, _, err := l.site.Store(ctx)
	if err != nil {
		return nil, err
	}
	dataset, err := DatasetIn(s, l.Cache, d)
	dataset.OnDamage = func(file string) { l.suspect(d.ID, file) }
	return dataset, err
}

// Latest returns a dataset's newest version in a catalog, or the zero Version. It also gives
// that for a version of a later release, which any attempt to read it then refuses.
func (l *Library) Latest(state *catalog.State, id catalog.DatasetID) *archive.Version {
	from := state.Heads[id].Latest()
	l.mu.Lock()
	defer l.mu.Unlock()
	known, ok := l.latest[id]
	if ok && known.from == from {
		return known.Version
	} else if !ok {
		maps.DeleteFunc(l.latest, func(id catalog.DatasetID, _ parsed) bool { return state.DatasetDropped(id) })
		maps.DeleteFunc(l.suspects, func(id catalog.DatasetID, _ []string) bool { return state.DatasetDropped(id) })
	}
	v, err := Parse(from)
	if err != nil {
		v = new(archive.Version)
	}
	l.latest[id] = parsed{from, v}
	return v
}

// Parse gives the zero Version for nil.
func Parse(v *catalog.Version) (*archive.Version, error) {
	if v == nil {
		return new(archive.Version), nil
	}
	return archive.ParseVersion(v.Snapshot)
}

// Record is a version as the catalog keeps it, with no entry of any log accounted for yet.
func Record(v *archive.Version) *catalog.Version {
	record := &catalog.Version{Number: v.Number(), Snapshot: v.Encode(), Shards: make([]catalog.Reach, v.Shards())}
	for position := range record.Shards {
		reach := v.Reach(position)
		record.Shards[position] = catalog.Reach{Start: reach.Start, End: reach.End, Time: reach.Time}
	}
	return record
}

// Pin keeps the files of a version of any of a dataset's branches. release is safe to repeat.
func (l *Library) Pin(main catalog.DatasetID, v *archive.Version) (release func()) {
	p := pin{main, v}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pins[p]++
	return sync.OnceFunc(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.pins[p]--; l.pins[p] == 0 {
			delete(l.pins, p)
		}
	})
}

// Pinned returns the versions that this node reads of a dataset and its branches.
func (l *Library) Pinned(main catalog.DatasetID) (versions []*archive.Version) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for p := range l.pins {
		if p.main == main {
			versions = append(versions, p.version)
		}
	}
	return versions
}

// Refusal turns an error of reading the archive into one for the client.
func Refusal(err error) error {
	if err == nil || pb.ErrorOf(err) != nil {
		return err
	} else if archive.IsDamage(err) {
		return pb.Refuse(pb.Code_CODE_INTERNAL, "%v", err)
	}
	return pb.Refuse(pb.Code_CODE_UNAVAILABLE, "the archive cannot be read: %v", err)
}
