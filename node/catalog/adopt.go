package catalog

import (
	"fmt"
	"reflect"
	"slices"
	"sort"

	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/log/evolve"
	"github.com/tarnstore/tarn/log/row"
)

// adoption merges the fields of another branch, theirs, into a dataset's own.
type adoption struct {
	from                *Definition
	usedHere, usedThere map[int]bool
	forkNames           map[int]string // by ID, in the last schema that both had
	inherited           map[int]bool   // they have these from us, and did not add them as we did
	taken               map[int]bool
	notices             []string
}

// AdoptColumns makes a shallow copy of a definition hold the rows of another branch of its
// family. By ID it takes that one's added columns, with their options and comments, its renames
// and its widenings, and drops what that one has dropped since they forked. It keeps its own added columns, and
// leaves out those that it has dropped itself. After an error d is as it was. The caller raises
// the revision.
func (d *Definition) AdoptColumns(from *Definition) (changed bool, notices []string, err error) {
	a := &adoption{from: from, usedHere: d.History.Used(d.Schema), usedThere: from.History.Used(from.Schema), forkNames: forkNames(d, from), taken: map[int]bool{}}
	a.inherited = inherited(d, from)
	next, theirs := *d, from.Schema.Fields()
	fields, err := a.mergeFields(d.Schema.Fields(), theirs, "")
	if err == nil {
		_, err = evolve.New(theirs, fields)
	}
	if changed = !reflect.DeepEqual(fields, d.Schema.Fields()); err == nil && changed {
		_, err = next.SetColumns(fields) // its notices are about options that Adopt replaces
	}
	if err == nil && d.Table != nil {
		var table spec.Definition
		table, err = spec.Adopt(next.Schema, *next.Table, from.Schema, *from.Table, func(id int) bool { return a.taken[id] })
		next.Table = &table
	}
	if err != nil {
		return false, nil, fmt.Errorf("%s cannot take the columns of %s: %w", d.FullName(), from.FullName(), err)
	}
	for _, f := range theirs {
		if comment := from.Comments[f.Name]; a.taken[f.ID] && comment != "" {
			next.Comments[f.Name] = comment
		}
		if a.taken[f.ID] && changed {
			next.SetMetadata(f.ID, from.Metadata[f.ID])
		}
	}
	if changed {
		*d = next
	}
	return changed, a.notices, nil
}

func inherited(a, b *Definition) map[int]bool {
	ids, fork := map[int]bool{}, min(a.SchemaID, b.SchemaID)
	for _, d := range []*Definition{a, b} {
		if d.Branch != "" {
			fork = min(fork, d.ForkSchema)
		}
	}
	if schema, err := b.SchemaAt(fork); err == nil {
		evolve.Each(schema.Fields(), func(f *row.Field) { ids[f.ID] = true })
	}
	return ids
}

func forkNames(a, b *Definition) map[int]string {
	fieldsAt := func(d *Definition, id int) []row.Field {
		if schema, err := d.SchemaAt(uint32(id)); err == nil {
			return schema.Fields()
		}
		return nil // every name then counts as changed
	}
	shared := sort.Search(int(min(a.SchemaID, b.SchemaID)), func(id int) bool { return !reflect.DeepEqual(fieldsAt(a, id+1), fieldsAt(b, id+1)) })
	names := map[int]string{}
	evolve.Each(fieldsAt(b, shared), func(f *row.Field) { names[f.ID] = f.Name })
	return names
}

// mergeFields may change ours.
func (a *adoption) mergeFields(ours, theirs []row.Field, prefix string) ([]row.Field, error) {
	ours = slices.DeleteFunc(ours, func(f row.Field) bool {
		dropped := a.inherited[f.ID] && evolve.Position(theirs, f.ID) < 0
		if dropped {
			a.notices = append(a.notices, fmt.Sprintf("column %q is dropped, as in %s; only earlier versions still have its values", prefix+f.Name, a.from.FullName()))
		}
		return dropped
	})
	next := 0 // where a field that is taken goes
	for _, f := range theirs {
		switch at := evolve.Position(ours, f.ID); {
		case at >= 0:
			if next = at + 1; f.Name != a.forkNames[f.ID] {
				ours[at].Name = f.Name
			}
			if err := a.mergeType(&ours[at].Type, &f.Type, prefix+f.Name); err != nil {
				return nil, err
			}
		case a.usedHere[f.ID]:
			a.notices = append(a.notices, fmt.Sprintf("column %q of %s is left out, since it was dropped here", prefix+f.Name, a.from.FullName()))
		default:
			for next < len(ours) && !a.usedThere[ours[next].ID] {
				next++
			}
			ours, a.taken[f.ID] = slices.Insert(ours, next, f), true
			next++
		}
	}
	seen := map[string]bool{}
	for _, f := range ours {
		if seen[Fold(f.Name)] {
			return nil, fmt.Errorf("each has another column named %q; rename or drop one of them", prefix+f.Name)
		}
		seen[Fold(f.Name)] = true
	}
	return ours, nil
}

// mergeType leaves in ours the wider of the two.
func (a *adoption) mergeType(ours, theirs *row.Type, path string) (err error) {
	notNull := ours.NotNull && theirs.NotNull
	switch ours.NotNull = notNull; {
	case ours.Elem != nil && theirs.Elem != nil:
		return a.mergeType(ours.Elem, theirs.Elem, path)
	case ours.Kind == row.KindStruct && theirs.Kind == row.KindStruct:
		ours.Fields, err = a.mergeFields(ours.Fields, theirs.Fields, path+".")
	case holds(*ours, *theirs):
	case holds(*theirs, *ours):
		*ours = *theirs
		ours.NotNull = notNull
	default:
		err = fmt.Errorf("column %q is %s in one and %s in the other, and neither holds all values of both", path, ours, theirs)
	}
	return err
}

func holds(wide, narrow row.Type) bool {
	wide.NotNull = false
	_, err := evolve.New([]row.Field{{Type: narrow}}, []row.Field{{Type: wide}})
	return err == nil
}
