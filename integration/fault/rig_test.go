package fault

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tarnstore/tarn/archive/store/storetest"
	"github.com/tarnstore/tarn/integration"
	"github.com/tarnstore/tarn/log/outside"
	"github.com/tarnstore/tarn/rpc/client"
)

// rig is a cluster whose disks, clocks, network and archive obey the test. Only the test's own
// goroutine changes it.
type rig struct {
	*integration.Cluster
	binary             string
	network            *network
	members            []*member
	removed            []*member
	addresses, brokers atomic.Pointer[[]string]
	onS3               bool
	archiveAway        atomic.Bool
}

// member is a node of a rig.
type member struct {
	*integration.Node
	rig     *rig
	control string
	orders  outside.Orders
	paused  bool
	// mayExit is set once a fault has given the process a reason to end by itself.
	mayExit bool
	harmed  bool // its files are, until a scrub says otherwise
	killed  bool
	leaves  bool // and so is not started again
}

// startRig takes an empty binary for the ordinary one.
func startRig(t testing.TB, binary string) *rig {
	t.Helper()
	return rigUp(&integration.Cluster{TB: t}, binary, false)
}

func rigUp(c *integration.Cluster, binary string, onS3 bool) *rig {
	t := c.TB
	t.Helper()
	c.Kafka = true
	r := &rig{Cluster: c, binary: binary, network: newNetwork(t), onS3: onS3}
	var flags []string
	if onS3 {
		server := storetest.FakeS3(t, r.unlessAway)
		flags = []string{"--archive", server.Location(), "--s3-endpoint", server.Endpoint}
	}
	r.add(flags...).start()
	r.add().start()
	r.add().start()
	r.WaitHealthy()
	return r
}

func (r *rig) unlessAway(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if r.archiveAway.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			next.ServeHTTP(w, request)
		}
	})
}

// setArchiveAway has a directory vanish, as a lost mount does.
func (r *rig) setArchiveAway(away bool) {
	switch {
	case r.archiveAway.Swap(away) == away || r.onS3:
	case away:
		r.Check(os.Rename(r.Archive, r.Archive+".away"))
	default:
		r.Check(os.Rename(r.Archive+".away", r.Archive))
	}
}

func (r *rig) add(flags ...string) *member {
	others := r.Addresses()
	m := &member{Node: r.NewNode(flags...), rig: r, killed: true}
	if i := slices.Index(m.Flags, "--join"); i >= 0 {
		m.Flags[i+1] = others
	}
	m.control = filepath.Join(filepath.Dir(m.Dir), "control")
	m.Binary, m.Env = r.binary, []string{outside.ControlVariable + "=" + m.control}
	r.Check(os.Mkdir(m.control, 0o750))
	m.order(func(o *outside.Orders) { o.Proxy = r.network.proxyFor(m.Address) })
	r.members = append(r.members, m)
	r.publish()
	return m
}

// forget is for a node that has been removed.
func (r *rig) forget(m *member) {
	m.Kill()
	i := slices.Index(r.members, m)
	r.members, r.Nodes, r.removed = slices.Delete(r.members, i, i+1), slices.Delete(r.Nodes, i, i+1), append(r.removed, m)
	r.publish()
}

func (r *rig) publish() {
	addresses := strings.Split(r.Addresses(), ",")
	r.addresses.Store(&addresses)
	r.brokers.Store(new(r.Brokers()))
}

func (r *rig) memberOf(node *integration.Node) *member { return r.members[slices.Index(r.Nodes, node)] }

func (r *rig) others(m *member) []*member {
	return slices.DeleteFunc(slices.Clone(r.members), func(other *member) bool { return other == m })
}

// connect goes through one node, so that clients differ in what they believe. Any goroutine may call it.
func (r *rig) connect(ctx context.Context, pick int, timeout time.Duration) (*client.Client, error) {
	addresses := *r.addresses.Load()
	ctx, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
	defer cancel()
	return client.Connect(ctx, addresses[pick%len(addresses)], r.Options(client.WithTimeout(timeout))...)
}

func (r *rig) cut(a, b *member) {
	r.network.set(a.Address, b.Address, link{cut: true})
	r.network.set(b.Address, a.Address, link{cut: true})
}

func (r *rig) isolate(m *member) {
	for _, other := range r.others(m) {
		r.cut(m, other)
	}
}

// cutPower takes effect on each disk when its node next starts.
func (r *rig) cutPower(seed uint64, members ...*member) {
	for _, m := range members {
		m.pause() // so that all stop at nearly one instant
	}
	for _, m := range members {
		m.kill()
		r.Check(os.WriteFile(filepath.Join(m.control, outside.PowerCutFile), fmt.Append(nil, seed), 0o600))
	}
}

// scrub waits for a pass over a healthy cluster that finds all replicas sound and equal.
func (r *rig) scrub() {
	r.Helper()
	c := r.Connect()
	defer c.Close()
	r.Until("a scrub finds all replicas sound and equal", func() bool {
		r.restartExited()
		if status, err := c.Status(r.Context()); err != nil || !status.Healthy || status.Nodes != len(r.members) {
			return false
		}
		result, err := c.Scrub(r.Context())
		sound := err == nil && len(result.Findings) == 0 && result.Agreed == result.Shards
		if !sound {
			r.Logf("scrub: %+v, %v", result, err)
		}
		return sound
	})
}

// restartExited does what a service manager would.
func (r *rig) restartExited() {
	for _, m := range r.members {
		if !m.Running() && !m.leaves {
			m.start()
		}
	}
}

func (m *member) order(change func(*outside.Orders)) {
	change(&m.orders)
	data, err := json.Marshal(m.orders)
	m.rig.Check(err)
	path := filepath.Join(m.control, outside.OrdersFile)
	m.rig.Check(os.WriteFile(path+".new", data, 0o600))
	m.rig.Check(os.Rename(path+".new", path))
}

func (m *member) start() {
	m.rig.Helper()
	if !m.killed && !m.mayExit {
		m.rig.Errorf("%s has ended by itself", m.Address)
	}
	m.order(func(o *outside.Orders) { o.FailSyncs = 0 })
	m.Start()
	m.killed, m.mayExit = false, m.harmed || m.mayExit && m.orders.Free != nil
}

func (m *member) kill() {
	m.killed = m.killed || m.Running()
	m.Kill()
	m.paused = false
}

func (m *member) stop() {
	if m.resume(); m.Running() && !m.mayExit {
		m.killed = true
		m.Stop()
	}
	m.kill()
}

func (m *member) pause() { m.paused = m.Running() && syscall.Kill(m.Pid(), syscall.SIGSTOP) == nil }

func (m *member) resume() {
	if m.paused && m.Running() {
		m.Signal(syscall.SIGCONT)
	}
	m.paused = false
}

// metric sums the series of one name.
func (m *member) metric(name string) (sum float64) {
	_, body := m.Get("/metrics")
	for line := range strings.Lines(body) {
		if strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{") {
			var value float64
			_, err := fmt.Sscan(line[strings.LastIndex(line, " "):], &value)
			m.rig.Check(err)
			sum += value
		}
	}
	return sum
}
