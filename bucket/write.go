package bucket

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/raft"
)

// Write merges a client's batch and proposes the result, unless the batch repeats an earlier
// one. It does not wait for the commit. After an error this attempt has changed no row. Its
// refusals are those of raft.Leader.Append, those that this package declares, and an
// evolve.FutureError. Rows of a past schema are converted first, so a column that they lack is null.
func (l *Leader) Write(ctx context.Context, data []byte, inDoubt time.Duration) (raft.Pending, error) {
	return l.admit(ctx, data, inDoubt, func(batch.Header) (raft.Pending, error) {
		var inputs []input
		pending, err := l.change(ctx, data[:batch.HeaderSize], func(d *draft) error {
			all, err := openRows(data)
			if err != nil {
				return err
			} else if inputs, err = d.parse(all, true, nil); err != nil {
				return err
			}
			return eachKey(inputs, d.mergeKey)
		})
		return pending, l.confirmRefusal(ctx, inputs, err)
	})
}

// admit calls store with the turn, for a batch that comes next.
func (l *Leader) admit(ctx context.Context, data []byte, inDoubt time.Duration, store func(batch.Header) (raft.Pending, error)) (raft.Pending, error) {
	h, err := batch.ParseHeader(data)
	if err != nil {
		return raft.Pending{}, fmt.Errorf("%w batch: %w", ErrMalformed, err)
	} else if err := l.lock(ctx); err != nil {
		return raft.Pending{}, err
	}
	defer l.unlock()
	if pending, err := l.raft.Judge(ctx, h, inDoubt); err != nil || pending.Repeat {
		return pending, err
	}
	return store(h)
}

// confirmRefusal makes the refusal of a batch final, if err is one. It needs the turn.
func (l *Leader) confirmRefusal(ctx context.Context, inputs []input, err error) error {
	if errors.Is(err, ErrElsewhere) {
		// With the assignments committed, a delayed copy of the batch is refused too.
		_, err = l.locate(ctx, inputs)
		err = cmp.Or(err, ErrElsewhere)
	}
	if _, refused := errors.AsType[*RowError](err); refused || errors.Is(err, ErrElsewhere) || errors.Is(err, ErrResultTooLarge) {
		err = cmp.Or(l.awaitFinal(ctx, l.last), err)
	}
	return err
}

// change proposes one batch's worth of changes to rows, and ends periods around it as the
// table asks. It needs the turn.
func (l *Leader) change(ctx context.Context, cause []byte, fill func(*draft) error) (raft.Pending, error) {
	var d *draft
	for err := errPeriodOpen; err != nil; {
		d, err = l.build(ctx, func(d *draft) error {
			if d.summary.periodOpen() && d.table.Producer != spec.FullCompaction {
				return errPeriodOpen
			}
			d.countBatch()
			return fill(d)
		})
		if errors.Is(err, errPeriodOpen) {
			if err := l.endPeriod(ctx, false); err != nil {
				return raft.Pending{}, err
			}
		} else if err != nil {
			return raft.Pending{}, err
		}
	}
	pending, err := l.propose(ctx, d, cause)
	if err == nil && d.summary.periodFull(d.table) {
		_ = l.endPeriod(ctx, false) // the batch stands; Maintain ends what this could not
	}
	return pending, err
}

func eachKey(inputs []input, visit func([]input) error) error {
	for len(inputs) > 0 {
		n := 1
		for n < len(inputs) && bytes.Equal(inputs[n].id, inputs[0].id) {
			n++
		}
		if err := visit(inputs[:n]); err != nil {
			return err
		}
		inputs = inputs[n:]
	}
	return nil
}
