package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/auth"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/job"
	"github.com/tarnstore/tarn/node/placement"
	"github.com/tarnstore/tarn/node/sql/query"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/rpc/pb"
)

const (
	jobsMax = 1000
	// jobPatience outlasts an election, and the checkpoint that a job stops with.
	jobPatience = 20 * time.Second
)

// errRaced means that what a job was planned against has changed since.
var errRaced = errors.New("the catalog has changed")

// compileJob plans a statement for the current schemas.
func (x *execution) compileJob(view *catalog.State, s *syntax.CreateJob) (j catalog.Job, graph *query.Graph, err error) {
	j = catalog.Job{Name: s.Name.Name, SQL: s.Text, Options: catalog.DefaultJobOptions(), Owner: auth.CallerOf(x.ctx).User}
	if err := catalog.CheckName(j.Name); err != nil {
		return j, nil, at(s.Name.Pos, err)
	}
	o := &j.Options
	for _, option := range s.Options {
		if err := o.Set(option.Key, option.Value, x.now); err != nil {
			return j, nil, at(option.Pos, err)
		}
	}
	graph, j.Uses, err = job.Compile(view, s, &j)
	if unknown, ok := errors.AsType[*job.NameError](err); ok {
		return j, nil, at(unknown.Pos, unknown.Err)
	} else if err != nil {
		return j, nil, err
	}
	switch isTable := func(d *query.Dataset) bool { return !d.Stream }; {
	case !o.Until.IsZero() && o.Until.Before(o.FromTime):
		err = errors.New("'until' comes before 'from'")
	case o.Backfill && !o.UntilNow && o.From == catalog.Earliest && slices.ContainsFunc(graph.Sources, isTable):
		err = errors.New("a job starts with a table's current rows, which are later than 'until'; read a branch made AS OF that time, with 'until' = 'now'")
	default:
		err = job.CheckLoops(x.state, graph, j.Name)
	}
	return j, graph, err
}

func (x *execution) createJob(s *syntax.CreateJob) error {
	for {
		id, state, err := x.tryCreateJob(s)
		if errors.Is(err, errRaced) {
			continue
		} else if err != nil || id == 0 {
			return err
		}
		if x.settledState(state.Jobs[id]) == "paused" && s.Replace {
			x.notice("the job stays paused until RESUME JOB")
		}
		return nil
	}
}

// tryCreateJob returns no ID if there is nothing to do.
func (x *execution) tryCreateJob(s *syntax.CreateJob) (id catalog.JobID, _ *catalog.State, _ error) {
	view, err := x.sync()
	if err != nil {
		return 0, nil, err
	}
	planned := x.state
	old, _ := planned.Job(s.Name.Name)
	switch {
	case old == nil:
	case !x.rights.Sees(old):
		return 0, nil, at(s.Name.Pos, pb.Refuse(pb.Code_CODE_EXISTS, "the name %q is taken; jobs' names are the whole cluster's", s.Name.Name))
	case s.IfNotExists:
		return 0, nil, nil
	case !s.Replace:
		return 0, nil, at(s.Name.Pos, pb.Refuse(pb.Code_CODE_EXISTS, "job %q already exists; CREATE OR REPLACE changes it", old.Name))
	}
	j, graph, err := x.compileJob(view, s)
	if err == nil {
		err = at(s.Name.Pos, x.mayDefine(&j, old))
	}
	if err == nil && old != nil {
		err = at(s.Name.Pos, checkReplacement(planned, old, &j, graph))
	}
	if err == nil {
		err = x.locateSources(planned, &j, graph, old)
	}
	if err != nil {
		return 0, nil, err
	}
	state, err := x.update(func(draft *catalog.State) (err error) {
		altered := func(use catalog.Use) bool {
			now := draft.Datasets[use.Dataset]
			return now == nil || now.Revision != planned.Datasets[use.Dataset].Revision
		}
		now, _ := draft.Job(j.Name)
		if slices.ContainsFunc(j.Uses, altered) || !sameDefinition(now, old) || x.mayDefine(&j, now) != nil {
			return errRaced
		}
		// Another job may have been defined since this one was planned.
		if err := job.CheckLoops(draft, graph, j.Name); err != nil {
			return err
		}
		id, err = x.putJob(draft, j, now)
		return err
	})
	return id, state, err
}

// sameDefinition also holds for two jobs that are nil.
func sameDefinition(a, b *catalog.Job) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.ID == b.ID && a.Defined == b.Defined
}

// putJob adds a job to a draft, or gives its definition to the one that it replaces, unless that is nil.
func (x *execution) putJob(draft *catalog.State, j catalog.Job, replaced *catalog.Job) (catalog.JobID, error) {
	if replaced != nil {
		draft.EditJob(replaced.ID, func(next *catalog.Job) {
			next.Name, next.Owner, next.SQL, next.Options, next.Uses = j.Name, j.Owner, j.SQL, j.Options, j.Uses
			next.Defined, next.Attempt = next.Revision, next.Revision
		})
		return replaced.ID, nil
	} else if len(draft.Jobs) >= jobsMax {
		return 0, pb.Refuse(pb.Code_CODE_TOO_LARGE, "a cluster has at most %d jobs; DROP those that have finished", jobsMax)
	}
	j.ID = catalog.JobID(draft.NewID())
	j.Revision, j.Defined, j.Attempt = 1, 1, 1
	placement.New(draft, x.cluster).AddJob(j)
	return j.ID, nil
}

// mayDefine checks the caller's rights to run j. To replace old, it must also be able to read all that
// the state and rejects of that come from.
func (x *execution) mayDefine(j, old *catalog.Job) error {
	if old == nil {
		return x.rights.Run(j)
	} else if !x.rights.Reads(old) {
		return x.rights.Run(old)
	}
	return cmp.Or(x.rights.Manage(old), x.rights.Run(j))
}

func checkReplacement(state *catalog.State, old, next *catalog.Job, graph *query.Graph) error {
	before, err := job.Plan(state, old)
	if err == nil {
		err = job.CheckReplacement(before, graph)
	}
	if err == nil && (old.Options.From != next.Options.From || !old.Options.FromTime.Equal(next.Options.FromTime)) {
		err = errors.New("it changes 'from'")
	}
	if err != nil {
		return fmt.Errorf("this statement cannot go on from the position and state of job %s: %w; DROP JOB and CREATE JOB start it afresh", old.Name, err)
	}
	return nil
}

func (x *execution) locateSources(state *catalog.State, j *catalog.Job, graph *query.Graph, old *catalog.Job) error {
	c, err := x.connect(x.ctx)
	if err != nil {
		return fromClient(err, false)
	}
	for _, source := range graph.Sources {
		use, dataset := j.Use(catalog.DatasetID(source.ID)), state.Datasets[catalog.DatasetID(source.ID)]
		// Such a changelog lacks the latest changes until their period ends.
		if source.Producer == spec.FullCompaction && (j.Options.UntilNow || j.Options.From == catalog.Latest) {
			if err := x.compact(syntax.Name{Database: dataset.Database, Name: dataset.Name, Branch: dataset.Branch}, true); err != nil {
				return err
			}
		}
		if err := x.patiently(func() error { return job.Locate(x.ctx, c, len(dataset.Shards), use, j.Options) }); err != nil {
			return fromClient(err, false)
		}
		if old != nil && old.Use(use.Dataset) != nil && old.Use(use.Dataset).Reads {
			use.Starts = old.Use(use.Dataset).Starts
		}
	}
	return nil
}

// awaitJob returns once a job's node has taken up its revision.
func (x *execution) awaitJob(j *catalog.Job) (report *pb.Job, err error) {
	if j == nil {
		return nil, nil // it has been dropped since
	}
	ctx, cancel := context.WithTimeout(x.ctx, jobPatience)
	defer cancel()
	err = x.patiently(func() (err error) {
		for err == nil && report.GetRevision() < j.Revision {
			if report != nil {
				time.Sleep(surveyRetry)
			}
			report, err = x.jobs.Inspect(ctx, j)
		}
		return err
	})
	if x.cluster.Catalog().JobDropped(j.ID) {
		return nil, nil
	}
	return report, err
}

// settledState is a job's state once it has taken up a change. The change is made already, so a delay is only a notice.
func (x *execution) settledState(j *catalog.Job) string {
	report, err := x.awaitJob(j)
	if err != nil {
		x.notice("the change is made, but the job has yet to take it up; see SHOW JOBS and tarn status")
	}
	return report.GetState()
}

func (x *execution) editJob(name syntax.Ident, change func(*catalog.Job)) (*catalog.Job, error) {
	var id catalog.JobID
	state, err := x.update(func(draft *catalog.State) error {
		j, err := x.rights.View().Job(name.Name)
		if err == nil {
			err = x.rights.Manage(j)
		}
		if err == nil {
			id = j.ID
			draft.EditJob(id, change)
		}
		return at(name.Pos, err)
	})
	if err != nil {
		return nil, err
	}
	return state.Jobs[id], nil
}

func (x *execution) pauseJob(s *syntax.PauseJob) error {
	j, err := x.editJob(s.Name, func(j *catalog.Job) { j.Paused = true })
	if err == nil {
		x.settledState(j)
	}
	return err
}

func (x *execution) resumeJob(s *syntax.ResumeJob) error {
	j, err := x.editJob(s.Name, func(j *catalog.Job) { j.Paused, j.Reason, j.Attempt = false, "", j.Revision })
	if err == nil && x.settledState(j) == "finished" {
		x.notice("the job has finished; CREATE OR REPLACE it with a later 'until', or none, to go on")
	}
	return err
}

// dropJob stops the job first, or a checkpoint could stay visible in only some of its sinks.
func (x *execution) dropJob(s *syntax.DropJob) error {
	x.audited = true // the event goes with the drop
	j, err := x.editJob(s.Name, func(j *catalog.Job) { j.Paused = true })
	if x.audited = false; err != nil || j == nil {
		return unlessAbsent(s.IfExists, err)
	} else if _, err := x.awaitJob(j); err != nil {
		_ = x.log.Add(x.ctx, "PAUSE JOB "+row.QuoteName(j.Name)) // the error below says more
		return pb.Errorf(pb.Code_CODE_ABORTED, "job %s is paused, but cannot be dropped until its last checkpoint has reached all its sinks; see SHOW JOBS and tarn status", j.Name)
	}
	_, err = x.update(func(draft *catalog.State) error {
		if now := draft.Jobs[j.ID]; now != nil && !now.Paused {
			return fmt.Errorf("job %s was resumed while it was being dropped", j.Name)
		} else if now != nil {
			draft.DropJob(now)
		}
		return nil
	})
	return err
}
