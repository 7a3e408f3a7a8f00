package syntax

// CreateUser is CREATE USER, or CREATE USER GROUP.
type CreateUser struct {
	Pos
	Group, IfNotExists bool
	Name               Ident
}

// DropUser is DROP USER, or DROP USER GROUP.
type DropUser struct {
	Pos
	Group, IfExists bool
	Name            Ident
}

// AlterTokens is ALTER USER. Keep is how many of the newest tokens stay, or -1 for all.
type AlterTokens struct {
	Pos
	Name  Ident
	Issue bool
	Keep  int
}

// AlterMembers is ALTER USER GROUP.
type AlterMembers struct {
	Pos
	Name    Ident
	Drop    bool
	Members []Ident
}

// Scope is what follows ON. Without a database or dataset it is the cluster.
type Scope struct {
	Database *Ident
	Dataset  *Name
	Kind     string // of a dataset, if given
}

// Grant is GRANT or REVOKE. Role is "viewer", "editor" or "owner", or for REVOKE ALL empty.
type Grant struct {
	Pos
	Revoke  bool
	Role    string
	On      Scope
	Holders []Ident
}

// ShowUsers is SHOW USERS, SHOW USER GROUPS or SHOW CURRENT USER.
type ShowUsers struct {
	Pos
	Groups, Current bool
}

// ShowGrants is SHOW GRANTS.
type ShowGrants struct {
	Pos
	On  *Scope
	For *Ident
}
