package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"os"

	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/placement"
	"github.com/tarnstore/tarn/raft"
)

func (c *Cluster) describe(self identity) catalog.Node {
	return catalog.Node{ID: self.Node, Token: self.Token, Address: c.Address, Starts: self.Starts, Zone: c.Zone, Version: c.Version, Kafka: c.Kafka}
}

// found stores the catalog's first change before the node takes an identity. So after a crash
// it either starts over, or finishes without the archive.
func (c *Cluster) found(ctx context.Context) (raft.ReplicaID, error) {
	// The ID follows from the token, so that a second try knows its own claim on the archive.
	sum := sha256.Sum256([]byte(c.identity.Token))
	self := c.identity
	self.Cluster, self.Node, self.Starts = binary.LittleEndian.Uint64(sum[:])|1, catalog.FirstNode, 1
	empty := new(catalog.State)
	draft := empty.Draft()
	placement.Found(draft, c.describe(self))
	if err := c.Archive.Found(ctx, self.Cluster, draft); err != nil {
		return 0, err
	}
	if err := disk.Replace(c.FS, c.path(foundingFile), catalog.EncodeChange(0, empty, draft)); err != nil {
		return 0, err
	}
	c.identity.Cluster, c.identity.Node = self.Cluster, self.Node
	return catalog.FirstReplica, nil
}

// unfinishedFounding returns the first change, if this node may still have to commit it.
func (c *Cluster) unfinishedFounding() ([]byte, error) {
	change, err := disk.ReadFile(c.FS, c.path(foundingFile))
	switch {
	case errors.Is(err, os.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case c.identity.Node != catalog.FirstNode:
		return nil, c.FS.Remove(c.path(foundingFile)) // it began to found a cluster, and then joined one
	}
	_, _, err = catalog.CheckChange(change)
	return change, err
}

func (c *Cluster) commitFounding() error {
	if c.founding == nil {
		return nil
	}
	// If the catalog turns out to exist, this change is of another version, and skipped.
	if _, err := c.settle(c.ctx, c.founding); err != nil {
		return err
	}
	c.founding = nil
	c.warn("cannot delete a file that is no longer needed", c.FS.Remove(c.path(foundingFile)))
	return nil
}
