package history

import (
	"context"
	"errors"

	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
)

// Reload implements cluster.Reloader. Its errors are never taken for damage to the replica, which
// is opened again later, since the archive may be back or mended by then.
func (l *Library) Reload(ctx context.Context, shard *raft.Shard, load func(*bucket.Archived) error) error {
	if err := l.reload(ctx, shard, load); err != nil {
		return errors.New("the bucket's rows are lost, and cannot be loaded from the archive: " + err.Error())
	}
	return nil
}

func (l *Library) reload(ctx context.Context, shard *raft.Shard, load func(*bucket.Archived) error) error {
	state, err := l.cluster.Sync(ctx)
	if err != nil {
		return err
	}
	encoded, _ := shard.Settings()
	settings := catalog.ReadSettings(encoded)
	dataset, latest := state.Datasets[settings.Dataset], state.Heads[settings.Dataset].Latest()
	if dataset == nil {
		return errors.New("the table was dropped")
	}
	v, err := Parse(latest)
	if err != nil {
		return err
	}
	defer l.Pin(dataset.Main(), v)()
	contents, err := l.Of(&dataset.Definition, shard).Open(ctx, v)
	if err != nil {
		return err
	}
	reach := latest.Reach(settings.Position)
	return load(&bucket.Archived{Table: contents.Table, Tip: log.Tip{Index: reach.Index, End: reach.End}, Items: contents.Stored(ctx, settings.Position)})
}
