package merge

import "fmt"

// Kind is a merge engine, without its options.
type Kind uint8

// The merge engines.
const (
	Deduplicate Kind = iota
	PartialUpdate
	Aggregation
	FirstRow
)

var kindNames = [...]string{"deduplicate", "partial-update", "aggregation", "first-row"}

// String returns the value of the option merge-engine.
func (k Kind) String() string {
	if k > FirstRow {
		return fmt.Sprintf("Kind(%d)", uint8(k))
	}
	return kindNames[k]
}

// Config is a table's merge options, with columns given by position. Package spec makes
// it, and refuses the combinations that cannot work.
type Config struct {
	Kind Kind
	// Keys are the primary-key and partition columns, which never aggregate.
	Keys []int

	Sequence   []int
	Descending bool

	RowKind            *int // the STRING column that holds each record's op
	IgnoreDelete       bool
	IgnoreUpdateBefore bool
	RemoveOnDelete     bool // under PartialUpdate and Aggregation

	// Groups are PartialUpdate's sequence groups. Memory refers to them by position.
	Groups []Group
	// Aggregates is empty, or has an entry for each column.
	Aggregates []Aggregate
}

// Group is a sequence group: members that change together, in the order of a version.
type Group struct {
	Version []int
	Members []int
	Removes bool // a fresh -D removes the whole row
}

// Aggregate is a column's function and its settings. With no Function, a member of a group is
// replaced with its version, and any other column keeps its last non-null value.
type Aggregate struct {
	Function      Function
	IgnoreRetract bool
	Distinct      bool   // for Collect and ListAgg
	Delimiter     string // for ListAgg; not empty if Distinct

	// For NestedUpdate, with the element's fields given by position.
	NestedKey      []int
	NestedSequence []int
	NullKeys       NullKeys
	CountLimit     int // 0 for none
}

// NullKeys is what NestedUpdate does with an element that has a null in its key.
type NullKeys uint8

// The values of the option nested-key-null-strategy.
const (
	MergeNullKeys NullKeys = iota
	IgnoreNullKeys
	RefuseNullKeys
)
