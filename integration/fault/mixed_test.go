package fault

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnstore/tarn/integration"
)

var (
	firstSeed  = flag.Uint64("seed", 1, "the first round's seed")
	steps      = flag.Int("steps", 3, "faults and heals in each round")
	soak       = flag.Duration("soak", 0, "begin rounds, with rising seeds, for this long")
	everything = flag.Bool("everything", false, "have Kafka's clients, transactions and jobs all in each round")
	clusters   = flag.Int("clusters", 1, "rounds that run at once")
)

func TestMain(m *testing.M) {
	if err := integration.Main(m, "faults"); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

// tally adds rounds up.
type tally struct {
	sync.Mutex
	rounds, operations, dropped int
	faults                      map[string]int
	took                        time.Duration
}

var droppedBytes = regexp.MustCompile(`power cut dropped (\d+)`)

func (r *rig) dropped() (bytes int) {
	for _, m := range r.members {
		for _, match := range droppedBytes.FindAllStringSubmatch(m.Log(), -1) {
			n, _ := strconv.Atoi(match[1])
			bytes += n
		}
	}
	return bytes
}

func TestMixedFaults(t *testing.T) {
	t.Parallel()
	total, end := tally{faults: map[string]int{}}, time.Now().Add(*soak)
	var begun atomic.Uint64
	var lanes sync.WaitGroup
	for range *clusters {
		lanes.Go(func() {
			for first := true; first || time.Now().Before(end); first = false {
				seed := *firstSeed + begun.Add(1) - 1
				t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { round(t, seed, &total) })
			}
		})
	}
	lanes.Wait()
	t.Logf("%d of %d rounds passed, with %v under faults; %d operations were checked; power cuts dropped %d bytes; faults: %v",
		total.rounds, begun.Load(), total.took.Round(time.Second), total.operations, total.dropped, total.faults)
}

func round(t *testing.T, seed uint64, total *tally) {
	r := rigUp(&integration.Cluster{TB: t, Secure: seed%4 >= 2}, "", seed%2 == 0)
	r.Must("sql", "ALTER CLUSTER SET ('repair.after' = '3s')")
	for range (seed + 2) % 3 {
		r.add().start()
	}
	r.WaitHealthy()
	var l *load
	if seed%3 == 0 && !*everything { // several clusters with every kind of load would be too much for two cores
		l = startClients(r, seed, turnCold)
		l.Spared = true
	} else {
		l = startLoad(r, seed, turnCold)
	}
	if l.Spared || *everything {
		l.startKafka(turnCold)
	}
	(&nemesis{rig: r, load: l}).run(schedule(seed, *steps))
	took := l.now()
	h := l.pass()
	if t.Failed() {
		return
	}
	total.Lock()
	defer total.Unlock()
	total.rounds, total.operations, total.dropped, total.took = total.rounds+1, total.operations+h.operations(), total.dropped+r.dropped(), total.took+took
	for _, name := range h.Faults {
		total.faults[name]++
	}
}

func TestASeedGivesOneScheduleAndSeedsCoverEveryFault(t *testing.T) {
	used := map[string]bool{}
	for seed := range uint64(10) {
		steps := schedule(seed, 10)
		if !reflect.DeepEqual(steps, schedule(seed, 10)) || reflect.DeepEqual(steps, schedule(seed+1, 10)) {
			t.Errorf("seed %d does not decide its schedule", seed)
		}
		for _, s := range steps {
			for _, name := range s.faults {
				used[name] = true
			}
		}
	}
	if len(used) != len(faults) {
		t.Errorf("only these faults were scheduled: %v", used)
	}
}
