//go:build faults

package fault

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tarnstore/tarn/integration"
)

// plant builds tarn with one piece of one file replaced. The source tree is left as it is.
func plant(t *testing.T, file, sound, bug string) (binary string) {
	t.Helper()
	c := &integration.Cluster{TB: t}
	path, err := filepath.Abs(filepath.Join("..", "..", file))
	c.Check(err)
	source, err := os.ReadFile(path)
	if c.Check(err); strings.Count(string(source), sound) != 1 {
		t.Fatalf("%s no longer has %q once", file, sound)
	}
	overlay, err := json.Marshal(map[string]any{"Replace": map[string]string{path: c.File("planted.go", strings.Replace(string(source), sound, bug, 1))}})
	c.Check(err)
	binary = filepath.Join(t.TempDir(), "tarn")
	c.Check(integration.Build(binary, "-tags", "faults", "-overlay", c.File("overlay.json", string(overlay))))
	return binary
}

// brokenOnPurpose is for a cluster with a planted bug, which may trip the rig in any way. That
// neither fails the test nor counts as a catch: only the checker's complaint does.
type brokenOnPurpose struct{ *testing.T }

func (t brokenOnPurpose) Error(args ...any)                 { t.Log(args...) }
func (t brokenOnPurpose) Errorf(format string, args ...any) { t.Logf(format, args...) }
func (t brokenOnPurpose) Fatal(args ...any)                 { t.Skip(args...) }
func (t brokenOnPurpose) Fatalf(format string, args ...any) { t.Skipf(format, args...) }

func TestCheckersCatchPlantedBugs(t *testing.T) {
	t.Parallel()
	for name, planted := range map[string]struct {
		file, sound, bug   string
		provoke            func(*nemesis)
		checker, complaint string
	}{
		"acknowledging before the sync": {
			// The watermark is synced every two seconds, and here the rows with it.
			"log/log.go", "l.Journal.store(l, gathered) {\n\t\t\treturn nil\n\t\t}\n\t}\n\treturn l.syncActive()\n}",
			`false {}}
				l.watermark.file = rowsFirst{l.watermark.file, l}
				if outer, ok := l.watermark.file.(rowsFirst).File.(rowsFirst); ok { l.watermark.file = outer }
				return nil
			}
			type rowsFirst struct { vfs.File; log *Log }
			func (f rowsFirst) SyncData() error { return errors.Join(f.log.active.SyncData(), f.File.SyncData()) }`,
			func(n *nemesis) { n.losePower(); n.restartExited() }, "stream", "^(lost|moved)",
		},
		"no deduplication": {
			"raft/propose.go", "if h.Producer == (batch.ProducerID{}) || h.Producer == batch.Releaser {\n\t\treturn Pending{}, nil", "if true {\n\t\treturn Pending{}, nil",
			func(n *nemesis) {
				// The followers get batches that the leader dies before it learns they have. Their answers
				// are slowed, not cut: a leader sends one message at a time, and the one that a cut
				// strands is often empty, whereas each of these holds what gathered during the last.
				leader := n.memberOf(n.Leader(events, 0))
				for _, other := range n.others(leader) {
					n.network.set(other.Address, leader.Address, link{delay: 300 * time.Millisecond})
				}
				n.load.awaitProgress()
				n.load.awaitProgress()
				leader.kill()
				n.heal()
			}, "stream", "^(duplicate|.* was refused)",
		},
		"a read from a deposed leader": {
			"raft/leader.go", "if confirmed {\n", "if false {\n",
			func(n *nemesis) {
				n.isolate(n.memberOf(n.BucketLeader(registers, 0)))
				n.load.awaitProgress()
				n.heal()
			}, "registers", "Illegal",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			binary := plant(t, planted.file, planted.sound, planted.bug)
			// A bug shows only if the fault strikes at the right moment, which it mostly does.
			caught := false
			for attempt := 1; attempt <= 6 && !caught; attempt++ {
				t.Run(fmt.Sprint("attempt ", attempt), func(t *testing.T) {
					r := startRig(brokenOnPurpose{t}, binary)
					l := startClients(r, 1, stayHot)
					l.awaitProgress()
					planted.provoke(&nemesis{rig: r, load: l})
					l.readWritten()
					l.endReading()
					l.readers.Wait()
					complaint := checkers[planted.checker](l.history)
					t.Log(complaint)
					caught = regexp.MustCompile(planted.complaint).MatchString(fmt.Sprint(complaint))
				})
			}
			if !caught {
				t.Error("the checkers passed it")
			}
		})
	}
}
