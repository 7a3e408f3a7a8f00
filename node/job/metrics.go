package job

import (
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
)

func describeMetric(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("job_"+name, help, []string{"name"}, nil)
}

var (
	failedMetric     = describeMetric("failed", "1 for a job on this node that has failed.")
	runningMetric    = describeMetric("running", "1 for a job on this node that should be running.")
	lateMetric       = describeMetric("late_rows_total", "Rows that came after their window had closed.")
	rejectedMetric   = describeMetric("rejected_rows_total", "Rows that an expression or a table refused.")
	checkpointMetric = describeMetric("checkpoint_timestamp_seconds", "When the last completed checkpoint began.")
	durationMetric   = describeMetric("checkpoint_duration_seconds", "How long that took to become durable.")
)

// Describe implements prometheus.Collector.
func (h *Host) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{failedMetric, runningMetric, lateMetric, rejectedMetric, checkpointMetric, durationMetric} {
		out <- d
	}
}

// Collect implements prometheus.Collector.
func (h *Host) Collect(out chan<- prometheus.Metric) {
	h.mu.Lock()
	keepers := slices.Collect(maps.Values(h.keepers))
	h.mu.Unlock()
	state := h.cluster.Catalog()
	for _, k := range keepers {
		job, s := state.Jobs[k.id], k.view()
		if job == nil || !s.loaded {
			continue
		}
		put := func(d *prometheus.Desc, kind prometheus.ValueType, value float64) {
			out <- prometheus.MustNewConstMetric(d, kind, value, job.Name)
		}
		is := map[string]float64{s.record.state(job): 1}
		put(failedMetric, prometheus.GaugeValue, is[failed])
		put(runningMetric, prometheus.GaugeValue, is[running])
		put(lateMetric, prometheus.CounterValue, float64(s.record.Late))
		put(rejectedMetric, prometheus.CounterValue, float64(s.record.Rejected))
		for _, c := range slices.Backward(s.record.History) {
			if c.Status == completed {
				put(checkpointMetric, prometheus.GaugeValue, float64(c.Started.UnixMilli())/1000)
				put(durationMetric, prometheus.GaugeValue, c.Duration.Seconds())
				break
			}
		}
	}
}
