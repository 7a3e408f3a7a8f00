package integration

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tarnstore/tarn/rpc/client"
)

func TestMain(m *testing.M) {
	if err := Main(m); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

const createEvents = "CREATE STREAM events (key STRING NOT NULL, n BIGINT NOT NULL) WITH ('partitions' = '4', 'key' = 'key')"

// event is the nth row of its key.
type event struct {
	Key string
	N   int64
}

type place struct {
	partition int
	offset    int64
}

// load writes events until it is stopped, and remembers where each was acknowledged.
type load struct {
	*Cluster
	acks    atomic.Int64
	stop    func()
	mu      sync.Mutex
	written map[place]event
}

func startLoad(c *Cluster, writers int) *load { return startPacedLoad(c, writers, time.Millisecond) }

// startPacedLoad has each writer rest after every 20 rows.
func startPacedLoad(c *Cluster, writers int, rest time.Duration) *load {
	ctx, cancel := context.WithCancel(c.Context())
	l := &load{Cluster: c, written: map[place]event{}}
	var running sync.WaitGroup
	for w := range writers {
		producer, err := c.Connect().NewProducer(ctx, "events", client.WithBufferBytes(64<<10))
		c.Check(err)
		running.Go(func() {
			for n := int64(0); ctx.Err() == nil; n++ {
				e := event{fmt.Sprintf("w%d-k%d", w, n%16), n / 16}
				if err := producer.Write(c.Context(), &e, func(r client.Result) { l.note(e, r) }); err != nil {
					c.Errorf("write: %v", err)
				}
				if n%20 == 0 {
					time.Sleep(rest) // leaves the nodes some of the cores
				}
			}
			if err := producer.Close(c.Context()); err != nil {
				c.Errorf("close: %v", err)
			}
		})
	}
	l.stop = func() { cancel(); running.Wait() }
	c.Cleanup(l.stop)
	return l
}

func (l *load) note(e event, r client.Result) {
	l.mu.Lock()
	defer l.mu.Unlock()
	at := place{r.Partition, r.Offset}
	if other, taken := l.written[at]; r.Err != nil {
		l.Errorf("%+v was refused: %v", e, r.Err)
	} else if taken {
		l.Errorf("%+v was acknowledged for both %+v and %+v", at, other, e)
	}
	l.written[at] = e
	l.acks.Add(1)
}

// goesOn waits for more than the producers can have had acknowledged already.
func (l *load) goesOn() {
	l.Helper()
	before := l.Partitions("events")
	l.Until("writes go on", func() bool {
		return slices.EqualFunc(l.Partitions("events"), before, func(now, then Partition) bool { return now.End > then.End+200 })
	})
}

// verify reads as many rows as were acknowledged, and expects each once, at its offset, in
// the order of its key.
func (l *load) verify(sub *client.Subscription) {
	l.Helper()
	next, offsets := map[string]int64{}, map[int]int64{}
	for range l.acks.Load() {
		record, err := sub.Next(l.Context())
		l.Check(err)
		var e event
		l.Check(record.Scan(&e))
		if want := l.written[place{record.Partition, record.Offset}]; e != want || e.N != next[e.Key] || record.Offset != offsets[record.Partition] {
			l.Fatalf("partition %d, offset %d has %+v; acknowledged there was %+v, and the key is at %d", record.Partition, record.Offset, e, want, next[e.Key])
		}
		next[e.Key], offsets[record.Partition] = e.N+1, record.Offset+1
	}
	for partition, p := range l.Partitions("events") {
		if int64(p.End) != offsets[partition] {
			l.Fatalf("partition %d has %d rows, and %d were acknowledged", partition, p.End, offsets[partition])
		}
	}
}

func (c *Cluster) subscribe() *client.Subscription {
	c.Helper()
	sub, err := c.Connect().Subscribe(c.Context(), "events")
	c.Check(err)
	return sub
}

func TestKillingLeadersUnderLoadLosesNothing(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 3)
	c.Must("sql", createEvents)
	follower := c.subscribe()
	l := startLoad(c, 3)
	for round := range 5 {
		l.goesOn()
		leader := c.Leader("events", round%4)
		leader.Kill()
		l.goesOn()
		leader.Start()
	}
	for _, n := range c.Nodes {
		n.Kill()
	}
	for _, n := range c.Nodes {
		n.Start()
	}
	l.goesOn()
	l.stop()
	l.verify(follower)
	l.verify(c.subscribe())
}

func TestClientsRideOutAFrozenLeader(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 3)
	c.Must("sql", createEvents)
	follower := c.subscribe()
	l := startLoad(c, 2)
	l.goesOn()
	leader := c.Leader("events", 0)
	leader.Signal(syscall.SIGSTOP)
	// The buffers hold fewer rows than this, so every partition must have moved on.
	before := l.acks.Load()
	c.Until("writes go on", func() bool { return l.acks.Load() > before+30000 })
	if s := c.Status(); s.Healthy || s.Survives != 0 {
		t.Errorf("with a frozen node: %+v", s)
	}
	leader.Signal(syscall.SIGCONT)
	c.WaitHealthy()
	l.stop()
	l.verify(follower)
}

func TestARollingRestartUnderNewAddressesCostsWritersNothing(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 3)
	c.Must("sql", createEvents)
	l := startPacedLoad(c, 1, 5*time.Millisecond)
	for _, n := range c.Nodes {
		l.goesOn()
		n.Stop()
		n.Address = FreeAddress(t)
		n.Start()
		c.WaitHealthy()
	}
	l.goesOn()
	l.stop()
	l.verify(c.subscribe())
}
