package bucket

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/atomicfs"
	"golang.org/x/sync/semaphore"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/raft"
)

const (
	storeVersion = 1
	// damagedFile asks the next start for a new store, since compactions cannot get past a bad block.
	damagedFile   = "DAMAGED"
	damagedSuffix = ".damaged"

	memtableBytesDefault = 64 << 20
	// The memtables are taken out of this.
	blockCacheBytes = 256 << 20

	// unappliedBytesMax bounds the results that all leaders keep until Pebble has them.
	unappliedBytesMax = 2 * log.PayloadBytesMax
	// draftsMax bounds the entries that are being built at once.
	draftsMax = 4
)

// Options say where a Store is.
type Options struct {
	FS            vfs.FS
	Dir           string
	Logger        *slog.Logger
	MemtableBytes uint64 // 0 for the default
	// Reload, if not nil, gives load what the archive has of a bucket whose rows are lost.
	Reload func(_ context.Context, _ *raft.Shard, load func(*Archived) error) error

	// For tests.
	stallMax time.Duration
	exit     func()
}

// Store holds the rows of all of a node's buckets. It implements raft.KeyedStore.
type Store struct {
	Options
	db        *pebble.DB
	health    *health
	unapplied *semaphore.Weighted
	drafts    *semaphore.Weighted
	dropping  bool // only Drop uses it: one is not flushed yet

	mu        sync.Mutex // guards the rest
	spaces    map[raft.ReplicaID]space
	lastSpace space
	closed    bool
	caches    map[uint64]*cache // by table
}

// OpenStore sets a damaged store aside and starts an empty one. Each bucket then replays its
// log, or, if that no longer starts at the beginning, is rebuilt from another replica or the archive.
func OpenStore(o Options) (*Store, error) {
	s, err := openStore(o)
	if errors.Is(err, disk.ErrCorrupt) {
		o.Logger.Error("rebuilding the tables' rows", "error", err, "old", o.Dir+damagedSuffix)
		if err = o.FS.RemoveAll(o.Dir + damagedSuffix); err == nil {
			err = disk.Rename(o.FS, o.Dir, o.Dir+damagedSuffix)
		}
		if err == nil {
			s, err = openStore(o)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.Dir, err)
	}
	return s, nil
}

func openStore(o Options) (*Store, error) {
	if _, err := o.FS.Stat(o.FS.PathJoin(o.Dir, damagedFile)); err == nil {
		return nil, disk.Corruptf("a damaged block was found before the restart")
	}
	s := &Store{
		Options: o, health: &health{Options: o}, unapplied: semaphore.NewWeighted(unappliedBytesMax), drafts: semaphore.NewWeighted(draftsMax),
		spaces: map[raft.ReplicaID]space{}, caches: map[uint64]*cache{},
	}
	if err := disk.MakeDir(o.FS, o.Dir); err != nil {
		return nil, err
	}
	var err error
	if s.db, err = pebble.Open(o.Dir, s.pebbleOptions()); err != nil {
		return nil, o.whyNotOpen(err)
	}
	if err = s.checkVersion(); err == nil {
		err = s.loadSpaces()
	}
	if err != nil {
		return nil, errors.Join(fromPebble(err), s.db.Close())
	}
	return s, nil
}

// whyNotOpen takes for damage all that is neither the system's refusal nor a later format. Pebble
// marks only some damage as such: not a file of the wrong size, nor garbled options.
func (o Options) whyNotOpen(err error) error {
	marker, _ := atomicfs.ReadMarker(o.FS, o.Dir, "format-version")
	if version, _ := strconv.ParseUint(marker, 10, 32); version > uint64(pebble.FormatNewest) {
		return disk.Newer("Pebble's store", uint32(version), uint32(pebble.FormatNewest))
	}
	if errors.As(err, new(syscall.Errno)) || errors.As(err, new(*os.PathError)) {
		return disk.MissingIsCorrupt(fromPebble(err))
	}
	return disk.Corruptf("%v", err)
}

func (s *Store) pebbleOptions() *pebble.Options {
	o := &pebble.Options{
		FS: orderedMarkers{s.FS}, Logger: s.health, DisableWAL: true, FormatMajorVersion: pebble.FormatTableFormatV6,
		CacheSize: blockCacheBytes, MemTableSize: memtableBytesDefault,
		// By default writes stall at twelve levels in L0, which a bulk load soon reaches.
		L0StopWritesThreshold: 24, LBaseMaxBytes: 256 << 20,
		CompactionConcurrencyRange: func() (int, int) { return 1, 2 },
		EventListener:              s.health.listener(),
	}
	if s.MemtableBytes != 0 {
		o.MemTableSize = s.MemtableBytes
	}
	o.Levels[0].FilterPolicy, o.TargetFileSizes[0] = bloom.FilterPolicy(10), 16<<20
	return o
}

func (s *Store) checkVersion() error {
	stored, err := get(s.db, directory.key(nil))
	if err != nil {
		return err
	} else if stored == nil {
		return s.db.Set(directory.key(nil), binary.AppendUvarint(nil, storeVersion), pebble.NoSync)
	}
	if version, _ := binary.Uvarint(stored); version > storeVersion {
		return disk.Newer("the store of tables", uint32(version), storeVersion)
	}
	return nil
}

// Damaged reports whether a bad block has been met, which takes a restart to mend.
func (s *Store) Damaged() bool { return s.health.metDamage.Load() }

// Disk returns the size of the store's files, and how much of it is due to be compacted.
// It alone may be called after Close.
func (s *Store) Disk() (bytes, debt uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return 0, 0
	}
	m := s.db.Metrics()
	return m.DiskSpaceUsage(), m.Compact.EstimatedDebt
}

// Close must follow that of every shard and View. It flushes, so that the next start replays nothing.
func (s *Store) Close() error {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	return errors.Join(s.flush(), s.db.Close())
}

// get returns nil for an absent key. No stored value is empty.
func get(from pebble.Reader, key []byte) ([]byte, error) {
	value, closer, err := from.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, fromPebble(err)
	}
	return append([]byte(nil), value...), closer.Close()
}

func fromPebble(err error) error {
	if pebble.IsCorruptionError(err) {
		return disk.Corruptf("%v", err)
	}
	return err
}
