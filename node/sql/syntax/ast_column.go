package syntax

import (
	"fmt"

	"github.com/tarnstore/tarn/log/row"
)

// AlterColumns is an ALTER of a stream's or table's columns. It has at least one change,
// and they apply in order. IfExists is about the dataset.
type AlterColumns struct {
	Pos
	Name     Name
	Kind     string
	IfExists bool
	Changes  []ColumnChange
}

// ColumnChange is one change, at the position of its Path. Whatever its Action does not use is zero.
type ColumnChange struct {
	Pos
	Action ColumnAction
	Path   []Ident // a column, then the fields within it
	// Type is as it was written. In a RetypeColumn, a lack of NOT NULL does not ask for nulls:
	// an explicit NULL adds an AllowNull.
	Type                  row.Type
	NewName               Ident
	Comment, Metadata     string
	First                 bool
	After                 *Ident // a sibling of the new column or field
	IfExists, IfNotExists bool
}

// ColumnAction is what a ColumnChange does.
type ColumnAction uint8

// The actions, with the fields that each uses beside Path.
const (
	AddColumn     ColumnAction = iota + 1 // Type, Comment, Metadata, First, After, IfNotExists
	RenameColumn                          // NewName
	DropColumn                            // IfExists
	RetypeColumn                          // Type
	AllowNull                             // none
	ForbidNull                            // none
	CommentColumn                         // Comment
)

var actionWords = []string{"ADD", "RENAME", "DROP", "TYPE", "DROP NOT NULL", "SET NOT NULL", "COMMENT"}

// String returns the words that ask for the action.
func (a ColumnAction) String() string {
	if a < AddColumn || a > CommentColumn {
		return fmt.Sprintf("ColumnAction(%d)", uint8(a))
	}
	return actionWords[a-AddColumn]
}
