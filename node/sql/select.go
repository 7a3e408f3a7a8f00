package sql

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarnstore/tarn/node/sql/query"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/rpc/pb"
)

// These bound the memory of sorts, groups and DISTINCT.
const (
	queryBytesMax = 256 << 20
	nodeBytesMax  = 1 << 30
)

// budget is one query's share of its node's. It implements query.Budget.
type budget struct {
	used int64
	node *atomic.Int64
}

func (b *budget) Grow(bytes int) error {
	b.used += int64(bytes)
	if all := b.node.Add(int64(bytes)); b.used > queryBytesMax {
		return pb.Refuse(pb.Code_CODE_TOO_LARGE, "it needs more memory than the limit of %d MiB for one query", queryBytesMax>>20)
	} else if all > nodeBytesMax {
		return pb.Refuse(pb.Code_CODE_TOO_LARGE, "with the other queries on this node it needs more memory than their limit of %d MiB", nodeBytesMax>>20)
	}
	return nil
}

func (x *execution) aimSelect(s *syntax.Select) (*target, error) {
	return x.aim(s.From, anyKind, s.Pos, s.Text, func(source query.Source) (*query.Plan, error) { return query.New(s, source, x.now) })
}

func (x *execution) selectRows(s *syntax.Select) error {
	t, err := x.aimSelect(s)
	if err != nil {
		return err
	} else if err := x.startResult(t.plan.Result); err != nil {
		return err
	}
	return x.query(t, func(encoded []byte) error {
		if x.pending.Rows = append(x.pending.Rows, encoded...); len(x.pending.Rows) >= resultChunkBytes {
			return x.flush()
		}
		return nil
	})
}

// query emits the rows of a result. Several shards scan at once, but their rows are taken in
// the shards' order, so that the same data gives the same result.
func (x *execution) query(t *target, emit func(encoded []byte) error) error {
	memory := &budget{node: &x.queryBytes}
	defer func() { x.queryBytes.Add(-memory.used) }()
	final := t.plan.NewFinal(memory, emit)
	if err := x.gather(t, final.Add); err != nil {
		return t.placed(err)
	}
	return final.Finish()
}

// feed is one shard's scan.
type feed struct {
	rows chan []byte
	err  error // read only after rows is closed
}

func (x *execution) gather(t *target, add func(rows []byte) (more bool, err error)) error {
	shards := t.shards()
	leaders, err := x.leaders()
	if err != nil {
		return err
	}
	var scans sync.WaitGroup
	defer scans.Wait()
	ctx, cancel := context.WithCancel(x.ctx)
	defer cancel()
	var feeds []*feed
	for i := range shards {
		for len(feeds) < min(i+shardsAtOnce, len(shards)) {
			f := &feed{rows: make(chan []byte, 1)}
			request := &pb.ScanRequest{Shard: &pb.ShardRef{Shard: uint64(shards[len(feeds)])}, What: &pb.ScanRequest_Query{Query: t.statement}}
			feeds = append(feeds, f)
			scans.Go(func() {
				defer close(f.rows)
				f.err = fromShard(leaders.Scan(ctx, request, func(response *pb.ScanResponse) (bool, error) {
					select {
					case f.rows <- response.Rows:
						return true, nil
					case <-ctx.Done():
						return false, ctx.Err()
					}
				}))
			})
		}
		for rows := range feeds[i].rows {
			more, err := add(rows)
			if err == nil && time.Since(x.flushed) > progressEvery {
				err = x.flush()
			}
			if err != nil || !more {
				return err
			}
		}
		if feeds[i].err != nil {
			return feeds[i].err
		}
	}
	return nil
}
