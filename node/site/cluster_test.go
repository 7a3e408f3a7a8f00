package site_test

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/placement"
	"github.com/tarnstore/tarn/raft"
)

// These tests are of package cluster, which cannot run without a Keeper.

func TestASlowEditGetsIntoABusyCatalog(t *testing.T) {
	t.Parallel()
	first := found(t, t.TempDir())
	second := first.joiner("").start()
	var done atomic.Bool
	var busy sync.WaitGroup
	busy.Go(func() {
		for n := 0; !done.Load(); n++ {
			first.update(func(draft *catalog.State) { draft.Databases["busy"] = &catalog.Database{Name: fmt.Sprint(n)} })
		}
	})
	defer busy.Wait()
	defer done.Store(true)
	// Each try waits to be overtaken, so it can win only while the others are held back.
	second.update(func(draft *catalog.State) {
		if state, changed := second.cluster.WatchCatalog(); state.Version == draft.Version {
			select {
			case <-changed:
			case <-time.After(500 * time.Millisecond):
			}
		}
		draft.Databases["slow"] = &catalog.Database{Name: "slow"}
	})
}

func TestMovesGoOnWhileAReleaseWaitsForTheCatalog(t *testing.T) {
	t.Parallel()
	leader := found(t, t.TempDir())
	var shards []raft.ShardID
	leader.update(func(draft *catalog.State) {
		d := catalog.Definition{ID: catalog.DatasetID(draft.NewID()), Database: catalog.DefaultDatabase, Name: "s", Options: catalog.DefaultOptions()}
		d.Options.Partitions = 2
		placement.New(draft, placement.AllWell{}).PutDataset(catalog.Dataset{Definition: d})
		shards = draft.Datasets[d.ID].Shards
	})
	other := leader.joiner("").start()

	// An edit that does not return keeps all the leader's other updates waiting.
	var holder sync.WaitGroup
	defer holder.Wait()
	held, resume := make(chan struct{}), make(chan struct{})
	letGo := sync.OnceFunc(func() { close(resume) })
	defer letGo()
	holder.Go(func() {
		_, _ = leader.cluster.Update(t.Context(), func(*catalog.State) error {
			close(held)
			<-resume
			return nil
		})
	})
	<-held

	// The second move starts once the first needs only its release.
	for _, id := range shards {
		want := other.update(func(draft *catalog.State) {
			replicas := draft.Shards[id].Replicas
			i := slices.IndexFunc(replicas, func(m raft.Member) bool { return m.Node == other.cluster.Network.Self })
			placement.New(draft, placement.AllWell{}).Rebuild(raft.Ref{Shard: id, Replica: replicas[i].Replica})
		}).Shards[id].Replicas
		until(t, "the shard has its new replica", func() bool {
			l, err := leader.cluster.Host.Leader(id)
			return err == nil && l.Has(want)
		})
	}
	leaving := func() int {
		state := other.state()
		return len(state.Shards[shards[0]].Leaving) + len(state.Shards[shards[1]].Leaving)
	}
	wantEqual(t, leaving(), 2)
	letGo()
	until(t, "both moves are recorded", func() bool { return leaving() == 0 })
}
