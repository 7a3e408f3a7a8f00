package syntax

// AsOf picks a version of a dataset. Exactly one of Version, Tag and Time is set. Its
// position is that of the value.
type AsOf struct {
	Pos
	Version int64 // at least 1
	Tag     string
	Time    Expr
}

// Archive is ARCHIVE. Here and elsewhere, Kind is "stream", "table", or "" if the
// statement does not say.
type Archive struct {
	Pos
	Name Name
	Kind string
}

// ShowVersions is SHOW VERSIONS.
type ShowVersions struct {
	Pos
	Name Name
}

// ShowTags is SHOW TAGS.
type ShowTags struct {
	Pos
	Name Name
}

// ShowBranches is SHOW BRANCHES.
type ShowBranches struct {
	Pos
	Name Name
}

// CreateTag is ALTER ... CREATE TAG. The tag is never all digits, which name a version.
type CreateTag struct {
	Pos
	Name        Name
	Kind        string
	Tag         Ident
	IfNotExists bool
	AsOf        *AsOf
}

// CreateBranch is ALTER ... CREATE BRANCH, with at most one of Empty and AsOf.
type CreateBranch struct {
	Pos
	Name               Name
	Kind               string
	Branch             Ident
	IfNotExists, Empty bool
	AsOf               *AsOf
}

// DropTag is ALTER ... DROP TAG. IfExists is about the tag.
type DropTag struct {
	Pos
	Name     Name
	Kind     string
	Tag      Ident
	IfExists bool
}

// DropBranch is ALTER ... DROP BRANCH. IfExists is about the branch.
type DropBranch struct {
	Pos
	Name     Name
	Kind     string
	Branch   Ident
	IfExists bool
}

// Restore is RESTORE TABLE, with either AsOf or Branch.
type Restore struct {
	Pos
	Name   Name
	AsOf   *AsOf
	Branch *Ident
}

// Truncate is TRUNCATE STREAM.
type Truncate struct {
	Pos
	Name Name
}

// AlterCluster is ALTER CLUSTER SET.
type AlterCluster struct {
	Pos
	Options []Option
}
