package catalog

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/log/evolve"
	"github.com/tarnstore/tarn/log/row"
)

// family is a table (k, g, a, b) on main, and its branches.
type family struct {
	*testing.T
	*State
	main *Dataset
}

func newFamily(t *testing.T, options ...spec.Option) *family {
	var fields []row.Field
	for _, name := range []string{"k", "g", "a", "b"} {
		fields = append(fields, row.Field{Name: name, Type: row.Type{Kind: row.KindInt}})
	}
	f := &family{t, new(State).Draft(), &Dataset{Definition: Definition{ID: 1, Database: DefaultDatabase, Name: "t", Table: new(spec.Definition)}}}
	var err error
	f.main.Schema, *f.main.Table, _, err = spec.Define(fields, []string{"k"}, nil, options, 1)
	f.check(err)
	f.Datasets[1], f.LastID = f.main, 1
	return f
}

func (f *family) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *family) branch() *Dataset {
	d := *f.Datasets[1]
	d.ID, d.Branch, d.BranchOf, d.ForkSchema = DatasetID(f.NewID()), "dev", 1, d.SchemaID
	f.Datasets[d.ID] = &d
	return &d
}

func (f *family) add(d *Dataset, name string, kind row.Kind) int {
	f.Helper()
	field := f.NewNumberer(&d.Definition).Number(TopLevel, row.Field{Name: name, Type: row.Type{Kind: kind}})
	_, err := d.SetColumns(append(d.Schema.Fields(), field))
	f.check(err)
	return field.ID
}

// edit drops the column if change is nil.
func (f *family) edit(d *Dataset, name string, change func(*row.Field)) {
	f.Helper()
	fields := d.Schema.Fields()
	if i, _ := d.Schema.Index(name); change == nil {
		fields = slices.Delete(fields, i, i+1)
	} else {
		change(&fields[i])
	}
	_, err := d.SetColumns(fields)
	f.check(err)
}

func (f *family) set(d *Dataset, name, value string) {
	f.Helper()
	added, err := d.Added()
	f.check(err)
	table, _, _, err := spec.AlterAdded(d.Schema, *d.Table, []spec.Option{{Name: name, Value: value}}, nil, added)
	f.check(err)
	d.Table = &table
}

func (f *family) expectRefusal(from *Dataset, want string) {
	f.Helper()
	before := string(f.main.EncodeSettings(0))
	if _, _, err := f.main.AdoptColumns(&from.Definition); err == nil || !strings.Contains(err.Error(), want) || string(f.main.EncodeSettings(0)) != before {
		f.Fatalf("want %q and no change, got %v", want, err)
	}
}

func TestAnIDMeansOneThingInAFamily(t *testing.T) {
	f := newFamily(t)
	dev := f.branch()
	got := []int{f.add(dev, "x", row.KindInt), f.add(f.main, "y", row.KindInt), f.add(f.main, "X", row.KindInt), f.add(dev, "y", row.KindString)}
	f.edit(f.main, "x", nil)
	got = append(got, f.add(f.main, "x", row.KindInt), f.add(dev, "z", row.KindInt))
	if err := f.DropDataset(dev); err != nil {
		t.Fatal(err)
	}
	got = append(got, f.add(f.Datasets[1], "z", row.KindInt))
	if want := []int{4, 5, 4, 6, 7, 8, 9}; !slices.Equal(got, want) {
		t.Fatalf("the IDs are %v, want %v", got, want)
	}
}

func TestAdoptingTakesABranchsChangesAndKeepsOurOwn(t *testing.T) {
	f := newFamily(t, spec.Option{Name: "merge-engine", Value: "aggregation"}, spec.Option{Name: "fields.a.aggregate-function", Value: "sum"})
	f.add(f.main, "old", row.KindInt)
	dev := f.branch()
	f.add(f.main, "ours", row.KindInt)
	f.edit(f.main, "b", nil)
	f.edit(f.main, "k", func(f *row.Field) { f.Name = "id" })
	f.edit(f.main, "g", func(f *row.Field) { f.Type.Kind = row.KindBigInt })
	f.edit(dev, "a", func(f *row.Field) { f.Name, f.Type.Kind = "total", row.KindDouble })
	f.edit(dev, "old", nil)
	f.add(dev, "theirs", row.KindInt)
	f.set(dev, "fields.theirs.aggregate-function", "max")
	dev.Comments["theirs"] = "new"

	changed, notices, err := f.main.AdoptColumns(&dev.Definition)
	f.check(err)
	got := fmt.Sprint(changed, notices, row.Type{Kind: row.KindStruct, Fields: f.main.Schema.Fields()}, f.main.Comments, f.main.Table.PrimaryKey,
		f.main.Table.Options["fields.total.aggregate-function"], " ", f.main.Table.Options["fields.theirs.aggregate-function"])
	const want = `true [column "old" is dropped, as in t@dev; only earlier versions still have its values column "b" of t@dev is left out, since it was dropped here] STRUCT<id: INT NOT NULL, g: BIGINT, total: DOUBLE, ours: INT, theirs: INT> map[theirs:new] [id]sum max`
	if got != want {
		t.Fatalf("got  %s\nwant %s", got, want)
	}
	_, err = evolve.New(dev.Schema.Fields(), f.main.Schema.Fields())
	f.check(err)
	if changed, _, err := f.main.AdoptColumns(&dev.Definition); changed || err != nil {
		t.Fatalf("a second time it gave %t, %v", changed, err)
	}
}

func TestAdoptingKeepsOurColumnThatABranchAddedTooAndDropped(t *testing.T) {
	f := newFamily(t)
	dev := f.branch()
	f.add(f.main, "c", row.KindInt)
	f.add(dev, "c", row.KindInt)
	f.edit(dev, "c", nil)
	if changed, notices, err := f.main.AdoptColumns(&dev.Definition); changed || err != nil {
		t.Fatalf("it gave %t, %q, %v", changed, notices, err)
	}
}

func TestAdoptingRefusesWhatCannotBeOneTable(t *testing.T) {
	f := newFamily(t, spec.Option{Name: "merge-engine", Value: "aggregation"})
	clash, wide, other := f.branch(), f.branch(), f.branch()
	f.add(f.main, "x", row.KindInt)
	f.add(clash, "x", row.KindString)
	f.expectRefusal(clash, `another column named "x"`)

	f.edit(f.main, "a", func(f *row.Field) { f.Type.Kind = row.KindBigInt })
	f.edit(wide, "a", func(f *row.Field) { f.Type.Kind = row.KindDouble })
	f.expectRefusal(wide, "neither holds all values")

	f.add(other, "x", row.KindInt)
	f.set(other, "fields.x.aggregate-function", "sum")
	f.expectRefusal(other, "merged in one way")
}

func TestAdoptingTakesSequenceGroupsOnlyInTheirOrder(t *testing.T) {
	f := newFamily(t, spec.Option{Name: "merge-engine", Value: "partial-update"}, spec.Option{Name: "fields.g.sequence-group", Value: "a"})
	first, second := f.branch(), f.branch()
	for name, d := range map[string]*Dataset{"p": first, "q": second} {
		for _, column := range []string{"version", "member", "joiner"} {
			f.add(d, name+column, row.KindInt)
		}
		f.set(d, "fields."+name+"version.sequence-group", name+"member")
	}
	f.set(first, "fields.g.sequence-group", "a,pjoiner")
	_, _, err := f.main.AdoptColumns(&first.Definition)
	if o := f.main.Table.Options; err != nil || o["fields.g.sequence-group"] != "a,pjoiner" || o["fields.pversion.sequence-group"] != "pmember" {
		t.Fatal(err, o)
	}
	f.expectRefusal(second, "cannot take the columns")
}

func TestAWideDatasetTakesHundredsOfChanges(t *testing.T) {
	fields := make([]row.Field, row.ColumnsMax)
	for i := range fields {
		fields[i] = row.Field{Name: fmt.Sprint("a_column_", i), Type: row.Type{Kind: row.KindInt}}
	}
	first, err := row.NewSchema(fields)
	f := &family{T: t}
	f.check(err)
	d := &Definition{Schema: first}
	before := len(d.EncodeSettings(0))
	const changes = 50
	for i := range changes {
		next := slices.Delete(d.Schema.Fields(), 1000, 1001)
		_, err := d.SetColumns(slices.Insert(next, 0, row.Field{ID: row.ColumnsMax + i, Name: fmt.Sprint("new_", i), Type: row.Type{Kind: row.KindInt}}))
		f.check(err)
	}
	if each := (len(d.EncodeSettings(0)) - before) / changes; each > 400 {
		t.Errorf("a drop and an add take %d bytes", each)
	}
	loaded, err := ReadSettings(d.EncodeSettings(0)).Definition()
	f.check(err)
	got, err := loaded.SchemaAt(0)
	if f.check(err); fmt.Sprint(got.Fields()) != fmt.Sprint(first.Fields()) {
		t.Error("the first schema came back changed")
	}
}
