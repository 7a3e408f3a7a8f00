package log

import (
	"errors"
	"maps"
	"time"

	"golang.org/x/sync/errgroup"
)

// flushesMax keeps the disk busy while a file is drained, and leaves it time for appends.
const flushesMax = 8

// drainLocked starts to free the full files, if there are any and that has not begun.
func (j *Journal) drainLocked() {
	if j.draining || !j.files[0].full && !j.files[1].full {
		return
	}
	j.draining = true
	j.drainers.Go(func() {
		err := j.drainFull()
		j.mu.Lock()
		defer j.mu.Unlock()
		if j.draining = false; err == nil {
			j.drainLocked()
		} else {
			j.retryAt = time.Now().Add(journalRetry)
		}
	})
}

func (j *Journal) drainFull() (err error) {
	j.mending.Lock()
	defer j.mending.Unlock()
	for i := range j.files {
		f := &j.files[i]
		j.mu.Lock()
		full, logs := f.full, maps.Clone(f.logs)
		j.mu.Unlock()
		if !full {
			continue
		}
		var flushes errgroup.Group
		flushes.SetLimit(flushesMax)
		for name, l := range logs {
			flushes.Go(func() error { return j.release(i, name, l) })
		}
		if failed := flushes.Wait(); failed != nil {
			err = failed
			continue
		}
		j.mu.Lock()
		f.full = false
		j.mu.Unlock()
	}
	return err
}

// release sees to it that a log no longer needs a file. It needs mending held.
//
// A log that has failed cannot sync, nor would that prove anything: after a failed sync the page
// cache shows bytes that will never reach the disk. Once it is closed, its records are written again.
func (j *Journal) release(file int, name string, l *Log) (err error) {
	closed := true
	if l != nil {
		closed, err = l.flush()
	}
	if l == nil || err != nil && closed {
		var failures map[string]error
		if failures, err = j.replayFile(file, func(log string) bool { return log == name }); err == nil {
			err = failures[name]
		}
	}
	if err == nil {
		j.forget(file, name)
	}
	return err
}

func (j *Journal) forget(file int, name string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.files[file].logs, name)
}

// Close must follow that of every log. It leaves a file only if a log that has failed still needs it.
func (j *Journal) Close() error {
	j.drainers.Wait()
	for i := range j.files {
		j.files[i].full = j.files[i].path != ""
	}
	errs := []error{j.drainFull()}
	for i := range j.files {
		f := &j.files[i]
		if f.file != nil {
			errs = append(errs, f.file.Close())
		}
		if !f.full && f.path != "" {
			errs = append(errs, j.FS.RemoveAll(f.path))
			f.path = ""
		}
		f.file = nil
	}
	return errors.Join(errs...)
}
