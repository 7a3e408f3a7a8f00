package site_test

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnstore/tarn/archive/store"
	"github.com/tarnstore/tarn/archive/store/storetest"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/site"
)

const table = "default.db/clicks/"

// filled gives a cluster one dataset with one version.
func filled(m *member) (catalog.DatasetID, files) {
	contents := files{
		table + "p=a%2Fb +/bucket-0/data-1": strings.Repeat("large", 300_000),
		table + "manifest/manifest-1":       "manifest",
		table + "schema/schema-0":           "schema",
		table + "snapshot/snapshot-1":       "one",
		table + "snapshot/LATEST":           "1",
	}
	id := m.create("clicks")
	s, _, err := m.Store(m.t.Context())
	check(m.t, err)
	put(m.t, s, contents)
	m.publish(id, 1)
	m.save()
	return id, contents
}

func (m *member) wantSettledOn(location string) {
	m.t.Helper()
	wantEqual(m.t, m.location(), location)
	check(m.t, m.checkOwner())
	if s := m.state().Site; s.Move.ID != "" || !s.FrozenUntil.IsZero() {
		m.t.Fatalf("a move still holds the site: %+v", s)
	}
}

func TestMove(t *testing.T) {
	t.Parallel()
	server := storetest.FakeS3(t)
	first := found(t, "")
	from := first.location()
	second := first.joiner(from).start()
	_, contents := filled(first)
	put(t, open(t, from, ""), files{"notes.txt": "not the archive's"})

	dir := filepath.Join(t.TempDir(), "new", "archive")
	check(t, second.Move(t.Context(), dir, ""))
	wantFiles(t, open(t, dir, ""), contents)
	first.wantSettledOn(dir)
	wantEqual(t, first.InsideNode(), "")
	wantIs(t, first.CheckOwner(t.Context(), 1), site.ErrMoved)
	wantError(t, recoverer(t, from).enter(), "was moved to "+dir)
	wantError(t, newMember(t, from).enter(), "was moved to "+dir)
	wantError(t, first.Move(t.Context(), from, ""), "earlier copy")
	check(t, first.Move(t.Context(), dir+"/", ""))
	wantEqual(t, first.state().Site.Epoch, 2)

	bucket := server.Location()
	check(t, first.Move(t.Context(), bucket, server.Endpoint))
	wantFiles(t, open(t, bucket, server.Endpoint), contents)
	second.restart().wantSettledOn(bucket)
	until(t, "the stale flag is pointed out", func() bool { return second.logged("not where this node's --archive") })
	wantEqual(t, first.joiner("").start().location(), bucket)

	heir := recoverer(t, bucket)
	heir.config.Endpoint = server.Endpoint
	wantNames(t, heir.start().state(), "clicks")
	wantIs(t, first.checkOwner(), site.ErrFenced)
}

func TestMoveRefusesATargetThatIsNotFree(t *testing.T) {
	t.Parallel()
	parent := t.TempDir()
	archive, link := filepath.Join(parent, "archive"), filepath.Join(t.TempDir(), "link")
	m := found(t, archive)
	filled(m)
	check(t, os.Symlink(archive, link))
	warehouse := storetest.Dir(t)
	put(t, warehouse, files{"sales.db/t/f": "theirs"})
	for target, want := range map[string]string{
		parent:                           "overlap",
		filepath.Join(link, "below"):     "overlap",
		copyOf(t, archive):               "earlier copy",
		found(t, t.TempDir()).location(): "another cluster",
		warehouse.URL(""):                "sales.db",
		filepath.Join(m.dir, "shards"):   "keeps its own files",
		"relative":                       "absolute",
		"s3://key:secret@bucket":         "credentials",
	} {
		wantError(t, m.Move(t.Context(), target, ""), want)
		m.wantSettledOn(archive)
	}
	wantFiles(t, warehouse, files{"sales.db/t/f": "theirs"})
}

func TestMoveNeedsEveryLiveNodeToSeeTheTarget(t *testing.T) {
	t.Parallel()
	archive, target := t.TempDir(), t.TempDir()
	first := found(t, archive)
	second := first.joiner("").start()
	until(t, "the nodes see each other", func() bool { return first.cluster.Host.Alive(second.cluster.Network.Self) })
	second.onEach(func(_, url string) error {
		if strings.HasPrefix(url, target) {
			return errors.New("not mounted here")
		}
		return nil
	})
	wantError(t, first.Move(t.Context(), target, ""), second.cluster.Address, "not mounted here")
	first.wantSettledOn(archive)

	second.stop()
	until(t, "the second counts as down", func() bool { return !first.cluster.Host.Alive(second.cluster.Network.Self) })
	check(t, first.Move(t.Context(), target, ""))
	second.onEach(nil)
	second.start().wantSettledOn(target)
}

func TestMoveCatchesUpWithArchiving(t *testing.T) {
	t.Parallel()
	from, to := storetest.Dir(t), storetest.Dir(t)
	m := newMember(t, from.URL(""))
	var id catalog.DatasetID
	var contents files
	passes := 0
	m.config.Verify = func(ctx context.Context, s store.Store, state *catalog.State) error {
		if passes++; !time.Now().Before(state.Site.FrozenUntil) {
			t.Error("the archive is not frozen")
		}
		if passes > 1 {
			return nil
		}
		// A commit slips in, and rewrites a file without changing its size or time.
		latest, err := from.Stat(ctx, table+"snapshot/LATEST")
		check(t, err)
		more := files{table + "snapshot/snapshot-2": "two", latest.Name: "2"}
		put(t, from, more)
		maps.Copy(contents, more)
		delete(contents, table+"snapshot/snapshot-1")
		m.publish(id, 2)
		return errors.Join(os.Chtimes(from.URL(latest.Name), time.Time{}, latest.Modified), from.Delete(ctx, table+"snapshot/snapshot-1"))
	}
	id, contents = filled(m.start())
	put(t, from, files{table + "manifest/expired": "vanishes once it is listed"})
	m.onEach(func(op, url string) error {
		if op == "Get" && url == from.URL(table+"manifest/expired") {
			return from.Delete(t.Context(), table+"manifest/expired")
		}
		return nil
	})
	check(t, m.Move(t.Context(), to.URL(""), ""))
	wantEqual(t, passes, 2)
	wantFiles(t, to, contents)
	m.wantSettledOn(to.URL(""))
}

func TestMoveChecksTheCopy(t *testing.T) {
	t.Parallel()
	archive, to := t.TempDir(), storetest.Dir(t)
	m := newMember(t, archive)
	verdict := errors.New("a manifest is missing")
	m.config.Verify = func(context.Context, store.Store, *catalog.State) error { return verdict }
	_, contents := filled(m.start())
	damaged := to.URL(table + "manifest/manifest-1")
	var damage storetest.Hook = func(op, url string) error {
		if op == "Commit" && url == damaged {
			return os.WriteFile(url, []byte("manifesT"), 0o600)
		}
		return nil
	}
	m.after.Store(&damage)
	wantError(t, m.Move(t.Context(), to.URL(""), ""), damaged, "reads back differently")
	m.after.Store(nil)
	wantError(t, m.Move(t.Context(), to.URL(""), ""), "not whole", verdict.Error())
	m.wantSettledOn(archive)
	wantError(t, recoverer(t, to.URL("")).enter(), "did not finish", archive)

	verdict = nil
	m.onEach(func(op, url string) error {
		if op == "Create" {
			return errors.New("it has been copied before")
		}
		return nil
	})
	check(t, m.Move(t.Context(), to.URL(""), ""))
	wantFiles(t, to, contents)
}

func TestMoveFailingAtEachStep(t *testing.T) {
	t.Parallel()
	m := newMember(t, t.TempDir())
	m.idle = true
	filled(m.start())
	contents := files{table + "manifest/manifest-1": "manifest", table + "snapshot/LATEST": "1"}
	check(t, os.RemoveAll(filepath.Join(m.location(), table)))
	put(t, open(t, m.location(), ""), contents)
	for step, reached := 1, true; reached; step++ {
		from, to := m.location(), storetest.Dir(t)
		var seen atomic.Int32
		var fail storetest.Hook = func(string, string) error {
			if seen.Add(1) == int32(step) {
				return storetest.ErrInjected
			}
			return nil
		}
		m.after.Store(&fail)
		err := m.Move(t.Context(), to.URL(""), "")
		m.after.Store(nil)
		reached = int(seen.Load()) >= step
		if err != nil {
			wantError(t, err, storetest.ErrInjected.Error())
			m.wantSettledOn(from)
			check(t, m.Move(t.Context(), to.URL(""), ""))
		}
		m.wantSettledOn(to.URL(""))
		wantFiles(t, to, contents)
	}
}

func TestTheLeaderFinishesAMoveThatHasSwitched(t *testing.T) {
	t.Parallel()
	from, to := t.TempDir(), t.TempDir()
	m := newMember(t, from)
	m.idle = true
	filled(m.start())
	m.onEach(func(op, url string) error {
		if strings.Contains(url, "/catalog-") {
			return storetest.ErrInjected
		}
		return nil
	})
	check(t, m.Move(t.Context(), to, ""))
	wantEqual(t, len(ownFiles(t, from, "owner-*")), 1) // it is still the one to recover from
	m.onEach(nil)
	m.idle = false
	m.restart()
	until(t, "the old store is marked", func() bool { return m.state().Site.Former == nil })
	wantNames(t, newest(t, to), "clicks")
	wantError(t, recoverer(t, from).enter(), "was moved to "+to)
}

func TestOneMoveAtATime(t *testing.T) {
	t.Parallel()
	archive := t.TempDir()
	first := newMember(t, archive)
	first.lease = 3 * time.Second
	frozen := make(chan struct{})
	first.config.Verify = func(ctx context.Context, _ store.Store, _ *catalog.State) error {
		close(frozen)
		<-ctx.Done()
		return ctx.Err()
	}
	second := first.start().joiner("")
	second.lease = first.lease
	second.start()
	ctx, cancel := context.WithCancel(t.Context())
	var moving sync.WaitGroup
	moving.Go(func() {
		if err := first.Move(ctx, t.TempDir(), ""); !errors.Is(err, context.Canceled) {
			t.Errorf("the first move: %v", err)
		}
	})
	<-frozen
	frozenUntil := first.state().Site.FrozenUntil
	for _, m := range []*member{first, second} {
		wantError(t, m.Move(t.Context(), t.TempDir(), ""), first.cluster.Address, "already moving")
	}
	if !first.state().Site.FrozenUntil.After(frozenUntil) {
		t.Error("the freeze was not renewed")
	}
	cancel()
	moving.Wait()
	first.wantSettledOn(archive)

	// A mover that has died renews nothing.
	first.update(func(draft *catalog.State) {
		held := *draft.Site
		held.Move = catalog.Lease{ID: "dead", Node: catalog.FirstNode, Until: time.Now().Add(time.Hour)}
		draft.Site = &held
	})
	target := t.TempDir()
	check(t, second.Move(t.Context(), target, ""))
	first.wantSettledOn(target)
}

func TestAFencedClusterMovesOutWithItsOwnVersions(t *testing.T) {
	t.Parallel()
	from, to := storetest.Dir(t), storetest.Dir(t)
	old := newMember(t, from.URL(""))
	old.idle = true // so that the move is the first to notice
	id, contents := filled(old.start())
	old.update(func(draft *catalog.State) {
		draft.Tags[catalog.TagKey(id, "Ours")] = &catalog.Tag{Dataset: id, Name: "Ours"}
	})
	contents[table+"tag/tag-Ours"] = "one"
	put(t, from, contents)
	heir := recoverer(t, from.URL("")).start()
	for _, name := range []string{"snapshot/snapshot-2", "snapshot/LATEST", "schema/schema-1", "tag/tag-theirs", "branch/branch-b/snapshot/snapshot-1"} {
		put(t, from, files{table + name: "theirs"})
	}
	put(t, from, files{"default.db/theirs/manifest/m": "theirs"})

	check(t, old.Move(t.Context(), to.URL(""), ""))
	delete(contents, table+"snapshot/LATEST")
	wantFiles(t, to, contents)
	old.wantSettledOn(to.URL(""))
	heir.wantSettledOn(from.URL(""))
}

func TestMoveFromAnArchiveThatIsLost(t *testing.T) {
	t.Parallel()
	archive, target := t.TempDir(), t.TempDir()
	m := newMember(t, archive)
	m.idle = true
	id, _ := filled(m.start())
	check(t, os.RemoveAll(archive))
	wantError(t, m.Move(t.Context(), target, ""), "cannot be read", archive)
	m.update(func(draft *catalog.State) { check(t, draft.DropDataset(draft.Datasets[id])) })
	check(t, m.Move(t.Context(), target, ""))
	m.wantSettledOn(target)
}
