package archive

import (
	"math/bits"
	"runtime"
	"slices"
	"testing"
	"time"
)

const roundsPerDay = int(24 * time.Hour / interval)

func (r *rig) smallRound(day int) {
	r.write(r.some(20, int64(day), 2000)...)
	r.archive()
	r.tidy()
}

func TestManySmallRoundsStayQuickToOpenAndToCommitTo(t *testing.T) {
	// A day passes in fewer rounds here, so that partitions go quiet and are rewritten.
	const days, rounds = 8, 50
	eachKind(t, func(r *rig) {
		var commitRequests int
		var bytesWritten int64
		r.aroundCommit = func(commit func()) { commitRequests = max(commitRequests, len(r.memory.during(commit))) }
		seen := map[string]bool{}
		for n := 1; n <= days*rounds; n++ {
			day := (n - 1) / rounds
			r.now = r.now.Add(24*time.Hour/rounds - interval)
			r.smallRound(day)

			var c *Contents
			openRequests := len(r.memory.during(func() { c = r.open(r.cold(), r.latest) }))
			filesMax := mergeFiles + bits.Len(uint(n))
			if r.Table != nil {
				// Three partitions have changed within a day, and each of the others is one file.
				filesMax += 3*(runsMax-1) + max(0, day-2)
			}
			for _, count := range []struct {
				what     string
				got, max int
			}{
				{"files", len(c.shards[0]), filesMax},
				{"manifests of data", len(c.data), manifestsMax},
				{"manifests of side files", len(c.side), manifestsMax},
				{"requests to open", openRequests, len(c.data) + len(c.side) + 3},
				{"requests to commit", commitRequests, 2*manifestsMax + 16},
			} {
				if count.got > count.max {
					r.Fatalf("round %d: %d %s, and at most %d are allowed", n, count.got, count.what, count.max)
				}
			}
			for _, e := range c.filesOf(0, dataFile) {
				if !seen[e.File.Name] {
					seen[e.File.Name], bytesWritten = true, bytesWritten+e.File.Size
				}
			}
		}
		if each := bytesWritten / (days * rounds); each > smallBytes/4 {
			r.Errorf("with its merges, a round wrote %d bytes on average", each)
		}
		r.expect(r.latest, r.rows())
	})
}

// BenchmarkAMonthOfRounds compares the end of the thirtieth day with that of the first. A table
// has a partition for each day. Versions expire daily.
func BenchmarkAMonthOfRounds(b *testing.B) {
	for _, kind := range []string{"stream", "table"} {
		b.Run(kind, func(b *testing.B) {
			for b.Loop() {
				r := kinds[kind](b)
				first := r.measureDay(0)
				last := first
				for day := 1; day < 30; day++ {
					last = r.measureDay(day)
				}
				r.expect(r.latest, r.rows())
				b.Logf("day 1: %+v", first)
				b.Logf("day 30: %+v", last)
				b.ReportMetric(float64(last.files), "files")
				b.ReportMetric(float64(last.manifests), "manifests")
				b.ReportMetric(float64(last.open)/float64(first.open), "open-ratio")
				b.ReportMetric(float64(last.commit)/float64(first.commit), "commit-ratio")
			}
		})
	}
}

// figures are the greatest counts and the median times of a day's last rounds. One version would
// only show where it is in the cycle of merges.
type figures struct {
	files, manifests int
	open, commit     time.Duration
}

func (r *rig) measureDay(day int) (f figures) {
	const measured = 200
	timed := func(times *[]time.Duration, do func()) {
		start := time.Now()
		do()
		*times = append(*times, time.Since(start))
	}
	var opens, commits []time.Duration
	r.aroundCommit = func(commit func()) { timed(&commits, commit) }
	for range roundsPerDay - measured {
		r.smallRound(day)
	}
	runtime.GC()
	commits = nil
	for range measured {
		r.smallRound(day)
		timed(&opens, func() {
			c := r.open(r.cold(), r.latest)
			f.files, f.manifests = max(f.files, len(c.shards[0])), max(f.manifests, len(c.data)+len(c.side))
		})
	}
	slices.Sort(opens)
	slices.Sort(commits)
	f.open, f.commit = opens[len(opens)/2], commits[len(commits)/2]

	check(r, r.Unpublish(r.Context(), r.latest.Number()))
	_, err := r.sweep(r.family(r.latest))
	check(r, err)
	r.memory.asked = nil
	return f
}
