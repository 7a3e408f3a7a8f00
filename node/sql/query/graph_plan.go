package query

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/tarnstore/tarn/bucket/merge"
	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/eval"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// graphing builds a Graph.
type graphing struct {
	JobSettings
	*Graph
	upserts map[*Dataset][]*path
}

// path is a flow whose end is not known yet.
type path struct {
	*Flow
	pos     syntax.Pos
	name    string // of its origin, for messages
	updates bool
	// unrepeatable says why its rows cannot be taken back by computing them again, and what to do.
	unrepeatable string
	filtered     bool
	lineage      lineage
	fingerprint  string   // of its stages
	reads        []string // the labels of columns
}

// selection is a SELECT whose last stage lacks its outputs, which depend on where they go.
type selection struct {
	*planner
	stage  *Stage
	paths  []*path
	labels []string // of the stage's columns, for fingerprints
}

// NewGraph plans a job.
func NewGraph(inserts []*syntax.Insert, settings JobSettings) (*Graph, error) {
	g := &graphing{settings, &Graph{columns: map[string]bool{}}, map[*Dataset][]*path{}}
	for _, s := range inserts {
		if err := g.insert(s); err != nil {
			return nil, err
		}
	}
	return g.Graph, nil
}

func intern[T comparable](list *[]T, item T) int {
	if !slices.Contains(*list, item) {
		*list = append(*list, item)
	}
	return slices.Index(*list, item)
}

func (g *graphing) insert(s *syntax.Insert) error {
	sink, err := g.Find(s.Name)
	if err != nil {
		return err
	}
	parts, err := g.union(s.Query)
	if err != nil {
		return err
	}
	for _, part := range parts {
		if err := part.storeResults(s, sink.Schema); err != nil {
			return err
		}
		part.stage.names = part.resultNames
		for _, p := range part.finish(part.results) {
			if err := g.fit(p, sink); err != nil {
				return err
			}
			if p.sink = sink; p.befores {
				g.Retractions = append(g.Retractions, digest(g.inputSignature(p), sink.ID))
			}
			g.end(p, Node{Writes, intern(&g.Sinks, sink)})
		}
	}
	return nil
}

func (g *graphing) end(p *path, to Node) {
	p.To, g.Flows = to, append(g.Flows, p.Flow)
	for _, label := range p.reads {
		g.columns[label] = g.columns[label] || p.befores
	}
}

func (g *graphing) union(first *syntax.Select) (parts []*selection, _ error) {
	for _, s := range append([]*syntax.Select{first}, first.Union...) {
		part, err := g.selection(s)
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	return parts, nil
}

func checkStreaming(s *syntax.Select) error {
	switch {
	case s.From == nil && s.Subquery == nil:
		return syntax.Errorf(s.Pos, "a job's SELECT needs a FROM")
	case s.AsOf != nil:
		return syntax.Errorf(s.AsOf.Pos, "a job follows a stream or table as it changes; to read a past version, make a branch AS OF it")
	case s.OrderBy != nil || s.Limit != nil || s.Offset != 0:
		return syntax.Errorf(s.Pos, "a job's rows never end, so it has no ORDER BY, LIMIT or OFFSET; apply them when you query its sink")
	}
	return nil
}

func (g *graphing) selection(s *syntax.Select) (part *selection, err error) {
	if err = checkStreaming(s); err != nil {
		return nil, err
	} else if s.Subquery != nil {
		part, err = g.overQuery(s)
	} else {
		part, err = g.overDataset(s)
	}
	if err != nil {
		return nil, err
	}
	part.compiler.LiveClock = true
	part.stage = &Stage{pos: s.Pos, width: part.width, placed: part.source.Stream, window: part.window}
	for i := range s.Joins {
		if err := g.join(part, &s.Joins[i]); err != nil {
			return nil, err
		}
	}
	aliases, err := part.planResults(s.Items)
	if err == nil {
		err = part.planFilter(s.Where)
	}
	if err != nil {
		return nil, err
	}
	part.stage.columns, part.stage.filter, part.stage.Steps = part.columns, part.filter, part.steps
	keys, err := part.groupKeys(s.GroupBy, aliases)
	if err == nil {
		err = part.planHaving(s.Having, aliases, keys)
	}
	switch grouped := len(s.GroupBy) > 0 || s.Having != nil || part.hasAggregate(); {
	case err != nil:
	case grouped && s.Distinct:
		err = syntax.Errorf(s.Pos, "in a job, DISTINCT and GROUP BY cannot share a SELECT; put the one that groups in parentheses after FROM")
	case s.Distinct:
		for _, e := range part.results {
			keys.add(e)
		}
		err = g.group(part, s, keys, part.resultNames)
	case grouped:
		err = g.group(part, s, keys, groupDetails(s.GroupBy))
	}
	if err == nil {
		part.stage.Steps = append(part.stage.Steps, newStep("project", part.resultNames...))
	}
	return part, err
}

func (g *graphing) overDataset(s *syntax.Select) (*selection, error) {
	d, err := g.Find(*s.From)
	if err != nil {
		return nil, err
	}
	p, err := newSelectPlanner(s, d.Source, time.Time{})
	if err != nil {
		return nil, err
	}
	origin := &path{Flow: &Flow{From: Node{Reads, intern(&g.Sources, d)}}, pos: s.From.Pos, name: "stream " + d.FullName}
	if !d.Stream {
		origin.name, origin.updates, origin.lineage = "table "+d.FullName, true, keyedBy(d.PrimaryKey, p.width)
		if origin.paired = d.Paired(); !origin.paired {
			origin.unrepeatable = fmt.Sprintf("its changelog has no before-images; run ALTER TABLE %s SET ('changelog-producer' = 'lookup')", d.FullName)
		} else if !g.Whole {
			origin.unrepeatable = "the job does not start with its current rows; leave out the option 'from'"
		}
		if d.Producer == spec.Input && (d.Engine.Kind() != merge.Deduplicate || d.Engine.Sequenced()) {
			return nil, syntax.Errorf(s.From.Pos, "the changelog of %s has its rows as they were written, not as they were merged; "+
				"run ALTER TABLE %s SET ('changelog-producer' = 'lookup')", origin.name, d.FullName)
		}
	}
	origin.lineage = origin.lineage.windowed(p.window)
	part := &selection{planner: p, paths: []*path{origin}, labels: labelsOf(d.ID, p.columns)}
	if w := p.window; w != nil {
		window := digest(part.labels[w.column], w.slide, w.size, w.offset)
		part.labels[w.start], part.labels[w.start+1] = "start of "+window, "end of "+window
	}
	return part, nil
}

func labelsOf(dataset uint64, columns []row.Field) (labels []string) {
	for _, f := range columns {
		labels = append(labels, labelOf(dataset, f))
	}
	return labels
}

// labelOf goes by a column's ID, which outlasts a renaming.
func labelOf(dataset uint64, f row.Field) string {
	if slices.ContainsFunc(placeColumns, func(place row.Field) bool { return place.Name == f.Name }) {
		return fmt.Sprint(dataset, f.Name)
	}
	return fmt.Sprint(dataset, "#", f.ID)
}

func (g *graphing) overQuery(s *syntax.Select) (*selection, error) {
	parts, err := g.union(s.Subquery)
	if err != nil {
		return nil, err
	}
	outer := &selection{planner: blankPlanner(s.Pos, Source{}, time.Time{})}
	for _, part := range parts {
		if wanted := len(parts[0].results); len(part.results) != wanted {
			return nil, syntax.Errorf(part.pos, "expected %d results, as before UNION ALL, and found %d", wanted, len(part.results))
		}
	}
	for i, name := range distinctNames(parts[0].resultNames) {
		var results []*eval.Expr
		for _, part := range parts {
			results = append(results, part.results[i])
		}
		t, err := eval.Unify("UNION ALL", results)
		label := ""
		for _, part := range parts {
			if err == nil {
				part.results[i], err = part.compiler.Coerce(part.results[i], t)
			}
			if err != nil {
				return nil, err
			}
			label = digest(label, part.fingerprint(part.results[i]))
		}
		outer.columns, outer.labels = append(outer.columns, row.Field{Name: name, Type: t}), append(outer.labels, label)
	}
	for _, part := range parts {
		outer.paths = append(outer.paths, part.finish(part.results)...)
	}
	outer.width = len(outer.columns)
	outer.name(nil, s.Alias)
	return outer, nil
}

// finish gives the stage its outputs, and adds it to the paths.
func (part *selection) finish(outputs []*eval.Expr) []*path {
	s := part.stage
	s.outputs = outputs
	computed, filters := slices.Clone(outputs), s.filter != nil
	if filters {
		computed = append(computed, s.filter)
	}
	var unrepeatable string
	for _, j := range s.joins {
		computed, filters = append(computed, j.on), filters || !j.outer
		unrepeatable = fmt.Sprintf("table %s may have changed since they were joined with it; join in one job, into a table with the 'lookup' changelog, and go on from that in another", j.table.FullName)
	}
	if slices.ContainsFunc(computed, readsClock) {
		unrepeatable = "the clock has moved on since they were computed; store the time in a table with the 'lookup' changelog, and go on from that in another job"
	}
	fingerprint, reads := part.fingerprint(computed...), part.labelsIn(computed)
	for _, p := range part.paths {
		p.Stages, p.reads = append(p.Stages, s), append(p.reads, reads...)
		p.filtered = p.filtered || filters
		p.lineage = p.lineage.through(outputs)
		p.fingerprint = digest(p.fingerprint, fingerprint)
		p.unrepeatable = cmp.Or(p.unrepeatable, unrepeatable)
	}
	return part.paths
}

func readsClock(e *eval.Expr) bool {
	for part := range e.Parts() {
		if part.ReadsClock() {
			return true
		}
	}
	return false
}

// labelsIn returns those of the columns that some expressions, or the stage's window, read.
func (part *selection) labelsIn(exprs []*eval.Expr) (labels []string) {
	read := map[int]bool{}
	if w := part.stage.window; w != nil {
		read[w.column] = true
	}
	for _, e := range exprs {
		for _, column := range columnsOf(e) {
			read[column] = true
		}
	}
	for column := range read {
		labels = append(labels, part.labels[column])
	}
	return labels
}

func (part *selection) fingerprint(exprs ...*eval.Expr) string {
	var all []string
	known := map[*eval.Expr]string{}
	for _, e := range exprs {
		all = append(all, e.Fingerprint(part.labels, known))
	}
	return digest(all)
}

func digest(parts ...any) string {
	hash := sha256.New()
	_, _ = io.WriteString(hash, fmt.Sprintln(parts...))
	return hex.EncodeToString(hash.Sum(nil)[:16])
}
