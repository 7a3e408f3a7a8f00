package raft

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	hraft "github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/disk"
)

const (
	boltFile       = "entries.bolt"
	boltSyncedFile = "synced"
)

var (
	boltBaseKey      = []byte("base")
	boltSyncedFormat = disk.Format{Name: "the end of the metadata log", Magic: "TEND", Version: 1}
	boltBaseFormat   = disk.Format{Name: "the start of the metadata log", Magic: "TBAS", Version: 1}
)

// boltLog keeps the metadata group's entries in raft-boltdb. Each is stored as
// its frame, because BoltDB has no checksums of its own. BoltDB uses the real
// file system, whatever vfs.FS the host has.
type boltLog struct {
	opts log.Options
	bolt *raftboltdb.BoltStore

	mu   sync.RWMutex
	tips []log.Tip // the base, then one for each entry
}

func openBolt(opts log.Options) (*raftboltdb.BoltStore, error) {
	return raftboltdb.New(raftboltdb.Options{
		Path:        opts.FS.PathJoin(opts.Dir, boltFile),
		BoltOptions: &bbolt.Options{Timeout: time.Second},
	})
}

func createBoltLog(opts log.Options, base log.Tip) error {
	if err := disk.MakeDir(opts.FS, opts.Dir); err != nil {
		return err
	}
	bolt, err := openBolt(opts)
	if err != nil {
		return err
	}
	err = bolt.Set(boltBaseKey, boltBaseFormat.Seal(encodeTip(base)))
	return errors.Join(err, bolt.Close(), storeSynced(opts, base.Index))
}

func openBoltLog(opts log.Options) (*boltLog, error) {
	b := &boltLog{opts: opts}
	err := guarded(func() (err error) {
		if b.bolt, err = openBolt(opts); err != nil {
			return boltError(err)
		}
		return b.load()
	})
	if err == nil {
		err = b.checkSynced()
	}
	if err == nil {
		return b, nil
	}
	if b.bolt != nil {
		err = errors.Join(err, b.Close())
	}
	return nil, fmt.Errorf("%s: %w", opts.FS.PathJoin(opts.Dir, boltFile), err)
}

// guarded turns into an error what BoltDB does on a damaged file: it panics, or reads
// past the end of its mapping.
func guarded(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = disk.Corruptf("%v", cause)
		}
	}()
	return use()
}

// storeSynced records the last index beside the database, because BoltDB answers a damaged
// root page by silently going back one transaction.
func storeSynced(opts log.Options, last log.Index) error {
	return boltSyncedFormat.Store(opts.FS, opts.FS.PathJoin(opts.Dir, boltSyncedFile), disk.AppendUints(nil, uint64(last)))
}

func (b *boltLog) checkSynced() error {
	body, err := boltSyncedFormat.Load(b.opts.FS, b.opts.FS.PathJoin(b.opts.Dir, boltSyncedFile))
	if err != nil {
		return disk.MissingIsCorrupt(err)
	}
	_, tip := b.Bounds()
	if synced := log.Index(disk.ReadFields(body).Uint()); tip.Index < synced {
		return disk.Corruptf("it ends at entry %d, and %d was synced", tip.Index, synced)
	}
	return nil
}

// boltError takes for damage whatever does not come from the operating system.
func boltError(err error) error {
	var errno syscall.Errno
	var pathErr *fs.PathError
	if errors.As(err, &errno) || errors.As(err, &pathErr) || errors.Is(err, bolterrors.ErrTimeout) || errors.Is(err, disk.ErrCorrupt) {
		return err
	}
	return disk.Corruptf("%v", err)
}

func (b *boltLog) load() error {
	sealed, err := b.bolt.Get(boltBaseKey)
	if err != nil {
		return boltError(err)
	}
	body, err := boltBaseFormat.Unseal(sealed)
	if err != nil {
		return err
	}
	last, err := b.bolt.LastIndex()
	if err != nil {
		return boltError(err)
	}
	tip := readTip(disk.ReadFields(body))
	for b.tips = []log.Tip{tip}; tip.Index < log.Index(last); b.tips = append(b.tips, tip) {
		frame, err := b.frame(tip.Index + 1)
		if err != nil {
			return err
		}
		e, err := log.ParseFrame(frame)
		if err == nil {
			err = tip.Admit(e.Header)
		}
		if err != nil {
			return err
		}
		tip = e.Tip()
	}
	return nil
}

func (b *boltLog) frame(index log.Index) ([]byte, error) {
	var stored hraft.Log
	if err := guarded(func() error { return b.bolt.GetLog(uint64(index), &stored) }); err != nil {
		return nil, boltError(err)
	}
	return stored.Data, nil
}

func (b *boltLog) Bounds() (base, tip log.Tip) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.tips[0], b.tips[len(b.tips)-1]
}

func (b *boltLog) Term(index log.Index) (log.Term, bool) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if index < b.tips[0].Index || index > b.tips[len(b.tips)-1].Index {
		return 0, false
	}
	return b.tips[index-b.tips[0].Index].Term, true
}

func (b *boltLog) Read(first, last log.Index, bytesMax int) (log.Run, error) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if last = min(last, b.tips[len(b.tips)-1].Index); first <= b.tips[0].Index || first > last {
		return log.Run{}, log.ErrAbsent
	}
	var frames []byte
	for index := first; index == first || index <= last && len(frames) < bytesMax; index++ {
		frame, err := b.frame(index)
		if err != nil {
			return log.Run{}, err
		}
		frames = append(frames, frame...)
	}
	return log.ParseRun(frames)
}

// ReadSize is 0, so that the catalog never waits behind other shards' rows.
func (*boltLog) ReadSize(_, _ log.Index, _ int) int { return 0 }

// Append and CutAfter are called by one goroutine at a time.
func (b *boltLog) Append(entries []log.Entry) error {
	_, tip := b.Bounds()
	stored, tips := make([]*hraft.Log, len(entries)), make([]log.Tip, len(entries))
	for i := range entries {
		e := &entries[i]
		if err := tip.Admit(e.Header); err != nil {
			return err
		}
		tip = e.Tip()
		stored[i], tips[i] = &hraft.Log{Index: uint64(e.Index), Term: uint64(e.Term), Data: e.AppendFrame(nil)}, tip
	}
	if err := guarded(func() error { return b.bolt.StoreLogs(stored) }); err != nil {
		return err
	}
	if err := storeSynced(b.opts, tip.Index); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tips = append(b.tips, tips...)
	return nil
}

func (b *boltLog) CutAfter(index log.Index) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := storeSynced(b.opts, index); err != nil {
		return err
	}
	if err := guarded(func() error { return b.bolt.DeleteRange(uint64(index+1), math.MaxUint64) }); err != nil {
		return err
	}
	b.tips = b.tips[:index+1-b.tips[0].Index]
	return nil
}

// TrimThrough moves the base first; entries that a crash leaves before it are ignored.
func (b *boltLog) TrimThrough(index log.Index) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if index <= b.tips[0].Index {
		return nil
	}
	kept := b.tips[index-b.tips[0].Index:]
	if err := guarded(func() error { return b.bolt.Set(boltBaseKey, boltBaseFormat.Seal(encodeTip(kept[0]))) }); err != nil {
		return err
	}
	b.tips = kept
	return guarded(func() error { return b.bolt.DeleteRange(0, uint64(index)) })
}

func (b *boltLog) Close() error { return b.bolt.Close() }
