package room

import "github.com/prometheus/client_golang/prometheus"

var (
	freeBytes     = prometheus.NewDesc("disk_free_bytes", "Free space on the data directory's disk.", nil, nil)
	pressure      = prometheus.NewDesc("disk_pressure", "0 with ample space, 1 while trimming early, 2 while slowing writes, 3 while refusing them.", nil, nil)
	writesSlowed  = prometheus.NewDesc("writes_slowed_total", "Batches that waited because a replica's disk was low on space.", nil, nil)
	writesRefused = prometheus.NewDesc("writes_refused_total", "Batches that were refused for lack of space on a replica's disk.", nil, nil)
)

// Describe implements prometheus.Collector.
func (w *Watcher) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(w, out) }

// Collect implements prometheus.Collector.
func (w *Watcher) Collect(out chan<- prometheus.Metric) {
	out <- prometheus.MustNewConstMetric(freeBytes, prometheus.GaugeValue, float64(w.Free()))
	out <- prometheus.MustNewConstMetric(pressure, prometheus.GaugeValue, float64(w.Level()))
	out <- prometheus.MustNewConstMetric(writesSlowed, prometheus.CounterValue, float64(w.slowed.Load()))
	out <- prometheus.MustNewConstMetric(writesRefused, prometheus.CounterValue, float64(w.refused.Load()))
}
