package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarnstore/tarn/archive"
	"github.com/tarnstore/tarn/archive/store"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/placement"
)

const (
	timeLayout = "2006-01-02T15:04:05.000Z"
	listedMax  = 16
	// findsMax is for a cluster that still runs, and can expire a version between two requests.
	findsMax = 3
)

// recovered is a dataset as the archive has it.
type recovered struct {
	definition catalog.Definition
	earliest   int64
	latest     *archive.Version // nil if it has none
	givenUp    bool
}

// Recover finds the latest version of each dataset in a saved catalog. It returns what puts them
// into the catalog of a new cluster, under new shards, and a line on how far each reaches.
func Recover(ctx context.Context, s store.Store, saved *catalog.State) (build func(*catalog.State), report []string, err error) {
	var all []recovered
	for _, dataset := range catalog.InOrder(saved.Datasets) {
		r := recovered{definition: dataset.Definition}
		err := r.find(ctx, s, saved)
		for attempt := 1; archive.IsDamage(err) && attempt < findsMax; attempt++ {
			err = r.find(ctx, s, saved)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%s %s: %w", dataset.Kind(), dataset.FullName(), err)
		}
		all, report = append(all, r), append(report, r.String())
		for _, tag := range saved.TagsOf(dataset.ID) {
			if !r.keeps(tag) {
				report = append(report, fmt.Sprintf("%s %s has lost its tag %s, of version %d", dataset.Kind(), dataset.FullName(), tag.Name, tag.Version))
			}
		}
	}
	for _, job := range catalog.InOrder(saved.Jobs) {
		report = append(report, fmt.Sprintf("job %s: paused, since checkpoints are not archived; see SHOW JOBS", job.Name))
	}
	if _, err := saved.User(catalog.AdminName); err == nil {
		report = append(report, "users: the lost cluster was secure. Their tokens and grants hold only under --secure, which also writes a new admin.token")
	}
	return func(draft *catalog.State) {
		placer := placement.New(draft, placement.AllWell{})
		for _, r := range all {
			r.put(draft, placer, saved)
		}
		for _, job := range catalog.InOrder(saved.Jobs) {
			placer.AddJob(withinRecovered(draft, *job))
			draft.RewindJob(job.ID, "the cluster was recovered from its archive, which has no checkpoints: the job would start again at its 'from'")
		}
	}, report, nil
}

// withinRecovered moves a job's start and end back to the rows that are left, since later offsets are given out again.
func withinRecovered(draft *catalog.State, job catalog.Job) catalog.Job {
	job.Uses = slices.Clone(job.Uses)
	for i := range job.Uses {
		use := &job.Uses[i]
		for _, offsets := range []*[]int64{&use.Starts, &use.Ends} {
			*offsets = slices.Clone(*offsets)
			for position, offset := range *offsets {
				(*offsets)[position] = min(offset, int64(draft.Heads[use.Dataset].Latest().Reach(position).End))
			}
		}
	}
	return job
}

func (r *recovered) find(ctx context.Context, s store.Store, saved *catalog.State) (err error) {
	d := &r.definition
	place := placeOf(s, d)
	r.earliest, r.latest, err = place.FindVersions(ctx, uint64(d.ID))
	switch {
	case errors.Is(err, store.ErrNotFound) && saved.AwaitsClearing(d):
		// A dataset publishes nothing until the directory is cleared, so what is missing was the dropped one's.
		return nil
	case err == nil && r.latest == nil && saved.Heads[d.ID] != nil:
		r.givenUp = true
		return place.CheckGivenUp(ctx)
	case err != nil || r.latest == nil:
		return err
	case r.latest.Owner() > uint64(d.ID):
		return errors.New("its versions are of a later dataset of that name, which the archived catalog lacks")
	}
	// The catalog is saved before each version is published, so this is only if its newest copy was lost.
	if r.latest.LastSchema() > d.SchemaID {
		then, err := definitionAt(ctx, place, d, r.latest)
		if err != nil {
			return err
		}
		*d = *then
	}
	d.Options.Partitions = max(d.Options.Partitions, r.latest.Shards())
	files, err := DatasetIn(s, archive.NewCache(nil), d)
	if err != nil {
		return err
	}
	return files.CheckRecoverable(ctx, r.earliest, r.latest)
}

func (r *recovered) put(draft *catalog.State, placer *placement.Placer, saved *catalog.State) {
	d := r.definition
	// Rows that were truncated and never archived are gone, and their offsets will be given out again.
	d.Seeded, d.Reseeded, d.Truncated = 0, nil, slices.Clone(d.Truncated)
	for position := range d.Truncated {
		d.Truncated[position] = min(d.Truncated[position], cmp.Or(r.latest, new(archive.Version)).Reach(position).End)
	}
	if r.latest == nil {
		placer.PutDataset(catalog.Dataset{Definition: d})
	} else {
		record := Record(r.latest)
		placer.PutSeeded(d, record)
		// Its directory was cleared before its first version, whatever an older copy of the catalog says.
		maps.DeleteFunc(draft.Dropped, func(_ catalog.DatasetID, dropped *catalog.Dropped) bool { return dropped.Covers(&d) })
		draft.Heads[d.ID] = &catalog.Head{Earliest: r.earliest, Published: record, Released: 1}
	}
	draft.Datasets[d.ID].HighestDroppedID = saved.Datasets[d.ID].HighestDroppedID
	for _, tag := range saved.TagsOf(d.ID) {
		if r.keeps(tag) {
			draft.Tags[catalog.TagKey(d.ID, tag.Name)] = tag
		}
	}
}

func (r *recovered) keeps(tag *catalog.Tag) bool {
	return r.latest != nil && tag.Version <= r.latest.Number()
}

func (r *recovered) String() string {
	name := r.definition.Kind() + " " + r.definition.FullName()
	if r.givenUp {
		return name + ": its versions were given up, so it is empty"
	} else if r.latest == nil {
		return name + ": never archived, so it is empty"
	}
	var arrived log.Micros
	var ends []string
	for position := range r.latest.Shards() {
		reach := r.latest.Reach(position)
		arrived, ends = max(arrived, reach.Time), append(ends, strconv.FormatInt(int64(reach.End), 10))
	}
	line := fmt.Sprintf("%s: version %d of %s, with %d rows", name, r.latest.Number(), r.latest.Time().Format(timeLayout), r.latest.Rows(r.definition.Table != nil))
	if arrived > 0 {
		line += "; the last write arrived at " + time.UnixMicro(int64(arrived)).UTC().Format(timeLayout)
	}
	if len(ends) <= listedMax {
		line += "; the next offsets are " + strings.Join(ends, ", ")
	}
	return line
}
