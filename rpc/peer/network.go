// Package peer carries traffic between nodes, over gRPC. It is not public API.
//
// A node keeps two connections to each other node, whatever the number of shards.
// Entries and images take one, so that they cannot hold up pulses and votes on the other.
package peer

import (
	"errors"
	"fmt"
	"sync"

	"google.golang.org/grpc"

	"github.com/tarnstore/tarn/log/outside"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
	"github.com/tarnstore/tarn/rpc/wire"
)

// Network is one node's connections to the others. It implements raft.Transport.
type Network struct {
	// Cluster and Self are set before the first call that names a node.
	Cluster uint64
	Self    raft.NodeID
	Book    Book
	// Local, if set, is where the node calls itself. What it advertises may work only from outside.
	Local string

	mu       sync.Mutex
	channels map[route]*grpc.ClientConn
	closed   bool
}

type route struct {
	address string
	bulk    bool
}

func (n *Network) channel(r route) (*grpc.ClientConn, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		return nil, errors.New("the node is stopping")
	}
	if channel := n.channels[r]; channel != nil {
		return channel, nil
	}
	dial := outside.DialPeer
	if r.address == n.Local {
		dial = wire.DialTCP
	}
	channel, err := wire.Dial(r.address, dial)
	if err != nil {
		return nil, err
	}
	if n.channels == nil {
		n.channels = map[route]*grpc.ClientConn{}
	}
	n.channels[r] = channel
	return channel, nil
}

// At returns the channel to whatever listens at an address.
func (n *Network) At(address string) (*grpc.ClientConn, error) {
	return n.channel(route{address: address})
}

// To returns the channel to a node, and how requests must name it.
func (n *Network) To(node raft.NodeID) (*grpc.ClientConn, *peerpb.Addressee, error) {
	return n.to(node, false)
}

func (n *Network) to(node raft.NodeID, bulk bool) (*grpc.ClientConn, *peerpb.Addressee, error) {
	address := n.Book.Lookup(node)
	if node == n.Self && n.Local != "" {
		address = n.Local
	} else if address == "" {
		return nil, nil, fmt.Errorf("the address of node %d is not known", node)
	}
	channel, err := n.channel(route{address, bulk})
	return channel, &peerpb.Addressee{Cluster: n.Cluster, Node: uint64(node)}, err
}

// Admit refuses a request that was meant for whoever had this address before.
func (n *Network) Admit(a *peerpb.Addressee) error {
	if a.GetCluster() != n.Cluster {
		return pb.Refuse(pb.Code_CODE_UNAVAILABLE, "the node at this address belongs to another cluster")
	}
	if raft.NodeID(a.GetNode()) != n.Self {
		return pb.Refuse(pb.Code_CODE_UNAVAILABLE, "this address is now that of node %d, not %d", n.Self, a.GetNode())
	}
	return nil
}

// Close ends every call.
func (n *Network) Close() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	var errs []error
	for _, channel := range n.channels {
		errs = append(errs, channel.Close())
	}
	n.closed, n.channels = true, nil
	return errors.Join(errs...)
}
