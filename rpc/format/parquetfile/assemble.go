package parquetfile

import (
	"encoding/binary"
	"errors"

	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format/internal/fit"
)

// A few bytes of runs can claim billions of entries for one row. An entry is a step, and so are
// stepBytes of a value.
const stepsMax, stepBytes = 4 * row.SizeMax, 8

var errShape = errors.New("its levels do not fit the schema, or those of the columns beside it")

// assembler moves entries from leaves to a row.
type assembler struct {
	out   fit.Row
	rows  int64 // of the row group, with this one
	steps int
}

func (a *assembler) column(n *node, name string) error {
	a.out.BeginColumn()
	err := a.value(n, 0)
	dropped := err != nil && fit.Unfit(err)
	if dropped {
		if err = a.out.DropColumn(name, err); err != nil {
			return n.leaves[0].place(err)
		}
	}
	if err != nil || n.parts == nil && !dropped {
		return err
	}
	for _, l := range n.leaves {
		if err := a.finish(l, dropped); err != nil {
			return l.place(err)
		}
	}
	return nil
}

// finish leaves l at the start of the next row. Only a dropped column may have entries before that.
func (a *assembler) finish(l *leaf, dropped bool) error {
	for l.rows < a.rows || l.most.repeated > 0 && !l.ended() {
		if err := l.peek(); err != nil {
			return err
		} else if l.rows == a.rows && l.next.repeated == 0 {
			return nil
		} else if !dropped || l.rows < a.rows && l.next.repeated != 0 {
			return errShape
		} else if _, err := a.take(l); err != nil && !fit.Unfit(err) {
			return err
		}
	}
	return nil
}

func (a *assembler) take(l *leaf) ([]byte, error) {
	v, err := l.take()
	if a.steps += 1 + len(v)/stepBytes; a.steps > stepsMax {
		return nil, fit.ErrFarTooLarge
	}
	return v, err
}

// value adds one value of n. The first entry of each of its leaves must have this repetition level.
func (a *assembler) value(n *node, repeated byte) error {
	first := n.leaves[0]
	if err := first.peek(); err != nil {
		return first.place(err)
	}
	switch {
	case first.next.repeated != repeated:
		return first.place(errShape)
	case first.next.defined < n.defined:
		if err := a.pass(n, levels{n.null, repeated}); err != nil {
			return err
		}
		return a.out.Null()
	case n.parts == nil:
		if err := a.scalar(first); err != nil {
			return first.place(err)
		}
		return nil
	case n.typ.Kind != row.KindStruct:
		return a.list(n, repeated)
	}
	a.out.BeginStruct()
	for _, part := range n.parts {
		if err := a.value(part, repeated); err != nil {
			return err
		}
	}
	return nil
}

// pass takes the one entry that each leaf has for a null or an empty list.
func (a *assembler) pass(n *node, want levels) error {
	for _, l := range n.leaves {
		if err := l.peek(); err != nil {
			return l.place(err)
		} else if l.next != want {
			return l.place(errShape)
		} else if _, err := a.take(l); err != nil {
			return l.place(err)
		}
	}
	return nil
}

func (a *assembler) scalar(l *leaf) error {
	v, err := a.take(l)
	switch {
	case err != nil:
		return err
	case l.logical == asNull:
		return errors.New("it has a value, though its type allows only null")
	case l.physical == format.Int64:
		return a.out.Long(l.scalar, int64(binary.LittleEndian.Uint64(v)))
	case l.physical != format.Int32:
		return a.out.Bytes(l.scalar, v)
	case l.logical == asInteger && !l.signed:
		return a.out.Long(l.scalar, int64(binary.LittleEndian.Uint32(v)))
	}
	return a.out.Long(l.scalar, int64(int32(binary.LittleEndian.Uint32(v))))
}

func (a *assembler) list(n *node, repeated byte) error {
	list, first, items := a.out.BeginList(), n.leaves[0], 0
	more := first.next.defined > n.defined
	if !more {
		if err := a.pass(n, first.next); err != nil {
			return err
		}
	}
	for ; more; repeated = n.repeated {
		if err := a.item(n, repeated); err != nil {
			return err
		} else if items++; first.ended() {
			break
		} else if err := first.peek(); err != nil {
			return first.place(err)
		}
		more = first.next.repeated == n.repeated
	}
	return a.out.EndList(list, &n.typ, items)
}

func (a *assembler) item(n *node, repeated byte) error {
	if n.typ.Key != nil {
		mark := a.out.Mark()
		if err := a.value(n.parts[0], repeated); err != nil {
			return err
		} else if err := a.out.Key(mark); err != nil {
			return err
		}
	}
	return a.value(n.parts[len(n.parts)-1], repeated)
}
