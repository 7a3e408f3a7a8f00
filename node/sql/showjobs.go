package sql

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/log/suggest"
	"github.com/tarnstore/tarn/node/auth"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/job"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/rpc/direct"
	"github.com/tarnstore/tarn/rpc/pb"
)

func (x *execution) showJobs() error {
	listed, err := x.jobs.ListJobs(x.ctx, new(pb.ListJobsRequest))
	if err != nil {
		return err
	}
	var rows [][]any
	for _, j := range listed.Jobs {
		values := []any{j.Name, j.State, orNull(j.Node), j.Guarantee, j.Lag, j.LateRows, j.RejectedRows, orNull(j.Error), orNull(j.Owner)}
		if j.Node == "" {
			values[5], values[6] = nil, nil
		}
		rows = append(rows, values)
	}
	return x.result([]row.Field{
		text("name"), text("state"), text("node"), text("guarantee"), number("lag"), number("late_rows"), number("rejected_rows"), text("error"), text("owner"),
	}, rows)
}

func (x *execution) job(name syntax.Ident) (*catalog.Job, error) {
	state, err := x.sync()
	if err != nil {
		return nil, err
	}
	j, err := state.Job(name.Name)
	return j, at(name.Pos, err)
}

func (x *execution) showCreateJob(s *syntax.ShowCreateJob) error {
	j, err := x.job(s.Name)
	if err != nil {
		return err
	}
	return x.result([]row.Field{text("statement")}, [][]any{{j.SQL}})
}

// report is UNAVAILABLE while no node has the job, so that the client tries again.
func (x *execution) report(name syntax.Ident) (*pb.Job, error) {
	listed, err := x.jobs.ListJobs(x.ctx, &pb.ListJobsRequest{Name: name.Name})
	if err != nil {
		return nil, at(name.Pos, err)
	} else if j := listed.Jobs[0]; j.Node == "" {
		return nil, pb.Refuse(pb.Code_CODE_UNAVAILABLE, "%s", j.Error)
	}
	return listed.Jobs[0], nil
}

func (x *execution) showCheckpoints(s *syntax.ShowCheckpoints) error {
	j, err := x.report(s.Name)
	if err != nil {
		return err
	}
	var rows [][]any
	for _, c := range j.Checkpoints {
		values := []any{c.Number, c.Status, time.UnixMicro(c.StartedMicros), c.Bytes, nil, nil, orNull(c.Error)}
		if c.DurationMicros > 0 {
			values[4] = float64(c.DurationMicros) / 1000
		}
		if c.Status == "completed" {
			values[5] = float64(c.PublishMicros) / 1000
		}
		rows = append(rows, values)
	}
	return x.result([]row.Field{
		number("checkpoint"), text("status"), instant("time"), number("bytes"), column("duration_ms", row.KindDouble), column("publish_ms", row.KindDouble), text("error"),
	}, rows)
}

func (x *execution) showRejects(s *syntax.ShowRejects) error {
	state, err := x.sync()
	if err != nil {
		return err
	}
	j, table, err := x.findRejecter(state, s)
	if err != nil {
		return at(s.Name.Pos, err)
	}
	c, err := x.connect(x.ctx)
	if err != nil {
		return fromClient(err, false)
	}
	c = auth.CallerOf(x.ctx).Through(c)
	schema, err := row.NewResultSchema([]row.Field{instant("time"), text("reason"), text("row")})
	if err == nil {
		err = x.startResult(schema)
	}
	emit := func(r *pb.Reject) (err error) {
		shown := r.Row
		if len(shown) > rejectBytesMax {
			shown = strings.ToValidUTF8(shown[:rejectBytesMax], "") + "…"
		}
		if x.pending.Rows, err = schema.Append(x.pending.Rows, []any{time.UnixMicro(r.TimeMicros), r.Reason, shown}); err == nil && len(x.pending.Rows) >= resultChunkBytes {
			err = x.flush()
		}
		return err
	}
	if table == nil && err == nil {
		return fromShard(direct.JobsOf(c).Rejects(x.ctx, uint64(j.Shard), emit))
	}
	for i := 0; err == nil && i < len(table.Shards); i++ {
		err = fromShard(direct.Of(c).Rejects(x.ctx, uint64(table.Shards[i]), nil, emit))
	}
	return err
}

// rejectBytesMax lets a row's JSON fit in a row of the result.
const rejectBytesMax = row.SizeMax - 1<<20

// findRejecter returns a job or a table. A name that both have means the job.
func (x *execution) findRejecter(state *catalog.State, s *syntax.ShowRejects) (*catalog.Job, *catalog.Dataset, error) {
	plain := s.Name.Database == "" && s.Name.Branch == ""
	if j, err := state.Job(s.Name.Name); s.Kind == "job" && !plain {
		return nil, nil, errors.New("a job's name has no database or branch")
	} else if s.Kind == "job" || s.Kind == "" && plain && err == nil {
		return j, nil, err
	}
	table, err := x.find(s.Name, "table")
	if isNotFound(err) && s.Kind == "" && plain {
		err = noJobOrTable(state, s.Name.Name)
	}
	return nil, table, err
}

func noJobOrTable(state *catalog.State, name string) error {
	var names []string
	for _, j := range catalog.InOrder(state.Jobs) {
		names = append(names, j.Name)
	}
	for _, d := range state.DatasetsIn(state.Databases[catalog.DefaultDatabase]) {
		names = append(names, d.Name)
	}
	return pb.Refuse(pb.Code_CODE_NOT_FOUND, "job or table %.200q does not exist%s", name, suggest.Hint(name, names))
}

func (x *execution) explainJob(s *syntax.ExplainJob) error {
	j, err := x.report(s.Name)
	if err != nil {
		return err
	}
	return x.drawGraph(j.Operators)
}

func (x *execution) explainCreateJob(s *syntax.CreateJob) error {
	view, err := x.sync()
	if err != nil {
		return err
	}
	_, graph, err := x.compileJob(view, s)
	if err != nil {
		return err
	}
	return x.drawGraph(job.Operators(graph))
}

// drawGraph gives a tree for each sink, with the sources as its leaves.
func (x *execution) drawGraph(operators []*pb.Operator) error {
	var rows [][]any
	var draw func(o *pb.Operator, lead, below string)
	draw = func(o *pb.Operator, lead, below string) {
		values := []any{lead + o.Kind + " " + o.Detail, o.Rows, nil, o.Lag, nil}
		if o.Rows != nil {
			values[2] = int64(math.Round(o.RowsPerSecond))
		}
		if o.WatermarkMicros != nil {
			values[4] = time.UnixMicro(max(*o.WatermarkMicros, time.Time{}.UnixMicro()))
		}
		rows = append(rows, values)
		for i, input := range o.Inputs {
			if i < len(o.Inputs)-1 {
				draw(operators[input], below+"├─ ", below+"│  ")
			} else {
				draw(operators[input], below+"└─ ", below+"   ")
			}
		}
	}
	for _, o := range operators {
		if o.Kind == "write" {
			draw(o, "", "")
		}
	}
	return x.result([]row.Field{text("plan"), number("rows"), number("rows_per_s"), number("lag"), instant("watermark")}, rows)
}
