package sql

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sort"

	"github.com/tarnstore/tarn/log/evolve"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/log/suggest"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/job"
	"github.com/tarnstore/tarn/node/placement"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/rpc/pb"
)

// alterColumns makes all of a statement's changes as one new schema, or none.
func (x *execution) alterColumns(s *syntax.AlterColumns) error {
	var id catalog.DatasetID
	var notices []string
	state, err := x.update(func(draft *catalog.State) error {
		old, err := x.findAs(catalog.Viewer, s.Name, anyKind)
		if role := x.needs; err == nil {
			if old.Options.AddColumns && !slices.ContainsFunc(s.Changes, beyondEvolution) {
				role = catalog.Editor // whose writes may add columns
			}
			old, err = x.findAs(role, s.Name, s.Kind)
		}
		if err != nil {
			return unlessAbsent(s.IfExists, err)
		}
		dataset := *old
		id = old.ID
		if notices, err = changeColumns(draft, &dataset.Definition, s.Changes); err != nil {
			return atCulprit(draft, old.Definition, s.Changes, err)
		} else if dataset.SchemaID == old.SchemaID {
			return nil
		}
		dataset.Revision++
		placement.New(draft, x.cluster).PutDataset(dataset)
		for _, j := range x.rights.View().JobsUsing(id) {
			notices = append(notices, fmt.Sprintf("job %s keeps the columns that it was created with until CREATE OR REPLACE JOB", j.Name))
		}
		return cmp.Or(checkDefinition(&dataset.Definition), job.CheckAltered(draft, old))
	})
	if err != nil {
		return err
	}
	x.notice(notices...)
	return x.awaitSettings(state.Datasets[id])
}

func beyondEvolution(c syntax.ColumnChange) bool {
	return c.Action != syntax.AddColumn || c.First || c.After != nil || c.Comment != "" || c.Metadata != ""
}

// atCulprit points an error without a place at a change that brings it about.
func atCulprit(state *catalog.State, d catalog.Definition, changes []syntax.ColumnChange, err error) error {
	if errors.As(err, new(placed)) {
		return err
	}
	culprit := sort.Search(len(changes)-1, func(i int) bool {
		_, earlier := changeColumns(state, new(d), changes[:i+1])
		return earlier != nil && earlier.Error() == err.Error()
	})
	return at(changes[culprit].Pos, err)
}

// columnEditor applies changes to a copy of a dataset's fields.
type columnEditor struct {
	record   row.Type
	comments map[int]string // by ID
	metadata map[int]string // of new columns
	ids      *catalog.Numberer
}

func changeColumns(state *catalog.State, d *catalog.Definition, changes []syntax.ColumnChange) (notices []string, err error) {
	e := &columnEditor{record: row.Type{Kind: row.KindStruct, Fields: d.Schema.Fields()}, comments: map[int]string{}, metadata: map[int]string{}, ids: state.NewNumberer(d)}
	for _, f := range e.record.Fields {
		e.comments[f.ID] = d.Comments[f.Name]
	}
	for i := range changes {
		if err := e.apply(&changes[i]); err != nil {
			return nil, err
		}
	}
	comments := map[string]string{}
	for _, f := range e.record.Fields {
		if comment := e.comments[f.ID]; comment != "" {
			comments[f.Name] = comment
		}
	}
	if reflect.DeepEqual(e.record.Fields, d.Schema.Fields()) && maps.Equal(comments, d.Comments) {
		return nil, nil
	}
	if notices, err = d.SetColumns(e.record.Fields); err != nil {
		return nil, err
	}
	d.Comments = comments
	for _, f := range e.record.Fields {
		d.SetMetadata(f.ID, e.metadata[f.ID])
	}
	return notices, nil
}

func (e *columnEditor) apply(c *syntax.ColumnChange) error {
	last := c.Path[len(c.Path)-1]
	parent, parentID, err := e.resolve(c.Path[:len(c.Path)-1])
	var t *row.Type
	var i int
	if err == nil && c.Action == syntax.AddColumn && parent.Kind == row.KindStruct {
		return e.add(parent, parentID, c)
	} else if err == nil {
		t, i, err = part(parent, last)
	}
	switch {
	case err != nil:
		return unlessAbsent(c.IfExists, err)
	case c.Action == syntax.RetypeColumn:
		err = retype(t, c.Type)
	case c.Action == syntax.AllowNull || c.Action == syntax.ForbidNull:
		t.NotNull = c.Action == syntax.ForbidNull
	case i < 0:
		err = fmt.Errorf("the %s of the %s is not a field, so only its type can change", last.Name, parent.Kind)
	case c.Action == syntax.CommentColumn:
		err = e.comment(parent.Fields[i].ID, c)
	case c.Action == syntax.RenameColumn:
		if other := fieldNamed(parent.Fields, c.NewName.Name); other >= 0 && other != i {
			return at(c.NewName.Pos, exists(parent.Fields[other]))
		}
		parent.Fields[i].Name = c.NewName.Name
	case len(parent.Fields) == 1:
		err = fmt.Errorf("column %q cannot be dropped: it is the only one left", parent.Fields[i].Name)
	default:
		parent.Fields = slices.Delete(parent.Fields, i, i+1)
	}
	return at(c.Pos, err)
}

// resolve returns the type at a path, and the ID of the last field on the way.
func (e *columnEditor) resolve(path []syntax.Ident) (t *row.Type, id int, err error) {
	t, id = &e.record, catalog.TopLevel
	for _, name := range path {
		inner, i, err := part(t, name)
		if err != nil {
			return nil, 0, err
		} else if i >= 0 {
			id = t.Fields[i].ID
		}
		t = inner
	}
	return t, id, nil
}

// part finds a STRUCT's field and its position, or with -1 an ARRAY's element or a MAP's value.
func part(t *row.Type, name syntax.Ident) (_ *row.Type, i int, err error) {
	word := map[row.Kind]string{row.KindArray: "element", row.KindMap: "value"}[t.Kind]
	switch i = fieldNamed(t.Fields, name.Name); {
	case i >= 0:
		return &t.Fields[i].Type, i, nil
	case t.Kind == row.KindStruct:
		names := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			names[i] = f.Name
		}
		err = pb.Refuse(pb.Code_CODE_NOT_FOUND, "there is no column %.100q%s", name.Name, suggest.Hint(name.Name, names))
	case word == "":
		err = fmt.Errorf("%s has no fields, so it has no %.100q", t.Kind, name.Name)
	case catalog.Fold(name.Name) != word:
		err = fmt.Errorf("a path goes into this %s by the word %s, and nothing else in it can change", t.Kind, word)
	}
	return t.Elem, -1, at(name.Pos, err)
}

func fieldNamed(fields []row.Field, name string) int {
	name = catalog.Fold(name)
	return slices.IndexFunc(fields, func(f row.Field) bool { return catalog.Fold(f.Name) == name })
}

func exists(f row.Field) error {
	return pb.Refuse(pb.Code_CODE_EXISTS, "column %q already exists", f.Name)
}

func (e *columnEditor) add(parent *row.Type, parentID int, c *syntax.ColumnChange) error {
	name, position := c.Path[len(c.Path)-1].Name, len(parent.Fields)
	if i := fieldNamed(parent.Fields, name); i >= 0 && c.IfNotExists {
		return nil
	} else if i >= 0 {
		return at(c.Pos, exists(parent.Fields[i]))
	} else if position == row.ColumnsMax {
		return fmt.Errorf("there are %d columns already, which is the limit", position)
	}
	if c.First {
		position = 0
	} else if c.After != nil {
		_, i, err := part(parent, *c.After)
		if position = i + 1; err != nil {
			return err
		}
	}
	// This checks the type, and copies it, since the statement may be tried again.
	alone, err := row.NewResultSchema([]row.Field{{Name: name, Type: c.Type}})
	if err != nil {
		return err
	}
	f := e.ids.Number(parentID, alone.Fields()[0])
	parent.Fields = slices.Insert(parent.Fields, position, f)
	if e.metadata[f.ID] = c.Metadata; len(c.Path) > 1 && c.Metadata != "" {
		return errors.New("only a whole column can have a METADATA FROM")
	}
	return e.comment(f.ID, c)
}

func (e *columnEditor) comment(id int, c *syntax.ColumnChange) error {
	if len(c.Path) > 1 && c.Comment != "" {
		return errors.New("only a whole column can have a comment")
	}
	e.comments[id] = c.Comment
	return nil
}

// retype keeps NOT NULL, and the IDs and names of the fields inside.
func retype(t *row.Type, written row.Type) error {
	alone, err := row.NewResultSchema([]row.Field{{Name: "new type", Type: written}})
	if err != nil {
		return err
	}
	next := alone.Fields()[0].Type
	next.NotNull = next.NotNull || t.NotNull
	err = keepFields(evolve.Inner(t), evolve.Inner(&next))
	*t = next
	return err
}

func keepFields(old, next *row.Type) error {
	if old.Kind != row.KindStruct || next.Kind != row.KindStruct {
		return nil
	} else if !slices.EqualFunc(old.Fields, next.Fields, func(a, b row.Field) bool { return catalog.Fold(a.Name) == catalog.Fold(b.Name) }) {
		return errors.New("the new type must have the same fields, in the same order; add, rename or drop one by its path, as in ADD COLUMN c.field INT")
	}
	for i := range next.Fields {
		f := &next.Fields[i]
		f.ID, f.Name = old.Fields[i].ID, old.Fields[i].Name
		if err := keepFields(evolve.Inner(&old.Fields[i].Type), evolve.Inner(&f.Type)); err != nil {
			return err
		}
	}
	return nil
}
