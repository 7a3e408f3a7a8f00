package sql

import (
	"errors"
	"fmt"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/history"
	"github.com/tarnstore/tarn/node/job"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/rpc/pb"
)

// restore archives the table first, so that it can itself be undone.
func (x *execution) restore(s *syntax.Restore) error {
	table, err := x.dataset(s.Name, "table")
	if err != nil {
		return err
	}
	source := table
	if s.Branch != nil {
		if source, err = x.cluster.Catalog().Branch(table, s.Branch.Name); err == nil && source.ID == table.ID {
			err = errors.New("a branch cannot be restored to itself")
		} else if err == nil {
			_, _, err = new(table.Definition).AdoptColumns(&source.Definition) // only a trial
		}
		if err != nil {
			return at(s.Branch.Pos, err)
		}
	}
	held, err := x.hold(source, s.AsOf)
	if err != nil {
		return err
	}
	before, err := x.archiveFully(table)
	if err == nil && source != table {
		err = x.adoptColumns(s.Name, source.ID)
	}
	if err != nil {
		return err
	}
	var rows int64
	err = x.patiently(func() (err error) {
		rows, err = x.archiver.Restore(x.ctx, table, source.ID, held.Version)
		return err
	})
	if x.audit(); err != nil {
		return pb.Errorf(pb.Code_CODE_INTERNAL, "%v; some rows may have been restored: run the statement again, or go back to version %d", err, before)
	}
	x.notice(fmt.Sprintf("changed %s; version %d has the table as it was before", counted(rows, "row"), before))
	for _, j := range x.rights.View().JobsUsing(table.ID) {
		if graph, err := job.Plan(x.state, j); err == nil && len(graph.Groupings) > 0 && j.Use(table.ID).Writes {
			x.notice(fmt.Sprintf("job %s keeps its own totals, which its next results will write over these rows; DROP JOB forgets them, and a replacement does not", j.Name))
		}
	}
	return nil
}

func (x *execution) adoptColumns(name syntax.Name, from catalog.DatasetID) error {
	var notices []string
	err := x.alter(name, "table", false, func(d *catalog.Definition) (changed bool, err error) {
		source := x.cluster.Catalog().Datasets[from]
		if source == nil || source.Main() != d.Main() {
			return false, pb.Refuse(pb.Code_CODE_NOT_FOUND, "the branch was dropped")
		}
		changed, notices, err = d.AdoptColumns(&source.Definition)
		return changed, err
	})
	x.notice(notices...)
	return err
}

// truncate takes effect with the definition. The archive follows, and its earlier versions keep the rows.
func (x *execution) truncate(s *syntax.Truncate) error {
	stream, err := x.dataset(s.Name, anyKind)
	if err != nil {
		return err
	} else if stream.Table != nil {
		return at(s.Name.Pos, fmt.Errorf("%s is a table, and TRUNCATE is for a stream; use DELETE FROM %s", stream.FullName(), stream.QuotedName()))
	}
	ends, missing, err := x.survey(stream.Shards, anyReport)
	if err != nil {
		return err
	} else if missing > 0 {
		return pb.Refuse(pb.Code_CODE_UNAVAILABLE, "%d of the stream's partitions have no leader", missing)
	}
	var removed int64
	err = x.alter(s.Name, "stream", false, func(d *catalog.Definition) (changed bool, err error) {
		if d.ID != stream.ID {
			return false, pb.Refuse(pb.Code_CODE_NOT_FOUND, "the stream was dropped")
		}
		truncated, state := make([]log.Offset, d.Options.Partitions), x.cluster.Catalog()
		copy(truncated, d.Truncated)
		removed = 0
		for position, shard := range stream.Shards {
			end := log.Offset(ends.Shards[shard].End)
			removed, truncated[position] = removed+int64(max(0, end-history.Start(state, d, position))), max(truncated[position], end)
		}
		d.Truncated = truncated
		return removed > 0, nil
	})
	if err != nil {
		return err
	}
	if x.notice("removed " + counted(removed, "row")); removed > 0 {
		if _, err := x.archiveFully(stream); err != nil {
			x.notice(fmt.Sprintf("the archive does not show that yet: %v", err))
		}
	}
	return nil
}
