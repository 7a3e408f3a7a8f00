package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/peer"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
	"github.com/tarnstore/tarn/rpc/wire"
)

const greetEvery = time.Second

func (c *Cluster) greeting() *peerpb.Greeting {
	g := &peerpb.Greeting{Cluster: c.Network.Cluster, Node: uint64(c.Network.Self)}
	for _, a := range c.Network.Book.All() {
		g.Addresses = append(g.Addresses, &peerpb.Address{Node: uint64(a.Node), Address: a.Address, Starts: a.Starts})
	}
	return g
}

func decodeAddresses(g *peerpb.Greeting) []peer.Address {
	var addresses []peer.Address
	for _, a := range g.GetAddresses() {
		addresses = append(addresses, peer.Address{Node: raft.NodeID(a.Node), Address: a.Address, Starts: a.Starts})
	}
	return addresses
}

// Greet implements the Cluster service. A stranger is told only the cluster's ID.
func (c *Cluster) Greet(_ context.Context, g *peerpb.Greeting) (*peerpb.Greeting, error) {
	if g.Cluster != c.Network.Cluster {
		return &peerpb.Greeting{Cluster: c.Network.Cluster}, nil
	}
	c.learn(decodeAddresses(g))
	answer, state := c.greeting(), c.Catalog()
	if metadata := state.Shards[raft.MetadataShard]; metadata != nil {
		answer.Version, answer.Floor = state.Version, uint64(metadata.Floor)
		answer.Removed, answer.MetadataReplica = state.NodeRemoved(raft.NodeID(g.Node)), uint64(state.MetadataReplica(raft.NodeID(g.Node)))
	}
	return answer, nil
}

// greetAll returns the answers and errors in the order of the addresses. Its own has neither.
func (c *Cluster) greetAll(ctx context.Context, addresses []string) ([]*peerpb.Greeting, []error) {
	ctx, cancel := context.WithTimeout(ctx, greetEvery)
	defer cancel()
	answers, errs, own := make([]*peerpb.Greeting, len(addresses)), make([]error, len(addresses)), c.greeting()
	var calls sync.WaitGroup
	for i, address := range addresses {
		if channel, err := c.Network.At(address); err == nil && address != c.Address {
			calls.Go(func() { answers[i], errs[i] = peerpb.NewClusterClient(channel).Greet(ctx, own) })
		}
	}
	calls.Wait()
	return answers, errs
}

// Spread returns once the nodes that are up have a version of the catalog, or else with those that lack it.
func (c *Cluster) Spread(ctx context.Context, version uint64) (behind []string) {
	ctx, cancel := context.WithTimeout(ctx, syncPatience)
	defer cancel()
	for {
		var others []string
		for _, a := range c.Network.Book.All() {
			if a.Node != c.Network.Self && c.Alive(a.Node) {
				others = append(others, a.Address)
			}
		}
		answers, _ := c.greetAll(ctx, others)
		behind = behind[:0]
		for i, answer := range answers {
			if answer.GetVersion() < version {
				behind = append(behind, others[i])
			}
		}
		if len(behind) == 0 || !pause(ctx, syncRetry, nil) {
			return behind
		}
	}
}

func (c *Cluster) errRemoved() error {
	return fmt.Errorf("node %d, whose data is in %s, was removed from its cluster; to join again, give an empty --data", c.identity.Node, c.Dir)
}

// askAfterSelf keeps a node from voting, or leading, in a cluster that has gone on without it. It
// reports whether that has forced its catalog, and so may have replaced any of this node's replicas.
func (c *Cluster) askAfterSelf(ctx context.Context) (superseded bool, err error) {
	self := c.identity
	if self.Removed {
		return false, c.errRemoved()
	}
	c.Network.Cluster, c.Network.Self = self.Cluster, self.Node
	addresses := slices.Clone(c.Seeds)
	for _, a := range self.Addresses {
		if a.Node != self.Node {
			addresses = append(addresses, a.Address)
		}
	}
	answers, errs := c.greetAll(ctx, addresses)
	if !slices.ContainsFunc(answers, func(answer *peerpb.Greeting) bool { return answer.GetCluster() == self.Cluster }) {
		for i, err := range errs {
			// Nodes that are still open are about to be converted too.
			if err = c.disagreement(addresses[i], err); err != nil && (c.Unproven || c.Network.TLS == nil) && !errors.Is(err, wire.ErrOpen) {
				return false, err
			}
		}
	}
	latest := new(peerpb.Greeting)
	for _, answer := range answers {
		if answer.GetCluster() == self.Cluster && answer.Version > latest.Version {
			latest = answer
		}
		if slices.ContainsFunc(decodeAddresses(answer), func(a peer.Address) bool { return a.Node == self.Node && a.Starts > self.Starts }) {
			return false, fmt.Errorf("%s is an old copy of the data of node %d, and has forgotten its later votes and writes; join with an empty --data", c.Dir, self.Node)
		}
	}
	// A node that has missed this one's forced catalog may tell of a removal that was lost with the old.
	if latest.Removed && latest.Floor >= uint64(self.Floor) {
		return false, c.errRemoved()
	}
	return latest.Floor > uint64(self.MetadataReplica) && latest.MetadataReplica != uint64(self.MetadataReplica), c.checkSeeds(answers[:len(c.Seeds)])
}

// checkSeeds fails only on evidence. A seed that is down must not keep a node from starting,
// and neither must a member that was wiped, and has started a cluster of its own.
func (c *Cluster) checkSeeds(answers []*peerpb.Greeting) (err error) {
	for i, answer := range answers {
		wasMember := slices.ContainsFunc(c.identity.Addresses, func(a peer.Address) bool { return a.Address == c.Seeds[i] && a.Node != c.identity.Node })
		switch {
		case answer == nil:
		case answer.Cluster == c.identity.Cluster:
			return nil
		case wasMember:
			c.Logger.Warn("a member's address now belongs to another cluster", "address", c.Seeds[i])
		default:
			err = fmt.Errorf("%s is in another cluster (%016x) than the data in %s (%016x); leave out --join to resume this one, or give another --data to join that",
				c.Seeds[i], answer.Cluster, c.Dir, c.identity.Cluster)
		}
	}
	return err
}

func (c *Cluster) learn(addresses []peer.Address) {
	if c.Network.Book.Learn(addresses...) {
		c.warn("cannot store the other nodes' addresses", c.remember(func(*identity) {}))
	}
	for _, a := range addresses {
		c.Host.Watch(a.Node)
	}
}

func (c *Cluster) learnCatalog(state *catalog.State) {
	var addresses []peer.Address
	for _, node := range state.Nodes {
		addresses = append(addresses, peer.Address{Node: node.ID, Address: node.Address, Starts: node.Starts})
	}
	if c.Network.Book.Forget(state.NodeRemoved) {
		c.warn("cannot store the other nodes' addresses", c.remember(func(*identity) {}))
	}
	c.learn(addresses)
}

// heed takes in what another node's catalog says of this one, if that is the later.
func (c *Cluster) heed(answer *peerpb.Greeting) (removed bool) {
	if answer.Version <= c.Catalog().Version {
		return false
	}
	c.offered.Store(max(c.offered.Load(), answer.MetadataReplica))
	return answer.Removed
}

// keepInTouch swaps address books. That is how nodes find each other after moving, even if all of
// them did, and how one that no longer gets the catalog learns why.
func (c *Cluster) keepInTouch() {
	var greeted time.Time
	for {
		state, changed := c.WatchCatalog()
		c.learnCatalog(state)
		removed := state.NodeRemoved(c.Network.Self)
		if time.Since(greeted) >= greetEvery {
			greeted = time.Now()
			answers, _ := c.greetAll(c.ctx, slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.Seeds, c.Addresses())))))
			for _, answer := range answers {
				if answer.GetCluster() == c.Network.Cluster {
					c.learn(decodeAddresses(answer))
					removed = c.heed(answer) || removed
				}
			}
		}
		if floor := cmp.Or(state.Shards[raft.MetadataShard], new(catalog.Shard)).Floor; removed || floor > c.self().Floor {
			c.warn("cannot store the node's identity", c.remember(func(self *identity) { self.Removed, self.Floor = removed, floor }))
		}
		if removed {
			close(c.removed)
			return
		}
		if !pause(c.ctx, greetEvery, changed) {
			return
		}
	}
}
