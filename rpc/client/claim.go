package client

import (
	"encoding/binary"
	"slices"

	"github.com/tarnstore/tarn/rpc/pb"
)

// CommittedBy has a transactor commit a subscription's position, in place of [InGroup]'s automatic
// commits. Each transaction that commits does so with all rows that were returned before its Commit,
// and after one that does not, those since the last commit are returned again.
//
// A partition that is to move waits a few seconds for the commit of its rows. If it has moved
// without, Commit fails with ErrFenced, and the transactor and subscription carry on. The
// subscription takes the place of those that earlier transactors of the name had in the group, and
// those end with ErrFenced.
func CommittedBy(t *Transactor) SubscribeOption {
	return func(o *subscribeOptions) { o.transactor = t }
}

// memberID is the same in every epoch, but for its own bits.
func (t *Transactor) memberID(random uint64) uint64 {
	return binary.BigEndian.Uint64(t.first.Owner[8:])&^pb.MemberOwnBits | random&pb.MemberOwnBits
}

func (t *Transactor) enlist(m *member) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	// A closed subscription stays while a transaction may hold its rows, so that this cannot commit.
	t.members = slices.DeleteFunc(t.members, func(m *member) bool { return m.sub.ctx.Err() != nil && !m.owes() })
	if t.refusal == nil {
		t.members = append(t.members, m)
	}
	return t.refusal
}

func (m *member) owes() bool {
	m.sub.mu.Lock()
	defer m.sub.mu.Unlock()
	return len(m.unhandled) > 0
}

// claim is how far a commit takes one cursor.
type claim struct {
	member *member
	cursor *cursor
	offset int64
}

// claim adds the rows in the reader's hands to a commit, under the leases that they were read with,
// whether or not those are still held.
func (m *member) claim(request *pb.EndTransactionRequest, claims []claim) []claim {
	sub := m.sub
	sub.mu.Lock()
	defer sub.mu.Unlock()
	position := &pb.GroupPosition{Stream: sub.stream.id, Group: *sub.options.group, Member: m.id}
	for _, cur := range m.unhandled {
		position.Leases = append(position.Leases, &pb.Lease{Partition: uint32(cur.partition), Generation: cur.generation, Offset: cur.returned})
		claims = append(claims, claim{m, cur, cur.returned})
	}
	if len(position.Leases) > 0 {
		request.Positions = append(request.Positions, position)
	}
	return claims
}

func (c claim) commit() {
	m, cur := c.member, c.cursor
	m.sub.mu.Lock()
	defer m.sub.mu.Unlock()
	if cur.handled = c.offset; cur.handled == cur.returned {
		cur.owed = false
		m.unhandled = slices.DeleteFunc(m.unhandled, func(other *cursor) bool { return other == cur })
	}
	if cur.stopped {
		signal(m.wake)
	}
}

// rewind has the rows that were returned since the last commit read again, by this member or another.
func (m *member) rewind() {
	sub := m.sub
	sub.mu.Lock()
	defer sub.mu.Unlock()
	for _, cur := range m.unhandled {
		if cur.returned, cur.owed = cur.handled, false; cur.stopped || sub.ctx.Err() != nil {
			continue
		}
		cur.stopped = true
		cur.stop()
		again := sub.openLocked(cur.partition, cur.handled)
		again.generation, again.committed = cur.generation, cur.committed
	}
	if len(m.unhandled) > 0 {
		m.unhandled = nil
		// Which partitions are still its own, it should know before it reads on.
		m.validUntil = m.joined
		signal(m.wake)
	}
}
