package stream

import "github.com/prometheus/client_golang/prometheus"

func describe(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("stream_"+name, help, []string{"database", "stream"}, nil)
}

var (
	rowsWritten    = describe("written_rows_total", "Rows stored.")
	bytesWritten   = describe("written_bytes_total", "Bytes of rows stored, before compression.")
	bytesStored    = describe("stored_bytes_total", "Bytes of rows stored, after compression.")
	batchesWritten = describe("batches_total", "Batches stored.")
	batchesExpired = describe("expired_batches_total", "Batches sent because their wait ran out before they were full.")
	rowsRead       = describe("read_rows_total", "Rows sent to readers.")
	bytesRead      = describe("read_bytes_total", "Bytes sent to readers.")

	batchAverage     = describe("batch_size_average_bytes", "The average batch of the last minute or two.")
	batchMaximum     = describe("batch_size_max_bytes", "The largest batch of the last minute or two.")
	batchLimit       = describe("batch_size_limit_bytes", "The size at which writers end a batch, by the stream's type.")
	compressionRatio = describe("compression_ratio", "Bytes before compression for each byte stored, over the last minute or two.")
)

// Describe leaves the collector unchecked, since streams come and go.
func (s *Service) Describe(chan<- *prometheus.Desc) {}

// Collect reports each stream's traffic through the partitions that this node leads.
func (s *Service) Collect(metrics chan<- prometheus.Metric) {
	for d, m := range s.measured() {
		recent := m.recent(d.Revision)
		m.mu.Lock()
		counters := map[*prometheus.Desc]uint64{
			rowsWritten: m.total.rows, bytesWritten: m.total.rawBytes, bytesStored: m.total.storedBytes,
			batchesWritten: m.total.batches, batchesExpired: m.total.expired, rowsRead: m.readRows, bytesRead: m.readBytes,
		}
		m.mu.Unlock()
		_, limit := d.Options.Batching()
		gauges := map[*prometheus.Desc]float64{
			batchAverage:     float64(recent.rawBytes) / float64(max(recent.batches, 1)),
			batchMaximum:     float64(recent.batchBytesMax),
			batchLimit:       float64(limit),
			compressionRatio: float64(max(recent.rawBytes, 1)) / float64(max(recent.storedBytes, 1)),
		}
		for desc, value := range counters {
			metrics <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), d.Database, d.BranchedName())
		}
		for desc, value := range gauges {
			metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, d.Database, d.BranchedName())
		}
		metrics <- m.latency
	}
}
