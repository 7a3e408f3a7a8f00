package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
)

// The contestants. A peer is "synced" when it syncs each write before acknowledging it, as Tarn always does.
const (
	theDisk            = "The disk"
	tarn               = "Tarn"
	tarnHighThroughput = "Tarn, high-throughput"
	tarnZstd           = "Tarn, zstd"
	tarnScattered      = "Tarn, 48 partitions"
	natsSynced         = "NATS synced"
	natsSyncedBatches  = "NATS synced, batches"
	natsDefault        = "NATS default"
	natsDefaultBatches = "NATS default, batches"
	kafkaSynced        = "Kafka synced"
	kafkaDefault       = "Kafka default"
)

var tarnOptions = map[string]string{
	tarnHighThroughput: "'type' = 'high-throughput'", tarnZstd: "'compression' = 'zstd'", tarnScattered: "'partitions' = '48'",
}

// A stream is one replicated log of payloads.
type stream interface {
	// flood writes without waiting until next gives nil, and returns once all is acknowledged.
	flood(ctx context.Context, next func() []byte) error
	// writer returns a function for one caller, which returns once its payload is acknowledged.
	writer(ctx context.Context) (func([]byte) error, error)
	// follow reads from the first payload on, until each returns false.
	follow(ctx context.Context, each func([]byte) bool) error
	count(ctx context.Context) (int64, error)
	drop(ctx context.Context) error
}

// A table maps numbers to payloads. Its writes go on until next gives nil.
type table interface {
	// load may write in any way. upsert writes as the system's users would.
	load(ctx context.Context, next func() (int64, []byte)) error
	upsert(ctx context.Context, next func() (int64, []byte)) error
	get(ctx context.Context, key int64) ([]byte, error)
	drop(ctx context.Context) error
}

// A contestant is a system under certain settings. The disk has no cluster.
type contestant struct {
	dir         string // only for the disk
	cluster     *cluster
	newStream   func(context.Context) (stream, error)
	newTable    func(context.Context) (table, error)
	tarn        *tarnCluster // for the works that only Tarn can do
	brokers     []string
	topicConfig map[string]*string
}

// field starts each cluster when it is first needed, and keeps it, so that it stays warm.
type field struct {
	dir       string
	clusters  []*cluster
	tarn      *tarnCluster
	nats      map[bool]*natsCluster // by whether it syncs
	kafka     *kafkaCluster
	kafkaWarm bool
}

var datasets int

func newName() string { datasets++; return fmt.Sprint("d", datasets) }

func (f *field) contestant(ctx context.Context, name string, warm bool) (_ *contestant, err error) {
	switch name {
	case tarn, tarnHighThroughput, tarnZstd, tarnScattered:
		if f.tarn == nil {
			f.tarn, err = startOn(ctx, f, "tarn", startTarn)
		}
		if err != nil {
			return nil, err
		}
		return f.tarn.contestant(tarnOptions[name]), nil
	case natsSynced, natsSyncedBatches, natsDefault, natsDefaultBatches:
		synced := name == natsSynced || name == natsSyncedBatches
		if f.nats == nil {
			f.nats = map[bool]*natsCluster{}
		}
		if f.nats[synced] == nil {
			f.nats[synced], err = startOn(ctx, f, "nats", func(ctx context.Context, c *cluster) (*natsCluster, error) { return startNATS(ctx, c, synced) })
		}
		if err != nil {
			return nil, err
		}
		return f.nats[synced].contestant(name == natsSyncedBatches || name == natsDefaultBatches), nil
	case kafkaSynced, kafkaDefault:
		if f.kafka == nil {
			f.kafka, err = startOn(ctx, f, "kafka", startKafka)
		}
		if err == nil && warm && !f.kafkaWarm {
			f.kafkaWarm, err = true, f.kafka.warmUp(ctx)
		}
		if err != nil {
			return nil, err
		}
		return f.kafka.contestant(name == kafkaSynced), nil
	}
	return &contestant{dir: f.dir}, nil
}

func startOn[T any](ctx context.Context, f *field, system string, start func(context.Context, *cluster) (*T, error)) (*T, error) {
	log.Printf("starting %s", system)
	c := &cluster{dir: filepath.Join(f.dir, fmt.Sprint(system, len(f.clusters)))}
	f.clusters = append(f.clusters, c)
	if err := os.Mkdir(c.dir, 0o750); err != nil {
		return nil, err
	}
	return start(ctx, c)
}

// calm keeps one system's chores out of another's turn.
func (f *field) calm(ctx context.Context) error {
	all := new(cluster)
	for _, c := range f.clusters {
		all.processes = append(all.processes, c.processes...)
	}
	return all.calm(ctx)
}

func (f *field) close() {
	for _, c := range f.clusters {
		c.kill()
	}
}
