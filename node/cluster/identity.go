package cluster

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/peer"
)

const (
	lockFile     = "LOCK"
	identityFile = "identity"
	foundingFile = "founding"
	shardsDir    = "shards"
	tablesDir    = "tables"
	setAsideDir  = "set-aside"
	damagedDir   = "damaged"
	// CacheDir, in the data directory, is for copies of archived files.
	CacheDir = "cache"
)

// OwnDirs are the parts of a data directory that a node fills and empties.
var OwnDirs = []string{shardsDir, tablesDir, setAsideDir, damagedDir, CacheDir}

// Its version stands for the layout of the whole directory.
var identityFormat = disk.Format{Name: "the data directory", Magic: "TNOD", Version: 1}

// identity ties a node to its data: a wiped directory is a new node.
type identity struct {
	Token   string      `json:"token"`
	Cluster uint64      `json:"cluster"`
	Node    raft.NodeID `json:"node"` // 0 until it has joined
	Starts  uint64      `json:"starts"`
	Removed bool        `json:"removed,omitempty"`
	Secure  bool        `json:"secure,omitempty"`

	MetadataReplica raft.ReplicaID `json:"metadata_replica"`
	// Floor is that of the metadata group, as last seen.
	Floor raft.ReplicaID `json:"floor,omitempty"`
	// CreatedThrough divides this node's other replicas. Those above it have never run,
	// and can be made afresh. Any other that is missing is lost, with its votes.
	CreatedThrough raft.ReplicaID `json:"created_through"`

	Addresses []peer.Address `json:"addresses"`
}

// Standing is what a data directory says of its node before Enter.
type Standing struct {
	Member bool // it has been in a cluster
	First  bool // it is about to found one, or is the oldest node that it knows
	Secure bool
}

// Standing is to be called before Enter.
func (c *Cluster) Standing() Standing {
	self := c.identity
	if self.Node == 0 {
		return Standing{First: len(c.Seeds) == 0}
	}
	return Standing{true, !slices.ContainsFunc(self.Addresses, func(a peer.Address) bool { return a.Node < self.Node }), self.Secure}
}

func (c *Cluster) path(name string) string { return c.FS.PathJoin(c.Dir, name) }

func (c *Cluster) openDirectory() error {
	if err := disk.MakeDir(c.FS, c.Dir); err != nil {
		return fmt.Errorf("cannot make the data directory %s: %w", c.Dir, err)
	}
	lock, err := c.FS.Lock(c.path(lockFile))
	var pathErr *os.PathError
	if errors.As(err, &pathErr) || errors.Is(err, syscall.ENOLCK) {
		return fmt.Errorf("cannot lock the data directory: %w", err)
	} else if err != nil {
		return fmt.Errorf("the data directory %s is locked by another tarn process; stop that, or give another --data", c.Dir)
	}
	c.lock = lock
	body, err := identityFormat.Load(c.FS, c.path(identityFile))
	if err == nil {
		return json.Unmarshal(body, &c.identity)
	} else if !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if replicas, _ := c.FS.List(c.path(shardsDir)); len(replicas) > 0 {
		return fmt.Errorf("the data directory %s has shards but no identity file; restore it, or join with an empty directory", c.Dir)
	}
	return c.remember(func(id *identity) { id.Token = strings.ToLower(rand.Text()) })
}

func (c *Cluster) self() identity {
	c.identityMu.Lock()
	defer c.identityMu.Unlock()
	return c.identity
}

// remember stores an edit of the identity, along with the address book.
func (c *Cluster) remember(edit func(*identity)) error {
	c.identityMu.Lock()
	defer c.identityMu.Unlock()
	// A call that outlives Close must not write to a directory that is no longer locked.
	if err := c.ctx.Err(); err != nil {
		return err
	}
	next := c.identity
	edit(&next)
	next.Addresses = c.Network.Book.All()
	body, err := json.Marshal(next)
	if err == nil {
		err = identityFormat.Store(c.FS, c.path(identityFile), body)
	}
	if err == nil {
		c.identity = next
	}
	return err
}
