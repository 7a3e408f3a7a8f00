package job

import (
	"context"
	"math"
	"slices"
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
}

type meters struct {
	nodes map[query.Node]*meter
	flows []*meter
}

func newMeters(graph *query.Graph) *meters {
	m := &meters{nodes: map[query.Node]*meter{}}
	for _, flow := range graph.Flows {
		m.nodes[flow.From], m.nodes[flow.To], m.flows = new(meter), new(meter), append(m.flows, new(meter))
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
			rows := one.rows.Load()
			one.rate.Store(math.Float64bits(float64(rows-one.sampled) / time.Since(last).Seconds()))
			one.sampled = rows
		}
	}
}
