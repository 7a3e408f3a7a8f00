package log

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/errgroup"

	"github.com/tarnstore/tarn/log/disk"
)

const (
	groupHeaderSize = 4 + disk.EnvelopeSize + 8
	groupMagicAt    = 8
	// blindMissesMax ends the search for a first group, among rows that were made to look like some.
	blindMissesMax = 256
	pageBytes      = 4 << 10
)

var groupFormat = disk.Format{Name: "the journal", Magic: "TJRN", Version: 1}

// target is a segment that records belong to.
type target struct {
	log           string
	number, nonce uint64
}

type record struct {
	position int64
	frames   []byte
}

// nameOf is what records call a log, so that a data directory can be moved.
func (j *Journal) nameOf(dir string) (string, error) { return filepath.Rel(j.Dir, dir) }

func appendRecord(dst []byte, log string, s *segment, frames []byte) []byte {
	dst = append(disk.AppendUints(dst, uint64(len(log))), log...)
	return disk.AppendBytes(disk.AppendUints(dst, s.number, s.nonce, uint64(s.size)), frames)
}

// sealGroup fills in the room that was left before the records.
func sealGroup(data []byte, generation uint64) {
	binary.LittleEndian.PutUint32(data, uint32(len(data)-4))
	binary.LittleEndian.PutUint64(data[groupHeaderSize-8:], generation)
	groupFormat.SealInPlace(data[4:])
}

// openGroup returns the body of the group at the start of data, if it is whole and of the wanted
// generation, or of any if that is nil.
func openGroup(data, generation []byte) ([]byte, error) {
	if len(data) < groupHeaderSize {
		return nil, errShortFrame
	}
	end := 4 + int64(binary.LittleEndian.Uint32(data))
	if end < groupHeaderSize || end > int64(len(data)) || !bytes.HasPrefix(data[groupHeaderSize-8:], generation) {
		return nil, errShortFrame
	}
	return groupFormat.Unseal(data[4:end])
}

// parseJournal passes over whatever is torn, damaged or left from an earlier use. Groups are synced one
// after another, so bytes passed over before a group mean damage. Each log's watermark tells what that cost it.
func parseJournal(data []byte) (records map[target][]record, damaged bool, _ error) {
	records = map[target][]record{}
	var generation []byte
	for misses := 0; generation != nil || misses < blindMissesMax; {
		body, err := openGroup(data, generation)
		if errors.Is(err, disk.ErrNewer) && misses == 0 {
			return nil, false, err
		} else if err != nil {
			skipped := bytes.Index(data[min(len(data), groupMagicAt+1):], []byte(groupFormat.Magic))
			if skipped < 0 {
				break
			}
			data, misses = data[skipped+1:], misses+1
			continue
		}
		for f := disk.ReadFields(body[8:]); f.More(); {
			to, r := target{string(f.Bytes()), f.Uint(), f.Uint()}, record{int64(f.Uint()), f.Bytes()}
			if len(r.frames) > 0 && r.position >= segmentHeaderSize && filepath.IsLocal(to.log) {
				records[to] = append(records[to], r)
			}
		}
		generation, damaged, data = body[:8], misses > 0, data[4+disk.EnvelopeSize+len(body):]
	}
	return records, damaged, nil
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

// replay writes a file's records to their segments again, and returns the logs for which that failed.
// A place in a segment only ever has one content, so neither the order nor a repeat matters.
func (j *Journal) replay(file int, wanted func(log string) bool) (failures map[string]error, _ error) {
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
