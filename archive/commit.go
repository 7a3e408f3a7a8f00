package archive

import (
	"context"
	"errors"
	"slices"

	"github.com/tarnstore/tarn/archive/paimon"
	"github.com/tarnstore/tarn/archive/store"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/log/row"
)

// manifestsMax is how many a version's base has before the latest are merged.
const manifestsMax = 12

// Part is what a round changes of one shard.
type Part struct {
	Position int
	Reach    Reach
	Files    []paimon.Entry // added and removed
	// Index is the last entry of the shard's log that an upload accounts for. More means that it
	// stopped short of the end.
	Index log.Index
	More  bool
	// Increments means that the added data files stand for Paimon's changelog.
	Increments bool
}

func (p *Part) remove(files []*paimon.Entry) {
	for _, e := range files {
		removal := *e
		removal.Removed = true
		p.Files = append(p.Files, removal)
	}
}

// Commit checks that the parts' files are in the store, writes the metadata of the round's
// version, and returns that. It exists only once the catalog says so.
func (r *Round) Commit(ctx context.Context, kind paimon.CommitKind, shards int, parts []*Part, definition []byte) (*Version, error) {
	v := &Version{ledger: r.ledger, snapshot: paimon.Snapshot{
		ID: r.version, SchemaID: int64(r.SchemaID), CommitUser: "tarn", CommitIdentifier: r.version, CommitKind: kind,
		TimeMillis: max(r.Now().UnixMilli(), r.snapshot.TimeMillis+1),
	}}
	l, s := &v.ledger, &v.snapshot
	l.Format, l.Dataset, l.Round, l.Epoch = ledgerVersion, r.dataset, r.round, r.Dataset.Epoch
	l.Shards = make([]Reach, max(shards, len(l.Shards)))
	copy(l.Shards, r.ledger.Shards)
	var data, increments, changelog, side []*paimon.Entry
	for _, part := range parts {
		l.Shards[part.Position] = part.Reach
		for i := range part.Files {
			switch e := &part.Files[i]; kindOf(e.File.Name) {
			case dataFile:
				if data = append(data, e); part.Increments && !e.Removed {
					increments = append(increments, e)
				}
			case changelogFile:
				changelog = append(changelog, e)
			default:
				side = append(side, e)
			}
		}
	}
	if err := r.verify(ctx, slices.Concat(data, changelog, side)); err != nil {
		return nil, err
	}
	changelog = append(changelog, increments...)
	s.DeltaRecordCount, s.ChangelogRecordCount = netRows(data), netRows(changelog)
	s.TotalRecordCount = r.snapshot.TotalRecordCount + s.DeltaRecordCount
	err := r.writeData(ctx, s, data, changelog)
	if err == nil && (len(side) > 0 || r.relist) {
		l.SideList, err = r.writeSide(ctx, side)
	}
	if checksum := disk.Checksum(definition); err == nil && (r.relist || l.Definition == "" || checksum != l.DefinitionChecksum) {
		l.Definition, l.DefinitionChecksum = r.newName(definitionFile, ""), checksum
		err = r.Store.Put(ctx, r.root()+sideDir+l.Definition, definitionFormat.Seal(definition))
	}
	return v, err
}

func netRows(entries []*paimon.Entry) (rows int64) {
	for _, e := range entries {
		if e.Removed {
			rows -= e.File.Rows
		} else {
			rows += e.File.Rows
		}
	}
	return rows
}

// shelf is a directory of manifests.
type shelf struct {
	*Round
	dir       string
	partition []row.Field
}

func (r *Round) writeData(ctx context.Context, s *paimon.Snapshot, data, changelog []*paimon.Entry) error {
	sh := shelf{r, manifestDir, r.partitionFields()}
	base, err := sh.carry(ctx, r.data)
	if err == nil {
		s.BaseManifestList, s.BaseManifestListSize, err = sh.writeList(ctx, base, nil)
	}
	if err == nil {
		s.DeltaManifestList, s.DeltaManifestListSize, err = sh.writeList(ctx, nil, data)
	}
	switch {
	case err != nil || len(changelog) == 0:
	case slices.Equal(changelog, data):
		s.ChangelogManifestList, s.ChangelogManifestListSize = s.DeltaManifestList, s.DeltaManifestListSize
	default:
		s.ChangelogManifestList, s.ChangelogManifestListSize, err = sh.writeList(ctx, nil, changelog)
	}
	return err
}

func (r *Round) writeSide(ctx context.Context, entries []*paimon.Entry) (list string, err error) {
	sh := shelf{Round: r, dir: sideDir}
	base, err := sh.carry(ctx, r.side)
	if err == nil {
		list, _, err = sh.writeList(ctx, base, entries)
	}
	return list, err
}

// carry returns what the next version lists in place of some manifests. It merges the latest
// while they are of a size, so each entry is rewritten a logarithmic number of times. A manifest
// that was damaged since this node read it is rewritten too.
func (sh shelf) carry(ctx context.Context, manifests []*manifest) (carried []paimon.Manifest, err error) {
	keep := len(manifests)
	if keep >= manifestsMax {
		for merged := 0; keep > manifestsMax/2 || keep > 0 && len(manifests[keep-1].entries) <= 2*merged; keep-- {
			merged += len(manifests[keep-1].entries)
		}
	}
	for _, m := range manifests[:keep] {
		data, err := sh.Store.Get(ctx, sh.root()+sh.dir+m.Name)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return nil, err
		} else if err != nil || disk.Checksum(data) != m.checksum {
			break
		}
		carried = append(carried, m.Manifest)
	}
	return sh.appendManifest(ctx, carried, net(manifests[len(carried):]))
}

func (sh shelf) appendManifest(ctx context.Context, list []paimon.Manifest, entries []*paimon.Entry) ([]paimon.Manifest, error) {
	if len(entries) == 0 {
		return list, nil
	}
	m := &manifest{entries: make([]paimon.Entry, len(entries))}
	for i, e := range entries {
		m.entries[i] = *e
	}
	data, listed, err := paimon.EncodeManifest(sh.newName("manifest", ""), int64(sh.SchemaID), sh.partition, m.entries)
	if err == nil {
		err = sh.Store.Put(ctx, sh.root()+sh.dir+listed.Name, data)
	}
	if err != nil {
		return nil, err
	}
	if kindOf(entries[0].File.Name) != changelogFile {
		m.Manifest, m.checksum = listed, disk.Checksum(data)
		sh.Cache.add(&cached{listed.Name, m, m.bytes()})
	}
	return append(list, listed), nil
}

// writeList lists some manifests, and then a new one of the entries if there are any.
func (sh shelf) writeList(ctx context.Context, list []paimon.Manifest, entries []*paimon.Entry) (name string, size int64, err error) {
	if list, err = sh.appendManifest(ctx, list, entries); err != nil {
		return "", 0, err
	}
	data, err := paimon.EncodeManifestList(list)
	if err != nil {
		return "", 0, err
	}
	name = sh.newName("manifest-list", "")
	return name, int64(len(data)), sh.Store.Put(ctx, sh.root()+sh.dir+name, data)
}
