package archive

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/log/row"
)

func describe(s bucket.Stored) string {
	return fmt.Sprintf("%x: row %x, updated %t, state %x", s.Key, s.Row, s.Updated, s.State)
}

// expectStored compares the latest version with all that the bucket stores.
func (r *rig) expectStored() {
	r.Helper()
	var got, want []string
	for s, err := range r.open(r.cold(), r.latest).Stored(r.Context(), 0) {
		check(r, err)
		got = append(got, describe(s))
	}
	cut, err := r.bucket().Cut(r.Context())
	check(r, err)
	check(r, cut.All(func(s bucket.Stored) error {
		if s.Row != nil || s.State != nil {
			want = append(want, describe(s))
		}
		return nil
	}))
	check(r, cut.Close())
	same(r, "stored keys", got, want)
}

func TestARoundWithTooManyKeysForOneRunGivesTheSameRows(t *testing.T) {
	// A sequence field leaves tombstones, which go in the files of state.
	for _, option := range []string{"changelog-producer=none", "changelog-producer=lookup", "sequence.field=v"} {
		t.Run(option, func(t *testing.T) {
			r, usual := newTable(t, option), touchedBytesMax
			defer func() { touchedBytesMax = usual }()
			for round := range int64(6) {
				// Keys recur across the runs of a round, and every other round starts a partition.
				for range 12 {
					r.write(r.some(10, round/2, 40)...)
				}
				touchedBytesMax = usual
				inOne, one := r.attempt()
				touchedBytesMax = 15 * touchedKeyBytes
				inMany, many := r.attempt()
				if len(many.Files) < len(one.Files)+4 {
					t.Fatalf("the round has %d files, against %d in one run", len(many.Files), len(one.Files))
				}
				r.publish(inMany, many)
				want := r.read(r.open(r.Dataset, inOne), new(Filter))
				r.expect(r.latest, want)
				r.expectStored()
				r.tidy()
				r.expect(r.latest, want)
				r.expectStored()
			}
		})
	}
}

func TestATablesFilesAreCutAtTheTargetSize(t *testing.T) {
	const target = 256 << 10
	r, random := newTable(t, "target-file-size=256kb"), rand.New(rand.NewPCG(1, 2))
	var changes []change
	for k := range int64(100_000) {
		changes = append(changes, change{row.Insert, record{0, k, random.Int64()}})
	}
	r.write(changes...)
	r.archive()
	files := r.open(r.Dataset, r.latest).filesOf(0, dataFile)
	var sizes []int64
	for _, e := range files {
		sizes = append(sizes, e.File.Size)
	}
	// Until a page has been compressed, a file's size is a cautious guess.
	if slices.Sort(sizes); len(sizes) < 4 || sizes[1] < target/3 || sizes[len(sizes)-1] > target {
		t.Errorf("the files have %v bytes", sizes)
	}
}
