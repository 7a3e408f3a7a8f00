package archive

import (
	"bytes"
	"context"
	"encoding/binary"

	"github.com/tarnstore/tarn/archive/paimon"
	"github.com/tarnstore/tarn/archive/parquet"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// topLevel is Paimon's default.
const topLevel = 5

// runWriter puts rows of one partition and bucket into Paimon's primary-key files.
type runWriter struct {
	round    *Round
	shape    *shape
	kind     string
	template paimon.Entry
	keys     []row.Field
	done     []paimon.Entry

	out                  *output // nil between files
	file                 *parquet.Writer
	keyStats, valueStats *paimon.StatsBuilder
	least, greatest      edge

	order   []byte
	cells   [][]byte
	numbers [2][binary.MaxVarintLen64]byte
}

// edge is a key, both as it sorts and as a row.
type edge struct{ order, encoded []byte }

func (r *Round) newRunWriter(s *shape, kind string, template paimon.Entry) *runWriter {
	keys := pick(nil, s.fields, s.key)
	return &runWriter{
		round: r, shape: s, kind: kind, template: template, keys: keys,
		keyStats: paimon.NewStatsBuilder(keys), valueStats: paimon.NewStatsBuilder(s.fields),
	}
}

func (w *runWriter) add(ctx context.Context, op row.Op, sequence int64, values [][]byte) error {
	if w.out == nil {
		if err := w.start(ctx, sequence); err != nil {
			return err
		}
	}
	file := &w.out.entry.File
	w.order, w.cells = w.shape.appendOrder(w.order[:0], values), pick(w.cells[:0], values, w.shape.key)
	if file.Rows == 0 || bytes.Compare(w.order, w.least.order) < 0 {
		w.mark(&w.least)
	}
	if file.Rows == 0 || bytes.Compare(w.order, w.greatest.order) > 0 {
		w.mark(&w.greatest)
	}
	w.keyStats.Add(w.cells)
	w.valueStats.Add(values)
	if file.Rows, file.MaxSequence = file.Rows+1, sequence; op.Retracts() {
		file.Deletes++
	}
	w.cells = append(w.cells, binary.AppendVarint(w.numbers[0][:0], sequence), binary.AppendVarint(w.numbers[1][:0], int64(op)))
	w.cells = append(w.cells, values...)
	if err := w.file.Write(w.cells); err != nil || w.file.Size() < w.round.Table.FileBytes {
		return err
	}
	return w.finish()
}

func (w *runWriter) mark(e *edge) {
	e.order, e.encoded = append(e.order[:0], w.order...), cell.Join(e.encoded[:0], w.keys, w.cells)
}

func (w *runWriter) start(ctx context.Context, sequence int64) error {
	out, err := w.round.create(ctx, w.template, w.kind, ".parquet")
	if err != nil {
		return err
	}
	w.out, out.entry.File.MinSequence = out, sequence
	w.keyStats.Reset()
	w.valueStats.Reset()
	w.file, err = parquet.NewWriter(out, w.shape.fileFields(), parquet.Options{Paimon: true})
	return err
}

// finish ends the present file, if there is one.
func (w *runWriter) finish() error {
	if w.out == nil {
		return nil
	}
	defer w.abort()
	if err := w.file.Close(); err != nil {
		return err
	} else if err := w.out.Commit(); err != nil {
		return err
	}
	stored := func(e edge) []byte {
		values, _ := cell.Split(nil, w.keys, e.encoded)
		return paimon.AppendRow(nil, w.keys, values)
	}
	file := &w.out.entry.File
	file.MinKey, file.MaxKey, file.KeyStats, file.ValueStats = stored(w.least), stored(w.greatest), w.keyStats.Stats(), w.valueStats.Stats()
	w.done = append(w.done, w.out.entry)
	return nil
}

// finishInto hands over the files that were written. Like abort, it takes a nil writer.
func (w *runWriter) finishInto(part *Part) error {
	if w == nil {
		return nil
	}
	err := w.finish()
	part.Files, w.done = append(part.Files, w.done...), nil
	return err
}

func (w *runWriter) abort() {
	if w != nil && w.out != nil {
		w.out.Abort()
		w.out = nil
	}
}
