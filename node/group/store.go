package group

import (
	"context"
	"encoding/binary"
	"strings"

	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
)

// table is the definition of the group shard: records by key.
var table = bucket.NewSystemTable(catalog.GroupShard)

// Reserved starts the keys that are not groups', but package txn's. No dataset has that ID.
const Reserved = "\x00\x00\x00\x00\x00\x00\x00\x00"

func eachGroup(ctx context.Context, store bucket.System, visit func(key string, stored []byte) error) error {
	return store.Each(ctx, func(key string, stored []byte) error {
		if strings.HasPrefix(key, Reserved) || strings.HasPrefix(key, rosterPrefix) {
			return nil
		}
		return visit(key, stored)
	})
}

// full walks the groups only if the shard, with its other keys, is past their limits.
func full(ctx context.Context, store bucket.System) (bool, error) {
	groups, size, err := store.Size(ctx)
	if err == nil && (groups >= groupsMax || size >= storeBytesMax) {
		groups, size = 0, 0
		err = eachGroup(ctx, store, func(key string, stored []byte) error {
			groups, size = groups+1, size+int64(len(key)+len(stored))
			return nil
		})
	}
	return groups >= groupsMax || size >= storeBytesMax, err
}

// keyOf is a dataset's ID, big-endian, and then a group's name.
func keyOf(dataset catalog.DatasetID, name string) string {
	return string(binary.BigEndian.AppendUint64(nil, uint64(dataset))) + name
}

func splitKey(key string) (dataset catalog.DatasetID, name string) {
	return catalog.DatasetID(binary.BigEndian.Uint64([]byte(key[:8]))), key[8:]
}

// Load returns a record of the group shard, or nil, as of the call. Its error is for the client.
func (c *Coordinator) Load(ctx context.Context, leader *raft.Leader, key string) (store bucket.System, stored []byte, err error) {
	if store, err = bucket.LeadSystem(ctx, leader, table); err == nil {
		stored, err = store.Get(ctx, key)
	}
	if err != nil {
		return store, nil, c.cluster.Redirect(catalog.GroupShard)
	}
	return store, stored, nil
}

// Commit outwaits the caller, since the next holder of the lock must see the outcome. A
// leader whose writes stall steps down, which ends the wait.
func (c *Coordinator) Commit(ctx context.Context, store bucket.System, records map[string][]byte) error {
	if err := store.Put(context.WithoutCancel(ctx), records); err != nil {
		e := c.cluster.Redirect(catalog.GroupShard)
		e.NoEffect = false
		return e
	}
	return nil
}
