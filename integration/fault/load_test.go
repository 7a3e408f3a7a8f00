package fault

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarnstore/tarn/rpc/client"
)

const (
	events, registers, counters = "events", "registers", "counters"
	partitions, registerKeys    = 3, 4

	// Rows turn cold within a round, so that replicas also catch up from snapshots.
	turnCold   = `'archive.interval' = '2s', 'hot.retention' = '3s'`
	definition = `
		CREATE STREAM events (writer BIGINT, n BIGINT, key BIGINT, padding STRING)
			WITH ('partitions' = '3', 'key' = 'key', %[1]s);
		CREATE TABLE registers (key BIGINT PRIMARY KEY, value BIGINT)
			WITH ('bucket' = '2', 'changelog-producer' = 'lookup', 'changelog.retention' = 'forever', %[1]s);
		CREATE TABLE counters (key BIGINT PRIMARY KEY, value BIGINT)
			WITH ('merge-engine' = 'aggregation', 'fields.value.aggregate-function' = 'sum', 'changelog-producer' = 'lookup', 'changelog.retention' = 'forever',
				'dynamic-bucket.initial-buckets' = '1', 'dynamic-bucket.target-row-num' = '6', 'dynamic-bucket.max-buckets' = '3', %[1]s)`

	// A patient client outlasts every fault, and so may see no error. A hasty one gives up, and
	// starts afresh through another node.
	patient, hasty = 3 * time.Minute, 600 * time.Millisecond
)

// load is a round's clients.
type load struct {
	rig *rig
	*history
	seed, started          uint64
	writing, reading       context.Context
	endWriting, endReading context.CancelFunc
	writers, readers       sync.WaitGroup
	ids                    atomic.Int64
	// These are guarded by history.mu.
	progress  map[string]time.Duration // when the latest stored write to each target began
	delivered map[place]bool
}

func startLoad(r *rig, seed uint64, archiving string) *load {
	l := startClients(r, seed, archiving)
	l.startRelay(archiving)
	l.startJobs(archiving)
	l.awaitProgress()
	return l
}

// startClients is the load without transactions and jobs.
func startClients(r *rig, seed uint64, archiving string) *load {
	r.Must("sql", fmt.Sprintf(definition, archiving))
	l := &load{
		rig: r, seed: seed, history: &history{began: time.Now(), Changes: map[string][]change{}},
		progress: map[string]time.Duration{}, delivered: map[place]bool{},
	}
	l.writing, l.endWriting = context.WithCancel(r.Context())
	l.reading, l.endReading = context.WithCancel(r.Context())
	r.Cleanup(func() { l.writers.Wait(); l.readers.Wait() })
	for _, timeout := range []time.Duration{patient, hasty} {
		l.write(timeout, l.appendEvents)
		l.write(timeout, l.operate(registers, true))
		l.write(timeout, l.operate(registers, false))
		l.write(timeout, l.operate(counters, true))
		l.write(timeout, l.operate(counters, false))
		l.read(l.consume)
	}
	l.read(l.tail(events))
	l.read(l.tail(registers))
	l.read(l.tail(counters))
	return l
}

// A script uses one client until it fails, or until the script's kind is to end.
type script func(c *client.Client, random *rand.Rand) error

func (l *load) write(timeout time.Duration, s script) { l.spawn(l.writing, &l.writers, timeout, s) }

func (l *load) read(s script) { l.spawn(l.reading, &l.readers, patient, s) }

func (l *load) spawn(ctx context.Context, group *sync.WaitGroup, timeout time.Duration, s script) {
	l.started++
	random := rand.New(rand.NewPCG(l.seed, l.started))
	group.Go(func() {
		for ; ctx.Err() == nil; pace(random, 20) {
			c, err := l.rig.connect(ctx, random.IntN(60), timeout)
			if err != nil {
				continue
			}
			err = s(c, random)
			c.Close()
			excused := timeout == hasty && errors.Is(err, client.ErrUnavailable) || ctx.Err() != nil && errors.Is(err, client.ErrCanceled)
			if !excused {
				l.surprise(err)
			}
		}
	})
}

func (l *load) surprise(err error) {
	if err != nil {
		l.record(func() { l.Surprises = append(l.Surprises, fmt.Sprintf("at %v: %v", l.now(), err)) })
	}
}

// pace sets the rate of a script.
func pace(random *rand.Rand, meanMillis int) {
	time.Sleep(time.Duration(random.IntN(2000*meanMillis)) * time.Microsecond)
}

// appendEvents keeps several batches in flight.
func (l *load) appendEvents(c *client.Client, random *rand.Rand) error {
	ctx, writer := l.rig.Context(), l.ids.Add(1)
	producer, err := c.NewProducer(ctx, events, client.WithBufferBytes(256<<10))
	if err != nil {
		return err
	}
	var failures atomic.Int64
	// It goes on for a while after a failure, since that is when a sequence could be misused.
	for n := int64(1); l.writing.Err() == nil && failures.Load() < 100; n++ {
		e, began := event{writer, n, random.Int64N(24)}, l.now()
		done := func(result client.Result) {
			l.record(func() {
				l.Appends = append(l.Appends, appended{placed{e, place{result.Partition, result.Offset}}, outcomeOf(result.Err)})
				if result.Err == nil {
					l.advance(fmt.Sprint(events, result.Partition), began)
				} else {
					failures.Add(1)
				}
			})
		}
		if err := producer.Write(ctx, []any{e.Writer, e.N, e.Key, strings.Repeat("x", random.IntN(600))}, done); err != nil {
			return errors.Join(err, producer.Close(ctx))
		}
		if n%4 == 0 {
			pace(random, 20)
		}
	}
	return producer.Close(ctx)
}

func (l *load) advance(target string, began time.Duration) {
	l.progress[target] = max(l.progress[target], began)
}

// operate makes a script that writes a table, or reads it. Readers never write, so that nothing
// tells them of a new leader.
func (l *load) operate(name string, write bool) script {
	id := int(l.ids.Add(1))
	return func(c *client.Client, random *rand.Rand) error {
		ctx := l.rig.Context()
		table, err := c.Table(ctx, name)
		if err != nil {
			return err
		}
		producer, err := c.NewProducer(ctx, name)
		for ; err == nil && l.writing.Err() == nil; pace(random, 25) {
			op := operation{Client: id, Write: write, Key: random.Int64N(registerKeys), Value: l.ids.Add(1), Call: l.now()}
			log, target := &l.Registers, fmt.Sprint(name, op.Key)
			if name == counters {
				// New keys keep coming, so that buckets are added during faults.
				op.Key, op.Value = random.Int64N(4+int64(op.Call/time.Second)), 1
				log, target = &l.Counters, name
			}
			if write {
				_, err = producer.WriteSync(ctx, []any{op.Key, op.Value})
			} else if op.Value, err = get(ctx, table, op.Key); err != nil {
				break
			}
			op.Outcome, op.Return = outcomeOf(err), l.now()
			l.record(func() {
				if *log = append(*log, op); write && err == nil {
					l.advance(target, op.Call)
				}
			})
		}
		return err
	}
}

func get(ctx context.Context, table *client.Table, key int64) (int64, error) {
	found, ok, err := table.Get(ctx, key)
	if !ok {
		return 0, err
	}
	return found.Values()[1].(int64), nil
}

func placedOf(r client.Record) placed {
	v := r.Values()
	return placed{event{v[0].(int64), v[1].(int64), v[2].(int64)}, place{r.Partition, r.Offset}}
}

func changeOf(r client.Record) change {
	v := r.Values()
	return change{place{r.Partition, r.Offset}, r.Op.String(), v[0].(int64), v[1].(int64)}
}

func (l *load) tail(name string) script {
	var resume []client.SubscribeOption
	return func(c *client.Client, _ *rand.Rand) error {
		sub, err := c.Subscribe(l.reading, name, resume...)
		if err != nil {
			return err
		}
		for r, err := range sub.All(l.reading) {
			if err != nil {
				resume = []client.SubscribeOption{client.FromPosition(sub.Position())}
				return err
			}
			l.record(func() {
				if name == events {
					l.Tailed = append(l.Tailed, placedOf(r))
				} else {
					l.Changes[name] = append(l.Changes[name], changeOf(r))
				}
			})
		}
		return nil
	}
}

// consume is a member of the group for a few seconds. At times it leaves without a word.
func (l *load) consume(c *client.Client, random *rand.Rand) error {
	joined := l.now()
	sub, err := c.Subscribe(l.reading, events, client.InGroup("group"))
	if err != nil {
		return err
	}
	stay, cancel := context.WithTimeout(l.reading, time.Duration(500+random.IntN(4000))*time.Millisecond)
	defer cancel()
	for ; ; pace(random, 80) {
		records, err := sub.Poll(stay, 0)
		if err != nil && stay.Err() == nil {
			return err
		} else if err != nil {
			break
		}
		last := map[int]place{}
		l.record(func() {
			for _, r := range records {
				row := placedOf(r)
				l.Deliveries, l.delivered[row.place], last[r.Partition] = append(l.Deliveries, delivery{row, joined}), true, row.place
			}
		})
		if err := sub.Commit(l.reading); errors.Is(err, client.ErrFenced) {
			continue
		} else if err != nil {
			return err
		}
		l.record(func() {
			for _, p := range last {
				l.Commits = append(l.Commits, commit{p, l.now()})
			}
		})
	}
	if random.IntN(8) > 0 {
		_ = sub.Close(l.reading) // it promises nothing that is checked
	}
	return nil
}

// awaitProgress waits for a new write to be stored in every partition and table.
func (l *load) awaitProgress() {
	l.rig.Helper()
	since := l.now()
	l.rig.Until("writes resume", func() (all bool) {
		l.rig.restartExited()
		l.record(func() {
			all = len(l.progress) == partitions+registerKeys+1
			for _, began := range l.progress {
				all = all && began > since
			}
		})
		return all
	})
}
