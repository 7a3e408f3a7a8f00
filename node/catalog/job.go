package catalog

import (
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/suggest"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
)

// JobID tells a job from any other that has had its name.
type JobID uint64

// Job is what users have asked of a job. How far it has got is in its shard.
type Job struct {
	ID    JobID        `json:"id"`
	Name  string       `json:"name"`
	Shard raft.ShardID `json:"shard"`
	// Revision rises with every change. Defined is the revision that last set the statement, and Attempt
	// the last that did so or resumed the job, which ends any failure before it.
	Revision uint64     `json:"revision"`
	Defined  uint64     `json:"defined"`
	Attempt  uint64     `json:"attempt"`
	SQL      string     `json:"sql"`
	Options  JobOptions `json:"options"`
	Uses     []Use      `json:"uses"`
	Owner    UserID     `json:"owner,omitempty"` // who last set the statement; 0 on an open cluster

	Paused bool   `json:"paused,omitempty"`
	Reason string `json:"reason,omitempty"` // why it may have lost checkpoints, while that keeps it paused
	// Rewinds counts the times that its shard may have lost checkpoints.
	Rewinds uint64 `json:"rewinds,omitempty"`
}

// Use is a dataset that a job reads, looks up or writes.
type Use struct {
	Dataset DatasetID `json:"dataset"`
	Schema  uint32    `json:"schema"` // that the statement's names refer to
	Reads   bool      `json:"reads,omitempty"`
	Writes  bool      `json:"writes,omitempty"`
	// Of a source, by shard: the offsets of 'from' and of a past 'until'. Shards past these start and end at 0.
	Starts []int64 `json:"starts,omitempty"`
	Ends   []int64 `json:"ends,omitempty"`
}

// Use returns nil for a dataset that the job does not use.
func (j *Job) Use(dataset DatasetID) *Use {
	if i := slices.IndexFunc(j.Uses, func(u Use) bool { return u.Dataset == dataset }); i >= 0 {
		return &j.Uses[i]
	}
	return nil
}

// Job finds a job, or suggests the nearest.
func (s *State) Job(name string) (*Job, error) {
	var names []string
	for _, job := range InOrder(s.Jobs) {
		if Fold(job.Name) == Fold(name) {
			return job, nil
		}
		names = append(names, job.Name)
	}
	return nil, pb.Refuse(pb.Code_CODE_NOT_FOUND, "job %.200q does not exist%s", name, suggest.Hint(name, names))
}

// JobDropped is as certain as DatasetDropped.
func (s *State) JobDropped(id JobID) bool { return uint64(id) <= s.LastID && s.Jobs[id] == nil }

// JobsUsing returns those that use a dataset, oldest first.
func (s *State) JobsUsing(dataset DatasetID) []*Job {
	return slices.DeleteFunc(InOrder(s.Jobs), func(j *Job) bool { return j.Use(dataset) == nil })
}

// NeededError is a change to a dataset that some jobs stand in the way of. Its text names them.
type NeededError struct {
	Dataset *Dataset
	Jobs    []*Job
	Err     error
}

func (e *NeededError) Error() string { return e.Err.Error() }
func (e *NeededError) Unwrap() error { return e.Err }

func (s *State) checkUnused(dataset *Dataset) error {
	var names []string
	jobs := s.JobsUsing(dataset.ID)
	for _, job := range jobs {
		names = append(names, job.Name)
	}
	if len(names) == 0 {
		return nil
	}
	return &NeededError{dataset, jobs, pb.Refuse(pb.Code_CODE_INVALID, "%s %s is used by job %s; DROP JOB first, or have CREATE OR REPLACE JOB use another", dataset.Kind(), dataset.FullName(), strings.Join(names, ", job "))}
}

// EditJob changes a copy of a job in a draft, and raises its revision.
func (s *State) EditJob(id JobID, change func(*Job)) {
	job := *s.Jobs[id]
	job.Revision++
	change(&job)
	s.Jobs[id] = &job
}

// RewindJob pauses a job whose checkpoints may be gone, since going on could repeat its output.
func (s *State) RewindJob(id JobID, cause string) {
	s.EditJob(id, func(j *Job) { j.Paused, j.Rewinds, j.Reason = true, j.Rewinds+1, cause })
}

// DropJob removes a job from a draft, and retires its replicas.
func (s *State) DropJob(job *Job) {
	s.Retire(job.Shard, s.Shards[job.Shard].Members())
	delete(s.Shards, job.Shard)
	delete(s.Jobs, job.ID)
}
