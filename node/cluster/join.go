package cluster

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/status"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/placement"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
	"github.com/tarnstore/tarn/rpc/wire"
)

const (
	// joinPatience covers members that are started at about the same time.
	joinPatience = 30 * time.Second
	joinTimeout  = 10 * time.Second
	joinRetry    = 50 * time.Millisecond
)

func (c *Cluster) joinFirst(ctx context.Context) (raft.ReplicaID, error) {
	for started, told := time.Now(), false; ; {
		response, err := c.askToJoin(ctx, c.Seeds, 0, "")
		if site := response.GetSite(); site != nil {
			response, err = c.askWithProof(ctx, site)
		}
		switch {
		case err == nil:
			c.identity.Cluster, c.identity.Node = response.Greeting.GetCluster(), raft.NodeID(response.Node)
			c.Network.Book.Learn(decodeAddresses(response.Greeting)...)
			return raft.ReplicaID(response.MetadataReplica), nil
		case ctx.Err() != nil:
			return 0, ctx.Err()
		case pb.ErrorOf(err).GetCode() == pb.Code_CODE_INVALID || time.Since(started) > joinPatience:
			return 0, fmt.Errorf("cannot join a cluster: %w", err)
		case !told && time.Since(started) > time.Second:
			c.Logger.Warn("waiting to join", "error", err)
			told = true
		}
		if !pause(ctx, joinRetry, nil) {
			return 0, ctx.Err()
		}
	}
}

func (c *Cluster) askWithProof(ctx context.Context, site *peerpb.Site) (*peerpb.JoinResponse, error) {
	proof, withdraw, err := c.Archive.Prove(ctx, decodeSite(site))
	if err != nil {
		return nil, pb.Refuse(pb.Code_CODE_INVALID, "%v", err)
	}
	defer withdraw()
	return c.askToJoin(ctx, c.Seeds, 0, proof)
}

// askToJoin tries each address but this node's own.
func (c *Cluster) askToJoin(ctx context.Context, addresses []string, lost raft.ReplicaID, proof string) (*peerpb.JoinResponse, error) {
	self := c.self()
	request := &peerpb.JoinRequest{
		Token: self.Token, Address: c.Address, Zone: c.Zone, Version: c.Version, Cluster: self.Cluster, LostReplica: uint64(lost), Proof: proof,
	}
	var failure error = pb.Refuse(pb.Code_CODE_INVALID, "--join names only this node; start the first node without it")
	for _, address := range addresses {
		if address == c.Address {
			continue
		}
		channel, err := c.Network.At(address)
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeout(ctx, joinTimeout)
		response, err := peerpb.NewClusterClient(channel).Join(ctx, request)
		if cancel(); err == nil {
			return response, nil
		}
		if err := c.disagreement(address, err); err != nil {
			return nil, pb.Refuse(pb.Code_CODE_INVALID, "%v", err)
		}
		failure = pb.Refuse(pb.ErrorOf(err).GetCode(), "%s: %s", address, status.Convert(err).Message())
		if proof != "" && pb.ErrorOf(err).GetCode() == pb.Code_CODE_INVALID {
			break // a later seed that is down must not hide the verdict
		}
	}
	return nil, failure
}

// disagreement explains a failed call to a node that this one does not share an authority with. It is nil for any other.
func (c *Cluster) disagreement(address string, err error) error {
	mismatch := c.Network.Mismatch(address)
	switch {
	case err == nil:
	case pb.ErrorOf(err).GetCode() == pb.Code_CODE_UNAUTHENTICATED:
		return fmt.Errorf("%s is secure, and refuses a node without its join token; give --join-token-file, with the join.token from that node's data directory", address)
	case errors.Is(mismatch, wire.ErrOpen):
		return fmt.Errorf("%s: %w; start this node likewise, or restart that one with --secure", address, mismatch)
	case errors.As(mismatch, new(x509.UnknownAuthorityError)):
		return fmt.Errorf("the join token is refused, as it is not that of the cluster at %s; give --join-token-file the join.token from that node's data directory", address)
	case mismatch != nil:
		return fmt.Errorf("%s: %w; check both machines' clocks", address, mismatch)
	}
	return nil
}

// Join implements the Cluster service.
func (c *Cluster) Join(ctx context.Context, request *peerpb.JoinRequest) (*peerpb.JoinResponse, error) {
	if request.Token == "" || request.Address == "" || request.Cluster != 0 && request.Cluster != c.Network.Cluster {
		return nil, pb.Refuse(pb.Code_CODE_INVALID, "the request is not from a node of this cluster, or a new one")
	}
	find := func(state *catalog.State) raft.NodeID {
		for _, node := range state.Nodes {
			if node.Token == request.Token {
				return node.ID
			}
		}
		return 0
	}
	before, err := c.Sync(ctx)
	switch {
	case err != nil || find(before) != 0:
	case before.Site == nil:
		err = pb.Refuse(pb.Code_CODE_INVALID, "the cluster has no archive")
	case request.Proof == "":
		return &peerpb.JoinResponse{Site: EncodeSite(before.Site)}, nil
	default:
		err = c.Archive.CheckProof(ctx, before.Site, request.Proof)
	}
	if err != nil {
		return nil, err
	}
	state, err := c.Update(ctx, func(draft *catalog.State) error {
		switch {
		case find(draft) == 0 && request.Cluster != 0:
			return pb.Refuse(pb.Code_CODE_INVALID, "the node was removed from this cluster")
		case find(draft) == 0:
			if draft.Site.Claim != before.Site.Claim {
				return pb.Refuse(pb.Code_CODE_UNAVAILABLE, "the archive has just moved")
			}
			c.supersede(draft, request.Address)
			placement.New(draft, c).AddNode(catalog.Node{Token: request.Token, Address: request.Address, Starts: 1, Zone: request.Zone, Version: request.Version})
		case request.LostReplica != 0:
			placement.New(draft, c).Rebuild(raft.Ref{Shard: raft.MetadataShard, Replica: raft.ReplicaID(request.LostReplica)})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	c.learnCatalog(state)
	return &peerpb.JoinResponse{Greeting: c.greeting(), Node: uint64(find(state)), MetadataReplica: uint64(state.MetadataReplica(find(state)))}, nil
}

// supersede starts to remove a node that is down, and whose address a new one has: it was wiped.
// Like any removal, that waits for good on a shard that needs it for its quorum.
func (c *Cluster) supersede(draft *catalog.State, address string) {
	for _, node := range draft.Nodes {
		if c.AddressOf(node) == address && !c.Alive(node.ID) && node.ID != draft.Site.Inside {
			draft.EditNode(node.ID, func(node *catalog.Node) { node.Fate = catalog.Removing })
		}
	}
}
