package sql

import (
	"cmp"
	"time"

	"github.com/tarnstore/tarn/archive"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/history"
	"github.com/tarnstore/tarn/node/sql/eval"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// archiveFully returns the number of a version with all that was written before the call.
func (x *execution) archiveFully(dataset *catalog.Dataset) (version int64, err error) {
	if err := x.patiently(func() error { return x.archiver.Archive(x.ctx, dataset) }); err != nil {
		return 0, err
	}
	state, err := x.cluster.Sync(x.ctx)
	if err != nil {
		return 0, err
	} else if head := state.Heads[dataset.ID]; head != nil && head.Published != nil {
		return head.Published.Number, nil
	}
	return 0, x.cluster.Redirect(dataset.Shards[0])
}

func (x *execution) archiveNow(s *syntax.Archive) error {
	if _, err := x.sync(); err != nil {
		return err
	}
	role := x.needs
	if x.rights.On(catalog.Scope{}) == catalog.Owner {
		role = catalog.Viewer // which is all that it has on the audit table
	}
	dataset, err := x.findAs(role, s.Name, s.Kind)
	if err != nil {
		return err
	}
	version, err := x.archiveFully(dataset)
	if err != nil {
		return err
	}
	return x.result([]row.Field{number("version")}, [][]any{{version}})
}

// hold pins a version for the rest of the statement. Without asOf it is one of all rows so far.
func (x *execution) hold(dataset *catalog.Dataset, asOf *syntax.AsOf) (held *history.Held, err error) {
	choose := func(vs *history.Versions) (*archive.Version, error) { return vs.Latest, nil }
	switch {
	case asOf == nil:
		_, err = x.archiveFully(dataset)
	case asOf.Time != nil:
		var t time.Time
		t, err = x.evaluateTime(asOf.Time)
		choose = func(vs *history.Versions) (*archive.Version, error) { return vs.At(x.ctx, t) }
	case asOf.Version > 0:
		choose = func(vs *history.Versions) (*archive.Version, error) { return vs.Number(x.ctx, asOf.Version) }
	default:
		choose = func(vs *history.Versions) (*archive.Version, error) { return vs.Tagged(asOf.Tag) }
	}
	if err == nil {
		err = x.patiently(func() (err error) {
			held, err = x.archiver.Library.Hold(x.ctx, dataset.ID, choose)
			return err
		})
	}
	if err == nil {
		x.held = append(x.held, held)
	} else if asOf != nil {
		err = at(asOf.Pos, err)
	}
	return held, err
}

func (x *execution) evaluateTime(e syntax.Expr) (t time.Time, err error) {
	field := instant("TIMESTAMP AS OF")
	field.Type.NotNull = true
	schema, err := row.NewResultSchema([]row.Field{field})
	if err != nil {
		return t, err
	}
	value, err := eval.Constant(e, instantType, x.now)
	if err != nil {
		return t, err
	}
	encoded, err := schema.Append(nil, []any{value})
	if err != nil {
		return t, err
	}
	r, _, err := schema.Next(encoded)
	if err != nil {
		return t, err
	}
	return r.Values()[0].(time.Time), nil
}

func rowsIn(dataset *catalog.Dataset, v *archive.Version) int64 { return v.Rows(dataset.Table != nil) }

func (x *execution) showVersions(s *syntax.ShowVersions) error {
	dataset, err := x.dataset(s.Name, anyKind)
	if err != nil {
		return err
	}
	var rows [][]any
	err = x.patiently(func() error {
		return x.archiver.Library.Steadily(x.ctx, dataset.ID, func(vs *history.Versions) error {
			all, err := vs.All(x.ctx)
			tags := map[int64][]string{}
			for _, tag := range vs.Tags {
				tags[tag.Version] = append(tags[tag.Version], tag.Name)
			}
			rows = nil
			for i := 0; i < len(all) && err == nil; i++ {
				v := all[i]
				rows = append(rows, []any{v.Number, v.Time, v.Rows, vs.Place.Location(), v.Kind, append([]string{}, tags[v.Number]...)})
			}
			return err
		})
	})
	if err != nil {
		return err
	}
	return x.result([]row.Field{number("version"), instant("time"), number("rows"), text("location"), text("kind"), texts("tags")}, rows)
}

func (x *execution) showTags(s *syntax.ShowTags) error {
	dataset, err := x.dataset(s.Name, anyKind)
	if err != nil {
		return err
	}
	var rows [][]any
	for _, tag := range x.cluster.Catalog().TagsOf(dataset.ID) {
		v, err := archive.ParseVersion(tag.Snapshot)
		if err != nil {
			return err
		}
		rows = append(rows, []any{tag.Name, v.Number(), v.Time(), rowsIn(dataset, v)})
	}
	return x.result([]row.Field{text("name"), number("version"), instant("time"), number("rows")}, rows)
}

func (x *execution) showBranches(s *syntax.ShowBranches) error {
	dataset, err := x.dataset(s.Name, anyKind)
	if err != nil {
		return err
	}
	var rows [][]any
	state := x.cluster.Catalog()
	for _, branch := range state.Family(dataset.Main()) {
		values := []any{cmp.Or(branch.Branch, catalog.MainBranch), nil, nil, nil}
		if v := x.archiver.Library.Latest(state, branch.ID); v.Number() > 0 {
			values[1], values[2], values[3] = v.Number(), v.Time(), rowsIn(branch, v)
		}
		rows = append(rows, values)
	}
	return x.result([]row.Field{text("name"), number("version"), instant("time"), number("rows")}, rows)
}
