package bucket

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"strings"

	"github.com/tarnstore/tarn/bucket/key"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/disk"
)

const (
	rejectVersion = 1
	// With these, any one reject fits an entry and a message.
	rejectRowBytesMax    = 8 << 20
	rejectReasonBytesMax = 4 << 10
)

// Reject is a transaction's row that the merge refused.
type Reject struct {
	Time     log.Micros
	Reason   string
	Row      string // JSON, with "_op"
	Position []byte
}

func rejectsKey(t batch.Txn) []byte { return t.Append([]byte{rejectKey}) }

// rejected counts a transaction's rejects.
func (d *draft) rejected(t batch.Txn) (int64, error) {
	stored, err := d.get(rejectsKey(t))
	return int64(disk.ReadFields(stored).Uint()), err
}

// reject adds some rows, which have been checked, to the list.
func (d *draft) reject(t batch.Txn, all rows, refused map[int]*RowError) error {
	if len(refused) == 0 {
		return nil
	}
	count, err := d.rejected(t)
	if err != nil {
		return err
	}
	schema, err := d.table.SchemaAt(all.schema)
	if err != nil {
		return err
	}
	for number, data := 0, all.data; number < all.count; number++ {
		op, r, rest, _ := batch.NextChange(schema, data)
		refusal := refused[number]
		if data = rest; refusal == nil {
			continue
		} else if d.size > draftBytesMax {
			return ErrResultTooLarge
		}
		reason := refusal.Err.Error()
		if refusal.Key != "" {
			reason = refusal.Error()
		}
		value := disk.AppendBytes(disk.AppendUints(nil, rejectVersion, uint64(d.now)), []byte(reason[:min(len(reason), rejectReasonBytesMax)]))
		first := `{"_op":"` + op.String() + `"`
		value = append(value, first...)
		brace := len(value)
		value = cell.AppendJSON(value, r, rejectRowBytesMax-len(first))
		value[brace] = ','
		d.put(binary.BigEndian.AppendUint64(rejectsKey(t), uint64(count)), value)
		count++
	}
	d.put(rejectsKey(t), disk.AppendUints(nil, uint64(count)))
	return nil
}

func decodeReject(data []byte) (Reject, error) {
	f := disk.ReadFields(data)
	if version := f.Uint(); version > rejectVersion {
		return Reject{}, disk.Newer("a rejected row", uint32(version), rejectVersion)
	}
	// Either may have been cut inside a character.
	r := Reject{Time: log.Micros(f.Uint()), Reason: strings.ToValidUTF8(string(f.Bytes()), ""), Row: strings.ToValidUTF8(string(f.Rest()), "")}
	return r, f.Finish("a rejected row")
}

// Rejects visits the list after a position, or the part of it that is one transaction's. It
// reflects every write acknowledged before the call.
func (l *Leader) Rejects(ctx context.Context, of *batch.Txn, after []byte, visit func(Reject) error) (err error) {
	v, err := l.View(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, v.Close()) }()
	from := []byte{rejectKey}
	if of != nil {
		from = rejectsKey(*of)
	}
	// An iterator pins memtables, so none waits for visit.
	for to := key.Beyond(from); ; {
		if next := past(rejectKey, after); bytes.Compare(next, from) > 0 {
			from = next
		}
		some, err := v.someRejects(from, to)
		if err != nil || len(some) == 0 {
			return err
		}
		for _, r := range some {
			if err := visit(r); err != nil {
				return err
			}
			after = r.Position
		}
	}
}

func (v *View) someRejects(from, to []byte) (some []Reject, err error) {
	if bytes.Compare(from, to) >= 0 {
		return nil, nil
	}
	it, err := v.iterate(from, to)
	if err != nil {
		return nil, err
	}
	for size := 0; err == nil && it.Valid() && len(some) < stepKeys && size < stepBytes; it.Next() {
		if len(positionOf(it)) > batch.TxnSize {
			var r Reject
			r, err = decodeReject(it.Value())
			r.Position = bytes.Clone(positionOf(it))
			some, size = append(some, r), size+len(r.Row)
		}
	}
	return some, v.bucket.fail(errors.Join(err, it.Close()))
}
