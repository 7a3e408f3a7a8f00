package main

import (
	"cmp"
	"context"
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/rpc/client"
)

const (
	benchBufferBytes = 8 << 20 // keeps the pipeline full without measuring a long queue
	noiseBytes       = 8 << 20
	// Timing every row would cost more than sending it.
	timedEveryBytes = 16 << 10
	prefillBytes    = 256 << 20
)

// bench is one run of a workload.
type bench struct {
	client     *client.Client
	dataset    string
	table      bool
	size       int
	partitions int
	keys       int64
	duration   time.Duration
	noise      []byte

	rows    atomic.Int64 // acknowledged or read
	started time.Time
	mu      sync.Mutex
	waits   []time.Duration
}

type benchRow struct{ Payload []byte }

func newBench() *cobra.Command {
	cmd := parent("bench", "Measure the cluster with random rows, at full durability",
		newWorkload("write", "Write as fast as the cluster acknowledges", false, (*bench).write),
		newWorkload("latency", "Write one row at a time", false, (*bench).latency),
		newWorkload("read", "Fill a stream, then read and decode it over and over", false, (*bench).read),
		newWorkload("upsert", "Fill a table with the lookup producer, then upsert random keys", true, (*bench).upsert),
		newWorkload("get", "Fill a table, then get one random key at a time from each of 16 callers", true, (*bench).get))
	cmd.Example = "  tarn bench write --size 100 --for 30s\n  tarn bench latency\n  tarn bench read --keep sample\n  tarn bench upsert"
	return cmd
}

func newWorkload(name, short string, table bool, work func(*bench, context.Context) error) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, Args: takes(0, 0), Example: "  tarn bench " + name + " --size 100 --for 30s",
		Long: short + `.

It makes a stream or table with default durability, and drops it unless --keep names it.
Only acknowledged rows count. p50_ms and p99_ms are the time from writing a row to its
acknowledgement, for get the time of one call, and for read the wait for the next rows.`,
	}
	b, out := &bench{table: table, keys: 1}, addOutput(cmd)
	size := 1024
	if table {
		size = 100
		cmd.Flags().Int64Var(&b.keys, "keys", 1_000_000, "fill the table with `N` keys")
	} else {
		cmd.Flags().IntVar(&b.partitions, "partitions", 1, "give the stream `N` partitions")
	}
	cmd.Flags().IntVar(&b.size, "size", size, "random `BYTES` in each row")
	cmd.Flags().DurationVar(&b.duration, "for", 10*time.Second, "how long to measure")
	keep := cmd.Flags().String("keep", "", "create the stream or table as `NAME`, and keep it")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := refuseEmpty(cmd, "keep"); err != nil {
			return err
		} else if b.size < 1 || b.size > row.SizeMax-16 || b.duration <= 0 || b.keys < 1 {
			return usagef("--size must be at least 1 and within a row's limit of 8 MiB, and --for and --keys positive")
		}
		return withClient(cmd.Context(), func(c *client.Client) error {
			b.client = c
			elapsed, err := b.run(cmd.Context(), *keep, work)
			if err != nil {
				return err
			}
			rate := float64(b.rows.Load()) / elapsed.Seconds()
			return out.printFigures(
				figure{"workload", name}, figure{"size", b.size}, figure{"rows", int(b.rows.Load())}, figure{"seconds", rounded(elapsed.Seconds())},
				figure{"rows_per_s", rounded(rate)}, figure{"mb_per_s", rounded(rate * float64(b.size) / 1e6)},
				figure{"p50_ms", b.percentile(0.5)}, figure{"p99_ms", b.percentile(0.99)},
			)
		})
	}
	return cmd
}

func rounded(v float64) float64 { return math.Round(v*1000) / 1000 }

func (b *bench) run(ctx context.Context, keep string, work func(*bench, context.Context) error) (_ time.Duration, err error) {
	if b.dataset = keep; keep == "" {
		b.dataset = fmt.Sprintf("bench_%08x", rand.Uint32())
	}
	name := catalog.ParseName(b.dataset)
	quoted := (&catalog.Definition{Database: cmp.Or(name.Database, catalog.DefaultDatabase), Name: name.Dataset}).QuotedName()
	kind, definition := "STREAM", fmt.Sprintf("(payload BINARY NOT NULL) WITH ('partitions' = '%d')", b.partitions)
	if b.table {
		kind, definition = "TABLE", "(id BIGINT PRIMARY KEY, payload BINARY NOT NULL) WITH ('changelog-producer' = 'lookup')"
	}
	if _, err := b.client.Exec(ctx, fmt.Sprintf("CREATE %s %s %s", kind, quoted, definition)); err != nil {
		return 0, err
	}
	if keep == "" {
		defer func() {
			_, dropErr := b.client.Exec(context.WithoutCancel(ctx), "DROP "+kind+" "+quoted)
			err = errors.Join(err, dropErr)
		}()
	}
	b.noise = make([]byte, noiseBytes+b.size)
	_, _ = cryptorand.Read(b.noise) // never fails
	err = work(b, ctx)
	return time.Since(b.started), err
}

func (b *bench) payload() []byte { return b.noise[rand.IntN(noiseBytes):][:b.size] }

func (b *bench) noteWait(since time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waits = append(b.waits, time.Since(since))
}

func (b *bench) percentile(p float64) float64 {
	if len(b.waits) == 0 {
		return 0
	}
	slices.Sort(b.waits)
	return rounded(b.waits[int(p*float64(len(b.waits)))].Seconds() * 1000)
}

func (b *bench) running() bool { return time.Since(b.started) < b.duration }

func (b *bench) write(ctx context.Context) error { return b.fill(ctx, math.MaxInt64) }

// fill writes until the time is up, or bytesMax are written.
func (b *bench) fill(ctx context.Context, bytesMax int64) error {
	var r benchRow
	return b.flood(ctx, benchBufferBytes, func(sent int64) bool { return b.running() && sent*int64(b.size) < bytesMax }, func(int64) any {
		r.Payload = b.payload()
		return &r
	})
}

// flood starts the clock, and writes the rows that next makes for as long as more says so.
func (b *bench) flood(ctx context.Context, bufferBytes int, more func(sent int64) bool, next func(sent int64) any) error {
	producer, err := b.client.NewProducer(ctx, b.dataset, client.WithBufferBytes(bufferBytes))
	if err != nil {
		return err
	}
	counted := func(r client.Result) {
		if r.Err == nil {
			b.rows.Add(1)
		}
	}
	b.restart()
	for sent := int64(0); err == nil && more(sent); {
		now := time.Now()
		done := func(r client.Result) { counted(r); b.noteWait(now) }
		for n := 0; err == nil && n < timedEveryBytes && (!b.table || more(sent)); n, sent = n+b.size, sent+1 {
			err, done = producer.Write(ctx, next(sent), done), counted
		}
	}
	return cmp.Or(err, producer.Close(ctx))
}

func (b *bench) restart() {
	b.rows.Store(0)
	b.waits, b.started = nil, time.Now()
}

func (b *bench) latency(ctx context.Context) error {
	producer, err := b.client.NewProducer(ctx, b.dataset)
	if err != nil {
		return err
	}
	for b.started = time.Now(); b.running(); b.rows.Add(1) {
		sent := time.Now()
		if _, err := producer.WriteSync(ctx, &benchRow{b.payload()}); err != nil {
			return err
		}
		b.noteWait(sent)
	}
	return producer.Close(ctx)
}

func (b *bench) read(ctx context.Context) (err error) {
	if err := b.fill(ctx, prefillBytes); err != nil {
		return err
	}
	for b.restart(); err == nil && b.running(); {
		err = b.readOnce(ctx)
	}
	return err
}

func (b *bench) readOnce(ctx context.Context) error {
	sub, err := b.client.Subscribe(ctx, b.dataset, client.UntilEnd())
	if err != nil {
		return err
	}
	var r benchRow
	for err == nil && b.running() {
		asked := time.Now()
		var records []client.Record
		if records, err = sub.Poll(ctx, 0); err == nil {
			b.noteWait(asked)
		}
		for i := 0; err == nil && i < len(records); i++ {
			err = records[i].Scan(&r)
		}
		b.rows.Add(int64(len(records)))
	}
	if err == io.EOF {
		err = nil
	}
	return cmp.Or(err, sub.Close(ctx))
}
