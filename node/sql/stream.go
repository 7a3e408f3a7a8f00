package sql

import (
	"cmp"
	"fmt"
	"reflect"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/rpc/kafka/records"
)

func (x *execution) createStream(s *syntax.CreateStream) error {
	columns := s.Columns
	if columns == nil {
		raw, err := syntax.Parse("CREATE STREAM s (" + records.RawColumns + ")")
		if err != nil {
			return err
		}
		columns = raw[0].(*syntax.CreateStream).Columns
	}
	d, fields, err := declare(s.Name, columns)
	if err != nil {
		return err
	}
	if w := s.Watermark; w != nil {
		i, err := catalog.ColumnIndex(d.Schema, w.Column.Name)
		if err == nil && fields[i].Type.Kind != row.KindTimestamp && fields[i].Type.Kind != row.KindTimestampLTZ {
			err = fmt.Errorf("a watermark needs a TIMESTAMP column, and %q is %s", fields[i].Name, fields[i].Type)
		}
		if err != nil {
			return at(w.Column.Pos, err)
		}
		d.Watermark = &catalog.Watermark{Column: fields[i].Name, Delay: w.Delay}
	}
	if err := setOptions(&d, s.Options); err != nil {
		return err
	}
	return x.create(s.Name, s.IfNotExists, func(int) (catalog.Definition, error) { return d, nil })
}

func (x *execution) alterStream(s *syntax.AlterStream) error {
	return x.alter(s.Name, "stream", s.IfExists, func(d *catalog.Definition) (changed bool, err error) {
		old := d.Options
		for _, option := range s.Reset {
			err = cmp.Or(err, at(option.Pos, d.Options.Reset(option.Name)))
		}
		err = cmp.Or(err, setOptions(d, s.Set), d.Options.CheckChangeFrom(old))
		return !reflect.DeepEqual(d.Options, old), err
	})
}
