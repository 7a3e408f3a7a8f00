package format

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format/internal/convert"
	"github.com/tarnstore/tarn/rpc/format/internal/guess"
)

// Infer returns columns that hold all of a file, or the start of a pipe, which is still there to be read.
func (f *File) Infer() (fields []row.Field, _ error) {
	g, err := f.guess(nil)
	if err != nil {
		return nil, err
	}
	for _, column := range g.Fields {
		if ownName(column.Name) {
			continue
		} else if !column.Seen() {
			f.notef("column %.80q has no values, so it is STRING", column.Name)
		}
		fields = append(fields, row.Field{Name: column.Name, Type: column.Type()})
	}
	if len(fields) == 0 {
		return nil, errors.New("the input has no columns to infer a schema from")
	}
	return fields, nil
}

func ownName(name string) bool {
	name = strings.ToLower(name)
	return name == "" || name == opName || slices.Contains(ignoredNames, name)
}

// Addition is a column, or a field of a STRUCT, that a dataset lacks.
type Addition struct {
	Path []string
	Type row.Type
}

// Missing is Infer for what a target lacks. Of a pipe it starts at the row where a Reader has stopped.
func (f *File) Missing(t Target) (missing []Addition, _ error) {
	aimed := f.aim(t)
	g, err := f.guess(aimed)
	if err != nil {
		return nil, err
	}
	for _, column := range g.Fields {
		at := aimed.Exactly(column.Name)
		if f.format == formatCSV {
			at = aimed.Find(column.Name)
		}
		if at >= 0 {
			missing = appendMissing(missing, []string{aimed.Columns[at].Name}, aimed.Columns[at], column)
		} else if !ownName(column.Name) && (column.Seen() || f.format == formatCSV) {
			missing = append(missing, Addition{[]string{column.Name}, column.Type()})
		}
	}
	return missing, nil
}

func appendMissing(missing []Addition, path []string, have *convert.Column, found *guess.Value) []Addition {
	if have.Type.Kind != row.KindStruct {
		return missing
	}
	for _, field := range found.Parts() {
		if at := have.Exactly(field.Name); at >= 0 {
			missing = appendMissing(missing, append(slices.Clip(path), have.Columns[at].Name), have.Columns[at], field)
		} else if field.Seen() {
			missing = append(missing, Addition{append(slices.Clip(path), field.Name), field.Type()})
		}
	}
	return missing
}

func (f *File) guess(t *target) (*guess.Row, error) {
	records, err := f.begin("inferring", t)
	if err != nil {
		return nil, err
	}
	g := guess.New(&f.habits)
	if more, err := records.describe(g); err != nil || !more {
		return g, err
	}
	if !f.rereadable() {
		// However long the first row takes to come, the rest get only a while.
		if err = records.next(); err == nil {
			records.again()
			records = records.ahead(reachFrom(records.place().offset, t == nil || f.format == formatCSV))
		}
	}
	for err == nil {
		if err = records.next(); err == nil {
			g.Line = records.place().Line
			err = records.observe(g)
		}
	}
	if err != io.EOF && endsLook(err) {
		f.notef("the types go by the input up to %v", records.place())
	} else if err != io.EOF {
		return nil, fmt.Errorf("%v: %w", records.place(), err)
	}
	return g, nil
}
