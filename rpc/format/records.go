package format

import (
	"fmt"
	"io"

	"github.com/tarnstore/tarn/rpc/format/internal/chars"
	"github.com/tarnstore/tarn/rpc/format/internal/guess"
)

// records is a format's way to cut up its input.
type records interface {
	// next moves to the next record, or returns io.EOF. Any error is final.
	next() error
	// again makes the current record the next.
	again()
	place() Place
	raw() []byte
	// ahead returns records whose next is this one's current, or nil if the format cannot.
	ahead(reach chars.Reach) records
	// decoder returns what gives the current record's changes. Its errors are that record's alone, unless fatal.
	decoder(t *target) (func() error, error)
	// describe adds the columns that the input names, and reports whether their values have more to say.
	describe(g *guess.Row) (bool, error)
	observe(g *guess.Row) error
}

// Place is where a record starts.
type Place struct {
	Line   int  // from 1
	Binary bool // the input has no lines, so Line counts its rows
	offset int64
}

func (p Place) String() string {
	if p.Binary {
		return fmt.Sprintf("row %d", p.Line)
	}
	return fmt.Sprintf("line %d", p.Line)
}

// noRecords is an input with nothing in it.
type noRecords struct{}

func (noRecords) next() error                           { return io.EOF }
func (noRecords) again()                                {}
func (noRecords) place() Place                          { return Place{} }
func (noRecords) raw() []byte                           { return nil }
func (noRecords) ahead(chars.Reach) records             { return nil }
func (noRecords) decoder(*target) (func() error, error) { return nil, nil }
func (noRecords) describe(*guess.Row) (bool, error)     { return false, nil }
func (noRecords) observe(*guess.Row) error              { return nil }
