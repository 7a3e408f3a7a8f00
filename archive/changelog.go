package archive

import (
	"context"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// heldBytesMax bounds the changes that wait for their partition's turn.
const heldBytesMax = 32 << 20

// changelog writes a bucket's changes as Paimon keeps them, in files by partition. Only one
// file is open at a time, whatever the number of partitions.
type changelog struct {
	round *Round
	part  *Part

	open      *runWriter
	prefix    string            // of the partition that open is for
	held      map[string][]byte // by prefix: offset, op and row of each change
	heldBytes int
	scratch   []byte
}

func (r *Round) newChangelog(part *Part) *changelog {
	return &changelog{round: r, part: part, held: map[string][]byte{}}
}

func (c *changelog) add(ctx context.Context, change *logRow) error {
	offset, op, encoded, values := change.offset, change.op, change.encoded, change.values
	if c.scratch = c.round.Table.Layout.AppendPartition(c.scratch[:0], values); c.open == nil {
		c.start(string(c.scratch), values)
	}
	if string(c.scratch) == c.prefix {
		return c.open.add(ctx, row.Op(cell.Long(op)), int64(offset), values)
	}
	c.held[string(c.scratch)] = append(append(binary.AppendVarint(c.held[string(c.scratch)], int64(offset)), op...), encoded...)
	if c.heldBytes += len(encoded) + binary.MaxVarintLen64; c.heldBytes < heldBytesMax {
		return nil
	}
	return c.finish(ctx)
}

func (c *changelog) start(prefix string, values [][]byte) {
	r := c.round
	c.prefix, c.open = prefix, r.newRunWriter(r.rowsShape(), changelogFile, r.templateFor(c.part.Position, values))
}

// finish writes out all that was added.
func (c *changelog) finish(ctx context.Context) error {
	err := c.open.finishInto(c.part)
	var values [][]byte
	for _, prefix := range slices.Sorted(maps.Keys(c.held)) {
		for rest, first := c.held[prefix], true; len(rest) > 0 && err == nil; first = false {
			offset, n := binary.Varint(rest)
			op := row.Op(cell.Long(rest[n : n+1]))
			if values, rest = cell.Split(values[:0], c.round.Table.Fields, rest[n+1:]); first {
				c.start(prefix, values)
			}
			err = c.open.add(ctx, op, offset, values)
		}
		if err == nil {
			err = c.open.finishInto(c.part)
		}
	}
	c.abort()
	c.open, c.held, c.heldBytes = nil, map[string][]byte{}, 0
	return err
}

func (c *changelog) abort() { c.open.abort() }
