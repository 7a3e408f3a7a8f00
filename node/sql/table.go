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
	storage, options := sortOptions(s.Options)
	if err := setOptions(&d, storage); err != nil {
		return err
	}
	var notices []string
	err = x.create(s.Name, s.IfNotExists, func(nodes int) (_ catalog.Definition, err error) {
		d.Comment, d.Table = s.Comment, new(spec.Definition)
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

// sortOptions sets apart those that a table takes as a stream does.
func sortOptions(all []syntax.Option) (storage []syntax.Option, others []spec.Option) {
	for _, option := range all {
		if catalog.StorageOption(option.Key) {
			storage = append(storage, option)
		} else {
			others = append(others, spec.Option{Name: option.Key, Value: option.Value})
		}
	}
	return storage, others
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

func (x *execution) alterTable(s *syntax.AlterTable) error {
	var notices []string
	var periodOwed bool
	err := x.alter(s.Name, "table", s.IfExists, func(d *catalog.Definition) (changed bool, err error) {
		old := *d
		storage, set := sortOptions(s.Set)
		var reset []string
		for _, option := range s.Reset {
			if catalog.StorageOption(option.Name) {
				err = cmp.Or(err, d.Options.Reset(option.Name))
			} else {
				reset = append(reset, option.Name)
			}
		}
		if err := cmp.Or(err, setOptions(d, storage)); err != nil {
			return false, err
		}
		d.Table = new(spec.Definition)
		*d.Table, notices, err = spec.Alter(d.Schema, *old.Table, set, reset)
		periodOwed = err == nil && logsPeriods(&old) && !logsPeriods(d)
		return !reflect.DeepEqual(d.Options, old.Options) || !reflect.DeepEqual(d.Table, old.Table), atOption(s.Set, s.Reset, err)
	})
	if err != nil {
		return err
	}
	if x.notice(notices...); periodOwed && x.compact(s.Name, true) != nil {
		x.notice("the change is made, but some buckets have yet to log their last period; see tarn status")
	}
	return nil
}

func logsPeriods(d *catalog.Definition) bool {
	t, _, err := d.Compile()
	return err == nil && t.Producer == spec.FullCompaction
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
