package archive

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sort"

	"github.com/tarnstore/tarn/archive/avro"
	"github.com/tarnstore/tarn/archive/paimon"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/evolve"
)

// LogReader reads one shard's archived rows, or changes, in order. It is for one goroutine.
type LogReader struct {
	// Filter, if set, lets it pass over the files in which no row is wanted.
	Filter *Filter

	ctx      context.Context
	contents *Contents
	reach    Reach
	files    []*paimon.Entry

	file     *logFile // the one that next is in
	next     log.Offset
	blocks   *avro.Reader // nil while parked
	position avro.Position
}

// logFile is a file of a log, with what reading it needs.
type logFile struct {
	access
	*paimon.DataFile
	schema *evolve.Past
	withOp bool
}

// Log returns a reader whose requests last no longer than ctx.
func (c *Contents) Log(ctx context.Context, position int) *LogReader {
	return &LogReader{ctx: ctx, contents: c, reach: c.Reach(position), files: c.filesOf(position, c.logKind())}
}

func (c *Contents) openLogFile(e *paimon.Entry) (f *logFile, err error) {
	f = &logFile{access: access{Place: c.Place, size: e.File.Size}, DataFile: &e.File, withOp: c.Table != nil}
	if f.path, err = c.path(e); err == nil {
		f.schema, err = c.Lineage.At(uint32(e.File.SchemaID))
	}
	return f, err
}

// cut splits the first row off a block.
func (f *logFile) cut(block []byte) (encoded []byte, offset log.Offset, at log.Micros, rest []byte, err error) {
	if f.withOp {
		_, _, rest, err = batch.NextChange(f.schema.Schema, block)
	} else {
		_, rest, err = f.schema.Schema.Next(block)
	}
	if err != nil {
		return nil, 0, 0, nil, err
	}
	encoded = block[:len(block)-len(rest)]
	var place [3]int64
	for i := range place {
		var n int
		if place[i], n = binary.Varint(rest); n <= 0 {
			return nil, 0, 0, nil, errors.New("a row lacks its offset or time")
		}
		rest = rest[n:]
	}
	return encoded, log.Offset(place[1]), log.Micros(place[2]), rest, nil
}

// Read returns about bytesMax of batches from an offset that the version holds, as entries of
// log.KindRows, and the offset after them. Only under a Filter can there be none.
func (r *LogReader) Read(from log.Offset, bytesMax int) (run log.Run, next log.Offset, err error) {
	if r.file == nil || from != r.next {
		if err := r.enter(from); err != nil || r.file == nil {
			return run, r.next, err
		}
	}
	f := r.file
	if r.blocks == nil {
		r.blocks = avro.NewReader(f.ranges(r.ctx), f.size, r.position)
	}
	out := batcher{schema: uint32(f.SchemaID), data: make([]byte, 0, min(int64(bytesMax+bytesMax/2), 8*f.size))}
	for err == nil && len(out.data) < bytesMax && int64(r.next) <= f.MaxSequence {
		var block []byte
		if block, _, err = r.blocks.Next(); err == io.EOF {
			err = fmt.Errorf("it ends at offset %d, and not after %d", r.next, f.MaxSequence)
		}
		for len(block) > 0 && err == nil {
			block, err = r.take(&out, block, from)
		}
	}
	if err != nil || int64(r.next) > f.MaxSequence {
		r.Close()
	}
	if err != nil {
		return run, from, f.blame(r.ctx, err)
	}
	return out.finish(), r.next, nil
}

func (r *LogReader) take(out *batcher, block []byte, from log.Offset) (rest []byte, err error) {
	encoded, offset, at, rest, err := r.file.cut(block)
	switch {
	case err != nil || offset < from && r.next == from:
	case offset != r.next || int64(offset) > r.file.MaxSequence:
		err = fmt.Errorf("it has offset %d in the place of %d", offset, r.next)
	default:
		out.add(offset, at, encoded)
		r.next++
	}
	return rest, err
}

// enter moves to an offset, or past its file if the filter rules that out.
func (r *LogReader) enter(from log.Offset) error {
	r.Close()
	i := sort.Search(len(r.files), func(i int) bool { return r.files[i].File.MaxSequence >= int64(from) })
	if i == len(r.files) || r.files[i].File.MinSequence > int64(from) {
		return r.contents.damaged(r.contents.snapshotPath(r.contents.Number()), fmt.Errorf("none of its files has offset %d", from))
	}
	f, err := r.contents.openLogFile(r.files[i])
	if err != nil {
		return err
	}
	if r.Filter != nil && !r.Filter.admitsFile(f.schema.Fields, r.contents.measuredFields(f.schema.Fields), f.DataFile) {
		r.next = log.Offset(f.MaxSequence + 1)
		return nil
	}
	if r.position = (avro.Position{}); int64(from) > f.MinSequence {
		if r.position, err = f.seek(r.ctx, func(offset log.Offset, _ log.Micros) bool { return offset > from }); err != nil {
			return err
		}
	}
	r.file, r.next = f, from
	return nil
}

// seek finds the last block whose first row is not past a target.
func (f *logFile) seek(ctx context.Context, past func(log.Offset, log.Micros) bool) (avro.Position, error) {
	position, err := avro.Seek(f.ranges(ctx), f.size, func(block []byte) (bool, error) {
		_, offset, at, _, err := f.cut(block)
		return past(offset, at), err
	})
	if err != nil {
		return position, f.blame(ctx, err)
	}
	return position, nil
}

// SeekTime returns the offset of the first row that arrived at or after t, or else the end.
func (r *LogReader) SeekTime(t log.Micros) (offset log.Offset, err error) {
	var oldest log.Micros
	i := sort.Search(len(r.files), func(i int) bool {
		first, last, statsErr := r.contents.times(r.files[i])
		if err = errors.Join(err, statsErr); last >= t {
			oldest = first
		}
		return last >= t
	})
	if err != nil || i == len(r.files) {
		return r.reach.End, err
	} else if oldest >= t {
		return log.Offset(r.files[i].File.MinSequence), nil
	}
	f, err := r.contents.openLogFile(r.files[i])
	if err != nil {
		return 0, err
	}
	position, err := f.seek(r.ctx, func(_ log.Offset, at log.Micros) bool { return at >= t })
	if err != nil {
		return 0, err
	}
	blocks := avro.NewReader(f.ranges(r.ctx), f.size, position)
	defer blocks.Close() //nolint:errcheck // only read
	for block, at := []byte(nil), t-1; at < t && err == nil; {
		if len(block) == 0 {
			block, _, err = blocks.Next()
		} else {
			_, offset, at, block, err = f.cut(block)
		}
	}
	if err != nil {
		return 0, f.blame(r.ctx, err)
	}
	return offset, nil
}

// times returns when the first and the last row of a log's file arrived.
func (c *Contents) times(e *paimon.Entry) (first, last log.Micros, err error) {
	columns, err := c.fieldsAt(e.File.SchemaID)
	if err != nil {
		return 0, 0, err
	}
	low, high, err := e.File.ValueStats.Bounds(c.measuredFields(columns))
	if err != nil {
		return 0, 0, c.damaged(c.snapshotPath(c.Number()), fmt.Errorf("the statistics of %s: %w", e.File.Name, err))
	}
	return log.Micros(cell.Long(low[len(low)-1])), log.Micros(cell.Long(high[len(high)-1])), nil
}

// Park ends the reader's request to the store, and frees its buffers. The next Read makes another.
func (r *LogReader) Park() {
	if r.blocks != nil {
		r.position = r.blocks.Position()
		_ = r.blocks.Close() // only read
		r.blocks = nil
	}
}

// Close is safe to repeat, and to read after.
func (r *LogReader) Close() {
	r.Park()
	r.file = nil
}

// batcher makes a batch of each stretch of rows that arrived together.
type batcher struct {
	schema  uint32
	data    []byte
	headers []log.Header
	starts  []int
}

func (b *batcher) add(offset log.Offset, at log.Micros, encoded []byte) {
	if n := len(b.headers); n == 0 || b.headers[n-1].Time != at {
		b.headers, b.starts = append(b.headers, log.Header{Kind: log.KindRows, Offset: offset, Time: at}), append(b.starts, len(b.data))
		b.data = append(b.data, make([]byte, batch.HeaderSize)...)
	}
	b.headers[len(b.headers)-1].Count++
	b.data = append(b.data, encoded...)
}

func (b *batcher) finish() log.Run {
	run := log.Run{Frames: b.data, Entries: make([]log.Entry, len(b.headers))}
	b.starts = append(b.starts, len(b.data))
	for i, h := range b.headers {
		payload := b.data[b.starts[i]:b.starts[i+1]]
		batch.Stamp(payload, batch.Header{Schema: b.schema, Count: h.Count, RawSize: uint32(len(payload) - batch.HeaderSize)})
		run.Entries[i] = log.Entry{Header: h, Payload: payload}
	}
	return run
}
