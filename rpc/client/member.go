package client

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/tarnstore/tarn/rpc/pb"
)

const (
	heartbeatEvery = 500 * time.Millisecond
	// unsettledEvery is the pace while partitions are on their way.
	unsettledEvery = 100 * time.Millisecond
	// revokeGrace is how long a revoked partition waits for its last rows to be handled.
	revokeGrace  = 5 * time.Second
	stallDefault = 5 * time.Minute
)

// member is a subscription's part in a consumer group.
type member struct {
	sub      *Subscription
	id       uint64
	initial  []int64
	turn     chan struct{} // held during a sync, so that they never overlap
	wake     chan struct{}
	joined   time.Time
	away     atomic.Int64 // when the reader last left Poll, as time since joined; 0 while it is inside
	left     bool         // used only by Close
	succeeds bool         // until the first sync has removed its former selves; guarded by turn

	// Guarded by Subscription.mu.
	unhandled  []*cursor // those with rows in the reader's hands
	validUntil time.Time // after this the partitions may be another member's
	settled    bool
	fenced     bool // since the last Commit, rows were returned that can no longer be committed
}

func (sub *Subscription) join(ctx context.Context, initial []int64) error {
	if !utf8.ValidString(*sub.options.group) {
		return errorf(ErrInvalid, "the group's name is not UTF-8")
	}
	m := &member{sub: sub, id: rand.Uint64() | 1, initial: initial, turn: make(chan struct{}, 1), wake: make(chan struct{}, 1)}
	sub.member, m.joined = m, time.Now()
	if t := sub.options.transactor; t != nil {
		m.id, m.succeeds = t.memberID(m.id), true
		if err := t.enlist(m); err != nil {
			return err
		}
	}
	m.leaveReader()
	if err := m.sync(ctx, false); err != nil {
		return err
	}
	sub.spawn(m.heartbeat)
	return nil
}

func (m *member) leaveReader() { m.away.Store(1 + int64(time.Since(m.joined))) }

func (m *member) stalled() bool {
	if t := m.sub.options.transactor; t != nil && t.busy() {
		return false
	}
	away := time.Duration(m.away.Load())
	return away != 0 && time.Since(m.joined)-away > m.sub.options.stallTimeout()
}

// stallTimeout by default allows a transaction's time also for work that is done before Begin.
func (o *subscribeOptions) stallTimeout() time.Duration {
	switch {
	case o.stallMax != nil:
		return *o.stallMax
	case o.transactor != nil:
		return max(stallDefault, o.transactor.timeout)
	}
	return stallDefault
}

func (m *member) heartbeat() {
	for sub := m.sub; ; {
		sub.mu.Lock()
		pause := heartbeatEvery
		if !m.settled {
			pause = unsettledEvery
		}
		sub.mu.Unlock()
		select {
		case <-sub.ctx.Done():
			return
		case <-m.wake:
		case <-time.After(pause):
		}
		if m.stalled() {
			continue
		}
		if err := m.sync(sub.ctx, false); err != nil {
			sub.fail(err)
			return
		}
	}
}

// Commit marks every row returned so far as handled, and waits until the group's
// position is durable. ErrFenced means that some of those rows' partitions went to
// another member, which reads them again; the subscription carries on.
func (sub *Subscription) Commit(ctx context.Context) error {
	m := sub.member
	if m == nil {
		return errorf(ErrInvalid, "only a subscription in a group can commit; save its Position instead")
	} else if sub.options.transactor != nil {
		return errorf(ErrInvalid, "the subscription's position is committed by its transactor")
	}
	if err := context.Cause(sub.ctx); err != nil {
		return err
	}
	sub.mu.Lock()
	m.resumeLocked()
	sub.mu.Unlock()
	if err := m.sync(ctx, false); err != nil {
		return err
	}
	sub.mu.Lock()
	defer sub.mu.Unlock()
	if m.fenced {
		m.fenced = false
		return errorf(ErrFenced, "group %s took partitions from this member while it was away; their last rows will be read again", *sub.options.group)
	}
	return nil
}

// returnedLocked goes by the cursor, since its partition may have another before Poll returns.
func (m *member) returnedLocked(cur *cursor) {
	if !cur.owed && cur.returned > cur.handled {
		m.unhandled, cur.owed = append(m.unhandled, cur), true
	}
}

// resumeLocked marks the rows in the reader's hands as handled, unless that is up to a
// transaction, and reports whether it may have more.
func (m *member) resumeLocked() bool {
	if m.sub.options.transactor == nil {
		for _, cur := range m.unhandled {
			if cur.handled, cur.owed = cur.returned, false; cur.stopped {
				signal(m.wake)
			}
		}
		m.unhandled = m.unhandled[:0]
	}
	return time.Now().Before(m.validUntil)
}

// sync is the whole protocol: it commits, releases, and learns what to read.
func (m *member) sync(ctx context.Context, leave bool) error {
	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
	case <-ctx.Done():
		return publicError(ctx.Err())
	}
	sub := m.sub
	request := m.request(leave)
	var response *pb.SyncGroupResponse
	var sent time.Time
	err := sub.client.call(ctx, request.Shard.Shard, func(a *attempt) (err error) {
		sent = time.Now()
		response, err = a.conn.api.SyncGroup(a.ctx, request)
		return err
	})
	if err != nil || leave {
		return err
	}
	m.succeeds = false
	known := len(sub.Position().Offsets)
	if slices.ContainsFunc(response.Leases, func(l *pb.Lease) bool { return int(l.Partition) >= known }) {
		s, err := sub.client.lookupAgain(ctx, sub.reader.first, 0)
		if err != nil {
			return err
		}
		sub.adopt(s)
	}
	m.obey(request, response, sent)
	return nil
}

func (m *member) request(leave bool) *pb.SyncGroupRequest {
	sub := m.sub
	sub.mu.Lock()
	defer sub.mu.Unlock()
	request := &pb.SyncGroupRequest{
		Shard: sub.client.ref(sub.stream.groupShard), Stream: sub.stream.id, Group: *sub.options.group,
		Member: m.id, Initial: m.initial, Leave: leave, Succeeds: m.succeeds,
	}
	if t := sub.options.transactor; t != nil {
		request.Transactor = pb.TransactionOf(t.first)
	}
	for _, cur := range sub.cursors {
		if cur != nil {
			release := cur.stopped && (cur.handled == cur.returned || time.Since(cur.revokedAt) > revokeGrace)
			request.Leases = append(request.Leases, &pb.Lease{
				Partition: uint32(cur.partition), Generation: cur.generation, Offset: cur.handled, Release: release,
			})
		}
	}
	return request
}

func (m *member) obey(request *pb.SyncGroupRequest, response *pb.SyncGroupResponse, sent time.Time) {
	sub := m.sub
	sub.mu.Lock()
	defer sub.mu.Unlock()
	granted := map[uint32]bool{}
	for _, lease := range response.Leases {
		granted[lease.Partition] = true
	}
	m.settled = response.Settled
	for _, held := range request.Leases {
		cur := sub.cursors[held.Partition]
		fenced := !held.Release && slices.Contains(response.Fenced, held.Partition)
		if !fenced {
			cur.committed = held.Offset
		}
		if !cur.stopped && (fenced || !granted[held.Partition]) {
			cur.stopped, cur.revokedAt = true, time.Now()
			cur.stop()
			signal(m.wake)
		}
		if fenced || held.Release {
			sub.cursors[held.Partition], m.fenced = nil, m.fenced || cur.returned > cur.committed
		}
	}
	for _, lease := range response.Leases {
		if int(lease.Partition) >= len(sub.cursors) {
			m.settled = false
		} else if cur := sub.cursors[lease.Partition]; cur == nil {
			cur = sub.openLocked(int(lease.Partition), lease.Offset)
			cur.generation, cur.committed = lease.Generation, lease.Offset
		} else if cur.stopped {
			m.settled = false // it comes back once released
		}
	}
	m.validUntil = sent.Add(time.Duration(response.SessionMicros) * time.Microsecond)
	signal(sub.arrived)
}
