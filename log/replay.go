package log

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/errgroup"

	"github.com/tarnstore/tarn/log/disk"
)

const groupHeaderSize = 4 + disk.EnvelopeSize + 8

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

// parseJournal stops at the first group that is torn, damaged or left from an earlier use. Each
// log's watermark tells whether that has cost it anything.
func parseJournal(data []byte) (map[target][]record, error) {
	le, records := binary.LittleEndian, map[target][]record{}
	var generation uint64
	for first := true; len(data) >= groupHeaderSize; first = false {
		end := 4 + int64(le.Uint32(data))
		if end < groupHeaderSize || end > int64(len(data)) {
			break
		}
		body, err := groupFormat.Unseal(data[4:end])
		if errors.Is(err, disk.ErrNewer) && first {
			return nil, err
		} else if err != nil || !first && le.Uint64(body) != generation {
			break
		}
		for f := disk.ReadFields(body[8:]); f.More(); {
			to, r := target{string(f.Bytes()), f.Uint(), f.Uint()}, record{int64(f.Uint()), f.Bytes()}
			if len(r.frames) > 0 && r.position >= segmentHeaderSize && filepath.IsLocal(to.log) {
				records[to] = append(records[to], r)
			}
		}
		generation, data = le.Uint64(body), data[end:]
	}
	return records, nil
}

// replay writes a file's records to their segments again, and syncs those. A place in a segment
// only ever has one content, so neither the order nor a repeat matters.
func (j *Journal) replay(file int, wanted func(log string) bool) error {
	data, err := disk.ReadFile(j.FS, j.path(file))
	// What cannot be read is lost as if it were damaged; waiting for it would stop every log for good.
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil && !disk.Unreadable(err) {
		return err
	}
	records, err := parseJournal(data)
	if err != nil {
		return err
	}
	var rewrites errgroup.Group
	rewrites.SetLimit(flushesMax)
	for to, some := range records {
		if wanted(to.log) {
			rewrites.Go(func() error { return j.rewrite(to, some) })
		}
	}
	return rewrites.Wait()
}

// rewrite passes over a segment that is gone, was replaced, or is one that Open will refuse.
func (j *Journal) rewrite(to target, records []record) error {
	o := Options{FS: j.FS, Dir: j.FS.PathJoin(j.Dir, to.log)}
	s, err := o.readHeader(to.number)
	if isDamage(err) || disk.Unreadable(err) || errors.Is(err, disk.ErrNewer) || err == nil && s.nonce != to.nonce {
		return nil
	} else if err != nil {
		return err
	}
	file, err := j.FS.OpenReadWrite(o.path(to.number, segmentSuffix), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	for _, r := range records {
		if _, err := file.WriteAt(r.frames, r.position); err != nil {
			return errors.Join(err, file.Close())
		}
	}
	return errors.Join(file.SyncData(), file.Close())
}
