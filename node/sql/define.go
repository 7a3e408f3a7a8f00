package sql

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/auth"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/job"
	"github.com/tarnstore/tarn/node/placement"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

// Every shard logs its dataset's definition.
const definitionBytesMax = 2 << 20

func (x *execution) createDatabase(s *syntax.CreateDatabase) error {
	if err := catalog.CheckName(s.Name.Name); err != nil {
		return at(s.Name.Pos, err)
	} else if catalog.Fold(s.Name.Name) == catalog.SystemDatabase {
		return at(s.Name.Pos, errors.New("that name is kept for the database of a secure cluster's audit table"))
	}
	_, err := x.update(func(draft *catalog.State) error {
		if err := x.needOnCluster(); err != nil {
			return err
		}
		if existing, err := draft.Database(s.Name.Name); err != nil {
			draft.Databases[catalog.Fold(s.Name.Name)] = &catalog.Database{Name: s.Name.Name}
			x.own(draft, auth.DatabaseScope(s.Name.Name))
		} else if !s.IfNotExists {
			return at(s.Name.Pos, pb.Refuse(pb.Code_CODE_EXISTS, "database %q already exists", existing.Name))
		}
		return nil
	})
	return err
}

func (x *execution) dropDatabase(s *syntax.DropDatabase) error {
	_, err := x.update(func(draft *catalog.State) error {
		database, err := x.database(s.Name)
		if err != nil {
			return unlessAbsent(s.IfExists, err)
		}
		datasets := draft.DatasetsIn(database)
		if database.Name == catalog.DefaultDatabase {
			return errors.New("the default database cannot be dropped")
		} else if len(datasets) > 0 && !s.Cascade {
			return fmt.Errorf("database %q is not empty: it has %s %q; add CASCADE to drop its streams and tables too", database.Name, datasets[0].Kind(), datasets[0].Name)
		}
		for _, dataset := range datasets {
			if err := draft.DropDataset(dataset); err != nil {
				return err
			}
		}
		delete(draft.Databases, catalog.Fold(database.Name))
		draft.RevokeAllOn(auth.DatabaseScope(database.Name))
		return nil
	})
	return at(s.Name.Pos, err)
}

// create stores the definition that define gives, for a cluster of some number of nodes.
func (x *execution) create(name syntax.Name, ifNotExists bool, define func(nodes int) (catalog.Definition, error)) error {
	var id catalog.DatasetID
	state, err := x.update(func(draft *catalog.State) error {
		definition, err := define(len(draft.Nodes))
		if err != nil {
			return err
		} else if err := checkDefinition(&definition); err != nil {
			return err
		}
		database, err := x.database(syntax.Ident{Pos: name.Pos, Name: name.Database})
		if err != nil {
			return err
		}
		if existing, err := draft.Dataset(nameOf(name)); err == nil && ifNotExists && existing.Kind() == definition.Kind() {
			id = existing.ID
			return nil
		} else if err == nil {
			return at(name.Pos, pb.Refuse(pb.Code_CODE_EXISTS, "%s %q already exists", existing.Kind(), existing.FullName()))
		}
		id = catalog.DatasetID(draft.NewID())
		definition.ID, definition.Database = id, database.Name
		placement.New(draft, x.cluster).PutDataset(catalog.Dataset{Definition: definition})
		x.own(draft, catalog.Scope{Dataset: id})
		return nil
	})
	if err != nil {
		return err
	}
	return x.awaitSettings(state.Datasets[id])
}

func checkDefinition(d *catalog.Definition) error {
	if size := len(d.EncodeSettings(0)); size > definitionBytesMax {
		return pb.Refuse(pb.Code_CODE_TOO_LARGE, "the %s's definition takes %d bytes, and the limit is 2 MiB", d.Kind(), size)
	}
	return d.CheckRecordFormat()
}

// declare checks a new dataset's name and columns.
func declare(name syntax.Name, columns []syntax.Column) (catalog.Definition, []row.Field, error) {
	d := catalog.Definition{Name: name.Name, Revision: 1, Comments: map[string]string{}, Options: catalog.DefaultOptions()}
	err := catalog.CheckName(d.Name)
	if branch := name.Branch; err == nil && branch != "" && catalog.Fold(branch) != catalog.MainBranch {
		err = errors.New("a stream or table is created on its main branch; ALTER … CREATE BRANCH makes another")
	}
	if err != nil {
		return d, nil, at(name.Pos, err)
	}
	fields := make([]row.Field, len(columns))
	for i, column := range columns {
		fields[i] = row.Field{Name: column.Name, Type: column.Type}
		if _, err := row.NewSchema(fields[i : i+1]); err != nil {
			return d, nil, at(column.Pos, err)
		}
		if column.Comment != "" {
			d.Comments[column.Name] = column.Comment
		}
	}
	if d.Schema, err = row.NewSchema(fields); err != nil {
		return d, nil, err
	}
	for i, f := range d.Schema.Fields() {
		d.SetMetadata(f.ID, columns[i].Metadata)
	}
	return d, fields, nil
}

func setOptions(d *catalog.Definition, options []syntax.Option) error {
	sized := 0
	for _, option := range options {
		if err := d.Options.Set(option.Key, option.Value, d.Schema); err != nil {
			return at(option.Pos, err)
		}
		if key := catalog.Fold(option.Key); key == "partitions" || key == "throughput" {
			if sized != 0 && sized != d.Options.Partitions {
				return syntax.Errorf(option.Pos, "'partitions' and 'throughput' disagree; give only one")
			}
			sized = d.Options.Partitions
		}
	}
	return nil
}

// alter gives change a shallow copy of a definition.
func (x *execution) alter(name syntax.Name, kind string, ifExists bool, change func(*catalog.Definition) (changed bool, err error)) error {
	var id catalog.DatasetID
	state, err := x.update(func(draft *catalog.State) error {
		old, err := x.find(name, kind)
		if err != nil {
			return unlessAbsent(ifExists, err)
		}
		dataset := *old
		changed, err := change(&dataset.Definition)
		if id = dataset.ID; err != nil || !changed {
			return err
		}
		dataset.Revision++
		placement.New(draft, x.cluster).PutDataset(dataset)
		return cmp.Or(checkDefinition(&dataset.Definition), job.CheckAltered(draft, old))
	})
	if err != nil {
		return err
	}
	return x.awaitSettings(state.Datasets[id])
}

// awaitSettings returns once every shard serves under the dataset's definition, with
// its live voters caught up. The change is made already, so a delay is only a notice.
func (x *execution) awaitSettings(dataset *catalog.Dataset) error {
	if dataset == nil {
		return nil
	}
	behind := func(m *peerpb.MemberReport) bool {
		return m.Voter && !m.CaughtUp && x.cluster.Host.Alive(raft.NodeID(m.Node))
	}
	_, missing, err := x.survey(dataset.Shards, func(r *peerpb.ShardReport) bool {
		return r.Revision >= dataset.Revision && !slices.ContainsFunc(r.Members, behind)
	})
	if missing > 0 {
		x.notice(fmt.Sprintf("the change is made, but %d of the %s's %ss are not ready yet; see tarn status", missing, dataset.Kind(), dataset.ShardKind()))
	}
	return err
}

func (x *execution) drop(name syntax.Name, kind string, ifExists bool) error {
	_, err := x.update(func(draft *catalog.State) error {
		dataset, err := x.find(name, kind)
		if err == nil {
			err = at(name.Pos, draft.DropDataset(dataset))
		}
		return unlessAbsent(ifExists, err)
	})
	return err
}
