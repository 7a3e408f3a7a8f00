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
	goesOn := !l.producer.stopOnFailure
	switch {
	case code == pb.Code_CODE_KEYS_ELSEWHERE && !routed:
		l.reroute()
	case code == pb.Code_CODE_RESULT_TOO_LARGE && certain && head.count > 1:
		l.unstamp(head)
		l.divideHead(head, func(row int) int { return 2 * row / head.count })
	case code == pb.Code_CODE_PRODUCER_EXPIRED && certain && !resumable:
		l.unstamp(head)
	case (code == pb.Code_CODE_ROW_REFUSED || code == pb.Code_CODE_RESULT_TOO_LARGE) && !certain && goesOn:
		// A delayed copy of it might yet succeed, and let in those of the batches after it.
		if l.unstamp(head); code == pb.Code_CODE_ROW_REFUSED {
			head.atFault = int(err.sent.Row) + 1
		}
		for _, b := range l.strand(err) {
			if !b.doubtSince.IsZero() {
				l.finish(b, Result{Partition: l.partition, Offset: -1, Err: outcomeUnknown(err)})
			}
		}
	case code == pb.Code_CODE_ROW_REFUSED && certain && goesOn:
		// One caller's row must not fail another's.
		if l.unstamp(head); len(head.calls) > 0 {
			l.divideHead(head, head.callOf)
			return
		}
		head.atFault = int(err.sent.Row) + 1
		l.finish(head, Result{Partition: l.partition, Offset: -1, Err: err})
	default:
		if l.renew(); code == pb.Code_CODE_ROW_REFUSED {
			head.atFault = int(err.sent.Row) + 1
		}
		for _, b := range l.strand(err) {
			result := Result{Partition: l.partition, Offset: -1, Err: err}
			if !b.doubtSince.IsZero() {
				result.Err = outcomeUnknown(err)
			}
			l.finish(b, result)
		}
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
