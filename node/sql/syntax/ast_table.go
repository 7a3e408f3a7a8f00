package syntax

// CreateTable is CREATE TABLE. It has at least one column, and no list in it
// repeats a name. PrimaryKey is nil if only an option, or nothing, gives the key.
type CreateTable struct {
	Pos
	Name        Name
	IfNotExists bool
	Columns     []Column
	PrimaryKey  []Ident
	PartitionBy []Ident
	Comment     string
	Options     []Option
}

// AlterTable is ALTER TABLE, with either Set or Reset.
type AlterTable struct {
	Pos
	Name     Name
	IfExists bool
	Set      []Option
	Reset    []Ident
}

// DropPartition is ALTER TABLE ... DROP PARTITION. IfExists is about the
// partitions, and IfTableExists about the table.
type DropPartition struct {
	Pos
	Name                    Name
	IfExists, IfTableExists bool
	Partitions              [][]Assignment
	Text                    string // as in Select
}

// DropTable is DROP TABLE.
type DropTable struct {
	Pos
	Name     Name
	IfExists bool
}

// CompactTable is COMPACT TABLE.
type CompactTable struct {
	Pos
	Name Name
}

// ShowTables is SHOW TABLES. Database is nil unless one was named.
type ShowTables struct {
	Pos
	Database *Ident
}

// ShowBuckets is SHOW BUCKETS.
type ShowBuckets struct {
	Pos
	Name Name
}
