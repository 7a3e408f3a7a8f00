package log

import (
	"cmp"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tarnstore/tarn/log/disk"
)

const (
	// journaledBytesMax is where writing an append twice costs more than the sync that it saves.
	journaledBytesMax = 64 << 10
	// journalBytesDefault bounds what a restart replays, and how often each busy segment is synced.
	journalBytesDefault = 8 << 20
	// A file grows by zeros in steps, since a sync that changes its length takes a second write.
	journalStepBytes = 256 << 10
	journalRetry     = time.Second
)

// Journal lets the small appends of many logs share one sync. It records what each wrote to its
// segment, and forgets that once the segment has been synced.
//
// Two files take turns: one is written while the other is drained. When neither can be written,
// logs sync their own segments, so a journal that fails or falls behind only costs speed.
type Journal struct {
	FS        vfs.FS
	Dir       string // holds the journal's files and, below it, the logs
	FileBytes int64  // a file is full once it holds this much; 0 for the default
	Logger    *slog.Logger

	// writing is held while a group is stored, and guards the fields up to the next lock.
	writing sync.Mutex
	current *journalFile // nil until one is free

	// mending is held while a file is drained or replayed, and guards the next field.
	mending   sync.Mutex
	recovered int // files

	mu        sync.Mutex // guards the rest, and the files' logs
	files     [2]journalFile
	gathering *group
	retryAt   time.Time
	draining  bool
	drainers  sync.WaitGroup
}

// journalFile is free, current, or full and waiting to be drained.
type journalFile struct {
	full bool
	logs map[string]*Log // that have records here, by name; nil for one of an earlier process

	// Used by the writer while the file is current, and by the drainer while it is full.
	path       string
	file       vfs.File // nil before the first use, and after a failure
	generation uint64   // tells this use's groups from what is left of earlier ones
	end, size  int64
}

// group is the records that share a sync.
type group struct {
	data   *[]byte
	logs   []*Log
	done   chan struct{}
	stored bool
}

var groupBuffers = sync.Pool{New: func() any { return new(make([]byte, groupHeaderSize)) }}

func (j *Journal) path(file int) string { return j.FS.PathJoin(j.Dir, fmt.Sprint("journal-", file)) }

// nameOf is what records call a log, so that a data directory can be moved.
func (j *Journal) nameOf(dir string) (string, error) { return filepath.Rel(j.Dir, dir) }

func (j *Journal) fileBytes() int64 { return cmp.Or(j.FileBytes, journalBytesDefault) }

// store reports whether some frames, which l has written at the end of its last segment, are now durable.
func (j *Journal) store(l *Log, frames []byte) bool {
	j.mu.Lock()
	g, first := j.gathering, j.gathering == nil
	if first {
		g = &group{data: groupBuffers.Get().(*[]byte), done: make(chan struct{})}
		j.gathering, *g.data = g, (*g.data)[:groupHeaderSize]
	}
	*g.data = appendRecord(*g.data, l.name, l.last(), frames)
	g.logs = append(g.logs, l)
	j.mu.Unlock()
	if first {
		j.commit(g)
	}
	<-g.done
	return g.stored
}

// commit closes a group once the one before it is synced, and stores it.
func (j *Journal) commit(g *group) {
	j.writing.Lock()
	defer j.writing.Unlock()
	defer close(g.done)
	defer groupBuffers.Put(g.data)
	j.mu.Lock()
	j.gathering = nil
	f := j.currentLocked()
	for i := 0; f != nil && i < len(g.logs); i++ {
		f.logs[g.logs[i].name] = g.logs[i]
	}
	j.mu.Unlock()
	if f == nil {
		return
	}
	err := f.write(j, *g.data)
	g.stored = err == nil
	if err != nil && f.file != nil {
		_ = f.file.Close() // what it holds is unknown now, so it is made anew once it is drained
		f.file = nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if err != nil {
		j.retryAt = time.Now().Add(journalRetry)
		j.Logger.Warn("the journal failed, so shards sync their own logs for now", "error", err)
	}
	if err != nil || f.end >= j.fileBytes() {
		f.full, j.current = true, nil
		j.drainLocked()
	}
}

// currentLocked returns nil if no file can be written now. It needs both locks.
func (j *Journal) currentLocked() *journalFile {
	if j.current != nil || time.Now().Before(j.retryAt) {
		return j.current
	}
	for i := range j.files {
		if f := &j.files[i]; !f.full {
			f.path, f.generation, f.end, f.logs = j.path(i), rand.Uint64(), 0, map[string]*Log{}
			j.current = f
			break
		}
	}
	j.drainLocked()
	return j.current
}

func (f *journalFile) write(j *Journal, data []byte) (err error) {
	if f.file == nil {
		if f.file, err = j.FS.Create(f.path, vfs.WriteCategoryUnspecified); err != nil {
			return err
		}
		f.size = 0
		if err := disk.SyncDir(j.FS, j.Dir); err != nil {
			return err
		}
	}
	sealGroup(data, f.generation)
	at := f.end
	if f.end += int64(len(data)); f.end > f.size {
		data = append(data, make([]byte, min(journalStepBytes, j.fileBytes()))...)
		f.size = at + int64(len(data))
	}
	if _, err := f.file.WriteAt(data, at); err != nil {
		return err
	}
	return f.file.SyncData()
}
