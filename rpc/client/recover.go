package client

import (
	"bytes"
	"slices"

	"github.com/tarnstore/tarn/rpc/pb"
)

// recover deals with the final error of the oldest batch. If it is certain that none is stored,
// the others go again where that can help. Otherwise all fail.
func (l *lane) recover(head *outgoing, err *Error, routed bool) {
	code, certain, resumable := err.sent.GetCode(), head.doubtSince.IsZero(), l.producer.idempotencyKey != nil
	goesOn, refused, tooLarge := !l.producer.stopOnFailure, code == pb.Code_CODE_ROW_REFUSED, code == pb.Code_CODE_RESULT_TOO_LARGE
	blame := func() {
		if refused {
			head.atFault = int(err.sent.Row) + 1
		}
	}
	switch {
	case code == pb.Code_CODE_KEYS_ELSEWHERE && !routed:
		l.reroute()
	case tooLarge && certain && head.count > 1:
		l.unstamp(head)
		l.divideHead(head, func(row int) int { return 2 * row / head.count })
	case code == pb.Code_CODE_PRODUCER_EXPIRED && certain && !resumable:
		l.unstamp(head)
	case (refused || tooLarge) && !certain && goesOn:
		// A delayed copy of it might yet succeed, and let in those of the batches after it.
		l.unstamp(head)
		blame()
		for _, b := range l.strand(err) {
			if !b.doubtSince.IsZero() {
				l.fail(b, outcomeUnknown(err))
			}
		}
	case refused && certain && goesOn && len(head.calls) > 0:
		// One caller's row must not fail another's.
		l.unstamp(head)
		l.divideHead(head, head.callOf)
	case refused && certain && goesOn:
		l.unstamp(head)
		blame()
		l.fail(head, err)
	default:
		l.renew()
		blame()
		for _, b := range l.strand(err) {
			if b.doubtSince.IsZero() {
				l.fail(b, err)
			} else {
				l.fail(b, outcomeUnknown(err))
			}
		}
	}
}

func (l *lane) fail(b *outgoing, err error) {
	l.finish(b, Result{Partition: l.partition, Offset: -1, Err: err})
}

// failAll gives the same error to every batch, so that none waits out a timeout of its own.
func (l *lane) failAll(err error) {
	for _, b := range l.strand(err) {
		l.fail(b, err)
	}
}

// strand returns the batches that an error fails.
func (l *lane) strand(err error) []*outgoing {
	p := l.producer
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.queue[len(l.queue)-1].sealed = true; p.stopOnFailure {
		p.refusal, l.halted = publicError(err), publicError(err)
	}
	return slices.Clone(l.queue)
}

// unstamp has the batches numbered afresh. One that is in doubt must not be sent again.
func (l *lane) unstamp(head *outgoing) {
	p := l.producer
	if p.idempotencyKey == nil {
		l.renew()
	} else {
		l.mark = head.before
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, b := range l.queue {
		if b.stamped != nil {
			b.data, b.stamped = bytes.Clone(b.data), nil
		}
	}
}
