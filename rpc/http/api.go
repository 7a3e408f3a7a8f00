package http

import (
	"context"
	_ "embed"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tarnstore/tarn/rpc/client"
)

// At once, on one node. More wait their turn.
const (
	statementsMax  = 128
	readsMax       = 512
	smallWritesMax = 128
	largeWritesMax = 32
	// A file that is compressed, Avro or Parquet can take 128 MiB to read, or gigabytes of temporary files.
	packedWritesMax = 4
	// The rows of small writes are held whole, and the tiniest take a hundred times their text.
	smallBytesMax = 4 << 20
)

//go:embed openapi.json
var openAPI []byte

type api struct {
	client                                 func(context.Context) (*client.Client, error)
	smallWrites, largeWrites, packedWrites *semaphore.Weighted
}

// API returns the routes under /v1. It takes a function that gives a client with the rights of a request's sender.
func API(connect func(context.Context) (*client.Client, error)) []Route {
	a := &api{connect, semaphore.NewWeighted(smallBytesMax), semaphore.NewWeighted(largeWritesMax), semaphore.NewWeighted(packedWritesMax)}
	reads := semaphore.NewWeighted(readsMax)
	return []Route{
		{"POST /v1/sql", SignedIn, Queued(semaphore.NewWeighted(statementsMax), a.sql)},
		{"POST /v1/datasets/{name}/rows", SignedIn, a.write},
		{"GET /v1/datasets/{name}/rows", SignedIn, Queued(reads, func(x *Exchange) error { return a.read(x, false) })},
		{"GET /v1/datasets/{name}/changes", SignedIn, Queued(reads, func(x *Exchange) error { return a.read(x, true) })},
		{"GET /v1/status", SignedIn, a.status},
		{"GET /v1/openapi.json", Public, func(x *Exchange) error {
			x.Header().Set("Content-Type", "application/json")
			_, err := x.Write(openAPI)
			return err
		}},
	}
}

func (a *api) status(x *Exchange) error {
	c, err := a.client(x.Request.Context())
	if err != nil {
		return err
	}
	s, err := c.Status(x.Request.Context())
	if err != nil {
		return err
	}
	return x.JSON(map[string]any{
		"healthy": s.Healthy, "nodes": s.Nodes, "nodes_up": s.NodesUp, "survives": s.Survives,
		"streams": s.Streams, "partitions": s.Partitions, "tables": s.Tables, "buckets": s.Buckets,
		"archive": s.Archive, "archive_lag_s": s.ArchiveLag.Round(time.Millisecond).Seconds(), "archive_lag_bytes": s.ArchiveLagBytes,
		"problems": append([]string{}, s.Problems...), "warnings": append([]string{}, s.Warnings...), "advice": append([]string{}, s.Advice...),
	})
}
