package job

import (
	"math"

	"github.com/tarnstore/tarn/node/sql/query"
	"github.com/tarnstore/tarn/rpc/pb"
)

// Operators lists a graph's steps, each after its inputs.
func Operators(graph *query.Graph) []*pb.Operator {
	return (&drawing{graph: graph}).draw()
}

// drawing turns a graph into operators. They have figures if record or meters is set.
type drawing struct {
	graph     *query.Graph
	record    *record
	meters    *meters
	operators []*pb.Operator
	drawn     map[query.Node]uint32
}

func (d *drawing) draw() []*pb.Operator {
	d.drawn = map[query.Node]uint32{}
	for i := range d.graph.Sinks {
		d.node(query.Node{Role: query.Writes, Index: i})
	}
	return d.operators
}

func (d *drawing) add(o *pb.Operator) uint32 {
	d.operators = append(d.operators, o)
	return uint32(len(d.operators) - 1)
}

func (d *drawing) node(n query.Node) uint32 {
	if at, done := d.drawn[n]; done {
		return at
	}
	o := new(pb.Operator)
	for i, flow := range d.graph.Flows {
		if flow.To == n {
			o.Inputs = append(o.Inputs, d.flow(i))
		}
	}
	switch n.Role {
	case query.Reads:
		source := d.graph.Sources[n.Index]
		o.Kind, o.Detail, o.Dataset = "read", nameOf(source), source.ID
		d.addOffsets(o)
	case query.Groups:
		g := d.graph.Groupings[n.Index]
		if o.Kind, o.Detail = "group", g.Detail; g.Final {
			o.Detail += ", as each window closes"
		}
		d.addWatermark(o, n)
	case query.Writes:
		o.Kind, o.Detail, o.Dataset = "write", nameOf(d.graph.Sinks[n.Index]), d.graph.Sinks[n.Index].ID
	}
	if d.meters != nil {
		d.meters.of(n).fill(o)
	}
	d.drawn[n] = d.add(o)
	return d.drawn[n]
}

func nameOf(d *query.Dataset) string {
	if d.Stream {
		return "stream " + d.FullName
	}
	return "table " + d.FullName
}

func (d *drawing) flow(i int) uint32 {
	flow := d.graph.Flows[i]
	origin := d.node(flow.From)
	at := origin
	for _, stage := range flow.Stages {
		for _, step := range stage.Steps {
			at = d.add(&pb.Operator{Kind: step.Name, Detail: step.Detail, Inputs: []uint32{at}})
		}
	}
	if d.meters != nil && at != origin {
		d.meters.flows[i].fill(d.operators[at])
	}
	return at
}

func (m *meter) fill(o *pb.Operator) {
	o.Rows, o.RowsPerSecond, o.Backpressure = new(m.rows.Load()), math.Float64frombits(m.rate.Load()), math.Float64frombits(m.backpressure.Load())
}

func (d *drawing) addOffsets(o *pb.Operator) {
	if d.record == nil {
		return
	}
	for _, at := range d.record.Places[o.Dataset] {
		if o.Offsets = append(o.Offsets, at.Offset); at.Scanning {
			o.Offsets[len(o.Offsets)-1] = -1
		}
	}
}

func (d *drawing) addWatermark(o *pb.Operator, n query.Node) {
	watermark := int64(query.NoWatermark)
	if d.meters != nil {
		watermark = d.meters.of(n).watermark.Load()
	} else if d.record != nil && n.Index < len(d.record.Clocks) {
		watermark = d.record.Clocks[n.Index].Watermark
	}
	if watermark != query.NoWatermark {
		o.WatermarkMicros = &watermark
	}
}
