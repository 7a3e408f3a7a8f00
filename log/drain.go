package log

import (
	"errors"
	"fmt"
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
		for _, l := range logs {
			flushes.Go(func() error { return j.release(i, l) })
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
func (j *Journal) release(file int, l *Log) error {
	closed, err := l.flush()
	if err != nil && closed {
		err = j.replay(file, func(name string) bool { return name == l.name })
	}
	if err == nil {
		j.mu.Lock()
		defer j.mu.Unlock()
		delete(j.files[file].logs, l.name)
	}
	return err
}

// Settle makes the directory of a log that is not open hold all that the log has acknowledged.
// The first call does that for every log, with what an earlier process left.
func (j *Journal) Settle(dir string) error {
	j.mending.Lock()
	defer j.mending.Unlock()
	name, err := j.nameOf(dir)
	if err == nil {
		err = j.recover()
	}
	for i := 0; err == nil && i < len(j.files); i++ {
		j.mu.Lock()
		l := j.files[i].logs[name]
		j.mu.Unlock()
		if l != nil {
			err = j.release(i, l)
		}
	}
	if err != nil {
		return fmt.Errorf("the journal in %s: %w", j.Dir, err)
	}
	return nil
}

// recover removes the files without a sync, since replaying them again would change nothing.
func (j *Journal) recover() error {
	for i := 0; !j.recovered && i < len(j.files); i++ {
		if err := j.replay(i, func(string) bool { return true }); err != nil {
			return err
		} else if err := j.FS.RemoveAll(j.path(i)); err != nil {
			return err
		}
	}
	j.recovered = true
	return nil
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
