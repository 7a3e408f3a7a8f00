package query

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// NoWatermark is that of a partition that has had no rows.
const NoWatermark = math.MinInt64

// group ends a selection's paths at a new grouping, and has it go on from there.
func (g *graphing) group(part *selection, s *syntax.Select, keys exprSet, details []string) error {
	calls, err := part.readGroups(keys)
	if err != nil {
		return err
	}
	to := new(Grouping)
	shipped, labels := slices.Clone(keys), []string{}
	for _, key := range keys {
		to.Keys, labels = append(to.Keys, row.Field{Type: key.Type}), append(labels, part.fingerprint(key))
	}
	var names []string
	for _, call := range calls {
		a := call.Aggregate()
		to.Aggregates = append(to.Aggregates, a)
		to.Inputs = append(to.Inputs, a.Input.StoredAt(len(shipped)))
		to.Results = append(to.Results, row.Field{Type: call.Type})
		shipped = append(shipped, a.Input)
		labels, names = append(labels, part.fingerprint(call)), append(names, a.Name())
	}
	if to.Detail = newStep("", details...).Detail; len(names) > 0 {
		to.Detail += ": " + newStep("", names...).Detail
	}
	part.stage.keys = len(keys)
	node, inputs := Node{Groups, len(g.Groupings)}, []string{}
	paths := part.finish(shipped)
	descents := commonDescents(paths, len(keys))
	byWindow := slices.ContainsFunc(descents, func(d descent) bool { return d.bound != noBound })
	updated := slices.ContainsFunc(paths, func(p *path) bool { return p.updates })
	to.Closes = byWindow && !updated
	for _, label := range part.labelsIn(shipped) {
		g.columns[label] = true
	}
	for _, p := range paths {
		if err := g.feed(p, to, calls); err != nil {
			return err
		}
		for i := 0; len(p.Stages) > 1 && i < len(p.reads); i++ {
			g.columns[p.reads[i]] = true // which of them reach the state is not followed through a subquery
		}
		inputs = append(inputs, g.inputSignature(p))
		g.end(p, node)
	}
	to.Signature = digest(labels, inputs, to.Closes)
	g.Groupings = append(g.Groupings, to)

	next := &path{Flow: &Flow{From: node, paired: true}, pos: s.Pos, name: "GROUP BY", updates: to.Retracting || len(calls) > 0 || to.Closes}
	next.lineage = groupedBy(keys, descents, len(calls))
	part.paths, part.labels = []*path{next}, labels
	part.stage = &Stage{pos: s.Pos, columns: slices.Concat(to.Keys, to.Results), width: len(labels), filter: part.having}
	if s.Having != nil {
		part.stage.Steps = []Step{newStep("having", format(s.Having))}
	}
	return nil
}

// commonDescents gives what all paths agree on of their first columns.
func commonDescents(paths []*path, count int) []descent {
	common, window := slices.Clone(paths[0].lineage.columns[:count]), paths[0].Stages[0].window
	for _, p := range paths[1:] {
		w := p.Stages[0].window
		alike := w != nil && window != nil && w.slide == window.slide && w.size == window.size && w.offset == window.offset
		for i := range common {
			if d := p.lineage.columns[i]; !alike || d.bound != common[i].bound {
				common[i].bound, common[i].grain = noBound, 0
			}
			if p.lineage.columns[i].constant != common[i].constant {
				common[i].constant = constant{}
			}
		}
	}
	return common
}

// inputSignature covers a path's stages only if it takes rows back. Otherwise a replacement may change its filter.
func (g *graphing) inputSignature(p *path) string {
	var origin, stages string
	if p.From.Role == Groups {
		origin = g.Groupings[p.From.Index].Signature
	} else {
		origin = fmt.Sprint(g.Sources[p.From.Index].ID)
	}
	if p.updates {
		stages = p.fingerprint
	}
	return origin + " " + stages
}

func (g *graphing) feed(p *path, to *Grouping, calls exprSet) error {
	switch {
	case to.Closes && !g.Backfill:
		return g.setClock(p)
	case !p.updates:
		return nil
	case p.unrepeatable != "":
		return syntax.Errorf(p.pos, "a job cannot aggregate %s, as it could not take back the rows that an update replaces: %s", p.name, p.unrepeatable)
	}
	for _, call := range calls {
		if a := call.Aggregate(); !a.Retracts() {
			return syntax.Errorf(call.Pos, "%s cannot take back the rows that an update of %s replaces; count, sum, avg, min, max, bool_and and bool_or can",
				strings.TrimSuffix(a.Name(), " distinct"), p.name)
		}
	}
	to.Retracting = true
	g.wantBefores(p)
	return nil
}

func (g *graphing) wantBefores(p *path) {
	if p.befores = true; p.From.Role == Groups {
		g.Groupings[p.From.Index].Befores = true
	}
}

func (g *graphing) setClock(p *path) error {
	stream, s := g.Sources[p.From.Index], p.Stages[0]
	p.Clock = &Clock{column: s.window.column, fields: s.columns[:s.width], tick: s.window.tick}
	switch {
	case g.Delay != nil:
		p.Clock.delay = g.Delay.Microseconds()
	case s.window.column == stream.EventTime:
		p.Clock.delay = stream.Delay.Microseconds()
	case s.window.column < s.width:
		return syntax.Errorf(s.window.pos, "stream %s has no WATERMARK FOR %s, so nothing says when a window is complete; "+
			"say how late rows may be with the job's option 'watermark.delay' = '5s', or use _timestamp", stream.FullName, row.QuoteName(s.window.name))
	}
	return nil
}

// Watermark returns what a row alone makes its partition's watermark.
func (c *Clock) Watermark(encoded []byte, arrivalMicros int64) int64 {
	if c.column >= len(c.fields) {
		return arrivalMicros - c.delay
	}
	var value []byte
	for i := range c.column + 1 {
		value, encoded = cell.Cut(&c.fields[i].Type, encoded)
	}
	if value == nil {
		return NoWatermark
	}
	return cell.Long(value)*c.tick - c.delay
}
