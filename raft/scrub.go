package raft

import (
	"context"
	"errors"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/disk"
)

// Scrub reads all that this replica has stored, and stops it if any of that is damaged.
func (s *Shard) Scrub(ctx context.Context, pace *Pace) (bytes int64, err error) {
	read := func(data []byte) error {
		bytes += int64(len(data))
		return errors.Join(s.Err(), pace.Wait(ctx, len(data)))
	}
	if err = s.checkSmallFiles(); err == nil {
		err = s.scrubEntries(read)
	}
	if err == nil && s.LastChange() > 0 {
		err = s.scrubKeyed(read)
	}
	// A replica that has closed may have had its files swapped.
	if stopped := s.Err(); stopped != nil {
		return bytes, stopped
	}
	return bytes, s.stopIfDamaged(err)
}

// checkSmallFiles reads those that otherwise only a restart would.
func (s *Shard) checkSmallFiles() error {
	_, err := voteFormat.Load(s.host.FS, s.votes.path)
	if err == nil && s.markedIndex() > 0 {
		_, err = markerFormat.Load(s.host.FS, s.markerPath())
	}
	if segments, ok := s.store.(*log.Log); ok && err == nil {
		return segments.CheckFiles()
	}
	return disk.MissingIsCorrupt(err)
}

func (s *Shard) scrubEntries(read func([]byte) error) error {
	_, tip := s.store.Bounds()
	for next := log.Index(0); ; {
		base, end := s.store.Bounds()
		if next = max(next, base.Index+1); next > min(tip.Index, end.Index) {
			return nil
		}
		run, err := s.store.Read(next, tip.Index, readBytesMax/2)
		if errors.Is(err, log.ErrAbsent) {
			continue // it was trimmed or cut meanwhile
		} else if err != nil {
			return err
		} else if err := read(run.Frames); err != nil {
			return err
		}
		next += log.Index(len(run.Entries))
	}
}

func (s *Shard) scrubKeyed(read func([]byte) error) error {
	export, err := s.keyed.Export()
	if err != nil {
		return err
	}
	return errors.Join(export.Chunks(read), export.Close())
}
