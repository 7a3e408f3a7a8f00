package raft

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/batch"
)

const (
	// proposalsMax bounds one shard's uncommitted entries.
	proposalsMax = 256
	// proposalBytesMax bounds the payloads of all shards that are not on disk yet.
	proposalBytesMax = log.PayloadBytesMax
	// clockSkewMax is how far leaders' clocks may differ before a retry of a
	// forgotten producer's first batch could pass for a new one.
	clockSkewMax = time.Minute
)

// proposal is an entry on its way to commit. Its fields are guarded by Shard.mu.
type proposal struct {
	leader   *Leader
	ticket   uint64
	entry    log.Entry // complete but for its index
	reserved int64     // of the host's budget
	producer batch.ProducerID
	done     chan struct{}
	err      error     // read only after done
	index    log.Index // likewise; 0 if it failed
}

// pendingProducer is a producer as it will be once last commits.
type pendingProducer struct {
	log.Producer
	last *proposal
}

// Pending is an accepted write.
type Pending struct {
	// Repeat is set for a batch that was stored before.
	Repeat  bool
	receipt log.Receipt
	after   *proposal // nil if committed already
}

// Wait returns where the rows are, once they are committed. Any error leaves the
// outcome unknown.
func (p Pending) Wait(ctx context.Context) (log.Receipt, error) {
	if p.after == nil {
		return p.receipt, nil
	}
	select {
	case <-p.after.done:
		return p.receipt, p.after.err
	case <-ctx.Done():
		return log.Receipt{}, ctx.Err()
	}
}

// Index is 0 until the entry is committed.
func (p Pending) Index() log.Index {
	select {
	case <-p.after.done:
		return p.after.index
	default:
		return 0
	}
}

// Append proposes a checked batch, unless it repeats an earlier one. inDoubt is how
// long ago an attempt with an unknown outcome began, or 0. After an error, this
// attempt surely stored nothing. It blocks while too much is uncommitted.
func (l *Leader) Append(ctx context.Context, data []byte, h batch.Header, inDoubt time.Duration) (Pending, error) {
	return l.append(ctx, log.NewEntry(log.Header{Kind: log.KindRows, Count: h.Count}, data), h, inDoubt, nil)
}

// Mark is Append for a batch whose rows are elsewhere, or are none.
func (l *Leader) Mark(ctx context.Context, data []byte, h batch.Header) (Pending, error) {
	return l.append(ctx, log.NewEntry(log.Header{Kind: log.KindMark}, data), h, 0, nil)
}

// Judge is the part of Append that finds a repeat or refuses, for a caller that has work to
// do on a new batch before it calls AppendChanges. Such a caller must be the shard's only writer.
func (l *Leader) Judge(ctx context.Context, h batch.Header, inDoubt time.Duration) (Pending, error) {
	l.shard.mu.Lock()
	pending, err := Pending{}, ErrNotLeader
	if !l.ended {
		pending, err = l.judgeLocked(h, inDoubt)
	}
	l.shard.mu.Unlock()
	return pending, l.confirmRefusal(ctx, err)
}

// AppendChanges is Append for an entry of KindChanges, which takes count offsets.
func (l *Leader) AppendChanges(ctx context.Context, payload []byte, count int) (Pending, error) {
	h, err := cause(payload)
	if err != nil {
		return Pending{}, err
	}
	return l.append(ctx, log.NewEntry(log.Header{Kind: log.KindChanges, Count: uint32(count)}, payload), h, 0, nil)
}

// append asks admitLocked, if there is one, about a batch that is no repeat.
func (l *Leader) append(ctx context.Context, e log.Entry, h batch.Header, inDoubt time.Duration, admitLocked func() error) (Pending, error) {
	pending, err := l.propose(ctx, len(e.Payload), func() (Pending, error) {
		if first, err := l.judgeLocked(h, inDoubt); err != nil || first.Repeat {
			return first, err
		}
		if admitLocked != nil {
			if err := admitLocked(); err != nil {
				return Pending{}, err
			}
		}
		p := l.enqueueLocked(e, len(e.Payload))
		if h.Producer == batch.Releaser {
			l.lastSettling = Pending{after: p}
		} else if h.Producer != (batch.ProducerID{}) {
			p.producer = h.Producer
			after := l.producerLocked(h.Producer).After(h, p.entry.Offset, p.entry.Time)
			l.ahead[h.Producer] = pendingProducer{after, p}
		}
		return Pending{receipt: log.Receipt{Offset: p.entry.Offset, Count: h.Count, Time: p.entry.Time}, after: p}, nil
	})
	return pending, l.confirmRefusal(ctx, err)
}

// judgeLocked returns neither a repeat nor an error for the batch that comes next.
func (l *Leader) judgeLocked(h batch.Header, inDoubt time.Duration) (Pending, error) {
	if h.Producer == (batch.ProducerID{}) || h.Producer == batch.Releaser {
		return Pending{}, nil
	}
	known := l.producerLocked(h.Producer)
	first, err := known.Judge(h)
	if first != nil {
		return Pending{Repeat: true, receipt: *first, after: known.last}, nil
	} else if err == nil && known.Next() == 0 && l.mayHaveForgottenLocked(inDoubt) {
		err = log.ErrUnknownProducer
	}
	return Pending{}, err
}

// confirmRefusal keeps a final refusal from coming out of a deposed leader's stale state.
func (l *Leader) confirmRefusal(ctx context.Context, err error) error {
	if errors.Is(err, log.ErrSequence) || errors.Is(err, log.ErrUnknownProducer) {
		if _, deposed := l.Confirm(ctx); deposed != nil {
			return deposed
		}
	}
	return err
}

func (l *Leader) producerLocked(id batch.ProducerID) pendingProducer {
	if p, ok := l.ahead[id]; ok {
		return p
	}
	return pendingProducer{Producer: l.shard.state.producers.Get(id)}
}

// mayHaveForgottenLocked reports whether an earlier attempt could have been stored
// and its producer pushed out since.
func (l *Leader) mayHaveForgottenLocked(inDoubt time.Duration) bool {
	firstSent := log.Micros(l.shard.Now().Add(-inDoubt - clockSkewMax).UnixMicro())
	return inDoubt > 0 && l.shard.state.producers.Forgotten() >= firstSent
}

// Producer returns a writer's state once everything proposed so far is committed.
func (l *Leader) Producer(ctx context.Context, id batch.ProducerID) (log.Producer, error) {
	if err := l.commit(ctx, log.KindEmpty, nil); err != nil {
		return log.Producer{}, err
	}
	l.shard.mu.Lock()
	defer l.shard.mu.Unlock()
	return l.shard.state.producers.Get(id), nil
}

// Command commits and applies a command for the shard's Machine.
func (l *Leader) Command(ctx context.Context, command []byte) error {
	return l.commit(ctx, log.KindCommand, command)
}

// Configure commits what Shard.Settings returns from then on.
func (l *Leader) Configure(ctx context.Context, settings []byte) error {
	return l.commit(ctx, log.KindSettings, settings)
}

// Announce tells followers of the latest commit now, by sending an empty entry
// after it. They otherwise hear only with the next write or timeout.
func (l *Leader) Announce(ctx context.Context) error {
	_, err := l.start(ctx, log.KindEmpty, nil)
	return err
}

func (l *Leader) commit(ctx context.Context, kind log.Kind, payload []byte) error {
	pending, err := l.start(ctx, kind, payload)
	if err == nil {
		_, err = pending.Wait(ctx)
	}
	return err
}

func (l *Leader) start(ctx context.Context, kind log.Kind, payload []byte) (Pending, error) {
	e := log.NewEntry(log.Header{Kind: kind}, payload)
	return l.propose(ctx, len(payload), func() (Pending, error) {
		return Pending{after: l.enqueueLocked(e, len(payload))}, nil
	})
}

// propose is the one way into the log. It waits for room, and calls decide with
// shard.mu held; decide enqueues the entry, or finds a repeat, or refuses.
func (l *Leader) propose(ctx context.Context, size int, decide func() (Pending, error)) (Pending, error) {
	s := l.shard
	if size > proposalBytesMax {
		return Pending{}, fmt.Errorf("an entry of %d bytes is past the limit of %d", size, proposalBytesMax)
	}
	select {
	case l.slots <- struct{}{}:
	case <-l.done:
		return Pending{}, ErrNotLeader
	case <-ctx.Done():
		return Pending{}, ctx.Err()
	}
	if err := s.host.budget.Acquire(ctx, int64(size)); err != nil {
		<-l.slots
		return Pending{}, err
	}
	l.order.Lock()
	defer l.order.Unlock()
	s.mu.Lock()
	pending, err := Pending{}, ErrNotLeader
	if !l.ended && !l.paused {
		pending, err = decide()
	}
	s.mu.Unlock()
	if err != nil || pending.Repeat {
		s.host.budget.Release(int64(size))
		<-l.slots
		return pending, err
	}
	// The library refuses only when leadership ends, which finishes the proposal.
	s.raft.Apply(encodeTicket(pending.after.ticket), 0)
	return pending, nil
}

// enqueueLocked gives an entry its term, offset and time.
func (l *Leader) enqueueLocked(e log.Entry, reserved int) *proposal {
	if len(l.pending) == 0 {
		l.waitingSince = time.Now()
	}
	l.time = max(l.time, log.Micros(l.shard.Now().UnixMicro()))
	e.Term, e.Offset, e.Time = l.term, l.end, l.time
	l.end += log.Offset(e.Count)
	l.shard.tickets++
	p := &proposal{leader: l, ticket: l.shard.tickets, entry: e, reserved: int64(reserved), done: make(chan struct{})}
	l.pending = append(l.pending, p)
	return p
}

func (p *proposal) dropPayloadLocked() {
	p.leader.shard.host.budget.Release(p.reserved)
	p.entry.Payload, p.reserved = nil, 0
}

func (p *proposal) finishLocked(err error) {
	p.dropPayloadLocked()
	p.err = err
	close(p.done)
	<-p.leader.slots
}
