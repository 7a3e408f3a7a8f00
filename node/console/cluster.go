package console

import (
	"cmp"
	"encoding/json"
	"slices"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/tarnstore/tarn/node/auth"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
)

type object = map[string]any

// list is never null in JSON.
func list[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func message(m proto.Message) json.RawMessage {
	encoded, _ := protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(m) // its strings are UTF-8, as gRPC needs
	return encoded
}

func (r *request) datasets() []*catalog.Dataset {
	datasets := catalog.InOrder(r.view.Datasets)
	slices.SortFunc(datasets, func(a, b *catalog.Dataset) int {
		return cmp.Compare(catalog.Fold(a.FullName()), catalog.Fold(b.FullName()))
	})
	return datasets
}

func (r *request) overview() (any, error) {
	writable := slices.DeleteFunc(catalog.InOrder(r.view.Databases), func(d *catalog.Database) bool {
		return d.Name == catalog.SystemDatabase || r.rights.On(auth.DatabaseScope(d.Name)) < catalog.Editor
	})
	return object{
		"user": r.rights.Name(), "version": r.Inspector.Cluster.Version, "address": r.Inspector.Cluster.Address,
		"partitionBytesPerSecond": catalog.PartitionBytesPerSecond, "partitionsMax": catalog.PartitionsMax,
		"writableDatabases": list(writable, func(d *catalog.Database) string { return d.Name }),
		"datasets": list(r.datasets(), func(d *catalog.Dataset) object {
			return object{
				"name": d.FullName(), "kind": d.Kind(), "columns": len(d.Schema.Fields()), "shards": len(d.Shards), "key": keyOf(d),
				"type": d.Options.Type, "compression": d.Options.Compression, "role": r.rights.OnDataset(d).String(),
			}
		}),
	}, nil
}

func keyOf(d *catalog.Dataset) []string {
	if d.Table != nil {
		return d.Table.PrimaryKey
	}
	return append([]string{}, d.Options.Key...)
}

func (r *request) cluster() (any, error) {
	c := r.Inspector.Cluster
	status, err := r.Inspector.Status(r.ctx, new(pb.StatusRequest))
	if err != nil {
		return nil, err
	}
	leads := map[raft.NodeID]int{}
	for id := range r.view.Shards {
		leads[c.Host.LeaderOf(id)]++
	}
	shard := func(id raft.ShardID) object {
		return object{"leader": c.Host.LeaderOf(id), "replicas": list(r.view.Shards[id].Members(), func(m raft.Member) raft.NodeID { return m.Node })}
	}
	return object{
		"status": message(status),
		"nodes": list(catalog.InOrder(r.view.Nodes), func(n *catalog.Node) object {
			return object{
				"id": n.ID, "address": c.AddressOf(n), "state": c.Condition(n), "zone": n.Zone, "version": n.Version,
				"replicas": len(r.view.ReplicasOn(n.ID)), "leads": leads[n.ID],
			}
		}),
		"placement": list(r.datasets(), func(d *catalog.Dataset) object {
			return object{"name": d.FullName(), "unit": d.ShardKind(), "shards": list(d.Shards, shard)}
		}),
	}, nil
}

func (r *request) jobs() (any, error) {
	name := r.PathValue("name")
	listed, err := r.Jobs.ListJobs(r.ctx, &pb.ListJobsRequest{Name: name})
	if err != nil {
		return nil, err
	}
	return list(listed.Jobs, func(report *pb.Job) object {
		j, absent := r.view.Job(report.Name)
		if name == "" {
			report.Sql, report.Operators, report.Checkpoints = "", nil, nil
		}
		return object{"job": message(report), "manages": absent == nil && r.rights.Manage(j) == nil}
	}), nil
}
