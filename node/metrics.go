package node

import (
	"math"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	dto "github.com/prometheus/client_model/go"

	"github.com/tarnstore/tarn/node/auth"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/cluster"
	"github.com/tarnstore/tarn/node/stream"
	"github.com/tarnstore/tarn/raft"
)

// metrics are a node's own, so that several nodes can share a process.
type metrics struct {
	registry *prometheus.Registry
	prometheus.Registerer
}

func newMetrics() *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	m.Registerer = prometheus.WrapRegistererWithPrefix("tarn_", m.registry)
	m.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

func (m *metrics) watch(c *cluster.Cluster, streams *stream.Service) {
	m.MustRegister(streams)
	gauge := func(name, help string, value func() int) {
		m.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value()) }))
	}
	gauge("nodes", "Nodes in the cluster.", func() int { return len(c.Network.Book.All()) })
	gauge("nodes_up", "Nodes that answer this one, itself included.", func() (up int) {
		for _, a := range c.Network.Book.All() {
			if c.Host.Alive(a.Node) {
				up++
			}
		}
		return up
	})
	gauge("replicas", "Replicas running on this node.", func() int { return len(c.Host.Shards()) })
	gauge("replicas_failed", "Replicas on this node that an error has stopped.", func() int { return len(c.Host.Failures()) })
	m.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{Name: "replicas_rebuilt_total", Help: "Damaged replicas on this node that were replaced."},
		func() float64 { return float64(c.Rebuilt.Load()) }))
	flag := func(name, help string, raised func() bool) {
		gauge(name, help, func() int {
			if raised() {
				return 1
			}
			return 0
		})
	}
	flag("disk_stalled", "1 while this node's disk does not answer.", c.Host.DiskStalled)
	flag("tables_damaged", "1 once a file of the tables' rows is found damaged, until a restart.", c.Tables.Damaged)
	shards := func(name, help string, counts func(*catalog.Shard, *raft.Leader) bool) {
		gauge(name, help, func() (n int) {
			for _, shard := range c.Catalog().Shards {
				if leader, _ := c.Host.Leader(shard.ID); counts(shard, leader) {
					n++
				}
			}
			return n
		})
	}
	shards("replicas_leading", "Replicas on this node that lead their shard.", func(_ *catalog.Shard, l *raft.Leader) bool { return l != nil })
	shards("shards_leaderless", "Shards in the cluster for which this node knows no leader.", func(s *catalog.Shard, _ *raft.Leader) bool { return !c.Led(s.ID) })
	shards("shards_moving", "Shards led here with a replica that is being moved or rebuilt.", func(s *catalog.Shard, l *raft.Leader) bool { return l != nil && len(s.Leaving) > 0 })
	shards("shards_degraded", "Shards led here with a voter that is down or behind.", func(_ *catalog.Shard, l *raft.Leader) bool {
		return l != nil && slices.ContainsFunc(l.Shard().Members(), func(m raft.Member) bool { return m.Voter && !l.CaughtUp(m) })
	})
}

func (m *metrics) watchSecurity(guard *auth.Guard, s *security) {
	m.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{Name: "refused_requests_total", Help: "Calls that lacked a valid token, or a role on a shard or the cluster."},
		func() float64 { return float64(guard.Refusals.Load()) }))
	m.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "certificate_expiry_timestamp_seconds", Help: "When the certificate of --tls-cert expires; +Inf without one."},
		func() float64 {
			if s == nil || s.operators == nil {
				return math.Inf(1)
			}
			return float64(s.operators.Current().Leaf.NotAfter.Unix())
		}))
}

// seenBy leaves out the series of datasets and jobs that a view of the catalog lacks.
func (m *metrics) seenBy(view *catalog.State) prometheus.Gatherer {
	seen := map[[2]string]bool{{}: true}
	for _, d := range view.Datasets {
		seen[[2]string{d.Database, d.BranchedName()}] = true
	}
	for _, j := range view.Jobs {
		seen[[2]string{"", j.Name}] = true
	}
	hidden := func(series *dto.Metric) bool {
		var of [2]string
		for _, label := range series.Label {
			switch label.GetName() {
			case "database":
				of[0] = label.GetValue()
			case "stream", "table", "dataset", "name":
				of[1] = label.GetValue()
			}
		}
		return !seen[of]
	}
	return prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		families, err := m.registry.Gather()
		for _, family := range families {
			family.Metric = slices.DeleteFunc(family.Metric, hidden)
		}
		return slices.DeleteFunc(families, func(family *dto.MetricFamily) bool { return len(family.Metric) == 0 }), err
	})
}
