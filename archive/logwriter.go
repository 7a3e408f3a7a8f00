package archive

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/tarnstore/tarn/archive/avro"
	"github.com/tarnstore/tarn/archive/paimon"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

const logFileBytes = 128 << 20

// opField is how a batch of changes encodes the op before each row.
var opField = row.Field{Name: "_op", Type: row.Type{Kind: row.KindInt, NotNull: true}}

// logKind is that of the files that hold a shard's log.
func (d *Dataset) logKind() string {
	if d.Table == nil {
		return dataFile
	}
	return changesFile
}

// measuredFields are those that the files of a log have statistics for. Nobody filters a changelog.
func (d *Dataset) measuredFields(columns []row.Field) []row.Field {
	if d.Table != nil {
		return placeFields
	}
	return slices.Concat(columns, placeFields)
}

// logRow is a row of a log, valid until the next.
type logRow struct {
	offset log.Offset
	at     log.Micros
	op     []byte // empty in a stream
	// encoded and values are in the dataset's present schema.
	encoded []byte
	values  [][]byte
}

// opener goes through the rows of stored batches.
type opener struct {
	*Dataset
	fields             []row.Field
	row                logRow
	scratch, converted []byte
}

func (d *Dataset) newOpener() *opener { return &opener{Dataset: d, fields: d.Schema.Fields()} }

func (o *opener) each(e *log.Entry, visit func(*logRow) error) error {
	h, rows, err := batch.Open(e.Payload, &o.scratch)
	if err != nil {
		return err
	}
	past, err := o.Lineage.At(h.Schema)
	r := &o.row
	for r.offset, r.at = e.Offset, e.Time; len(rows) > 0 && err == nil; r.offset++ {
		if o.Table != nil {
			r.op, rows = rows[:1], rows[1:]
		}
		var rest []byte
		if past.Identity() {
			r.values, rest = cell.Split(r.values[:0], o.fields, rows)
			r.encoded = rows[:len(rows)-len(rest)]
		} else {
			o.converted, rest = past.Append(o.converted[:0], rows)
			r.encoded = o.converted
			r.values, _ = cell.Split(r.values[:0], o.fields, r.encoded)
		}
		rows, err = rest, visit(r)
	}
	return err
}

// logWriter puts consecutive rows of one shard into files.
type logWriter struct {
	ctx      context.Context
	round    *Round
	position int
	template paimon.Entry
	done     []paimon.Entry
	oldest   log.Micros // when its first row arrived

	out      *output // nil between files
	file     *avro.Writer
	stats    *paimon.StatsBuilder
	trailer  []byte
	measured [][]byte
}

func (r *Round) newLogWriter(ctx context.Context, position int) *logWriter {
	w := &logWriter{ctx: ctx, round: r, position: position}
	if r.Table == nil {
		w.template.Partition = paimon.AppendRow(nil, placeFields[:1], [][]byte{binary.AppendVarint(nil, int64(position))})
	} else {
		w.template.Bucket = position
	}
	return w
}

func (w *logWriter) add(r *logRow) error {
	if w.out == nil {
		if err := w.start(r); err != nil {
			return err
		}
	}
	if w.trailer, w.measured = w.trailer[:0], w.measured[:0]; w.round.Table == nil {
		w.measured = append(w.measured, r.values...)
	}
	for _, number := range [...]int64{int64(w.position), int64(r.offset), int64(r.at)} {
		start := len(w.trailer)
		w.trailer = binary.AppendVarint(w.trailer, number)
		w.measured = append(w.measured, w.trailer[start:])
	}
	w.stats.Add(w.measured)
	file := &w.out.entry.File
	file.Rows, file.MaxSequence = file.Rows+1, int64(r.offset)
	return w.file.Append(r.op, r.encoded, w.trailer)
}

func (w *logWriter) start(first *logRow) error {
	out, err := w.round.create(w.ctx, w.template, w.round.logKind(), ".avro")
	if err != nil {
		return err
	}
	if w.out, out.entry.File.MinSequence = out, int64(first.offset); len(w.done) == 0 {
		w.oldest = first.at
	}
	columns := w.round.Schema.Fields()
	fields := slices.Concat(columns, placeFields)
	if w.stats = paimon.NewStatsBuilder(w.round.measuredFields(columns)); w.round.Table != nil {
		fields = slices.Insert(fields, 0, opField)
	}
	w.file, err = avro.NewWriter(out, fields)
	return err
}

func (w *logWriter) full() bool { return w.out != nil && w.file.Size() >= logFileBytes }

// finish ends the present file, if there is one.
func (w *logWriter) finish() error {
	if w.out == nil {
		return nil
	}
	defer w.abort()
	if err := w.file.Close(); err != nil {
		return err
	} else if err := w.out.Commit(); err != nil {
		return err
	}
	w.out.entry.File.ValueStats = w.stats.Stats()
	w.done = append(w.done, w.out.entry)
	return nil
}

func (w *logWriter) abort() {
	if w.out != nil {
		w.out.Abort()
		w.out = nil
	}
}
