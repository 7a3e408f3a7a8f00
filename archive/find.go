package archive

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/tarnstore/tarn/archive/store"
)

// snapshots returns the numbers of the branch's snapshot files, in order.
func (p Place) snapshots(ctx context.Context) (numbers []int64, _ error) {
	for object, err := range p.Store.List(ctx, p.own()+"snapshot") {
		if err != nil {
			return nil, err
		} else if number, ok := snapshotNumber(object.Name); ok {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, nil
}

func (p Place) hintPath(which string) string { return p.own() + "snapshot/" + which }

// hinted is 0 if the hint is missing, or is no number.
func (p Place) hinted(ctx context.Context, which string) (int64, error) {
	data, err := p.Store.Get(ctx, p.hintPath(which))
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return 0, err
	}
	number, _ := strconv.ParseInt(string(data), 10, 64)
	return number, nil
}

// LastPublished returns the version that the branch's hint names, or the zero Version if that cannot be read.
func (p Place) LastPublished(ctx context.Context) (*Version, error) {
	number, err := p.hinted(ctx, "LATEST")
	if err != nil || number == 0 {
		return new(Version), err
	}
	v, err := load(ctx, p, p.snapshotPath(number), decodeVersion)
	if IsDamage(err) {
		return new(Version), nil
	}
	return v, err
}

// FindVersions looks in the store for the versions of a dataset, or of a later one of its name. latest
// is nil if there are none. It passes over what an earlier dataset left, which may have landed late.
//
// It never falls back from a latest version that is damaged, or that the hint shows to be missing.
// That would lose rows without a word.
func (p Place) FindVersions(ctx context.Context, dataset uint64) (earliest int64, latest *Version, err error) {
	// A hint is written after its snapshot, so it is read before.
	hint, err := p.hinted(ctx, "LATEST")
	if err != nil {
		return 0, nil, err
	}
	numbers, err := p.snapshots(ctx)
	if err != nil {
		return 0, nil, err
	}
	at, found := slices.BinarySearch(numbers, hint)
	if hint > 0 && !found {
		numbers = slices.Insert(numbers, at, hint)
	}
	for last := len(numbers) - 1; last >= 0; last-- {
		latest, err = load(ctx, p, p.snapshotPath(numbers[last]), decodeVersion)
		switch {
		case IsDamage(err):
			return 0, nil, p.adviseFallBack(err, numbers[last], numbers[max(last-1, 0)])
		case err != nil:
			return 0, nil, err
		case latest.Owner() >= dataset:
			earliest, err = p.findEarliest(ctx, numbers[:last+1])
			return earliest, latest, err
		}
	}
	return 0, nil, nil
}

// CheckRecoverable makes sure that shards can be started from a version that FindVersions gave.
func (d *Dataset) CheckRecoverable(ctx context.Context, earliest int64, v *Version) error {
	contents, err := d.Open(ctx, v)
	if err == nil {
		err = contents.verifySeeds(ctx)
	}
	if IsDamage(err) {
		return d.adviseFallBack(err, v.Number(), max(earliest, v.Number()-1))
	}
	return err
}

// adviseFallBack takes the same number twice if there is no older version.
func (p Place) adviseFallBack(damage error, latest, older int64) error {
	outcome := "recover it without rows"
	if older < latest {
		outcome = fmt.Sprintf("recover version %d, which lacks the later rows", older)
	}
	return fmt.Errorf("%w; put it back, or move %s and %s away to %s", damage, p.Store.URL(p.snapshotPath(latest)), p.Store.URL(p.hintPath("LATEST")), outcome)
}

// givenUpHint is a file by which an admin accepts that a dataset's versions are all lost.
const givenUpHint = "GIVEN-UP"

// CheckGivenUp is for a dataset that has had versions, of which FindVersions finds none.
func (p Place) CheckGivenUp(ctx context.Context) error {
	_, err := p.Store.Stat(ctx, p.hintPath(givenUpHint))
	if errors.Is(err, store.ErrNotFound) {
		return fmt.Errorf("it was archived, and %s has none of its versions; put them back, or make an empty file %s to recover it without rows and have its files deleted",
			p.Store.URL(p.own()+"snapshot"), p.Store.URL(p.hintPath(givenUpHint)))
	}
	return err
}

// findEarliest goes back to the first gap, since expiry deletes in any order. It goes past that
// if the hint does, which is written before: one lost file must not cost all the older versions.
func (p Place) findEarliest(ctx context.Context, numbers []int64) (int64, error) {
	first := len(numbers) - 1
	for first > 0 && numbers[first-1] == numbers[first]-1 {
		first--
	}
	hint, err := p.hinted(ctx, "EARLIEST")
	if slices.Contains(numbers[:first], hint) {
		return hint, err
	}
	return numbers[first], err
}
