package history

import (
	"context"

	"github.com/tarnstore/tarn/archive"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
)

// Start is the offset of a shard's earliest row, hot or cold.
func Start(state *catalog.State, d *catalog.Definition, position int) log.Offset {
	return max(Truncated(d, position), state.Heads[d.ID].Latest().Reach(position).Start)
}

// Truncated is where a partition ended at the last TRUNCATE.
func Truncated(d *catalog.Definition, position int) log.Offset {
	if position >= len(d.Truncated) {
		return 0
	}
	return d.Truncated[position]
}

// recent implements archive.History for a shard's readers.
type recent struct {
	*Library
	id, main catalog.DatasetID
	shard    *raft.Shard
}

// Of returns the history that a shard of a dataset continues.
func (l *Library) Of(d *catalog.Definition, shard *raft.Shard) archive.History {
	return recent{l, d.ID, d.Main(), shard}
}

func (r recent) Latest() *archive.Version { return r.Library.Latest(r.cluster.Catalog(), r.id) }

func (r recent) Pin(v *archive.Version) func() { return r.Library.Pin(r.main, v) }

func (r recent) Refresh(ctx context.Context) error {
	state, err := r.cluster.Sync(ctx)
	if err != nil {
		return err
	} else if state.Datasets[r.id] == nil {
		return r.cluster.Redirect(r.shard.ID())
	}
	_, err = Parse(state.Heads[r.id].Latest())
	return err
}

// Open goes by the shard's own definition, since its readers know no later schema.
func (r recent) Open(ctx context.Context, v *archive.Version) (*archive.Contents, error) {
	settings, _ := r.shard.Settings()
	d, err := catalog.ReadSettings(settings).Definition()
	if err != nil {
		return nil, err
	} else if v.LastSchema() > d.SchemaID {
		return nil, pb.Refuse(pb.Code_CODE_UNAVAILABLE, "the shard has yet to take up the latest schema of %s", d.FullName())
	}
	dataset, err := r.Dataset(ctx, d)
	if err != nil {
		return nil, err
	}
	return dataset.Open(ctx, v)
}
