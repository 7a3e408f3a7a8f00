package syntax

import (
	"iter"
	"time"

	"github.com/tarnstore/tarn/log/row"
)

// Statement is a pointer to one of the statement types. Its
// position is that of its first word.
type Statement interface{ Position() Pos }

// Ident is a name as it was spelled, without its quotes.
type Ident struct {
	Pos
	Name string
}

// Name is [database.]name[@branch]. An absent part is "".
type Name struct {
	Pos
	Database, Name, Branch string
}

// Option is 'key' = 'value'.
type Option struct {
	Pos
	Key, Value string
}

// Column declares one column of a stream or table.
type Column struct {
	Pos
	Name    string
	Type    row.Type
	Comment string
	// Metadata is the path that METADATA FROM gives, or empty.
	Metadata string
}

// Watermark says that event time is Column, and that rows may be Delay late.
type Watermark struct {
	Column Ident
	Delay  time.Duration
}

// CreateDatabase is CREATE DATABASE.
type CreateDatabase struct {
	Pos
	Name        Ident
	IfNotExists bool
}

// DropDatabase is DROP DATABASE.
type DropDatabase struct {
	Pos
	Name              Ident
	IfExists, Cascade bool
}

// CreateStream is CREATE STREAM. It has at least one column, unless its 'kafka.format'
// is 'raw'. No two columns or options have the same name.
type CreateStream struct {
	Pos
	Name        Name
	IfNotExists bool
	Columns     []Column
	Watermark   *Watermark
	Options     []Option
}

// AlterStream is ALTER STREAM, with either Set or Reset.
type AlterStream struct {
	Pos
	Name     Name
	IfExists bool
	Set      []Option
	Reset    []Ident
}

// DropStream is DROP STREAM.
type DropStream struct {
	Pos
	Name     Name
	IfExists bool
}

// DropGroup is DROP GROUP, which forgets a consumer group's positions.
type DropGroup struct {
	Pos
	Group    Ident
	Stream   Name
	IfExists bool
}

// Describe is DESCRIBE or DESC.
type Describe struct {
	Pos
	Name Name
}

// ShowCreate is SHOW CREATE.
type ShowCreate struct {
	Pos
	Name Name
}

// ShowDatabases is SHOW DATABASES.
type ShowDatabases struct{ Pos }

// ShowCluster is SHOW CLUSTER.
type ShowCluster struct{ Pos }

// ShowNodes is SHOW NODES.
type ShowNodes struct{ Pos }

// ShowStreams is SHOW STREAMS. Database is nil unless one was named.
type ShowStreams struct {
	Pos
	Database *Ident
}

// ShowPartitions is SHOW PARTITIONS.
type ShowPartitions struct {
	Pos
	Name Name
}

// ShowGroups is SHOW GROUPS. Stream is nil unless one was named.
type ShowGroups struct {
	Pos
	Stream *Name
}

// Insert is INSERT, with either Rows or Query. Columns is nil unless they were
// listed; a list names no column twice. Rows may differ in length.
type Insert struct {
	Pos
	Name    Name
	Columns []Ident
	Rows    iter.Seq[Tuple]
	Query   *Select
}

// Tuple is one parenthesized row of VALUES.
type Tuple struct {
	Pos
	Values []Expr
}
