package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"

	"google.golang.org/grpc"

	"github.com/tarnstore/tarn/log/outside"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
	"github.com/tarnstore/tarn/rpc/wire"
)

var errStopping = errors.New("the node is stopping")

// Network is one node's connections to the others. It implements raft.Transport.
type Network struct {
	// Cluster and Self are set before the first call that names a node.
	Cluster uint64
	Self    raft.NodeID
	Book    Book
	Clocks  Clocks
	// Local, if set, is where the node calls itself. What it advertises may work only from outside.
	Local string
	// TLS is nil on an open cluster.
	TLS *tls.Config

	mu       sync.Mutex
	channels map[route]*grpc.ClientConn
	links    map[route]*link
	workers  sync.WaitGroup
	closed   bool

	mismatches sync.Map // errors, by address
}

type route struct {
	address string
	bulk    bool
}

func (n *Network) dialer(address string, protocols ...string) wire.Dialer {
	var dial wire.Dialer = outside.DialPeer
	if address == n.Local {
		dial = wire.DialTCP
	}
	dial = wire.Secured(dial, n.TLS, protocols...)
	return func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := dial(ctx, address)
		if errors.Is(err, wire.ErrOpen) || errors.Is(err, wire.ErrUntrusted) {
			n.mismatches.Store(address, err)
		} else {
			n.mismatches.Delete(address)
		}
		return conn, err
	}
}

// Mismatch returns the wire.ErrOpen or wire.ErrUntrusted of the last try to reach an address, of
// which gRPC passes on only the text.
func (n *Network) Mismatch(address string) error {
	stored, _ := n.mismatches.Load(address)
	err, _ := stored.(error)
	return err
}

func (n *Network) channel(r route) (*grpc.ClientConn, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		return nil, errStopping
	}
	if channel := n.channels[r]; channel != nil {
		return channel, nil
	}
	channel, err := wire.Dial(r.address, n.dialer(r.address, "h2"))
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
	address, err := n.address(node)
	if err != nil {
		return nil, nil, err
	}
	channel, err := n.channel(route{address, bulk})
	return channel, n.addressee(node), err
}

func (n *Network) address(node raft.NodeID) (string, error) {
	if node == n.Self && n.Local != "" {
		return n.Local, nil
	} else if address := n.Book.Lookup(node); address != "" {
		return address, nil
	}
	return "", fmt.Errorf("the address of node %d is not known", node)
}

func (n *Network) addressee(node raft.NodeID) *peerpb.Addressee {
	return &peerpb.Addressee{Cluster: n.Cluster, Node: uint64(node)}
}

// link returns the one to a node, and opens another if that has broken.
func (n *Network) link(node raft.NodeID, bulk bool) (*link, error) {
	address, err := n.address(node)
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		return nil, errStopping
	}
	r := route{address, bulk}
	if l := n.links[r]; l != nil && !l.spent() {
		return l, nil
	} else if n.links == nil {
		n.links = map[route]*link{}
	}
	l := newLink()
	n.links[r] = l
	n.workers.Go(func() { l.run(address, n.dialer(address)) })
	return l, nil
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
	for _, l := range n.links {
		l.end(errStopping)
	}
	n.closed, n.channels, n.links = true, nil, nil
	n.workers.Wait()
	return errors.Join(errs...)
}
