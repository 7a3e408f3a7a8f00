package client

import (
	"context"
	"strconv"
	"time"

	"google.golang.org/grpc"

	"github.com/tarnstore/tarn/rpc/pb"
)

// Status is a cluster's health.
type Status struct {
	Healthy        bool
	Nodes, NodesUp int
	// Survives is how many more nodes can be lost, right now, with all data still
	// there and still served.
	Survives            int
	Streams, Partitions int
	Tables, Buckets     int
	Problems            []string // why it is not healthy
	Advice              []string // settings that would suit the recent traffic better
	Warnings            []string // risks that do not make it unhealthy

	Archive string // its location
	// ArchiveLag is how long the oldest row that is not archived has waited.
	ArchiveLag      time.Duration
	ArchiveLagBytes int64
}

// Status asks one node, which asks the others.
func (c *Client) Status(ctx context.Context) (Status, error) {
	var s *pb.StatusResponse
	err := c.call(ctx, anyNode, func(a *attempt) (err error) {
		s, err = a.conn.api.Status(a.ctx, &pb.StatusRequest{})
		return err
	})
	if err != nil {
		return Status{}, err
	}
	return Status{
		Healthy: s.Healthy, Nodes: int(s.Nodes), NodesUp: int(s.NodesUp), Survives: int(s.Survives),
		Streams: int(s.Streams), Partitions: int(s.Partitions), Tables: int(s.Tables), Buckets: int(s.Buckets),
		Problems: s.Problems, Advice: s.Advice, Warnings: s.Warnings,
		Archive: s.Archive, ArchiveLag: time.Duration(s.ArchiveLagMicros) * time.Microsecond, ArchiveLagBytes: s.ArchiveLagBytes,
	}, nil
}

// NodeOptions are for draining and removing a node.
type NodeOptions struct {
	// DryRun checks and reports, and changes nothing.
	DryRun bool
	// AcceptDataLoss lets a removal go on with shards that have lost their quorum, from the best
	// replica that is left or else from the archive.
	AcceptDataLoss bool
}

// NodeProgress is how far a node is drained or removed.
type NodeProgress struct {
	ID      uint64
	Address string
	State   string // up, down, draining or removed
	// Replicas and Leads are what it has yet to give up.
	Replicas, Leads int
	Done            bool
	Losses          []string // what may be gone, a line for each shard
	Notices         []string
}

// DrainNode starts to move a node's leaderships and replicas to others. node is an address, or an
// ID in decimal. It fails with ErrInvalid if the others could not keep every quorum.
func (c *Client) DrainNode(ctx context.Context, node string, options NodeOptions) (NodeProgress, error) {
	return c.changeNode(ctx, pb.NodeAction_NODE_ACTION_DRAIN, node, options)
}

// UndrainNode lets a drained node take its share again.
func (c *Client) UndrainNode(ctx context.Context, node string) (NodeProgress, error) {
	return c.changeNode(ctx, pb.NodeAction_NODE_ACTION_UNDRAIN, node, NodeOptions{})
}

// RemoveNode is DrainNode for a node, live or dead, that then leaves the cluster for good.
func (c *Client) RemoveNode(ctx context.Context, node string, options NodeOptions) (NodeProgress, error) {
	return c.changeNode(ctx, pb.NodeAction_NODE_ACTION_REMOVE, node, options)
}

// NodeProgress asks again about a node that is being drained or removed.
func (c *Client) NodeProgress(ctx context.Context, id uint64) (NodeProgress, error) {
	return c.changeNode(ctx, pb.NodeAction_NODE_ACTION_WATCH, strconv.FormatUint(id, 10), NodeOptions{})
}

func (c *Client) changeNode(ctx context.Context, action pb.NodeAction, node string, options NodeOptions) (NodeProgress, error) {
	if options.AcceptDataLoss && action != pb.NodeAction_NODE_ACTION_REMOVE {
		return NodeProgress{}, errorf(ErrInvalid, "only a removal can accept the loss of data")
	}
	request := &pb.ChangeNodeRequest{Node: node, Action: action, DryRun: options.DryRun, AcceptDataLoss: options.AcceptDataLoss}
	var r *pb.ChangeNodeResponse
	err := c.call(ctx, anyNode, func(a *attempt) (err error) {
		r, err = a.conn.api.ChangeNode(a.ctx, request)
		return err
	})
	if err != nil {
		return NodeProgress{}, err
	}
	return NodeProgress{r.Id, r.Address, r.State, int(r.Replicas), int(r.Leads), r.Done, r.Losses, r.Notices}, nil
}

// ScrubResult is what a scrub has read and found.
type ScrubResult struct {
	Replicas int // read in full, and sound
	Bytes    int64
	// Agreed counts those of the Shards whose replicas all gave the same hash. One that was changing
	// its leader or members may be left out.
	Shards, Agreed int
	Findings       []string
}

// Scrub reads every replica now, and compares those of each shard. The cluster rebuilds any that
// it finds damaged or diverged.
func (c *Client) Scrub(ctx context.Context) (result ScrubResult, err error) {
	start := func(a *attempt) (grpc.ServerStreamingClient[pb.ScrubResponse], error) {
		return a.conn.api.Scrub(a.ctx, &pb.ScrubRequest{})
	}
	err = callStreaming(ctx, c, anyNode, start, func(r *pb.ScrubResponse) (bool, error) {
		result = ScrubResult{int(r.Replicas), r.Bytes, int(r.Shards), int(r.Agreed), r.Findings}
		return true, nil
	})
	return result, err
}
