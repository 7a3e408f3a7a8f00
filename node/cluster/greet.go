package cluster

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/peer"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

const greetEvery = time.Second

func (c *Cluster) greeting() *peerpb.Greeting {
	g := &peerpb.Greeting{Cluster: c.Network.Cluster}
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
	return c.greeting(), nil
}

// greetAll returns the answers in the order of the addresses, nil for each that gave none.
func (c *Cluster) greetAll(ctx context.Context, addresses []string) []*peerpb.Greeting {
	ctx, cancel := context.WithTimeout(ctx, greetEvery)
	defer cancel()
	answers, own := make([]*peerpb.Greeting, len(addresses)), c.greeting()
	var calls sync.WaitGroup
	for i, address := range addresses {
		if channel, err := c.Network.At(address); err == nil && address != c.Address {
			// A node that is down is greeted again later.
			calls.Go(func() { answers[i], _ = peerpb.NewClusterClient(channel).Greet(ctx, own) })
		}
	}
	calls.Wait()
	return answers
}

// checkSeeds fails only on evidence. A seed that is down must not keep a node from starting,
// and neither must a member that was wiped, and has started a cluster of its own.
func (c *Cluster) checkSeeds(ctx context.Context) (err error) {
	for i, answer := range c.greetAll(ctx, c.Seeds) {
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
	c.learn(addresses)
}

// keepInTouch swaps address books at the start, and for as long as any node is missing.
// That is how nodes find each other after moving, even if all of them did.
func (c *Cluster) keepInTouch() {
	var greeted time.Time
	for {
		state, changed := c.watchCatalog()
		c.learnCatalog(state)
		addresses, missing := slices.Clone(c.Seeds), greeted.IsZero()
		for _, a := range c.Network.Book.All() {
			addresses, missing = append(addresses, a.Address), !c.Host.Alive(a.Node) || missing
		}
		if missing && time.Since(greeted) >= greetEvery {
			greeted = time.Now()
			slices.Sort(addresses)
			for _, answer := range c.greetAll(c.ctx, slices.Compact(addresses)) {
				if answer.GetCluster() == c.Network.Cluster {
					c.learn(decodeAddresses(answer))
				}
			}
		}
		if !pause(c.ctx, greetEvery, changed) {
			return
		}
	}
}
