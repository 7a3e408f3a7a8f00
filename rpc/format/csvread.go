package format

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/log/suggest"
)

// csvEncoder turns CSV records into rows, by the names in their header.
type csvEncoder struct {
	records csvRecords
	schema  *row.Schema

	columns     []csvColumn // one for each cell of the header
	blankIsNull bool        // a blank line is a row

	// values has a *row.Text or nil for each of the schema's columns, and boxed
	// is the same slice. Both spare an allocation in making an interface.
	values []any
	boxed  any
}

type csvColumn struct {
	index    int  // in the schema
	hasEmpty bool // its type has an empty value, which "" stands for
	text     row.Text
}

func (e *csvEncoder) appendNext(dst []byte) ([]byte, error) {
	if e.columns == nil {
		if err := e.readHeader(); err != nil {
			return nil, err
		}
	}
	if err := e.nextRecord(); err != nil {
		return nil, err
	}
	err := e.fillValues()
	if err == nil {
		dst, err = e.schema.Append(dst, e.boxed)
	}
	if err != nil {
		return nil, e.records.input.reject(err)
	}
	return dst, nil
}

// nextRecord skips blank lines, as far as they cannot be rows. In a file of one
// column, a line of spaces is a value.
func (e *csvEncoder) nextRecord() (err error) {
	input := e.records.input
	if len(e.columns) == 1 {
		err = input.next()
		for err == nil && !e.blankIsNull && len(input.content()) == 0 {
			err = input.next()
		}
	} else {
		err = input.nextFilled()
	}
	if err != nil {
		return err
	}
	return e.records.split()
}

func (e *csvEncoder) fillValues() error {
	switch {
	case e.records.fault != nil:
		return e.records.fault
	case e.records.count != len(e.columns):
		return fmt.Errorf("the number of cells is %d, and the header has %d", e.records.count, len(e.columns))
	}
	record := string(e.records.input.text)
	for i, c := range e.records.cells {
		column := &e.columns[i]
		if c.start == c.end && (!c.quoted || !column.hasEmpty) {
			e.values[column.index] = nil
			continue
		}
		column.text = row.Text(c.value(record))
		e.values[column.index] = &column.text
	}
	return nil
}

func (e *csvEncoder) readHeader() error {
	if err := e.nextRecord(); err != nil {
		return err
	}
	input, fields := e.records.input, e.schema.Fields()
	columns, err := e.matchHeader(fields)
	if err != nil {
		return input.fail(cmp.Or(explainHeader(input.content()), err))
	}
	for i, f := range fields {
		if f.Type.NotNull && !hasColumn(columns, i) {
			return input.fail(fmt.Errorf("the header lacks column %q, which is %s", f.Name, f.Type))
		}
	}
	e.columns, e.values = columns, make([]any, len(fields))
	e.boxed = e.values
	e.blankIsNull = len(columns) == 1 && !fields[columns[0].index].Type.NotNull
	return nil
}

func (e *csvEncoder) matchHeader(fields []row.Field) (columns []csvColumn, err error) {
	if e.records.fault != nil {
		return nil, fmt.Errorf("in the header, %w", e.records.fault)
	}
	header := string(e.records.input.text)
	for i, c := range e.records.cells {
		name := c.value(header)
		index, found := e.schema.Index(name)
		switch {
		case name == "":
			return nil, fmt.Errorf("cell %d of the header is empty; each must name a column", i+1)
		case !found:
			return nil, unknownColumn(name, fields, i == 0)
		case hasColumn(columns, index):
			return nil, fmt.Errorf("duplicate column %q in the header", name)
		}
		kind := fields[index].Type.Kind
		columns = append(columns, csvColumn{index: index, hasEmpty: kind == row.KindString || kind == row.KindBinary})
	}
	return columns, nil
}

func hasColumn(columns []csvColumn, index int) bool {
	return slices.ContainsFunc(columns, func(c csvColumn) bool { return c.index == index })
}

func unknownColumn(name string, fields []row.Field, first bool) error {
	hint := suggest.Hint(name, fieldNames(fields))
	if hint == "" && first {
		hint = "; the first line must name the columns"
	}
	return fmt.Errorf("unknown column %.80q in the header%s", name, hint)
}
