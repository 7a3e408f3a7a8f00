package site_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tarnstore/tarn/archive/store"
	"github.com/tarnstore/tarn/archive/store/storetest"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/cluster"
	"github.com/tarnstore/tarn/node/port"
	"github.com/tarnstore/tarn/node/site"
	"github.com/tarnstore/tarn/rpc/peer"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
	"github.com/tarnstore/tarn/rpc/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// member is a node without clients. Its datasets have no shards, and their files are made up.
type member struct {
	*site.Keeper
	t       *testing.T
	cluster *cluster.Cluster
	stop    func()

	dir    string
	config site.Config
	join   *member
	idle   bool // Run is not started
	lease  time.Duration

	before, after atomic.Pointer[storetest.Hook] // get a URL for a name
	logMu         sync.Mutex
	log           bytes.Buffer
}

func newMember(t *testing.T, archive string) *member {
	return &member{t: t, dir: filepath.Join(t.TempDir(), "data"), config: site.Config{Location: archive, Recover: recoverAll}}
}

func found(t *testing.T, archive string) *member { return newMember(t, archive).start() }

func (m *member) joiner(archive string) *member {
	n := newMember(m.t, archive)
	n.join = m
	return n
}

func recoverer(t *testing.T, archive string) *member {
	m := newMember(t, archive)
	m.config.Recovering = true
	return m
}

func recoverAll(_ context.Context, _ store.Store, saved *catalog.State) (func(*catalog.State), []string, error) {
	return func(draft *catalog.State) {
		maps.Copy(draft.Datasets, saved.Datasets)
		maps.Copy(draft.Tags, saved.Tags)
	}, names(saved), nil
}

func names(state *catalog.State) (names []string) {
	for _, d := range catalog.InOrder(state.Datasets) {
		names = append(names, d.Name)
	}
	return names
}

func (m *member) Write(p []byte) (int, error) {
	m.logMu.Lock()
	defer m.logMu.Unlock()
	return m.log.Write(p)
}

func (m *member) logged(text string) bool {
	m.logMu.Lock()
	defer m.logMu.Unlock()
	return strings.Contains(m.log.String(), text)
}

func (m *member) hook(s store.Store) store.Store {
	hooked := storetest.Wrap(s)
	relay := func(hook *atomic.Pointer[storetest.Hook]) storetest.Hook {
		return func(op, name string) error {
			if f := hook.Load(); f != nil && *f != nil {
				return (*f)(op, s.URL(name))
			}
			return nil
		}
	}
	hooked.Before(relay(&m.before))
	hooked.After(relay(&m.after))
	return hooked
}

func (m *member) onEach(hook storetest.Hook) { m.before.Store(&hook) }

// enter goes as far as a node does before it serves.
func (m *member) enter() error {
	listener, err := port.Listen(&net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}, nil)
	check(m.t, err)
	config := cluster.Config{Dir: m.dir, Address: listener.Addr().String(), Logger: slog.New(slog.NewTextHandler(m, nil))}
	if m.join != nil {
		config.Seeds = []string{m.join.cluster.Address}
	}
	c, err := cluster.Open(config)
	check(m.t, err)
	m.cluster, m.config.Cluster = c, c
	keeper, err := site.New(m.config)
	check(m.t, err)
	keeper.WrapStores(m.hook)
	keeper.SetLease(cmp.Or(m.lease, time.Minute))
	m.Keeper = keeper

	ctx, cancel := context.WithCancel(context.Background())
	server := wire.NewServer()
	var workers sync.WaitGroup
	m.stop = sync.OnceFunc(func() {
		cancel()
		workers.Go(server.Stop)
		_ = listener.Close()
		check(m.t, c.Close(workers.Wait))
	})
	m.t.Cleanup(m.stop)
	if err := c.Enter(ctx); err != nil {
		m.stop()
		return err
	}
	peerpb.RegisterClusterServer(server, c)
	replication, calls, links := &peer.Server{Network: c.Network, Host: c.Host}, listener.GRPC.Open(), listener.Links.Open()
	peerpb.RegisterReplicationServer(server, replication)
	workers.Go(func() { replication.ServeLinks(ctx, links) })
	workers.Go(func() { _ = server.Serve(calls) })
	if !m.idle {
		workers.Go(func() { keeper.Run(ctx) })
	}
	return nil
}

func (m *member) start() *member {
	m.t.Helper()
	check(m.t, m.enter())
	until(m.t, "the node is ready", m.cluster.Ready)
	return m
}

func (m *member) restart() *member {
	m.t.Helper()
	m.stop()
	return m.start()
}

func (m *member) state() *catalog.State {
	m.t.Helper()
	return m.update(func(*catalog.State) {})
}

func (m *member) update(edit func(*catalog.State)) *catalog.State {
	m.t.Helper()
	state, err := m.cluster.Update(m.t.Context(), func(draft *catalog.State) error { edit(draft); return nil })
	check(m.t, err)
	return state
}

func (m *member) create(name string) (id catalog.DatasetID) {
	m.t.Helper()
	m.update(func(draft *catalog.State) {
		id = catalog.DatasetID(draft.NewID())
		draft.Datasets[id] = &catalog.Dataset{Definition: catalog.Definition{ID: id, Database: catalog.DefaultDatabase, Name: name}}
	})
	return id
}

func (m *member) publish(id catalog.DatasetID, number int64) {
	m.update(func(draft *catalog.State) {
		draft.EditHead(id, func(h *catalog.Head) { h.Published = &catalog.Version{Number: number} })
	})
}

func (m *member) save() {
	m.t.Helper()
	check(m.t, m.SaveCatalog(m.t.Context(), m.state()))
}

// location is that of the store which the node uses.
func (m *member) location() string {
	m.t.Helper()
	m.state()
	s, _, err := m.Store(m.t.Context())
	check(m.t, err)
	return s.URL("")
}

func (m *member) checkOwner() error { return m.CheckOwner(m.t.Context(), m.state().Site.Epoch) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}

func wantIs(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

func wantEqual[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func wantNames(t *testing.T, state *catalog.State, want ...string) {
	t.Helper()
	if got := names(state); !slices.Equal(got, want) {
		t.Fatalf("the catalog has %q, want %q", got, want)
	}
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func open(t *testing.T, location, endpoint string) store.Store {
	t.Helper()
	s, err := store.Open(location, endpoint)
	check(t, err)
	return s
}

type files = map[string]string

func put(t *testing.T, s store.Store, contents files) {
	t.Helper()
	for name, content := range contents {
		check(t, s.Put(t.Context(), name, []byte(content)))
	}
}

// wantFiles compares all that is outside _tarn.
func wantFiles(t *testing.T, s store.Store, want files) {
	t.Helper()
	got := files{}
	for object, err := range s.List(t.Context(), "") {
		check(t, err)
		if !strings.HasPrefix(object.Name, "_tarn/") {
			data, err := s.Get(t.Context(), object.Name)
			check(t, err)
			got[object.Name] = string(data)
		}
	}
	if !maps.Equal(got, want) {
		t.Fatalf("%s has\n%.20q, want\n%.20q", s.URL(""), got, want)
	}
}

func ownFiles(t *testing.T, archive, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(archive, "_tarn", pattern))
	check(t, err)
	return paths
}

func newest(t *testing.T, archive string) *catalog.State {
	t.Helper()
	saved, err := site.LoadNewest(t.Context(), open(t, archive, ""))
	check(t, err)
	return saved
}

func copyOf(t *testing.T, dir string) string {
	t.Helper()
	to := t.TempDir()
	check(t, os.CopyFS(to, os.DirFS(dir)))
	return to
}
