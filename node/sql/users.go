package sql

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/auth"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/rpc/pb"
)

const (
	usersMax  = 10_000 // with their groups
	groupsMax = 64     // of one user, since each is looked at for every batch
	tokensMax = 8
)

// updateAccess returns once the change holds on every node that is up.
func (x *execution) updateAccess(edit func(draft *catalog.State) (notices []string, err error)) error {
	var notices []string
	state, err := x.update(func(draft *catalog.State) (err error) {
		notices, err = edit(draft)
		return err
	})
	if err != nil {
		return err
	}
	if x.notice(notices...); x.cluster.Network.TLS == nil {
		x.notice("the cluster is open, so anyone may do everything; users and grants take effect once it is restarted with --secure")
	} else if behind := x.cluster.Spread(x.ctx, state.Version); len(behind) > 0 {
		x.notice(fmt.Sprintf("the change is made, but has yet to reach %s; see tarn status", strings.Join(behind, ", ")))
	}
	return nil
}

func kindOf(group bool) string {
	if group {
		return "user group"
	}
	return "user"
}

func findUser(state *catalog.State, name syntax.Ident, group bool) (*catalog.User, error) {
	user, err := state.User(name.Name)
	if err == nil && user.IsGroup != group {
		err = fmt.Errorf("%s is a %s, and this statement is for a %s", user.Name, kindOf(user.IsGroup), kindOf(group))
	}
	return user, at(name.Pos, err)
}

func checkUserName(name syntax.Ident) error {
	// Users are often named by their mail address.
	err := catalog.CheckName(strings.NewReplacer(".", "_", "@", "_", "+", "_").Replace(name.Name))
	if pb.ErrorOf(err).GetCode() == pb.Code_CODE_INVALID {
		err = fmt.Errorf("the name %q must be letters, digits and any of _ - . @ +, and not start with -", name.Name)
	}
	return at(name.Pos, err)
}

func (x *execution) createUser(s *syntax.CreateUser) error {
	if err := checkUserName(s.Name); err != nil {
		return err
	}
	var token string
	err := x.updateAccess(func(draft *catalog.State) (_ []string, err error) {
		token = ""
		switch existing, _ := draft.User(s.Name.Name); {
		case x.needOnCluster() != nil:
			return nil, x.needOnCluster()
		case existing != nil && s.IfNotExists && existing.IsGroup == s.Group:
			return nil, nil
		case existing != nil:
			return nil, at(s.Name.Pos, pb.Refuse(pb.Code_CODE_EXISTS, "%s %q already exists", kindOf(existing.IsGroup), existing.Name))
		case catalog.Fold(s.Name.Name) == catalog.AdminName:
			return nil, at(s.Name.Pos, errors.New("that name is kept for the user that a cluster gets when it becomes secure"))
		case len(draft.Users) >= usersMax:
			return nil, pb.Refuse(pb.Code_CODE_TOO_LARGE, "a cluster has at most %d users and groups", usersMax)
		}
		user := &catalog.User{ID: catalog.UserID(draft.NewID()), Name: s.Name.Name, IsGroup: s.Group}
		if draft.Users[user.ID] = user; !s.Group {
			token = x.issue(draft, user)
		}
		return nil, nil
	})
	return x.giveToken(token, err)
}

// issue takes a user that is the draft's own.
func (x *execution) issue(draft *catalog.State, user *catalog.User) string {
	token, hash := auth.NewToken(user.ID)
	user.Tokens = append(slices.Clip(user.Tokens), catalog.Token{ID: draft.NewID(), SHA256: hash, Issued: x.now.UTC()})
	return token
}

func (x *execution) giveToken(token string, err error) error {
	if err != nil || token == "" {
		return err
	}
	return x.result([]row.Field{text("token")}, [][]any{{token}})
}

func (x *execution) alterTokens(s *syntax.AlterTokens) error {
	var token string
	err := x.updateAccess(func(draft *catalog.State) (_ []string, err error) {
		if catalog.Fold(s.Name.Name) != catalog.Fold(x.rights.Name()) && x.needOnCluster() != nil {
			return nil, x.needOnCluster()
		}
		user, err := findUser(draft, s.Name, false)
		if err != nil {
			return nil, err
		}
		kept := user.Tokens
		if s.Keep >= 0 {
			kept = kept[max(0, len(kept)-s.Keep):]
		}
		if s.Issue && len(kept) == tokensMax {
			return nil, pb.Refuse(pb.Code_CODE_TOO_LARGE, "a user has at most %d tokens; run ALTER USER … REVOKE OLD TOKENS", tokensMax)
		} else if s.Issue || len(kept) < len(user.Tokens) {
			draft.EditUser(user.ID, func(user *catalog.User) {
				if user.Tokens = kept; s.Issue {
					token = x.issue(draft, user)
				}
			})
		}
		return nil, nil
	})
	return x.giveToken(token, err)
}

func (x *execution) dropUser(s *syntax.DropUser) error {
	return x.updateAccess(func(draft *catalog.State) (notices []string, err error) {
		if err := x.needOnCluster(); err != nil {
			return nil, err
		}
		user, err := findUser(draft, s.Name, s.Group)
		if err != nil {
			return nil, unlessAbsent(s.IfExists, err)
		} else if user.ID == catalog.Admin {
			return nil, at(s.Name.Pos, errors.New("admin cannot be dropped; to lock it out, run ALTER USER admin REVOKE TOKENS"))
		}
		delete(draft.Users, user.ID)
		maps.DeleteFunc(draft.Grants, func(g catalog.Grant, _ *catalog.Roles) bool { return g.Holder == user.ID })
		for _, member := range draft.Users {
			leave(draft, member, user.ID)
		}
		for _, j := range catalog.InOrder(draft.Jobs) {
			if j.Owner == user.ID {
				notices = append(notices, fmt.Sprintf("job %s was that user's, and runs again once another does CREATE OR REPLACE JOB", j.Name))
			}
		}
		return notices, nil
	})
}

func leave(draft *catalog.State, member *catalog.User, group catalog.UserID) {
	if i := slices.Index(member.Groups, group); i >= 0 {
		draft.EditUser(member.ID, func(member *catalog.User) { member.Groups = slices.Concat(member.Groups[:i], member.Groups[i+1:]) })
	}
}

func (x *execution) alterMembers(s *syntax.AlterMembers) error {
	return x.updateAccess(func(draft *catalog.State) (_ []string, err error) {
		if err := x.needOnCluster(); err != nil {
			return nil, err
		}
		group, err := findUser(draft, s.Name, true)
		if err != nil {
			return nil, err
		}
		for _, name := range s.Members {
			switch member, err := findUser(draft, name, false); {
			case err != nil:
				return nil, err
			case s.Drop:
				leave(draft, member, group.ID)
			case slices.Contains(member.Groups, group.ID):
			case len(member.Groups) == groupsMax:
				return nil, at(name.Pos, pb.Refuse(pb.Code_CODE_TOO_LARGE, "a user is in at most %d groups", groupsMax))
			default:
				draft.EditUser(member.ID, func(member *catalog.User) { member.Groups = append(slices.Clip(member.Groups), group.ID) })
			}
		}
		return nil, nil
	})
}

// showUsers lists all only for an owner of the cluster, and for another just itself and its groups.
func (x *execution) showUsers(s *syntax.ShowUsers) error {
	state, err := x.sync()
	if err != nil {
		return err
	}
	self, all := x.rights.User, !s.Current && x.rights.On(catalog.Scope{}) == catalog.Owner
	users := slices.DeleteFunc(catalog.InOrder(state.Users), func(u *catalog.User) bool {
		return !all && (self == nil || u.ID != self.ID && !slices.Contains(self.Groups, u.ID))
	})
	slices.SortFunc(users, func(a, b *catalog.User) int { return strings.Compare(catalog.Fold(a.Name), catalog.Fold(b.Name)) })
	related := map[catalog.UserID][]string{}
	for _, user := range users {
		for _, group := range user.Groups {
			related[user.ID], related[group] = append(related[user.ID], state.Users[group].Name), append(related[group], user.Name)
		}
	}
	var rows [][]any
	for _, user := range users {
		values := []any{user.Name, append([]string{}, related[user.ID]...)}
		switch n := len(user.Tokens); {
		case user.IsGroup != s.Groups:
			continue
		case n > 0:
			values = append(values, n, user.Tokens[n-1].Issued)
		case !s.Groups:
			values = append(values, 0, nil)
		}
		rows = append(rows, values)
	}
	if s.Groups {
		return x.result([]row.Field{text("name"), texts("members")}, rows)
	}
	return x.result([]row.Field{text("name"), texts("groups"), number("tokens"), instant("token_issued")}, rows)
}
