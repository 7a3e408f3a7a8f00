package site

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/status"

	"github.com/tarnstore/tarn/archive/store"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/cluster"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

const (
	proofPatience = time.Minute
	// tidyPatience bounds what is done for tidiness, even after its caller has left.
	tidyPatience = 5 * time.Second

	joinRemedy = "every node must see the same archive: give --archive the place where this node sees it, " +
		"or first move it to a shared directory or S3 with ALTER CLUSTER SET ('archive' = '…')"
)

func writeProof(ctx context.Context, s store.Store) (string, error) {
	proof := rand.Text()
	return proof, s.PutIfAbsent(ctx, proofPrefix+proof, nil)
}

// withdrawProof leaves the proof to clearOld if it fails.
func withdrawProof(ctx context.Context, s store.Store, proof string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyPatience)
	defer cancel()
	_ = s.Delete(ctx, proofPrefix+proof)
}

// Prove implements cluster.Archive. Unlike a member, a new node has to be right about its --archive.
func (k *Keeper) Prove(ctx context.Context, site *catalog.Site) (proof string, withdraw func(), err error) {
	f, err := k.flagged(site)
	if k.config.Location == "" {
		f, err = k.search(ctx, site)
	} else if err == nil {
		err = holds(ctx, f.store, site)
	}
	if err == nil {
		proof, err = writeProof(ctx, f.store)
	}
	if err != nil {
		return "", nil, fmt.Errorf("its archive is %s, but for this node %w; %s", site.Location, err, joinRemedy)
	}
	return proof, func() { withdrawProof(ctx, f.store, proof) }, nil
}

// CheckProof implements cluster.Archive.
func (k *Keeper) CheckProof(ctx context.Context, site *catalog.Site, proof string) error {
	f, err := k.find(ctx, site)
	if err == nil {
		_, err = f.store.Stat(ctx, proofPrefix+proof)
	}
	switch {
	case errors.Is(err, store.ErrNotFound):
		return pb.Refuse(pb.Code_CODE_INVALID, "what the new node wrote did not appear in the archive %s, so it sees a copy; %s", site.Location, joinRemedy)
	case err != nil:
		return pb.Refuse(pb.Code_CODE_UNAVAILABLE, "cannot read the archive: %v", err)
	}
	return nil
}

// ProveTarget implements cluster.Archive. It looks for the store as it will after the move.
func (k *Keeper) ProveTarget(ctx context.Context, target *catalog.Site) (*peerpb.ProveArchiveResponse, error) {
	f, err := k.search(ctx, target)
	if err != nil {
		return nil, err
	}
	if err := k.checkApart(f.place); err != nil {
		return nil, err
	}
	proof, err := writeProof(ctx, f.store)
	return &peerpb.ProveArchiveResponse{Proof: proof, Inside: k.inDataDir(f.place)}, err
}

// collectProofs has every live node prove that it sees the target. It returns the one whose data
// directory holds it, or 0.
func (m *move) collectProofs(ctx context.Context, state *catalog.State) (raft.NodeID, error) {
	ctx, cancel := context.WithTimeout(ctx, proofPatience)
	defer cancel()
	nodes := catalog.InOrder(state.Nodes)
	inside := make([]bool, len(nodes))
	var proofs errgroup.Group
	for i, node := range nodes {
		if !m.cluster.Host.Alive(node.ID) {
			continue
		}
		proofs.Go(func() (err error) {
			if inside[i], err = m.collectProof(ctx, node.ID); err != nil {
				return fmt.Errorf("every node must see %s, and %s does not: %s", m.site.Location, node.Address, status.Convert(err).Message())
			}
			return nil
		})
	}
	err := proofs.Wait()
	for i, node := range nodes {
		if inside[i] {
			return node.ID, err
		}
	}
	return 0, err
}

func (m *move) collectProof(ctx context.Context, node raft.NodeID) (inside bool, err error) {
	response, err := m.askForProof(ctx, node)
	if err != nil {
		return false, err
	}
	defer withdrawProof(ctx, m.target.store, response.Proof)
	if _, err = m.target.store.Stat(ctx, proofPrefix+response.Proof); errors.Is(err, store.ErrNotFound) {
		err = errors.New("what it wrote did not appear there")
	}
	return response.Inside, err
}

func (m *move) askForProof(ctx context.Context, node raft.NodeID) (*peerpb.ProveArchiveResponse, error) {
	if node == m.cluster.Network.Self {
		return m.ProveTarget(ctx, m.site)
	}
	channel, addressee, err := m.cluster.Network.To(node)
	if err != nil {
		return nil, err
	}
	// Archiving may be frozen meanwhile, so a node that falls silent is not waited for.
	ctx, cancel := m.cluster.Host.WhileAlive(ctx, node)
	defer cancel()
	response, err := peerpb.NewClusterClient(channel).ProveArchive(ctx, &peerpb.ProveArchiveRequest{Addressee: addressee, Site: cluster.EncodeSite(m.site)})
	if err != nil && !m.cluster.Alive(node) {
		return nil, errors.New("it has stopped answering")
	}
	return response, err
}
