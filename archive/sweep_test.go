package archive

import (
	"errors"
	"maps"
	"path"
	"slices"
	"testing"
	"time"
)

// family keeps the versions from one on, and some that are tagged.
func (r *rig) family(earliest *Version, tagged ...*Version) *Family {
	return &Family{LastID: r.ID, Members: map[uint64]Member{r.ID: {Earliest: earliest.Number(), Latest: r.latest.Number()}}, Roots: append(tagged, earliest)}
}

// sweep starts with no manifest but the latest version's in memory.
func (r *rig) sweep(f *Family) (*Swept, error) {
	return Sweep(r.Context(), f, r.open(r.cold(), r.latest), func() error { return nil })
}

func (r *rig) mustSweep(f *Family) {
	r.Helper()
	before := len(r.memory.names())
	swept, err := r.sweep(f)
	check(r, err)
	if gone := before - len(r.memory.names()); swept.Deleted != gone || len(swept.Damage) > 0 {
		r.Fatalf("%d files are gone, and the sweep reports %+v", gone, swept)
	}
}

// created returns the files that do adds to the store.
func (r *rig) created(do func()) []string {
	before := r.memory.names()
	do()
	return slices.DeleteFunc(r.memory.names(), func(name string) bool { return slices.Contains(before, name) })
}

// present returns those of some files that the store has.
func (r *rig) present(names []string) []string {
	return slices.DeleteFunc(r.memory.names(), func(name string) bool { return !slices.Contains(names, name) })
}

// past is enough rounds for files and manifests to be merged, of which some had a rival.
type past struct {
	versions []*Version // the last of each round
	rows     map[*Version][]record
	losers   []string
}

func (r *rig) makePast() *past {
	p := &past{rows: map[*Version][]record{}}
	for round := range 30 {
		r.write(r.some(10, 1, 50)...)
		if round%4 == 0 {
			p.losers = append(p.losers, r.created(func() { r.attempt() })...)
		}
		r.archive()
		r.tidy()
		p.versions, p.rows[r.latest] = append(p.versions, r.latest), r.rows()
	}
	return p
}

// expectOnly checks that the versions can be read, and that no other file with a stamp is left.
func (r *rig) expectOnly(p *past, versions ...*Version) {
	r.Helper()
	needed := map[string]bool{}
	for _, v := range versions {
		r.expect(v, p.rows[v])
		check(r, r.cold().names(r.Context(), v, needed))
	}
	for _, name := range r.memory.names() {
		if _, stamped := parseStamp(path.Base(name)); stamped && !needed[path.Base(name)] {
			r.Fatalf("%s is left, and no version needs it", name)
		}
	}
}

func TestASweepKeepsWhatVersionsNeedAndDeletesLosers(t *testing.T) {
	eachKind(t, func(r *rig) {
		p := r.makePast()
		tagged, pinned, kept := p.versions[3], p.versions[12], p.versions[22:]
		f := r.family(kept[0], tagged)
		f.Pinned = []*Version{pinned}
		r.mustSweep(f)
		same(r, "files of losers", r.present(p.losers), nil)
		for _, v := range append([]*Version{tagged, pinned}, kept...) {
			r.expect(v, p.rows[v])
			_, err := r.ReadDefinition(r.Context(), v)
			check(r, err)
		}

		f = r.family(r.latest, tagged)
		f.Pinned = []*Version{p.versions[17], pinned} // the first came too late
		r.mustSweep(f)
		r.expectOnly(p, tagged, pinned, r.latest)
		r.mustSweep(r.family(r.latest))
		r.expectOnly(p, r.latest)
	})
}

func TestASweepLeavesRoundsAloneUntilOneHasWon(t *testing.T) {
	eachKind(t, func(r *rig) {
		r.smallRound(0)
		first := r.latest
		r.write(r.some(10, 0, 50)...)
		var winner *Version
		var part *Part
		won, lost := r.created(func() { winner, part = r.attempt() }), r.created(func() { r.attempt() })
		for name, o := range r.memory.objects {
			r.memory.objects[name] = object{o.data, time.Now().Add(-2 * strayAge)} // age decides nothing
		}
		stale := r.family(first)
		r.mustSweep(stale)
		r.publish(winner, part)
		r.mustSweep(stale)
		r.mustSweep(&Family{}) // from before the dataset was created
		same(r, "files of the loser, before the catalog tells", r.present(lost), lost)

		r.mustSweep(r.family(first))
		same(r, "files of the winner", r.present(won), won)
		same(r, "files of the loser", r.present(lost), nil)
		r.expect(winner, r.rows())
	})
}

func TestASweepDeletesNothingAfterAnError(t *testing.T) {
	eachKind(t, func(r *rig) {
		p := r.makePast()
		f := r.family(p.versions[22], p.versions[3])
		f.Pinned = p.versions[12:13]
		// With a file of the latest version missing, the sweep also asks for that.
		missing, err := r.path(r.open(r.Dataset, r.latest).shards[0][0])
		check(r, err)
		delete(r.memory.objects, missing)
		sound := maps.Clone(r.memory.objects)
		refused := func(what string, err error, expected bool) {
			r.Helper()
			if !expected || len(r.memory.objects) != len(sound) {
				r.Fatalf("%s: the error is %v, and %d of %d files are left", what, err, len(r.memory.objects), len(sound))
			}
		}

		_, err = Sweep(r.Context(), f, r.open(r.Dataset, r.latest), func() error { return errAway })
		refused("not allowed", err, errors.Is(err, errAway))

		var swept *Swept
		asked := r.memory.during(func() { swept, err = r.sweep(f) })
		if err != nil || swept.Deleted == 0 || len(swept.Damage) != 1 {
			r.Fatalf("with a sound store, got %+v and error %v", swept, err)
		}
		r.memory.objects = maps.Clone(sound)
		opening := len(r.memory.during(func() { r.open(r.cold(), r.latest) }))
		// The count of requests varies: a manifest in two lists may be read twice at once.
		for r.memory.failAt = opening + 1; ; r.memory.failAt++ {
			requests := r.memory.during(func() { _, err = r.sweep(f) })
			if len(requests) < r.memory.failAt {
				break
			}
			refused("a failed request for "+requests[r.memory.failAt-1], err, errors.Is(err, errAway))
		}
		r.memory.objects = maps.Clone(sound)
		r.memory.failAt = 0

		for name, o := range sound {
			if slices.Contains(asked[opening:], path.Base(name)) {
				r.memory.objects[name] = object{o.data[:len(o.data)/2], o.modified}
				_, err = r.sweep(f)
				refused("half of "+name, err, IsDamage(err))
				r.memory.objects[name] = o
			}
		}
		list := r.root() + manifestDir + f.Roots[0].snapshot.BaseManifestList
		delete(r.memory.objects, list)
		delete(sound, list)
		_, err = r.sweep(f)
		refused("a root without its list", err, IsDamage(err))
	})
}
