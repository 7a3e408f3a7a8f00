package cluster

import (
	"context"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

// Archive is the part of membership that depends on the archive. Package site implements it.
type Archive interface {
	// Found claims the archive for a new cluster, and completes its first catalog.
	Found(ctx context.Context, cluster uint64, draft *catalog.State) error
	// Prove writes a proof in the archive of a cluster that this node is joining.
	Prove(ctx context.Context, site *catalog.Site) (proof string, withdraw func(), err error)
	// CheckProof looks for it. CODE_INVALID says that the other node has another store.
	CheckProof(ctx context.Context, site *catalog.Site, proof string) error
	// ProveTarget writes a proof in the store that the archive is moving to.
	ProveTarget(ctx context.Context, target *catalog.Site) (*peerpb.ProveArchiveResponse, error)
	// Observe sees each version of the catalog before anything else does. It must not block.
	Observe(*catalog.State)
}

// EncodeSite keeps what another node needs to find a site.
func EncodeSite(s *catalog.Site) *peerpb.Site {
	return &peerpb.Site{Location: s.Location, Endpoint: s.Endpoint, Epoch: s.Epoch, Claim: s.Claim}
}

func decodeSite(s *peerpb.Site) *catalog.Site {
	return &catalog.Site{Place: catalog.Place{Location: s.GetLocation(), Endpoint: s.GetEndpoint()}, Epoch: s.GetEpoch(), Claim: s.GetClaim()}
}

// ProveArchive implements the Cluster service.
func (c *Cluster) ProveArchive(ctx context.Context, request *peerpb.ProveArchiveRequest) (*peerpb.ProveArchiveResponse, error) {
	if err := c.Network.Admit(request.Addressee); err != nil {
		return nil, err
	}
	response, err := c.Archive.ProveTarget(ctx, decodeSite(request.Site))
	if err != nil {
		return nil, pb.Refuse(pb.Code_CODE_INVALID, "%v", err)
	}
	return response, nil
}
