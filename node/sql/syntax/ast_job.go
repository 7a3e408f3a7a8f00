package syntax

import "time"

// CreateJob is CREATE JOB. It has at least one insert, and each has a Query.
type CreateJob struct {
	Pos
	Name                 Ident
	Replace, IfNotExists bool
	Options              []Option
	Inserts              []*Insert
	Text                 string // as in Select
}

// DropJob is DROP JOB.
type DropJob struct {
	Pos
	Name     Ident
	IfExists bool
}

// PauseJob is PAUSE JOB.
type PauseJob struct {
	Pos
	Name Ident
}

// ResumeJob is RESUME JOB.
type ResumeJob struct {
	Pos
	Name Ident
}

// ExplainJob is EXPLAIN JOB.
type ExplainJob struct {
	Pos
	Name Ident
}

// ShowCreateJob is SHOW CREATE JOB.
type ShowCreateJob struct {
	Pos
	Name Ident
}

// ShowJobs is SHOW JOBS.
type ShowJobs struct{ Pos }

// ShowCheckpoints is SHOW CHECKPOINTS.
type ShowCheckpoints struct {
	Pos
	Name Ident
}

// ShowRejects is SHOW REJECTS. Kind is "job", "table", or "" for either.
type ShowRejects struct {
	Pos
	Kind string
	Name Name
}

// Window is TUMBLE or HOP. Under TUMBLE, Slide is Size. Both are positive.
type Window struct {
	Pos
	Column              Ident
	Slide, Size, Offset time.Duration
}

// Join looks a table's current row up.
type Join struct {
	Pos
	Outer bool
	Table Name
	Alias string
	On    Expr
}
