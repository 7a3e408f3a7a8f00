package avrofile

import "github.com/tarnstore/tarn/rpc/format/internal/fit"

// decoder moves values from a block to a row.
type decoder struct {
	cursor
	out fit.Row
}

func (d *decoder) column(n *node, name string) error {
	start := d.cursor
	d.out.BeginColumn()
	err := d.value(n)
	if err == nil || !fit.Unfit(err) {
		return err
	}
	if err := d.out.DropColumn(name, err); err != nil {
		return err
	}
	d.cursor = start
	return d.skip(n)
}

func (d *decoder) value(n *node) error {
	switch n.wire {
	case wireNull:
		return d.out.Null()
	case wireLong:
		v, err := d.long()
		if err != nil {
			return err
		}
		return d.out.Long(n.scalar, v)
	case wireEnum:
		i, err := d.index(len(n.symbols), "an enum")
		if err != nil {
			return err
		}
		return d.out.Bytes(n.scalar, n.symbols[i])
	case wireRecord:
		return d.record(n)
	case wireList:
		return d.list(n)
	case wireUnion:
		return d.union(n)
	}
	v, err := d.bytes(n)
	if err != nil {
		return err
	}
	return d.out.Bytes(n.scalar, v)
}

var emptyRecord = []byte("{}")

func (d *decoder) record(n *node) error {
	if len(n.parts) == 0 {
		return d.out.Bytes(fit.String, emptyRecord)
	}
	d.out.BeginStruct()
	for _, field := range n.parts {
		if err := d.value(field); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) list(n *node) error {
	list, items := d.out.BeginList(), 0
	err := d.runs(n, func(count int64) error {
		if count > int64(d.out.Room()) {
			return fit.ErrTooLarge
		}
		items += int(count)
		for range count {
			if err := d.item(n); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return d.out.EndList(list, &n.typ, items)
}

func (d *decoder) item(n *node) error {
	if n.typ.Key != nil {
		mark := d.out.Mark()
		if err := d.value(n.parts[0]); err != nil {
			return err
		} else if err := d.out.Key(mark); err != nil {
			return err
		}
	}
	return d.value(n.parts[len(n.parts)-1])
}

func (d *decoder) union(n *node) error {
	i, err := d.index(len(n.parts), "a union")
	if err != nil {
		return err
	}
	mark := d.out.Mark()
	if err := d.value(n.parts[i]); err != nil || n.printers == nil || n.printers[i] == nil {
		return err
	}
	return d.out.Print(mark, n.printers[i])
}
