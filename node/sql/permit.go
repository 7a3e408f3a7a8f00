package sql

import (
	"errors"
	"slices"

	"github.com/tarnstore/tarn/node/audit"
	"github.com/tarnstore/tarn/node/auth"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/rpc/pb"
)

func (x *execution) adopt(state *catalog.State) (err error) {
	x.state = state
	x.rights, err = auth.RightsIn(x.ctx, state)
	return err
}

// sync returns what the caller may see of a current catalog.
func (x *execution) sync() (*catalog.State, error) {
	state, err := x.cluster.Sync(x.ctx)
	if err == nil {
		err = x.adopt(state)
	}
	if err != nil {
		return nil, err
	}
	return x.rights.View(), nil
}

// update edits the catalog, with the caller's rights as they are in the draft. The statement's first change takes its audit event along.
func (x *execution) update(edit func(draft *catalog.State) error) (*catalog.State, error) {
	audited := false
	state, err := x.cluster.Update(x.ctx, func(draft *catalog.State) error {
		audited = false
		if err := x.adopt(draft); err != nil {
			return err
		} else if x.rights.User == nil || x.audited {
			return x.hideJobs(edit(draft))
		}
		before, name := draft.Draft(), x.rights.Name()
		if err := edit(draft); err != nil || catalog.EncodeChange(0, before, draft) == nil {
			x.rights, _ = auth.RightsIn(x.ctx, before)
			return x.hideJobs(err)
		}
		audited = true
		return audit.Record(draft, name, auth.CallerOf(x.ctx).Address, hideCredentials(x.text()))
	})
	x.audited = x.audited || audited && err == nil
	return state, err
}

// audit is for a statement that has had an effect, perhaps without an update.
func (x *execution) audit() {
	if x.audited {
		return
	}
	if err := x.log.Add(x.ctx, hideCredentials(x.text())); err != nil {
		x.notice("the change is made, but the audit table lacks it: " + err.Error())
	}
}

func (x *execution) hideJobs(err error) error {
	needed, ok := errors.AsType[*catalog.NeededError](err)
	if !ok || !slices.ContainsFunc(needed.Jobs, func(j *catalog.Job) bool { return !x.rights.Sees(j) }) {
		return err
	}
	return pb.Refuse(pb.Code_CODE_INVALID, "%s %s is needed as it is by a job of another user; an owner of the cluster can see and drop that",
		needed.Dataset.Kind(), needed.Dataset.FullName())
}

const anyKind = ""

// find looks up the dataset that the statement is about, which must be a "stream", a "table", or of anyKind.
// It follows sync, or is inside update.
func (x *execution) find(name syntax.Name, kind string) (*catalog.Dataset, error) {
	return x.findAs(x.needs, name, kind)
}

func (x *execution) findAs(role catalog.Role, name syntax.Name, kind string) (*catalog.Dataset, error) {
	dataset, err := x.rights.View().Dataset(nameOf(name))
	if err == nil {
		err = x.rights.NeedOn(role, dataset)
	}
	if err == nil && kind != anyKind && dataset.Kind() != kind {
		err = pb.Refuse(pb.Code_CODE_INVALID, "%s is a %s, and this statement is for a %s", dataset.FullName(), dataset.Kind(), kind)
	}
	return dataset, at(name.Pos, err)
}

// dataset is find in a current catalog.
func (x *execution) dataset(name syntax.Name, kind string) (*catalog.Dataset, error) {
	if _, err := x.sync(); err != nil {
		return nil, err
	}
	return x.find(name, kind)
}

// source is dataset for one whose rows are to be read, for as long as the caller may.
func (x *execution) source(name syntax.Name, kind string) (*catalog.Dataset, error) {
	if _, err := x.sync(); err != nil {
		return nil, err
	}
	dataset, err := x.findAs(catalog.Viewer, name, kind)
	if err != nil {
		return nil, err
	}
	x.reading = append(x.reading, dataset.ID)
	if dataset.Database == catalog.SystemDatabase {
		if err := x.patiently(func() error { return x.log.Flush(x.ctx, x.state) }); err != nil {
			return nil, fromClient(err, false)
		}
	}
	return dataset, nil
}

// stillHas ends a long statement once its caller has lost a role on its sources.
func (x *execution) stillHas(role catalog.Role) error {
	if len(x.reading) == 0 {
		return nil
	}
	state := x.cluster.Catalog()
	rights, err := auth.RightsIn(x.ctx, state)
	for _, id := range x.reading {
		if d := state.Datasets[id]; err == nil && d != nil {
			err = rights.NeedOn(role, d)
		}
	}
	if refusal := pb.ErrorOf(err); refusal != nil {
		refusal.NoEffect = !x.changes
	}
	return err
}

// database is find for a database.
func (x *execution) database(name syntax.Ident) (*catalog.Database, error) {
	database, err := x.rights.View().Database(name.Name)
	if err == nil && database.Name == catalog.SystemDatabase {
		err = pb.Refuse(pb.Code_CODE_FORBIDDEN, "permission denied: only Tarn changes the database %s", database.Name)
	} else if err == nil {
		err = x.rights.Need(x.needs, auth.DatabaseScope(database.Name))
	}
	return database, at(name.Pos, err)
}

func (x *execution) needOnCluster() error { return x.rights.Need(x.needs, catalog.Scope{}) }

// own makes the caller the owner of what it has just put in a draft.
func (x *execution) own(draft *catalog.State, scope catalog.Scope) {
	if user := x.rights.User; user != nil {
		draft.SetRoles(catalog.Grant{Holder: user.ID, Scope: scope}, catalog.Owner.Bit())
	}
}
