package archiver

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tarnstore/tarn/archive"
)

// counts are of the rounds that this node has coordinated.
type counts struct{ versions, failures, writtenBytes, deletedFiles atomic.Int64 }

func (c *counts) note(parts []*archive.Part) {
	c.versions.Add(1)
	for _, part := range parts {
		for i := range part.Files {
			if e := &part.Files[i]; !e.Removed {
				c.writtenBytes.Add(e.File.Size)
			}
		}
	}
}

func byDataset(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("archive_"+name, help, []string{"database", "dataset"}, nil)
}

func total(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("archive_"+name+"_total", help, nil, nil)
}

var (
	lagSeconds = byDataset("lag_seconds", "How long the oldest row that is not archived has waited, in the shards that this node leads.")
	lagBytes   = byDataset("lag_bytes", "Bytes of those shards' logs that are not archived.")
	failing    = byDataset("failing", "1 while archiving or cleaning the dataset fails on this node.")
	cacheBytes = byDataset("cache_bytes", "Local copies of the table's archived files.")

	versionsMade = total("versions", "Versions committed.")
	roundsFailed = total("failures", "Rounds that failed.")
	bytesWritten = total("written_bytes", "Bytes of files in those versions, merges included.")
	filesDeleted = total("deleted_files", "Files deleted because no version needs them.")
)

// Describe leaves the collector unchecked, since datasets come and go.
func (*Archiver) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (a *Archiver) Collect(metrics chan<- prometheus.Metric) {
	state := a.Cluster.Catalog()
	for id, t := range a.troubles(state) {
		d := state.Datasets[id]
		gauges := map[*prometheus.Desc]float64{lagSeconds: float64(t.LagMicros) / 1e6, lagBytes: float64(t.LagBytes), failing: float64(min(len(t.Error), 1))}
		if d.Table != nil {
			gauges[cacheBytes] = float64(a.Library.Cache.Files.Bytes(uint64(id)))
		}
		for desc, value := range gauges {
			metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, d.Database, d.BranchedName())
		}
	}
	c := &a.counts
	for desc, count := range map[*prometheus.Desc]*atomic.Int64{versionsMade: &c.versions, roundsFailed: &c.failures, bytesWritten: &c.writtenBytes, filesDeleted: &c.deletedFiles} {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(count.Load()))
	}
}
