package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
)

const (
	natsPendingMax = 4000
	natsAckEvery   = 1000
	natsTimeout    = time.Minute
)

const natsConfig = `server_name: %q
listen: %q
jetstream { store_dir: %q, %s }
cluster { name: bench, listen: %q, routes: ["nats://%s"] }
`

type natsCluster struct {
	*cluster
	servers map[string]jetstream.JetStream // by name
	refused atomic.Pointer[error]          // the first pipelined message that was not stored
}

func startNATS(ctx context.Context, c *cluster, synced bool) (*natsCluster, error) {
	program, err := installNATS(ctx)
	if err != nil {
		return nil, err
	}
	addresses, err := freeAddresses(2 * nodes)
	if err != nil {
		return nil, err
	}
	clients, routes, syncing := addresses[:nodes], addresses[nodes:], ""
	if synced {
		syncing = "sync_interval: always"
	}
	for i := range nodes {
		config := fmt.Sprintf(natsConfig, strconv.Itoa(i), clients[i], c.path(i, "data"), syncing, routes[i], strings.Join(routes, `", "nats://`))
		if err := os.WriteFile(c.path(i, "config"), []byte(config), 0o600); err != nil {
			return nil, err
		}
		if err := c.start(program, "--config", c.path(i, "config")); err != nil {
			return nil, err
		}
	}
	n := &natsCluster{cluster: c, servers: map[string]jetstream.JetStream{}}
	for i, address := range clients {
		if err := c.until(ctx, func(context.Context) error { return n.connect(strconv.Itoa(i), address) }); err != nil {
			return nil, err
		}
	}
	return n, nil
}

func (n *natsCluster) connect(name, address string) error {
	connection, err := nats.Connect("nats://"+address, nats.NoReconnect())
	if err != nil {
		return err
	}
	n.servers[name], err = jetstream.New(connection, jetstream.WithDefaultTimeout(natsTimeout), jetstream.WithPublishAsyncMaxPending(natsPendingMax),
		jetstream.WithPublishAsyncErrHandler(func(_ jetstream.JetStream, _ *nats.Msg, err error) { n.refused.CompareAndSwap(nil, &err) }))
	return err
}

func (n *natsCluster) contestant(batches bool) *contestant {
	return &contestant{
		cluster:   n.cluster,
		newStream: func(ctx context.Context) (stream, error) { return n.newStream(ctx, batches) },
		newTable:  n.newTable,
	}
}

// leader returns the connection to a stream's leader, which spares NATS a hop.
func (n *natsCluster) leader(ctx context.Context, name string) (js jetstream.JetStream, err error) {
	err = n.until(ctx, func(ctx context.Context) error {
		s, err := n.servers["0"].Stream(ctx, name)
		if err != nil {
			return err
		}
		if js = n.servers[s.CachedInfo().Cluster.Leader]; js == nil {
			return errors.New("the stream has no leader")
		}
		return nil
	})
	return js, err
}

// pipeline publishes without waiting for each acknowledgement.
func (n *natsCluster) pipeline(ctx context.Context, js jetstream.JetStream, next func() (subject string, payload []byte)) error {
	for subject, payload := next(); payload != nil; subject, payload = next() {
		if _, err := js.PublishAsync(subject, payload, jetstream.WithStallWait(natsTimeout)); err != nil {
			return err
		}
	}
	select {
	case <-js.PublishAsyncComplete():
	case <-ctx.Done():
		return ctx.Err()
	}
	return *cmp.Or(n.refused.Swap(nil), new(error))
}

type natsStream struct {
	cluster *natsCluster
	js      jetstream.JetStream
	name    string
	batches bool
}

func (n *natsCluster) newStream(ctx context.Context, batches bool) (stream, error) {
	s := &natsStream{cluster: n, name: newName(), batches: batches}
	err := n.until(ctx, func(ctx context.Context) error {
		_, err := n.servers["0"].CreateStream(ctx, jetstream.StreamConfig{Name: s.name, Replicas: nodes, Storage: jetstream.FileStorage, AllowBatchPublish: batches})
		return err
	})
	if err == nil {
		s.js, err = n.leader(ctx, s.name)
	}
	return s, err
}

func (s *natsStream) flood(ctx context.Context, next func() []byte) error {
	if !s.batches {
		return s.cluster.pipeline(ctx, s.js, func() (string, []byte) { return s.name, next() })
	}
	batch, err := jetstreamext.NewFastPublisher(s.js, jetstreamext.FastPublishFlowControl{
		Flow: natsAckEvery, MaxOutstandingAcks: natsPendingMax / natsAckEvery, AckTimeout: natsTimeout,
	})
	for payload := next(); err == nil && payload != nil; payload = next() {
		_, err = batch.Add(s.name, payload)
	}
	if err == nil {
		_, err = batch.Close(ctx)
	}
	return err
}

func (s *natsStream) writer(ctx context.Context) (func([]byte) error, error) {
	return func(payload []byte) error { _, err := s.js.Publish(ctx, s.name, payload); return err }, nil
}

// follow uses a consumer without acknowledgements or replicas, the fastest kind, and reads from
// the server that holds it.
func (s *natsStream) follow(ctx context.Context, each func([]byte) bool) error {
	consumer, err := s.js.CreateConsumer(ctx, s.name, jetstream.ConsumerConfig{AckPolicy: jetstream.AckNonePolicy, Replicas: 1, MemoryStorage: true})
	if err != nil {
		return err
	}
	info := consumer.CachedInfo()
	if consumer, err = cmp.Or(s.cluster.servers[info.Cluster.Leader], s.js).Consumer(ctx, s.name, info.Name); err != nil {
		return err
	}
	done, wanted := make(chan struct{}), true
	consuming, err := consumer.Consume(func(m jetstream.Msg) {
		if wanted {
			if wanted = each(m.Data()); !wanted {
				close(done)
			}
		}
	}, jetstream.PullMaxMessages(natsPendingMax))
	if err != nil {
		return err
	}
	select {
	case <-done:
	case <-ctx.Done():
	}
	consuming.Stop()
	return cmp.Or(ctx.Err(), s.js.DeleteConsumer(ctx, s.name, info.Name))
}

func (s *natsStream) count(ctx context.Context) (int64, error) {
	found, err := s.js.Stream(ctx, s.name)
	if err != nil {
		return 0, err
	}
	return int64(found.CachedInfo().State.Msgs), nil
}

func (s *natsStream) drop(ctx context.Context) error { return s.js.DeleteStream(ctx, s.name) }

type natsTable struct {
	cluster *natsCluster
	js      jetstream.JetStream
	store   jetstream.KeyValue
}

func (n *natsCluster) newTable(ctx context.Context) (table, error) {
	t, name := &natsTable{cluster: n}, newName()
	err := n.until(ctx, func(ctx context.Context) error {
		_, err := n.servers["0"].CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: name, Replicas: nodes, Storage: jetstream.FileStorage})
		return err
	})
	if err == nil {
		t.js, err = n.leader(ctx, "KV_"+name)
	}
	if err == nil {
		t.store, err = t.js.KeyValue(ctx, name)
	}
	return t, err
}

func (t *natsTable) load(ctx context.Context, next func() (int64, []byte)) error {
	return t.cluster.pipeline(ctx, t.js, func() (string, []byte) {
		key, payload := next()
		return fmt.Sprintf("$KV.%s.%d", t.store.Bucket(), key), payload
	})
}

func (t *natsTable) upsert(ctx context.Context, next func() (int64, []byte)) error {
	var turn sync.Mutex
	return together(ctx, tableCallers, func(ctx context.Context, _ int) error {
		for {
			turn.Lock()
			key, payload := next()
			if turn.Unlock(); payload == nil {
				return nil
			}
			if _, err := t.store.Put(ctx, strconv.FormatInt(key, 10), payload); err != nil {
				return err
			}
		}
	})
}

func (t *natsTable) get(ctx context.Context, key int64) ([]byte, error) {
	entry, err := t.store.Get(ctx, strconv.FormatInt(key, 10))
	if err != nil {
		return nil, err
	}
	return entry.Value(), nil
}

func (t *natsTable) drop(ctx context.Context) error {
	return t.js.DeleteKeyValue(ctx, t.store.Bucket())
}
