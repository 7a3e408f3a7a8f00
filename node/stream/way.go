package stream

import (
	"context"
	"time"

	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
)

// way is how a batch is to be stored.
type way struct {
	txn       *batch.Txn // nil for a plain write
	immediate bool
	inDoubt   time.Duration
}

func wayOf(request *pb.ProduceRequest) (w way, err error) {
	w.immediate, w.inDoubt = request.Immediate, time.Duration(min(max(request.InDoubtMicros, 0), 1<<50))*time.Microsecond
	h, _ := batch.ParseHeader(request.Batch) // a malformed one is refused when it is checked
	if h.Producer == batch.Releaser {
		return w, pb.Refuse(pb.Code_CODE_INVALID, "the batch's producer ID is reserved")
	} else if request.Transaction == nil && !w.immediate {
		return w, nil
	}
	t, err := request.Transaction.Txn()
	if w.txn = &t; err == nil && (t.Number == 0 || h.Spread != 0) {
		err = pb.Refuse(pb.Code_CODE_INVALID, "transactions are numbered from 1, and their producers cannot be resumable")
	}
	return w, err
}

func (w way) append(ctx context.Context, leader *raft.Leader, data []byte, h batch.Header) (raft.Pending, error) {
	switch {
	case w.txn == nil:
		return leader.Append(ctx, data, h, w.inDoubt)
	case w.immediate:
		return leader.AppendUnder(ctx, *w.txn, data, h, w.inDoubt)
	}
	return leader.Stage(ctx, *w.txn, data, h, w.inDoubt)
}

func (w way) write(ctx context.Context, b *bucket.Leader, data []byte) (raft.Pending, error) {
	switch {
	case w.txn == nil:
		return b.Write(ctx, data, w.inDoubt)
	case w.immediate:
		return b.WriteUnder(ctx, *w.txn, data, w.inDoubt)
	}
	return b.Stage(ctx, *w.txn, data, w.inDoubt)
}
