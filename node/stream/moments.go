package stream

import (
	"time"

	"github.com/tarnstore/tarn/node/catalog"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

// A dataset's traffic is kept for Moments periods, each a MomentLength of the wall clock.
const (
	MomentLength = 2 * time.Second
	Moments      = 150
)

type moment struct {
	number                                            int64
	rows, bytes, batches, expired, batchMax, readRows uint64
	latency, latencyMax                               time.Duration
}

func momentOf(t time.Time) int64 { return t.UnixNano() / int64(MomentLength) }

// momentLocked takes memory only for a dataset that has had traffic here.
func (m *meter) momentLocked(now time.Time) *moment {
	if m.moments == nil {
		m.moments = new([Moments]moment)
	}
	number := momentOf(now)
	at := &m.moments[number%Moments]
	if at.number != number {
		*at = moment{number: number}
	}
	return at
}

// RecentMoments returns those in which a dataset had traffic through this node.
func (s *Service) RecentMoments(dataset catalog.DatasetID) (recent []*peerpb.Moment) {
	s.mu.Lock()
	m := s.meters[dataset]
	s.mu.Unlock()
	if m == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for age, now := int64(0), momentOf(time.Now()); age < Moments && m.moments != nil; age++ {
		if at := m.moments[(now-age)%Moments]; at.number == now-age {
			recent = append(recent, &peerpb.Moment{
				Age: uint32(age), Rows: at.rows, Bytes: at.bytes, Batches: at.batches, Expired: at.expired, BatchBytesMax: at.batchMax, ReadRows: at.readRows,
				LatencyMicros: uint64(at.latency.Microseconds()), LatencyMicrosMax: uint64(at.latencyMax.Microseconds()),
			})
		}
	}
	return recent
}
