package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/direct"
	"github.com/tarnstore/tarn/rpc/format"
)

const (
	// SmallBytes is the size below which an input is one batch for each shard.
	SmallBytes = 1 << 20
	// These bound the rows of such an input, which nulls and compression can make far more than its size.
	smallRowsBytes, smallRowsMax = 32 << 20, SmallBytes / 2
)

// step is a change, in the form that a producer takes.
type step struct {
	format.Change
	at     format.Place
	marker bool // it is no row of the input

	change  client.Change
	keeping direct.Keeping
}

func (s *step) value(table bool) any {
	switch {
	case !table:
		return &s.Row
	case len(s.Kept) > 0:
		s.keeping = direct.Keeping{Row: s.Row, Kept: s.Kept}
		return &s.keeping
	}
	s.change = client.Change{Op: s.Op, Row: &s.Row}
	return &s.change
}

func (s *step) clone() *step {
	c := &step{Change: s.Change, at: s.at, marker: s.marker}
	if c.Row = s.Row.Clone(); s.Action == format.Carry {
		c.From = s.From.Clone()
	}
	return c
}

func (u *Upload) isTable() bool { return u.target.Changelog != "" }

// each makes one pass. It visits the good rows, each valid only for the call, and gives bad ones to skip if they may be skipped.
func (u *Upload) each(target format.Target, activity string, skip func(*format.RowError) error, visit func(*step) error) error {
	var s step
	reader, err := u.file.Rows(target, activity)
	for err == nil {
		var change *format.Change
		if change, err = reader.Read(); err == nil {
			if s.Change, s.at = *change, reader.Place(); s.Action == format.Truncate {
				s.Row = s.Row.Clone() // for its marker
			}
			if err := visit(&s); err != nil {
				return err
			}
		} else if bad := new(format.RowError); u.input.Skip != nil && errors.As(err, &bad) {
			if err = u.reading.Err(); err == nil && skip != nil {
				err = skip(bad)
			}
		}
	}
	if err != io.EOF {
		return u.inInput(err)
	} else if u.becomeMarker(&s) {
		return visit(&s)
	}
	return nil
}

func (u *Upload) inInput(err error) error { return fmt.Errorf("%s: %w", u.input.Name, err) }

func (u *Upload) skip(bad *format.RowError) error { return u.input.Skip(u.file, bad) }

func (u *Upload) send() error {
	if size := u.input.Size; size >= 0 && size < SmallBytes {
		if err := u.sendSmall(); err != errNotSmall {
			return err
		}
	}
	if u.input.Size >= 0 && (!u.checked || direct.Replaying(u.producer)) {
		if err := u.check(); err != nil {
			return err
		}
	}
	table, unplaced := u.isTable(), func(r client.Result) { u.note(r, format.Place{}) }
	return u.each(u.target, "writing", u.skip, func(s *step) error {
		if s.Action != format.Store {
			return u.sideStep(s)
		}
		done := unplaced // a stream refuses no row that fits
		if s.marker {
			done = nil
		} else if table {
			at := s.at
			done = func(r client.Result) { u.note(r, at) }
		}
		u.given++
		return u.producer.Write(u.reading, s.value(table), done)
	})
}

// rehearse reads a file through for a dataset that is yet to be, so that a bad file changes nothing.
func (u *Upload) rehearse(target format.Target) error {
	if u.checked = u.input.Size >= 0; !u.checked {
		return nil
	}
	return u.each(target, "checking", nil, func(*step) error { return u.reading.Err() })
}

// check reads a large input through, and stores nothing.
func (u *Upload) check() (err error) {
	errEnough := errors.New("the check has failed")
	resumed := direct.Replaying(u.producer)
	conflict := u.producer.CheckResume(u.reading, func(yield func(any) bool) {
		err = u.each(u.target, "checking", nil, func(s *step) error {
			if resumed && s.Action == format.Store && !yield(s.value(u.isTable())) {
				return errEnough
			}
			return u.reading.Err()
		})
	})
	if err == nil || err == errEnough {
		return conflict
	}
	return err
}

var errNotSmall = errors.New("the rows take too much memory")

func (u *Upload) sendSmall() error {
	var steps []*step
	var skipped []*format.RowError
	bytes := 0
	weigh := func(more int) error {
		if bytes += more; bytes > smallRowsBytes || len(steps)+len(skipped) > smallRowsMax {
			return errNotSmall
		}
		return nil
	}
	err := u.each(u.target, "writing", func(bad *format.RowError) error {
		skipped = append(skipped, bad)
		return weigh(len(bad.Raw) + 256)
	}, func(s *step) error {
		steps = append(steps, s.clone())
		return weigh(len(s.Row.Bytes()) + 32)
	})
	if errors.Is(err, errNotSmall) {
		return errNotSmall
	}
	for i := 0; err == nil && i < len(skipped); i++ {
		err = u.skip(skipped[i])
	}
	if err == nil && direct.Replaying(u.producer) {
		err = u.producer.CheckResume(context.WithoutCancel(u.reading), func(yield func(any) bool) {
			for _, s := range steps {
				if s.Action == format.Store && !yield(s.value(u.isTable())) {
					return
				}
			}
		})
	}
	for err == nil && len(steps) > 0 {
		steps, err = u.sendRun(steps)
	}
	return err
}

// sendRun takes a side step, or writes the rows up to the next one together.
func (u *Upload) sendRun(steps []*step) (rest []*step, _ error) {
	var rows []any
	for len(rows) < len(steps) && steps[len(rows)].Action == format.Store {
		rows = append(rows, steps[len(rows)].value(u.isTable()))
	}
	if len(rows) == 0 {
		return steps[1:], u.sideStep(steps[0])
	}
	results, err := u.producer.WriteSync(u.reading, rows...)
	for i, result := range results {
		if !steps[i].marker {
			u.tally(result, steps[i].at)
		}
	}
	return steps[len(rows):], err
}
