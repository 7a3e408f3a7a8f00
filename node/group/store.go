package group

import (
	"context"
	"encoding/binary"

	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
)

// table is the definition of the group shard: records by key.
var table = bucket.NewSystemTable(catalog.GroupShard)

// keyOf is a dataset's ID, big-endian, and then a group's name.
func keyOf(dataset catalog.DatasetID, name string) string {
	return string(binary.BigEndian.AppendUint64(nil, uint64(dataset))) + name
}

func splitKey(key string) (dataset catalog.DatasetID, name string) {
	return catalog.DatasetID(binary.BigEndian.Uint64([]byte(key[:8]))), key[8:]
}

// load returns a group's record, or nil, as of the call. Its error is for the client.
func (c *Coordinator) load(ctx context.Context, leader *raft.Leader, key string) (store bucket.System, stored []byte, err error) {
	if store, err = bucket.LeadSystem(ctx, leader, table); err == nil {
		stored, err = store.Get(ctx, key)
	}
	if err != nil {
		return store, nil, c.cluster.Redirect(catalog.GroupShard)
	}
	return store, stored, nil
}

// commit outwaits the caller, since the next holder of the lock must see the outcome. A
// leader whose writes stall steps down, which ends the wait.
func (c *Coordinator) commit(ctx context.Context, store bucket.System, records map[string][]byte) error {
	if err := store.Put(context.WithoutCancel(ctx), records); err != nil {
		e := c.cluster.Redirect(catalog.GroupShard)
		e.NoEffect = false
		return e
	}
	return nil
}
