package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/tarnstore/tarn/rpc/client"
)

// windowBytes is what each client may have on its way, where it counts bytes.
const windowBytes = 16 << 20

type tarnCluster struct {
	*cluster
	addresses []string
	brokers   []string
	client    *client.Client
}

func startTarn(ctx context.Context, c *cluster) (_ *tarnCluster, err error) {
	t := &tarnCluster{cluster: c}
	if t.addresses, err = freeAddresses(2 * nodes); err != nil {
		return nil, err
	}
	t.addresses, t.brokers = t.addresses[:nodes], t.addresses[nodes:]
	if err := buildTarn(ctx, t.program()); err != nil {
		return nil, err
	}
	if err := t.serve(); err != nil {
		return nil, err
	}
	return t, c.until(ctx, func(ctx context.Context) (err error) {
		if t.client == nil {
			if t.client, err = client.Connect(ctx, strings.Join(t.addresses, ",")); err != nil {
				return err
			}
		}
		status, err := t.client.Status(ctx)
		if err == nil && (!status.Healthy || status.Survives == 0) {
			err = fmt.Errorf("the cluster is not whole: %v", status.Problems)
		}
		return err
	})
}

func (t *tarnCluster) program() string { return filepath.Join(t.dir, "tarn") }

func (t *tarnCluster) serve() error {
	for i, address := range t.addresses {
		args := []string{"serve", "--data", t.path(i, "data"), "--listen", address, "--kafka", t.brokers[i], "--profiling", "--join", t.addresses[0]}
		if i == 0 {
			args = append(args[:len(args)-2], "--archive", filepath.Join(t.dir, "archive"))
		}
		if err := t.start(t.program(), args...); err != nil {
			return err
		}
	}
	return nil
}

func (t *tarnCluster) contestant(options string) *contestant {
	return &contestant{
		cluster: t.cluster, tarn: t, brokers: t.brokers,
		newStream: func(ctx context.Context) (stream, error) { return t.newStream(ctx, options) },
		newTable:  func(ctx context.Context) (table, error) { return t.newTable(ctx) },
	}
}

type tarnDataset struct {
	client     *client.Client
	kind, name string
	writers    []*client.Producer
}

func (d *tarnDataset) create(ctx context.Context, columns, options string) error {
	if options != "" {
		options = "WITH (" + options + ")"
	}
	_, err := d.client.Exec(ctx, fmt.Sprintf("CREATE %s %s (%s) %s", d.kind, d.name, columns, options))
	return err
}

func (d *tarnDataset) drop(ctx context.Context) (err error) {
	for _, producer := range d.writers {
		err = errors.Join(err, producer.Close(ctx))
	}
	_, dropErr := d.client.Exec(ctx, fmt.Sprintf("DROP %s %s", d.kind, d.name))
	return errors.Join(err, dropErr)
}

// pour writes a row for as long as fill puts a new value in it.
func (d *tarnDataset) pour(ctx context.Context, bufferBytes int, row any, fill func() bool) error {
	producer, err := d.client.NewProducer(ctx, d.name, client.WithBufferBytes(bufferBytes), client.WithStopOnFailure())
	if err != nil {
		return err
	}
	for err == nil && fill() {
		err = producer.Write(ctx, row, nil)
	}
	return cmp.Or(err, producer.Close(ctx))
}

type (
	tarnStream    struct{ tarnDataset }
	tarnStreamRow struct{ Payload []byte }
)

func (t *tarnCluster) newStream(ctx context.Context, options string) (*tarnStream, error) {
	s := &tarnStream{tarnDataset{client: t.client, kind: "STREAM", name: newName()}}
	if err := s.create(ctx, "payload BINARY NOT NULL", options); err != nil {
		return nil, err
	}
	return s, t.until(ctx, func(ctx context.Context) error { _, err := s.count(ctx); return err })
}

func (s *tarnStream) flood(ctx context.Context, next func() []byte) error {
	var row tarnStreamRow
	return s.pour(ctx, windowBytes, &row, func() bool { row.Payload = next(); return row.Payload != nil })
}

func (s *tarnStream) writer(ctx context.Context) (func([]byte) error, error) {
	producer, err := s.client.NewProducer(ctx, s.name)
	if err != nil {
		return nil, err
	}
	s.writers = append(s.writers, producer)
	return func(payload []byte) error { _, err := producer.WriteSync(ctx, &tarnStreamRow{payload}); return err }, nil
}

func (s *tarnStream) follow(ctx context.Context, each func([]byte) bool) (err error) {
	sub, err := s.client.Subscribe(ctx, s.name)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, sub.Close(ctx)) }()
	// Like the peers' clients, it is handed bytes of the batch, not a copy.
	for row := new(struct{ Payload sql.RawBytes }); ; {
		records, err := sub.Poll(ctx, 0)
		if err != nil {
			return err
		}
		for i := range records {
			if err := records[i].Scan(row); err != nil || !each(row.Payload) {
				return err
			}
		}
	}
}

// offsets are those of the first row that is not yet trimmed, and of the next row, summed over the partitions.
func (s *tarnStream) offsets(ctx context.Context) (hot, end int64, _ error) {
	results, err := s.client.Exec(ctx, "SHOW PARTITIONS FROM "+s.name)
	if err != nil {
		return 0, 0, err
	}
	for _, shown := range results[0].Rows {
		var partition struct {
			Hot *int64 `tarn:"hot_offset"`
			End *int64 `tarn:"end_offset"`
		}
		if err := shown.Scan(&partition); err != nil || partition.End == nil {
			return 0, 0, cmp.Or(err, errors.New("a partition has no leader"))
		}
		hot, end = hot+*partition.Hot, end+*partition.End
	}
	return hot, end, nil
}

func (s *tarnStream) count(ctx context.Context) (int64, error) {
	_, end, err := s.offsets(ctx)
	return end, err
}

type (
	tarnTable struct {
		tarnDataset
		reader *client.Table
	}
	tarnTableRow struct {
		ID      int64
		Payload []byte
	}
)

func (t *tarnCluster) newTable(ctx context.Context) (_ *tarnTable, err error) {
	table := &tarnTable{tarnDataset: tarnDataset{client: t.client, kind: "TABLE", name: newName()}}
	if err = table.create(ctx, "id BIGINT PRIMARY KEY, payload BINARY NOT NULL", "'changelog-producer' = 'lookup'"); err == nil {
		table.reader, err = t.client.Table(ctx, table.name)
	}
	return table, err
}

func (t *tarnTable) load(ctx context.Context, next func() (int64, []byte)) error {
	return t.upsert(ctx, next)
}

func (t *tarnTable) upsert(ctx context.Context, next func() (int64, []byte)) error {
	var row tarnTableRow
	// A table takes fewer bytes a second than a stream, so less keeps it busy.
	return t.pour(ctx, windowBytes/4, &row, func() bool { row.ID, row.Payload = next(); return row.Payload != nil })
}

func (t *tarnTable) get(ctx context.Context, key int64) ([]byte, error) {
	stored, found, err := t.reader.Get(ctx, key)
	if err != nil || !found {
		return nil, err
	}
	var row tarnTableRow
	err = stored.Scan(&row)
	return row.Payload, err
}
