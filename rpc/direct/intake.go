package direct

import "github.com/tarnstore/tarn/log/row"

// Intake is what a dataset's definition says about turning people's data into its rows.
type Intake struct {
	Key, Sequence []int
	Engine        string            // a table's merge-engine
	Metadata      map[uint32]string // the paths of METADATA FROM, by field ID
	AddColumns    bool
}

// Keeping is an update that leaves some columns as they are stored. A table's producer takes a pointer to one.
type Keeping struct {
	Row  row.Row
	Kept []int // rising
}

// Package client sets these. Each takes a *client.Producer.
var (
	// IntakeOf also returns the *client.Dataset in the producer's schema.
	IntakeOf func(producer any) (any, Intake)
	// Replaying reports whether an earlier producer with its idempotency key stored rows that are yet to come.
	Replaying func(producer any) bool
)
