package job

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarnstore/tarn/node/sql/query"
)

const sampleEvery = time.Second

// meter counts the rows that leave a node or flow.
type meter struct {
	rows      atomic.Int64
	rate      atomic.Uint64 // a float's bits
	watermark atomic.Int64  // of a grouping
	sampled   int64

	// Of a node.
	tasks        atomic.Int64
	backpressure atomic.Uint64 // a float's bits
	mu           sync.Mutex
	waiting      int           // tasks that are held up by what follows them
	waited       time.Duration // by all of them, from the last sample until counted
	counted      time.Time
}

type meters struct {
	nodes map[query.Node]*meter
	flows []*meter
}

func newMeters(graph *query.Graph) *meters {
	m := &meters{nodes: map[query.Node]*meter{}}
	for _, flow := range graph.Flows {
		m.nodes[flow.From], m.nodes[flow.To] = new(meter), new(meter)
		m.flows = append(m.flows, new(meter))
	}
	return m
}

func (m *meters) of(node query.Node) *meter { return m.nodes[node] }

func (m *meters) sample(ctx context.Context) {
	all := slices.Clone(m.flows)
	for _, node := range m.nodes {
		all = append(all, node)
	}
	for last := time.Now(); pause(ctx, sampleEvery); last = time.Now() {
		for _, one := range all {
			rows, seconds := one.rows.Load(), time.Since(last).Seconds()
			one.rate.Store(math.Float64bits(float64(rows-one.sampled) / seconds))
			waitedShare := one.takeWaited().Seconds() / seconds / float64(max(one.tasks.Load(), 1))
			one.backpressure.Store(math.Float64bits(min(1, waitedShare)))
			one.sampled = rows
		}
	}
}

// wait counts a task as held up until the function that it returns is called.
func (m *meter) wait() (done func()) {
	m.addWaiting(1)
	return func() { m.addWaiting(-1) }
}

func (m *meter) addWaiting(tasks int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	m.waited += time.Duration(m.waiting) * now.Sub(m.counted)
	m.waiting, m.counted = m.waiting+tasks, now
}

func (m *meter) takeWaited() (waited time.Duration) {
	m.addWaiting(0)
	m.mu.Lock()
	defer m.mu.Unlock()
	waited, m.waited = m.waited, 0
	return waited
}
