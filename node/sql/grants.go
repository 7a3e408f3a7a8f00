package sql

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/auth"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/rpc/pb"
)

// grantsMax bounds what each change to the catalog copies.
const grantsMax = 50_000

var roles = []catalog.Role{catalog.Viewer, catalog.Editor, catalog.Owner}

// scope finds one that the caller can see.
func (x *execution) scope(s syntax.Scope) (catalog.Scope, error) {
	switch {
	case s.Dataset != nil:
		dataset, err := x.findAs(catalog.Viewer, *s.Dataset, s.Kind)
		if err != nil {
			return catalog.Scope{}, err
		}
		return catalog.Scope{Dataset: dataset.ID}, nil
	case s.Database != nil:
		_, err := x.rights.View().Database(s.Database.Name)
		return auth.DatabaseScope(s.Database.Name), at(s.Database.Pos, err)
	}
	return catalog.Scope{}, nil
}

func (x *execution) grant(s *syntax.Grant) error {
	var named catalog.Roles
	least := catalog.Owner
	for _, role := range roles {
		if s.Role == "" || s.Role == role.String() {
			named, least = named|role.Bit(), min(least, role)
		}
	}
	return x.updateAccess(func(draft *catalog.State) (notices []string, err error) {
		scope, err := x.scope(s.On)
		if err == nil {
			err = x.rights.Need(x.needs, scope)
		}
		if err != nil {
			return nil, err
		}
		var holders []*catalog.User
		for _, name := range s.Holders {
			holder, err := draft.User(name.Name)
			if err != nil {
				return nil, at(name.Pos, err)
			}
			g := catalog.Grant{Holder: holder.ID, Scope: scope}
			held := *cmp.Or(draft.Grants[g], new(catalog.Roles))
			switch {
			case s.Revoke && g == catalog.Grant{Holder: catalog.Admin} && named&catalog.Owner.Bit() != 0:
				return nil, at(name.Pos, errors.New("admin stays an owner of the cluster; to lock it out, run ALTER USER admin REVOKE TOKENS"))
			case s.Revoke:
				draft.SetRoles(g, held&^named)
			case held == 0 && len(draft.Grants) >= grantsMax:
				return nil, pb.Refuse(pb.Code_CODE_TOO_LARGE, "a cluster has at most %d grants; grant to groups, or on databases", grantsMax)
			default:
				draft.SetRoles(g, held|named)
			}
			holders = append(holders, holder)
		}
		for _, holder := range holders {
			if left := auth.RightsOf(draft, holder).On(scope); s.Revoke && left >= least {
				notices = append(notices, fmt.Sprintf("%s still has the role %s there, by another grant; see SHOW GRANTS", holder.Name, left))
			}
		}
		return notices, nil
	})
}

// showGrants lists the caller's own, and all that bear on what it owns.
func (x *execution) showGrants(s *syntax.ShowGrants) error {
	view, err := x.sync()
	if err != nil {
		return err
	}
	var around []catalog.Scope
	ownsAround := false
	if s.On != nil {
		scope, err := x.scope(*s.On)
		if err != nil {
			return err
		}
		if around, ownsAround = []catalog.Scope{scope, {}}, x.rights.On(scope) == catalog.Owner; scope.Dataset != 0 {
			around = append(around, auth.DatabaseScope(view.Datasets[scope.Dataset].Database))
		}
	}
	var only *catalog.User
	if s.For != nil {
		if only, err = view.User(s.For.Name); err != nil {
			return at(s.For.Pos, err)
		}
	}
	holds := func(user *catalog.User, g catalog.Grant) bool {
		return user == nil || g.Holder == user.ID || slices.Contains(user.Groups, g.Holder)
	}
	type line struct {
		name, kind, holder string
		group              bool
		role               catalog.Role
	}
	var lines []line
	for g, held := range view.Grants {
		shown := ownsAround || holds(x.rights.User, g) || x.rights.On(g.Scope) == catalog.Owner
		if !shown || !holds(only, g) || around != nil && !slices.Contains(around, g.Scope) {
			continue
		}
		kind, name := auth.Describe(view, g.Scope)
		for _, role := range roles {
			if holder := view.Users[g.Holder]; *held&role.Bit() != 0 {
				lines = append(lines, line{name, kind, holder.Name, holder.IsGroup, role})
			}
		}
	}
	slices.SortFunc(lines, func(a, b line) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name), cmp.Compare(a.holder, b.holder), cmp.Compare(a.role, b.role))
	})
	var rows [][]any
	for _, l := range lines {
		rows = append(rows, []any{l.holder, l.group, l.role.String(), l.kind, orNull(l.name)})
	}
	return x.result([]row.Field{text("user"), column("is_group", row.KindBoolean), text("role"), text("scope"), text("name")}, rows)
}
