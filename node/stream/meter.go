package stream

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/node/catalog"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

const (
	// Recent figures cover between one and two windows.
	window = time.Minute

	trialEvery    = time.Second
	trialBytesMax = 128 << 10
)

type writeSample struct {
	arrived                     time.Time
	rows, rawBytes, storedBytes int
	expired                     bool
}

// tally sums the writes of some period.
type tally struct {
	first, last                                   time.Time
	rows, batches, expired, rawBytes, storedBytes uint64
	batchBytesMax                                 uint64
	trialRawBytes, trialPackedBytes               uint64
}

func (t *tally) add(other tally) {
	if t.first.IsZero() {
		t.first = other.first
	}
	if other.last.After(t.last) {
		t.last = other.last
	}
	t.rows, t.batches, t.expired = t.rows+other.rows, t.batches+other.batches, t.expired+other.expired
	t.rawBytes, t.storedBytes = t.rawBytes+other.rawBytes, t.storedBytes+other.storedBytes
	t.trialRawBytes, t.trialPackedBytes = t.trialRawBytes+other.trialRawBytes, t.trialPackedBytes+other.trialPackedBytes
	t.batchBytesMax = max(t.batchBytesMax, other.batchBytesMax)
}

// meter measures one stream's traffic through this node.
type meter struct {
	latency prometheus.Histogram

	mu                  sync.Mutex
	total               tally
	readRows, readBytes uint64
	revision            uint64 // that the recent figures are of
	previous, current   tally
	windowStart         time.Time
	lastTrial           time.Time
	moments             *[Moments]moment
}

func newMeter(d *catalog.Definition) *meter {
	return &meter{latency: prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "stream_write_latency_seconds", Help: "From a batch's arrival to its commit.",
		ConstLabels: prometheus.Labels{"database": d.Database, "stream": d.BranchedName()},
		Buckets:     prometheus.ExponentialBuckets(0.00025, 2, 16),
	})}
}

// rollLocked drops figures that are old, or from before an ALTER.
func (m *meter) rollLocked(revision uint64) {
	switch age := time.Since(m.windowStart); {
	case revision > m.revision || age > 2*window:
		m.revision, m.previous, m.current, m.windowStart = max(m.revision, revision), tally{}, tally{}, time.Now()
	case age > window:
		m.previous, m.current, m.windowStart = m.current, tally{}, m.windowStart.Add(window)
	}
}

func (m *meter) noteWrite(revision uint64, w writeSample) {
	now := time.Now()
	m.latency.Observe(now.Sub(w.arrived).Seconds())
	one := tally{
		first: w.arrived, last: now, rows: uint64(w.rows), batches: 1,
		rawBytes: uint64(w.rawBytes), storedBytes: uint64(w.storedBytes), batchBytesMax: uint64(w.rawBytes),
	}
	if w.expired {
		one.expired = 1
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.rollLocked(revision)
	m.total.add(one)
	m.current.add(one)
	at, took := m.momentLocked(now), now.Sub(w.arrived)
	at.rows, at.bytes, at.batches, at.expired = at.rows+one.rows, at.bytes+one.rawBytes, at.batches+1, at.expired+one.expired
	at.batchMax, at.latency, at.latencyMax = max(at.batchMax, one.rawBytes), at.latency+took, max(at.latencyMax, took)
}

func (m *meter) noteRead(rows, bytes int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.readRows, m.readBytes = m.readRows+uint64(rows), m.readBytes+uint64(bytes)
	m.momentLocked(time.Now()).readRows += uint64(rows)
}

// tryCompression now and then measures what compression would save.
func (m *meter) tryCompression(revision uint64, rows []byte) {
	m.mu.Lock()
	due := time.Since(m.lastTrial) >= trialEvery && len(rows) >= 1<<10
	if due {
		m.lastTrial = time.Now()
	}
	m.mu.Unlock()
	if !due {
		return
	}
	rows = rows[:min(len(rows), trialBytesMax)]
	trial := tally{trialRawBytes: uint64(len(rows)), trialPackedBytes: uint64(batch.CompressedSize(rows))}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.rollLocked(revision)
	m.current.add(trial)
}

func (m *meter) recent(revision uint64) tally {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.rollLocked(revision)
	recent := m.previous
	recent.add(m.current)
	return recent
}

// Traffic returns each stream's recent writes through this node.
func (s *Service) Traffic() map[uint64]*peerpb.Traffic {
	traffic := map[uint64]*peerpb.Traffic{}
	for d, m := range s.measured() {
		t := m.recent(d.Revision)
		traffic[uint64(d.ID)] = &peerpb.Traffic{
			Seconds: t.last.Sub(t.first).Seconds(), Batches: t.batches, Expired: t.expired,
			RawBytes: t.rawBytes, StoredBytes: t.storedBytes, SampleRawBytes: t.trialRawBytes, SamplePackedBytes: t.trialPackedBytes,
		}
	}
	return traffic
}

// measured returns a meter for each stream in the catalog, so idle ones show as zeros.
func (s *Service) measured() map[*catalog.Definition]*meter {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forgetDroppedLocked()
	meters := map[*catalog.Definition]*meter{}
	for id, stream := range s.cluster.Catalog().Datasets {
		if s.meters[id] == nil {
			s.meters[id] = newMeter(&stream.Definition)
		}
		meters[&stream.Definition] = s.meters[id]
	}
	return meters
}
