package eval

import (
	"bytes"
	"encoding/binary"
	"math"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// This file has what a job needs of an aggregate, whose states outlive the process and lose values too.

// Name is the function's, as it was called.
func (a *Aggregate) Name() string {
	name, _, _ := strings.Cut(a.call.op, "[") // a percentile's fractions follow
	return name
}

// Admit returns the error that Add would, and changes nothing. It also keeps a state within the size of a row.
func (a *Aggregate) Admit(s *State, v Value) error {
	if !a.mayFail {
		return nil
	}
	trial := *s
	if _, err := a.Add(&trial, v); err != nil {
		return err
	} else if len(trial.value.bytes) > row.SizeMax {
		return syntax.Errorf(a.call.Pos, "%s would keep more than the limit of %d MiB for one group", a.Name(), row.SizeMax>>20)
	}
	return nil
}

// Retracts reports whether Retract may be called.
func (a *Aggregate) Retracts() bool { return a.retract != nil }

// Retract takes back a value that was added. An Extreme cannot know what that leaves: its caller
// keeps all the values, and calls SetExtreme before the next Result.
func (a *Aggregate) Retract(s *State, v Value) error {
	if v.IsNull() {
		return nil
	} else if s.count--; s.count == 0 {
		*s = State{} // and with it what rounding has left
		return nil
	} else if err := a.retract(s, v); err != nil {
		return syntax.Errorf(a.call.Pos, "%v", err)
	}
	return nil
}

// SetExtreme takes a value of Input in the form of package cell.
func (a *Aggregate) SetExtreme(s *State, value []byte) { s.keep(decode(&a.Input.Type, value)) }

// The bits of a stored state that say which parts follow its count.
const (
	hasValue = 1 << iota
	hasSum
)

// Append encodes the state, for Decode.
func (s *State) Append(dst []byte) []byte {
	var parts uint64
	if !s.value.IsNull() || len(s.value.bytes) > 0 {
		parts |= hasValue
	}
	if s.sum != 0 || s.lost != 0 {
		parts |= hasSum
	}
	if dst = binary.AppendUvarint(dst, uint64(s.count)<<2|parts); parts&hasValue != 0 {
		dst = appendStored(dst, s.value)
	}
	if parts&hasSum != 0 {
		dst = disk.AppendUints(dst, math.Float64bits(s.sum), math.Float64bits(s.lost))
	}
	return dst
}

func appendStored(dst []byte, v Value) []byte {
	var digits []byte
	if v.big != nil {
		digits = []byte(v.big.String())
	}
	dst = disk.AppendUints(dst, uint64(v.kind), uint64(uint32(v.scale)), uint64(v.n<<1^v.n>>63))
	return disk.AppendBytes(disk.AppendBytes(dst, v.bytes), digits)
}

// Decode keeps none of f's memory.
func (s *State) Decode(f *disk.Fields) (err error) {
	head := f.Uint()
	if *s = (State{count: int64(head) >> 2}); head&hasValue != 0 {
		kind, scale, n := f.Uint(), f.Uint(), f.Uint()
		s.value = Value{kind: row.Kind(kind), scale: int32(scale), n: int64(n>>1) ^ -int64(n&1), bytes: bytes.Clone(f.Bytes())}
		if digits := f.Bytes(); len(digits) > 0 {
			s.value.big, _, err = apd.NewFromString(string(digits))
		}
	}
	if head&hasSum != 0 {
		s.sum, s.lost = math.Float64frombits(f.Uint()), math.Float64frombits(f.Uint())
	}
	return err
}
