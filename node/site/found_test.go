package site_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tarnstore/tarn/archive/store"
	"github.com/tarnstore/tarn/archive/store/storetest"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/site"
	"github.com/tarnstore/tarn/raft"
)

func TestTheDefaultArchiveFollowsItsDataDirectory(t *testing.T) {
	t.Parallel()
	m := newMember(t, "")
	m.config.Endpoint = "http://127.0.0.1:1" // for a later move, and no matter until then
	wantEqual(t, m.start().location(), filepath.Join(m.dir, "archive"))
	wantEqual(t, m.InsideNode(), m.cluster.Address)
	m.stop()

	m.dir = copyOf(t, m.dir) // the original stays, and holds the claim too
	wantEqual(t, m.start().location(), filepath.Join(m.dir, "archive"))
	until(t, "the catalog has the new location", func() bool { return m.state().Site.Location == m.location() })
	wantEqual(t, m.InsideNode(), m.cluster.Address)
	m.stop()

	m.config.Location = filepath.Join(t.TempDir(), "share")
	check(t, os.Rename(filepath.Join(m.dir, "archive"), m.config.Location))
	wantEqual(t, m.start().location(), m.config.Location)
	until(t, "the archive counts as outside", func() bool { return m.InsideNode() == "" })
	check(t, m.checkOwner())
}

func TestAUsedLocationIsRefused(t *testing.T) {
	t.Parallel()
	archive := t.TempDir()
	owner := found(t, archive)
	wantEqual(t, owner.InsideNode(), "")
	refused := newMember(t, archive)
	wantError(t, refused.enter(), archive, "another cluster", "--recover")
	check(t, owner.checkOwner())
	refused.join = owner
	wantEqual(t, len(refused.start().state().Nodes), 2)

	warehouse := storetest.Dir(t)
	put(t, warehouse, files{"notes.txt": "", "sales.db/t/schema/schema-0": ""})
	wantError(t, newMember(t, warehouse.URL("")).enter(), "sales.db")
	wantError(t, recoverer(t, warehouse.URL("")).enter(), "holds no Tarn archive")
	wantEqual(t, len(ownFiles(t, warehouse.URL(""), "*")), 0)

	for _, dir := range []string{".", "shards/a", "cache"} {
		m := newMember(t, "")
		m.config.Location = filepath.Join(m.dir, dir)
		wantError(t, m.enter(), "keeps its own files")
	}
}

func TestAServerWithoutConditionalWritesIsRefused(t *testing.T) {
	t.Parallel()
	server := storetest.FakeS3(t, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Header.Del("If-None-Match")
			next.ServeHTTP(w, r)
		})
	})
	m := newMember(t, server.Location())
	m.config.Endpoint = server.Endpoint
	wantError(t, m.enter(), "If-None-Match")
}

// failEachStep interrupts a first start at each of its operations on the store, and starts it again.
func failEachStep(t *testing.T, next func() *member, verify func(*member)) {
	for step := 1; ; step++ {
		m := next()
		m.idle = true
		fail := storetest.FailNth(step)
		m.before.Store(&fail)
		m.after.Store(&fail)
		err := m.enter()
		m.before.Store(nil)
		m.after.Store(nil)
		if err != nil {
			wantIs(t, err, storetest.ErrInjected)
		}
		verify(m.restart())
		check(t, m.checkOwner())
		if m.stop(); err == nil {
			return
		}
	}
}

func TestAnInterruptedFoundingIsRepeated(t *testing.T) {
	t.Parallel()
	failEachStep(t, func() *member { return newMember(t, t.TempDir()) }, func(m *member) {
		wantEqual(t, m.state().Site.Epoch, 1)
		wantNames(t, newest(t, m.config.Location))
	})
}

func lostCluster(t *testing.T) (archive string, last *catalog.State) {
	archive = t.TempDir()
	old := found(t, archive)
	id := old.create("clicks")
	old.update(func(draft *catalog.State) {
		draft.Databases["other"] = &catalog.Database{Name: "Other"}
		draft.Tags[catalog.TagKey(id, "v1")] = &catalog.Tag{Dataset: id, Name: "v1", Version: 1}
		draft.Dropped[catalog.DatasetID(draft.NewID())] = &catalog.Dropped{Database: "Other", Name: "gone"}
	})
	old.save()
	defer old.stop()
	return archive, old.state()
}

func TestAnInterruptedRecoveryIsRepeated(t *testing.T) {
	t.Parallel()
	archive, last := lostCluster(t)
	failEachStep(t, func() *member { return recoverer(t, copyOf(t, archive)) }, func(m *member) {
		state := m.state()
		wantNames(t, state, "clicks")
		if state.Site.Epoch != 2 || state.LastID < last.LastID+1000 || len(state.Tags) != 1 || len(state.Dropped) != 1 || state.Databases["other"].Name != "Other" {
			t.Fatalf("recovered %+v", state)
		}
	})
}

func TestAnInterruptedRecoveryDoesNotBecomeAnEmptyCluster(t *testing.T) {
	t.Parallel()
	archive, _ := lostCluster(t)
	m := recoverer(t, archive)
	m.config.Recover = func(ctx context.Context, s store.Store, _ *catalog.State) (func(*catalog.State), []string, error) {
		return nil, nil, errors.Join(s.Put(ctx, "default.db/x", nil), errors.New("broken"))
	}
	wantError(t, m.enter(), "broken", "fenced already")
	m.config.Recovering = false
	wantError(t, m.enter(), "add --recover to finish")
}

func TestRecoveryFencesTheOldCluster(t *testing.T) {
	t.Parallel()
	archive := t.TempDir()
	old := newMember(t, archive)
	old.idle = true
	old.start().create("clicks")
	old.save()

	// The old cluster has passed its check of ownership, and writes only after the recovery.
	reached, resume, saved := make(chan struct{}), make(chan struct{}), make(chan error)
	old.onEach(func(op, _ string) error {
		if op == "PutIfAbsent" {
			close(reached)
			<-resume
		}
		return nil
	})
	old.create("late")
	go func() { saved <- old.SaveCatalog(t.Context(), old.cluster.Catalog()) }()
	<-reached

	heir := recoverer(t, archive)
	var report []string
	heir.config.Report = func(line string) { report = append(report, line) }
	heir.idle = true
	heir.start()
	close(resume)
	check(t, <-saved)
	wantEqual(t, strings.Join(report, ","), "clicks")
	wantNames(t, newest(t, archive), "clicks")
	if heir.cluster.Network.Cluster == old.cluster.Network.Cluster {
		t.Fatal("the new cluster has the old one's ID")
	}

	wantIs(t, old.checkOwner(), site.ErrFenced)
	wantEqual(t, old.state().Site.Fenced, true)
	wantEqual(t, old.location(), archive)
	old.create("later")
	wantIs(t, old.SaveCatalog(t.Context(), old.state()), site.ErrFenced)

	heir.create("kept")
	wantNames(t, heir.restart().state(), "clicks", "kept")
	wantEqual(t, heir.state().Site.Epoch, 2)
	check(t, heir.checkOwner())
}

func TestAnIdleClusterNoticesThatItIsFenced(t *testing.T) {
	t.Parallel()
	old := found(t, t.TempDir())
	recoverer(t, old.location()).start()
	until(t, "the old cluster is fenced", func() bool { return old.cluster.Catalog().Site.Fenced })
}

func TestAnUnreadableArchiveFencesNothing(t *testing.T) {
	t.Parallel()
	archive, _ := lostCluster(t)
	m := recoverer(t, archive)
	m.config.Recover = func(context.Context, store.Store, *catalog.State) (func(*catalog.State), []string, error) {
		return nil, nil, errors.New("a manifest is missing")
	}
	wantError(t, m.enter(), "a manifest is missing")

	latest := filepath.Join(archive, "_tarn", fmt.Sprintf("catalog-1-%d", newest(t, archive).Version))
	check(t, os.Truncate(latest, 20))
	wantError(t, recoverer(t, archive).enter(), latest, "checksum", "move that file away")
	wantEqual(t, len(ownFiles(t, archive, "owner-*")), 1)

	missing := filepath.Join(archive, "typo")
	wantError(t, recoverer(t, missing).enter(), missing, "is missing")
}

func TestANodeResumesWhileTheStoreIsAway(t *testing.T) {
	t.Parallel()
	archive := filepath.Join(t.TempDir(), "share")
	m := found(t, archive)
	wantEqual(t, m.location(), archive)
	check(t, os.Rename(archive, archive+".away"))
	check(t, os.Mkdir(archive, 0o750)) // as a mount point stays
	_, _, err := m.Store(t.Context())
	wantError(t, err, archive, "does not hold this cluster's archive")

	check(t, os.Remove(archive))
	m.restart().create("clicks")
	wantError(t, m.checkOwner(), "is missing")
	wantEqual(t, m.state().Site.Fenced, false)
	check(t, os.Rename(archive+".away", archive))
	until(t, "the catalog is saved", func() bool { return slices.Contains(names(newest(t, archive)), "clicks") })
}

func TestANewNodeHasToSeeTheSameStore(t *testing.T) {
	t.Parallel()
	archive := t.TempDir()
	first := found(t, archive)
	first.save()
	other := found(t, t.TempDir())
	for location, want := range map[string]string{
		copyOf(t, archive):             "sees a copy",
		t.TempDir():                    "does not hold",
		other.location():               "does not hold",
		filepath.Join(archive, "typo"): "is missing",
	} {
		wantError(t, first.joiner(location).enter(), want, archive, "ALTER CLUSTER SET ('archive' = ")
	}
	blind := first.joiner("")
	blind.onEach(storetest.FailNth(1))
	wantError(t, blind.enter(), "ALTER CLUSTER SET ('archive' = ")
	wantEqual(t, len(first.state().Nodes), 1)

	wantEqual(t, blind.start().location(), archive)
	mount := filepath.Join(t.TempDir(), "mount")
	check(t, os.Symlink(archive, mount))
	third := blind.joiner(mount)
	third.onEach(func(_, url string) error {
		if strings.HasPrefix(url, archive) {
			return errors.New("not mounted here")
		}
		return nil
	})
	wantEqual(t, third.start().location(), mount)
	wantEqual(t, third.state().Site.Location, archive)
	wantEqual(t, len(ownFiles(t, archive, "proof-*")), 0)

	// A member that is started on a copy keeps to the store that the others use.
	blind.stop()
	blind.config.Location = copyOf(t, archive)
	wantEqual(t, blind.start().location(), archive)
}

func TestSavingTheCatalog(t *testing.T) {
	t.Parallel()
	archive := t.TempDir()
	a := newMember(t, archive)
	a.idle = true
	b := a.start().joiner("")
	b.idle = true
	b.start()
	id := a.create("clicks")
	a.publish(id, 1)
	a.save()

	a.onEach(func(op, url string) error { return errors.New("nothing needs saving") })
	a.publish(id, 2)
	a.save()
	a.onEach(nil)

	// What a saved comes back, and b has saved what lay between.
	key := catalog.TagKey(id, "v1")
	stale := b.update(func(draft *catalog.State) { draft.Tags[key] = &catalog.Tag{Dataset: id, Name: "v1"} })
	b.save()
	wantEqual(t, len(newest(t, archive).Tags), 1)
	a.update(func(draft *catalog.State) { delete(draft.Tags, key) })
	a.save()
	check(t, b.SaveCatalog(t.Context(), stale))
	wantEqual(t, len(newest(t, archive).Tags), 0)

	for i := range 10 {
		a.create(fmt.Sprint("s", i))
		a.save()
	}
	wantEqual(t, len(newest(t, archive).Datasets), 11)
	wantEqual(t, len(ownFiles(t, archive, "catalog-*")), 3)
}

// Until then it would give out the IDs of the lost majority, and pass for an old copy.
func TestAForcedCatalogLeapsBeforeAnyoneReadsIt(t *testing.T) {
	m := found(t, t.TempDir())
	before := m.state()
	own, floor := raft.Ref{Shard: raft.MetadataShard, Replica: before.Shards[raft.MetadataShard].Replicas[0].Replica}, before.LastID+1000
	check(t, m.cluster.Host.Force(t.Context(), own, raft.ReplicaID(floor)))
	until(t, "the forced replica leads", func() bool {
		l, err := m.cluster.Host.Leader(raft.MetadataShard)
		return err == nil && l.Shard().Floor() > 0
	})
	if after := m.state(); after.LastID < floor || after.Version < before.Version+1000 {
		t.Errorf("version %d with IDs up to %d was read after version %d", after.Version, after.LastID, before.Version)
	}
}
