package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/tarnstore/tarn/node"
	"github.com/tarnstore/tarn/node/port"
	"github.com/tarnstore/tarn/rpc/client"
)

const (
	demoFirstPort = 7400
	demoDatasets  = `CREATE STREAM clicks (ts TIMESTAMP_LTZ(3) NOT NULL, page STRING NOT NULL, visitor INT, load_ms DOUBLE)
WITH ('partitions' = '3', 'key' = 'page');
CREATE TABLE pages (page STRING PRIMARY KEY, views BIGINT, slowest_ms DOUBLE, last_seen TIMESTAMP_LTZ(3))
TBLPROPERTIES ('changelog-producer' = 'lookup');
CREATE JOB count_pages AS INSERT INTO pages SELECT page, count(*), max(load_ms), max(ts) FROM clicks GROUP BY page`
	demoGuide = `Three Tarn nodes are running at %s.
Made-up clicks are flowing into a stream, and a job sums them up in a table.
Open the console at http://%s, or in another terminal try:

  export TARN_SERVER=%s
  tarn status
  tarn read clicks --follow
  tarn sql "SELECT * FROM pages ORDER BY views DESC"
  tarn sql "SHOW JOBS; EXPLAIN JOB count_pages"
  tarn get pages /docs
  tarn changes pages --from current --follow

From a checkout, "tarn" is "go run ./cmd/tarn". Ctrl-C stops the nodes and removes their data.

`
)

func newDemo() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "demo",
		Short:   "Run three nodes with live sample data",
		Long:    "Run three nodes with live sample data, in a temporary directory. Ctrl-C removes it all.",
		Example: "  tarn demo\n  tarn demo --for 1m",
		Args:    takes(0, 0),
	}
	duration := cmd.Flags().Duration("for", 0, "stop after this long (default until Ctrl-C)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *duration < 0 {
			return usagef("--for must not be negative")
		}
		if err := demo(cmd.Context(), *duration); !errors.Is(err, context.Canceled) {
			return err
		}
		return nil
	}
	return notAClient(cmd)
}

func demo(ctx context.Context, duration time.Duration) (err error) {
	dir, err := os.MkdirTemp("", "tarn-demo-")
	if err != nil {
		return err
	}
	var nodes []*node.Node
	defer func() {
		for _, n := range slices.Backward(nodes) {
			err = cmp.Or(n.Close(), err)
		}
		err = cmp.Or(os.RemoveAll(dir), err)
	}()
	var addresses []string
	for i := range 3 {
		n, err := startDemoNode(ctx, dir, i, addresses)
		if err != nil {
			return err
		}
		nodes, addresses = append(nodes, n), append(addresses, n.Address())
	}
	c, err := client.Connect(ctx, addresses[0])
	if err != nil {
		return err
	}
	defer c.Close()
	if _, err := c.Exec(ctx, demoDatasets); err != nil {
		return err
	}
	if _, err := fmt.Printf(demoGuide, strings.Join(addresses, ", "), addresses[0], addresses[0]); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if duration > 0 {
		defer time.AfterFunc(duration, stop).Stop()
	}
	flows, ctx := errgroup.WithContext(ctx)
	flows.Go(func() error { return writeClicks(ctx, c) })
	flows.Go(func() error { return showClicks(ctx, c) })
	return flows.Wait()
}

// startDemoNode takes the usual port if it is free, so that commands need no --server.
func startDemoNode(ctx context.Context, dir string, i int, join []string) (*node.Node, error) {
	config := node.Config{
		Dir: filepath.Join(dir, fmt.Sprint(i)), Archive: filepath.Join(dir, "archive"),
		Listen: fmt.Sprintf("127.0.0.1:%d", demoFirstPort+i), Join: join, Logger: newLogger("text", slog.LevelError),
	}
	if n, err := node.Start(ctx, config); !errors.Is(err, port.ErrAddressInUse) {
		return n, err
	}
	config.Listen = "127.0.0.1:0"
	return node.Start(ctx, config)
}

func writeClicks(ctx context.Context, c *client.Client) error {
	producer, err := c.NewProducer(ctx, "clicks")
	pages := []string{"/", "/docs", "/docs/sdk", "/download", "/pricing", "/blog"}
	for err == nil {
		now, page, loadMillis := time.Now(), pages[rand.N(len(pages))], float64(200+rand.N(3000))/10
		_, err = producer.WriteSync(ctx, []any{now, page, rand.N(1000), loadMillis})
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(rand.N(100 * time.Millisecond)):
		}
	}
	return err
}

// showClicks prints a row every second or so, as it comes back from the cluster.
func showClicks(ctx context.Context, c *client.Client) error {
	sub, err := c.Subscribe(ctx, "clicks")
	if err != nil {
		return err
	}
	var shown time.Time
	for n := 1; ; n++ {
		record, err := sub.Next(ctx)
		if err == nil && time.Since(shown) >= time.Second {
			shown = time.Now()
			_, err = fmt.Printf("row %-5d %s\n", n, record.Row)
		}
		if err != nil {
			return err
		}
	}
}
