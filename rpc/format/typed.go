package format

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format/internal/chars"
	"github.com/tarnstore/tarn/rpc/format/internal/convert"
	"github.com/tarnstore/tarn/rpc/format/internal/guess"
)

// typedFile is Avro or Parquet.
type typedFile interface {
	Fields() []row.Field
	Next(dst []byte) (encoded []byte, unfit error, err error)
	Close()
}

type typedRecords struct {
	file   typedFile
	fields []row.Field
	schema *row.Schema
	// asMeant has text and bytes where the target does, so that a reject is read back the same.
	asMeant *row.Schema

	encoded []byte
	unfit   error
	at      Place
	repeat  bool
}

func (f *File) openTyped(p *pass, file typedFile) error {
	p.closers = append(p.closers, file.Close)
	schema, err := row.NewResultSchema(file.Fields())
	if err != nil {
		return err
	}
	p.records = &typedRecords{file: file, fields: file.Fields(), schema: schema, at: Place{Binary: true}}
	return f.checkOptions(f.format)
}

func (r *typedRecords) next() (err error) {
	if r.repeat {
		r.repeat = false
		return nil
	}
	r.at.Line, r.at.offset = r.at.Line+1, r.at.offset+int64(len(r.encoded))
	r.encoded, r.unfit, err = r.file.Next(r.encoded[:0])
	return err
}

func (r *typedRecords) again()                    { r.repeat = true }
func (r *typedRecords) place() Place              { return r.at }
func (r *typedRecords) ahead(chars.Reach) records { return nil }
func (r *typedRecords) observe(*guess.Row) error  { return nil }

func (r *typedRecords) raw() []byte {
	whole, _, err := cmp.Or(r.asMeant, r.schema).Next(r.encoded)
	if err != nil {
		whole, _, err = r.schema.Next(r.encoded)
	}
	if err != nil {
		return nil
	}
	return cell.AppendJSON(nil, whole, chars.RecordBytesMax)
}

func (r *typedRecords) describe(g *guess.Row) (bool, error) {
	for _, f := range r.fields {
		column, err := g.Column(f.Name)
		if err != nil {
			return false, err
		}
		column.Declare(f.Type)
	}
	return false, nil
}

// typedColumn gives a column its value.
type typedColumn struct {
	at int // in the file, or -1
	// lone is the file's column as a schema of its own, if its values must be converted.
	lone   *row.Schema
	source *convert.Source
}

func (r *typedRecords) decoder(t *target) (func() error, error) {
	columns, op, err := r.match(t)
	meant := r.schema.Fields()
	for i, c := range columns {
		if c.at >= 0 {
			retype(&meant[c.at].Type, t.Columns[i].Type)
		}
	}
	r.asMeant, _ = row.NewResultSchema(meant) // as valid as the file's own
	var values [][]byte
	var text []byte
	return func() (err error) {
		if r.unfit != nil {
			return r.unfit
		}
		values, _ = cell.Split(values[:0], r.fields, r.encoded)
		kind, dst := row.Insert, t.buffer
		if op >= 0 && values[op] != nil {
			kind, err = parseOp(string(cell.Bytes(values[op])))
		}
		for i := 0; i < len(columns) && err == nil; i++ {
			switch c, column := &columns[i], t.Columns[i]; {
			case c.at < 0 || values[c.at] == nil:
				dst, err = column.AppendNull(dst)
			case c.lone == nil:
				dst = cell.Append(dst, &column.Type, values[c.at])
			default:
				if text, err = c.appendJSON(text[:0], values[c.at]); err == nil {
					dst, err = column.AppendJSON(dst, string(text[len(`{"v":`):len(text)-1]), c.source)
				}
			}
		}
		if err != nil {
			return err
		}
		return t.store(kind, dst)
	}, err
}

func (c *typedColumn) appendJSON(dst, value []byte) ([]byte, error) {
	alone, err := cell.Adopt(c.lone, value)
	if err != nil {
		return nil, err
	} else if dst = cell.AppendJSON(dst, alone, chars.RecordBytesMax); len(dst) == chars.RecordBytesMax {
		return nil, chars.ErrTooLong
	}
	return dst, nil
}

func (r *typedRecords) match(t *target) (columns []typedColumn, op int, err error) {
	columns, op = slices.Repeat([]typedColumn{{at: -1}}, len(t.Columns)), -1
	for i, f := range r.fields {
		switch at := t.member(f.Name); {
		case at == ignoredColumn:
		case at == unknownColumn:
			return nil, 0, t.unknown(f.Name, " in the file's schema")
		case at == opColumn && f.Type.Kind != row.KindString:
			return nil, 0, fmt.Errorf("column %q must be text, not %s", f.Name, f.Type)
		case at == opColumn:
			op = i
		case columns[at].at >= 0:
			return nil, 0, fmt.Errorf("duplicate column %q in the file's schema", f.Name)
		case t.AddColumns && lacksField(t.Columns[at], f.Type):
			return nil, 0, ErrNewColumn
		case storedAlike(f.Type, t.Columns[at].Type):
			columns[at].at = i
		default:
			f.Name, f.Type.NotNull = "v", true
			columns[at] = typedColumn{at: i, source: sourceOf(f.Type)}
			if columns[at].lone, err = row.NewResultSchema([]row.Field{f}); err != nil {
				return nil, 0, err
			}
		}
	}
	for at, column := range t.Columns {
		if column.Type.NotNull && columns[at].at < 0 {
			return nil, 0, fmt.Errorf("the file lacks column %q, which is %s", column.Name, column.Type)
		}
	}
	return columns, op, nil
}

// retype swaps STRING and BINARY, which are stored alike.
func retype(own *row.Type, target row.Type) {
	switch {
	case own.Kind == row.KindString && target.Kind == row.KindBinary:
		own.Kind = row.KindBinary
	case own.Kind == row.KindBinary && target.Kind != row.KindBinary:
		own.Kind = row.KindString
	case own.Elem != nil && target.Elem != nil:
		retype(own.Elem, *target.Elem)
	}
	for i, f := range own.Fields {
		if at := slices.IndexFunc(target.Fields, func(other row.Field) bool { return strings.EqualFold(other.Name, f.Name) }); at >= 0 {
			retype(&own.Fields[i].Type, target.Fields[at].Type)
		}
	}
}

func lacksField(column *convert.Column, t row.Type) bool {
	return column.Type.Kind == row.KindStruct && slices.ContainsFunc(t.Fields, func(f row.Field) bool {
		at := column.Exactly(f.Name)
		return at < 0 || lacksField(column.Columns[at], f.Type)
	})
}

// storedAlike reports whether every value of one type is, as it is, the same value of another.
func storedAlike(from, to row.Type) bool {
	from.NotNull = to.NotNull
	return from.String() == to.String() || from.Kind >= row.KindTinyInt && from.Kind < to.Kind && to.Kind <= row.KindBigInt
}

func sourceOf(t row.Type) *convert.Source {
	source := &convert.Source{Fields: map[string]*convert.Source{}}
	switch {
	case t.Kind == row.KindString:
		source.Meaning = convert.Characters
	case t.Kind == row.KindBinary:
		source.Meaning = convert.Bytes
	case t.Elem != nil:
		source.Elem = sourceOf(*t.Elem)
	}
	for _, f := range t.Fields {
		source.Fields[f.Name] = sourceOf(f.Type)
	}
	return source
}
