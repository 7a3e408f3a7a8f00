package sql

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarnstore/tarn/archive"
	"github.com/tarnstore/tarn/node/history"
	"github.com/tarnstore/tarn/node/sql/local"
	"github.com/tarnstore/tarn/node/sql/query"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/rpc/pb"
	"github.com/tarnstore/tarn/rpc/wire"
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
	return x.aim(s.From, s.AsOf, anyKind, s.Pos, s.Text, func(source query.Source) (*query.Plan, error) { return query.New(s, source, x.now) })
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

// withOwnQuery parses a SELECT that Tarn wrote, for run. An error loses its place, which is not in the user's text.
func withOwnQuery(sql string, run func(*syntax.Select) error) error {
	statements, err := syntax.Parse(sql)
	if err == nil {
		err = run(statements[0].(*syntax.Select))
	}
	if coded := pb.ErrorOf(err); coded != nil {
		return coded
	} else if err != nil {
		return errors.New(err.Error())
	}
	return nil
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

// scanner gives send the rows that one of a target's shards ships, or none to show progress.
type scanner func(ctx context.Context, position int, send func(rows []byte) error) error

func (x *execution) scanner(t *target) (scanner, error) {
	if t.version != nil {
		return x.versionScanner(t)
	}
	leaders, err := x.leaders()
	return func(ctx context.Context, position int, send func([]byte) error) error {
		request := &pb.ScanRequest{Shard: &pb.ShardRef{Shard: uint64(t.Shards[position])}, What: &pb.ScanRequest_Query{Query: t.statement}}
		return fromShard(leaders.Scan(ctx, request, func(response *pb.ScanResponse) (bool, error) { return true, send(response.Rows) }))
	}, err
}

// versionScanner reads the archive from this node, so it needs no shard to be up.
func (x *execution) versionScanner(t *target) (scanner, error) {
	var contents *archive.Contents
	err := x.patiently(func() error {
		files, err := x.archiver.Library.Dataset(x.ctx, &t.Definition)
		if err == nil {
			contents, err = files.Open(x.ctx, t.version)
		}
		return history.Refusal(err)
	})
	return func(ctx context.Context, position int, send func([]byte) error) error {
		return wire.Reporting(func() error { return send(nil) }, func() error { return local.ScanVersion(ctx, contents, position, t.plan, send) })
	}, err
}

func (x *execution) gather(t *target, add func(rows []byte) (more bool, err error)) error {
	positions := t.positions()
	scan, err := x.scanner(t)
	if err != nil {
		return err
	}
	var scans sync.WaitGroup
	defer scans.Wait()
	ctx, cancel := context.WithCancel(x.ctx)
	defer cancel()
	var feeds []*feed
	for i := range positions {
		for len(feeds) < min(i+shardsAtOnce, len(positions)) {
			f, position := &feed{rows: make(chan []byte, 1)}, positions[len(feeds)]
			feeds = append(feeds, f)
			scans.Go(func() {
				defer close(f.rows)
				f.err = scan(ctx, position, func(rows []byte) error {
					select {
					case f.rows <- rows:
						return nil
					case <-ctx.Done():
						return ctx.Err()
					}
				})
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
