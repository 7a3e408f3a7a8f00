package sql

import (
	"fmt"
	"slices"
	"time"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/health"
	"github.com/tarnstore/tarn/node/history"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

const (
	// leaderPatience outlasts an election.
	leaderPatience = 5 * time.Second
	surveyRetry    = 10 * time.Millisecond
)

func anyReport(*peerpb.ShardReport) bool { return true }

// survey asks until every shard has a leader with a good report, or their number has
// stopped rising. It returns how many have not.
func (x *execution) survey(shards []raft.ShardID, good func(*peerpb.ShardReport) bool) (*health.Survey, int, error) {
	fewest, improved := len(shards), time.Now()
	for {
		started := time.Now()
		survey, missing := x.inspector.Survey(x.ctx, shards...), 0
		for _, shard := range shards {
			if report := survey.Shards[shard]; report == nil || !good(report) {
				missing++
			}
		}
		if missing == 0 || missing >= fewest && time.Since(improved) > leaderPatience {
			return survey, missing, nil
		}
		if missing < fewest {
			fewest, improved = missing, time.Now()
			if err := x.flush(); err != nil {
				return nil, 0, err
			}
		}
		select {
		case <-x.ctx.Done():
			return nil, 0, pb.Errorf(pb.Code_CODE_UNAVAILABLE, "%v", x.ctx.Err())
		case <-time.After(surveyRetry + 2*time.Since(started)): // asking must not crowd out the work
		}
	}
}

// shardRows gives each shard's position, leader and voters, and then the figures in its leader's
// report. Where there is no leader they are null.
func (x *execution) shardRows(dataset *catalog.Dataset, figures []row.Field, read func(position int, _ *peerpb.ShardReport) []any) error {
	survey, _, err := x.survey(dataset.Shards, anyReport)
	if err != nil {
		return err
	}
	book := &x.cluster.Network.Book
	var rows [][]any
	for position, shard := range dataset.Shards {
		report, voters := survey.Shards[shard], []string{}
		if report == nil {
			if planned := x.cluster.Catalog().Shards[shard]; planned != nil {
				for _, m := range slices.DeleteFunc(slices.Clone(planned.Replicas), func(m raft.Member) bool { return !m.Voter }) {
					voters = append(voters, book.Lookup(m.Node))
				}
			}
			rows = append(rows, append([]any{position, nil, voters}, make([]any, len(figures))...))
			continue
		}
		for _, m := range report.Members {
			if m.Voter {
				voters = append(voters, book.Lookup(raft.NodeID(m.Node)))
			}
		}
		rows = append(rows, append([]any{position, book.Lookup(raft.NodeID(report.Node)), voters}, read(position, report)...))
	}
	return x.result(append([]row.Field{number(dataset.ShardKind()), text("leader"), texts("replicas")}, figures...), rows)
}

func (x *execution) showPartitions(s *syntax.ShowPartitions) error {
	dataset, err := x.dataset(s.Name, anyKind)
	if err != nil {
		return err
	} else if dataset.Table != nil {
		return x.showTablePartitions(dataset)
	}
	return x.shardRows(dataset, offsetColumns, func(position int, r *peerpb.ShardReport) []any { return x.offsets(dataset, position, r) })
}

var offsetColumns = []row.Field{number("start_offset"), number("hot_offset"), number("archived_offset"), number("end_offset")}

// offsets keeps its figures in order, though this node's catalog and the leader's report are of different moments.
func (x *execution) offsets(dataset *catalog.Dataset, position int, r *peerpb.ShardReport) []any {
	state := x.cluster.Catalog()
	archived := r.Start
	if head := state.Heads[dataset.ID]; head != nil {
		archived = max(archived, int64(head.Published.Reach(position).End))
	}
	return []any{min(int64(history.Start(state, &dataset.Definition, position)), r.End), r.Start, min(archived, r.End), r.End}
}

// showTablePartitions is a query, since a table's partitions are only values in its rows.
func (x *execution) showTablePartitions(table *catalog.Dataset) error {
	if len(table.Table.Partition) == 0 {
		return fmt.Errorf("table %s is not partitioned; see SHOW BUCKETS", table.FullName())
	}
	columns := quoteAll(table.Table.Partition, syntax.QuoteIdent)
	// With the alias, the count's name cannot hide a column that has it too.
	keys := quoteAll(table.Table.Partition, func(name string) string { return "t." + syntax.QuoteIdent(name) })
	sql := fmt.Sprintf("SELECT %s, count(*) AS `rows` FROM %s AS t GROUP BY %s ORDER BY %[3]s", columns, table.QuotedName(), keys)
	return withOwnQuery(sql, x.selectRows)
}

func (x *execution) showBuckets(s *syntax.ShowBuckets) error {
	table, err := x.dataset(s.Name, "table")
	if err != nil {
		return err
	}
	sizes := make([]int64, len(table.Shards))
	err = x.shardRows(table, append([]row.Field{number("rows"), number("bytes")}, offsetColumns...), func(bucket int, r *peerpb.ShardReport) []any {
		sizes[bucket] = r.Bytes
		return append([]any{r.Rows, r.Bytes}, x.offsets(table, bucket, r)...)
	})
	x.notice(health.AdviseBuckets(table, sizes)...)
	return err
}
