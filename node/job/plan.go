package job

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tarnstore/tarn/bucket/key"
	"github.com/tarnstore/tarn/log/evolve"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/sql/query"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/rpc/pb"
)

// Plan compiles a stored job, for the schemas that it was created with.
func Plan(state *catalog.State, job *catalog.Job) (*query.Graph, error) {
	statements, err := syntax.Parse(job.SQL)
	if err != nil {
		return nil, err
	}
	graph, _, err := Compile(state, statements[0].(*syntax.CreateJob), job)
	return graph, err
}

// Compile plans a statement, and returns the datasets that it uses. Those that the job does not list are
// taken in their current schemas. A failure to find one is a *NameError.
func Compile(state *catalog.State, s *syntax.CreateJob, job *catalog.Job) (graph *query.Graph, uses []catalog.Use, err error) {
	found := map[catalog.DatasetID]*query.Dataset{}
	find := func(name syntax.Name) (*query.Dataset, error) {
		d, err := state.Dataset(catalog.Name{Database: name.Database, Dataset: name.Name, Branch: name.Branch})
		if err != nil {
			return nil, &NameError{name.Pos, err}
		} else if found[d.ID] == nil {
			use := catalog.Use{Dataset: d.ID, Schema: d.SchemaID}
			if pinned := job.Use(d.ID); pinned != nil {
				use.Schema = pinned.Schema
			}
			uses = append(uses, use)
			found[d.ID], err = describe(&d.Definition, use.Schema)
		}
		return found[d.ID], err
	}
	o := job.Options
	graph, err = query.NewGraph(s.Inserts, query.JobSettings{Find: find, Whole: o.From == catalog.Earliest, Backfill: o.Backfill, Delay: o.Delay})
	for i := 0; err == nil && i < len(uses); i++ {
		uses[i].Reads = slices.Contains(graph.Sources, found[uses[i].Dataset])
		uses[i].Writes = slices.Contains(graph.Sinks, found[uses[i].Dataset])
	}
	return graph, uses, err
}

// NameError is a name in a statement that means no dataset.
type NameError struct {
	Pos syntax.Pos
	Err error
}

func (e *NameError) Error() string { return e.Err.Error() }
func (e *NameError) Unwrap() error { return e.Err }

func describe(d *catalog.Definition, schemaID uint32) (*query.Dataset, error) {
	schema, err := d.SchemaAt(schemaID)
	if err != nil {
		return nil, err
	}
	positions := func(columns []int) []int { return evolve.Positions(d.Schema.Fields(), schema.Fields(), columns) }
	described := &query.Dataset{
		Source: query.Source{Name: d.Name, Schema: schema, Stream: d.Table == nil}, ID: uint64(d.ID), SchemaID: schemaID, FullName: d.FullName(), EventTime: -1,
	}
	if w := d.Watermark; w != nil {
		column, _ := d.Schema.Index(w.Column)
		described.EventTime, described.Delay = positions([]int{column})[0], w.Delay
	}
	if d.Table == nil {
		return described, nil
	}
	table, layout, err := d.Compile()
	if err != nil {
		return nil, err
	}
	described.PrimaryKey, described.Partition = positions(layout.Primary), positions(layout.Partition)
	described.Engine, described.Producer = table.Engine, table.Producer
	described.Layout, err = key.NewLayout(key.Layout{
		Fields: schema.Fields(), Primary: described.PrimaryKey, Partition: described.Partition, Hashed: positions(layout.Hashed), Homes: layout.Homes, Dynamic: layout.Dynamic,
	})
	return described, err
}

// CheckAltered refuses a draft's change to a dataset that would make a job wrong.
func CheckAltered(draft *catalog.State, old *catalog.Dataset) error {
	for _, job := range draft.JobsUsing(old.ID) {
		graph, err := Plan(draft, job)
		if err == nil && old.Table != nil && job.Use(old.ID).Reads {
			err = checkProducer(graph, old)
		}
		if err == nil {
			err = checkColumns(graph, old, draft.Datasets[old.ID])
		}
		if err != nil {
			err = pb.Refuse(pb.Code_CODE_INVALID, "job %s needs %s %s as it is, so replace or drop the job first; after the change, %v", job.Name, old.Kind(), old.FullName(), err)
			return &catalog.NeededError{Dataset: old, Jobs: []*catalog.Job{job}, Err: err}
		}
	}
	return nil
}

// checkProducer lets a changelog only gain before-images, since a job reads old and new changes alike.
func checkProducer(graph *query.Graph, old *catalog.Dataset) error {
	table, _, err := old.Compile()
	for _, source := range graph.Sources {
		if err == nil && source.ID == uint64(old.ID) && source.Producer != table.Producer && !source.Paired() {
			err = fmt.Errorf("its changelog would be that of '%s'", source.Producer)
		}
	}
	return err
}

func checkColumns(graph *query.Graph, old, next *catalog.Dataset) error {
	fields := next.Schema.Fields()
	for _, f := range old.Schema.Fields() {
		reads, keeps := graph.Reads(uint64(old.ID), f)
		if at := evolve.Position(fields, f.ID); reads && at < 0 {
			return fmt.Errorf("column %q, which it reads, would be gone", f.Name)
		} else if keeps && fields[at].Type.String() != f.Type.String() {
			return fmt.Errorf("column %q, which its state is computed from, would have another type", f.Name)
		}
	}
	return nil
}

// CheckLoops refuses a plan whose rows would come back to it, also by way of other jobs than the one that it replaces.
func CheckLoops(state *catalog.State, graph *query.Graph, name string) error {
	graphs := map[*catalog.Job]*query.Graph{}
	fed := func(dataset uint64) (sinks []*query.Dataset) {
		readers := []*query.Graph{graph}
		for _, job := range state.JobsUsing(catalog.DatasetID(dataset)) {
			if graphs[job] == nil && catalog.Fold(job.Name) != catalog.Fold(name) {
				graphs[job], _ = Plan(state, job) // one that has no plan writes nothing
			}
			readers = append(readers, cmp.Or(graphs[job], new(query.Graph)))
		}
		for _, g := range readers {
			if i := slices.IndexFunc(g.Sources, func(d *query.Dataset) bool { return d.ID == dataset }); i >= 0 {
				sinks = append(sinks, g.Fed(query.Node{Role: query.Reads, Index: i})...)
			}
		}
		return sinks
	}
	for _, source := range graph.Sources {
		reached := map[uint64]bool{}
		for queue := fed(source.ID); len(queue) > 0; queue = queue[1:] {
			if id := queue[0].ID; id == source.ID {
				return fmt.Errorf("the rows that the job reads from %s would be written to it again, without end; write to another, or to a branch", source.FullName)
			} else if !reached[id] {
				reached[id], queue = true, append(queue, fed(id)...)
			}
		}
	}
	return nil
}

// CheckReplacement refuses a plan that cannot go on from another's state.
func CheckReplacement(old, next *query.Graph) error {
	same := func(a, b *query.Grouping) bool { return a.Signature == b.Signature }
	switch {
	case len(old.Groupings) != len(next.Groupings):
		return errors.New("it adds or removes a GROUP BY")
	case !slices.EqualFunc(old.Groupings, next.Groupings, same):
		return errors.New("it changes the keys, windows, aggregates or input of a GROUP BY, or the kind of its sink")
	case slices.ContainsFunc(next.Retractions, func(signature string) bool { return !slices.Contains(old.Retractions, signature) }):
		return errors.New("an update would take back a row of a sink that the old statement wrote differently, or not at all")
	}
	return nil
}
