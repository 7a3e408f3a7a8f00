package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnstore/tarn/archive"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/rpc/pb"
)

// readsMax snapshot files are read at once.
const readsMax = 16

// Versions are those that a dataset keeps in one catalog: all from the earliest to the latest,
// and older ones that are tagged.
type Versions struct {
	Place    archive.Place
	Dataset  *catalog.Dataset
	Tags     []*catalog.Tag
	Earliest int64
	Latest   *archive.Version
	state    *catalog.State
}

// Versions reads nothing yet.
func (l *Library) Versions(ctx context.Context, state *catalog.State, dataset *catalog.Dataset) (*Versions, error) {
	s, _, err := l.site.Store(ctx)
	if err != nil {
		return nil, err
	}
	head := cmp.Or(state.Heads[dataset.ID], new(catalog.Head))
	latest, err := Parse(head.Latest())
	return &Versions{placeOf(s, &dataset.Definition), dataset, state.TagsOf(dataset.ID), head.Earliest, latest, state}, err
}

// Keeps reports whether a dataset has a version in a catalog.
func Keeps(state *catalog.State, id catalog.DatasetID, number int64) bool {
	head := state.Heads[id]
	if head.Latest() != nil && head.Earliest <= number && number <= head.Latest().Number {
		return true
	}
	return slices.ContainsFunc(state.TagsOf(id), func(t *catalog.Tag) bool { return t.Version == number })
}

func (vs *Versions) lacks(format string, args ...any) error {
	d := vs.Dataset
	has := fmt.Sprintf("it keeps versions %d to %d", vs.Earliest, vs.Latest.Number())
	if vs.Latest.Number() == 0 {
		has = "it has no versions yet; ARCHIVE " + d.QuotedName() + " makes one"
	}
	return pb.Refuse(pb.Code_CODE_NOT_FOUND, "%s %s %s; %s", d.Kind(), d.FullName(), fmt.Sprintf(format, args...), has)
}

// Number returns a version by its number.
func (vs *Versions) Number(ctx context.Context, number int64) (*archive.Version, error) {
	tagged := slices.IndexFunc(vs.Tags, func(t *catalog.Tag) bool { return t.Version == number })
	switch {
	case number < 1 || number > vs.Latest.Number():
		return nil, vs.lacks("has no version %d", number)
	case number == vs.Latest.Number():
		return vs.Latest, nil
	case tagged >= 0:
		return archive.ParseVersion(vs.Tags[tagged].Snapshot)
	case number < vs.Earliest:
		return nil, vs.lacks("does not keep version %d, which has expired or is older than the branch", number)
	}
	return vs.Place.ReadVersion(ctx, uint64(vs.Dataset.ID), number)
}

// Tagged returns a version by a tag's name.
func (vs *Versions) Tagged(name string) (*archive.Version, error) {
	tag, err := vs.state.Tag(vs.Dataset, name)
	if err != nil {
		return nil, err
	}
	return archive.ParseVersion(tag.Snapshot)
}

// At returns the version that was the latest at a time.
func (vs *Versions) At(ctx context.Context, t time.Time) (found *archive.Version, err error) {
	if vs.Latest.Number() > 0 {
		sort.Search(int(vs.Latest.Number()-vs.Earliest+1), func(i int) bool {
			var v *archive.Version
			if err == nil {
				v, err = vs.Number(ctx, vs.Earliest+int64(i))
			}
			if err == nil && !v.Time().After(t) {
				found = v
			}
			return err != nil || v.Time().After(t)
		})
	}
	// Before the earliest, what came after a tagged version is no longer known.
	for _, tag := range vs.Tags {
		if v, _ := archive.ParseVersion(tag.Snapshot); found == nil && v != nil && v.Time().Equal(t) {
			found = v
		}
	}
	if err == nil && found == nil {
		err = vs.lacks("has no version as old as %s", t.UTC().Format(time.RFC3339Nano))
	}
	return found, err
}

// Summary is a version without what it has of each shard, which would be too much to keep of all.
type Summary struct {
	Number, Rows int64
	Time         time.Time
	Kind         string
}

// All returns them oldest first.
func (vs *Versions) All(ctx context.Context) ([]Summary, error) {
	var numbers []int64
	for _, tag := range vs.Tags {
		numbers = append(numbers, tag.Version)
	}
	for number := max(vs.Earliest, 1); number <= vs.Latest.Number(); number++ {
		numbers = append(numbers, number)
	}
	slices.Sort(numbers)
	numbers = slices.Compact(numbers)
	all := make([]Summary, len(numbers))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(readsMax)
	for i, number := range numbers {
		reads.Go(func() error {
			v, err := vs.Number(ctx, number)
			if err == nil {
				all[i] = Summary{number, v.Rows(vs.Dataset.Table != nil), v.Time(), v.Kind()}
			}
			return err
		})
	}
	return all, reads.Wait()
}

// Held is a pinned version.
type Held struct {
	*archive.Version
	// Definition has the columns that the dataset had then.
	Definition *catalog.Definition
	Release    func()
}

// Hold pins the version that choose gives.
func (l *Library) Hold(ctx context.Context, id catalog.DatasetID, choose func(*Versions) (*archive.Version, error)) (held *Held, err error) {
	err = l.Steadily(ctx, id, func(vs *Versions) error {
		v, err := choose(vs)
		if err != nil {
			return err
		}
		held = &Held{Version: v, Release: l.Pin(vs.Dataset.Main(), v)}
		state, err := l.cluster.Sync(ctx)
		if err == nil && !Keeps(state, id, v.Number()) {
			err = errExpiredMeanwhile
		}
		if err == nil {
			held.Definition, err = definitionAt(ctx, vs.Place, &vs.Dataset.Definition, v)
		}
		if err != nil {
			held.Release()
		}
		return err
	})
	return held, err
}

var errExpiredMeanwhile = pb.Refuse(pb.Code_CODE_UNAVAILABLE, "the version expired while it was being opened")

// Steadily runs read on a dataset's current versions, and again if it fails while some expire.
func (l *Library) Steadily(ctx context.Context, id catalog.DatasetID, read func(*Versions) error) (err error) {
	for earliest := int64(-1); ; {
		state, syncErr := l.cluster.Sync(ctx)
		if syncErr != nil {
			return syncErr
		} else if state.Datasets[id] == nil {
			return pb.Refuse(pb.Code_CODE_NOT_FOUND, "the stream or table was dropped")
		}
		vs, openErr := l.Versions(ctx, state, state.Datasets[id])
		if openErr != nil {
			return Refusal(openErr)
		} else if vs.Earliest == earliest && err != errExpiredMeanwhile {
			return Refusal(err)
		}
		if earliest, err = vs.Earliest, read(vs); !archive.IsDamage(err) && err != errExpiredMeanwhile {
			return Refusal(err)
		}
	}
}

func definitionAt(ctx context.Context, place archive.Place, now *catalog.Definition, v *archive.Version) (*catalog.Definition, error) {
	if v.LastSchema() == now.SchemaID {
		return now, nil
	}
	encoded, err := place.ReadDefinition(ctx, v)
	if err != nil {
		return nil, err
	}
	then, err := catalog.ReadSettings(encoded).Definition()
	if err != nil {
		return nil, err
	}
	// A branch's first version was made by another.
	then.ID, then.Branch, then.BranchOf = now.ID, now.Branch, now.BranchOf
	return then, nil
}
