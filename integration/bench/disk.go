package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"
)

// diskCeiling is a third of what three writers get together, each appending a MiB and syncing it.
func diskCeiling(ctx context.Context, dir string, d time.Duration) (figures, error) {
	var written atomic.Int64
	block, started := noise(1<<20), time.Now()
	path := func(writer int) string { return filepath.Join(dir, fmt.Sprint("ceiling", writer)) }
	err := together(ctx, nodes, func(_ context.Context, writer int) error {
		file, err := os.Create(path(writer))
		if err != nil {
			return err
		}
		for n := int64(0); err == nil && time.Since(started) < d; n++ {
			if _, err = file.Write(block.at(n)); err == nil {
				err = syscall.Fdatasync(int(file.Fd()))
			}
			written.Add(int64(block.size))
		}
		return errors.Join(err, file.Close())
	})
	rate := float64(written.Load()) / nodes / 1e6 / time.Since(started).Seconds()
	for writer := range nodes {
		err = errors.Join(err, os.Remove(path(writer)))
	}
	return figures{megabytesPerSecond: rate}, err
}
