package job

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
)

const (
	// Late rows are still in their stream, so only some are kept: a task's first of each checkpoint, and of those the latest.
	latePerCheckpoint = 1000
	lateKeptMax       = 10_000

	shownRowBytesMax = 2000
	copiedBytesMax   = 4 << 20 // of a table's rejects, in one commit
)

// reject is a row that was set aside.
type reject struct {
	micros      int64
	reason, row string
}

func (r reject) describe() string {
	text := r.row
	if len(text) > shownRowBytesMax {
		text = strings.ToValidUTF8(text[:shownRowBytesMax], "") + "…"
	}
	return fmt.Sprintf("%s, for the row %s", r.reason, text)
}

// setAside is the rows that have left the graph since a barrier.
type setAside struct {
	rejects, late []reject
	lateCount     int64
}

func (a *setAside) take(other *setAside) {
	a.rejects, a.late, a.lateCount = append(a.rejects, other.rejects...), append(a.late, other.late...), a.lateCount+other.lateCount
	*other = setAside{}
}

func numbered(kind byte, n uint64) []byte { return binary.BigEndian.AppendUint64([]byte{kind}, n) }

func (a *setAside) store(r *record, edits *bucket.Edits) {
	put := func(key []byte, row reject) {
		edits.Put(key, append(disk.AppendBytes(disk.AppendUints(nil, uint64(row.micros)), []byte(row.reason)), row.row...))
	}
	for _, row := range a.rejects {
		put(numbered(rejectKey, uint64(r.Rejected)), row)
		r.Rejected++
	}
	for _, row := range a.late {
		if put(numbered(lateKey, r.LateKept), row); r.LateKept >= lateKeptMax {
			edits.Put(numbered(lateKey, r.LateKept-lateKeptMax), nil)
		}
		r.LateKept++
	}
	r.Late += a.lateCount
}

// JobRejects implements the Jobs service.
func (h *Host) JobRejects(request *pb.JobRejectsRequest, call pb.Jobs_JobRejectsServer) error {
	k, err := h.serving(call.Context(), request.Shard)
	if err != nil {
		return err
	}
	k.mu.Lock()
	ledger := k.ledger
	k.mu.Unlock()
	from := []byte{rejectKey}
	if len(request.Position) > 0 && request.Position[0] >= rejectKey {
		from = slices.Concat(request.Position, []byte{0})
	}
	err = ledger.Each(from, []byte{lateKey + 1}, false, func(key, value []byte) (bool, error) {
		f := disk.ReadFields(value)
		micros, reason, row := int64(f.Uint()), string(f.Bytes()), string(f.Rest())
		return true, call.Send(&pb.Reject{TimeMicros: micros, Reason: strings.ToValidUTF8(reason, "?"), Row: row, Position: slices.Clone(key)})
	})
	if err != nil { // a failed read stops this replica, and is logged with that
		return h.cluster.Redirect(raft.ShardID(request.Shard.Shard))
	}
	return nil
}
