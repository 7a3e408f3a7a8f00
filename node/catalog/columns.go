package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/log/evolve"
	"github.com/tarnstore/tarn/log/row"
)

// SetColumns makes some fields, which have their IDs, the next schema in a shallow copy of a
// definition. Keys, options, comments and the watermark follow a renamed column. It refuses what
// would lose values or move rows, and then leaves d as it was. The caller raises the revision.
func (d *Definition) SetColumns(fields []row.Field) (notices []string, err error) {
	highestID := d.Schema.HighestID()
	evolve.Each(fields, func(f *row.Field) { highestID = max(highestID, f.ID) })
	schema, err := row.NewSchemaWithIDs(fields, highestID)
	if err != nil {
		return nil, err
	}
	next, old, fields := *d, d.Schema.Fields(), schema.Fields()
	successor := func(name string) *row.Field {
		i, _ := d.Schema.Index(name)
		if at := evolve.Position(fields, old[i].ID); at >= 0 {
			return &fields[at]
		}
		return nil
	}
	if _, err := evolve.New(old, fields); err != nil {
		return nil, err
	} else if d.Table != nil {
		next.Table = new(spec.Definition)
		if *next.Table, notices, err = spec.Evolve(d.Schema, schema, *d.Table); err != nil {
			return nil, err
		}
	}
	next.Options.Key = slices.Clone(d.Options.Key)
	for n, name := range d.Options.Key {
		i, _ := d.Schema.Index(name)
		if err := checkKeyColumn(&old[i], successor(name)); err != nil {
			return nil, err
		}
		next.Options.Key[n] = successor(name).Name
	}
	if w := d.Watermark; w != nil && successor(w.Column) == nil {
		return nil, fmt.Errorf("column %q cannot be dropped: the stream's watermark uses it", w.Column)
	} else if w != nil {
		next.Watermark = &Watermark{Column: successor(w.Column).Name, Delay: w.Delay}
	}
	next.Comments = map[string]string{}
	for name, comment := range d.Comments {
		if f := successor(name); f != nil {
			next.Comments[f.Name] = comment
		}
	}
	next.Metadata = maps.Clone(d.Metadata)
	maps.DeleteFunc(next.Metadata, func(id int, _ string) bool { return evolve.Position(fields, id) < 0 })
	next.NextSchema(schema)
	*d = next
	return notices, nil
}

// SetMetadata notes a column's METADATA FROM, if it has one, in a definition whose map is not shared.
func (d *Definition) SetMetadata(id int, path string) {
	if path == "" {
		return
	} else if d.Metadata == nil {
		d.Metadata = map[int]string{}
	}
	d.Metadata[id] = path
}

func checkKeyColumn(old, next *row.Field) error {
	switch {
	case next == nil:
		return fmt.Errorf("column %q cannot be dropped: it is in the stream's key", old.Name)
	case !evolve.SameKey(&old.Type, &next.Type):
		return fmt.Errorf("column %q is in the stream's key, and as %.200s its values would go to other partitions and lose their order", old.Name, next.Type)
	case strings.Contains(next.Name, ",") || next.Name != strings.Trim(strings.TrimSpace(next.Name), "`"):
		return fmt.Errorf("column %q is in the stream's key, so its name cannot have a comma, nor a space or backtick at either end", old.Name)
	}
	return nil
}

// Added tells the IDs of the columns that the dataset was not created with.
func (d *Definition) Added() (func(id int) bool, error) {
	first, err := d.SchemaAt(0)
	return func(id int) bool { return id > first.HighestID() }, err
}

// Numberer gives IDs to a dataset's new fields. Branches share archived files, and are promoted
// into one another by ID, so no ID may ever mean two things in a family.
type Numberer struct {
	highestID int
	used      map[int]bool          // by this dataset, ever
	others    map[spot][]*row.Field // the fields of the other branches
}

// spot is a folded name within the field that has some ID.
type spot struct {
	parent int
	name   string
}

// TopLevel stands for the parent of a column.
const TopLevel = -1

// NewNumberer is good for one change of a dataset's schema.
func (s *State) NewNumberer(d *Definition) *Numberer {
	n := &Numberer{used: d.History.Used(d.Schema), others: map[spot][]*row.Field{}}
	var note func(parent int, fields []row.Field)
	note = func(parent int, fields []row.Field) {
		for i := range fields {
			f, at := &fields[i], spot{parent, Fold(fields[i].Name)}
			n.others[at] = append(n.others[at], f)
			note(f.ID, evolve.Inner(&f.Type).Fields)
		}
	}
	for _, member := range s.Family(d.Main()) {
		n.highestID = max(n.highestID, member.Schema.HighestID(), member.HighestDroppedID)
		if member.ID != d.ID {
			note(TopLevel, member.Schema.Fields())
		}
	}
	return n
}

// Number gives IDs to a new field and those inside it. If another branch has the same field, it
// gives that one's, so that a column added to both is one column when they meet.
func (n *Numberer) Number(parent int, f row.Field) row.Field {
	var ids []int
	for _, other := range n.others[spot{parent, Fold(f.Name)}] {
		if len(ids) == 0 && other.Type.String() == f.Type.String() {
			evolve.Each([]row.Field{*other}, func(f *row.Field) { ids = append(ids, f.ID) })
			if slices.ContainsFunc(ids, func(id int) bool { return n.used[id] }) {
				ids = nil
			}
		}
	}
	numbered := []row.Field{f}
	evolve.Each(numbered, func(f *row.Field) {
		if len(ids) == 0 {
			n.highestID++
			ids = []int{n.highestID}
		}
		f.ID, ids = ids[0], ids[1:]
		n.used[f.ID] = true
	})
	return numbered[0]
}
