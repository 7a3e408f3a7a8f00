package node_test

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnstore/tarn/node"
	"github.com/tarnstore/tarn/rpc/client"
)

var (
	modelSeed   = flag.Uint64("model.seed", 1, "the seed of the first table in TestTablesAgreeWithTheModel")
	modelTables = flag.Uint64("model.tables", 100, "how many tables it makes, each with the next seed")
	archived    = flag.Uint64("model.archived", 6, "how many TestArchivedTablesAgreeWithTheModel makes")
)

const (
	tablesPerNode = 50
	tablesAtOnce  = 8 // a step mostly waits for the disk
	stepsPerRound = 15
	roundTimeout  = time.Minute
)

// TestTablesAgreeWithTheModel gives random tables random writes, and after each step compares
// their rows and changelogs with those of a model. A table's seed decides its definition and
// steps, so one that fails can be run alone:
//
//	go test ./node -run TestTablesAgreeWithTheModel -model.seed 17 -model.tables 1
func TestTablesAgreeWithTheModel(t *testing.T) { runTrials(t, *modelTables, false) }

// TestArchivedTablesAgreeWithTheModel also archives them, reads their versions, branches and restores them.
func TestArchivedTablesAgreeWithTheModel(t *testing.T) { runTrials(t, *archived, true) }

func runTrials(t *testing.T, count uint64, archives bool) {
	if testing.Short() {
		count = (count + 4) / 5
	}
	end := *modelSeed + count
	for first := *modelSeed; first < end; first += tablesPerNode {
		var trials []*trial
		for seed := first; seed < min(first+tablesPerNode, end); seed++ {
			trials = append(trials, newTrial(seed, archives))
		}
		dir := t.TempDir()
		runRound(t, "new", dir, trials)
		runRound(t, "restarted", dir, trials)
		// The logs alone must be enough to make the rows again.
		tables := filepath.Join(dir, "tables")
		if _, err := os.Stat(tables); err != nil {
			t.Fatal(err)
		}
		if err := os.RemoveAll(tables); err != nil {
			t.Fatal(err)
		}
		runRound(t, "rebuilt", dir, trials)
	}
}

// runRound starts a node, takes each table some steps further, and stops the node.
func runRound(t *testing.T, name, dir string, trials []*trial) {
	ctx, cancel := context.WithTimeout(t.Context(), roundTimeout)
	defer cancel()
	logger := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	server, err := node.Start(ctx, node.Config{Dir: dir, Listen: "127.0.0.1:0", Logger: logger})
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	}()
	if err := server.WaitReady(ctx); err != nil {
		t.Fatal(err)
	}
	var running errgroup.Group
	running.SetLimit(tablesAtOnce)
	for _, tr := range trials {
		if tr.failed {
			continue
		}
		running.Go(func() error {
			tr.failed = !t.Run(fmt.Sprintf("seed=%d/%s", tr.seed, name), func(t *testing.T) { tr.run(t, server.Address()) })
			return nil
		})
	}
	_ = running.Wait() // failures go to t
}

// trial is one table and its model.
type trial struct {
	dice
	seed    uint64
	journal []string // all that was done, to show after a failure
	failed  bool

	*modelBranch // the one that steps go to
	archives     bool
	branches     []*modelBranch // main first

	// These last for one round.
	t        *testing.T
	ctx      context.Context
	client   *client.Client
	table    *client.Table
	writers  [2]*client.Producer // each has to learn where the other's new keys went
	follower *client.Subscription
}

func newTrial(seed uint64, archives bool) *trial {
	r := dice{rand.New(rand.NewPCG(seed, 0))}
	main := &modelBranch{name: fmt.Sprint("t", seed), label: "main", model: newModelTable(drawDefinition(r))}
	main.model.setIf(archives, "hot.retention", "0s")
	return &trial{dice: r, seed: seed, modelBranch: main, archives: archives, branches: []*modelBranch{main}}
}

func (tr *trial) run(t *testing.T, address string) {
	ctx, cancel := context.WithTimeout(t.Context(), roundTimeout)
	defer cancel()
	tr.t, tr.ctx, tr.follower = t, ctx, nil
	defer func() {
		if t.Failed() {
			t.Logf("after these steps:\n%s", strings.Join(tr.journal, "\n"))
		}
	}()
	var err error
	tr.client, err = client.Connect(ctx, address)
	tr.must(err)
	defer tr.client.Close()
	if len(tr.journal) == 0 {
		tr.exec(tr.model.createSQL(tr.name))
	}
	tr.note("-- %s", t.Name())
	tr.open()

	tr.checkRows()
	tr.checkWholeChangelog()
	joinAt := tr.IntN(stepsPerRound)
	for i := range stepsPerRound {
		if i == joinAt {
			tr.join()
		}
		if tr.archives && tr.oneIn(2) {
			tr.archiveStep()
		} else {
			tr.step()
		}
		tr.checkRows()
		tr.checkNewChanges()
	}
	// Half the time, an open period has to outlast the restart.
	if tr.oneIn(2) {
		tr.compact()
		tr.checkNewChanges()
	}
	tr.checkThoseWhoJoined()
	tr.checkRowTotal()
	if tr.archives {
		tr.checkArchive()
	}
}

// open gives the trial its handles on the present branch.
func (tr *trial) open() {
	var err error
	tr.table, err = tr.client.Table(tr.ctx, tr.name)
	tr.must(err)
	for i := range tr.writers {
		tr.writers[i], err = tr.client.NewProducer(tr.ctx, tr.name)
		tr.must(err)
	}
}

func (tr *trial) note(format string, args ...any) {
	tr.journal = append(tr.journal, fmt.Sprintf(format, args...))
}

func (tr *trial) must(err error) {
	tr.t.Helper()
	if err != nil {
		tr.t.Fatal(err)
	}
}

func (tr *trial) exec(sql string) client.ResultSet {
	tr.t.Helper()
	tr.note("%s", sql)
	results, err := tr.client.Exec(tr.ctx, sql)
	tr.must(err)
	return results[0]
}
