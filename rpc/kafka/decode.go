package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/buffer"
	"github.com/tarnstore/tarn/rpc/format"
	"github.com/tarnstore/tarn/rpc/kafka/records"
	"github.com/tarnstore/tarn/rpc/transfer"
)

// decodeLease is for records once decompressed, their rows, and a table's rows again by bucket.
const decodeLease = 3 * batch.SizeMax

// rows are those of one batch of records, after room for a header.
type rows struct {
	data  []byte
	count int
	ends  []int // of each, for a table
}

func newRows(size int) rows { return rows{data: make([]byte, batch.HeaderSize, batch.HeaderSize+size)} }

func (r *rows) each() (all [][]byte) {
	start := batch.HeaderSize
	for _, end := range r.ends {
		all, start = append(all, r.data[start:end]), end
	}
	return all
}

// decode makes rows of a write's records. That may look the topic up again, or add columns to it.
func (c *conn) decode(ctx context.Context, name string, w *write) (err error) {
	if w.batch.Compressed() {
		scratch := buffer.Get(256 << 10)
		defer buffer.Put(scratch)
		if _, err := w.batch.Unpack(*scratch); err != nil {
			return unfit(err, 1)
		}
	}
	if w.rows, err = w.topic.decode(&w.batch); err == nil {
		return nil
	}
	// This node may be yet to hear of a change that the client knows of.
	if w.topic, err = c.lookUpSame(ctx, name, w.topic); err != nil {
		return err
	}
	if w.rows, err = w.topic.decode(&w.batch); !errors.Is(err, format.ErrNewColumn) {
		return unfit(err, w.batch.Count)
	}
	if err := c.addColumns(ctx, w.topic, &w.batch); err != nil {
		return err
	} else if w.topic, err = c.lookUpSame(ctx, name, w.topic); err != nil {
		return err
	}
	fixed, relay := *w.topic, *w.topic.Relay
	fixed.Relay, relay.AddColumns = &relay, false // what is still new cannot be a column
	w.rows, err = fixed.decode(&w.batch)
	return unfit(err, w.batch.Count)
}

// unfit gives the error for records that cannot be rows.
func unfit(err error, count int) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, records.ErrCorrupt):
		return &refusal{kerr.CorruptMessage, err}
	case errors.Is(err, records.ErrOldFormat):
		return &refusal{kerr.UnsupportedForMessageFormat, err}
	case errors.Is(err, batch.ErrTooLarge) && count == 1:
		return &refusal{kerr.MessageTooLarge, err}
	case errors.Is(err, batch.ErrTooLarge):
		return &refusal{kerr.RecordListTooLarge, err}
	}
	return &refusal{kerr.InvalidRecord, err}
}

func (t *topic) decode(b *records.Batch) (rows, error) {
	if b.Size() > batch.SizeMax {
		return rows{}, batch.ErrTooLarge
	}
	var r rows
	var add func(*records.Record) error
	if t.raw != nil {
		const rowOverhead = 8 // its null marks and whole time, less a record's length and deltas
		r = newRows(b.Size() + rowOverhead*min(b.Count, b.Size()))
		add = func(record *records.Record) (err error) {
			r.data, err = t.raw.AppendRow(r.data, record)
			r.count++
			return err
		}
	} else {
		r = newRows(b.Size() / 2)
		messages := format.NewMessages(t.target(), t.hasEvents())
		add = func(record *records.Record) error { return t.addMessage(&r, messages, record) }
	}
	err := b.Each(func(record *records.Record) error {
		if err := add(record); err != nil || len(r.data)-batch.HeaderSize <= batch.SizeMax {
			return err
		}
		return batch.ErrTooLarge
	})
	return r, err
}

func (t *topic) addMessage(r *rows, messages *format.Messages, record *records.Record) (err error) {
	var changes []format.Change
	if record.Value != nil {
		changes, err = messages.Read(record.Value)
	} else if !t.hasEvents() { // Debezium's tombstone follows an event that has said it all
		changes, err = messages.Delete(record.Key)
	}
	for i := 0; i < len(changes) && err == nil; i++ {
		switch change := &changes[i]; {
		case change.Action == format.Truncate:
			err = errors.New("a truncation cannot come through Kafka; send it over HTTP, or run DELETE FROM")
		case change.Action == format.Carry:
			err = errors.New("an event that changes a key cannot keep a stored value through Kafka; give the source table REPLICA IDENTITY FULL")
		case !t.isTable():
			r.data = append(r.data, change.Row.Bytes()...)
		case len(change.Kept) > 0:
			r.data, err = batch.AppendKeeping(r.data, t.Schema, change.Row, change.Kept)
		default:
			r.data = append(batch.AppendOp(r.data, change.Op), change.Row.Bytes()...)
		}
		if r.count++; t.isTable() {
			r.ends = append(r.ends, len(r.data))
		}
	}
	return err
}

func (c *conn) addColumns(ctx context.Context, t *topic, b *records.Batch) error {
	var lines []byte
	err := b.Each(func(r *records.Record) error {
		if value := bytes.TrimSpace(r.Value); len(value) > 0 && value[0] == '{' {
			lines = append(append(lines, value...), '\n')
		}
		return nil
	})
	var missing []format.Addition
	if err == nil {
		missing, err = format.MissingFrom(t.target(), t.hasEvents(), lines)
	}
	if err != nil || len(missing) == 0 {
		return unfit(err, b.Count)
	} else if _, err := c.client.Exec(ctx, transfer.AddColumns(t.Name, t.target(), missing)); err != nil {
		return fmt.Errorf("adding the records' new columns: %w", err)
	}
	return nil
}
