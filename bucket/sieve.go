package bucket

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/raft"
)

// errScreened throws a draft away.
var errScreened = errors.New("the draft was only a trial")

// sieve merges rows of a transaction, and rejects those that are refused.
type sieve struct {
	txn       batch.Txn
	rows      rows
	committed bool // so the rows cannot go back to their writer, for another bucket

	refused map[int]*RowError // by row
	inputs  []input           // of the latest draft
}

// sift needs the turn. Rows cost no more than in a Write until one is refused. Then all are screened
// once, so that a batch of bad rows does not take a draft for each.
func (l *Leader) sift(ctx context.Context, cause []byte, s *sieve) (raft.Pending, error) {
	s.refused = map[int]*RowError{}
	for screened := false; ; {
		pending, err := l.change(ctx, cause, s.fill)
		refusal, refused := errors.AsType[*RowError](err)
		if refused && !screened {
			if _, err = l.build(ctx, s.screen); errors.Is(err, errScreened) {
				screened = true
				continue
			}
		} else if refused && s.refused[refusal.Row] == nil {
			s.refused[refusal.Row] = refusal // it passed alone, and not with the others
			continue
		}
		if !errors.Is(err, ErrResultTooLarge) || s.rows.count > 1 || len(s.refused) > 0 {
			return pending, err
		}
		s.refused[0] = &RowError{Err: err}
	}
}

func (s *sieve) refuse(e *RowError) { s.refused[e.Row] = e }

// each visits the keys, without the rows that are refused so far.
func (s *sieve) each(d *draft, visit func([]input) error) (err error) {
	if s.inputs, err = d.parse(s.rows, true, s.refuse); err != nil {
		return err
	} else if len(s.refused) > 0 {
		s.inputs = slices.DeleteFunc(s.inputs, func(in input) bool { return s.refused[int(in.number)] != nil })
	}
	return eachKey(s.inputs, func(inputs []input) error {
		if err := visit(inputs); !s.committed || !errors.Is(err, ErrElsewhere) {
			return err
		}
		// Staging assigned no key for these rows, under options that have changed since.
		for _, in := range inputs {
			s.refuse(d.refuse(int(in.number), in.row, errors.New("the key belongs to another bucket")))
		}
		return nil
	})
}

func (s *sieve) fill(d *draft) error {
	if err := s.each(d, d.mergeKey); err != nil {
		return err
	}
	return d.reject(s.txn, s.rows, s.refused)
}

func (s *sieve) screen(d *draft) error {
	err := s.each(d, func(inputs []input) error {
		f, err := d.begin(inputs)
		if err != nil {
			return err
		}
		return s.screenKey(d, f, inputs)
	})
	if err != nil {
		return err
	}
	return errScreened
}

// screenKey folds a key's rows together, and if that is refused, each into what the good ones
// before it have left.
func (s *sieve) screenKey(d *draft, f found, inputs []input) error {
	try := func(some ...input) (after record, refusal *RowError, err error) {
		d.entry, d.rewritten = entry{}, 0
		if err := d.folder.Load(d.stateOf(&f)); err != nil {
			return after, nil, d.leader.bucket.fail(err)
		}
		after, _, err = d.fold(&f, some)
		if refusal, refused := errors.AsType[*RowError](err); refused {
			return after, refusal, nil
		}
		return after, nil, err
	}
	if _, refusal, err := try(slices.Clone(inputs)...); refusal == nil {
		return err
	}
	for _, in := range inputs {
		after, refusal, err := try(in)
		if err != nil {
			return err
		} else if refusal != nil {
			s.refuse(refusal)
			continue
		}
		after.row, after.memory, after.removedAt = bytes.Clone(after.row), bytes.Clone(after.memory), d.now
		f.record = after
	}
	return nil
}
