package main

import (
	"context"
	"time"
)

// The works.
const (
	idle         = "Idle"
	rested       = "Idle after those loads"
	writeLarge   = "Write 1 KiB rows"
	writeSmall   = "Write 100-byte rows"
	writeOne     = "One write at a time"
	deliverOne   = "From a write to its subscriber"
	crowd        = "48 writers on 48 shards"
	scatter      = "Write 100-byte rows to 48 shards"
	readLarge    = "Read 1 KiB rows"
	readSmall    = "Read 100-byte rows"
	readArchived = "Read from the archive"
	toolsLarge   = "Kafka's tools, 1 KiB records"
	toolsSmall   = "Kafka's tools, 100-byte records"
	upsertKeys   = "Upsert among a million keys"
	getKeys      = "Get, from 16 callers"
	trickle      = "A steady 20,000 rows a second"
	writeText    = "Write 1 KiB of text"
	tenGigabytes = "Ten times the rows"
	tenMillion   = "Ten times the keys"
)

// restFor is taken for each contestant, before any is measured.
const restFor = 6 * time.Second

var (
	oneByOne = []string{tarn, natsSynced, natsDefault, kafkaSynced, kafkaDefault}
	inBulk   = []string{tarn, natsSynced, natsSyncedBatches, natsDefault, natsDefaultBatches, kafkaSynced, kafkaDefault}
	brokers  = []string{tarn, kafkaSynced, kafkaDefault}
	// What was synced makes no difference to a read.
	readers = []string{tarn, natsDefaultBatches, kafkaDefault}
)

var works = []work{
	{name: idle, contestants: []string{tarn, natsSynced, kafkaSynced}, prepare: idling, once: true},
	{name: writeLarge, contestants: append([]string{theDisk}, inBulk...), prepare: flooding(noise(1024))},
	{name: writeSmall, contestants: inBulk, prepare: flooding(noise(100))},
	{name: writeOne, contestants: oneByOne, prepare: callersWriting(1, 1)},
	{name: deliverOne, contestants: oneByOne, prepare: delivering},
	{name: crowd, contestants: []string{tarn}, prepare: crowding},
	{name: scatter, contestants: []string{tarn, tarnScattered}, prepare: flooding(noise(100))},
	{name: readLarge, contestants: readers, prepare: reading(noise(1024), 250_000)},
	{name: readSmall, contestants: readers, prepare: reading(noise(100), 1_000_000)},
	{name: readArchived, contestants: []string{tarn}, prepare: readingArchived},
	{name: toolsLarge, contestants: brokers, prepare: kafkaTools(1024, 500_000), onRequest: true},
	{name: toolsSmall, contestants: brokers, prepare: kafkaTools(100, 3_000_000), onRequest: true},
	{name: trickle, contestants: []string{tarn, tarnHighThroughput}, prepare: trickling},
	{name: writeText, contestants: []string{tarn, tarnZstd}, prepare: compressing},
	{name: rested, contestants: []string{tarn, natsSynced, kafkaSynced}, prepare: resting, once: true},
	{name: upsertKeys, contestants: []string{tarn, natsSynced}, prepare: onTable(upserting)},
	{name: getKeys, contestants: []string{tarn, natsSynced}, prepare: onTable(getting)},
	{name: tenGigabytes, contestants: []string{tarn}, prepare: growingStream, once: true},
	{name: tenMillion, contestants: []string{tarn}, prepare: growingTable, once: true},
}

func idling(_ context.Context, c *contestant) (trial, error) {
	return trial{run: func(_ context.Context, d time.Duration) (figures, error) {
		_, busy, err := c.cluster.timed(func() error { time.Sleep(d); return nil })
		return figures{cores: busy}, err
	}}, nil
}

func resting(ctx context.Context, c *contestant) (trial, error) {
	time.Sleep(restFor)
	return idling(ctx, c)
}
