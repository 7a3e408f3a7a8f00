package site

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnstore/tarn/archive/store"
	"github.com/tarnstore/tarn/node/catalog"
)

const (
	copiesMax = 16
	// A file above smallBytesMax is streamed, and its upload holds more memory.
	smallBytesMax  = 1 << 20
	largeCopiesMax = 3
)

type digest = [sha256.Size]byte

// copied is an object whose copy has been read back.
type copied struct {
	size     int64
	modified time.Time
	digest   digest
}

// copier makes one store's files be another's, in passes that each do only what is left.
type copier struct {
	from, to store.Store

	mu     sync.Mutex
	copied map[string]copied
}

// isArchived leaves out this package's objects, and whatever else shares the location.
func isArchived(name string) bool {
	own := strings.HasPrefix(name, claimPrefix) || strings.HasPrefix(name, catalogPrefix) || strings.HasPrefix(name, proofPrefix)
	return store.InDatabase(name) || strings.HasPrefix(name, ownDir+"/") && !own
}

// isMutable is true of the files whose names can come to hold something else.
func isMutable(name string) bool {
	return slices.Contains([]string{"snapshot", "schema", "tag"}, path.Base(path.Dir(name)))
}

// ownFiles leaves out what Paimon's readers would see of the cluster that fenced this one. That
// cluster's other files have unique names, and are cleared as orphans.
func ownFiles(state *catalog.State) func(name string) bool {
	datasets := map[string]*catalog.Dataset{}
	for _, d := range state.Datasets {
		dir := d.Database + ".db/" + d.Name
		if d.Branch != "" {
			dir += "/branch/branch-" + d.Branch
		}
		datasets[dir] = d
	}
	return func(name string) bool {
		parts := strings.SplitN(name, "/", 3)
		if len(parts) < 3 || datasets[parts[0]+"/"+parts[1]] == nil {
			return false
		}
		if !isMutable(name) {
			return true
		}
		d := datasets[path.Dir(path.Dir(name))]
		if d == nil || state.Heads[d.ID] == nil || state.Heads[d.ID].Published == nil {
			return false
		}
		kind, id, _ := strings.Cut(path.Base(name), "-")
		number, _ := strconv.ParseInt(id, 10, 64)
		switch kind {
		case "snapshot":
			return number <= state.Heads[d.ID].Published.Number
		case "schema":
			return number <= int64(d.SchemaID)
		case "tag":
			return state.Tags[catalog.TagKey(d.ID, id)] != nil
		}
		return false // a hint, which readers can do without
	}
}

// pass calls mayDelete before it removes from the target what the source no longer has.
func (c *copier) pass(ctx context.Context, wanted func(string) bool, mayDelete func() error) error {
	extra := map[string]int64{}
	for object, err := range c.to.List(ctx, "") {
		if err != nil {
			return err
		} else if isArchived(object.Name) {
			extra[object.Name] = object.Size
		}
	}
	large := make(chan struct{}, largeCopiesMax)
	copies, copyCtx := errgroup.WithContext(ctx)
	copies.SetLimit(copiesMax)
	var vanished []string
	for object, err := range c.from.List(copyCtx, "") {
		if err != nil || copyCtx.Err() != nil {
			copies.Go(func() error { return errors.Join(err, ctx.Err()) })
			break
		} else if !wanted(object.Name) {
			continue
		}
		size, present := extra[object.Name]
		delete(extra, object.Name)
		copies.Go(func() error {
			if object.Size > smallBytesMax {
				large <- struct{}{}
				defer func() { <-large }()
			}
			err := c.copy(copyCtx, object, present && size == object.Size)
			if errors.Is(err, errVanished) {
				c.mu.Lock()
				defer c.mu.Unlock()
				vanished, err = append(vanished, object.Name), nil
			}
			return err
		})
	}
	if err := copies.Wait(); err != nil {
		return err
	}
	if err := mayDelete(); err != nil {
		return err
	}
	return c.to.Delete(ctx, slices.AppendSeq(vanished, maps.Keys(extra))...)
}

var errVanished = errors.New("cleanup has deleted the file")

// copy is told whether the target has something of that name and size.
func (c *copier) copy(ctx context.Context, object store.Object, present bool) error {
	c.mu.Lock()
	before, known := c.copied[object.Name]
	c.mu.Unlock()
	if present && known && before.size == object.Size && before.modified.Equal(object.Modified) && !isMutable(object.Name) {
		return nil
	}
	sum, same := digest{}, false
	var err error
	if present {
		if !known {
			before.digest, err = checksum(ctx, c.to, object)
		}
		if err == nil {
			sum, err = checksum(ctx, c.from, object)
		}
		same = err == nil && sum == before.digest // after an error, transfer finds out whose it was
	}
	if !same {
		if sum, err = c.transfer(ctx, object); err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.copied[object.Name] = copied{size: object.Size, modified: object.Modified, digest: sum}
	return nil
}

// openObject reads a small object whole, since it may have been replaced since it was listed.
func openObject(ctx context.Context, s store.Store, object store.Object) (io.ReadCloser, error) {
	if object.Size > smallBytesMax {
		return s.Read(ctx, object.Name, 0, object.Size)
	}
	data, err := s.Get(ctx, object.Name)
	return io.NopCloser(bytes.NewReader(data)), err
}

func readInto(ctx context.Context, w io.Writer, s store.Store, object store.Object) (digest, error) {
	r, err := openObject(ctx, s, object)
	if err != nil {
		return digest{}, err
	}
	defer func() { _ = r.Close() }()
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(hash, w), r)
	return digest(hash.Sum(nil)), err
}

func checksum(ctx context.Context, s store.Store, object store.Object) (digest, error) {
	return readInto(ctx, io.Discard, s, object)
}

// transfer copies an object, and reads it back.
func (c *copier) transfer(ctx context.Context, object store.Object) (digest, error) {
	w, err := c.to.Create(ctx, object.Name)
	if err != nil {
		return digest{}, err
	}
	defer w.Abort()
	sent, err := readInto(ctx, w, c.from, object)
	if errors.Is(err, store.ErrNotFound) {
		return digest{}, errVanished
	} else if err != nil {
		return digest{}, err
	}
	if err := w.Commit(); err != nil {
		return digest{}, err
	}
	stored, err := checksum(ctx, c.to, object)
	if err == nil && stored != sent {
		err = fmt.Errorf("%s reads back differently from what was written", c.to.URL(object.Name))
	}
	return sent, err
}
