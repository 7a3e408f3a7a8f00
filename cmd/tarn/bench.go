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
	stream     string
	size       int
	partitions int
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
		newWorkload("write", "Write as fast as the cluster acknowledges", (*bench).write),
		newWorkload("latency", "Write one row at a time", (*bench).latency),
		newWorkload("read", "Fill a stream, then read and decode it over and over", (*bench).read))
	cmd.Example = "  tarn bench write --size 100 --for 30s\n  tarn bench latency\n  tarn bench read --keep sample"
	return cmd
}

func newWorkload(name, short string, work func(*bench, context.Context) error) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, Args: takes(0, 0), Example: "  tarn bench " + name + " --size 100 --for 30s",
		Long: short + `.

It makes a stream with the default settings, and drops it afterwards unless --keep names it.
Only acknowledged rows count. p50_ms and p99_ms are the time from writing a row to its
acknowledgement, or for read the wait for the next rows.`,
	}
	b, out := new(bench), addOutput(cmd)
	cmd.Flags().IntVar(&b.size, "size", 1024, "random `BYTES` in each row")
	cmd.Flags().DurationVar(&b.duration, "for", 10*time.Second, "how long to measure")
	cmd.Flags().IntVar(&b.partitions, "partitions", 1, "of the stream")
	keep := cmd.Flags().String("keep", "", "create the stream as `NAME`, and keep it")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if b.size < 1 || b.size > row.SizeMax-8 || b.duration <= 0 {
			return usagef("--size must be at least 1 and within a row's limit of 8 MiB, and --for positive")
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
	if b.stream = keep; keep == "" {
		b.stream = fmt.Sprintf("bench_%08x", rand.Uint32())
	}
	name := catalog.ParseName(b.stream)
	quoted := (&catalog.Definition{Database: cmp.Or(name.Database, catalog.DefaultDatabase), Name: name.Stream}).QuotedName()
	if _, err := b.client.Exec(ctx, fmt.Sprintf("CREATE STREAM %s (payload BINARY NOT NULL) WITH ('partitions' = '%d')", quoted, b.partitions)); err != nil {
		return 0, err
	}
	if keep == "" {
		defer func() {
			_, dropErr := b.client.Exec(context.WithoutCancel(ctx), "DROP STREAM "+quoted)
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
	producer, err := b.client.NewProducer(ctx, b.stream, client.WithBufferBytes(benchBufferBytes))
	if err != nil {
		return err
	}
	counted := func(r client.Result) {
		if r.Err == nil {
			b.rows.Add(1)
		}
	}
	var r benchRow
	b.started = time.Now()
	for sent := int64(0); err == nil && b.running() && sent < bytesMax; {
		now := time.Now()
		done := func(r client.Result) { counted(r); b.noteWait(now) }
		for n := 0; err == nil && n < timedEveryBytes; n, sent = n+b.size, sent+int64(b.size) {
			r.Payload = b.payload()
			err, done = producer.Write(ctx, &r, done), counted
		}
	}
	return cmp.Or(err, producer.Close(ctx))
}

func (b *bench) latency(ctx context.Context) error {
	producer, err := b.client.NewProducer(ctx, b.stream)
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
	b.rows.Store(0)
	for b.waits, b.started = nil, time.Now(); err == nil && b.running(); {
		err = b.readOnce(ctx)
	}
	return err
}

func (b *bench) readOnce(ctx context.Context) error {
	sub, err := b.client.Subscribe(ctx, b.stream, client.UntilEnd())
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
