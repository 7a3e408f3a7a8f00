package job

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnstore/tarn/node/auth"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/health"
	"github.com/tarnstore/tarn/node/history"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
)

// inspectPatience outlasts an election.
const inspectPatience = 4 * time.Second

// serving returns the keeper of a shard that this node surely leads, once that has read its record.
func (h *Host) serving(ctx context.Context, ref *pb.ShardRef) (*keeper, error) {
	leader, err := h.cluster.Leader(ref)
	if err != nil {
		return nil, err
	}
	id := leader.Shard().ID()
	if shard := h.cluster.Catalog().Shards[id]; shard != nil && shard.Job == 0 {
		return nil, pb.Refuse(pb.Code_CODE_INVALID, "shard %d is not a job's", id)
	}
	k := h.keeperOf(id)
	if _, err := leader.Confirm(ctx); err != nil || k == nil || k.leader != leader || !k.view().loaded {
		return nil, h.cluster.Redirect(id)
	}
	return k, nil
}

func (k *keeper) view() shown {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.shown
}

// InspectJob implements the Jobs service.
func (h *Host) InspectJob(ctx context.Context, request *pb.InspectJobRequest) (*pb.Job, error) {
	k, err := h.serving(ctx, request.Shard)
	if err != nil {
		return nil, err
	}
	s, state := k.view(), h.cluster.Catalog()
	job, r := state.Jobs[k.id], &s.record
	if job == nil || job.Revision < r.Revision {
		return nil, h.cluster.Redirect(k.leader.Shard().ID())
	}
	report := outline(state, job)
	report.Node, report.Revision, report.LateRows, report.RejectedRows = h.cluster.Address, s.revision, r.Late, r.Rejected
	if r.Decided == nil {
		report.Settled = &pb.Transaction{Epoch: r.Epoch, Number: r.Number}
	}
	if report.State = r.state(job); report.State == paused && s.revision < job.Revision && (r.Open || r.Decided != nil) {
		report.State = running
	}
	switch report.State {
	case failed:
		report.Error = r.Failure
	case running:
		report.Error = s.obstacle
	}
	report.Error = strings.ToValidUTF8(report.Error, "?")
	d := drawing{record: r}
	if s.run != nil {
		d.graph, d.meters = s.run.graph, s.run.meters
	} else if d.graph, err = Plan(state, job); err != nil {
		d.graph = nil // the job fails with this error when it is run
	}
	if d.graph != nil {
		report.Operators = d.draw()
	}
	if s.current != nil {
		r.note(*s.current)
	}
	for _, c := range r.History {
		report.Checkpoints = append(report.Checkpoints, &pb.Checkpoint{
			Number: c.Number, Status: c.Status, StartedMicros: c.Started.UnixMicro(), Bytes: int64(c.Bytes),
			DurationMicros: c.Duration.Microseconds(), PublishMicros: c.Publish.Microseconds(), Error: strings.ToValidUTF8(c.Error, "?"),
		})
	}
	return report, nil
}

// outline is what the catalog alone says.
func outline(state *catalog.State, job *catalog.Job) *pb.Job {
	report := &pb.Job{Name: job.Name, Sql: job.SQL, Guarantee: job.Options.Guarantee, Shard: uint64(job.Shard), State: running}
	if owner := state.Users[job.Owner]; owner != nil {
		report.Owner = owner.Name
	}
	if job.Paused {
		report.State, report.Error = paused, explainRewind(state, job)
	}
	return report
}

// explainRewind says what RESUME would do to the sinks of a job that has lost checkpoints.
func explainRewind(state *catalog.State, job *catalog.Job) string {
	if job.Reason == "" {
		return ""
	}
	var sinks []string
	for _, use := range job.Uses {
		if d := state.Datasets[use.Dataset]; d != nil && use.Writes {
			sinks = append(sinks, d.FullName())
		}
	}
	return fmt.Sprintf("%s. RESUME JOB writes rows to %s again, which a stream or a sum would then have twice; "+
		"and if rows have expired from its sources, it writes totals that lack them", job.Reason, strings.Join(sinks, ", "))
}

// ListJobs implements the Jobs service.
func (h *Host) ListJobs(ctx context.Context, request *pb.ListJobsRequest) (*pb.ListJobsResponse, error) {
	state, err := h.cluster.Sync(ctx)
	if err != nil {
		return nil, err
	}
	rights, err := auth.RightsIn(ctx, state)
	if err != nil {
		return nil, err
	}
	view := rights.View()
	jobs := catalog.InOrder(view.Jobs)
	if request.Name != "" {
		job, err := view.Job(request.Name)
		if err != nil {
			return nil, err
		}
		jobs = []*catalog.Job{job}
	}
	reports := h.inspectAll(ctx, state, jobs)
	// Positions are read before ends, so that no lag is negative.
	shards := []raft.ShardID{raft.MetadataShard} // never empty, which would mean all
	for _, job := range jobs {
		for _, use := range job.Uses {
			if use.Reads {
				shards = append(shards, state.Datasets[use.Dataset].Shards...)
			}
		}
	}
	ends := h.inspector.Survey(ctx, shards...)
	for i, report := range reports {
		if addLags(state, jobs[i], report, ends); !rights.Reads(jobs[i]) { // its owner, who may still drop it
			reports[i] = outline(state, jobs[i])
			reports[i].State, reports[i].Node, reports[i].Error = report.State, report.Node, auth.CheckOwner(state, jobs[i]).Error()
		}
	}
	return &pb.ListJobsResponse{Jobs: reports}, nil
}

func (h *Host) inspectAll(ctx context.Context, state *catalog.State, jobs []*catalog.Job) []*pb.Job {
	ctx, cancel := context.WithTimeout(ctx, inspectPatience)
	defer cancel()
	reports := make([]*pb.Job, len(jobs))
	var calls errgroup.Group
	for i, job := range jobs {
		calls.Go(func() (err error) {
			if reports[i], err = h.Inspect(ctx, job); err != nil {
				reports[i] = outline(state, job)
				reports[i].Error = "no node has the job, as its checkpoints have no leader; see tarn status"
			}
			return nil
		})
	}
	_ = calls.Wait() // none fails
	return reports
}

func addLags(state *catalog.State, job *catalog.Job, report *pb.Job, ends *health.Survey) {
	if report.Node == "" {
		return
	}
	report.Lag = new(int64)
	for _, o := range report.Operators {
		source, use := state.Datasets[catalog.DatasetID(o.Dataset)], job.Use(catalog.DatasetID(o.Dataset))
		if o.Kind != "read" || use == nil {
			continue
		} else if o.Lag = new(int64); report.State != finished {
			o.Lag = lagOf(state, job, source, o.Offsets, ends)
		}
		if o.Lag == nil || report.Lag == nil {
			report.Lag = nil
		} else {
			*report.Lag += *o.Lag
		}
	}
}

// lagOf counts all of a bucket's current rows until they are read. It is nil while a shard has no leader.
func lagOf(state *catalog.State, job *catalog.Job, source *catalog.Dataset, offsets []int64, ends *health.Survey) *int64 {
	use := job.Use(source.ID)
	at := func(list []int64, shard int) int64 {
		if shard < len(list) {
			return list[shard]
		}
		return 0
	}
	yetToScan := offsets == nil && source.Table != nil && job.Options.From == catalog.Earliest
	var lag int64
	for position, shard := range source.Shards {
		report := ends.Shards[shard]
		if report == nil {
			return nil
		}
		kept := int64(history.Start(state, &source.Definition, position))
		next, end := max(at(offsets, position), at(use.Starts, position), kept), report.End
		if job.Options.Backfill {
			end = at(use.Ends, position)
		}
		if scanning := at(offsets, position) < 0; scanning || yetToScan {
			lag += report.Rows
		} else {
			lag += max(0, end-next)
		}
	}
	return &lag
}

// Warnings names the jobs that need a user.
func (h *Host) Warnings(ctx context.Context, state *catalog.State) (warnings []string) {
	var jobs []*catalog.Job
	for _, job := range catalog.InOrder(state.Jobs) {
		if job.Paused && job.Reason != "" {
			warnings = append(warnings, fmt.Sprintf("job %s is paused, since it has lost checkpoints; SHOW JOBS says what to do", job.Name))
		} else if h.cluster.Led(job.Shard) { // status tells of the others already
			jobs = append(jobs, job)
		}
	}
	for _, report := range h.inspectAll(ctx, state, jobs) {
		if report.State == failed {
			warnings = append(warnings, fmt.Sprintf("job %s has failed; SHOW JOBS says why", report.Name))
		}
	}
	return warnings
}
