package txn

import (
	"context"
	"time"

	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/group"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
)

// forgottenKey has the highest epoch of a forgotten name.
const forgottenKey = group.Reserved

func keyOf(owner [16]byte) string { return group.Reserved + string(owner[:]) }

// name is a record while its lock is held. Its errors are for the client.
type name struct {
	record
	settler *Settler
	leader  *raft.Leader
	store   bucket.System
}

// coordinator returns the leadership of the group shard.
func (s *Settler) coordinator(ref *pb.ShardRef) (*raft.Leader, error) {
	if raft.ShardID(ref.GetShard()) != catalog.GroupShard {
		return nil, pb.Refuse(pb.Code_CODE_INVALID, "the request must go to the group shard")
	}
	return s.Cluster.Leader(ref)
}

// hold runs work on an owner's record. Each has a lock of its own, since finishing can take long.
func (s *Settler) hold(ctx context.Context, leader *raft.Leader, owner [16]byte, work func(*name) error) error {
	for {
		s.mu.Lock()
		released, held := s.locks[owner]
		if !held {
			break
		}
		s.mu.Unlock()
		select {
		case <-released:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if s.locks == nil {
		s.locks = map[[16]byte]chan struct{}{}
	}
	s.locks[owner] = make(chan struct{})
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		close(s.locks[owner])
		delete(s.locks, owner)
	}()
	n, err := s.load(ctx, leader, owner)
	if err != nil {
		return err
	}
	return work(n)
}

// load gives a record that may only be read, unless its lock is held.
func (s *Settler) load(ctx context.Context, leader *raft.Leader, owner [16]byte) (*name, error) {
	store, stored, err := s.Groups.Load(ctx, leader, keyOf(owner))
	if err != nil {
		return nil, err
	}
	r, err := decodeRecord(owner, stored)
	if err != nil {
		return nil, pb.Refuse(pb.Code_CODE_INTERNAL, "%v", err)
	}
	return &name{r, s, leader, store}, nil
}

func (n *name) now() time.Time { return n.settler.Cluster.Host.Now() }

func (n *name) put() map[string][]byte {
	n.usedAt = n.now().UnixMicro()
	return map[string][]byte{keyOf(n.ended.Owner): n.encode()}
}

func (n *name) save(ctx context.Context) error { return n.settler.Groups.Commit(ctx, n.store, n.put()) }

// eachRecord visits all names as of one instant.
func eachRecord(ctx context.Context, store bucket.System, visit func(*record)) error {
	return store.Each(ctx, func(key string, stored []byte) error {
		if len(key) != len(keyOf([16]byte{})) || key[:len(group.Reserved)] != group.Reserved {
			return nil
		}
		r, err := decodeRecord([16]byte([]byte(key[len(group.Reserved):])), stored)
		if err == nil {
			visit(&r)
		}
		return err
	})
}
