package sql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// uncheckedError holds up options that would merge some added columns in another way, until
// those are seen to have no values. That takes a scan, which must not run inside a change to the catalog.
type uncheckedError struct {
	table   string
	columns []string
}

func (e *uncheckedError) Error() string { return "the columns must be checked for values" }

// alterOptions changes a table's options in a shallow copy of its definition. empty lists the
// columns that were just seen to have no values. One that is written in between is kept, as the
// merged value so far.
func alterOptions(d *catalog.Definition, set []spec.Option, reset, empty []string) (notices []string, err error) {
	added, err := d.Added()
	if err != nil {
		return nil, err
	}
	table, notices, remerged, err := spec.AlterAdded(d.Schema, *d.Table, set, reset, added)
	if err != nil {
		return nil, err
	}
	if len(remerged) > 0 {
		if !slices.Equal(remerged, empty) {
			return nil, &uncheckedError{d.QuotedName(), remerged}
		}
		d.NextSchema(d.Schema)
	}
	d.Table = &table
	return notices, nil
}

// checkEmpty refuses if any of the columns has a value.
func (x *execution) checkEmpty(e *uncheckedError) error {
	sql := fmt.Sprintf("SELECT 1 FROM %s WHERE %s LIMIT 1", e.table, anyNotNull(e.columns))
	return withOwnQuery(sql, func(s *syntax.Select) error {
		t, err := x.aimSelect(s)
		if err != nil {
			return err
		}
		return x.query(t, func([]byte) error {
			return fmt.Errorf("the way of merging %s cannot change, since rows already have values there; drop it and add it again, or set it to NULL first",
				quoteAll(e.columns, syntax.QuoteIdent))
		})
	})
}

func anyNotNull(columns []string) string {
	terms := make([]string, len(columns))
	for i, name := range columns {
		terms[i] = syntax.QuoteIdent(name) + " IS NOT NULL"
	}
	return strings.Join(terms, " OR ")
}
