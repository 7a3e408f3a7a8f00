package job

import (
	"context"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/sql/query"
	"github.com/tarnstore/tarn/rpc/direct"
)

// writer sends changes to a sink, each in the transaction of the barrier that follows it.
type writer struct {
	*task
	dataset *query.Dataset
	epoch   uint64
	sink    direct.Sink
	encoded []byte
	ends    []int
}

func (r *run) newWriter(i int) *writer {
	return &writer{task: r.newTask(query.Node{Role: query.Writes, Index: i}), dataset: r.graph.Sinks[i], epoch: r.record.Epoch}
}

func (w *writer) work(first *barrier) (err error) {
	w.sink, err = direct.Of(w.client).NewSink(w.ctx, direct.Writing{
		Dataset: w.dataset.ID, Schema: w.dataset.SchemaID, First: w.txn(w.epoch, first.number), Immediate: w.job.Options.Guarantee == catalog.AtLeastOnce,
	})
	if err != nil {
		return about(w.dataset.FullName, err)
	}
	defer w.sink.Close()
	if err = w.consume(w.write, w.cut); err == nil {
		<-w.ctx.Done() // the last checkpoint's rows are still on their way
	}
	return err
}

func (w *writer) write(m message) error {
	w.encoded, w.ends = w.encoded[:0], w.ends[:0]
	for _, c := range m.changes {
		if !w.dataset.Stream {
			w.encoded = batch.AppendOp(w.encoded, c.Op)
		}
		w.encoded = append(w.encoded, c.Row...)
		w.ends = append(w.ends, len(w.encoded))
	}
	w.hold(int64(len(w.encoded)))
	w.meters.of(w.node).rows.Add(int64(len(m.changes)))
	return about(w.dataset.FullName, w.sink.Write(w.ctx, w.encoded, w.ends))
}

func (w *writer) cut(b *barrier) error {
	wait := w.sink.Cut()
	return w.pass(b, func() {
		b.written = append(b.written, func(ctx context.Context) ([]uint64, error) {
			shards, err := wait(ctx)
			return shards, about(w.dataset.FullName, err)
		})
	})
}
