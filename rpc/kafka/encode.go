package kafka

import (
	"context"
	"fmt"
	"strconv"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/kafka/records"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

// valueBytesMax bounds a row's JSON, which can be hundreds of times its size.
const valueBytesMax = 64 << 20

// encoder makes records of one partition's rows.
type encoder struct {
	topic *topic
	out   *records.Builder

	record           records.Record
	unpacked, keyRow []byte
	cells            [][]byte
}

// encode returns the offset after its last record. It ends with the batch that fills the room, or
// within one that is far larger as records.
func (e *encoder) encode(ctx context.Context, batches []*peerpb.PlacedBatch, from int64, room int) (_ int64, err error) {
	e.out.AppendTime = e.topic.raw == nil
	for i := 0; i < len(batches) && err == nil && len(e.out.Data) < room && batches[i].Offset <= from; i++ {
		from, err = e.encodeBatch(ctx, batches[i], from, room+recordsBytesMax)
		e.out.End()
	}
	return from, err
}

func (e *encoder) encodeBatch(ctx context.Context, b *peerpb.PlacedBatch, from int64, room int) (int64, error) {
	h, rows, err := batch.Open(b.Data, &e.unpacked)
	if err != nil {
		return from, err
	}
	t, arrived := e.topic, b.TimeMicros/1000
	split, err := t.Splitter(ctx, h.Schema)
	if err != nil {
		return from, err
	}
	for offset := b.Offset; len(rows) > 0 && len(e.out.Data) < room; offset++ {
		if e.record.Time = arrived; t.raw != nil && h.Schema == t.SchemaID {
			rows = t.raw.Cut(&e.record, rows)
		} else {
			op, r, rest, err := split(rows)
			if rows = rest; err == nil && offset >= from {
				err = e.describe(op, r)
			}
			if err != nil {
				return from, fmt.Errorf("offset %d: %w", offset, err)
			}
		}
		if offset >= from {
			e.out.Add(offset, &e.record)
			from = offset + 1
		}
	}
	return from, nil
}

// describe fills in the record for a row.
func (e *encoder) describe(op row.Op, r row.Row) error {
	t := e.topic
	if t.raw != nil {
		t.raw.Cut(&e.record, r.Bytes())
		return nil
	}
	value := e.record.Value[:0]
	switch {
	// An update is a delete and an insert, as Flink writes it: the two have offsets of their own.
	case t.hasEvents() && (op == row.Delete || op == row.UpdateBefore):
		value = append(cell.AppendJSON(append(value, `{"before":`...), r, valueBytesMax), `,"after":null,"op":"d","ts_ms":`...)
	case t.hasEvents():
		value = append(cell.AppendJSON(append(value, `{"before":null,"after":`...), r, valueBytesMax), `,"op":"c","ts_ms":`...)
	case t.isTable():
		value = append(append(append(value, `{"_op":"`...), op.String()...), '"')
		brace := len(value)
		value = cell.AppendJSON(value, r, valueBytesMax)
		value[brace] = ','
	default:
		value = cell.AppendJSON(value, r, valueBytesMax)
	}
	if t.hasEvents() {
		value = append(strconv.AppendInt(value, e.record.Time, 10), '}')
	}
	if e.record.Value = value; len(value) >= valueBytesMax {
		return fmt.Errorf("the row's JSON is past the limit of %d MiB", valueBytesMax>>20)
	}
	return e.describeKey(r)
}

func (e *encoder) describeKey(r row.Row) error {
	t := e.topic
	if len(t.Key) == 0 {
		return nil
	} else if e.cells, _ = cell.Split(e.cells[:0], t.fields, r.Bytes()); t.key == nil {
		e.record.Key = records.Content(e.cells[t.Key[0]])
		return nil
	}
	e.keyRow = e.keyRow[:0]
	for _, i := range t.Key {
		e.keyRow = cell.Append(e.keyRow, &t.fields[i].Type, e.cells[i])
	}
	key, err := cell.Adopt(t.key, e.keyRow)
	if err == nil {
		e.record.Key = cell.AppendJSON(e.record.Key[:0], key, valueBytesMax)
	}
	return err
}
