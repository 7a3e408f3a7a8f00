package sql

import (
	"cmp"
	"errors"
	"reflect"
	"slices"

	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/rpc/direct"
	"github.com/tarnstore/tarn/rpc/pb"
)

func (x *execution) createTable(s *syntax.CreateTable) error {
	d, fields, err := declare(s.Name, s.Columns)
	if err != nil {
		return err
	}
	for _, column := range slices.Concat(s.PrimaryKey, s.PartitionBy) {
		if _, err := catalog.ColumnIndex(d.Schema, column.Name); err != nil {
			return at(column.Pos, err)
		}
	}
	d.Comment = s.Comment
	options, err := setOwnOptions(&d, s.Options)
	if err != nil {
		return err
	}
	var notices []string
	err = x.create(s.Name, s.IfNotExists, func(nodes int) (_ catalog.Definition, err error) {
		d.Table = new(spec.Definition)
		if d.Schema, *d.Table, notices, err = spec.Define(fields, names(s.PrimaryKey), names(s.PartitionBy), options, nodes); err != nil {
			return d, atOption(s.Options, nil, err)
		}
		_, layout, err := d.Compile()
		if err == nil {
			d.Options.Partitions = layout.Homes
		}
		return d, err
	})
	if err == nil {
		x.notice(notices...)
	}
	return err
}

func names(idents []syntax.Ident) (list []string) {
	for _, ident := range idents {
		list = append(list, ident.Name)
	}
	return list
}

// commentOption is how Spark sets a table's comment.
const commentOption = "comment"

// setOwnOptions sets those that the catalog keeps itself, and returns the others.
func setOwnOptions(d *catalog.Definition, all []syntax.Option) (others []spec.Option, err error) {
	for _, option := range all {
		switch {
		case catalog.StorageOption(option.Key):
			err = cmp.Or(err, at(option.Pos, d.Options.Set(option.Key, option.Value, d.Schema)))
		case catalog.Fold(option.Key) == commentOption:
			d.Comment = option.Value
		default:
			others = append(others, spec.Option{Name: option.Key, Value: option.Value})
		}
	}
	return others, err
}

// atOption points at the option that is at fault, if one is.
func atOption(set []syntax.Option, reset []syntax.Ident, err error) error {
	if fault, ok := errors.AsType[*spec.OptionError](err); ok {
		for _, option := range set {
			reset = append(slices.Clip(reset), syntax.Ident{Pos: option.Pos, Name: option.Key})
		}
		for _, option := range reset {
			if catalog.Fold(option.Name) == catalog.Fold(fault.Name) {
				return at(option.Pos, err)
			}
		}
	}
	return err
}

// alterTable takes the added columns that are known to have no values.
func (x *execution) alterTable(s *syntax.AlterTable, empty ...string) error {
	var notices []string
	var periodOwed bool
	err := x.alter(s.Name, "table", s.IfExists, func(d *catalog.Definition) (changed bool, err error) {
		old := *d
		var reset []string
		for _, option := range s.Reset {
			switch {
			case catalog.StorageOption(option.Name):
				_ = d.Options.Reset(option.Name) // fails only for other names
			case catalog.Fold(option.Name) == commentOption:
				d.Comment = ""
			default:
				reset = append(reset, option.Name)
			}
		}
		set, err := setOwnOptions(d, s.Set)
		if err != nil {
			return false, err
		}
		if notices, err = alterOptions(d, set, reset, empty); err != nil {
			return false, atOption(s.Set, s.Reset, err)
		}
		was, is := producerOf(&old), producerOf(d)
		// Paimon's schema file shows the comment, and whether there is a changelog.
		if periodOwed = was == spec.FullCompaction && is != was; d.Comment != old.Comment || (was == spec.None) != (is == spec.None) {
			d.NextSchema(d.Schema)
		}
		return d.Comment != old.Comment || !reflect.DeepEqual(d.Options, old.Options) || !reflect.DeepEqual(d.Table, old.Table), nil
	})
	if unchecked, ok := errors.AsType[*uncheckedError](err); ok {
		if err := x.checkEmpty(unchecked); err != nil {
			return err
		}
		return x.alterTable(s, unchecked.columns...)
	} else if err != nil {
		return err
	}
	if x.notice(notices...); periodOwed && x.compact(s.Name, true) != nil {
		x.notice("the change is made, but some buckets have yet to log their last period; see tarn status")
	}
	return nil
}

func producerOf(d *catalog.Definition) spec.Producer {
	t, _, err := d.Compile()
	if err != nil {
		return spec.None
	}
	return t.Producer
}

func (x *execution) compact(name syntax.Name, periodOnly bool) error {
	table, err := x.dataset(name, "table")
	if err != nil {
		return err
	}
	return x.onEach(table.Shards, func(leaders direct.Shards, w work) error {
		return leaders.Compact(w.ctx, &pb.CompactRequest{Shard: w.shard, PeriodOnly: periodOnly})
	})
}
