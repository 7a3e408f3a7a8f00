package site_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnstore/tarn/node/catalog"
)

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
