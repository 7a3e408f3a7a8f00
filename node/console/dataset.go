package console

import (
	"maps"
	"slices"
	"time"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/health"
	"github.com/tarnstore/tarn/node/stream"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

func (r *request) find() (*catalog.Dataset, error) {
	return r.view.Dataset(catalog.ParseName(r.PathValue("name")))
}

func (r *request) dataset() (any, error) {
	d, err := r.find()
	if err != nil {
		return nil, err
	}
	survey, main := r.Inspector.SurveyDataset(r.ctx, d), r.view.Datasets[d.Main()]
	options := map[string]string{}
	for _, pair := range d.Options.Pairs() {
		options[pair[0]] = pair[1]
	}
	var partition []string
	if d.Table != nil {
		maps.Copy(options, d.Table.Options)
		partition = d.Table.Partition
	}
	_, batchBytes := d.Options.Batching()
	return object{
		"name": d.FullName(), "quoted": d.QuotedName(), "main": main.FullName(), "quotedMain": main.QuotedName(), "kind": d.Kind(), "comment": d.Comment,
		"role": r.rights.OnDataset(d).String(), "grants": r.rights.On(catalog.Scope{Dataset: main.ID}) == catalog.Owner,
		"shards": len(d.Shards), "key": keyOf(d), "options": options, "batchBytes": batchBytes,
		"columns": list(d.Schema.Fields(), func(f row.Field) object {
			required := f.Type.NotNull
			f.Type.NotNull = false
			return object{"name": f.Name, "type": f.Type.String(), "required": required, "partition": slices.Contains(partition, f.Name), "comment": d.Comments[f.Name]}
		}),
		"advice": append([]string{}, health.Advise(d, survey.Traffic[d.ID])...), "momentSeconds": stream.MomentLength.Seconds(), "moments": chart(survey.Moments),
	}, nil
}

// point is the whole cluster's moment. Its averages are null without a batch.
type point struct {
	RowsPerSecond     float64  `json:"rows"`
	ReadPerSecond     float64  `json:"read"`
	BytesPerSecond    float64  `json:"bytes"`
	Batches           uint64   `json:"batches"`
	Expired           uint64   `json:"expired"`
	BatchBytes        *float64 `json:"batch"`
	BatchBytesMax     *float64 `json:"batchMax"`
	LatencyMillis     *float64 `json:"latency"`
	LatencyMillisMost *float64 `json:"latencyMax"`
}

// chart gives the oldest first, and leaves out the moment that is under way.
func chart(moments []*peerpb.Moment) []point {
	sums, seconds := make([]peerpb.Moment, stream.Moments), stream.MomentLength.Seconds()
	for _, m := range moments {
		s := &sums[min(int(m.Age), len(sums)-1)]
		s.Rows, s.Bytes, s.ReadRows, s.Batches, s.Expired = s.Rows+m.Rows, s.Bytes+m.Bytes, s.ReadRows+m.ReadRows, s.Batches+m.Batches, s.Expired+m.Expired
		s.BatchBytesMax, s.LatencyMicros, s.LatencyMicrosMax = max(s.BatchBytesMax, m.BatchBytesMax), s.LatencyMicros+m.LatencyMicros, max(s.LatencyMicrosMax, m.LatencyMicrosMax)
	}
	var points []point
	for age := len(sums) - 1; age > 0; age-- {
		s := &sums[age]
		p := point{RowsPerSecond: float64(s.Rows) / seconds, ReadPerSecond: float64(s.ReadRows) / seconds, BytesPerSecond: float64(s.Bytes) / seconds, Batches: s.Batches, Expired: s.Expired}
		if batches, milli := float64(s.Batches), float64(time.Millisecond/time.Microsecond); batches > 0 {
			p.BatchBytes, p.BatchBytesMax = new(float64(s.Bytes)/batches), new(float64(s.BatchBytesMax))
			p.LatencyMillis, p.LatencyMillisMost = new(float64(s.LatencyMicros)/batches/milli), new(float64(s.LatencyMicrosMax)/milli)
		}
		points = append(points, p)
	}
	return points
}
