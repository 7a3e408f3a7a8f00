package syntax

// Select is a query. Whatever it leaves out is zero.
type Select struct {
	Pos
	Distinct bool
	Items    []SelectItem
	From     *Name
	AsOf     *AsOf
	Window   *Window // over From
	Alias    string  // of From or Subquery
	Where    Expr
	GroupBy  []Expr
	Having   Expr
	OrderBy  []Ordering
	Limit    *int64
	Offset   int64

	// Only a job has these.
	Subquery *Select // in place of From
	Joins    []Join
	Union    []*Select // what UNION ALL adds; they have none of their own

	// Text is the source from Pos on. Alone it parses to the same statement, with
	// every position less by Pos.
	Text string
}

// SelectItem is one of a query's results, or a [*Star].
type SelectItem struct {
	Value Expr
	Alias *Ident
}

// Ordering is one key of ORDER BY. NullsLast has its default filled in.
type Ordering struct {
	Value                 Expr
	Descending, NullsLast bool
}

// Update is UPDATE.
type Update struct {
	Pos
	Name  Name
	Alias string
	Set   []Assignment
	Where Expr
	Text  string // as in Select
}

// Assignment is column = value.
type Assignment struct {
	Column Ident
	Value  Expr
}

// Delete is DELETE.
type Delete struct {
	Pos
	Name  Name
	Alias string
	Where Expr
	Text  string // as in Select
}

// Explain is EXPLAIN of a [*Select], [*Update], [*Delete], [*CreateJob], or [*Insert] of a query.
type Explain struct {
	Pos
	Statement Statement
}
