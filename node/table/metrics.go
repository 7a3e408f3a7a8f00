package table

import "github.com/prometheus/client_golang/prometheus"

var (
	cacheBytes = prometheus.NewDesc("table_cache_bytes", "The table's cache of rows.", []string{"database", "table"}, nil)
	diskBytes  = prometheus.NewDesc("tables_disk_bytes", "The files of all tables' current rows.", nil, nil)
	debtBytes  = prometheus.NewDesc("tables_compaction_debt_bytes", "Bytes of those files that are due to be compacted.", nil, nil)
)

// Metrics measures this node's store of rows.
type Metrics struct{ *Keeper }

// Describe leaves the collector unchecked, since tables come and go.
func (Metrics) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (m Metrics) Collect(metrics chan<- prometheus.Metric) {
	store := m.Cluster.Tables
	for id, d := range m.Cluster.Catalog().Datasets {
		if d.Table != nil {
			metrics <- prometheus.MustNewConstMetric(cacheBytes, prometheus.GaugeValue, float64(store.CacheBytes(uint64(id))), d.Database, d.BranchedName())
		}
	}
	bytes, debt := store.Disk()
	metrics <- prometheus.MustNewConstMetric(diskBytes, prometheus.GaugeValue, float64(bytes))
	metrics <- prometheus.MustNewConstMetric(debtBytes, prometheus.GaugeValue, float64(debt))
}
