package catalog

import (
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"strconv"
	"strings"
	"time"

	"github.com/tarnstore/tarn/rpc/pb"
)

const (
	// Admin is the user that a cluster gets when it becomes secure, and keeps. No other has its ID or name.
	Admin     UserID = 1
	AdminName        = "admin"

	// SystemDatabase has what only Tarn writes: AuditTable.
	SystemDatabase = "system"
	AuditTable     = "audit"
)

// UserID tells a user, or a group of users, from any other that has had its name.
type UserID uint64

// User is a person or program that can sign in, or a group of those.
type User struct {
	ID      UserID   `json:"id"`
	Name    string   `json:"name"`
	IsGroup bool     `json:"is_group,omitempty"`
	Groups  []UserID `json:"groups,omitempty"` // that it is in
	Tokens  []Token  `json:"tokens,omitempty"` // oldest first
}

// Token is what is kept of one. They are random and long, so a fast hash is enough.
type Token struct {
	ID     uint64    `json:"id"`
	SHA256 []byte    `json:"sha256"`
	Issued time.Time `json:"issued"`
}

// Role is what a user may do with something. Each includes those before it.
type Role uint8

// As stored.
const (
	NoRole Role = iota
	Viewer
	Editor
	Owner
)

func (r Role) String() string { return [...]string{"none", "viewer", "editor", "owner"}[r] }

// Roles has a bit for each role that was granted, so that revoking one leaves the others.
type Roles uint8

// Bit is the set of r alone.
func (r Role) Bit() Roles { return 1 << r >> 1 }

// Highest is NoRole for nil.
func (r *Roles) Highest() Role {
	if r == nil {
		return NoRole
	}
	return Role(bits.Len8(uint8(*r)))
}

// Scope is what a role is granted on. The zero value is the cluster.
type Scope struct {
	Database string    // folded
	Dataset  DatasetID // a main branch, for all its branches
}

// Grant says who has some roles, and on what.
type Grant struct {
	Holder UserID
	Scope
}

// MarshalText lets a Grant be a key in JSON.
func (g Grant) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%d/%d/%s", g.Holder, g.Dataset, g.Database), nil
}

// UnmarshalText reverses MarshalText.
func (g *Grant) UnmarshalText(text []byte) error {
	holder, rest, _ := strings.Cut(string(text), "/")
	dataset, database, _ := strings.Cut(rest, "/")
	user, userErr := strconv.ParseUint(holder, 10, 64)
	id, idErr := strconv.ParseUint(dataset, 10, 64)
	*g = Grant{UserID(user), Scope{database, DatasetID(id)}}
	return errors.Join(userErr, idErr)
}

// SetRoles replaces a grant's roles in a draft.
func (s *State) SetRoles(g Grant, roles Roles) {
	if known := s.Grants[g]; roles == 0 {
		delete(s.Grants, g)
	} else if known == nil || *known != roles {
		s.Grants[g] = &roles
	}
}

// RevokeAllOn is for a draft in which a scope has been dropped.
func (s *State) RevokeAllOn(scope Scope) {
	maps.DeleteFunc(s.Grants, func(g Grant, _ *Roles) bool { return g.Scope == scope })
}

// User finds a user or a group. It suggests none, since not everyone may list them.
func (s *State) User(name string) (*User, error) {
	for _, user := range s.Users {
		if Fold(user.Name) == Fold(name) {
			return user, nil
		}
	}
	return nil, pb.Refuse(pb.Code_CODE_NOT_FOUND, "user or group %.200q does not exist", name)
}

// EditUser changes a copy of a user in a draft. Its slices are still shared.
func (s *State) EditUser(id UserID, change func(*User)) {
	user := *s.Users[id]
	change(&user)
	s.Users[id] = &user
}

// SameAccess reports whether two states have the same users and grants.
func (s *State) SameAccess(other *State) bool {
	return maps.Equal(s.Users, other.Users) && maps.Equal(s.Grants, other.Grants)
}

// Event is a row that is due for the audit table. It is committed with the change that it tells of.
type Event struct {
	Time      time.Time `json:"time"`
	User      string    `json:"user"`
	Address   string    `json:"address"`
	Statement string    `json:"statement"`
}
