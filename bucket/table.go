package bucket

import (
	"errors"
	"fmt"

	"github.com/tarnstore/tarn/bucket/key"
	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/log/evolve"
	"github.com/tarnstore/tarn/log/row"
)

// Table is a table's definition at one revision, as one of its buckets has it.
type Table struct {
	*spec.Table
	Layout       *key.Layout
	ID, Revision uint64
	SchemaID     uint32
	Lineage      *evolve.Lineage // of every schema up to that one
	Compress     bool
	Number, Open int // of this bucket, and of all that exist
}

// SchemaAt returns any schema that the table has had.
func (t *Table) SchemaAt(id uint32) (*row.Schema, error) {
	past, err := t.Lineage.At(id)
	if err != nil {
		return nil, err
	}
	return past.Schema, nil
}

// home reports whether this bucket assigns keys.
func (t *Table) home() bool { return t.Layout.Dynamic && t.Number < t.Layout.Homes }

// mayHold reports whether a row's home is this bucket, or the one that assigns keys to it.
func (t *Table) mayHold(values [][]byte) bool {
	return t.Layout.Home(values) == t.Number%t.Layout.Homes
}

// The refusals below change no row.
var (
	// ErrMalformed marks a batch or key that no correct client sends.
	ErrMalformed = errors.New("malformed")
	// ErrElsewhere refuses a batch with keys that this home has assigned to other buckets.
	// It would be refused again at any time.
	ErrElsewhere = errors.New("the batch has keys that belong to other buckets")
	// ErrResultTooLarge refuses a batch that might succeed in parts.
	ErrResultTooLarge = errors.New("the limit for one batch is 1,048,576 rows, and 60 MiB once merged and logged")
)

// RowError refuses a batch or an edit for one of its rows.
type RowError struct {
	Row int // in the batch, from 0
	Key string
	Err error
}

func (e *RowError) Error() string { return fmt.Sprintf("key %s: %v", e.Key, e.Err) }
func (e *RowError) Unwrap() error { return e.Err }

// GrowError asks for the table to have more buckets before a batch is tried again.
type GrowError struct{ Buckets int }

func (e *GrowError) Error() string { return fmt.Sprintf("the table needs %d buckets", e.Buckets) }
