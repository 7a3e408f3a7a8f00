package fault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tarnstore/tarn/log/outside"
	"github.com/tarnstore/tarn/rpc/client"
)

// step is some faults at once, and then a heal.
type step struct {
	faults []string
	seed   uint64 // for their victims and sizes
	lasts  time.Duration
}

// A fault starts one kind of trouble, which heal ends, and returns any details.
type fault func(n *nemesis, victim *member) string

const joinOrLeave, leftOut = "join-or-leave", "is left out"

var faults = map[string]fault{
	"kill":    func(_ *nemesis, m *member) string { m.kill(); return "" },
	"restart": func(_ *nemesis, m *member) string { m.stop(); return "" },
	"pause":   func(_ *nemesis, m *member) string { m.pause(); return "" },
	"isolate": func(n *nemesis, m *member) string { n.isolate(m); return "" },
	"partial-partition": func(n *nemesis, m *member) string {
		other := pick(n.random, n.others(m))
		n.cut(m, other)
		return "from " + other.Address
	},
	"one-way-partition": (*nemesis).cutOneWay,
	"delay":             (*nemesis).delay,
	"clock-skew": func(n *nemesis, m *member) string {
		skew := pick(n.random, []time.Duration{200 * time.Millisecond, 10 * time.Second, time.Hour}) * time.Duration(1-2*n.random.IntN(2))
		skew = min(skew, cmp.Or(n.skewMax, skew))
		m.order(func(o *outside.Orders) { o.Skew = skew })
		return skew.String()
	},
	"power-loss":     func(n *nemesis, m *member) string { n.cutPower(n.random.Uint64(), m); return "" },
	"power-loss-all": func(n *nemesis, _ *member) string { n.cutPower(n.random.Uint64(), n.members...); return "" },
	"bit-flip":       func(n *nemesis, m *member) string { return n.damage(m, flipBit) },
	"truncation":     func(n *nemesis, m *member) string { m.kill(); return n.damage(m, truncate) },
	"failed-sync": func(n *nemesis, m *member) string {
		m.mayExit = true
		m.order(func(o *outside.Orders) { o.FailSyncs += 1 + n.random.Int64N(5) })
		return ""
	},
	"stalled-sync": func(_ *nemesis, m *member) string {
		m.order(func(o *outside.Orders) { o.StallSyncs = true })
		return ""
	},
	"full-disk": func(n *nemesis, m *member) string {
		free := pick(n.random, []uint64{0, 100 << 20})
		m.mayExit = m.mayExit || free == 0
		m.order(func(o *outside.Orders) { o.Free = &free })
		return fmt.Sprint(free, " bytes free")
	},
	"archive-outage": func(n *nemesis, _ *member) string { n.setArchiveAway(true); return "" },
	"drain":          (*nemesis).drain,
	joinOrLeave:      (*nemesis).changeNodes,
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// schedule depends on nothing but its arguments.
func schedule(seed uint64, steps int) (all []step) {
	random, names := rand.New(rand.NewPCG(seed, 0)), slices.Sorted(maps.Keys(faults))
	names = append(names, joinOrLeave, joinOrLeave) // it has three forms
	for range steps {
		s := step{seed: random.Uint64(), lasts: time.Duration(pick(random, []int{300, 1000, 2500, 4000, 7000})) * time.Millisecond}
		for range 1 + random.IntN(3) {
			s.faults = append(s.faults, pick(random, names))
		}
		// A change of nodes begins first, so that the others strike while it is under way.
		if slices.Contains(s.faults, joinOrLeave) {
			s.faults = slices.Insert(slices.DeleteFunc(s.faults, func(name string) bool { return name == joinOrLeave }), 0, joinOrLeave)
		}
		all = append(all, s)
	}
	return all
}

// nemesis carries a schedule out.
type nemesis struct {
	*rig
	load    *load
	random  *rand.Rand
	choose  func(fault string) *member // its victim; if nil, any
	skewMax time.Duration              // how far ahead a clock may be; if 0, any
	damaged *member                    // a second one must wait for its repair, or a majority could be lost
	drained []*member
	leaving *member
	left    chan error
}

func (n *nemesis) run(steps []step) {
	n.Helper()
	for _, s := range steps {
		n.random = rand.New(rand.NewPCG(s.seed, 0))
		for _, name := range s.faults {
			victim := pick(n.random, n.members)
			if n.choose != nil {
				victim = n.choose(name)
			}
			details := faults[name](n, victim)
			if n.Logf("%v: %s on %s %s", n.load.now().Round(time.Millisecond), name, victim.Address, details); details != leftOut {
				n.load.Faults = append(n.load.Faults, name)
			}
			time.Sleep(time.Duration(n.random.IntN(300)) * time.Millisecond)
		}
		time.Sleep(s.lasts)
		n.heal()
	}
}

// mend ends every fault.
func (n *nemesis) mend() {
	n.network.heal()
	n.setArchiveAway(false)
	for _, m := range n.members {
		m.order(func(o *outside.Orders) { *o = outside.Orders{Proxy: o.Proxy, FailSyncs: o.FailSyncs} })
		m.resume()
	}
}

// heal mends, and waits for the cluster to recover.
func (n *nemesis) heal() {
	n.Helper()
	began := time.Now()
	n.mend()
	n.load.awaitProgress()
	n.Logf("%v: healed; writes resumed within %v", n.load.now().Round(time.Millisecond), time.Since(began).Round(time.Millisecond))
	if n.undrain(); n.leaving != nil {
		n.Until("the node has left", func() bool { n.restartExited(); return len(n.left) > 0 })
		n.Check(<-n.left)
		n.forget(n.leaving)
		n.leaving = nil
	}
	if n.damaged != nil {
		n.scrub()
		n.damaged.harmed, n.damaged = false, nil
	}
}

// drain may be refused or cut short by the other faults. Either way, heal undoes it.
func (n *nemesis) drain(m *member) string {
	ctx, cancel := context.WithTimeout(n.Context(), 2*time.Second)
	defer cancel()
	c, err := client.Connect(ctx, n.Addresses(), n.Options()...)
	if err != nil {
		return leftOut
	}
	defer c.Close()
	n.drained = append(n.drained, m)
	if _, err := c.DrainNode(ctx, m.Address, client.NodeOptions{}); err != nil {
		return leftOut
	}
	return ""
}

func (n *nemesis) undrain() {
	for _, m := range slices.DeleteFunc(n.drained, func(m *member) bool { return m.leaves }) {
		c := n.Connect()
		n.Until("the drain is undone", func() bool {
			n.restartExited()
			_, err := c.UndrainNode(n.Context(), m.Address)
			return err == nil
		})
		c.Close()
	}
	n.drained = nil
}

func (n *nemesis) cutOneWay(m *member) string {
	deaf := n.random.IntN(2) == 0
	for _, other := range n.others(m) {
		if deaf {
			n.network.set(other.Address, m.Address, link{cut: true})
		} else {
			n.network.set(m.Address, other.Address, link{cut: true})
		}
	}
	return map[bool]string{true: "inwards", false: "outwards"}[deaf]
}

func (n *nemesis) delay(m *member) string {
	delay := time.Duration(pick(n.random, []int{20, 200, 700})) * time.Millisecond
	for _, other := range n.others(m) {
		n.network.set(m.Address, other.Address, link{delay: delay})
		n.network.set(other.Address, m.Address, link{delay: delay})
	}
	return delay.String()
}

// changeNodes keeps to three, four or five nodes. Half of those that leave are dead.
func (n *nemesis) changeNodes(m *member) string {
	if len(n.members) == 3 || len(n.members) == 4 && n.random.IntN(2) == 0 {
		m = n.add()
		m.start()
		return m.Address + " joins"
	}
	c, dead := n.Connect(), n.random.IntN(2) == 0
	if dead {
		m.kill()
	}
	n.damaged = m // its copies may be gone for good, as a damaged node's are
	n.leaving, n.left, m.leaves = m, make(chan error, 1), true
	go func() {
		defer c.Close()
		n.left <- remove(n.Context(), c, m.Address)
	}()
	return map[bool]string{true: "is dead, and removed", false: "is removed"}[dead]
}

// remove asks again while the cluster refuses, as it must if a quorum is at stake.
func remove(ctx context.Context, c *client.Client, node string) error {
	for ; ctx.Err() == nil; time.Sleep(300 * time.Millisecond) {
		progress, err := c.RemoveNode(ctx, node, client.NodeOptions{})
		if err == nil && progress.Done || errors.Is(err, client.ErrNotFound) {
			return nil
		}
	}
	return ctx.Err()
}

// damage picks any file but the node's identity, without which it is an admin who must act.
func (n *nemesis) damage(m *member, harm func(*os.File, int64) error) string {
	// A power cut that is yet to take effect would undo the damage.
	if _, err := os.Stat(filepath.Join(m.control, outside.PowerCutFile)); err == nil || n.damaged != nil && n.damaged != m {
		return leftOut
	}
	var files []string
	_ = filepath.WalkDir(m.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (strings.Contains(path, "/shards/") || strings.Contains(path, "/tables/") || strings.Contains(path, "/journal-")) {
			if info, err := entry.Info(); err == nil && !info.IsDir() && info.Size() > 0 {
				files = append(files, path)
			}
		}
		return nil // a running node deletes files
	})
	if len(files) == 0 {
		return leftOut
	}
	path := pick(n.random, files)
	n.damaged, m.harmed, m.mayExit = m, true, true
	at, err := harmFile(path, n.random.Float64(), harm)
	if !errors.Is(err, fs.ErrNotExist) {
		n.Check(err)
	}
	return fmt.Sprintf("at byte %d of %s", at, strings.TrimPrefix(path, m.Dir))
}

func harmFile(path string, fraction float64, harm func(*os.File, int64) error) (at int64, err error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return 0, err
	}
	info, err := file.Stat()
	if err == nil {
		at = int64(fraction * float64(info.Size()))
		err = harm(file, at)
	}
	return at, errors.Join(err, file.Close())
}

func flipBit(file *os.File, at int64) error {
	var b [1]byte
	if _, err := file.ReadAt(b[:], at); err != nil {
		return err
	}
	b[0] ^= 1 << (at % 8)
	_, err := file.WriteAt(b[:], at)
	return err
}

func truncate(file *os.File, at int64) error { return file.Truncate(at) }
