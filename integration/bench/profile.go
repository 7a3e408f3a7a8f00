package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime/pprof"
	"time"

	"golang.org/x/sync/errgroup"
)

var notAName = regexp.MustCompile(`\W+`)

// profile has one more run, and keeps where the client and each node spent their processor time in it.
func (t *tarnCluster) profile(ctx context.Context, dir, name string, d time.Duration, run func() error) error {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	record := func(who string, write func(io.Writer) error) error {
		file, err := os.Create(filepath.Join(dir, fmt.Sprintf("%s.%s.pprof", notAName.ReplaceAllString(name, "-"), who)))
		if err != nil {
			return err
		}
		return errors.Join(write(file), file.Close())
	}
	var fetches errgroup.Group
	for i, address := range t.addresses {
		url := fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%d", address, max(1, d/time.Second))
		fetches.Go(func() error {
			return record(fmt.Sprint("node", i), func(w io.Writer) error { return fetch(ctx, url, w) })
		})
	}
	err := record("client", func(w io.Writer) error {
		if err := pprof.StartCPUProfile(w); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
		return run()
	})
	return errors.Join(err, fetches.Wait())
}

func fetch(ctx context.Context, url string, w io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	if _, err = io.Copy(w, response.Body); response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", url, response.Status)
	}
	return errors.Join(err, response.Body.Close())
}
