package kafka

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	produceRequestsBytesMax = 128 << 20
	otherRequestsBytesMax   = 64 << 20
	rowsBytesMax            = 256 << 20
	answersBytesMax         = 256 << 20

	// stallMax is how long a client may take no answer while others wait for memory.
	stallMax = 5 * time.Second
)

// budgets bound the bytes that all of a node's connections hold. A request or answer of up to
// smallFrameMax takes nothing of them.
type budgets struct {
	produceRequests, otherRequests *semaphore.Weighted
	rows                           *semaphore.Weighted // on their way to a shard
	answers                        *semaphore.Weighted // that their clients have yet to take
}

func newBudgets() budgets {
	return budgets{
		produceRequests: semaphore.NewWeighted(produceRequestsBytesMax), otherRequests: semaphore.NewWeighted(otherRequestsBytesMax),
		rows: semaphore.NewWeighted(rowsBytesMax), answers: semaphore.NewWeighted(answersBytesMax),
	}
}

// lease is some of a budget of bytes. The zero value has none.
type lease struct {
	budget *semaphore.Weighted
	bytes  int64
}

func acquire(ctx context.Context, budget *semaphore.Weighted, bytes int) (lease, error) {
	if err := budget.Acquire(ctx, int64(bytes)); err != nil {
		return lease{}, err
	}
	return lease{budget, int64(bytes)}, nil
}

// shrink gives back all but some bytes.
func (l *lease) shrink(bytes int) {
	if spare := l.bytes - int64(bytes); spare > 0 {
		l.budget.Release(spare)
		l.bytes = int64(bytes)
	}
}

func (l *lease) release() { l.shrink(0) }

// stallWatch cuts off a client that takes no answer while there is no memory for a fetch. Even a
// small answer counts, since large ones may be queued behind it.
type stallWatch struct {
	timer   *time.Timer
	writing atomic.Bool
}

func newStallWatch(answers *semaphore.Weighted, cutOff func()) *stallWatch {
	w := new(stallWatch)
	w.timer = time.AfterFunc(stallMax, func() {
		switch {
		case !w.writing.Load():
		case answers.TryAcquire(fetchLease):
			answers.Release(fetchLease)
			w.timer.Reset(stallMax)
		default:
			cutOff()
		}
	})
	w.timer.Stop()
	return w
}

func (w *stallWatch) begin() {
	w.timer.Reset(stallMax)
	w.writing.Store(true)
}

func (w *stallWatch) end() {
	w.writing.Store(false)
	w.timer.Stop()
}
