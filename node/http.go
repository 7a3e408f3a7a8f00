package node

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tarnstore/tarn/node/cluster"
	"github.com/tarnstore/tarn/node/stream"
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
	gauge("replicas_leading", "Replicas on this node that lead their shard.", func() (leading int) {
		for _, shard := range c.Host.Shards() {
			if _, err := shard.Leader(); err == nil {
				leading++
			}
		}
		return leading
	})
}

func (n *Node) serveHTTP(config Config) {
	// A failed write means that the asker has gone.
	answer := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", answer)
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if n.ready() {
			answer(w, r)
		} else {
			http.Error(w, "not ready: starting, stopping, or without a majority of the nodes", http.StatusServiceUnavailable)
		}
	})
	mux.Handle("GET /metrics", promhttp.HandlerFor(n.metrics.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8}))
	if config.Profiling {
		mux.HandleFunc("GET /debug/pprof/", pprof.Index)
		mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}
	n.http = &http.Server{
		Handler: mux, ReadHeaderTimeout: sniffTimeout, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(config.Logger.Handler(), slog.LevelWarn),
	}
	n.port.http.open.Store(true)
	n.workers.Go(func() { _ = n.http.Serve(n.port.http) }) // it ends only when Close ends it
}
