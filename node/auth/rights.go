package auth

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/rpc/pb"
)

// Rights are what one caller may do under one catalog.
type Rights struct {
	state *catalog.State
	// User is nil for a caller who may do everything.
	User *catalog.User
}

// RightsIn returns those of a context's caller. It fails once that caller's token is gone.
func RightsIn(ctx context.Context, state *catalog.State) (Rights, error) {
	return CallerOf(ctx).rights(state)
}

func (c Caller) rights(state *catalog.State) (Rights, error) {
	if c.User == 0 {
		return Rights{state: state}, nil
	}
	user := state.Users[c.User]
	if user == nil || !slices.ContainsFunc(user.Tokens, func(t catalog.Token) bool { return t.ID == c.Token }) {
		return Rights{state, new(catalog.User)}, errBadToken()
	}
	return Rights{state, user}, nil
}

// RightsOf returns a user's, whether or not it has a token.
func RightsOf(state *catalog.State, user *catalog.User) Rights { return Rights{state, user} }

// Name is the user's, or empty.
func (r Rights) Name() string {
	if r.User == nil {
		return ""
	}
	return r.User.Name
}

func (r Rights) granted(scope catalog.Scope) catalog.Role {
	if r.User == nil {
		return catalog.Owner
	}
	role := r.state.Grants[catalog.Grant{Holder: r.User.ID, Scope: scope}].Highest()
	for _, group := range r.User.Groups {
		role = max(role, r.state.Grants[catalog.Grant{Holder: group, Scope: scope}].Highest())
	}
	return role
}

// On gives the role on a scope, whether granted there or around it. The system's database takes
// nothing from the cluster's viewers and editors, since its statements name what they have no part in.
func (r Rights) On(scope catalog.Scope) catalog.Role {
	switch dataset := r.state.Datasets[scope.Dataset]; {
	case scope == catalog.Scope{}:
		return r.granted(scope)
	case dataset != nil:
		return max(r.granted(scope), r.On(DatabaseScope(dataset.Database)))
	case scope.Database == catalog.SystemDatabase && r.On(catalog.Scope{}) < catalog.Owner:
		return r.granted(scope)
	}
	return max(r.granted(scope), r.On(catalog.Scope{}))
}

// DatabaseScope takes a name in any case.
func DatabaseScope(name string) catalog.Scope { return catalog.Scope{Database: catalog.Fold(name)} }

// OnDataset gives the role on a dataset's rows and definition. An editor owns its branches but for main,
// and no user more than views the system's.
func (r Rights) OnDataset(d *catalog.Dataset) catalog.Role {
	switch role := r.On(catalog.Scope{Dataset: d.Main()}); {
	case r.User != nil && d.Database == catalog.SystemDatabase:
		return min(role, catalog.Viewer)
	case role == catalog.Editor && d.Branch != "":
		return catalog.Owner
	default:
		return role
	}
}

// Describe names a scope as GRANT does.
func Describe(state *catalog.State, scope catalog.Scope) (kind, name string) {
	if d := state.Datasets[scope.Dataset]; d != nil {
		return d.Kind(), d.FullName()
	} else if database := state.Databases[scope.Database]; database != nil {
		return "database", database.Name
	}
	return "cluster", ""
}

// Need refuses less than a role on a scope that the caller can see.
func (r Rights) Need(role catalog.Role, scope catalog.Scope) error {
	if r.On(scope) >= role {
		return nil
	}
	what := "the cluster"
	if kind, name := Describe(r.state, scope); name != "" {
		what = kind + " " + name
	}
	return pb.Refuse(pb.Code_CODE_FORBIDDEN, "permission denied: user %s needs the role %s on %s", r.Name(), role, what)
}

// NeedOn is Need for a dataset, which may be nil or hidden.
func (r Rights) NeedOn(role catalog.Role, d *catalog.Dataset) error {
	if d == nil {
		return errAbsent()
	}
	switch has := r.OnDataset(d); {
	case has >= role:
		return nil
	case has == catalog.NoRole:
		return errAbsent()
	case d.Database == catalog.SystemDatabase:
		return pb.Refuse(pb.Code_CODE_FORBIDDEN, "permission denied: only Tarn changes %s", d.FullName())
	case d.Branch != "":
		role = min(role, catalog.Editor)
	}
	return r.Need(role, catalog.Scope{Dataset: d.Main()})
}

func errAbsent() error {
	return pb.Refuse(pb.Code_CODE_NOT_FOUND, "the stream, table or job was dropped, or the permission to read it was revoked")
}

// View is the catalog less the databases, datasets and jobs that the caller may not see. It is for
// finding names, and must not be changed.
func (r Rights) View() *catalog.State {
	if r.On(catalog.Scope{}) == catalog.Owner {
		return r.state
	}
	view := *r.state
	view.Databases, view.Datasets, view.Jobs = maps.Clone(view.Databases), maps.Clone(view.Datasets), maps.Clone(view.Jobs)
	maps.DeleteFunc(view.Datasets, func(_ catalog.DatasetID, d *catalog.Dataset) bool { return r.OnDataset(d) == catalog.NoRole })
	maps.DeleteFunc(view.Jobs, func(_ catalog.JobID, j *catalog.Job) bool { return !r.Sees(j) })
	used := map[string]bool{catalog.DefaultDatabase: true}
	for _, d := range view.Datasets {
		used[d.Database] = true
	}
	maps.DeleteFunc(view.Databases, func(folded string, d *catalog.Database) bool {
		return !used[d.Name] && r.On(catalog.Scope{Database: folded}) == catalog.NoRole
	})
	return &view
}

// Reads reports whether the caller may read all of a job's datasets, and so its state, errors and rejects.
func (r Rights) Reads(j *catalog.Job) bool {
	return !slices.ContainsFunc(j.Uses, func(use catalog.Use) bool { return r.NeedOn(catalog.Viewer, r.state.Datasets[use.Dataset]) != nil })
}

// Sees reports whether a job exists for the caller.
func (r Rights) Sees(j *catalog.Job) bool { return r.User == nil || r.User.ID == j.Owner || r.Reads(j) }

// Manage refuses one who may not pause, resume or drop a job that it sees.
func (r Rights) Manage(j *catalog.Job) error {
	foreign := func(use catalog.Use) bool {
		return use.Writes && r.On(catalog.Scope{Dataset: r.state.Datasets[use.Dataset].Main()}) < catalog.Owner
	}
	if r.User == nil || r.User.ID == j.Owner || !slices.ContainsFunc(j.Uses, foreign) {
		return nil
	}
	return pb.Refuse(pb.Code_CODE_FORBIDDEN, "permission denied: user %s owns neither job %s nor all that it writes to", r.Name(), j.Name)
}

// Run refuses one who may not read and write what a job does.
func (r Rights) Run(j *catalog.Job) error {
	for _, use := range j.Uses {
		role, d := catalog.Viewer, r.state.Datasets[use.Dataset]
		if use.Writes {
			role = catalog.Editor
		}
		if err := r.NeedOn(role, d); err != nil && d != nil && r.OnDataset(d) == catalog.NoRole {
			return r.Need(role, catalog.Scope{Dataset: d.Main()}) // the job's statement names it
		} else if err != nil {
			return err
		}
	}
	return nil
}

// CheckOwner says why a job may not run.
func CheckOwner(state *catalog.State, j *catalog.Job) error {
	owner := state.Users[j.Owner]
	if j.Owner == 0 {
		return nil
	} else if owner == nil {
		return fmt.Errorf("the job's owner was dropped; whoever runs CREATE OR REPLACE JOB %s becomes its owner", j.Name)
	} else if err := RightsOf(state, owner).Run(j); err != nil {
		return fmt.Errorf("%w, as the job's owner; GRANT that, and RESUME JOB %s", err, j.Name)
	}
	return nil
}
