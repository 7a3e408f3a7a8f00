package client

import (
	"context"
	"slices"
	"time"

	"github.com/tarnstore/tarn/log/batch"
)

const (
	// callbackBytes is what a row's callback counts against the buffer.
	callbackBytes = 16
	sparesMax     = 16
)

// outgoing is one batch, from its first row to its outcome.
type outgoing struct {
	// Guarded by Producer.mu until sealed, and then constant.
	data      []byte // room for the header, then the rows
	count     int
	weight    int // against the buffer
	callbacks []callback
	calls     []int // of a table: the rows that start a WriteSync, or follow one
	lastSync  bool
	portion   *portion // nil outside a transaction
	opened    time.Time
	sealed    bool
	urgent    bool // always guarded: somebody waits, so it does not linger
	watched   bool // it has rows from Write, whose failure Flush reports

	// Used by the lane's goroutines only.
	stamped    []byte
	before     mark // the lane's, when it was stamped
	expired    bool
	attempts   int
	doubtSince time.Time // when an attempt began that may have stored it

	// The rest is read only after done. A batch has a result, or was divided among heirs.
	done    chan struct{}
	result  Result // for the first row
	atFault int    // the row that was refused, from 1
	heirs   []*outgoing
	went    []inherited // by row
}

type callback struct {
	row  int
	done func(Result)
}

func (b *outgoing) size() int { return len(b.data) - batch.HeaderSize }

func (b *outgoing) resultOf(row int) Result {
	r := b.result
	if r.AtFault = row+1 == b.atFault; r.Offset >= 0 {
		r.Offset += int64(row)
	}
	return r
}

// wait returns false if ctx ends before each of the batch's rows has an outcome.
func (b *outgoing) wait(ctx context.Context) bool {
	return b.ended(ctx) && !slices.ContainsFunc(b.heirs, func(heir *outgoing) bool { return !heir.wait(ctx) })
}

// ended is true too for a batch that was divided.
func (b *outgoing) ended(ctx context.Context) bool {
	select {
	case <-b.done:
		return true
	default:
	}
	select {
	case <-b.done:
		return true
	case <-ctx.Done():
		return false
	}
}

// outcome waits for one row's.
func (b *outgoing) outcome(ctx context.Context, row int) (Result, bool) {
	if !b.ended(ctx) {
		return Result{}, false
	} else if b.went != nil {
		return b.went[row].batch.outcome(ctx, b.went[row].row)
	}
	return b.resultOf(row), true
}

// addLocked puts encoded rows into one batch, and returns it and their place in it.
func (l *lane) addLocked(rows []byte, count int, done func(Result), sync bool) (*outgoing, int) {
	p := l.producer
	var b *outgoing
	if n := len(l.queue); n > 0 && !l.queue[n-1].sealed {
		if b = l.queue[n-1]; b.size()+len(rows) > p.stream.batchBytes {
			b.sealed, b = true, nil
		}
	}
	if b == nil {
		b = &outgoing{data: p.bufferLocked(), portion: p.portion, opened: time.Now(), done: make(chan struct{})}
		l.queue = append(l.queue, b)
		l.startLocked()
	}
	first, weight := b.count, len(rows)
	if p.layout != nil && first > 0 && (sync || b.lastSync) {
		b.calls = append(b.calls, first)
	}
	b.lastSync = sync
	if done != nil {
		b.callbacks, weight = append(b.callbacks, callback{first, done}), weight+callbackBytes
	}
	if need := len(b.data) + len(rows); need > cap(b.data) {
		b.data = slices.Grow(b.data, max(need, min(4*need, batch.HeaderSize+p.stream.batchBytes))-len(b.data))
	}
	b.data, b.count, b.watched = append(b.data, rows...), b.count+count, b.watched || !sync
	b.weight, p.buffered = b.weight+weight, p.buffered+weight
	if sync {
		b.urgent = true
		if signal(l.wake); !l.routes {
			p.releaseLocked()
		}
	}
	return b, first
}

func (p *Producer) bufferLocked() []byte {
	if n := len(p.spare); n > 0 {
		buffer := p.spare[n-1]
		p.spare = p.spare[:n-1]
		return buffer[:batch.HeaderSize]
	}
	return make([]byte, batch.HeaderSize, 512)
}

// finish gives the lane's oldest batch its outcome.
func (l *lane) finish(b *outgoing, result Result) {
	p := l.producer
	b.result = result
	for _, c := range b.callbacks {
		c.done(b.resultOf(c.row))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	l.queue[0] = nil
	l.queue, p.buffered = l.queue[1:], p.buffered-b.weight
	if p.freed != nil {
		close(p.freed)
		p.freed = nil
	}
	if result.Err != nil && b.watched && p.failure == nil {
		p.failure = result.Err
	}
	if b.portion != nil && b.attempts > 0 {
		b.portion.shards[l.shard] = true
	}
	// An abandoned connection may still be reading the buffer of a batch that was sent twice.
	if result.Err == nil && b.attempts == 1 && len(p.spare) < sparesMax && cap(b.data) <= 2*p.stream.batchBytes {
		p.spare = append(p.spare, b.data)
	}
	b.data, b.stamped, b.callbacks = nil, nil, nil
	close(b.done)
}

// part is some rows of one WriteSync that share a batch.
type part struct {
	lane    *lane
	rows    []int // positions in the call
	encoded []byte
	batch   *outgoing
	first   int // in the batch
}

// enqueue deals the rows of a WriteSync, each ending where ends says, and queues them
// all under one lock.
func (p *Producer) enqueue(ctx context.Context, encoded []byte, ends []int, results []Result) ([]*part, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.admitLocked(ctx); err != nil {
		return nil, err
	}
	var parts []*part
	open, start := map[*lane]*part{}, 0
	for i, end := range ends {
		r := encoded[start:end]
		l := p.intakeLocked(p.dealer.deal(p.schema, r))
		start, results[i] = end, Result{Partition: l.partition, Offset: -1}
		if stored, err := l.storedBeforeLocked(r); err != nil {
			return nil, err
		} else if stored {
			results[i].Skipped = true
			continue
		}
		if open[l] == nil || len(open[l].encoded)+len(r) > batch.SizeMax {
			open[l] = &part{lane: l}
			parts = append(parts, open[l])
		}
		open[l].rows, open[l].encoded = append(open[l].rows, i), append(open[l].encoded, r...)
	}
	for _, pt := range parts {
		pt.batch, pt.first = pt.lane.addLocked(pt.encoded, len(pt.rows), nil, true)
	}
	return parts, nil
}

func (pt *part) await(ctx context.Context, results []Result) {
	var abandoned error
	for n, i := range pt.rows {
		if r, known := pt.batch.outcome(ctx, pt.first+n); known {
			results[i] = r
			continue
		} else if abandoned == nil {
			abandoned = outcomeUnknown(ctx.Err())
		}
		results[i].Err = abandoned
	}
}
