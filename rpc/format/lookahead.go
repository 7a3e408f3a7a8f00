package format

import (
	"errors"
	"io"
	"time"

	"github.com/tarnstore/tarn/rpc/format/internal/chars"
)

// How far a guess looks ahead in a pipe, which must be held in memory. In a file a brief look goes
// as far, and a patient one to the end.
const (
	lookBytes       = 8 << 20
	briefPatience   = 20 * time.Millisecond
	patientPatience = 2 * time.Second
)

func reachFrom(offset int64, patient bool) chars.Reach {
	if patient {
		return chars.Reach{Offset: offset + lookBytes, Patience: patientPatience}
	}
	return chars.Reach{Offset: offset + lookBytes, Patience: briefPatience}
}

// look decodes the records after a reader's current one, for what they show of the input's habits.
func (f *File) look(r *Reader, answered func() bool, patient bool) error {
	from := r.records.place().offset
	scout, err := f.scoutFor(r, patient)
	for scout != nil && err == nil && !answered() && (patient || scout.records.place().offset < from+lookBytes) {
		if _, err = scout.Read(); errors.As(err, new(*RowError)) {
			err = nil
		}
	}
	if scout != nil && err != nil && !f.rereadable() {
		f.scouted = scout.records.place().offset
	}
	if err == nil || answered() || !patient || endsLook(err) {
		return nil // whatever stopped it, the reader will come to that
	}
	return fatal{err}
}

func endsLook(err error) bool {
	return err == io.EOF || errors.Is(err, chars.ErrFar) || errors.Is(err, ErrNewColumn)
}

// scoutFor returns nil if there is nothing new to see.
func (f *File) scoutFor(r *Reader, patient bool) (*Reader, error) {
	if at := r.records.place().offset; !f.rereadable() {
		ahead := r.records.ahead(reachFrom(at, patient))
		if ahead == nil || at < f.scouted && !patient {
			return nil, nil
		}
		return f.newReader(ahead, r.target.Target)
	} else if f.scout == nil {
		p, err := f.open("", r.target)
		if err == nil {
			f.scout, err = f.newReader(p.records, r.target.Target)
		}
		if err != nil {
			p.close()
			return nil, err
		}
		f.scout.owned = p
	}
	return f.scout, nil
}

func (f *File) dropScout() {
	if f.scout != nil {
		f.scout.owned.close()
		f.scout = nil
	}
}
