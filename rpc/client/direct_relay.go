package client

import (
	"context"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/direct"
	"github.com/tarnstore/tarn/rpc/pb"
)

// relays implements direct.Relays.
type relays struct{ *Client }

func (r relays) Ref(shard uint64) *pb.ShardRef { return r.ref(shard) }
func (r relays) GroupShard() uint64            { return r.groupShard.Load() }

func (r relays) Call(ctx context.Context, shard uint64, try func(direct.Attempt) error) error {
	return r.call(ctx, shard, func(a *attempt) error {
		return try(direct.Attempt{ClientConnInterface: a.conn.channel, Ctx: a.ctx, Progress: a.progress})
	})
}

func (r relays) Lookup(ctx context.Context, name string) (*direct.Relay, error) {
	s, err := r.Dataset(ctx, name)
	if err != nil {
		return nil, err
	}
	rows := r.newReader(s, false)
	return &direct.Relay{
		Name: s.Name, ID: s.id, Revision: s.revision, Schema: s.Schema, SchemaID: s.schemaID, Shards: s.shards, Intake: s.intake,
		Changelog: s.Changelog, OpColumn: s.OpColumn, KafkaFormat: s.kafkaFormat, Compress: s.compress, ReadOnly: s.readOnly,
		Dynamic: s.layout != nil && s.layout.Dynamic,
		Splitter: func(ctx context.Context, schema uint32) (direct.Splitter, error) {
			c, err := rows.fromID(ctx, schema)
			d := delivery{conversion: c}
			return func(data []byte) (op row.Op, r row.Row, rest []byte, err error) {
				d.rows = data
				if op, r, rest, err = d.next(); err == nil {
					r, err = d.conversion.convert(r)
				}
				return op, r, rest, err
			}, err
		},
		Place: func(ctx context.Context, rows [][]byte, assign bool) ([]uint64, error) {
			return r.place(ctx, s, rows, assign)
		},
	}, nil
}

func (r relays) place(ctx context.Context, s *Dataset, rows [][]byte, assign bool) ([]uint64, error) {
	d, placed, byHome := newDealer(s), make([]uint64, len(rows)), map[int][]int{}
	d.partitions = s.layout.Homes
	for i, encoded := range rows {
		home := d.deal(s.Schema, encoded)
		if placed[i] = s.shards[home]; assign || len(s.shards) > s.layout.Homes {
			byHome[home] = append(byHome[home], i)
		}
	}
	for home, members := range byHome {
		own := make([][]byte, len(members))
		for i, member := range members {
			own[i] = rows[member]
		}
		buckets, err := r.assignKeys(ctx, s.layout, s.shards[home], own, func(bucket int, revision uint64) (err error) {
			s, err = r.having(ctx, s, bucket, revision)
			return err
		})
		if err != nil {
			return nil, err
		}
		for i, member := range members {
			placed[member] = s.shards[buckets[i]]
		}
	}
	return placed, nil
}
