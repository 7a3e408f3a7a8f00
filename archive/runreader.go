package archive

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/tarnstore/tarn/archive/paimon"
	"github.com/tarnstore/tarn/archive/parquet"
	"github.com/tarnstore/tarn/archive/store"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/evolve"
	"github.com/tarnstore/tarn/log/row"
)

// run is files that hold each key at most once, in order.
type run []*paimon.Entry

func (r run) sequence() int64 { return r[0].File.MaxSequence }

func (r run) size() (rows, bytes int64) {
	for _, e := range r {
		rows, bytes = rows+e.File.Rows, bytes+e.File.Size
	}
	return rows, bytes
}

// runReader goes through a run, with its rows in the dataset's present schema.
type runReader struct {
	*Dataset
	shape  *shape
	filter *Filter
	files  run // not opened yet

	access    access
	opened    store.File
	file      *parquet.Reader
	columns   []row.Field
	converter *evolve.Converter
	encoded   [2][]byte

	// The present row.
	op     row.Op
	values [][]byte
	order  []byte
}

// next reports whether there is another row.
func (r *runReader) next(ctx context.Context) (bool, error) {
	for {
		for r.file == nil {
			if len(r.files) == 0 {
				return false, nil
			} else if err := r.open(ctx); err != nil {
				return false, err
			}
		}
		cells, err := r.file.Next()
		if err == io.EOF {
			r.close()
			continue
		} else if err != nil {
			return false, r.blame(ctx, err)
		}
		r.op = row.Op(cell.Long(cells[0]))
		if r.converter.Identity() {
			r.values = append(r.values[:0], cells[1:]...)
		} else {
			r.encoded[0] = cell.Join(r.encoded[0][:0], r.columns, cells[1:])
			r.encoded[1], _ = r.converter.Append(r.encoded[1][:0], r.encoded[0])
			r.values, _ = cell.Split(r.values[:0], r.shape.fields, r.encoded[1])
		}
		r.order = r.shape.appendOrder(r.order[:0], r.values)
		return true, nil
	}
}

// open takes the next file, and leaves it closed if the filter rules it out.
func (r *runReader) open(ctx context.Context) (err error) {
	e := r.files[0]
	r.files, r.access = r.files[1:], access{Place: r.Place, size: e.File.Size}
	if r.columns, err = r.shape.fieldsAt(e.File.SchemaID); err != nil || !r.filter.admitsFile(r.columns, r.columns, &e.File) {
		return err
	} else if r.converter, err = evolve.New(r.columns, r.shape.fields); err != nil {
		return err
	} else if r.access.path, err = r.path(e); err != nil {
		return err
	}
	policy := store.Policy{Owner: r.ID, BytesMax: r.Table.CacheDiskBytes, Retention: r.Table.CacheRetention}
	if r.opened, err = r.Cache.Files.Open(ctx, r.Store, r.access.path, e.File.Size, policy); err != nil {
		return r.access.blame(ctx, r.access.note(err))
	}
	if r.file, err = parquet.Open(notedFile{r.opened, &r.access}, e.File.Size, slices.Insert(slices.Clone(r.columns), 0, kindField)); err != nil {
		return r.blame(ctx, err)
	}
	if len(r.filter.limited) > 0 {
		r.file.Keep(func(bounds func(int) (low, high []byte)) bool {
			return r.filter.admits(r.columns, func(i int) ([]byte, []byte) { return bounds(i + 1) })
		})
	}
	return nil
}

func (r *runReader) blame(ctx context.Context, err error) error {
	r.close()
	r.Cache.Files.Forget(r.Store, r.access.path)
	return r.access.blame(ctx, err)
}

func (r *runReader) close() {
	if r.file != nil {
		_ = r.file.Close() // only read
	}
	if r.opened != nil {
		_ = r.opened.Close() // likewise
	}
	r.file, r.opened = nil, nil
}

// merged yields, in order, the newest row of each key in some runs, deletes included. The runs
// come oldest first. A row is valid until the next.
func (d *Dataset) merged(ctx context.Context, s *shape, runs []run, filter *Filter) iter.Seq2[*runReader, error] {
	return func(yield func(*runReader, error) bool) {
		// readers has those with a row, and stale those of them whose row is done with.
		var readers, stale []*runReader
		for _, files := range slices.Backward(runs) {
			r := &runReader{Dataset: d, shape: s, filter: filter, files: files}
			defer r.close()
			readers, stale = append(readers, r), append(stale, r)
		}
		for {
			for _, r := range stale {
				if more, err := r.next(ctx); err != nil {
					yield(nil, err)
					return
				} else if !more {
					readers = slices.DeleteFunc(readers, func(other *runReader) bool { return other == r })
				}
			}
			if stale = leastOf(stale[:0], readers); len(stale) == 0 || !yield(stale[0], nil) {
				return
			}
		}
	}
}

// leastOf appends the readers that are at the least key, in their order.
func leastOf(least, readers []*runReader) []*runReader {
	for _, r := range readers {
		order := 0
		if len(least) > 0 {
			order = bytes.Compare(r.order, least[0].order)
		}
		if order < 0 {
			least = least[:0]
		}
		if order <= 0 {
			least = append(least, r)
		}
	}
	return least
}

// group is the runs of one partition, oldest first.
type group struct {
	prefix []byte // of the places of its keys
	runs   []run
}

// groups divides some buckets' files of one kind by partition, in order.
func (c *Contents) groups(kind string, buckets ...int) ([]*group, error) {
	// One partition can be stored in more ways than one, as that of no columns is. Its prefix is unique.
	byPartition, byPrefix := map[string]*group{}, map[string]*group{}
	var groups []*group
	for _, position := range buckets {
		for _, e := range c.filesOf(position, kind) {
			g := byPartition[string(e.Partition)]
			if g == nil {
				prefix, err := c.prefixOf(e)
				if err != nil {
					return nil, c.damaged(c.snapshotPath(c.Number()), fmt.Errorf("the partition of %s: %w", e.File.Name, err))
				}
				if g = byPrefix[string(prefix)]; g == nil {
					g = &group{prefix: prefix}
					byPrefix[string(prefix)], groups = g, append(groups, g)
				}
				byPartition[string(e.Partition)] = g
			}
			if n := len(g.runs); n == 0 || g.runs[n-1].sequence() != e.File.MaxSequence || g.runs[n-1][0].Bucket != position {
				g.runs = append(g.runs, nil)
			}
			g.runs[len(g.runs)-1] = append(g.runs[len(g.runs)-1], e)
		}
	}
	slices.SortFunc(groups, func(a, b *group) int { return bytes.Compare(a.prefix, b.prefix) })
	return groups, nil
}

func (d *Dataset) prefixOf(e *paimon.Entry) (prefix []byte, err error) {
	if isSide(kindOf(e.File.Name)) {
		return nil, nil
	}
	values, err := d.partitionOf(e)
	for i, value := range values {
		prefix = cell.AppendOrdered(prefix, &d.Table.Fields[d.Table.Partition[i]].Type, value)
	}
	return prefix, err
}
