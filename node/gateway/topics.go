package gateway

import (
	"context"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/node/auth"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/kafka"
	"github.com/tarnstore/tarn/rpc/kafka/records"
	"github.com/tarnstore/tarn/rpc/pb"
)

// view is one catalog, as one caller sees it. It implements kafka.Topics.
type view struct {
	service *Service
	state   *catalog.State
	rights  auth.Rights
	byName  map[catalog.Name]*catalog.Dataset // folded, and made on first use
	topics  map[catalog.DatasetID]*kafka.Topic
}

// view goes by this node's copy unless it is to be current, and also while the catalog has no leader.
func (s *Service) view(ctx context.Context, current bool) (v *view, err error) {
	v = &view{service: s}
	if current && s.Cluster.Led(raft.MetadataShard) {
		v.state, _ = s.Cluster.Sync(ctx) // else the copy will do
	}
	if v.state == nil {
		v.state = s.Cluster.Latest(ctx)
	}
	if v.state.Version == 0 {
		return nil, pb.Refuse(pb.Code_CODE_UNAVAILABLE, "the node has no catalog yet")
	}
	v.rights, err = auth.RightsIn(ctx, v.state)
	return v, err
}

// Topics implements kafka.Node.
func (s *Service) Topics(ctx context.Context) (kafka.Topics, error) { return s.view(ctx, true) }

func folded(n catalog.Name) catalog.Name {
	n = catalog.Name{Database: catalog.Fold(n.Database), Dataset: catalog.Fold(n.Dataset), Branch: catalog.Fold(n.Branch)}
	if n.Database == catalog.DefaultDatabase {
		n.Database = ""
	}
	if n.Branch == catalog.MainBranch {
		n.Branch = ""
	}
	return n
}

// named also finds a dataset that the caller may not see.
func (v *view) named(topic string) *catalog.Dataset {
	if v.byName == nil {
		v.byName = make(map[catalog.Name]*catalog.Dataset, len(v.state.Datasets))
		for _, d := range v.state.Datasets {
			v.byName[folded(catalog.Name{Database: d.Database, Dataset: d.Name, Branch: d.Branch})] = d
		}
	}
	return v.byName[folded(catalog.ParseName(topic))]
}

func (v *view) visible(d *catalog.Dataset) *catalog.Dataset {
	if d == nil || v.rights.OnDataset(d) == catalog.NoRole {
		return nil
	}
	return d
}

func (v *view) Find(name string) *kafka.Topic { return v.describe(v.named(name)) }

func (v *view) FindID(id uint64) *kafka.Topic {
	return v.describe(v.state.Datasets[catalog.DatasetID(id)])
}

func (v *view) All() (all []*kafka.Topic) {
	for _, d := range v.state.Datasets {
		if d.Branch == "" && v.visible(d) != nil {
			all = append(all, v.describe(d))
		}
	}
	slices.SortFunc(all, func(a, b *kafka.Topic) int { return strings.Compare(a.Name, b.Name) })
	return all
}

func (v *view) describe(d *catalog.Dataset) *kafka.Topic {
	if v.visible(d) == nil {
		return nil
	} else if t := v.topics[d.ID]; t != nil {
		return new(*t)
	} else if v.topics == nil {
		v.topics = map[catalog.DatasetID]*kafka.Topic{}
	}
	t := &kafka.Topic{
		Name: d.FullName(), ID: uint64(d.ID), Table: d.Table != nil, Keyed: len(d.Options.Key) > 0, Raw: d.Options.KafkaFormat == records.FormatRaw,
		Compress: d.Options.Compression == catalog.Zstd, Replicas: d.Options.Replicas, Retention: d.Keeping().Rows,
	}
	if v.topics[d.ID] = t; t.Retention == catalog.Forever {
		t.Retention = -1
	}
	for _, shard := range d.Shards {
		p := kafka.Partition{Shard: uint64(shard)}
		for _, m := range v.state.Shards[shard].Replicas {
			if m.Voter && v.service.Cluster.Alive(m.Node) {
				p.Up = append(p.Up, int32(m.Node))
			} else if m.Voter {
				p.Down = append(p.Down, int32(m.Node))
			}
		}
		t.Partitions = append(t.Partitions, p)
	}
	return new(*t)
}
