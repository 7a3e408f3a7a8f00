package log

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/errgroup"

	"github.com/tarnstore/tarn/log/disk"
)

const pageBytes = 4 << 10

// Replay makes the directory of a log that is not open hold all that the log has acknowledged, and
// the journal then leaves it alone. The first call tries that for every log, with what an earlier process left.
func (j *Journal) Replay(dir string) error {
	j.mending.Lock()
	defer j.mending.Unlock()
	name, err := j.nameOf(dir)
	if err == nil {
		err = j.recover()
	}
	for i := 0; err == nil && i < len(j.files); i++ {
		j.mu.Lock()
		l, held := j.files[i].logs[name]
		j.mu.Unlock()
		if held {
			err = j.release(i, name, l)
		}
	}
	if err != nil {
		return fmt.Errorf("log %s: putting back what the journal has: %w", dir, err)
	}
	return nil
}

// Abandon is Replay for a log that is about to be deleted or moved away, whether or not it can be made whole.
func (j *Journal) Abandon(dir string) {
	if err := j.Replay(dir); err != nil {
		j.Logger.Warn("a replica that is given up may lack its last entries", "error", err)
		j.mending.Lock()
		defer j.mending.Unlock()
		name, _ := j.nameOf(dir) // Replay has had the same error
		for i := range j.files {
			j.forget(i, name)
		}
	}
}

// recover replays, once, the files of an earlier process. It keeps a file for the logs that could
// not be given their records, so that they hold up no other. It needs mending held.
func (j *Journal) recover() error {
	for ; j.recovered < len(j.files); j.recovered++ {
		i := j.recovered
		failures, err := j.replayFile(i, func(string) bool { return true })
		if err != nil {
			return err
		} else if len(failures) == 0 {
			if err := errors.Join(j.FS.RemoveAll(j.path(i)), disk.SyncDir(j.FS, j.Dir)); err != nil {
				return err
			}
			continue
		}
		j.mu.Lock()
		j.files[i] = journalFile{full: true, path: j.path(i), logs: map[string]*Log{}}
		for name := range failures {
			j.files[i].logs[name] = nil
		}
		j.mu.Unlock()
	}
	return nil
}

// readJournal gives zeros for a page that twice cannot be read, since waiting for it would stop every log for good.
func (j *Journal) readJournal(path string) (data []byte, err error) {
	if data, err = disk.ReadFile(j.FS, path); !disk.Unreadable(err) {
		return data, err
	}
	file, err := j.FS.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	for at := 0; at < len(data); at += pageBytes {
		page := data[at:min(at+pageBytes, len(data))]
		if err = readFull(file, page, int64(at)); disk.Unreadable(err) {
			err = readFull(file, page, int64(at))
		}
		if disk.Unreadable(err) {
			j.Logger.Error("a page of the journal cannot be read", "byte", at, "error", err)
			clear(page)
		} else if err != nil {
			return nil, err
		}
	}
	return data, nil
}

// replayFile writes a file's records to their segments again, and returns the logs for which that failed.
// A place in a segment only ever has one content, so neither the order nor a repeat matters.
func (j *Journal) replayFile(file int, wanted func(log string) bool) (failures map[string]error, _ error) {
	data, err := j.readJournal(j.path(file))
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	records, damaged, err := parseJournal(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", j.path(file), err)
	} else if damaged {
		j.Logger.Warn("part of the journal is damaged or unfinished", "file", j.path(file))
	}
	byLog := map[string][]target{}
	for to := range records {
		if wanted(to.log) {
			byLog[to.log] = append(byLog[to.log], to)
		}
	}
	var mu sync.Mutex
	var rewrites errgroup.Group
	rewrites.SetLimit(flushesMax)
	failures = map[string]error{}
	for log, segments := range byLog {
		rewrites.Go(func() error {
			o := Options{FS: j.FS, Dir: j.FS.PathJoin(j.Dir, log)}
			for _, to := range segments {
				if err := o.rewrite(to, records[to]); err != nil {
					mu.Lock()
					failures[log] = err
					mu.Unlock()
				}
			}
			return nil
		})
	}
	return failures, rewrites.Wait()
}

// rewrite passes over a segment that is gone, was replaced, or is one that Open will refuse.
func (o Options) rewrite(to target, records []record) error {
	s, err := o.readHeader(to.number)
	if refused(err) || err == nil && s.nonce != to.nonce {
		return nil
	} else if err != nil {
		return err
	}
	file, err := o.FS.OpenReadWrite(o.path(to.number, segmentSuffix), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	for _, r := range records {
		if _, err := file.WriteAt(r.frames, r.position); err != nil {
			return errors.Join(err, file.Close())
		}
		s.size = max(s.size, r.position+int64(len(r.frames)))
	}
	if err := errors.Join(file.SyncData(), file.Close()); err != nil {
		return err
	}
	// All before a record was durable when it was made, so a gap that is left is damage and no torn tail.
	mark, err := openWatermark(o)
	if refused(err) {
		return nil
	} else if err != nil {
		return err
	}
	if cmp.Or(cmp.Compare(s.number, mark.segment), cmp.Compare(s.size, mark.size)) > 0 {
		err = errors.Join(mark.raise(s), mark.sync())
	}
	return errors.Join(err, mark.file.Close())
}

func refused(err error) bool { return isDamage(err) || errors.Is(err, disk.ErrNewer) }
