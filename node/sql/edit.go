package sql

import (
	"crypto/rand"
	"sync/atomic"

	"github.com/tarnstore/tarn/node/sql/local"
	"github.com/tarnstore/tarn/node/sql/query"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/rpc/direct"
	"github.com/tarnstore/tarn/rpc/pb"
)

func (x *execution) aimEdit(s syntax.Statement, name syntax.Name, text string) (*target, error) {
	t, err := x.aim(&name, nil, "table", s.Position(), text, func(source query.Source) (*query.Plan, error) { return query.New(s, source, x.now) })
	if err == nil {
		err = at(name.Pos, x.rights.NeedOn(x.needs, t.Dataset))
	}
	if err == nil {
		_, err = local.EditKind(s, t.table)
	}
	return t, err
}

// edit has every bucket rehearse before any changes a row, so that a mistake changes nothing.
// It returns how many rows were changed.
func (x *execution) edit(s syntax.Statement, name syntax.Name, text string) (int64, error) {
	t, err := x.aimEdit(s, name, text)
	if err != nil {
		return 0, err
	}
	id := make([]byte, 16)
	_, _ = rand.Read(id) // never fails
	pass := func(rehearse bool) (int64, error) {
		var total atomic.Int64
		err := x.onEach(t.shards(), func(leaders direct.Shards, w work) error {
			rows, err := leaders.Edit(w.ctx, &pb.EditRequest{Shard: w.shard, Statement: t.statement, Id: id, Rehearse: rehearse})
			total.Add(rows)
			return err
		})
		return total.Load(), err
	}
	if _, err := pass(true); err != nil {
		return 0, t.placed(err)
	}
	if err := x.stillHas(x.needs); err != nil {
		return 0, err
	}
	rows, err := pass(false)
	if failed := pb.ErrorOf(err); failed != nil {
		failed.NoEffect, failed.Message = false, failed.Message+"; some rows may have been changed"
	}
	return rows, t.placed(err)
}

func (x *execution) editRows(s syntax.Statement, name syntax.Name, text, verb string) error {
	rows, err := x.edit(s, name, text)
	if err == nil {
		x.notice(verb + " " + counted(rows, "row"))
	}
	return err
}

func (x *execution) dropPartition(s *syntax.DropPartition) error {
	if _, err := x.dataset(s.Name, "table"); err != nil {
		return unlessAbsent(s.IfTableExists, err)
	}
	rows, err := x.edit(s, s.Name, s.Text)
	if err == nil && rows == 0 && !s.IfExists {
		return pb.Refuse(pb.Code_CODE_NOT_FOUND, "the table has no rows in such a partition; DROP IF EXISTS PARTITION allows that")
	} else if err == nil {
		x.audit()
		x.notice("deleted " + counted(rows, "row"))
	}
	return err
}
